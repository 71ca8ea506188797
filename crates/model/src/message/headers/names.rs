//! Compares and tells apart the names of fields.

/// A set of names that may err only by holding too many. Most lookups are for an absent header.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sieve(u64);

impl Sieve {
    #[inline]
    pub(super) fn add(&mut self, name: &[u8]) {
        self.0 |= bit(name);
    }

    #[inline]
    pub(crate) fn may_hold(self, name: &[u8]) -> bool {
        self.0 & bit(name) != 0
    }
}

#[inline]
fn bit(name: &[u8]) -> u64 {
    const LOWER_CASE: u8 = 0x20;
    let last = name.last().map_or(0, |byte| byte | LOWER_CASE);
    1 << ((name.len() * 11 + usize::from(last)) % 64)
}

/// Whether they differ in letter case at most.
#[inline]
pub fn is_same_name(name: &[u8], other: &str) -> bool {
    // Most bytes are simply equal, which is quicker to see.
    let is_same = |(one, other): (&u8, u8)| *one == other || one.eq_ignore_ascii_case(&other);
    name.len() == other.len() && name.iter().zip(other.bytes()).all(is_same)
}

/// Whether it is a letter, a digit or a dash, of which nearly all names are made.
#[inline]
pub fn is_plain_name_byte(byte: u8) -> bool {
    static IS_PLAIN: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'-';
            byte += 1;
        }
        table
    };
    IS_PLAIN[usize::from(byte)]
}

/// A name in lower case and with `_` taken for `-`, as many frameworks read it.
pub(crate) fn folded(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().map(|&byte| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() })
}
