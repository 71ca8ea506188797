//! Regular expressions. Each is compiled once, however many routes have it.

mod literal;
mod size;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use fancy_regex::{BytesMode, Regex, RegexBuilder};

use self::literal::Literal;
use self::size::Size;

/// Only look-around and back-references backtrack; other patterns run in linear time.
const BACKTRACK_LIMIT: usize = 100_000;
const COMPILED_SIZE_LIMIT: usize = 1 << 20;
/// For all the parts of one pattern, by [`Pattern::size_of`].
const MAX_SIZE: usize = 16 << 20;

static COMPILED: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// A regular expression over bytes, in PCRE's syntax.
#[derive(Clone)]
pub struct Pattern(Arc<Compiled>);

struct Compiled {
    source: Arc<str>,
    case: Case,
    engine: Engine,
    names: Box<[Group]>,
}

enum Engine {
    Literal(Literal),
    Regex(Box<Regex>),
}

/// The patterns that are in use, and some that no longer are.
#[derive(Default)]
struct Registry {
    patterns: HashMap<(Arc<str>, Case), Weak<Compiled>>,
    /// Those out of use are dropped when there are this many in all.
    sweep_at: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Case {
    Sensitive,
    Insensitive,
}

/// A pattern that does not compile, or a match that ran into the backtracking limit.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Regex(#[from] Box<fancy_regex::Error>),
    #[error("it would take more than {} MiB", MAX_SIZE >> 20)]
    TooLarge,
}

/// The groups of a match, by their numbers. One that took no part is empty.
pub(crate) type Captures = Vec<Vec<u8>>;

/// A named group's number, and its name in lower case.
type Group = (usize, Arc<str>);

impl Pattern {
    pub fn new(source: &str, case: Case) -> Result<Self, PatternError> {
        let key = (Arc::from(source), case);
        if let Some(known) = registry().patterns.get(&key).and_then(Weak::upgrade) {
            return Ok(Self(known));
        }
        let compiled = Arc::new(Compiled::new(key.0.clone(), case)?);
        let mut registry = registry();
        if registry.patterns.len() >= registry.sweep_at {
            registry.patterns.retain(|_, pattern| pattern.strong_count() > 0);
            registry.sweep_at = 2 * registry.patterns.len();
        }
        registry.patterns.insert(key, Arc::downgrade(&compiled));
        Ok(Self(compiled))
    }

    /// About how many bytes this source takes once it is compiled, found without compiling it.
    /// Plain text after a `^` needs no compiling, and counts as 0.
    pub fn size_of(source: &str) -> usize {
        if Literal::parse(source).is_some() { 0 } else { Size::of(source).bytes() }
    }

    /// A pattern's source that matches exactly this text.
    pub fn escape(text: &str) -> String {
        fancy_regex::escape(text).into_owned()
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool, PatternError> {
        let matches = |text| match &self.0.engine {
            Engine::Literal(literal) => Ok(literal.is_match(text, self.0.case)),
            Engine::Regex(regex) => regex.is_match(text).map_err(Box::new),
        };
        Ok(matches(text)? || before_final_newline(text).map_or(Ok(false), matches)?)
    }

    pub(crate) fn names(&self) -> &[Group] {
        &self.0.names
    }

    pub(crate) fn captures(&self, text: &[u8]) -> Result<Option<Captures>, PatternError> {
        let regex = match &self.0.engine {
            Engine::Regex(regex) if regex.captures_len() > 1 => regex,
            _ if self.is_match(text)? => return Ok(Some(Captures::new())),
            _ => return Ok(None),
        };
        let search = |text| regex.captures(text).map_err(Box::new);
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

impl Compiled {
    fn new(source: Arc<str>, case: Case) -> Result<Self, PatternError> {
        if let Some(literal) = Literal::parse(&source) {
            return Ok(Self { source, case, engine: Engine::Literal(literal), names: [].into() });
        }
        let size = Size::of(&source);
        if size.bytes() > MAX_SIZE {
            return Err(PatternError::TooLarge);
        }
        let regex = RegexBuilder::new(&source)
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(case == Case::Insensitive)
            .backtrack_limit(BACKTRACK_LIMIT)
            .delegate_size_limit(COMPILED_SIZE_LIMIT)
            .delegate_dfa_size_limit(size.cache_capacity())
            .max_prog_size(size.max_instructions())
            .build()
            .map_err(Box::new)?;
        let named =
            |(at, name): (usize, Option<&str>)| Some((at, name?.to_ascii_lowercase().into()));
        let names = regex.capture_names().enumerate().filter_map(named).collect();
        Ok(Self { source, case, engine: Engine::Regex(Box::new(regex)), names })
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    COMPILED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// PCRE's `$` matches there too. Without this, `/admin%0a` would get past a rule for `/admin$`.
fn before_final_newline(text: &[u8]) -> Option<&[u8]> {
    text.strip_suffix(b"\n")
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.source == other.0.source && self.0.case == other.0.case
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = if self.0.case == Case::Insensitive { "(?i)" } else { "" };
        write!(f, "{flag}{}", self.0.source)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_pattern_is_compiled_once_and_freed_with_its_last_user() {
        let [one, other] =
            [(); 2].map(|()| Pattern::new("^/shared/(.*)", Case::Sensitive).unwrap());
        assert!(Arc::ptr_eq(&one.0, &other.0));
        assert_ne!(one, Pattern::new("^/shared/(.*)", Case::Insensitive).unwrap());
        let compiled = Arc::downgrade(&one.0);
        drop((one, other));
        assert!(compiled.upgrade().is_none());
    }

    #[test]
    fn a_short_pattern_that_would_be_huge_is_not_compiled() {
        let many_parts = "(?=[a-z]{4000})".repeat(100);
        let many_groups = "(a?)".repeat(2000);
        for source in ["((a{1000}){1000}){1000}", &many_parts, &many_groups] {
            assert!(matches!(Pattern::new(source, Case::Sensitive), Err(PatternError::TooLarge)));
        }
        assert!(Pattern::new(r"(a\g<1>?\g<1>?\g<1>?)", Case::Sensitive).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn plain_text_matches_what_the_engine_would(
            source in r"\^(a|B|/| |#|\.|\\\.|\\/|\\\$){0,3}\$?",
            texts in prop::collection::vec("[aAbB/ #.$\n\ré]{0,4}", 200),
            case in prop::sample::select(vec![true, false]),
        ) {
            let case = if case { Case::Sensitive } else { Case::Insensitive };
            let plain = Pattern::new(&source, case).unwrap();
            let compiled = Pattern::new(&format!("(?:{source})"), case).unwrap();
            prop_assert!(matches!(plain.0.engine, Engine::Literal(_)));
            for text in texts.iter().map(String::as_bytes) {
                prop_assert_eq!(plain.is_match(text).unwrap(), compiled.is_match(text).unwrap());
            }
        }
    }
}
