//! Texts that a regular expression matches.

use std::collections::BTreeSet;

use narthex_model::Pattern;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

/// Each takes other alternatives, and repeats things more often.
const VARIANTS: usize = 4;
const MAX_LENGTH: usize = 2048;
const PREFERRED: &[u8] = b"x1a-A/";

/// None if the pattern is beyond this.
pub(super) fn samples(pattern: &Pattern) -> BTreeSet<String> {
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
    let mut samples = BTreeSet::new();
    if let Ok(tree) = parser.parse(&plain(pattern.source())) {
        for variant in 0..VARIANTS {
            let mut text = Vec::new();
            write(&tree, variant, &mut text);
            samples.extend(String::from_utf8(text));
        }
    }
    samples.retain(|text| pattern.is_match(text.as_bytes()).unwrap_or(false));
    samples
}

/// The parser knows no look-around, so each becomes a group that is repeated no times.
fn plain(source: &str) -> String {
    let source = source.replace("(?i)", "");
    let mut plain = String::new();
    let mut looks = Vec::new();
    let mut rest = source.as_str();
    while let Some(character) = rest.chars().next() {
        if let Some(after) =
            ["(?=", "(?!", "(?<=", "(?<!"].iter().find_map(|it| rest.strip_prefix(it))
        {
            looks.push(true);
            plain += "(?:";
            rest = after;
            continue;
        }
        let length = rest.chars().take(if character == '\\' { 2 } else { 1 }).map(char::len_utf8);
        let (taken, after) = rest.split_at(length.sum());
        plain += taken;
        rest = after;
        match character {
            '(' => looks.push(false),
            ')' if looks.pop() == Some(true) => plain += "{0}",
            _ => {}
        }
    }
    plain
}

fn write(tree: &Hir, variant: usize, text: &mut Vec<u8>) {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.extend_from_slice(&literal.0),
        HirKind::Class(class) => text.extend(member(class)),
        HirKind::Capture(group) => write(&group.sub, variant, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, variant, text)),
        HirKind::Alternation(choices) => {
            if let Some(choice) = choices.iter().cycle().nth(variant) {
                write(choice, variant, text);
            }
        }
        HirKind::Repetition(repetition) => {
            let wanted = repetition.min.max(u32::from(variant > 0));
            for _ in 0..wanted.min(repetition.max.unwrap_or(u32::MAX)) {
                let length = text.len();
                write(&repetition.sub, variant, text);
                if text.len() == length || text.len() > MAX_LENGTH {
                    break;
                }
            }
        }
    }
}

fn member(class: &Class) -> Option<u8> {
    let has = |byte: &u8| match class {
        Class::Bytes(class) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(byte))
        }
        Class::Unicode(class) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(*byte)))
        }
    };
    PREFERRED.iter().copied().chain(b' '..=b'~').find(has)
}
