//! The variables that snippets declare. In nginx a declaration holds everywhere, also above it.

use std::cmp::Reverse;
use std::sync::Arc;

use narthex_model::{Case, Lookup, Pattern, Template, Variable};

use super::directives::DirectiveError;
use super::syntax::Directive;
use crate::keys::{Names, Value};
use crate::nginx_lang::values::Networks;
use crate::nginx_lang::variables;

/// A map can read another, but no deeper than this.
const MAX_MAP_DEPTH: usize = 8;

/// narthex has these too, but nothing depends on them.
const REDEFINABLE: [&str; 7] = [
    "auth_cookie",
    "bytes_received",
    "connection_upgrade",
    "escaped_request_uri",
    "protocol",
    "session_time",
    "the_real_ip",
];

/// ingress-nginx sets these again after a snippet, or only logs them.
const INCONSEQUENTIAL: [&str; 12] = [
    "best_http_host",
    "ingress_name",
    "location_path",
    "namespace",
    "pass_access_scheme",
    "pass_port",
    "pass_server_port",
    "proxy_alternative_upstream_name",
    "proxy_host",
    "req_id",
    "service_name",
    "service_port",
];

/// The name under which `$variable` is stored, if a snippet may set it.
pub(crate) fn slot(variable: &str) -> Result<Arc<str>, DirectiveError> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let name = variable
        .strip_prefix('$')
        .filter(is_name)
        .ok_or_else(|| format!("{variable:.80?} is no variable"))?;
    let name = name.to_ascii_lowercase();
    let why = format!("{variable} cannot be changed");
    match name.as_str() {
        name if INCONSEQUENTIAL.contains(&name) => Err(DirectiveError::harmless(why)),
        name if variables::is_built_in(name) && !REDEFINABLE.contains(&name) => Err(why.into()),
        name => Ok(name.into()),
    }
}

/// Adds the variables that directives set and that patterns name.
pub(crate) fn declare(directives: &[Directive], names: &mut Names) {
    for Directive { name, arguments, block, .. } in directives {
        let sets = matches!(name.as_str(), "set" | "set_escape_uri" | "auth_request_set");
        let set = if sets { arguments.first().cloned() } else { None };
        let groups = [name]
            .into_iter()
            .chain(arguments)
            .flat_map(|word| word.split("(?").skip(1))
            .filter_map(|group| {
                let name = group.strip_prefix('P').unwrap_or(group).strip_prefix(['<', '\''])?;
                Some(format!("${}", name.split(['>', '\'']).next()?))
            });
        for slot in set.into_iter().chain(groups).flat_map(|variable| slot(&variable)) {
            names.entry(slot.clone()).or_insert(Variable::Slot(slot));
        }
        declare(block.as_deref().unwrap_or_default(), names);
    }
}

/// Adds the variable of each `map` and `geo`, and returns those that cannot be made.
pub(crate) fn define_maps<'a>(
    directives: &'a [Directive],
    names: &mut Names,
) -> Vec<(&'a Directive, DirectiveError)> {
    let maps = directives.iter().filter(|directive| matches!(&*directive.name, "map" | "geo"));
    let mut left: Vec<_> =
        maps.map(|map| (map, DirectiveError::from("maps read each other too deeply"))).collect();
    for _ in 0..MAX_MAP_DEPTH {
        // Each round sees only the maps of earlier ones, which bounds the depth.
        let known = names.clone();
        left.retain_mut(|(map, problem)| {
            let (key, variable, entries) = match (&map.arguments[..], &map.block) {
                ([key, variable], Some(entries)) => (key.as_str(), variable, entries),
                ([variable], Some(entries)) if map.name == "geo" => {
                    ("$remote_addr", variable, entries)
                }
                _ => return false,
            };
            let fill = if map.name == "geo" { by_network } else { by_text };
            let made = slot(variable).and_then(|slot| {
                let empty = Lookup {
                    slot: Some(slot.clone()),
                    key: variables::parse(key, &known)?,
                    ..Lookup::default()
                };
                Ok((slot, fill(empty, entries, &known)?))
            });
            match made {
                Ok((slot, lookup)) => {
                    names.insert(slot, Variable::Lookup(Arc::new(lookup)));
                    false
                }
                Err(newest) => {
                    *problem = newest;
                    true
                }
            }
        });
    }
    left
}

fn by_network(
    mut lookup: Lookup,
    entries: &[Directive],
    _: &Names,
) -> Result<Lookup, DirectiveError> {
    // They are read backwards, so that the last of two equal ones wins.
    for Directive { at, name, arguments, .. } in entries.iter().rev() {
        match (
            name.as_str(),
            &arguments[..],
            Networks::parse(name).unwrap_or_default().0.as_slice(),
        ) {
            ("default", [value], _) => lookup.otherwise = value.as_str().into(),
            (_, [value], [network]) => lookup.networks.push((*network, value.as_str().into())),
            _ => return Err(format!("{at} is not an address or CIDR range and its value").into()),
        }
    }
    lookup.networks.sort_by_key(|(network, _)| Reverse(network.prefix_len()));
    Ok(lookup)
}

fn by_text(
    mut lookup: Lookup,
    entries: &[Directive],
    names: &Names,
) -> Result<Lookup, DirectiveError> {
    let mut has_host_names = false;
    let mut wildcards = Vec::new();
    for Directive { at, name: key, arguments, block } in entries {
        let value = match (key.as_str(), &arguments[..], block) {
            ("hostnames", [], None) => {
                has_host_names = true;
                continue;
            }
            ("volatile", [], None) => {
                lookup.slot = None;
                continue;
            }
            ("include", ..) => return Err("a snippet cannot touch files".into()),
            (_, [value], None) => variables::parse(value, names)?,
            _ => return Err(format!("{at} is not one key and its value").into()),
        };
        match (key.strip_prefix("~*"), key.strip_prefix('~')) {
            (Some(source), _) => {
                lookup.patterns.push((Pattern::new(source, Case::Insensitive)?, value))
            }
            (_, Some(source)) => {
                lookup.patterns.push((Pattern::new(source, Case::Sensitive)?, value))
            }
            _ if key == "default" => lookup.otherwise = value,
            _ if has_host_names && (key.contains('*') || key.starts_with('.')) => {
                wildcards.push((key, value))
            }
            _ => {
                let key = key.strip_prefix('\\').unwrap_or(key).to_ascii_lowercase();
                lookup.exact.insert(key.into(), value);
            }
        }
    }
    lookup.patterns.splice(..0, host_patterns(wildcards)?);
    Ok(lookup)
}

/// The longest suffix wins, and then the longest prefix.
fn host_patterns(
    mut wildcards: Vec<(&String, Template)>,
) -> Result<Vec<(Pattern, Template)>, DirectiveError> {
    wildcards
        .sort_by_key(|(key, _)| (key.ends_with('*'), Reverse(key.trim_start_matches('*').len())));
    let pattern = |(key, value): (&String, Template)| {
        let source = match key.strip_prefix('.') {
            Some(name) => format!(r"(?:^|\.){}\.?$", Pattern::escape(name)),
            None => format!(r"^{}\.?$", Pattern::escape(key).replace(r"\*", ".+")),
        };
        Ok((Pattern::new(&source, Case::Insensitive)?, value))
    };
    wildcards.into_iter().map(pattern).collect()
}
