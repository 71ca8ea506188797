//! What a text must have for a pattern to match it. Testing that takes a few instructions, and
//! rules out most patterns for ordinary text.

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::byte_set::ByteSet;

const MAX_SETS: usize = 3;

/// A text needs this length, and a byte of each of these sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    min_length: usize,
    sets: Vec<ByteSet>,
}

impl Needs {
    pub(super) fn of(hir: &Hir) -> Self {
        Self { min_length: hir.properties().minimum_len().unwrap_or(0), sets: sets_of(hir) }
    }

    pub(crate) fn any_of(bytes: ByteSet) -> Self {
        Self { min_length: 1, sets: vec![bytes] }
    }

    /// What it takes to hold one of these phrases, in any letter case.
    pub(crate) fn of_phrases(phrases: &[&[u8]]) -> Self {
        let in_any_case =
            |byte: &u8| ByteSet::of(&[byte.to_ascii_lowercase(), byte.to_ascii_uppercase()]);
        let each = phrases.iter().map(|phrase| rarest(phrase.iter().map(in_any_case).collect()));
        let min_length = phrases.iter().map(|phrase| phrase.len()).min().unwrap_or(0);
        Self { min_length, sets: of_alternatives(each) }
    }

    #[inline]
    pub(crate) fn are_met(&self, length: usize, bytes: &ByteSet) -> bool {
        self.sets.iter().all(|set| set.meets(bytes)) && length >= self.min_length
    }
}

fn sets_of(hir: &Hir) -> Vec<ByteSet> {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Literal(text) => rarest(text.0.iter().map(|byte| ByteSet::of(&[*byte])).collect()),
        HirKind::Class(class) => Vec::from_iter(bytes_of(class)),
        HirKind::Repetition(repetition) if repetition.min == 0 => Vec::new(),
        HirKind::Repetition(repetition) => sets_of(&repetition.sub),
        HirKind::Capture(group) => sets_of(&group.sub),
        HirKind::Concat(parts) => rarest(parts.iter().flat_map(sets_of).collect()),
        HirKind::Alternation(branches) => of_alternatives(branches.iter().map(sets_of)),
    }
}

fn bytes_of(class: &Class) -> Option<ByteSet> {
    let class = match class {
        Class::Bytes(class) => class.clone(),
        Class::Unicode(class) => class.to_byte_class()?,
    };
    let ranges = class.iter().map(|range| ByteSet::range(range.start(), range.end()));
    Some(ranges.fold(ByteSet::EMPTY, ByteSet::union))
}

/// A text that meets one branch's needs has a byte of any union of one set from each branch.
fn of_alternatives(branches: impl Iterator<Item = Vec<ByteSet>>) -> Vec<ByteSet> {
    let mut unions = [ByteSet::EMPTY; MAX_SETS];
    for sets in branches {
        let Some(first) = sets.first() else { return Vec::new() };
        for (at, union) in unions.iter_mut().enumerate() {
            *union = union.union(*sets.get(at).unwrap_or(first));
        }
    }
    rarest(unions.into())
}

fn rarest(mut sets: Vec<ByteSet>) -> Vec<ByteSet> {
    sets.sort_by_cached_key(|set| set.iter().map(frequency).sum::<u32>());
    let mut kept: Vec<ByteSet> = Vec::new();
    for set in sets {
        if kept.len() < MAX_SETS && !kept.iter().any(|rarer| rarer.is_within(&set)) {
            kept.push(set);
        }
    }
    kept
}

/// A guess at how common a byte is in names, words and numbers. It bears only on speed.
fn frequency(byte: u8) -> u32 {
    match byte {
        b'a' | b'e' | b'i' | b'n' | b'o' | b'r' | b's' | b't' => 400,
        b'.' | b'_' | b' ' => 300,
        b'k' | b'q' | b'v' | b'w' | b'x' | b'z' => 60,
        b'a'..=b'z' => 200,
        b'0'..=b'9' | b'-' | b'/' => 100,
        b'A'..=b'Z' | b',' | b':' | b'@' => 20,
        b'!'..=b'~' => 5,
        _ => 1,
    }
}
