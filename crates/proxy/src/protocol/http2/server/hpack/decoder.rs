//! Reads header blocks (RFC 7541, sections 5 and 6).

use super::table::{MAX_TABLE_SIZE, Table};
use crate::protocol::fields::coding::{Undecodable, read_integer, read_string};
use crate::protocol::http2::server::frame::ErrorCode;

/// Reads the blocks of one connection. It has to see all of them, in order, and is of no further
/// use after an error.
#[derive(Default)]
pub(crate) struct Decoder {
    table: Table,
}

impl Decoder {
    /// Hands each name and value to `take`, whatever bytes they hold.
    ///
    /// One byte can stand for a field of 4 KiB, so it gives up once the fields exceed `max_size`.
    pub(crate) fn decode(
        &mut self,
        mut block: &[u8],
        max_size: usize,
        mut take: impl FnMut(&[u8], &[u8]),
    ) -> Result<(), ErrorCode> {
        // The table can be resized only at the start of a block.
        while let [0x20..=0x3f, ..] = block {
            let size = read_integer(&mut block, 5)?;
            if size > MAX_TABLE_SIZE {
                return Err(ErrorCode::Compression);
            }
            self.table.resize(size);
        }
        let mut text = Vec::new();
        let mut size = 0;
        while let Some(first) = block.first() {
            let (name, value) = match first {
                0x80.. => self.indexed(read_integer(&mut block, 7)?)?,
                0x40.. => {
                    let name_length = self.literal(&mut block, 6, &mut text)?;
                    self.table.insert(&text, name_length);
                    text.split_at(name_length)
                }
                0x20.. => return Err(ErrorCode::Compression),
                _ => {
                    let name_length = self.literal(&mut block, 4, &mut text)?;
                    text.split_at(name_length)
                }
            };
            size += name.len() + value.len();
            if size > max_size {
                return Err(ErrorCode::EnhanceYourCalm);
            }
            take(name, value);
        }
        Ok(())
    }

    fn indexed(&self, index: usize) -> Result<(&[u8], &[u8]), ErrorCode> {
        self.table.get(index).ok_or(ErrorCode::Compression)
    }

    /// Leaves the name and the value in `text`, and returns the length of the name.
    fn literal(
        &self,
        block: &mut &[u8],
        prefix_bits: u32,
        text: &mut Vec<u8>,
    ) -> Result<usize, ErrorCode> {
        text.clear();
        text.reserve(256);
        match read_integer(block, prefix_bits)? {
            0 => read_string(block, 7, text)?,
            index => text.extend_from_slice(self.indexed(index)?.0),
        }
        let name_length = text.len();
        read_string(block, 7, text)?;
        Ok(name_length)
    }
}

impl From<Undecodable> for ErrorCode {
    fn from(_: Undecodable) -> Self {
        Self::Compression
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(decoder: &mut Decoder, block: &[u8]) -> Result<Vec<String>, ErrorCode> {
        let mut fields = Vec::new();
        decoder.decode(block, 8192, |name, value| {
            fields.push(format!("{}={}", name.escape_ascii(), value.escape_ascii()));
        })?;
        Ok(fields)
    }

    #[test]
    fn later_blocks_name_the_fields_of_earlier_ones() {
        let decoder = &mut Decoder::default();
        let first = decoded(decoder, b"\x82\x41\x04shop\x40\x01a\x01b\x00\x01c\x01d");
        assert_eq!(first.unwrap(), [":method=GET", ":authority=shop", "a=b", "c=d"]);
        assert_eq!(decoded(decoder, b"\xbe\xbf").unwrap(), ["a=b", ":authority=shop"]);
        // A table of 40 bytes has room for the newest alone.
        assert_eq!(decoded(decoder, b"\x3f\x09\xbe").unwrap(), ["a=b"]);
        assert_eq!(decoded(decoder, b"\xbf"), Err(ErrorCode::Compression));
    }

    #[test]
    fn a_small_block_cannot_stand_for_any_amount_of_text() {
        let block = [&b"\x40\x01a\x7e"[..], &[b'x'; 126], &[0xbe; 100]].concat();
        assert_eq!(decoded(&mut Decoder::default(), &block), Err(ErrorCode::EnhanceYourCalm));
    }
}
