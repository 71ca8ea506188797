//! What the operator allows an Ingress to ask for.

use narthex_model::Reason;

use super::{Config, Entry, Risk};
use crate::report::Finding;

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
    if is_snippet && (!config.allow_snippet_annotations || risk > level) {
        let fix = "Remove it, or set allow-snippet-annotations: \"true\" and annotations-risk-level: Critical in the ConfigMap";
        return finding("snippets are turned off".into(), fix.into());
    } else if risk > level {
        let problem = format!("its risk is {risk:?}, and the ConfigMap allows only {level:?}");
        return finding(problem, format!("Remove it, or set annotations-risk-level: {risk:?}"));
    }
    let word = config.annotation_value_word_blocklist.0.iter().find(|word| text.contains(*word))?;
    finding(
        format!("it holds {word:?}, which annotation-value-word-blocklist forbids"),
        "Take that out".into(),
    )
}

/// Whether ModSecurity would block requests with this snippet, and not merely log them.
pub(super) fn modsecurity_blocks(snippet: &str) -> bool {
    let lines = snippet.lines().map(|line| line.split_once('#').map_or(line, |(code, _)| code));
    let words: Vec<_> = lines
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches(['"', '\'', ';']))
        .collect();
    let mode = words.windows(2).rfind(|pair| pair[0].eq_ignore_ascii_case("SecRuleEngine"));
    mode.is_some_and(|pair| pair[1].eq_ignore_ascii_case("on"))
        || words.iter().any(|word| word.to_ascii_lowercase().contains("ctl:ruleengine=on"))
}
