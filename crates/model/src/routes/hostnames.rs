//! Values by hostname, where a wildcard stands for any number of labels.

use super::hosts::SharedMap;

/// No name is longer, and trying each of a longer one's labels would cost time.
const MAX_NAME: usize = 253;

/// Its keys are `example.com`, `*.example.com`, and the empty text for every name.
#[derive(Clone, Debug)]
pub struct HostnameMap<T> {
    exact: SharedMap<Box<str>, T>,
    /// `*.example.com` is keyed by `.example.com`.
    wildcard: SharedMap<Box<str>, T>,
    any: Option<T>,
}

/// How narrowly a hostname names a request's host. The greater goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostnameRank {
    Any,
    /// With the length of what follows the star.
    Wildcard(usize),
    Exact,
}

impl<T: Clone> HostnameMap<T> {
    /// Adds, replaces or removes the value of this hostname.
    pub fn set(&mut self, hostname: &str, value: Option<T>) {
        let (map, key) = match hostname.strip_prefix('*') {
            None if hostname.is_empty() => return self.any = value,
            None => (&mut self.exact, hostname),
            Some(suffix) => (&mut self.wildcard, suffix),
        };
        match value {
            Some(value) => map.insert(key.into(), value),
            None => map.remove(key),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.any.is_none() && self.exact.is_empty() && self.wildcard.is_empty()
    }

    /// The value of the narrowest hostname that covers a name in lower case.
    pub fn find(&self, name: &str) -> Option<&T> {
        self.covering(name).next().map(|(_, value)| value)
    }

    /// The values of all hostnames that cover a name in lower case, the narrowest first.
    pub(crate) fn covering<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (HostnameRank, &'a T)> {
        let exact = self.exact.get(name).map(|value| (HostnameRank::Exact, value));
        let searched = if self.wildcard.is_empty() { "" } else { name };
        let first_start = searched.len().saturating_sub(MAX_NAME).max(1);
        let starts = searched.match_indices('.').filter(move |(at, _)| *at >= first_start);
        let wildcards = starts.filter_map(move |(at, _)| {
            let suffix = &searched[at..];
            Some((HostnameRank::Wildcard(suffix.len()), self.wildcard.get(suffix)?))
        });
        let any = self.any.iter().map(|value| (HostnameRank::Any, value));
        exact.into_iter().chain(wildcards).chain(any)
    }

    /// Each hostname with its value, in the order of the hostnames.
    pub fn sorted(&self) -> Vec<(String, &T)> {
        let exact = self.exact.iter().map(|(name, value)| (name.to_string(), value));
        let wildcard = self.wildcard.iter().map(|(suffix, value)| (format!("*{suffix}"), value));
        let any = self.any.iter().map(|value| (String::new(), value));
        let mut all = Vec::from_iter(exact.chain(wildcard).chain(any));
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        all
    }
}

impl<T> Default for HostnameMap<T> {
    fn default() -> Self {
        Self { exact: SharedMap::default(), wildcard: SharedMap::default(), any: None }
    }
}

impl HostnameRank {
    pub fn of(hostname: &str) -> Self {
        match hostname.strip_prefix('*') {
            Some(suffix) => Self::Wildcard(suffix.len()),
            None if hostname.is_empty() => Self::Any,
            None => Self::Exact,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_covered_from_the_narrowest_hostname_to_the_widest() {
        let mut map = HostnameMap::default();
        for hostname in ["", "*.test", "*.b.test", "a.b.test", "b.test"] {
            map.set(hostname, Some(hostname));
        }
        let covering = |name| Vec::from_iter(map.covering(name).map(|(_, value)| *value));
        assert_eq!(covering("a.b.test"), ["a.b.test", "*.b.test", "*.test", ""]);
        assert_eq!(covering("x.a.b.test"), ["*.b.test", "*.test", ""]);
        assert_eq!(covering("b.test"), ["b.test", "*.test", ""]);
        assert_eq!(covering(".test"), [""]);
        assert_eq!(covering("ab.example"), [""]);
    }
}
