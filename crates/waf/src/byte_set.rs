//! Sets of bytes. Most rules and transformations are ruled out for a value by the bytes it lacks.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    pub(crate) const EMPTY: Self = Self([0; 4]);
    pub(crate) const ALL: Self = Self([u64::MAX; 4]);

    pub(crate) const fn of(bytes: &[u8]) -> Self {
        let mut set = Self::EMPTY;
        let mut at = 0;
        while at < bytes.len() {
            set.insert(bytes[at]);
            at += 1;
        }
        set
    }

    /// Both ends are included.
    pub(crate) const fn range(first: u8, last: u8) -> Self {
        let mut set = Self::EMPTY;
        let mut byte = first as usize;
        while byte <= last as usize {
            set.insert(byte as u8);
            byte += 1;
        }
        set
    }

    const fn insert(&mut self, byte: u8) {
        self.0[(byte >> 6) as usize] |= 1 << (byte & 63);
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        let [a, b, c, d] = other.0;
        Self([self.0[0] | a, self.0[1] | b, self.0[2] | c, self.0[3] | d])
    }

    pub(crate) const fn complement(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([!a, !b, !c, !d])
    }

    pub(crate) fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] & (1 << (byte & 63)) != 0
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub(crate) fn meets(&self, other: &Self) -> bool {
        let [a, b, c, d] = other.0;
        (self.0[0] & a) | (self.0[1] & b) | (self.0[2] & c) | (self.0[3] & d) != 0
    }

    pub(crate) fn is_within(&self, other: &Self) -> bool {
        !self.meets(&other.complement())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(move |byte| self.contains(*byte))
    }
}
