//! Fills the tables' structs from an Ingress or the ConfigMap, and reports all that is not used.

use std::collections::BTreeMap;

use narthex_model::{Consequence, ObjectName, Reason, field};

use super::modsecurity::{self, Engine};
use super::policy::SnippetGate;
use super::{
    Annotations, Config, Entry, Field, Invalid, Key, NOT_HTTP, Unsupported, Value, annotations,
    config, policy,
};
use crate::Options;
use crate::dialects::nginx::snippets;
use crate::dialects::nginx::variables::Names;
use crate::objects::{ConfigMap, Ingress};
use crate::report::{Finding, REFUSAL, Report, nearest};

pub(crate) const UNUSABLE: &str =
    "a starting narthex stays unready, and a running one keeps its last settings";
const QUOTED_LENGTH: usize = 80;

/// What becomes of an Ingress, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Acceptance {
    Served,
    /// Its paths answer 503.
    Refusing,
    /// The same, and the webhook denies it.
    Rejected,
}

/// The ConfigMap, read.
pub(crate) struct Values {
    pub(crate) config: Config,
    /// What holds where an Ingress has no annotation.
    pub(crate) annotations: Annotations,
    /// The `auth-` annotations of the global auth server.
    pub(crate) global_auth: Annotations,
    /// With these settings, every route would have to refuse.
    pub(crate) is_unusable: bool,
    pub(crate) names: Names,
    has_modsecurity: bool,
    modsecurity_engine: Engine,
}

/// Annotations without their prefix, or keys.
type Given<'a> = BTreeMap<&'a str, &'a str>;

impl Annotations {
    /// The values, the variables that they may use, and each finding with what it means for the
    /// Ingress.
    pub(crate) fn read(
        name: &ObjectName,
        ingress: &Ingress,
        options: &Options,
        defaults: &Values,
    ) -> (Self, Names, Vec<(String, Finding, Acceptance)>) {
        const ALLOW_LIST: &str = "allowlist-source-range";
        let bare = |key| str::strip_prefix(key, &options.annotations_prefix)?.strip_prefix('/');
        let given = ingress
            .annotations
            .iter()
            .filter_map(|(key, text)| Some((bare(key.as_str())?, trimmed(key, text))));
        // An empty value counts as none, but a template that left this one empty has let nobody in.
        let allows_nobody = given.clone().any(|entry| entry == (ALLOW_LIST, ""));
        let given: Given = given.filter(|(_, text)| !text.is_empty()).collect();
        let mut values = defaults.annotations.clone();
        // No annotation may count on a variable of a snippet that is dropped.
        let snippets = given.iter().filter(|(key, text)| {
            annotations::TABLE.0.contains_key(**key)
                && policy::snippet_gate(text, &defaults.config) != SnippetGate::Drops
        });
        let names = snippets::names(&defaults.names, snippets.map(|(key, text)| (*key, *text)));
        let reader = Reader { name, given: &given, names: &names, options, defaults };
        let findings = given.iter().filter_map(|(&key, &text)| {
            let (finding, standing) = reader.annotation(key, text, &mut values)?;
            Some((key.to_owned(), finding, standing))
        });
        let mut findings: Vec<_> = findings.collect();
        if allows_nobody && !given.contains_key("whitelist-source-range") {
            let fix = "List the clients' ranges, or remove it";
            let finding = Finding::new(Reason::InvalidAnnotation, "it is empty", fix);
            findings.push((ALLOW_LIST.into(), finding.so(REFUSAL), Acceptance::Refusing));
        }
        (values, names, findings)
    }
}

struct Reader<'a> {
    name: &'a ObjectName,
    given: &'a Given<'a>,
    names: &'a Names,
    options: &'a Options,
    defaults: &'a Values,
}

