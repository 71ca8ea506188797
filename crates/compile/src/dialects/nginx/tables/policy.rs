//! What the operator allows an Ingress to ask for.

use narthex_model::Reason;

use super::{Config, Entry, Risk};
use crate::report::Finding;

/// What the ConfigMap lets become of an annotation's snippet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SnippetGate {
    Open,
    /// Snippets are off, but the Ingress is let in. ingress-nginx serves it without them.
    Drops,
    Rejects,
}

pub(crate) fn snippet_gate(text: &str, config: &Config) -> SnippetGate {
    if config.annotations_risk_level < Risk::Critical || blocked_word(text, config).is_some() {
        SnippetGate::Rejects
    } else if config.allow_snippet_annotations {
        SnippetGate::Open
    } else {
        SnippetGate::Drops
    }
}

pub(crate) fn snippets_are_off() -> Finding {
    let fix = "Remove it, or set allow-snippet-annotations: \"true\" and annotations-risk-level: Critical in the ConfigMap";
    Finding::new(Reason::InvalidAnnotation, "snippets are turned off", fix)
}

/// Why an annotation may not be used here, whatever its value means.
pub(super) fn bar<T>(
    key: &str,
    text: &str,
    entry: Option<&Entry<T>>,
    config: &Config,
) -> Option<Finding> {
    let finding =
        |problem: String, fix: String| Some(Finding::new(Reason::InvalidAnnotation, problem, fix));
    let is_snippet = key.ends_with("-snippet") && entry.is_some();
    let risk = match entry {
        Some(Entry::Honoured(field)) if !is_snippet => field.risk,
        _ if is_snippet => Risk::Critical,
        _ if key == "modsecurity-transaction-id" => Risk::High,
        _ => Risk::Low,
    };
    let level = config.annotations_risk_level;
    if is_snippet && !config.allow_snippet_annotations {
        return Some(snippets_are_off());
    } else if risk > level {
        let problem = format!("its risk is {risk:?}, and the ConfigMap allows only {level:?}");
        return finding(problem, format!("Remove it, or set annotations-risk-level: {risk:?}"));
    }
    let word = blocked_word(text, config)?;
    finding(
        format!("it holds {word:?}, which annotation-value-word-blocklist forbids"),
        "Take that out".into(),
    )
}

fn blocked_word<'a>(text: &str, config: &'a Config) -> Option<&'a String> {
    config.annotation_value_word_blocklist.0.iter().find(|word| text.contains(*word))
}
