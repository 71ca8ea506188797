//! Values that say who gets in.

use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use ipnet::IpNet;
use narthex_model::{Case, Condition, Pattern, Template};

use super::{each, pattern, time};
use crate::keys::{Invalid, items, values};

#[derive(Clone, Default)]
pub(crate) struct Networks(pub(crate) Vec<IpNet>);

#[derive(Clone, Default)]
pub(crate) struct Addresses(pub(crate) Vec<IpAddr>);

/// The keys of an nginx `map`.
#[derive(Clone, Default)]
pub(crate) struct Matches(Vec<Pattern>);

#[derive(Clone)]
pub(crate) struct SubjectPattern(pub(crate) Pattern);

#[derive(Clone, Default)]
pub(crate) struct Lifetimes(pub(crate) Vec<(Option<StatusCode>, Duration)>);

#[derive(Clone, Default)]
pub(crate) struct Origins {
    /// `None` is any.
    pub(crate) allowed: Option<Pattern>,
    /// Entries without a scheme, which match nothing.
    pub(crate) skipped: Vec<String>,
}

impl Matches {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if nothing can match.
    pub(crate) fn condition(&self, text: impl Into<Template>) -> Option<Condition> {
        if self.is_empty() {
            return None;
        }
        let text = text.into();
        let matches =
            self.0.iter().map(|pattern| Condition::Matches(text.clone(), pattern.clone()));
        Some(Condition::Any(matches.collect()))
    }
}

values! {
    Networks, "addresses or CIDR ranges, with commas between", |text| match each(text, network)? {
        // An allow list that came out empty would let everyone in.
        networks if networks.is_empty() && !text.is_empty() => Err(None),
        networks => Ok(Self(networks)),
    };
    Addresses, "addresses, with commas between", |text| {
        each(text, |item| item.trim_matches(['[', ']']).parse().map_err(|_| None)).map(Self)
    };
    Matches, "texts, ~patterns or ~*patterns that ignore case, with commas between", |text| each(text, map_key).map(Self);
    SubjectPattern, "a regular expression that begins with CN=", |text| {
        if text.starts_with("CN=") { pattern(text, Case::Sensitive).map(Self) } else { Err(None) }
    };
    Lifetimes, "statuses and a time, such as 200 202 10m, 401 1m", |text| Ok(Self(each(text, lifetimes)?.concat()));
    Origins, "* or origins such as https://*.example.com:8443, with commas between", |text| origins(text);
}

fn network(text: &str) -> Result<IpNet, Invalid> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("{text:?} is neither").into())
}

fn map_key(text: &str) -> Result<Pattern, Invalid> {
    let text = ['"', '\'']
        .iter()
        .find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text);
    Ok(match (text.strip_prefix("~*"), text.strip_prefix('~')) {
        (Some(source), _) => pattern(source, Case::Insensitive)?,
        (None, Some(source)) => pattern(source, Case::Sensitive)?,
        (None, None) => pattern(&format!("^{}$", Pattern::escape(text)), Case::Insensitive)?,
    })
}

fn lifetimes(text: &str) -> Result<Vec<(Option<StatusCode>, Duration)>, Invalid> {
    let unit_at = text
        .split(' ')
        .position(|word| word != "any" && word.ends_with(|c: char| c.is_ascii_alphabetic()));
    let words: Vec<_> = text.split(' ').collect();
    let (statuses, times) = words.split_at(unit_at.ok_or(None)?);
    let time = time(&times.join(" "))?;
    let statuses = if statuses.is_empty() { &["200", "301", "302"] } else { statuses };
    let entry = |&word: &&str| match word {
        "any" => Ok((None, time)),
        status => Ok((Some(status.parse().map_err(|_| None)?), time)),
    };
    statuses.iter().filter(|word| !word.is_empty()).map(entry).collect()
}

fn origins(text: &str) -> Result<Origins, Invalid> {
    // `$http_origin` is no variable here: ingress-nginx takes it, as any malformed value, for `*`.
    if items(text).any(|origin| matches!(origin, "*" | "$http_origin")) {
        return Ok(Origins::default());
    }
    // It starts with one that never matches, for a list in which every entry is skipped.
    let mut patterns = vec![r"\b\B".to_owned()];
    let mut skipped = Vec::new();
    for origin in items(text).map(|origin| origin.strip_suffix('/').unwrap_or(origin)) {
        let (scheme, authority) = origin.split_once("://").unwrap_or(("", origin));
        let name = authority.strip_prefix("*.").unwrap_or(authority);
        if !scheme.chars().all(|c| c.is_ascii_alphabetic())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c))
        {
            return Err(format!("{origin:?} is no origin").into());
        } else if origin == "null" {
            patterns.push("^null".to_owned());
        } else if scheme.is_empty() {
            skipped.push(origin.to_owned());
        } else {
            patterns.push(Pattern::escape(origin).replace(r"\*", "[a-z0-9-]+"));
        }
    }
    let allowed = pattern(&format!("({})$", patterns.join("|")), Case::Insensitive)?;
    Ok(Origins { allowed: Some(allowed), skipped })
}