impl Reader<'_> {
    fn annotation(
        &self,
        key: &str,
        text: &str,
        values: &mut Annotations,
    ) -> Option<(Finding, Acceptance)> {
        let entry = annotations::TABLE.0.get(key);
        let is_unsupported = matches!(entry, Some(Entry::Unsupported(_)));
        let is_waived = (is_unsupported || key.ends_with("-snippet")) && self.is_exempt(key);
        match policy::bar(key, text, entry, &self.defaults.config) {
            Some(finding) if !is_waived => return self.barred(key, text, finding, values),
            Some(finding) if !is_unsupported => {
                return Some((finding.so("it is skipped"), Acceptance::Served));
            }
            _ => {}
        }
        match entry {
            None => Some((unknown_annotation(key), Acceptance::Served)),
            Some(Entry::WithoutEffect(_)) => None,
            Some(Entry::Honoured(field)) => self.honoured(field, text, values),
            Some(Entry::Unsupported(_)) if is_off(text) => None,
            Some(Entry::Unsupported(Unsupported { why: NOT_HTTP })) => {
                Some((snippets::skipped(text, NOT_HTTP), Acceptance::Served))
            }
            Some(Entry::Unsupported(entry)) => {
                let flag = (self.is_blocking_firewall(key, text) && !is_waived)
                    .then(|| format!("{key}@{}", self.name));
                let standing =
                    if flag.is_some() { Acceptance::Refusing } else { Acceptance::Served };
                Some((unsupported(Reason::UnsupportedAnnotation, entry, flag, REFUSAL), standing))
            }
        }
    }

    /// For an annotation that the ConfigMap does not allow.
    fn barred(
        &self,
        key: &str,
        text: &str,
        finding: Finding,
        values: &mut Annotations,
    ) -> Option<(Finding, Acceptance)> {
        let is_snippet = key.ends_with("-snippet");
        let may_be_dropped =
            is_snippet && policy::snippet_gate(text, &self.defaults.config) == SnippetGate::Drops;
        match annotations::TABLE.0.get(key) {
            // What becomes of it, and of its host, depends on its directives.
            Some(Entry::Honoured(field)) if is_snippet => {
                let unread = self.honoured(field, text, values);
                if may_be_dropped {
                    return unread;
                }
            }
            _ if may_be_dropped && !self.is_blocking_firewall(key, text) => {
                return Some((finding.so("it is skipped"), Acceptance::Served));
            }
            _ => {}
        }
        Some((finding.so(REFUSAL), Acceptance::Rejected))
    }

    fn is_blocking_firewall(&self, key: &str, text: &str) -> bool {
        let is_on = self
            .given
            .get("enable-modsecurity")
            .map_or(self.defaults.has_modsecurity, |on| !is_off(on));
        key == "modsecurity-snippet"
            && is_on
            && modsecurity::engine(text, self.defaults.modsecurity_engine) == Engine::Blocking
    }

    fn honoured(
        &self,
        field: &Field<Annotations>,
        text: &str,
        values: &mut Annotations,
    ) -> Option<(Finding, Acceptance)> {
        if let Some(other) =
            field.needs.filter(|other| self.given.get(other).is_none_or(|text| is_off(text)))
        {
            let fix = format!("Set {other} too, or remove this one");
            let finding =
                Finding::new(Reason::InvalidAnnotation, format!("{other} is not set"), fix);
            return Some((finding.so("this has no effect"), Acceptance::Served));
        }
        let is_forbidden = |c: &char| {
            !c.is_ascii_alphanumeric() && field.only.is_some_and(|others| !others.contains(*c))
        };
        let (why, standing) = match text
            .chars()
            .find(is_forbidden)
            .filter(|_| self.options.enable_annotation_validation)
        {
            Some(c) => (Invalid::from(format!("{c:?} is not allowed")), field.if_forbidden),
            None => ((field.set)(values, text, self.names).err()?, field.if_invalid),
        };
        let instead = (standing != Acceptance::Served).then_some(REFUSAL);
        Some((invalid(Reason::InvalidAnnotation, field, text, why, instead), standing))
    }

    fn is_exempt(&self, key: &str) -> bool {
        names_of(key).any(|name| self.options.exempts(name, Some(self.name)))
    }
}

pub(crate) fn read_config_map(data: &ConfigMap, options: &Options, report: &mut Report) -> Values {
    let names = &snippets::names(
        &Names::new(),
        data.iter().map(|(key, text)| (key.as_str(), text.as_str())),
    );
    let has_modsecurity = data.get("enable-modsecurity").is_some_and(|on| !is_off(on.trim()));
    let modsecurity_engine = match data.get("modsecurity-snippet") {
        Some(rules) if has_modsecurity => modsecurity::engine(rules, Engine::Unset),
        _ => Engine::Unset,
    };
    let mut values = Values {
        config: config::TABLE.defaults(),
        annotations: annotations::TABLE.defaults(),
        global_auth: Annotations {
            auth_cache_duration: Default::default(),
            ..annotations::TABLE.defaults()
        },
        is_unusable: false,
        names: names.clone(),
        has_modsecurity,
        modsecurity_engine,
    };
    let shared: BTreeMap<_, _> = annotations::TABLE.keys().collect();
    for (key, text) in data {
        let text = trimmed(key, text);
        let outcome = match (config::TABLE.0.get(key), shared.get(key)) {
            (Some(Entry::Honoured(field)), _) => set_key(field, &mut values.config, text, names),
            (Some(Entry::WithoutEffect(_)), _) => None,
            (Some(Entry::Unsupported(_)), _) if is_off(text) => None,
            (Some(Entry::Unsupported(Unsupported { why: NOT_HTTP })), _) => {
                Some((snippets::skipped(text, NOT_HTTP), false))
            }
            (Some(Entry::Unsupported(entry)), _) => {
                let blocks = key == "modsecurity-snippet" && modsecurity_engine == Engine::Blocking;
                let is_fatal = blocks && !names_of(key).any(|name| options.exempts(name, None));
                let mut finding = unsupported(
                    Reason::UnsupportedSetting,
                    entry,
                    is_fatal.then(|| key.clone()),
                    UNUSABLE,
                );
                if key == "ssl-dh-param" {
                    finding = finding.with_consequence(Consequence::Differs);
                }
                Some((finding, is_fatal))
            }
            (None, Some(field)) if field.key == Key::Global => {
                set_key(field, &mut values.global_auth, text, names)
            }
            (None, Some(field)) => set_key(field, &mut values.annotations, text, names),
            (None, None) => Some((unknown_key(key, shared.keys()), false)),
        };
        if let Some((finding, is_fatal)) = outcome {
            report.add(field!(data[key]), finding.refusing(is_fatal));
            values.is_unusable |= is_fatal;
        }
    }
    values
}

