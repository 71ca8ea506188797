//! Which of two routes takes a request that a host and a domain both have a rule for.

use std::cmp::Reverse;

use super::hostnames::HostnameRank;

/// A route's claim on the requests that it matches. Within one list of rules it decides nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub path: PathRank,
    /// A route that refuses yields to one for the same path that works.
    pub is_working: bool,
    /// The time of its object's creation, in seconds since 1970.
    pub created: Reverse<i64>,
    /// It may guard, and so is ranked by its path alone, however wide its host is.
    pub spans_hosts: bool,
}

/// How specific a path is. The greater goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathRank {
    /// Nobody wrote it. It takes what is left.
    #[default]
    Implied,
    /// The length of the text that all its paths begin with, and whether it asks for more.
    Start {
        length: u32,
        is_narrowed: bool,
    },
    /// A pattern that is tried before any prefix.
    Overriding,
    Exact,
}

impl Rank {
    /// Whether a domain's route goes before a host's. Each comes with the rank of its hostname.
    pub fn beats(self, hostname: HostnameRank, of_host: Self, host_name: HostnameRank) -> bool {
        if of_host.path == PathRank::Implied {
            true
        } else if of_host.spans_hosts {
            self.path > of_host.path
        } else {
            (hostname, self) > (host_name, of_host)
        }
    }
}

impl PathRank {
    pub fn of_prefix(prefix: &str) -> Self {
        Self::start(prefix, false)
    }

    /// The source is that of a pattern that matches from a path's first byte on. It is as specific
    /// as the widest of its alternatives.
    pub fn of_pattern(source: &str) -> Self {
        let source = source.trim_start_matches("(?i)").trim_start_matches('^');
        let source = source.trim_end_matches(".*");
        let source =
            source.strip_prefix("(?:").and_then(|it| it.strip_suffix(')')).unwrap_or(source);
        alternatives(source).map(Self::of_alternative).min().unwrap_or_default()
    }

    fn of_alternative(source: &str) -> Self {
        let source = source.trim_start_matches('^').trim_end_matches(".*");
        let start = source.split(|c| r"\+*?()|[]{}^$".contains(c)).next().unwrap_or_default();
        Self::start(start, start.len() < source.len())
    }

    fn start(text: &str, is_narrowed: bool) -> Self {
        let length = text.trim_end_matches('/').len().try_into().unwrap_or(u32::MAX);
        Self::Start { length, is_narrowed }
    }
}

/// The parts of a pattern between the bars that are in no group or class.
fn alternatives(source: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let mut is_escaped = false;
    let mut is_in_class = false;
    source.split(move |character| {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            _ if is_in_class => {}
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '|' => return depth == 0,
            _ => {}
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_as_specific_as_its_widest_alternative() {
        let narrowed = |length| PathRank::Start { length, is_narrowed: true };
        assert_eq!(PathRank::of_pattern("/documentation|/.*"), PathRank::of_prefix("/"));
        assert_eq!(PathRank::of_pattern("^(?:/admin.*|/staff/x)"), PathRank::of_prefix("/admin"));
        assert_eq!(PathRank::of_pattern("/api(/|$)(.*)"), narrowed(4));
        assert_eq!(PathRank::of_pattern(r"/api[(|]\|"), narrowed(4));
    }
}
