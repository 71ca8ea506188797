//! Frames, and the codes of errors (RFC 9114, sections 7 and 8).

use bytes::{Buf, Bytes};
use quinn::VarInt;
use quinn_proto::coding::Codec;

pub(super) const DATA: u64 = 0;
pub(super) const HEADERS: u64 = 1;
pub(super) const CANCEL_PUSH: u64 = 3;
pub(super) const SETTINGS: u64 = 4;
pub(super) const GOAWAY: u64 = 7;
pub(super) const MAX_PUSH_ID: u64 = 13;
/// Those above, PUSH_PROMISE, and the types that only HTTP/2 has. Any other is skipped.
const KNOWN: [u64; 11] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13];
const MAX_HEADER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ErrorCode {
    None = 0x100,
    Internal = 0x102,
    StreamCreation = 0x103,
    ClosedCriticalStream = 0x104,
    FrameUnexpected = 0x105,
    Frame = 0x106,
    ExcessiveLoad = 0x107,
    Id = 0x108,
    Settings = 0x109,
    MissingSettings = 0x10a,
    RequestRejected = 0x10b,
    RequestIncomplete = 0x10d,
    Message = 0x10e,
    Decompression = 0x200,
    EncoderStream = 0x201,
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// A part of a DATA frame.
    Data(Bytes),
    Whole {
        kind: u64,
        payload: Bytes,
    },
    /// Its payload is skipped.
    TooLarge {
        kind: u64,
    },
    Unknown,
}

/// Cuts a stream into frames, however it arrives.
#[derive(Default)]
pub(super) struct Decoder {
    input: Bytes,
    /// The part of a frame's header, or of its payload, that has come in earlier input.
    held: Vec<u8>,
    state: State,
}

/// With how much of a payload is yet to come.
#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Header,
    Data(u64),
    Gathering {
        kind: u64,
        left: u64,
    },
    Skipping(u64),
}

impl Decoder {
    /// Call it only once [`Self::next`] has given `None`.
    pub(super) fn feed(&mut self, input: Bytes) {
        self.input = input;
    }

    pub(super) fn is_between_frames(&self) -> bool {
        self.state == State::Header && self.held.is_empty()
    }

    /// `None` if it needs more input. A frame that is given whole has at most `max_size` bytes.
    pub(super) fn next(&mut self, max_size: usize) -> Option<Event> {
        loop {
            match self.state {
                State::Data(0) | State::Skipping(0) => self.state = State::Header,
                State::Gathering { kind, left: 0 } => {
                    self.state = State::Header;
                    return Some(Event::Whole {
                        kind,
                        payload: std::mem::take(&mut self.held).into(),
                    });
                }
                _ if self.input.is_empty() => return None,
                State::Header => {
                    let (kind, size) = self.header()?;
                    if let Some(event) = self.begin(kind, size, max_size) {
                        return Some(event);
                    }
                }
                State::Data(left) => {
                    let data = self.take(left);
                    self.state = State::Data(left - data.len() as u64);
                    return Some(Event::Data(data));
                }
                State::Gathering { kind, left } => {
                    let part = self.take(left);
                    self.held.extend_from_slice(&part);
                    self.state = State::Gathering { kind, left: left - part.len() as u64 };
                }
                State::Skipping(left) => {
                    self.state = State::Skipping(left - self.take(left).len() as u64);
                }
            }
        }
    }

    fn header(&mut self) -> Option<(u64, u64)> {
        let mut unread = (&self.held[..]).chain(&self.input[..self.input.len().min(MAX_HEADER)]);
        let available = unread.remaining();
        let Some(header) = read_number(&mut unread).zip(read_number(&mut unread)) else {
            self.held.extend_from_slice(&std::mem::take(&mut self.input));
            return None;
        };
        let taken = available - unread.remaining() - self.held.len();
        self.input.advance(taken);
        self.held.clear();
        Some(header)
    }

    fn begin(&mut self, kind: u64, size: u64, max_size: usize) -> Option<Event> {
        let (state, event) = match kind {
            DATA if size == 0 => (State::Header, Some(Event::Data(Bytes::new()))),
            DATA => (State::Data(size), None),
            _ if !KNOWN.contains(&kind) => (State::Skipping(size), Some(Event::Unknown)),
            _ if size > max_size as u64 => (State::Skipping(size), Some(Event::TooLarge { kind })),
            _ if size <= self.input.len() as u64 => {
                (State::Header, Some(Event::Whole { kind, payload: self.take(size) }))
            }
            _ => (State::Gathering { kind, left: size }, None),
        };
        self.state = state;
        event
    }

    fn take(&mut self, most: u64) -> Bytes {
        self.input.split_to(most.min(self.input.len() as u64) as usize)
    }
}

pub(super) fn read_number(input: &mut impl Buf) -> Option<u64> {
    VarInt::decode(input).ok().map(VarInt::into_inner)
}

pub(super) fn write_number(number: u64, out: &mut Vec<u8>) {
    VarInt::from_u64(number).unwrap_or(VarInt::MAX).encode(out);
}

pub(super) fn write(kind: u64, payload: &[u8], out: &mut Vec<u8>) {
    out.reserve(MAX_HEADER + payload.len());
    write_number(kind, out);
    write_number(payload.len() as u64, out);
    out.extend_from_slice(payload);
}

impl From<ErrorCode> for VarInt {
    fn from(code: ErrorCode) -> Self {
        Self::from_u32(code as u32)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn frames_are_the_same_however_a_stream_is_cut(size in 1..200_usize) {
            let mut stream = Vec::new();
            write(0x1f * 1000 + 0x21, &[1; 70], &mut stream);
            write(HEADERS, &[2; 100], &mut stream);
            write(DATA, &[3; 90], &mut stream);
            write(HEADERS, &[4; 101], &mut stream);
            write(SETTINGS, &[], &mut stream);
            let mut decoder = Decoder::default();
            let mut events = Vec::new();
            let mut data = Vec::new();
            for piece in stream.chunks(size) {
                decoder.feed(Bytes::copy_from_slice(piece));
                while let Some(event) = decoder.next(100) {
                    match event {
                        Event::Data(more) => data.extend(more),
                        other => events.push(other),
                    }
                }
            }
            prop_assert!(decoder.is_between_frames());
            prop_assert_eq!(data, [3; 90]);
            prop_assert_eq!(events, [
                Event::Unknown,
                Event::Whole { kind: HEADERS, payload: vec![2; 100].into() },
                Event::TooLarge { kind: HEADERS },
                Event::Whole { kind: SETTINGS, payload: Bytes::new() },
            ]);
        }
    }
}
