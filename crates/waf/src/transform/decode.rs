//! Decoders that never fail. What is not encoded properly stays as it is, for the rules to see.

use std::io::Write;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

use super::{SPACES, best_fit};

const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
const ENTITIES: [(&[u8], u8); 5] =
    [(b"quot", b'"'), (b"amp", b'&'), (b"lt", b'<'), (b"gt", b'>'), (b"nbsp", 0xa0)];

/// A byte that was encoded, and how many bytes that took.
type Decoded = Option<(u8, usize)>;

/// Replaces each place at which `decode` finds something.
fn replace(mut text: &[u8], out: &mut Vec<u8>, decode: impl Fn(&[u8]) -> Decoded) {
    while let Some(first) = text.first() {
        let (byte, length) = decode(text).unwrap_or((*first, 1));
        out.push(byte);
        text = &text[length..];
    }
}

/// The number at the start of the text, of at most `max` digits, and how many it has.
fn number(text: &[u8], radix: u32, max: usize) -> (u32, usize) {
    let digits = text.iter().take(max).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(sum, count), digit| {
        (sum.wrapping_mul(radix).wrapping_add(digit), count + 1)
    })
}

/// The number in exactly so many hexadecimal digits.
fn hex_digits(text: &[u8], count: usize) -> Option<u32> {
    let (value, found) = number(text, 16, count);
    if found == count { Some(value) } else { None }
}

/// A code point's low byte, or the ASCII of which it is the full-width form.
fn narrow(code: u32) -> u8 {
    if (0xff01..0xff5f).contains(&code) { code as u8 + 0x20 } else { code as u8 }
}

fn percent(text: &[u8]) -> Decoded {
    match text {
        [b'+', ..] => Some((b' ', 1)),
        [b'%', rest @ ..] => Some((hex_digits(rest, 2)? as u8, 3)),
        _ => None,
    }
}

pub(crate) fn url_decode(text: &[u8], out: &mut Vec<u8>) {
    replace(text, out, percent);
}

pub(super) fn url_unicode(text: &[u8], fits_best: bool, out: &mut Vec<u8>) {
    replace(text, out, |text| {
        let [b'%', b'u' | b'U', rest @ ..] = text else { return percent(text) };
        let code = hex_digits(rest, 4)?;
        let fit = if fits_best { best_fit::in_ascii(code) } else { None };
        Some((fit.unwrap_or(narrow(code)), 6))
    });
}

pub(super) fn html_entities(text: &[u8], out: &mut Vec<u8>) {
    replace(text, out, |text| {
        let numeric = |radix, start: usize| match number(&text[start..], radix, usize::MAX) {
            (_, 0) => None,
            (code, digits) => Some((code as u8, start + digits)),
        };
        let (byte, length) = match text {
            [b'&', b'#', b'x' | b'X', ..] => numeric(16, 3)?,
            [b'&', b'#', ..] => numeric(10, 2)?,
            [b'&', rest @ ..] => {
                let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
                let name = &rest[..length];
                (ENTITIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1, 1 + length)
            }
            _ => return None,
        };
        Some((byte, length + usize::from(text.get(length) == Some(&b';'))))
    });
}

/// What C and JavaScript have in common. `text` follows a backslash.
fn escape(text: &[u8]) -> Decoded {
    let byte = match text.first()? {
        b'0'..=b'7' => {
            let (code, digits) = number(text, 8, if text[0] > b'3' { 2 } else { 3 });
            return Some((code as u8, 1 + digits));
        }
        b'x' | b'X' if let Some(code) = hex_digits(&text[1..], 2) => return Some((code as u8, 4)),
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => *other,
    };
    Some((byte, 2))
}

pub(super) fn c_escapes(text: &[u8], out: &mut Vec<u8>) {
    replace(text, out, |text| escape(text.strip_prefix(b"\\")?));
}

pub(super) fn javascript(text: &[u8], out: &mut Vec<u8>) {
    replace(text, out, |text| match text.strip_prefix(b"\\")? {
        [b'u', rest @ ..] if let Some(code) = hex_digits(rest, 4) => Some((narrow(code), 6)),
        rest => escape(rest),
    });
}

pub(super) fn css(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        let (code, digits) = number(text, 16, 6);
        let length = match text.first() {
            None => 0,
            Some(b'\n') => 1,
            Some(other) if digits == 0 => {
                out.push(*other);
                1
            }
            Some(_) => {
                out.push(narrow(code));
                digits + usize::from(text.get(digits).is_some_and(|byte| SPACES.contains(*byte)))
            }
        };
        text = &text[length..];
    }
    out.extend_from_slice(text);
}

pub(super) fn hex(text: &[u8], out: &mut Vec<u8>) {
    replace(text, out, |text| Some((hex_digits(text, 2)? as u8, 2)));
}

pub(super) fn sql_hex(mut text: &[u8], out: &mut Vec<u8>) {
    while let [first, after @ ..] = text {
        match text {
            [b'0', b'x' | b'X', rest @ ..] if hex_digits(rest, 2).is_some() => {
                text = rest;
                while let Some(code) = hex_digits(text, 2) {
                    out.push(code as u8);
                    text = &text[2..];
                }
            }
            _ => {
                out.push(*first);
                text = after;
            }
        }
    }
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
}

/// Decodes up to the first byte that is not of the alphabet.
pub(super) fn base64(text: &[u8], out: &mut Vec<u8>) {
    let length = text.iter().take_while(|byte| is_base64(byte)).count();
    // One character alone makes no byte, and nothing else can fail.
    let length = length - usize::from(length % 4 == 1);
    let _ = LENIENT_BASE64.decode_vec(&text[..length], out);
}

pub(super) fn base64_among_noise(text: &[u8], out: &mut Vec<u8>) {
    base64(&Vec::from_iter(text.iter().copied().filter(is_base64)), out);
}

/// Writes `%u00e9` for `é`. Overlong forms count too, as they are what attacks use.
pub(super) fn utf8_to_unicode(mut text: &[u8], out: &mut Vec<u8>) {
    while let [first, after @ ..] = text {
        let length = first.leading_ones() as usize;
        let tail = if (2..=4).contains(&length) { text.get(1..length) } else { None };
        match tail.filter(|tail| tail.iter().all(|byte| byte & 0xc0 == 0x80)) {
            Some(tail) => {
                let start = u32::from(first & (0x7f >> length));
                let code = tail.iter().fold(start, |code, byte| code << 6 | u32::from(byte & 0x3f));
                let _ = write!(out, "%u{code:04x}");
                text = &text[length..];
            }
            None => {
                out.push(*first);
                text = after;
            }
        }
    }
}
