//! Takes over lines that are already as [`Headers`] keeps them.

use super::names::{Sieve, is_plain_name_byte};
use super::{Field, Headers};

/// Room for the fields that a route adds to a response.
const SPARE_BYTES: usize = 128;
const USUAL_FIELDS: usize = 16;

impl Headers {
    /// Reads the lines up to an empty one in one pass, and copies them in one piece.
    ///
    /// `None` unless `input` has that empty line, and all before it are `Name: value\r\n` with a
    /// plain name and no further blank around the value.
    pub fn from_tidy_lines(input: &[u8]) -> Option<Self> {
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        let mut sieve = Sieve::default();
        let mut start = 0;
        while !input[start..].starts_with(b"\r\n") {
            let field = tidy_field(input, start)?;
            sieve.add(field.name(input));
            fields.push(field);
            start = field.end + 2;
        }
        let mut text = Vec::with_capacity(start + SPARE_BYTES);
        text.extend_from_slice(&input[..start]);
        Some(Self { text, fields, sieve })
    }
}

fn tidy_field(input: &[u8], start: usize) -> Option<Field> {
    let line = &input[start..];
    let name_size = line.iter().position(|&byte| !is_plain_name_byte(byte))?;
    let rest = line[name_size..].strip_prefix(b": ")?;
    let (value, line_end) = rest.split_at(memchr::memchr3(b'\r', b'\n', b'\0', rest)?);
    let has_blanks = matches!(value, [b' ' | b'\t', ..] | [.., b' ' | b'\t']);
    if name_size == 0 || has_blanks || !line_end.starts_with(b"\r\n") {
        return None;
    }
    let colon = start + name_size;
    Some(Field { start, colon, end: colon + 2 + value.len() })
}
