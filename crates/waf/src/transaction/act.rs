//! Carries out the actions of a rule that has matched.

use std::sync::Arc;

use super::evaluate::{Found, Placed};
use super::{Cause, Intervention, Transaction};
use crate::pattern::Exhausted;
use crate::rule::{Control, Disruptive, Phase, Template, Variable, to_number};

/// A transaction keeps so many matches, and so much of each text in them.
const MAX_MATCHES: usize = 200;
const MAX_TEXT: usize = 512;
const MAX_VALUE: usize = 100;
const MAX_TAGS: usize = 50;
const MAX_PLACES: usize = 20;
pub(super) const HIDDEN: &str = "(hidden)";
/// A header or an argument whose name has one of these may hold a credential.
const SECRET_WORDS: [&str; 6] = ["auth", "cookie", "key", "pass", "secret", "token"];

/// A rule that has matched, and has asked to be logged.
#[derive(Clone, Default)]
pub struct Match {
    pub rule: u64,
    /// Where the rule stands, unless that is a snippet.
    pub file: Option<Arc<str>>,
    pub line: u32,
    pub message: String,
    /// The last that matched, such as `ARGS:id`.
    pub variable: String,
    /// The parts of the request that have matched.
    pub(crate) places: Vec<(Variable, Vec<u8>)>,
    /// It looks only at what other rules have counted.
    pub(crate) is_verdict: bool,
    pub(super) description: String,
    pub(super) data: String,
    pub(super) tags: Vec<String>,
    pub(super) severity: u8,
    pub(super) version: Box<str>,
    pub(super) revision: Box<str>,
    pub(super) maturity: u8,
    pub(super) accuracy: u8,
    pub(super) is_audited: bool,
}

pub(super) fn is_secret_name(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| memchr::memmem::find(&name, word.as_bytes()).is_some())
}

fn shortened(text: &[u8], max: usize) -> String {
    String::from_utf8_lossy(&text[..text.len().min(max)]).into_owned()
}

impl Transaction {
    pub(super) fn act(&mut self, placed: Placed) -> Result<Option<Intervention>, Exhausted> {
        let Placed { rule, defaults, .. } = placed;
        let actions = placed.actions();
        self.assign(defaults, rule)?;
        let of_chain = rule.chained.iter().flat_map(|link| &link.actions.controls);
        for control in of_chain.chain(&actions.controls) {
            self.control(control);
        }
        if let Some(severity) = actions.severity
            && i64::from(severity) < to_number(self.store.get(Variable::HighestSeverity))
        {
            self.store.set_number(Variable::HighestSeverity, severity);
        }

        let disruptive = match &actions.disruptive {
            _ if !self.blocks() || rule.phase == Phase::Logging => None,
            Some(Disruptive::Block) => defaults.disruptive.as_ref(),
            own => own.as_ref(),
        };
        let status = actions.status.or(defaults.status);
        let intervention = match disruptive {
            None | Some(Disruptive::Pass | Disruptive::Block) => None,
            Some(Disruptive::Allow(last)) => {
                self.allowed_through = Some(rule.phase.max(*last));
                None
            }
            Some(Disruptive::Deny) => {
                let status = status.filter(|status| *status >= 300).unwrap_or(403);
                Some(Intervention::of(status, Cause::Rule(rule.id)))
            }
            Some(Disruptive::Redirect(url)) => Some(Intervention {
                status: status.filter(|status| (301..=308).contains(status)).unwrap_or(302),
                location: Some(self.expand(url, rule)?.into_owned()),
                cause: Cause::Rule(rule.id),
            }),
        };

        let logs = actions.logs.or(defaults.logs).unwrap_or(true);
        // A rule's own `nolog` also takes back the `auditlog` of the defaults.
        let is_audited = actions.audits.or(actions.logs).or(defaults.audits).unwrap_or(logs);
        if (logs || is_audited) && (self.matches.len() < MAX_MATCHES || intervention.is_some()) {
            let entry = Match { is_audited, ..self.describe(placed)? };
            self.matches.push(entry);
        }
        Ok(intervention)
    }

