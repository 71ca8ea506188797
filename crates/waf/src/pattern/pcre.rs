//! Respells what PCRE and Rust's engines would read differently.

use std::fmt::Write;

pub(super) struct Translated {
    pub(super) source: String,
    /// The linear engine would take `a*+` for `(a*)+`.
    pub(super) is_possessive: bool,
}

pub(super) fn translate(source: &str) -> Translated {
    let mut out = String::with_capacity(source.len());
    let mut is_possessive = false;
    let mut follows_quantifier = false;
    let mut rest = source.as_bytes();
    while let [byte, after @ ..] = rest {
        let counts = if *byte == b'{' { counts_length(after) } else { None };
        is_possessive |= *byte == b'+' && follows_quantifier;
        follows_quantifier = matches!(byte, b'*' | b'+' | b'?') || counts.is_some();
        rest = match (byte, counts) {
            (_, Some(length)) => {
                out.extend(rest[..=length].iter().map(|&byte| char::from(byte)));
                &after[length..]
            }
            (b'\\', _) => escape(after, false, &mut out),
            (b'[', _) => class(after, &mut out),
            (b'{' | b'}' | 0x80.., _) => {
                literal(*byte, &mut out);
                after
            }
            _ => {
                out.push(char::from(*byte));
                after
            }
        };
    }
    Translated { source: out, is_possessive }
}

/// The length of the `2,5}` that makes a quantifier of a brace.
fn counts_length(text: &[u8]) -> Option<usize> {
    let end = text.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b','))?;
    if text[end] == b'}' && text[0].is_ascii_digit() { Some(end + 1) } else { None }
}

fn literal(byte: u8, out: &mut String) {
    let _ = write!(out, r"\x{byte:02x}");
}

/// Takes what follows a backslash, and returns the rest.
fn escape<'a>(text: &'a [u8], is_in_class: bool, out: &mut String) -> &'a [u8] {
    let [byte, rest @ ..] = text else {
        out.push('\\');
        return text;
    };
    match (byte, rest) {
        (
            b'x',
            [b'{', high, low, b'}', rest @ ..] | [b'{', b'0', b'0', high, low, b'}', rest @ ..],
        ) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            out.extend(['\\', 'x', char::from(*high), char::from(*low)]);
            return rest;
        }
        (b'Q', _) => {
            let end = memchr::memmem::find(rest, br"\E").unwrap_or(rest.len());
            rest[..end].iter().for_each(|byte| literal(*byte, out));
            return rest.get(end + 2..).unwrap_or_default();
        }
        (b'0', _) => {
            let digits = rest.iter().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            literal(rest[..digits].iter().fold(0, |sum, digit| sum * 8 + (digit - b'0')), out);
            return &rest[digits..];
        }
        (b'b', _) if is_in_class => literal(8, out),
        (b'e', _) => literal(0x1b, out),
        (b'h', _) => out.push_str(r"[\t\x20\xa0]"),
        (b'H', _) => out.push_str(r"[^\t\x20\xa0]"),
        (b'v', _) => out.push_str(r"[\n\x0b\f\r\x85]"),
        (b'Z', _) => out.push_str(r"(?:\n?\z)"),
        _ if byte.is_ascii_alphanumeric() => out.extend(['\\', char::from(*byte)]),
        _ => literal(*byte, out),
    }
    rest
}

/// Takes what follows an opening bracket. In PCRE classes do not nest, and have no operators.
fn class<'a>(text: &'a [u8], out: &mut String) -> &'a [u8] {
    out.push('[');
    let mut rest = text;
    if let [b'^', after @ ..] = rest {
        out.push('^');
        rest = after;
    }
    let start = rest.len();
    let mut may_begin_range = false;
    while let [byte, after @ ..] = rest {
        if *byte == b']' && rest.len() < start {
            out.push(']');
            return after;
        }
        if *byte == b'-' && may_begin_range && !after.starts_with(b"]") && !is_set(after) {
            out.push('-');
            rest = member(after, out);
            may_begin_range = false;
        } else {
            may_begin_range = !is_set(rest);
            rest = member(rest, out);
        }
    }
    rest
}

/// Whether the text begins with a member that stands for several bytes.
fn is_set(text: &[u8]) -> bool {
    matches!(text, [b'\\', letter, ..] if b"dDhHsSvwW".contains(letter))
        || named_set_length(text).is_some()
}

/// The length of a `[:alpha:]`.
fn named_set_length(text: &[u8]) -> Option<usize> {
    let name = text.strip_prefix(b"[:")?;
    let end = name.iter().position(|byte| !byte.is_ascii_lowercase() && *byte != b'^')?;
    if name[end..].starts_with(b":]") { Some(end + 4) } else { None }
}

fn member<'a>(text: &'a [u8], out: &mut String) -> &'a [u8] {
    if let Some(length) = named_set_length(text) {
        out.extend(text[..length].iter().map(|&byte| char::from(byte)));
        return &text[length..];
    }
    let [byte, rest @ ..] = text else { return text };
    match byte {
        b'\\' => return escape(rest, true, out),
        _ if byte.is_ascii_alphanumeric() => out.push(char::from(*byte)),
        _ => literal(*byte, out),
    }
    rest
}
