//! Writes header blocks. Like nginx, it adds nothing to the client's table, so it needs no state
//! and no response's size depends on another's secrets.

use http::StatusCode;

use super::table::static_index;

/// Begins a block by saying that no dynamic table is used.
pub(crate) const EMPTY_TABLE: u8 = 0x20;
const INDEXED: u8 = 0x80;
const STATUS_200: u8 = 8;

pub(crate) fn encode_status(status: StatusCode, out: &mut Vec<u8>) {
    if status == StatusCode::OK {
        out.push(INDEXED | STATUS_200);
    } else {
        integer(STATUS_200.into(), 4, out);
        string(status.as_str().as_bytes(), out);
    }
}

/// The name has to be in lower case.
pub(crate) fn encode_field(name: &[u8], value: &[u8], out: &mut Vec<u8>) {
    match static_index(name) {
        Some(index) => integer(index, 4, out),
        None => {
            out.push(0);
            string(name, out);
        }
    }
    string(value, out);
}

fn string(text: &[u8], out: &mut Vec<u8>) {
    integer(text.len(), 7, out);
    out.extend_from_slice(text);
}

fn integer(value: usize, prefix_bits: u32, out: &mut Vec<u8>) {
    let full_prefix = (1 << prefix_bits) - 1;
    out.push(value.min(full_prefix) as u8);
    let Some(mut rest) = value.checked_sub(full_prefix) else { return };
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}
