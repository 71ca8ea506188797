//! Reads the lines of a head. It takes what nginx takes, which is more than RFC 9110 allows:
//! applications do send brackets in names and control bytes in values.
//!
//! What could make a peer see other lines or other names than we did is never passed on.

use narthex_model::Headers;

/// The lines of a whole head, without their ends and without the empty one.
pub(crate) fn lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let all = memchr::memchr_iter(b'\n', head).map(move |end| {
        let line = &head[start..end];
        start = end + 1;
        line.strip_suffix(b"\r").unwrap_or(line)
    });
    all.take_while(|line| !line.is_empty())
}

/// Adds the field of one line. False if the line is malformed.
#[must_use]
pub(crate) fn add_field(line: &[u8], headers: &mut Headers) -> bool {
    let line = trim_returns(line);
    let name_end = line.iter().position(|&byte| !byte.is_ascii_graphic() || byte == b':');
    match line.split_at(name_end.unwrap_or(line.len())) {
        ([], [] | [b':', ..]) => false,
        (name, [b':', value @ ..]) => headers.try_append(name, trim_blanks(value)),
        // A line without a colon is a field without a value.
        (name, []) => headers.try_append(name, b""),
        _ => can_be_dropped(line),
    }
}

/// Whether the line is sound but for bytes beyond ASCII in its name. It is not passed on: some
/// servers strip those as white space, and would find a name that we did not.
fn can_be_dropped(line: &[u8]) -> bool {
    let mut name = line.iter().take_while(|&&byte| byte != b':');
    name.all(|&byte| is_name_byte(byte)) && memchr::memchr2(b'\0', b'\r', line).is_none()
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    is_target_byte(byte) & (byte != b':')
}

pub(crate) fn is_target_byte(byte: u8) -> bool {
    (byte > b' ') & (byte != 0x7f)
}

/// Removes the spaces and tabs around a value, and no other white space.
pub(crate) fn trim_blanks(mut value: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = value {
        value = rest;
    }
    value
}

/// A script that ends its lines with CRLF on Windows gets two CRs.
fn trim_returns(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r'] = line {
        line = rest;
    }
    line
}
