//! What the operator allows annotations to ask for.

use narthex_model::Reason;

use crate::keys::{Risk, Support, Table};
use crate::report::Finding;

pub(crate) struct Policy {
    pub(crate) risk_level: Risk,
    pub(crate) allows_snippets: bool,
    pub(crate) blocked_words: Vec<String>,
    /// The keys that only the operator may set.
    pub(crate) config_map: &'static Table,
}

/// What the policy lets become of an annotation's snippet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SnippetGate {
    Open,
    /// Snippets are off, but the Ingress is let in. ingress-nginx serves it without them.
    Drops,
    Rejects,
}

impl Policy {
    pub(crate) fn snippet_gate(&self, text: &str) -> SnippetGate {
        if self.risk_level < Risk::Critical || self.blocked_word(text).is_some() {
            SnippetGate::Rejects
        } else if self.allows_snippets {
            SnippetGate::Open
        } else {
            SnippetGate::Drops
        }
    }

    /// Why an annotation may not be used, whatever its value means.
    pub(super) fn objection(&self, name: &str, text: &str, support: Support) -> Option<Finding> {
        let is_snippet = is_snippet(name) && !matches!(support, Support::Unknown);
        if is_snippet && !self.allows_snippets {
            return Some(snippets_are_off());
        }
        let risk = match support {
            _ if is_snippet => Risk::Critical,
            Support::Honoured(entry) => entry.risk,
            _ => Risk::Low,
        };
        let level = self.risk_level;
        if risk > level {
            let problem = format!("its risk is {risk:?}, and the ConfigMap allows only {level:?}");
            let fix = format!("Remove it, or set annotations-risk-level: {risk:?}");
            return Some(Finding::new(Reason::InvalidAnnotation, problem, fix));
        }
        let word = self.blocked_word(text)?;
        let problem = format!("it holds {word:?}, which annotation-value-word-blocklist forbids");
        Some(Finding::new(Reason::InvalidAnnotation, problem, "Take that out"))
    }

    fn blocked_word(&self, text: &str) -> Option<&String> {
        self.blocked_words.iter().find(|word| text.contains(*word))
    }
}

pub(crate) fn snippets_are_off() -> Finding {
    let fix = "Remove it, or set allow-snippet-annotations: \"true\" and annotations-risk-level: Critical in the ConfigMap";
    Finding::new(Reason::InvalidAnnotation, "snippets are turned off", fix)
}

pub(super) fn is_snippet(name: &str) -> bool {
    name.ends_with("-snippet")
}
