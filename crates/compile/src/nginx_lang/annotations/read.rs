//! Fills [`Annotations`] from a map, as far as the policy allows, and reports all that is not used.

use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::{FieldPath, ObjectName, Reason};

use super::policy::{Policy, SnippetGate, is_snippet};
use super::table::{Annotations, TABLE};
use super::wording::NginxWording;
use crate::Options;
use crate::keys::{Entry, Names, Notes, Reader, Source, Support};
use crate::nginx_lang::snippets::declared_names;
use crate::nginx_lang::variables;
use crate::report::{Acceptance, Finding};

const ALLOW_LIST: &str = "allowlist-source-range";

/// Reads the annotations of one object, of any kind.
pub(crate) struct AnnotationReader<'a> {
    /// The object, as `--ignore-unsupported` names it.
    pub(crate) owner: &'a ObjectName,
    /// What follows when one of its guards cannot be applied.
    pub(crate) refusal: &'static str,
    /// The values that hold where it has no annotation.
    pub(crate) defaults: &'a Annotations,
    /// The variables that the operator's snippets declare.
    pub(crate) names: &'a Names,
    pub(crate) policy: &'a Policy,
    pub(crate) options: &'a Options,
}

pub(crate) struct ParsedAnnotations {
    pub(crate) annotations: Annotations,
    /// The variables that they may use.
    pub(crate) names: Names,
    pub(crate) findings: Vec<(FieldPath, Finding)>,
}

/// One map, while it is read.
struct Pass<'a> {
    context: &'a AnnotationReader<'a>,
    reader: &'a Reader<'a>,
    names: &'a Names,
    annotations: Annotations,
}

impl AnnotationReader<'_> {
    /// Reads those entries of the map at `field` whose keys begin with `prefix`.
    pub(crate) fn read<'a>(
        &self,
        map: impl Iterator<Item = (&'a str, &'a str)>,
        field: FieldPath,
        prefix: &str,
    ) -> ParsedAnnotations {
        let mut entries = BTreeMap::new();
        let mut allows_nobody = false;
        for (key, text) in map {
            let Some(name) = key.strip_prefix(prefix) else { continue };
            match trimmed(name, text) {
                // An empty value counts as none, but a template that left this one empty has let
                // nobody in.
                "" => allows_nobody |= name == ALLOW_LIST,
                text => _ = entries.insert(name.to_owned(), text.to_owned()),
            }
        }
        let notes = Notes::default();
        let wording = NginxWording::Annotations(self.policy.config_map);
        let source = Rc::new(Source::map(entries, field, prefix));
        let reader = &Reader::new(vec![source.clone()], &notes, self.refusal).worded(&wording);

        // No annotation may count on a variable of a snippet that is dropped.
        let snippets = source.entries().filter(|(name, text)| {
            is_snippet(name)
                && !["modsecurity-snippet", "stream-snippet"].contains(name)
                && TABLE.knows(name)
                && self.policy.snippet_gate(text) != SnippetGate::Drops
        });
        let names = declared_names(self.names, snippets);
        let annotations = Annotations { given: Vec::new(), ..self.defaults.clone() };
        let mut pass = Pass { context: self, reader, names: &names, annotations };
        for (name, text) in source.entries() {
            if let Some(finding) = pass.annotation(name, text) {
                reader.warn(name, finding);
            }
        }
        if allows_nobody && reader.text("whitelist-source-range").is_none() {
            let fix = "List the clients' ranges, or remove it if any client may get in";
            reader.refuse(ALLOW_LIST, Finding::new(Reason::InvalidAnnotation, "it is empty", fix));
        }
        ParsedAnnotations { annotations: pass.annotations, names, findings: notes.take() }
    }
}

