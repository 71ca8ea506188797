use std::fmt;
use std::sync::Arc;

use fancy_regex::{BytesMode, Regex, RegexBuilder};

/// Only look-around and back-references backtrack; other patterns run in linear time.
const BACKTRACK_LIMIT: usize = 100_000;
const COMPILED_SIZE_LIMIT: usize = 1 << 20;

/// A regular expression over bytes, in PCRE's syntax.
#[derive(Clone)]
pub struct Pattern {
    regex: Arc<Regex>,
    names: Option<Arc<[Group]>>,
    case: Case,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Sensitive,
    Insensitive,
}

/// A pattern that does not compile, or a match that ran into the backtracking limit.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct PatternError(#[from] Box<fancy_regex::Error>);

/// The groups of a match, by their numbers. One that took no part is empty.
pub(crate) type Captures = Vec<Vec<u8>>;

/// A named group's number, and its name in lower case.
type Group = (usize, Arc<str>);

impl Pattern {
    pub fn new(source: &str, case: Case) -> Result<Self, PatternError> {
        let regex = RegexBuilder::new(source)
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(case == Case::Insensitive)
            .backtrack_limit(BACKTRACK_LIMIT)
            .delegate_size_limit(COMPILED_SIZE_LIMIT)
            .build()
            .map_err(Box::new)?;
        let named =
            |(at, name): (usize, Option<&str>)| Some((at, name?.to_ascii_lowercase().into()));
        let names: Vec<_> = regex.capture_names().enumerate().filter_map(named).collect();
        Ok(Self { regex: Arc::new(regex), names: (!names.is_empty()).then(|| names.into()), case })
    }

    /// A pattern's source that matches exactly this text.
    pub fn escape(text: &str) -> String {
        fancy_regex::escape(text).into_owned()
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool, PatternError> {
        let matches = |text| self.regex.is_match(text).map_err(Box::new);
        Ok(matches(text)? || before_final_newline(text).map_or(Ok(false), matches)?)
    }

    pub(crate) fn names(&self) -> &[Group] {
        self.names.as_deref().unwrap_or_default()
    }

    pub(crate) fn captures(&self, text: &[u8]) -> Result<Option<Captures>, PatternError> {
        if self.regex.captures_len() == 1 {
            return Ok(self.is_match(text)?.then(Captures::new));
        }
        let search = |text| self.regex.captures(text).map_err(Box::new);
        let found = match (search(text)?, before_final_newline(text)) {
            (None, Some(shorter)) => search(shorter)?,
            (found, _) => found,
        };
        Ok(found.map(|groups| {
            let bytes = |index| Some(groups.get(index)?.as_bytes().to_vec());
            (0..groups.len()).map(|index| bytes(index).unwrap_or_default()).collect()
        }))
    }
}

/// PCRE's `$` matches there too. Without this, `/admin%0a` would get past a rule for `/admin$`.
fn before_final_newline(text: &[u8]) -> Option<&[u8]> {
    text.strip_suffix(b"\n")
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = if self.case == Case::Insensitive { "(?i)" } else { "" };
        write!(f, "{flag}{}", self.regex.as_str())
    }
}
