//! A list of actions, such as `id:1,phase:2,deny,msg:'No'`.

use std::sync::Arc;

use super::settings::{AUDIT_ENGINES, ENGINES, SWITCH, audit_parts};
use super::targets::{NO_STORE, template};
use super::{Error, Parser, number, one_of};
use crate::rule::{Actions, Assignment, Change, Control, Disruptive, Phase, Rules, Skip};
use crate::settings::Processor;
use crate::transform::Transform;

const PHASES: &[(&str, Phase)] = &[
    ("1", Phase::RequestHeaders),
    ("2", Phase::RequestBody),
    ("3", Phase::ResponseHeaders),
    ("4", Phase::ResponseBody),
    ("5", Phase::Logging),
    ("request", Phase::RequestBody),
    ("response", Phase::ResponseBody),
    ("logging", Phase::Logging),
];
const ALLOWED: &[(&str, Phase)] =
    &[("phase", Phase::RequestHeaders), ("request", Phase::RequestBody)];
const SEVERITIES: &[(&str, u8)] = &[
    ("EMERGENCY", 0),
    ("ALERT", 1),
    ("CRITICAL", 2),
    ("ERROR", 3),
    ("WARNING", 4),
    ("NOTICE", 5),
    ("INFO", 6),
    ("DEBUG", 7),
];

impl Parser<'_> {
    pub(super) fn actions(&mut self, list: &str) -> Result<Actions, Error> {
        let mut actions = Actions::default();
        for (name, value) in split(list) {
            self.action(&name.to_ascii_lowercase(), &value, &mut actions)?;
        }
        self.block.may_turn_on |= actions.turns_engine_on();
        Ok(actions)
    }

    fn action(&mut self, name: &str, value: &str, actions: &mut Actions) -> Result<(), Error> {
        match name {
            "id" => actions.id = Some(id(value)?),
            "phase" => actions.phase = Some(one_of(value, PHASES)?),
            "chain" => actions.chains = true,
            "t" if value.eq_ignore_ascii_case("none") => actions.transforms.clear(),
            "t" => match Transform::named(value) {
                Some(transform) => actions.transforms.push(transform),
                None => return Err(format!("there is no transformation {value:.40?}").into()),
            },
            "capture" => actions.captures = true,
            "multimatch" => actions.tests_each_step = true,
            "setvar" => actions.assignments.push(assignment(value)?),
            "ctl" => actions.controls.extend(self.control(value)?.map(Arc::new)),
            "pass" => actions.disruptive = Some(Disruptive::Pass),
            "block" => actions.disruptive = Some(Disruptive::Block),
            "deny" | "drop" => actions.disruptive = Some(Disruptive::Deny),
            "redirect" => actions.disruptive = Some(Disruptive::Redirect(template(value)?)),
            "allow" => {
                let last =
                    if value.is_empty() { Phase::ResponseBody } else { one_of(value, ALLOWED)? };
                actions.disruptive = Some(Disruptive::Allow(last));
            }
            "status" => match number(value)? {
                status @ 200..600 => actions.status = Some(status),
                status => return Err(format!("{status} is no status").into()),
            },
            "skip" => actions.skip = Some(Skip::Rules(number(value)?)),
            "skipafter" => actions.skip = Some(Skip::After(value.into())),
            "log" => actions.logs = Some(true),
            "nolog" => actions.logs = Some(false),
            "auditlog" => actions.audits = Some(true),
            "noauditlog" => actions.audits = Some(false),
            "msg" => actions.message = Some(template(value)?),
            "logdata" => actions.data = Some(template(value)?),
            "tag" => actions.tags.push(template(value)?),
            "severity" => {
                actions.severity = Some(number(value).or_else(|_| one_of(value, SEVERITIES))?)
            }
            "ver" => actions.version = Some(value.into()),
            "rev" => actions.revision = Some(value.into()),
            "maturity" => actions.maturity = Some(number(value)?),
            "accuracy" => actions.accuracy = Some(number(value)?),
            // These only prepare for what other rules would do, and each of those is a fault.
            "initcol" | "setsid" | "setuid" | "setrsc" | "xmlns" => {}
            "expirevar" | "deprecatevar" => return Err(NO_STORE.into()),
            "exec" => return Err("narthex runs no programs".into()),
            _ => return Err(format!("narthex has no action {name:.40?}").into()),
        }
        Ok(())
    }

    /// `None` if it asks for what is always so.
    fn control(&mut self, text: &str) -> Result<Option<Control>, Error> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let (rules, target) = value.split_once(';').unwrap_or((value, ""));
        Ok(Some(match name.to_ascii_lowercase().as_str() {
            "ruleengine" => Control::Engine(one_of(value, ENGINES)?),
            "auditengine" => Control::AuditEngine(one_of(value, AUDIT_ENGINES)?),
            "auditlogparts" => match value.strip_prefix('-') {
                Some(letters) => Control::RemoveAuditParts(audit_parts(letters)?),
                None => Control::AddAuditParts(audit_parts(value.trim_start_matches('+'))?),
            },
            "requestbodyaccess" => Control::RequestBodyAccess(one_of(value, SWITCH)?),
            "requestbodyprocessor" => Control::Processor(one_of(value, Processor::NAMES)?),
            "forcerequestbodyvariable" => return Ok(None),
            "ruleremovebyid" => Control::RemoveRules(ids(value)?),
            "ruleremovebytag" => Control::RemoveRules(Rules::Tag(value.into())),
            "ruleremovebymsg" => Control::RemoveRules(Rules::Message(value.into())),
            "ruleremovetargetbyid" => Control::RemoveTarget(ids(rules)?, self.selection(target)?),
            "ruleremovetargetbytag" => {
                Control::RemoveTarget(Rules::Tag(rules.into()), self.selection(target)?)
            }
            _ => return Err(format!("narthex has no ctl:{name:.40}").into()),
        }))
    }
}