impl Pass<'_> {
    fn annotation(&mut self, name: &str, text: &str) -> Option<Finding> {
        let AnnotationReader { owner, policy, options, .. } = self.context;
        let support = TABLE.support(name);
        let is_unsupported = matches!(support, Support::Unsupported(_));
        let is_waived = (is_unsupported || is_snippet(name)) && waives(options, name, Some(owner));
        match policy.objection(name, text, support) {
            Some(objection) if !is_waived => return self.barred(name, text, support, objection),
            Some(objection) if !is_unsupported => return Some(objection.so("it is skipped")),
            _ => {}
        }
        if let Support::Honoured(entry) = support {
            return self.store(name, entry);
        }
        self.reader.unused(name, support, &TABLE, |name| Some(format!("{name}@{owner}")))
    }

    /// Handles an annotation that the policy does not allow.
    fn barred(
        &mut self,
        name: &str,
        text: &str,
        support: Support,
        objection: Finding,
    ) -> Option<Finding> {
        let may_be_dropped =
            is_snippet(name) && self.context.policy.snippet_gate(text) == SnippetGate::Drops;
        match support {
            // What becomes of the snippet, and of its host, depends on its directives.
            Support::Honoured(entry) if is_snippet(name) => {
                let unread = self.store(name, entry);
                if may_be_dropped {
                    return unread;
                }
            }
            _ if may_be_dropped => {
                return Some(objection.so("it is skipped"));
            }
            _ => {}
        }
        Some(objection.so(self.context.refusal).with_acceptance(Acceptance::Rejected))
    }

    fn store(&mut self, name: &str, entry: &Entry) -> Option<Finding> {
        let validates = self.context.options.enable_annotation_validation;
        let entry = if validates { *entry } else { entry.with_any_characters() };
        let finding = self.reader.store(name, &entry, &mut self.annotations, self.names).err()?;
        let text = self.reader.text(name).unwrap_or_default();
        if !is_snippet(name) && variables::has_unknown(text, self.names) {
            return Some(finding.unless_configured(self.context.options.assumes_settings));
        }
        Some(finding)
    }
}

/// A snippet keeps its leading blank lines, because its diagnoses count from them.
pub(crate) fn trimmed<'a>(name: &str, text: &'a str) -> &'a str {
    if is_snippet(name) { text.trim_end() } else { text.trim() }
}

/// Whether `--ignore-unsupported` covers a name. A firewall's rules are waived with the firewall.
pub(crate) fn waives(options: &Options, name: &str, owner: Option<&ObjectName>) -> bool {
    let is_about_rules = name == "modsecurity-snippet" || name.starts_with("enable-owasp-");
    options.exempts(name, owner) || (is_about_rules && options.exempts("enable-modsecurity", owner))
}

#[cfg(test)]
mod tests {
    use narthex_model::field;

    use super::*;
    use crate::keys::{Record, Risk, Table};

    #[test]
    fn a_map_without_a_prefix_is_read_like_annotations() {
        let policy = Policy {
            risk_level: Risk::Medium,
            allows_snippets: false,
            blocked_words: Vec::new(),
            config_map: &Table::EMPTY,
        };
        let reader = AnnotationReader {
            owner: &ObjectName::new("shop", "staff"),
            refusal: "it answers 500",
            defaults: &Annotations::defaults(),
            names: &Names::new(),
            policy: &policy,
            options: &Options::default(),
        };
        let map = [
            ("limit-rps", " 20 "),
            ("limit-rpz", "1"),
            ("auth-url", "http://auth.test/"),
            ("denylist-source-range", "nobody"),
        ];
        let parsed = reader.read(map.into_iter(), field!(spec.settings), "");

        assert_eq!(parsed.annotations.limit_rps, 20);
        assert_eq!(parsed.annotations.limit_burst_multiplier, 5);
        assert!(parsed.annotations.auth_url.is_none());
        let findings = parsed.findings.iter().map(|(field, finding)| {
            format!("{:?} {field}: {}", finding.acceptance, finding.problem)
        });
        assert_eq!(
            Vec::from_iter(findings),
            [
                "Rejected spec.settings[auth-url]: its risk is High, and the ConfigMap allows only \
                 Medium, so it answers 500",
                "Refusing spec.settings[denylist-source-range]: \"nobody\" is not valid \
                 (\"nobody\" is neither), so it answers 500",
                "Served spec.settings[limit-rpz]: there is no such annotation, so it has no effect",
            ]
        );
    }
}