/// A finding, and whether it makes the settings unusable.
fn set_key<T>(
    field: &Field<T>,
    values: &mut T,
    text: &str,
    names: &Names,
) -> Option<(Finding, bool)> {
    // An empty value clears a list or a text, and is no mistake anywhere else.
    let why = (field.set)(values, text, names).err().filter(|_| !text.is_empty())?;
    let is_fatal = field.if_invalid == Acceptance::Refusing;
    Some((
        invalid(Reason::InvalidSetting, field, text, why, is_fatal.then_some(UNUSABLE)),
        is_fatal,
    ))
}

/// A snippet keeps its blank lines, from which its diagnoses count.
fn trimmed<'a>(key: &str, text: &'a str) -> &'a str {
    if key.ends_with("-snippet") { text.trim_end() } else { text.trim() }
}

fn is_off(text: &str) -> bool {
    text.is_empty() || matches!(bool::plain(text.trim()), Ok(false))
}

/// The names under which the operator may waive an entry.
fn names_of(key: &str) -> impl Iterator<Item = &str> {
    [key].into_iter().chain((key == "modsecurity-snippet").then_some("enable-modsecurity"))
}

fn invalid<T>(
    reason: Reason,
    field: &Field<T>,
    text: &str,
    Invalid(why): Invalid,
    instead: Option<&str>,
) -> Finding {
    let quoted: String = text.chars().take(QUOTED_LENGTH).collect();
    let cut = if quoted.len() < text.len() { "…" } else { "" };
    let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
    let instead = instead.unwrap_or(if field.default.is_empty() {
        "it is skipped"
    } else {
        "the default is used"
    });
    let problem = format!("{quoted:?}{cut} is not valid{why}, so {instead}");
    Finding::new(reason, problem, format!("Write {}", field.form))
}

/// With a `flag`, it is fatal unless `--ignore-unsupported` has that value.
fn unsupported(reason: Reason, entry: &Unsupported, flag: Option<String>, fatal: &str) -> Finding {
    let (instead, fix) = match flag {
        Some(flag) => (
            fatal,
            format!(
                "Remove it, or start narthex with --ignore-unsupported={flag} to serve without it"
            ),
        ),
        None => ("it is skipped", "Remove it".to_owned()),
    };
    Finding::new(reason, format!("this is not supported, as {}, so {instead}", entry.why), fix)
}

fn unknown_annotation(key: &str) -> Finding {
    if let Some((fix, _)) = annotations::REMOVED.iter().find(|(_, names)| names.contains(&key)) {
        let problem = "ingress-nginx has dropped this annotation, so it has no effect";
        return Finding::new(Reason::UnknownAnnotation, problem, *fix);
    }
    let fix = match nearest(key, annotations::TABLE.0.keys().map(String::as_str)) {
        _ if config::TABLE.0.contains_key(key) => {
            "Set it in the controller's ConfigMap instead".into()
        }
        Some(meant) => format!("Rename it to {meant}, if that was meant"),
        None => "Remove it".into(),
    };
    Finding::new(Reason::UnknownAnnotation, "there is no such annotation, so it has no effect", fix)
}

fn unknown_key<'a>(key: &str, shared: impl Iterator<Item = &'a String>) -> Finding {
    let fix = match nearest(key, shared.chain(config::TABLE.0.keys()).map(String::as_str)) {
        _ if annotations::TABLE.0.contains_key(key) => {
            "Set it as an annotation on each Ingress instead".into()
        }
        Some(meant) => format!("Rename it to {meant}, if that was meant"),
        None => "Remove it".into(),
    };
    Finding::new(Reason::UnknownSetting, "there is no such key, so it has no effect", fix)
}
