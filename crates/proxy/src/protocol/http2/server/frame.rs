//! The layout of frames (RFC 9113, sections 4 and 6).

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub(super) const HEADER_SIZE: usize = 9;
/// The protocol's default, which the proxy keeps to in both directions.
pub(super) const MAX_PAYLOAD: usize = 16 << 10;
pub(super) const DEFAULT_WINDOW: u32 = 65_535;
pub(super) const MAX_WINDOW: u32 = (1 << 31) - 1;
pub(super) const MAX_STREAM_ID: u32 = (1 << 31) - 1;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const PRIORITY: u8 = 2;
pub(super) const RST_STREAM: u8 = 3;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PUSH_PROMISE: u8 = 5;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const WINDOW_UPDATE: u8 = 8;
pub(super) const CONTINUATION: u8 = 9;

pub(super) mod flag {
    pub(crate) const ACK: u8 = 0x1;
    pub(crate) const END_STREAM: u8 = 0x1;
    pub(crate) const END_HEADERS: u8 = 0x4;
    pub(crate) const PADDED: u8 = 0x8;
    pub(crate) const PRIORITY: u8 = 0x20;
}

pub(super) mod setting {
    pub(crate) const HEADER_TABLE_SIZE: u16 = 1;
    pub(crate) const ENABLE_PUSH: u16 = 2;
    pub(crate) const MAX_CONCURRENT_STREAMS: u16 = 3;
    pub(crate) const INITIAL_WINDOW_SIZE: u16 = 4;
    pub(crate) const MAX_FRAME_SIZE: u16 = 5;
}

/// Why a stream or a connection ends (RFC 9113, section 7).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorCode {
    NoError = 0,
    Protocol = 1,
    Internal = 2,
    FlowControl = 3,
    StreamClosed = 5,
    FrameSize = 6,
    RefusedStream = 7,
    Compression = 9,
    EnhanceYourCalm = 11,
}

pub(super) struct Frame<'a> {
    pub(super) kind: u8,
    pub(super) flags: u8,
    pub(super) stream: u32,
    pub(super) payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `input`, or `None` if it has not arrived whole.
    pub(super) fn parse(input: &'a [u8]) -> Result<Option<Self>, ErrorCode> {
        let Some((header, rest)) = input.split_first_chunk::<HEADER_SIZE>() else {
            return Ok(None);
        };
        let [high, middle, low, kind, flags, stream @ ..] = *header;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        if length > MAX_PAYLOAD {
            return Err(ErrorCode::FrameSize);
        }
        let stream = read_u31(stream);
        Ok(rest.get(..length).map(|payload| Self { kind, flags, stream, payload }))
    }

    pub(super) fn size(&self) -> usize {
        HEADER_SIZE + self.payload.len()
    }

    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of a kind of frame that has just one size.
    pub(super) fn fixed<const N: usize>(&self) -> Result<[u8; N], ErrorCode> {
        self.payload.try_into().map_err(|_| ErrorCode::FrameSize)
    }

    /// The payload of a DATA or HEADERS frame, without its padding.
    pub(super) fn unpadded(&self) -> Result<&'a [u8], ErrorCode> {
        if !self.has(flag::PADDED) {
            return Ok(self.payload);
        }
        let (&padding, rest) = self.payload.split_first().ok_or(ErrorCode::FrameSize)?;
        let length = rest.len().checked_sub(padding.into()).ok_or(ErrorCode::Protocol)?;
        Ok(&rest[..length])
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let [_, high, middle, low] = (self.payload.len() as u32).to_be_bytes();
        out.reserve(self.size());
        out.extend_from_slice(&[high, middle, low, self.kind, self.flags]);
        out.extend_from_slice(&self.stream.to_be_bytes());
        out.extend_from_slice(self.payload);
    }
}

/// Stream identifiers and window increments have a reserved bit above them.
pub(super) fn read_u31(bytes: [u8; 4]) -> u32 {
    u32::from_be_bytes(bytes) & MAX_STREAM_ID
}
