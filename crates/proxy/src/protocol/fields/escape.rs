//! What HTTP/2 and HTTP/3 allow in the fields that the proxy sends, to a client or to a pod.

use std::borrow::Cow;

use percent_encoding::percent_encode_byte;

use crate::protocol::http1::trim_blanks;

/// These manage an HTTP/1 connection, and make an HTTP/2 message malformed (RFC 9113, 8.2.2).
pub(crate) fn is_connection_specific(name: &[u8], value: &[u8]) -> bool {
    match name {
        b"connection" | b"keep-alive" | b"proxy-connection" | b"transfer-encoding" | b"upgrade" => {
            true
        }
        b"te" => !value.eq_ignore_ascii_case(b"trailers"),
        _ => false,
    }
}

/// Browsers and libraries give up on a whole message for one control byte, so those are escaped.
pub(crate) fn escape_controls(value: &[u8]) -> Cow<'_, [u8]> {
    escape(trim_blanks(value), |byte| byte.is_ascii_control() & (byte != b'\t'))
}

/// Percent-encodes the bytes that `is_unsafe` picks.
pub(crate) fn escape(text: &[u8], is_unsafe: impl Fn(u8) -> bool) -> Cow<'_, [u8]> {
    // Without an early exit this loop is vectorised.
    if !text.iter().fold(false, |found, &byte| found | is_unsafe(byte)) {
        return Cow::Borrowed(text);
    }
    let mut escaped = Vec::new();
    for &byte in text {
        if is_unsafe(byte) {
            escaped.extend_from_slice(percent_encode_byte(byte).as_bytes());
        } else {
            escaped.push(byte);
        }
    }
    Cow::Owned(escaped)
}
