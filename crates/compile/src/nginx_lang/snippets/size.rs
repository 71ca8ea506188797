//! About how much memory a snippet's routes will take, from its syntax alone.

use std::collections::HashSet;

use narthex_model::Pattern;

use super::syntax::Directive;

/// What a route takes that has nothing of its own.
pub(crate) const ROUTE_BYTES: usize = 2 << 10;
const DIRECTIVE_BYTES: usize = 128;
const ARGUMENT_BYTES: usize = 32;
const VARIABLE_BYTES: usize = 96;
const ADDRESS_BYTES: usize = 40;
const STEP_BYTES: usize = 512;
const CONDITION_BYTES: usize = 256;

/// The directives that become steps. Routes share these.
const SCRIPT: [&str; 5] = ["break", "return", "rewrite", "set", "set_escape_uri"];

#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// The bytes that are taken once, however many routes there are.
    pub(crate) shared: usize,
    /// The bytes for each path or host that the snippet is applied to.
    pub(crate) each: usize,
    /// The part of that which every route on an inner level inherits.
    pub(crate) inherited: usize,
    /// How many routes of its own it makes each time.
    pub(crate) routes: usize,
    /// The bytes for each pattern beside its locations, which has to give way to those with `^~`.
    pub(crate) for_each_pattern: usize,
}

impl Footprint {
    /// With `has_cors`, every `if` takes over from the route, also one without settings.
    pub(crate) fn of(directives: &[Directive], has_cors: bool) -> Self {
        let mut patterns = HashSet::new();
        collect_patterns(directives, &mut patterns);
        let mut size = Self::of_level(directives, has_cors);
        let compiled = patterns.into_iter().map(Pattern::size_of).fold(0, usize::saturating_add);
        size.shared = size.shared.saturating_add(compiled);
        size
    }

    fn of_level(directives: &[Directive], has_cors: bool) -> Self {
        let mut size = Self::default();
        let mut plain_ifs = 0;
        let mut ifs_take_over = has_cors;
        for directive in directives {
            let bytes = bytes_of(directive);
            let Some(block) = &directive.block else {
                if SCRIPT.contains(&directive.name.as_str()) {
                    size.shared += bytes + STEP_BYTES;
                } else {
                    size.inherited += bytes;
                }
                continue;
            };
            let inner = Self::of_level(block, has_cors);
            if directive.name == "if" && inner.inherited == 0 {
                plain_ifs += bytes + STEP_BYTES + inner.shared;
                continue;
            }
            ifs_take_over |= directive.name == "if";
            size.routes += 1 + inner.routes;
            size.shared += inner.shared;
            size.each = size.each.saturating_add(bytes + ROUTE_BYTES).saturating_add(inner.each);
            if directive.name == "if" {
                size.each = size.each.saturating_add(inner.shared);
            }
        }
        if ifs_take_over {
            size.each = size.each.saturating_add(plain_ifs);
        } else {
            size.shared += plain_ifs;
        }
        size.for_each_pattern = conditions(directives) * CONDITION_BYTES;
        let locations = count_locations(directives);
        let copies = size.inherited.saturating_mul(1 + size.routes);
        size.each = size
            .each
            .saturating_add(copies)
            .saturating_add(size.for_each_pattern.saturating_mul(locations));
        size
    }
}

fn bytes_of(directive: &Directive) -> usize {
    let argument =
        |text: &String| ARGUMENT_BYTES + text.len() + VARIABLE_BYTES * text.matches('$').count();
    let arguments: usize = directive.arguments.iter().map(argument).sum();
    match directive.name.as_str() {
        "allow" | "deny" | "set_real_ip_from" => ADDRESS_BYTES,
        "error_page" => ROUTE_BYTES + 2 * arguments,
        _ => DIRECTIVE_BYTES + arguments,
    }
}

/// The tests that tell whether a search has ended in one of this level's prefixes.
fn conditions(directives: &[Directive]) -> usize {
    let locations = || directives.iter().filter(|directive| directive.name == "location");
    let is_tested = |location: &&Directive| {
        location.arguments.first().is_some_and(|first| first == "^~")
            || location.block.iter().flatten().any(|inner| inner.name == "location")
    };
    let tests = |location: &Directive| {
        let prefix = location.arguments.last().map_or("", String::as_str);
        let longer = locations().filter_map(|other| other.arguments.last());
        longer.filter(|other| other.starts_with(prefix)).count()
    };
    locations().filter(is_tested).map(tests).sum()
}

/// The locations that carry those tests: patterns, and all that are nested.
fn count_locations(directives: &[Directive]) -> usize {
    fn all(directives: &[Directive]) -> usize {
        let locations = directives.iter().filter(|directive| directive.name == "location");
        locations.map(|location| 1 + all(location.block.as_deref().unwrap_or_default())).sum()
    }
    let locations = directives.iter().filter(|directive| directive.name == "location");
    let count = |location: &Directive| {
        let is_pattern = location.arguments.first().is_some_and(|first| first.starts_with('~'));
        usize::from(is_pattern) + all(location.block.as_deref().unwrap_or_default())
    };
    locations.map(count).sum()
}

fn collect_patterns<'a>(directives: &'a [Directive], patterns: &mut HashSet<&'a str>) {
    for Directive { name, arguments, block, .. } in directives {
        let is_operator = |word: &str| matches!(word, "~" | "~*" | "!~" | "!~*");
        let source = match (name.as_str(), &arguments[..]) {
            ("rewrite", [source, ..]) => Some(source.as_str()),
            ("proxy_cookie_flags", [name, ..]) => name.strip_prefix('~'),
            ("location", [only]) => only.strip_prefix("~*").or(only.strip_prefix('~')),
            ("location", [operator, source]) if is_operator(operator) => Some(source.as_str()),
            ("if", [.., operator, source, last]) if is_operator(operator) && last == ")" => {
                Some(source.as_str())
            }
            ("if", [.., operator, last]) if is_operator(operator) => last.strip_suffix(')'),
            _ => None,
        };
        patterns.extend(source);
        collect_patterns(block.as_deref().unwrap_or_default(), patterns);
    }
}
