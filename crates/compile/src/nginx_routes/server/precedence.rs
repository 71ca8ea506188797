//! nginx's search among nested locations, as one ordered list of rules.
//!
//! On each level an exact match ends the search. Otherwise it goes into the longest prefix, then
//! tries the level's patterns in their order, and at last takes the deepest prefix that it found.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use narthex_model::{Condition, PathMatch, Rule, Variable};

pub(crate) struct Node {
    pub(crate) rule: Rule,
    pub(crate) shuts_out_patterns: bool,
    /// For its path without the final slash, unless that is another location's.
    pub(crate) slash_redirect: Option<Rule>,
    pub(crate) nested: Vec<Node>,
}

pub(crate) fn leaf(rule: Rule) -> Node {
    Node { rule, shuts_out_patterns: false, slash_redirect: None, nested: Vec::new() }
}

/// Whether it is exact, and its text.
pub(crate) fn static_key(path: &PathMatch) -> Option<(bool, &str)> {
    match path {
        PathMatch::Exact(text) => Some((true, text)),
        PathMatch::Prefix(text) => Some((false, text)),
        PathMatch::Pattern(_) => None,
    }
}

#[derive(Default)]
struct Found {
    /// These end the search on every level.
    decided: Vec<Rule>,
    prefixes: Vec<Rule>,
}

pub(crate) fn flatten(nodes: Vec<Node>) -> Vec<Rule> {
    let Found { mut decided, prefixes } = level(nodes, &[]);
    decided.extend(prefixes);
    decided
}

/// `entered` holds for the requests whose search gets to this level.
fn level(mut nodes: Vec<Node>, entered: &[Condition]) -> Found {
    add_slash_redirects(&mut nodes);
    nodes.sort_by_key(|node| match &node.rule.path {
        PathMatch::Exact(_) => (0, Reverse(0)),
        PathMatch::Prefix(prefix) => (1, Reverse(prefix.len())),
        PathMatch::Pattern(_) => (2, Reverse(0)),
    });
    let mut found = Found::default();
    let mut longer = Vec::<String>::new();
    let mut shut = Vec::new();
    for Node { rule, shuts_out_patterns, nested, .. } in nodes {
        let mut reached = entered.iter().cloned().chain(rule.condition).collect::<Vec<_>>();
        let mut chosen = vec![matches(&rule.path)];
        match &rule.path {
            PathMatch::Prefix(prefix) => {
                let rivals = longer.iter().filter(|other| {
                    (shuts_out_patterns || !nested.is_empty()) && other.starts_with(prefix)
                });
                chosen.extend(rivals.map(|other| !matches(&PathMatch::Prefix(other.clone()))));
                if shuts_out_patterns {
                    shut.push(!Condition::All(chosen.clone()));
                }
                longer.push(prefix.clone());
            }
            PathMatch::Pattern(_) => reached.extend(shut.iter().cloned()),
            PathMatch::Exact(_) => {}
        }
        let inner = level(nested, &[&reached[..], &chosen].concat());
        found.decided.extend(inner.decided);
        let list = if matches!(rule.path, PathMatch::Prefix(_)) {
            &mut found.prefixes
        } else {
            &mut found.decided
        };
        list.extend(inner.prefixes);
        list.push(Rule {
            condition: if reached.is_empty() { None } else { Some(Condition::All(reached)) },
            ..rule
        });
    }
    found
}

fn add_slash_redirects(nodes: &mut Vec<Node>) {
    let mut redirects = Vec::from_iter(nodes.iter_mut().filter_map(|it| it.slash_redirect.take()));
    if redirects.is_empty() {
        return;
    }
    let text = |rule: &Rule| static_key(&rule.path).map(|(_, text)| text.to_owned());
    let mut taken = BTreeSet::from_iter(nodes.iter().map(|node| text(&node.rule)));
    redirects.retain(|rule| taken.insert(text(rule)));
    nodes.extend(redirects.into_iter().map(leaf));
}

fn matches(path: &PathMatch) -> Condition {
    let subject = Variable::Path.into();
    match path {
        PathMatch::Exact(exact) => Condition::Equals(subject, exact.as_str().into()),
        PathMatch::Prefix(prefix) => Condition::StartsWith(subject, prefix.as_str().into()),
        PathMatch::Pattern(pattern) => Condition::Matches(subject, pattern.clone()),
    }
}
