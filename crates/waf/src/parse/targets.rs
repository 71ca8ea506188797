//! Lists of variables, and the macros that name one.

use std::sync::Arc;

use super::{Error, Parser};
use crate::rule::{Key, Part, Selection, Target, Targets, Template, Variable};

pub(super) const NO_STORE: &str = "narthex keeps no collection between requests, and has only TX";
const STORED: [&str; 5] = ["GLOBAL", "IP", "RESOURCE", "SESSION", "USER"];

impl Parser<'_> {
    pub(super) fn targets(&mut self, list: &str) -> Result<Targets, Error> {
        let mut targets = Targets::default();
        let mut rest = list.trim();
        while !rest.is_empty() {
            let (item, after) = rest.split_at(item_length(rest));
            rest = after.trim_start_matches(['|', ',', ' ']);
            if let Some(excluded) = item.strip_prefix('!') {
                targets.excluded.push(self.selection(excluded)?);
            } else {
                let selection = self.selection(item.trim_start_matches('&'))?;
                targets.included.push(Target { selection, counts: item.starts_with('&') });
            }
        }
        Ok(targets)
    }

    pub(super) fn selection(&mut self, text: &str) -> Result<Selection, Error> {
        let (name, key) = text.trim().split_once([':', '.']).unwrap_or((text.trim(), ""));
        let key = key.trim_matches('\'');
        let mut selection = by_name(name, key)?;
        if selection.variable == Variable::Xml {
            if !matches!(key, "" | "/*" | "//@*") {
                return Err("of XPath, narthex has only /* and //@*".into());
            }
        } else if let Some(source) = key.strip_prefix('/').and_then(|key| key.strip_suffix('/')) {
            selection.key = Key::Pattern(Arc::new(self.pattern(source, true)?));
        }
        Ok(selection)
    }
}

/// A pattern between slashes may hold the characters that end other items.
fn item_length(list: &str) -> usize {
    let ends_item = |at: usize| list[at..].trim_start_matches('\'').starts_with(['|', ',']);
    let plain = list.find(['|', ',']).unwrap_or(list.len());
    let Some((name, key)) = list[..plain].split_once(':') else { return plain };
    if !key.trim_start_matches('\'').starts_with('/') || name.to_ascii_uppercase().ends_with("XML")
    {
        return plain;
    }
    let mut slashes = list.match_indices('/').map(|(at, _)| at + 1).skip(1);
    match slashes.find(|&after| ends_item(after) && !list[..after].ends_with("\\/")) {
        Some(after) => after + usize::from(list[after..].starts_with('\'')),
        None => list.len(),
    }
}

fn by_name(name: &str, key: &str) -> Result<Selection, Error> {
    let Some(variable) = Variable::named(name) else {
        if STORED.iter().any(|stored| stored.eq_ignore_ascii_case(name)) {
            return Err(NO_STORE.into());
        }
        return Err(format!("narthex has no variable {name:.40?}").into());
    };
    if key.is_empty() {
        return Ok(Selection { variable, key: Key::Any });
    }
    if !variable.is_collection() {
        return Err(format!("{} is no collection", variable.name()).into());
    }
    Ok(Selection { variable, key: Key::Name(key.to_ascii_lowercase().into_bytes().into()) })
}

pub(super) fn template(source: &str) -> Result<Template, Error> {
    let mut parts = Vec::new();
    let mut rest = source;
    while let Some((before, after)) = rest.split_once("%{")
        && let Some((inside, after)) = after.split_once('}')
    {
        if !before.is_empty() {
            parts.push(Part::Text(before.into()));
        }
        let (name, key) = inside.split_once(['.', ':']).unwrap_or((inside, ""));
        parts.push(match inside.to_ascii_lowercase().as_str() {
            "rule.id" => Part::RuleId,
            "rule.msg" => Part::RuleMessage,
            _ => Part::Value(by_name(name, key)?),
        });
        rest = after;
    }
    if !rest.is_empty() {
        parts.push(Part::Text(rest.into()));
    }
    Ok(Template::new(source, parts))
}
