//! Reads the Huffman code of HPACK (RFC 7541, section 5.2).

use std::sync::LazyLock;

use super::coding::Undecodable;

/// The length of each byte's code, and then that of the end marker (RFC 7541, appendix B). The
/// code is canonical, so all else follows from these.
const LENGTHS: [u8; 257] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28,
    28, 28, 28, 28, 28, 28, 28, 28, 6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5,
    5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10, 13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7,
    7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6, 15, 5, 6, 5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6,
    6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28, 20, 22, 20, 20, 22, 22, 22, 23, 22,
    23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24, 22,
    21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20,
    22, 22, 22, 23, 22, 22, 23, 26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19,
    21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27, 20, 24, 20, 21, 22, 21, 21, 23, 22,
    22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26, 30,
];

static CODES: LazyLock<Codes> = LazyLock::new(Codes::new);

struct Codes {
    /// All of them, in ascending order.
    sorted: Vec<Code>,
    /// The lowest code that each byte can begin. For letters and digits it is the only one.
    by_first_byte: [Code; 256],
}

#[derive(Clone, Copy, Default)]
struct Code {
    /// The code stands in the highest bits.
    bits: u32,
    length: u8,
    symbol: u16,
}

impl Codes {
    fn new() -> Self {
        let mut sorted = Vec::new();
        for (symbol, length) in (0..).zip(LENGTHS) {
            sorted.push(Code { bits: 0, length, symbol });
        }
        sorted.sort_by_key(|code| code.length);
        let mut next = 0u32;
        for code in &mut sorted {
            code.bits = next;
            next = next.wrapping_add(1 << (32 - code.length));
        }
        let by_first_byte = std::array::from_fn(|byte| search(&sorted, (byte as u32) << 24));
        Self { sorted, by_first_byte }
    }

    /// The code that `bits` begin with.
    fn first_of(&self, bits: u32) -> Code {
        let code = self.by_first_byte[(bits >> 24) as usize];
        if code.length <= 8 { code } else { search(&self.sorted, bits) }
    }
}

fn search(sorted: &[Code], bits: u32) -> Code {
    // The lowest code is all zeros, so one is always found.
    sorted[sorted.partition_point(|code| code.bits <= bits) - 1]
}

/// Appends the text that `input` stands for.
pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> Result<(), Undecodable> {
    let codes = &*CODES;
    let mut input = input.iter();
    // The `held` bits that are yet to be decoded stand highest, with zeros below them.
    let mut bits = 0u64;
    let mut held = 0u32;
    loop {
        while held <= 56
            && let Some(&byte) = input.next()
        {
            bits |= u64::from(byte) << (56 - held);
            held += 8;
        }
        let code = codes.first_of((bits >> 32) as u32);
        if u32::from(code.length) > held {
            break;
        }
        // The end marker is no byte, and must not be sent.
        out.push(u8::try_from(code.symbol).map_err(|_| Undecodable)?);
        bits <<= code.length;
        held -= u32::from(code.length);
    }
    let is_padding = held < 8 && bits.leading_ones() == held;
    if is_padding { Ok(()) } else { Err(Undecodable) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(input: &[u8]) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        decode(input, &mut out).ok().map(|()| out)
    }

    #[test]
    fn short_and_long_codes_are_those_of_the_rfc() {
        let example = b"\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff";
        assert_eq!(decoded(example).unwrap(), b"www.example.com");
        assert_eq!(decoded(b"\xff\xc7").unwrap(), b"\0");
        assert_eq!(decoded(b"\xff\xff\xff\xf3").unwrap(), b"\n");
        assert_eq!(decoded(b"\xff\xff\xfb\xbf").unwrap(), b"\xff");
        assert_eq!(decoded(b"").unwrap(), b"");
    }

    #[test]
    fn wrong_padding_and_the_end_marker_are_refused() {
        for input in [&b"\x18"[..], b"\x1f\xff", b"\xff\xff\xff\xff"] {
            assert_eq!(decoded(input), None, "{input:x?}");
        }
    }
}
