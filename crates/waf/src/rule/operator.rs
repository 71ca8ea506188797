//! The test that a rule puts each value to.

use std::cmp::Ordering;
use std::net::IpAddr;
use std::panic::catch_unwind;

use aho_corasick::AhoCorasick;
use ipnet::IpNet;
use memchr::memmem;

use super::Template;
use crate::byte_set::ByteSet;
use crate::pattern::{Exhausted, Needs, Pattern};

/// `TX:0` to `TX:9`.
const MAX_CAPTURES: usize = 10;
const WORD: ByteSet = ByteSet::range(b'0', b'9')
    .union(ByteSet::range(b'A', b'Z'))
    .union(ByteSet::range(b'a', b'z'))
    .union(ByteSet::of(b"_"));

pub(crate) struct Operator {
    /// Its name and the start of its argument, for the audit log.
    pub(crate) name: &'static str,
    pub(crate) argument: Box<str>,
    pub(crate) is_negated: bool,
    pub(crate) test: Test,
    pub(crate) needs: Needs,
}

pub(crate) enum Test {
    Always,
    Never,
    Pattern(Pattern),
    Phrases(AhoCorasick, Needs),
    Compare(Comparison, Template),
    Addresses(Vec<IpNet>),
    SqlInjection,
    CrossSiteScripting,
    /// The value has one of these bytes.
    HasByte(ByteSet),
    InvalidUrlEncoding,
    InvalidUtf8,
}

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    /// As numbers, the value and the operand are in an order that passes this.
    Numbers(fn(Ordering) -> bool),
    Equals,
    BeginsWith,
    EndsWith,
    Contains,
    ContainsWord,
    Within,
}

impl Operator {
    pub(crate) fn operand(&self) -> Option<&Template> {
        if let Test::Compare(_, operand) = &self.test { Some(operand) } else { None }
    }

    pub(crate) fn backtracks(&self) -> bool {
        matches!(&self.test, Test::Pattern(pattern) if pattern.backtracks())
    }

    /// What `capture` keeps of a value that has matched.
    pub(crate) fn captures(&self, value: &[u8]) -> Result<Vec<Vec<u8>>, Exhausted> {
        if self.is_negated {
            return Ok(Vec::new());
        }
        Ok(match &self.test {
            Test::Pattern(pattern) => {
                let groups = pattern.groups(value)?.into_iter().take(MAX_CAPTURES);
                groups.map(|group| value[group].to_vec()).collect()
            }
            Test::Phrases(phrases, _) => {
                Vec::from_iter(phrases.find(value).map(|found| value[found.range()].to_vec()))
            }
            Test::SqlInjection => Vec::from_iter(sql_fingerprint(value)),
            Test::CrossSiteScripting => vec![value.to_vec()],
            _ => Vec::new(),
        })
    }
}

impl Test {
    /// What a value must have to pass it.
    pub(crate) fn needs(&self) -> Needs {
        match self {
            Self::Pattern(pattern) => pattern.needs().clone(),
            Self::Phrases(_, needs) => needs.clone(),
            Self::HasByte(bytes) => Needs::any_of(*bytes),
            // libinjection objects only to a tag, or to an attribute that has a value.
            Self::CrossSiteScripting => Needs::any_of(ByteSet::of(b"<=")),
            Self::InvalidUrlEncoding => Needs::any_of(ByteSet::of(b"%")),
            Self::InvalidUtf8 => Needs::any_of(ByteSet::range(0x80, 0xff)),
            _ => Needs::default(),
        }
    }

    /// `bytes` are those of the value, and `operand` has its macros expanded.
    pub(crate) fn passes(
        &self,
        value: &[u8],
        bytes: &ByteSet,
        operand: &[u8],
    ) -> Result<bool, Exhausted> {
        Ok(match self {
            Self::Always => true,
            Self::Never => false,
            Self::Pattern(pattern) => pattern.is_match(value)?,
            Self::Phrases(phrases, _) => phrases.is_match(value),
            Self::Compare(comparison, _) => comparison.holds(value, operand),
            Self::Addresses(ranges) => {
                let address = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
                address.is_some_and(|address: IpAddr| {
                    ranges.iter().any(|range| range.contains(&address.to_canonical()))
                })
            }
            Self::SqlInjection => !is_one_token(value, bytes) && sql_fingerprint(value).is_some(),
            Self::CrossSiteScripting => is_script(value),
            Self::HasByte(wanted) => wanted.meets(bytes),
            Self::InvalidUrlEncoding => has_stray_percent(value),
            Self::InvalidUtf8 => str::from_utf8(value).is_err(),
        })
    }
}

impl Comparison {
    fn holds(self, value: &[u8], operand: &[u8]) -> bool {
        match self {
            Self::Numbers(accepts) => accepts(to_number(value).cmp(&to_number(operand))),
            Self::Equals => value == operand,
            Self::BeginsWith => value.starts_with(operand),
            Self::EndsWith => value.ends_with(operand),
            Self::Contains => memmem::find(value, operand).is_some(),
            Self::Within => memmem::find(operand, value).is_some(),
            Self::ContainsWord => memmem::find_iter(value, operand).any(|at| {
                let before = value[..at].last();
                let after = value.get(at + operand.len());
                !before.into_iter().chain(after).any(u8::is_ascii_alphabetic)
            }),
        }
    }
}

/// The number that a text begins with, or zero, as C's `atoi` has it.
pub(crate) fn to_number(text: &[u8]) -> i64 {
    let (sign, rest) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit());
    sign * digits
        .fold(0, |sum: i64, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

/// Whether some `%` lacks its two hexadecimal digits.
pub(crate) fn has_stray_percent(text: &[u8]) -> bool {
    memchr::memchr_iter(b'%', text).any(|at| {
        !text.get(at + 1..at + 3).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit))
    })
}

/// A lone word or number is no injection.
fn is_one_token(value: &[u8], bytes: &ByteSet) -> bool {
    let is_word = bytes.is_within(&WORD) && value.first().is_some_and(u8::is_ascii_alphabetic);
    is_word || bytes.is_within(&const { ByteSet::range(b'0', b'9') })
}

// The port of libinjection does not promise never to panic. A value that makes it do so counts as
// an attack.

fn sql_fingerprint(value: &[u8]) -> Option<Vec<u8>> {
    let Ok(result) = catch_unwind(|| libinjectionrs::detect_sqli(value)) else {
        return Some(Vec::new());
    };
    if result.is_injection() { Some(result.fingerprint?.to_string().into()) } else { None }
}

fn is_script(value: &[u8]) -> bool {
    catch_unwind(|| libinjectionrs::detect_xss(value).is_injection()).unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 3000,
            ..Default::default()
        })]

        #[test]
        fn libinjection_finds_nothing_in_what_it_is_spared(
            word in "(select|union|or|sleep|x|n|e|_|0|1){1,5}",
            markup in r#"(onload|style|href|javascript:|script|[ >/'"`!?%-]){1,8}"#,
        ) {
            if is_one_token(word.as_bytes(), &ByteSet::of(word.as_bytes())) {
                prop_assert_eq!(sql_fingerprint(word.as_bytes()), None);
            }
            prop_assert!(!is_script(markup.as_bytes()));
        }
    }
}
