//! An operator with its argument, such as `!@pm a b`.

use std::cmp::Ordering;
use std::net::IpAddr;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use ipnet::IpNet;

use super::targets::template;
use super::{Error, Parser, number};
use crate::byte_set::ByteSet;
use crate::pattern::Needs;
use crate::rule::{Comparison, Operator, Test};

const MAX_SHOWN_ARGUMENT: usize = 200;

type Read = fn(&mut Parser, &str) -> Result<Test, Error>;

/// The names are spelt as the audit log spells them.
const OPERATORS: [(&str, Read); 26] = [
    ("BeginsWith", |_, text| compare(Comparison::BeginsWith, text)),
    ("Contains", |_, text| compare(Comparison::Contains, text)),
    ("ContainsWord", |_, text| compare(Comparison::ContainsWord, text)),
    ("DetectSQLi", |_, _| Ok(Test::SqlInjection)),
    ("DetectXSS", |_, _| Ok(Test::CrossSiteScripting)),
    ("EndsWith", |_, text| compare(Comparison::EndsWith, text)),
    ("Eq", |_, text| compare(Comparison::Numbers(Ordering::is_eq), text)),
    ("Ge", |_, text| compare(Comparison::Numbers(Ordering::is_ge), text)),
    ("Gt", |_, text| compare(Comparison::Numbers(Ordering::is_gt), text)),
    ("IpMatch", |_, list| addresses(list.split([',', ' ']))),
    ("IpMatchF", addresses_from_file),
    ("IpMatchFromFile", addresses_from_file),
    ("Le", |_, text| compare(Comparison::Numbers(Ordering::is_le), text)),
    ("Lt", |_, text| compare(Comparison::Numbers(Ordering::is_lt), text)),
    ("NoMatch", |_, _| Ok(Test::Never)),
    ("Pm", phrases_from_list),
    ("PmF", phrases_from_files),
    ("PmFromFile", phrases_from_files),
    ("Rx", pattern),
    ("StrEq", |_, text| compare(Comparison::Equals, text)),
    ("StrMatch", |_, text| compare(Comparison::Contains, text)),
    ("UnconditionalMatch", |_, _| Ok(Test::Always)),
    ("ValidateByteRange", |_, list| bytes_outside(list)),
    ("ValidateUrlEncoding", |_, _| Ok(Test::InvalidUrlEncoding)),
    ("ValidateUtf8Encoding", |_, _| Ok(Test::InvalidUtf8)),
    ("Within", |_, text| compare(Comparison::Within, text)),
];

impl Parser<'_> {
    pub(super) fn operator(&mut self, text: &str) -> Result<Operator, Error> {
        let is_negated = text.starts_with('!');
        let text = text.strip_prefix('!').map_or(text, str::trim_start);
        let (name, argument) = match text.strip_prefix('@') {
            Some(named) => named.split_once([' ', '\t']).unwrap_or((named, "")),
            None => ("rx", text),
        };
        let Some((name, read)) =
            OPERATORS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
        else {
            return Err(format!("narthex has no operator @{name:.40}").into());
        };
        let test = read(self, argument.trim_start_matches([' ', '\t']))?;
        let argument = argument[..argument.floor_char_boundary(MAX_SHOWN_ARGUMENT)].into();
        Ok(Operator { name, argument, is_negated, needs: test.needs(), test })
    }

    fn data(&mut self, name: &str) -> Result<Vec<u8>, Error> {
        let data = self.loader.data(name, self.file.as_deref())?;
        self.spend(data.len())?;
        Ok(data)
    }
}

fn compare(comparison: Comparison, operand: &str) -> Result<Test, Error> {
    Ok(Test::Compare(comparison, template(operand)?))
}

fn pattern(parser: &mut Parser, source: &str) -> Result<Test, Error> {
    if template(source).is_ok_and(|template| template.constant().is_none()) {
        return Err("a pattern cannot hold a macro".into());
    }
    Ok(Test::Pattern(parser.pattern(source, false)?))
}

/// The lines of a data file, without comments.
fn lines(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
    let lines = data.split(|&byte| byte == b'\n');
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.filter(|line| !matches!(line.trim_ascii_start(), [] | [b'#', ..]))
}

fn phrases_from_list(parser: &mut Parser, list: &str) -> Result<Test, Error> {
    let words = Vec::from_iter(list.split_whitespace().map(with_hex_decoded));
    phrases(parser, &Vec::from_iter(words.iter().map(Vec::as_slice)))
}

/// Snort writes `A|42|C` for `ABC`.
fn with_hex_decoded(word: &str) -> Vec<u8> {
    let piece = |(at, piece): (usize, &str)| {
        if at % 2 == 0 { Ok(piece.as_bytes().to_vec()) } else { hex::decode(piece) }
    };
    match word.split('|').enumerate().map(piece).collect::<Result<Vec<_>, _>>() {
        Ok(pieces) if pieces.len() % 2 == 1 && !word.contains("||") => pieces.concat(),
        _ => word.into(),
    }
}

fn phrases_from_files(parser: &mut Parser, names: &str) -> Result<Test, Error> {
    let files = names.split_whitespace().map(|name| parser.data(name));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    phrases(parser, &Vec::from_iter(files.iter().flat_map(|data| lines(data))))
}

fn phrases(parser: &mut Parser, phrases: &[&[u8]]) -> Result<Test, Error> {
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(phrases)
        .map_err(|error| error.to_string())?;
    parser.spend(automaton.memory_usage())?;
    Ok(Test::Phrases(automaton, Needs::of_phrases(phrases)))
}

fn addresses<'a>(list: impl Iterator<Item = &'a str>) -> Result<Test, Error> {
    let range = |text: &str| {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map_err(|_| format!("{text:.50?} is no address or CIDR range").into())
    };
    let list = list.map(str::trim).filter(|text| !text.is_empty());
    Ok(Test::Addresses(list.map(range).collect::<Result<_, Error>>()?))
}

fn addresses_from_file(parser: &mut Parser, name: &str) -> Result<Test, Error> {
    let data = parser.data(name.trim())?;
    let lines = Vec::from_iter(lines(&data).map(String::from_utf8_lossy));
    addresses(lines.iter().filter_map(|line| line.split('#').next()))
}

fn bytes_outside(list: &str) -> Result<Test, Error> {
    let mut allowed = ByteSet::EMPTY;
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        allowed = allowed.union(ByteSet::range(number(first)?, number(last)?));
    }
    Ok(Test::HasByte(allowed.complement()))
}