/// Each action's name, and its value without quotes.
pub(super) fn split(list: &str) -> impl Iterator<Item = (&str, String)> {
    let mut rest = list;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if rest.is_empty() {
            return None;
        }
        let (name, after) = rest.split_at(rest.find([':', ',']).unwrap_or(rest.len()));
        let (value, after) = after.strip_prefix(':').map_or((String::new(), after), value);
        rest = after;
        Some((name.trim(), value))
    })
}

/// A value ends at a comma, unless that is in quotes. Those may begin after a `=` too.
fn value(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let plain = text.find(',').unwrap_or(text.len());
    let opening = text[..plain].find('\'').filter(|&at| at == 0 || text[..at].ends_with('='));
    if let Some(opening) = opening {
        let inside = &text[opening + 1..];
        let closes = |at: &usize| {
            let after = inside[at + 1..].trim_start();
            !inside[..*at].ends_with('\\') && (after.is_empty() || after.starts_with(','))
        };
        if let Some(end) = inside.match_indices('\'').map(|(at, _)| at).find(closes) {
            let value = [&text[..opening], &inside[..end]].concat();
            return (value.replace("\\'", "'"), &inside[end + 1..]);
        }
    }
    (text[..plain].trim_end().to_owned(), &text[plain..])
}

fn assignment(text: &str) -> Result<Assignment, Error> {
    let (variable, change) = match text.split_once('=') {
        None if text.starts_with('!') => (&text[1..], Change::Remove),
        None => (text, Change::Set(template("1")?)),
        Some((variable, value)) => {
            let change = match value.split_at_checked(1) {
                Some(("+", amount)) => Change::Add(template(amount)?),
                Some(("-", amount)) => Change::Subtract(template(amount)?),
                _ => Change::Set(template(value)?),
            };
            (variable, change)
        }
    };
    match variable.trim().split_once(['.', ':']) {
        Some((collection, name)) if collection.eq_ignore_ascii_case("tx") => {
            Ok(Assignment { name: template(&name.to_ascii_lowercase())?, change })
        }
        _ => Err(NO_STORE.into()),
    }
}

fn id(text: &str) -> Result<u64, Error> {
    number(text.trim_matches('\''))
}

/// Ids, and ranges such as `942100-942199`.
pub(super) fn ids(list: &str) -> Result<Rules, Error> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Ok(id(first)?..=id(last)?)
    };
    let words = list.split([' ', ',', ';']).filter(|word| !word.is_empty());
    Ok(Rules::Ids(words.map(range).collect::<Result<_, Error>>()?))
}
