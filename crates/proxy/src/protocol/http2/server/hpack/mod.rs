//! The compression of header fields (RFC 7541).

mod decoder;
mod encoder;
mod table;

pub(super) use decoder::Decoder;
pub(super) use encoder::{EMPTY_TABLE, encode_field, encode_status};
pub(super) use table::MAX_TABLE_SIZE;
