//! Every name that one kind of map may hold, and what narthex does with it.

use super::Entry;

/// A reason, and the names that share it.
pub(crate) type Group = (&'static str, &'static [&'static str]);

pub(crate) struct Table {
    /// What stands before each name, unless there is nothing or a flag decides it.
    pub(crate) prefix: &'static str,
    pub(crate) honoured: &'static [Entry],
    /// These tune something that narthex does not have.
    pub(crate) without_effect: &'static [Group],
    /// These are skipped, with a warning.
    pub(crate) unsupported: &'static [Group],
    /// These keep clients out, so traffic is refused unless the operator waives them.
    pub(crate) unenforceable: &'static [Group],
}

/// Where a name stands in a [`Table`]. A text gives its group's reason.
#[derive(Clone, Copy)]
pub(crate) enum Support {
    Honoured(&'static Entry),
    WithoutEffect(&'static str),
    Unsupported(&'static str),
    Unenforceable(&'static str),
    Unknown,
}

impl Table {
    pub(crate) const EMPTY: Self = Self {
        prefix: "",
        honoured: &[],
        without_effect: &[],
        unsupported: &[],
        unenforceable: &[],
    };

    /// Looks up a name that has no prefix. Of several matches, the strictest holds.
    pub(crate) fn support(&self, name: &str) -> Support {
        if let Some(why) = reason_of(name, self.unenforceable) {
            Support::Unenforceable(why)
        } else if let Some(why) = reason_of(name, self.unsupported) {
            Support::Unsupported(why)
        } else if let Some(entry) = self.entry(name) {
            Support::Honoured(entry)
        } else if let Some(why) = reason_of(name, self.without_effect) {
            Support::WithoutEffect(why)
        } else {
            Support::Unknown
        }
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        !matches!(self.support(name), Support::Unknown)
    }

    /// Why narthex has no use for this name, which is given with its prefix.
    pub(crate) fn why_without_effect(&self, name: &str) -> Option<&'static str> {
        match self.support(name.strip_prefix(self.prefix)?) {
            Support::WithoutEffect(why) => Some(why),
            _ => None,
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        let groups = self.without_effect.iter().chain(self.unsupported).chain(self.unenforceable);
        let others = groups.flat_map(|(_, names)| names.iter().copied());
        self.honoured.iter().map(|entry| entry.name).chain(others)
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'static Entry> {
        // Most names have no star, and comparing them whole is much faster.
        let exact = self.honoured.iter().find(|entry| entry.name == name);
        exact.or_else(|| self.honoured.iter().find(|entry| wildcard(entry.name, name).is_some()))
    }
}

/// What the star of `pattern` stands for in `name`, if they match.
pub(crate) fn wildcard<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end),
        None if pattern == name => Some(""),
        None => None,
    }
}

fn reason_of(name: &str, groups: &[Group]) -> Option<&'static str> {
    let matches = |pattern: &&str| wildcard(pattern, name).is_some();
    groups.iter().find(|(_, names)| names.iter().any(matches)).map(|(why, _)| *why)
}
