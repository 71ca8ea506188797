use bytes::{Buf, Bytes, BytesMut};
use narthex_model::Replacements;

/// Output comes in pieces of about this size, however much the replacements add.
const PIECE: usize = 64 << 10;

/// Replaces texts in a body as it streams by, also where one spans several frames.
pub(super) struct Replacer {
    replacements: Replacements,
    /// Whether a text begins with each byte.
    starts: Box<[bool; 256]>,
    input: BytesMut,
}

impl Replacer {
    pub(super) fn new(replacements: Replacements) -> Self {
        let mut starts = Box::new([false; 256]);
        for first in replacements.pairs.iter().filter_map(|(old, _)| old.first()) {
            starts[usize::from(first.to_ascii_lowercase())] = true;
            starts[usize::from(first.to_ascii_uppercase())] = true;
        }
        Self { replacements, starts, input: BytesMut::new() }
    }

    pub(super) fn feed(&mut self, data: &[u8]) {
        self.input.extend_from_slice(data);
    }

    /// The next piece of output. Until the input has ended, what may begin a text is held back.
    pub(super) fn take(&mut self, has_ended: bool) -> Option<Bytes> {
        let Self { replacements: Replacements { pairs, once }, starts, input } = self;
        let mut out = Vec::new();
        while out.len() < PIECE && !input.is_empty() {
            let plain = input.iter().take_while(|&&byte| !starts[usize::from(byte)]).count();
            let begins_here = |(old, _): &(Vec<u8>, _)| match input.get(..old.len()) {
                Some(start) => start.eq_ignore_ascii_case(old),
                None => !has_ended && input.eq_ignore_ascii_case(&old[..input.len()]),
            };
            let found = if plain == 0 { pairs.iter().position(begins_here) } else { None };
            match found {
                Some(at) if pairs[at].0.len() > input.len() => break,
                Some(at) => {
                    input.advance(pairs[at].0.len());
                    out.extend_from_slice(&pairs[at].1);
                    if *once {
                        pairs.remove(at);
                    }
                }
                None => {
                    out.extend_from_slice(&input[..plain.max(1)]);
                    input.advance(plain.max(1));
                }
            }
        }
        if out.is_empty() { None } else { Some(out.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_does_not_depend_on_where_frames_end() {
        let body = b"aaB abx AAb ab aa";
        for (once, wanted) in [(false, "1 2 1 ab aa"), (true, "1 2 AAb ab aa")] {
            for size in 1..=body.len() {
                let pairs = vec![(b"aab".into(), b"1".into()), (b"abx".into(), b"2".into())];
                let mut replacer = Replacer::new(Replacements { pairs, once });
                let mut out = Vec::new();
                for frame in body.chunks(size) {
                    replacer.feed(frame);
                    out.extend(replacer.take(false).unwrap_or_default());
                }
                out.extend(replacer.take(true).unwrap_or_default());
                assert_eq!(String::from_utf8(out).unwrap(), wanted, "frames of {size}");
            }
        }
    }
}
