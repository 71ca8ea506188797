//! The compression of fields (RFC 9204), without a dynamic table in either direction. So no stream
//! waits for another, and no response's size depends on another's secrets.

use http::StatusCode;

use crate::protocol::fields::coding::{
    Undecodable, read_integer, read_string, write_integer, write_string,
};

/// Says that a block needs nothing of a dynamic table.
pub(super) const PREFIX: [u8; 2] = [0, 0];
const INDEXED: u8 = 0xc0;
const NAMED_BY_INDEX: u8 = 0x50;
const LITERAL: u8 = 0x20;
const STATUS_200: usize = 25;

/// Appendix A.
const STATIC: [(&str, &str); 99] = [
    (":authority", ""),
    (":path", "/"),
    ("age", "0"),
    ("content-disposition", ""),
    ("content-length", "0"),
    ("cookie", ""),
    ("date", ""),
    ("etag", ""),
    ("if-modified-since", ""),
    ("if-none-match", ""),
    ("last-modified", ""),
    ("link", ""),
    ("location", ""),
    ("referer", ""),
    ("set-cookie", ""),
    (":method", "CONNECT"),
    (":method", "DELETE"),
    (":method", "GET"),
    (":method", "HEAD"),
    (":method", "OPTIONS"),
    (":method", "POST"),
    (":method", "PUT"),
    (":scheme", "http"),
    (":scheme", "https"),
    (":status", "103"),
    (":status", "200"),
    (":status", "304"),
    (":status", "404"),
    (":status", "503"),
    ("accept", "*/*"),
    ("accept", "application/dns-message"),
    ("accept-encoding", "gzip, deflate, br"),
    ("accept-ranges", "bytes"),
    ("access-control-allow-headers", "cache-control"),
    ("access-control-allow-headers", "content-type"),
    ("access-control-allow-origin", "*"),
    ("cache-control", "max-age=0"),
    ("cache-control", "max-age=2592000"),
    ("cache-control", "max-age=604800"),
    ("cache-control", "no-cache"),
    ("cache-control", "no-store"),
    ("cache-control", "public, max-age=31536000"),
    ("content-encoding", "br"),
    ("content-encoding", "gzip"),
    ("content-type", "application/dns-message"),
    ("content-type", "application/javascript"),
    ("content-type", "application/json"),
    ("content-type", "application/x-www-form-urlencoded"),
    ("content-type", "image/gif"),
    ("content-type", "image/jpeg"),
    ("content-type", "image/png"),
    ("content-type", "text/css"),
    ("content-type", "text/html; charset=utf-8"),
    ("content-type", "text/plain"),
    ("content-type", "text/plain;charset=utf-8"),
    ("range", "bytes=0-"),
    ("strict-transport-security", "max-age=31536000"),
    ("strict-transport-security", "max-age=31536000; includesubdomains"),
    ("strict-transport-security", "max-age=31536000; includesubdomains; preload"),
    ("vary", "accept-encoding"),
    ("vary", "origin"),
    ("x-content-type-options", "nosniff"),
    ("x-xss-protection", "1; mode=block"),
    (":status", "100"),
    (":status", "204"),
    (":status", "206"),
    (":status", "302"),
    (":status", "400"),
    (":status", "403"),
    (":status", "421"),
    (":status", "425"),
    (":status", "500"),
    ("accept-language", ""),
    ("access-control-allow-credentials", "FALSE"),
    ("access-control-allow-credentials", "TRUE"),
    ("access-control-allow-headers", "*"),
    ("access-control-allow-methods", "get"),
    ("access-control-allow-methods", "get, post, options"),
    ("access-control-allow-methods", "options"),
    ("access-control-expose-headers", "content-length"),
    ("access-control-request-headers", "content-type"),
    ("access-control-request-method", "get"),
    ("access-control-request-method", "post"),
    ("alt-svc", "clear"),
    ("authorization", ""),
    ("content-security-policy", "script-src 'none'; object-src 'none'; base-uri 'none'"),
    ("early-data", "1"),
    ("expect-ct", ""),
    ("forwarded", ""),
    ("if-range", ""),
    ("origin", ""),
    ("purpose", "prefetch"),
    ("server", ""),
    ("timing-allow-origin", "*"),
    ("upgrade-insecure-requests", "1"),
    ("user-agent", ""),
    ("x-forwarded-for", ""),
    ("x-frame-options", "deny"),
    ("x-frame-options", "sameorigin"),
];

/// Hands each name and value to `take`, whatever bytes they hold.
pub(super) fn decode(
    mut block: &[u8],
    mut take: impl FnMut(&[u8], &[u8]),
) -> Result<(), Undecodable> {
    let block = &mut block;
    let required_inserts = read_integer(block, 8)?;
    let _base = read_integer(block, 7)?;
    if required_inserts > 0 {
        return Err(Undecodable);
    }
    let entry = |block: &mut &[u8], bits| STATIC.get(read_integer(block, bits)?).ok_or(Undecodable);
    let mut text = Vec::with_capacity(256);
    while let Some(first) = block.first() {
        text.clear();
        match first {
            0xc0.. => {
                let (name, value) = entry(block, 6)?;
                take(name.as_bytes(), value.as_bytes());
            }
            0x50..0x60 | 0x70..0x80 => {
                let (name, _) = entry(block, 4)?;
                read_string(block, 7, &mut text)?;
                take(name.as_bytes(), &text);
            }
            0x20..0x40 => {
                read_string(block, 3, &mut text)?;
                let name_length = text.len();
                read_string(block, 7, &mut text)?;
                take(&text[..name_length], &text[name_length..]);
            }
            // The rest name entries of a dynamic table.
            _ => return Err(Undecodable),
        }
    }
    Ok(())
}

pub(super) fn encode_status(status: StatusCode, out: &mut Vec<u8>) {
    if status == StatusCode::OK {
        write_integer(STATUS_200, INDEXED, 6, out);
    } else {
        write_integer(STATUS_200, NAMED_BY_INDEX, 4, out);
        write_string(status.as_str().as_bytes(), out);
    }
}

/// The name has to be in lower case.
pub(super) fn encode_field(name: &[u8], value: &[u8], out: &mut Vec<u8>) {
    match STATIC.iter().position(|(known, _)| known.as_bytes() == name) {
        Some(index) => write_integer(index, NAMED_BY_INDEX, 4, out),
        None => {
            write_integer(name.len(), LITERAL, 3, out);
            out.extend_from_slice(name);
        }
    }
    write_string(value, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(block: &[u8]) -> Result<Vec<String>, Undecodable> {
        let mut fields = Vec::new();
        decode(block, |name, value| {
            fields.push(format!("{}={}", name.escape_ascii(), value.escape_ascii()))
        })?;
        Ok(fields)
    }

    #[test]
    fn the_examples_of_the_rfc_are_read_or_refused() {
        assert_eq!(decoded(b"\x00\x00\x51\x0b/index.html").unwrap(), [":path=/index.html"]);
        for with_dynamic_table in [&b"\x03\x81\x10\x11"[..], b"\x00\x00\x80", b"\x00\x00\x40\x00"] {
            assert_eq!(decoded(with_dynamic_table), Err(Undecodable));
        }
        assert_eq!(decoded(b"\x00\x00\xff\x24"), Err(Undecodable), "the table has no entry 99");
    }
}
