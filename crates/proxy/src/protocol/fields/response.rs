//! The fields of a response's head and of its trailers, with their names in lower case.

use http::StatusCode;
use narthex_model::{Headers, Response, is_plain_name_byte};

use super::{escape_controls, is_connection_specific};
use crate::io::with_http_date;

/// All but the status.
pub(crate) fn each_field_of_head(head: &Response, mut take: impl FnMut(&[u8], &[u8])) {
    if !head.status.is_informational() {
        with_http_date(|date| take(b"date", date.as_bytes()));
    }
    if let Some(length) = head.length
        && head.status != StatusCode::NO_CONTENT
    {
        take(b"content-length", itoa::Buffer::new().format(length).as_bytes());
    }
    each_field(&head.headers, take);
}

/// Leaves out the fields for which a client would give up on the whole response.
pub(crate) fn each_field(headers: &Headers, mut take: impl FnMut(&[u8], &[u8])) {
    let mut lower = Vec::with_capacity(64);
    for (name, value) in headers.iter() {
        lower.clear();
        lower.extend(name.iter().map(u8::to_ascii_lowercase));
        let is_own = matches!(&lower[..], b"date" | b"content-length");
        if !is_own && lower.iter().all(is_token_byte) && !is_connection_specific(&lower, value) {
            take(&lower, &escape_controls(value));
        }
    }
}

/// RFC 9110, section 5.6.2.
fn is_token_byte(byte: &u8) -> bool {
    is_plain_name_byte(*byte) || b"_.!#$%&'*+^`|~".contains(byte)
}