    fn control(&mut self, control: &Arc<Control>) {
        match **control {
            Control::Engine(engine) => self.engine = engine,
            Control::AuditEngine(engine) => self.audit_engine = engine,
            Control::AddAuditParts(parts) => self.audit_parts = self.audit_parts.with(parts),
            Control::RemoveAuditParts(parts) => self.audit_parts = self.audit_parts.without(parts),
            Control::RequestBodyAccess(is_on) => self.reads_request_body = is_on,
            Control::Processor(processor) => self.set_processor(processor),
            Control::RemoveRules(_) => self.removed_rules.push(control.clone()),
            Control::RemoveTarget(..) => self.removed_targets.push(control.clone()),
        }
    }

    #[cold]
    fn describe(&mut self, placed: Placed) -> Result<Match, Exhausted> {
        let Placed { rule, defaults, .. } = placed;
        let actions = placed.actions();
        let is_secret = self.found.iter().any(|found| self.is_secret(*found));
        let mut text = |template: Option<&Template>| match template {
            Some(template) => Ok(shortened(&self.expand(template, rule)?, MAX_TEXT)),
            None => Ok(String::new()),
        };
        let tags =
            defaults.tags.iter().chain(&actions.tags).take(MAX_TAGS).map(|tag| text(Some(tag)));
        let tags = tags.collect::<Result<_, _>>()?;
        let message = text(actions.message.as_ref())?;
        let data = if is_secret { HIDDEN.into() } else { text(actions.data.as_ref())? };
        let last = self.found.last().copied();
        Ok(Match {
            rule: rule.id,
            file: rule.file.clone(),
            line: rule.line,
            message,
            variable: last
                .map(|found| shortened(&self.full_name(found), MAX_TEXT))
                .unwrap_or_default(),
            places: self.places(),
            is_verdict: actions.assignments.is_empty()
                && rule.chained.iter().all(|link| link.actions.assignments.is_empty())
                && self.found.iter().all(|found| found.variable == Variable::Tx),
            description: last
                .map(|found| self.description(placed, found, is_secret))
                .unwrap_or_default(),
            data,
            tags,
            severity: actions.severity.or(defaults.severity).unwrap_or(0),
            version: actions.version.clone().unwrap_or_default(),
            revision: actions.revision.clone().unwrap_or_default(),
            maturity: actions.maturity.unwrap_or(0),
            accuracy: actions.accuracy.unwrap_or(0),
            is_audited: false,
        })
    }

    /// In libmodsecurity's words, which people's log pipelines take apart.
    fn description(&self, placed: Placed, found: Found, is_secret: bool) -> String {
        let link = placed.rule.links().nth(found.link);
        let Some(operator) = link.and_then(|link| link.operator.as_ref()) else {
            return String::new();
        };
        let value =
            if is_secret { HIDDEN.as_bytes() } else { self.store.texts.get(found.original) };
        format!(
            "Matched \"Operator `{}' with parameter `{}' against variable `{}' (Value: `{}' )",
            operator.name,
            operator.argument,
            shortened(&self.full_name(found), MAX_TEXT),
            shortened(value, MAX_VALUE)
        )
    }

    fn is_secret(&self, Found { variable, name, .. }: Found) -> bool {
        use Variable::{Args, ArgsGet, ArgsPost, RequestCookies, RequestHeaders, ResponseHeaders};
        let may_be =
            matches!(variable, Args | ArgsGet | ArgsPost | RequestHeaders | ResponseHeaders);
        variable == RequestCookies || (may_be && is_secret_name(self.store.texts.get(name)))
    }

    /// Those of the first link that has matched in the request itself. Without them it would not have.
    fn places(&self) -> Vec<(Variable, Vec<u8>)> {
        let is_sent = |found: &&Found| {
            found.variable.is_collection()
                && found.variable != Variable::Tx
                && !found.variable.is_about_matches()
        };
        let Some(first) = self.found.iter().find(is_sent) else { return Vec::new() };
        let of_link = self.found.iter().filter(|found| found.link == first.link);
        let place = |found: &Found| {
            let name = self.store.texts.get(found.name);
            (found.variable, name[..name.len().min(MAX_TEXT)].to_vec())
        };
        of_link.take(MAX_PLACES).map(place).collect()
    }
}
