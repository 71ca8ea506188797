//! Matches that take the requests of a host's rules, in the same order.

use narthex_model::{PathMatch as RulePath, Pattern};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::api::{HeaderMatch, MatchKind, PathMatch};
use crate::dialects::nginx::{Placed, Role};

const MAX_PATH: usize = 1024;

/// What the API does not allow in a path. narthex decodes it again.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A match for each rule that needs one.
pub(super) fn of<'a>(rules: &[Placed<'a>]) -> Result<Vec<(PathMatch, Role<'a>)>, String> {
    let mut matches = Vec::from_iter(rules.iter().filter_map(|it| Some((path_of(it)?, it.role))));
    keep_order(matches.iter_mut().map(|(path, _)| path));
    match matches.iter().find(|(path, _)| path.value.len() > MAX_PATH) {
        Some((path, _)) => Err(format!(
            "the path {:.80?} is over a route's limit of {MAX_PATH} bytes. Shorten it",
            path.value
        )),
        None => Ok(matches),
    }
}

fn path_of(Placed { rule, role }: &Placed) -> Option<PathMatch> {
    let (kind, path) = match (&rule.path, role) {
        (RulePath::Pattern(pattern), _) if pattern.source() == "^/" => (MatchKind::PathPrefix, "/"),
        (RulePath::Pattern(pattern), _) => {
            let value = whole(pattern.source());
            return Some(PathMatch { kind: MatchKind::RegularExpression, value });
        }
        (RulePath::Prefix(_), Role::Path(path)) => (MatchKind::PathPrefix, path.claim.path()),
        // The match of its prefix takes this path too.
        (RulePath::Exact(_), Role::Path(path)) if !path.claim.is_exact => return None,
        (RulePath::Exact(path), _) => (MatchKind::Exact, path.as_str()),
        (RulePath::Prefix(_), _) => return None,
    };
    // No request has such a path once it is normalised, and the API would not take it.
    let is_odd = !path.starts_with('/')
        || path.contains("//")
        || path.split('/').any(|segment| matches!(segment, "." | ".."));
    if is_odd { None } else { Some(PathMatch { kind, value: escaped(path) }) }
}

pub(super) fn escaped(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// nginx's pattern need only match a path's start, and a route's must match all of it.
fn whole(source: &str) -> String {
    if has_alternatives(source) {
        // nginx's `^` anchors only the first of them.
        format!("(?i).*?(?:{source}).*")
    } else {
        format!("(?i){}.*", source.strip_prefix('^').unwrap_or(source))
    }
}

/// Whether a `|` stands outside all groups and classes.
fn has_alternatives(source: &str) -> bool {
    let mut depth = 0_usize;
    let mut is_in_class = false;
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '[' | ']' => is_in_class = character == '[',
            _ if is_in_class => {}
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '|' if depth == 0 => return true,
            _ => {}
        }
    }
    false
}

/// The longer pattern goes first, so one that has been overtaken is padded with empty groups.
fn keep_order<'a>(paths: impl DoubleEndedIterator<Item = &'a mut PathMatch>) {
    let mut next = String::new();
    for path in paths.rev().filter(|path| path.kind == MatchKind::RegularExpression) {
        while (path.value.len(), &path.value) <= (next.len(), &next) {
            path.value.push_str("(?:)");
        }
        next.clone_from(&path.value);
    }
}

/// An Ingress's wildcard stands for one label, and a listener's for any number. The names that
/// this keeps out would not meet the guards of the Ingress's host.
pub(super) fn one_label(parent: &str) -> HeaderMatch {
    HeaderMatch {
        kind: MatchKind::RegularExpression,
        name: "Host".into(),
        value: format!(r"(?i)[a-z0-9_-]+\.{}\.?(:.*)?", Pattern::escape(parent)),
    }
}
