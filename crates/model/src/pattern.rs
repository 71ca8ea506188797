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

/// The groups of a match. The whole match is first, and a group that took no part is empty.
pub(crate) type Captures = Vec<Vec<u8>>;

impl Pattern {
    pub fn new(source: &str, case: Case) -> Result<Self, PatternError> {
        let regex = RegexBuilder::new(source)
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(case == Case::Insensitive)
            .backtrack_limit(BACKTRACK_LIMIT)
            .delegate_size_limit(COMPILED_SIZE_LIMIT)
            .build()
            .map_err(Box::new)?;
        Ok(Self { regex: Arc::new(regex), case })
    }

    /// A pattern's source that matches exactly this text.
    pub fn escape(text: &str) -> String {
        fancy_regex::escape(text).into_owned()
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool, PatternError> {
        let matches = |text| self.regex.is_match(text).map_err(Box::new);
        Ok(matches(text)? || before_final_newline(text).map_or(Ok(false), matches)?)
    }

    pub(crate) fn captures(&self, text: &[u8]) -> Result<Option<Captures>, PatternError> {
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
