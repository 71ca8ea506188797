//! The parameters of a multipart body's `Content-Type`, and of each part's `Content-Disposition`.

use memchr::memmem;

use super::Flags;
use crate::rule::Variable::{
    MultipartBoundaryQuoted, MultipartBoundaryWhitespace, MultipartInvalidQuoting,
    MultipartMissingSemicolon,
};

const MAX_CONTENT_TYPE: usize = 1024;
const INVALID_DISPOSITION: &str = "Invalid Content-Disposition header";

pub(super) struct Disposition {
    pub(super) name: Vec<u8>,
    /// It is empty unless the part is a file.
    pub(super) filename: Vec<u8>,
}

pub(super) fn boundary<'a>(content_type: &'a [u8], flags: &mut Flags) -> Result<&'a [u8], String> {
    let invalid = |why: &str| format!("Invalid boundary in C-T ({why})");
    if content_type.len() > MAX_CONTENT_TYPE {
        return Err(invalid("length"));
    }
    let lower = content_type.to_ascii_lowercase();
    let is_parameter =
        |at: &usize| lower[at + "boundary".len()..].trim_ascii_start().starts_with(b"=");
    let mut places = memmem::find_iter(&lower, b"boundary").filter(is_parameter);
    let at = places.next().ok_or("Boundary not found in C-T")?;
    if places.next().is_some() {
        return Err("Multiple boundary parameters in C-T".into());
    }
    let (before, rest) = content_type.split_at(at);
    if !before.trim_ascii_end().ends_with(b";") {
        flags.raise(MultipartMissingSemicolon);
    }
    let rest = rest.strip_prefix(b"boundary").ok_or_else(|| invalid("case sensitivity"))?;
    let value = rest.trim_ascii_start()[1..].trim_ascii_start();
    if value.len() + 1 < rest.len() {
        flags.raise(MultipartBoundaryWhitespace);
    }
    let value = value.split(|&byte| byte == b';').next().unwrap_or_default();
    let value = match value {
        [b'"', inside @ .., b'"'] => {
            flags.raise(MultipartBoundaryQuoted);
            inside
        }
        _ => value,
    };
    // RFC 2046, section 5.1.1.
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"'()+_,-./:=? ".contains(byte);
    if value.is_empty() || value.ends_with(b" ") || !value.iter().all(is_allowed) {
        return Err(invalid("characters"));
    }
    Ok(value)
}

pub(super) fn disposition(value: &[u8], flags: &mut Flags) -> Result<Disposition, String> {
    let mut rest = value.trim_ascii().strip_prefix(b"form-data").ok_or(INVALID_DISPOSITION)?;
    let mut name = None;
    let mut filename = None;
    let mut encoded_filename = None;
    while !matches!(rest.trim_ascii_start(), b"" | b";") {
        let parameter = rest.trim_ascii_start().strip_prefix(b";").ok_or(INVALID_DISPOSITION)?;
        let equals = memchr::memchr(b'=', parameter).ok_or(INVALID_DISPOSITION)?;
        let slot = match parameter[..equals].trim_ascii() {
            b"name" => &mut name,
            b"filename" => &mut filename,
            b"filename*" => &mut encoded_filename,
            _ => return Err(INVALID_DISPOSITION.into()),
        };
        let (value, after) = parameter_value(parameter[equals + 1..].trim_ascii_start(), flags)?;
        if slot.replace(value).is_some() {
            return Err(INVALID_DISPOSITION.into());
        }
        rest = after;
    }
    let filename = filename.unwrap_or_default();
    // One application would take such a part for a file, and another for a field.
    if encoded_filename.is_some() && filename.is_empty() {
        return Err(INVALID_DISPOSITION.into());
    }
    let name = name.filter(|name| !name.is_empty());
    Ok(Disposition { name: name.ok_or("Content-Disposition header missing name field")?, filename })
}

/// A token or a quoted string, and what follows it.
fn parameter_value<'a>(text: &'a [u8], flags: &mut Flags) -> Result<(Vec<u8>, &'a [u8]), String> {
    let [quote @ (b'"' | b'\''), inside @ ..] = text else {
        let is_token =
            |byte: &&u8| byte.is_ascii_graphic() && !br#"()<>@,;:\"/[]?="#.contains(byte);
        let (token, rest) = text.split_at(text.iter().take_while(is_token).count());
        // The value of `filename*` has two of them.
        if !matches!(memchr::memchr_iter(b'\'', token).count(), 0 | 2) {
            flags.raise(MultipartInvalidQuoting);
        }
        return Ok((token.to_vec(), rest));
    };
    if *quote == b'\'' {
        flags.raise(MultipartInvalidQuoting);
    }
    let mut value = Vec::new();
    let mut rest = inside;
    loop {
        let (byte, after) = match rest {
            [] => return Err(INVALID_DISPOSITION.into()),
            [first, after @ ..] if first == quote => return Ok((value, after)),
            [b'\\', escaped, after @ ..] if escaped == quote || *escaped == b'\\' => {
                (escaped, after)
            }
            [byte, after @ ..] => (byte, after),
        };
        value.push(*byte);
        rest = after;
    }
}
