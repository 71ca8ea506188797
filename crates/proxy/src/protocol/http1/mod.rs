//! HTTP/1.1 on both sides of the proxy.
//!
//! No framing is passed through. Each body is decoded and framed anew, so a client and a pod cannot
//! disagree about where a message ends.

mod connection;
pub(super) mod decoder;
#[cfg(test)]
mod differential;
mod fields;
mod head;
mod responder;

pub(crate) use connection::{Connection, Side};
pub(crate) use fields::{add_field, is_name_byte, is_target_byte, lines, trim_blanks};
pub(crate) use head::{ResponseReader, Scanner, content_length, is_persistent, parse_request};
pub(crate) use responder::Responder;
