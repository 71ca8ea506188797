//! Transformations that take out what a shell, a database or a file system would pass over.

use std::io::Write;

use memchr::memmem::find;

use super::SPACES;
use crate::byte_set::ByteSet;

/// With the two bytes of a no-break space.
pub(super) const BLANKS: ByteSet = SPACES.union(ByteSet::of(b"\xc2\xa0"));

pub(super) fn command_line(text: &[u8], out: &mut Vec<u8>) {
    for byte in text {
        let follows_space = out.last() == Some(&b' ');
        match byte {
            b'"' | b'\'' | b'\\' | b'^' => {}
            b' ' | b',' | b';' | b'\t' | b'\r' | b'\n' => {
                if !follows_space {
                    out.push(b' ');
                }
            }
            b'/' | b'(' if follows_space => {
                out.pop();
                out.push(*byte);
            }
            _ => out.push(byte.to_ascii_lowercase()),
        }
    }
}

pub(super) fn compress_whitespace(text: &[u8], out: &mut Vec<u8>) {
    for byte in text {
        if !SPACES.contains(*byte) {
            out.push(*byte);
        } else if out.last() != Some(&b' ') {
            out.push(b' ');
        }
    }
}

pub(super) fn remove_whitespace(text: &[u8], out: &mut Vec<u8>) {
    out.extend(text.iter().filter(|byte| !BLANKS.contains(**byte)));
}

pub(super) fn replace_nulls(text: &[u8], out: &mut Vec<u8>) {
    out.extend(text.iter().map(|&byte| if byte == 0 { b' ' } else { byte }));
}

pub(super) fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| SPACES.contains(**byte)).count()..]
}

pub(super) fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|byte| SPACES.contains(**byte)).count()]
}

/// What follows the first `end`, which is nothing if there is none.
fn after<'a>(text: &'a [u8], end: &[u8]) -> &'a [u8] {
    find(text, end).map_or(&[], |at| &text[at + end.len()..])
}

pub(super) fn replace_comments(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = find(text, b"/*") {
        out.extend_from_slice(&text[..at]);
        out.push(b' ');
        text = after(&text[at + 2..], b"*/");
    }
    out.extend_from_slice(text);
}

pub(super) fn remove_comments(mut text: &[u8], out: &mut Vec<u8>) {
    loop {
        text = match text {
            [] | [b'#', ..] | [b'-', b'-', ..] => return,
            [b'/', b'*', rest @ ..] => after(rest, b"*/"),
            [b'<', b'!', b'-', b'-', rest @ ..] => after(rest, b"-->"),
            [byte, rest @ ..] => {
                out.push(*byte);
                rest
            }
        };
    }
}

pub(super) fn remove_comment_marks(mut text: &[u8], out: &mut Vec<u8>) {
    const MARKS: [&[u8]; 6] = [b"/*", b"*/", b"<!--", b"-->", b"--", b"#"];
    while let [byte, rest @ ..] = text {
        text = MARKS.iter().find_map(|mark| text.strip_prefix(*mark)).unwrap_or_else(|| {
            out.push(*byte);
            rest
        });
    }
}

/// Resolves `.`, `..` and doubled slashes. A relative path may still begin with `..`.
pub(super) fn path(text: &[u8], out: &mut Vec<u8>) {
    if text.starts_with(b"/") {
        out.push(b'/');
    }
    let is_absolute = !out.is_empty();
    // Each segment is written with a slash after it, and none before `floor` can be taken back.
    let mut floor = out.len();
    for segment in text.split(|&byte| byte == b'/') {
        match segment {
            b"" | b"." => {}
            b".." if out.len() > floor => {
                out.pop();
                out.truncate(memchr::memrchr(b'/', out).map_or(0, |at| at + 1));
            }
            b".." if is_absolute => {}
            _ => {
                out.extend_from_slice(segment);
                out.push(b'/');
                if segment == b".." {
                    floor = out.len();
                }
            }
        }
    }
    if !text.ends_with(b"/") && out.len() > 1 {
        out.pop();
    }
}

pub(super) fn windows_path(text: &[u8], out: &mut Vec<u8>) {
    path(&Vec::from_iter(text.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte })), out);
}

/// Sets each high bit so that the number of ones is even, or odd if `remainder` is 1.
pub(super) fn parity(text: &[u8], remainder: u32, out: &mut Vec<u8>) {
    for byte in text.iter().map(|byte| byte & 0x7f) {
        out.push(if byte.count_ones() % 2 == remainder { byte } else { byte | 0x80 });
    }
}

pub(super) fn url_encode(text: &[u8], out: &mut Vec<u8>) {
    for byte in text {
        match byte {
            b' ' => out.push(b'+'),
            _ if byte.is_ascii_alphanumeric() || *byte == b'*' => out.push(*byte),
            _ => _ = write!(out, "%{byte:02x}"),
        }
    }
}
