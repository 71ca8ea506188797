//! Makes header blocks of a response's head and of its trailers.

use narthex_model::{Headers, Response};

use super::hpack::{encode_field, encode_status};
use crate::protocol::fields::{each_field, each_field_of_head};

pub(super) fn encode_head(head: &Response, block: &mut Vec<u8>) {
    encode_status(head.status, block);
    each_field_of_head(head, |name, value| encode_field(name, value, block));
}

pub(super) fn encode_fields(headers: &Headers, block: &mut Vec<u8>) {
    each_field(headers, |name, value| encode_field(name, value, block));
}
