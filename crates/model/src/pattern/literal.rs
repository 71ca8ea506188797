use super::Case;

/// A pattern such as `^/docs/index.html$`. Most paths and redirects are like that, and an automaton
/// for one would take a hundred times the memory.
pub(super) struct Literal {
    /// `None` is a dot.
    bytes: Box<[Option<u8>]>,
    is_whole: bool,
}

impl Literal {
    pub(super) fn parse(source: &str) -> Option<Self> {
        let mut rest = source.strip_prefix('^')?.bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        let mut is_whole = false;
        while let Some(byte) = rest.next() {
            match byte {
                b'.' => bytes.push(None),
                b'$' if rest.len() == 0 => is_whole = true,
                b'\\' => bytes.push(Some(rest.next().filter(|byte| b"./-?+$".contains(byte))?)),
                b' '..=b'~' if !b"+*?()|[]{}^$".contains(&byte) => bytes.push(Some(byte)),
                _ => return None,
            }
        }
        Some(Self { bytes: bytes.into(), is_whole })
    }

    pub(super) fn is_match(&self, text: &[u8], case: Case) -> bool {
        if text.len() < self.bytes.len() || (self.is_whole && text.len() > self.bytes.len()) {
            return false;
        }
        self.bytes.iter().zip(text).all(|(wanted, byte)| match (wanted, case) {
            (None, _) => *byte != b'\n',
            (Some(wanted), Case::Sensitive) => wanted == byte,
            (Some(wanted), Case::Insensitive) => wanted.eq_ignore_ascii_case(byte),
        })
    }
}
