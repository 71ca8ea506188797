//! Writes header blocks. Like nginx, it adds nothing to the client's table, so it needs no state
//! and no response's size depends on another's secrets.

use http::StatusCode;

use super::table::static_index;
use crate::protocol::fields::coding::{write_integer, write_string};

/// Begins a block by saying that no dynamic table is used.
pub(crate) const EMPTY_TABLE: u8 = 0x20;
const INDEXED: u8 = 0x80;
const STATUS_200: u8 = 8;

pub(crate) fn encode_status(status: StatusCode, out: &mut Vec<u8>) {
    if status == StatusCode::OK {
        out.push(INDEXED | STATUS_200);
    } else {
        write_integer(STATUS_200.into(), 0, 4, out);
        write_string(status.as_str().as_bytes(), out);
    }
}

/// The name has to be in lower case.
pub(crate) fn encode_field(name: &[u8], value: &[u8], out: &mut Vec<u8>) {
    match static_index(name) {
        Some(index) => write_integer(index, 0, 4, out),
        None => {
            out.push(0);
            write_string(name, out);
        }
    }
    write_string(value, out);
}
