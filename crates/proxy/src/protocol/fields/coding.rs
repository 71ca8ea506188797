//! Integers and strings with a prefix (RFC 7541, section 5), which QPACK has taken from HPACK.

use super::huffman;

/// Four bytes after the prefix hold more than any index or length that a block can use.
const MAX_INTEGER_BYTES: u32 = 4;

#[derive(Debug, PartialEq)]
pub(crate) struct Undecodable;

pub(crate) fn read_integer(block: &mut &[u8], prefix_bits: u32) -> Result<usize, Undecodable> {
    let mut next_byte = || block.split_off_first().copied().ok_or(Undecodable);
    let full_prefix = (1 << prefix_bits) - 1;
    let mut value = usize::from(next_byte()?) & full_prefix;
    if value < full_prefix {
        return Ok(value);
    }
    for place in 0..MAX_INTEGER_BYTES {
        let byte = next_byte()?;
        value += usize::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Undecodable)
}

/// The bit above the prefix of its length says whether it is in Huffman's code.
pub(crate) fn read_string(
    block: &mut &[u8],
    prefix_bits: u32,
    out: &mut Vec<u8>,
) -> Result<(), Undecodable> {
    let is_coded = block.first().is_some_and(|first| first & (1 << prefix_bits) != 0);
    let length = read_integer(block, prefix_bits)?;
    let content = block.split_off(..length).ok_or(Undecodable)?;
    if is_coded {
        return huffman::decode(content, out);
    }
    out.extend_from_slice(content);
    Ok(())
}

/// `pattern` has the bits above the prefix.
pub(crate) fn write_integer(value: usize, pattern: u8, prefix_bits: u32, out: &mut Vec<u8>) {
    let full_prefix = (1 << prefix_bits) - 1;
    out.push(pattern | value.min(full_prefix) as u8);
    let Some(mut rest) = value.checked_sub(full_prefix) else { return };
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub(crate) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    write_integer(text.len(), 0, 7, out);
    out.extend_from_slice(text);
}
