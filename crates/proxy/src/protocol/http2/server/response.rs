//! Makes header blocks of a response's head and of its trailers.

use http::StatusCode;
use narthex_model::{Headers, Response, is_plain_name_byte};

use super::hpack::{encode_field, encode_status};
use crate::io::with_http_date;
use crate::protocol::http2::fields::{escape_controls, is_connection_specific};

pub(super) fn encode_head(head: &Response, block: &mut Vec<u8>) {
    encode_status(head.status, block);
    if !head.status.is_informational() {
        with_http_date(|date| encode_field(b"date", date.as_bytes(), block));
    }
    if let Some(length) = head.length
        && head.status != StatusCode::NO_CONTENT
    {
        encode_field(b"content-length", itoa::Buffer::new().format(length).as_bytes(), block);
    }
    encode_fields(&head.headers, block);
}

/// Leaves out the fields for which a client would give up on the whole response.
pub(super) fn encode_fields(headers: &Headers, block: &mut Vec<u8>) {
    let mut lower = Vec::with_capacity(64);
    for (name, value) in headers.iter() {
        lower.clear();
        lower.extend(name.iter().map(u8::to_ascii_lowercase));
        let is_own = matches!(&lower[..], b"date" | b"content-length");
        if !is_own && lower.iter().all(is_token_byte) && !is_connection_specific(&lower, value) {
            encode_field(&lower, &escape_controls(value), block);
        }
    }
}

/// RFC 9110, section 5.6.2.
fn is_token_byte(byte: &u8) -> bool {
    is_plain_name_byte(*byte) || b"_.!#$%&'*+^`|~".contains(byte)
}
