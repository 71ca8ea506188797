//! Regular expressions over bytes, with the flags that libmodsecurity gives PCRE: a dot matches any
//! byte, and `^` and `$` match at each line.

mod needs;
mod pcre;

use std::ops::Range;

use fancy_regex::{BytesMode, RegexBuilder};
use regex_automata::meta;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

pub(crate) use self::needs::Needs;
use crate::byte_set::ByteSet;

pub(crate) const MAX_AUTOMATON: usize = 2 << 20;
/// Each thread that uses a pattern may fill a cache of this size.
const CACHE_SIZE: usize = 512 << 10;
/// The limits of a pattern that looks around or back, and of each of its plain parts.
const MAX_BACKTRACKING_SOURCE: usize = 1000;
const MAX_BACKTRACKING_PART: usize = 64 << 10;
const BACKTRACK_LIMIT: usize = 1_000_000;

pub(crate) struct Pattern {
    needs: Needs,
    engine: Engine,
    /// About how many bytes it takes.
    pub(crate) size: usize,
}

enum Engine {
    Linear(meta::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

/// The work for one request has reached a limit.
#[derive(Debug)]
pub(crate) struct Exhausted;

impl Pattern {
    pub(crate) fn new(source: &str, ignores_case: bool) -> Result<Self, String> {
        let translated = pcre::translate(source);
        let mut parser = ParserBuilder::new();
        parser.unicode(false).utf8(false).case_insensitive(ignores_case);
        parser.dot_matches_new_line(true).multi_line(true);
        match parser.build().parse(&translated.source) {
            Ok(hir) if !translated.is_possessive => Self::linear(&hir),
            _ => Self::backtracking(&translated.source, ignores_case),
        }
    }

    fn linear(hir: &Hir) -> Result<Self, String> {
        let config = meta::Config::new()
            .utf8_empty(false)
            .onepass(false)
            .dfa(false)
            .nfa_size_limit(Some(MAX_AUTOMATON))
            .hybrid_cache_capacity(CACHE_SIZE);
        let regex = meta::Builder::new().configure(config).build_from_hir(hir);
        let regex = regex.map_err(|_| format!("it takes more than {} MiB", MAX_AUTOMATON >> 20))?;
        Ok(Self {
            needs: Needs::of(hir),
            size: regex.memory_usage(),
            engine: Engine::Linear(regex),
        })
    }

    fn backtracking(source: &str, ignores_case: bool) -> Result<Self, String> {
        if source.len() > MAX_BACKTRACKING_SOURCE {
            return Err(format!(
                "it is not valid, or looks around or back and is longer than {MAX_BACKTRACKING_SOURCE} bytes"
            ));
        }
        let regex = RegexBuilder::new(source)
            .bytes_mode(BytesMode::Ascii)
            .case_insensitive(ignores_case)
            .dot_matches_new_line(true)
            .multi_line(true)
            .backtrack_limit(BACKTRACK_LIMIT)
            .delegate_size_limit(MAX_BACKTRACKING_PART)
            .delegate_dfa_size_limit(MAX_BACKTRACKING_PART)
            .max_prog_size(8 * MAX_BACKTRACKING_SOURCE)
            .build()
            .map_err(|error| error.to_string())?;
        let parts = 1 + source.matches('(').count();
        Ok(Self {
            needs: Needs::default(),
            engine: Engine::Backtracking(Box::new(regex)),
            size: parts * MAX_BACKTRACKING_PART,
        })
    }

    /// Whether its time can grow faster than the text.
    pub(crate) fn backtracks(&self) -> bool {
        matches!(self.engine, Engine::Backtracking(_))
    }

    pub(crate) fn needs(&self) -> &Needs {
        &self.needs
    }

    pub(crate) fn is_match(&self, text: &[u8]) -> Result<bool, Exhausted> {
        match &self.engine {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(|_| Exhausted),
        }
    }

    /// As [`Self::is_match`], for a text whose `bytes` are known.
    pub(crate) fn matches(&self, text: &[u8], bytes: &ByteSet) -> Result<bool, Exhausted> {
        Ok(self.needs.are_met(text.len(), bytes) && self.is_match(text)?)
    }

    /// Where the groups of the first match are. One that took no part is empty.
    pub(crate) fn groups(&self, text: &[u8]) -> Result<Vec<Range<usize>>, Exhausted> {
        match &self.engine {
            Engine::Linear(regex) => {
                let mut groups = regex.create_captures();
                regex.captures(text, &mut groups);
                Ok(groups.iter().map(|span| span.map_or(0..0, |span| span.range())).collect())
            }
            Engine::Backtracking(regex) => {
                let found = regex.captures(text).map_err(|_| Exhausted)?;
                let groups = found.iter().flat_map(|groups| groups.iter());
                Ok(groups.map(|group| group.map_or(0..0, |group| group.range())).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_only_pcre_spells_so_means_what_it_does_there() {
        let cases: [(&str, &[u8], bool); 16] = [
            (r"\<a\>", b"<a>", true),
            (r"\<a\>", b"a", false),
            (r"[[a]x", b"[x", true),
            (r"[a&&b]", b"&", true),
            (r"[]a]", b"]", true),
            (r"[[:digit:]x]", b"7", true),
            (r"[\w-.]", b"-", true),
            (r"${jndi", b"{jndi", false),
            (r"\${jndi}", b"${jndi}", true),
            (r"a{2,}", b"aa", true),
            (r"\x{bf}\xbe", b"\xbf\xbe", true),
            ("[´’]", b"\xb4", true),
            (r"\Qa.b\E$", b"axb", false),
            (r"a*+a", b"aaa", false),
            (r"^b.c$", b"a\nb\nc\nd", true),
            (r"^(?:5|4(?!04))", b"404", false),
        ];
        for (source, text, matches) in cases {
            let found =
                Pattern::new(source, false).unwrap().matches(text, &ByteSet::of(text)).unwrap();
            assert_eq!(found, matches, "{source}");
        }
    }

    #[test]
    fn a_pattern_that_would_be_huge_or_endless_is_stopped() {
        assert!(Pattern::new("((a{1000}){1000}){1000}", false).is_err());
        let endless = Pattern::new(r"^(a|aa)+\1(?!a)$", false).unwrap();
        assert!(endless.is_match(&[&[b'a'; 80][..], b"!"].concat()).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_match_is_ruled_out_beforehand(
            source in r"(\(\?i\))?((a|B|<|\.|\[a<\]|\[\^a\]|\\b|\(a\|<B\)|\(<\|\))(\?|\*|\+|\{2\}|)\|?){1,5}",
            texts in prop::collection::vec("[aAbB< ]{0,4}", 100),
        ) {
            let pattern = Pattern::new(&source, false).unwrap();
            for text in texts.iter().map(String::as_bytes) {
                let quick = pattern.matches(text, &ByteSet::of(text)).unwrap();
                prop_assert_eq!(quick, pattern.is_match(text).unwrap());
            }
        }
    }
}
