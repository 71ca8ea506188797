//! Finds a body's data and its end (RFC 9112, sections 6 and 7).

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use narthex_model::Headers;

use super::add_field;
use crate::protocol::Frame;

const MAX_CHUNK_LINE: usize = 4 << 10;
const MAX_TRAILERS: usize = 16 << 10;
/// A smaller piece is copied, so that it does not keep a whole read buffer alive.
const SHARED_FROM: usize = 4 << 10;
/// A piece this large takes the read buffer along, which is then freed as soon as it is sent.
const GIVEN_UP_FROM: usize = 16 << 10;

#[derive(Debug)]
pub(crate) enum Decoder {
    /// This many bytes are left, and never none.
    Length(u64),
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    /// With the size of those that have been read.
    Trailers(Box<Headers>, usize),
    UntilClose,
    Done,
}

impl Decoder {
    pub(crate) fn of_length(length: u64) -> Self {
        if length == 0 { Self::Done } else { Self::Length(length) }
    }

    /// Takes the next frame out of `input`. `None` if more input is needed.
    pub(crate) fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Frame>> {
        loop {
            match self {
                Self::Done => return Ok(Some(Frame::END)),
                _ if input.is_empty() => return Ok(None),
                Self::UntilClose => return Ok(Some(Frame::Data(take(input, u64::MAX)))),
                Self::Length(left) => {
                    let data = take(input, *left);
                    *self = Self::of_length(*left - data.len() as u64);
                    return Ok(Some(Frame::Data(data)));
                }
                Self::ChunkData(left) => {
                    let data = take(input, *left);
                    *left -= data.len() as u64;
                    if *left == 0 {
                        *self = Self::ChunkEnd;
                    }
                    return Ok(Some(Frame::Data(data)));
                }
                Self::ChunkEnd => {
                    let Some(_) = line(input, 2)? else { return Ok(None) };
                    input.advance(2);
                    *self = Self::ChunkSize;
                }
                Self::ChunkSize => {
                    let Some(line) = line(input, MAX_CHUNK_LINE)? else { return Ok(None) };
                    let size = chunk_size(line).ok_or_else(|| malformed("a chunk size"))?;
                    input.advance(line.len() + 2);
                    *self = if size == 0 {
                        Self::Trailers(Box::default(), 0)
                    } else {
                        Self::ChunkData(size)
                    };
                }
                Self::Trailers(trailers, size) => {
                    let room = MAX_TRAILERS.saturating_sub(*size);
                    let Some(line) = line(input, room)? else { return Ok(None) };
                    if line.is_empty() {
                        input.advance(2);
                        let trailers = Some(std::mem::take(&mut **trailers));
                        *self = Self::Done;
                        return Ok(Some(Frame::End {
                            trailers: trailers.filter(|t| !t.is_empty()),
                        }));
                    }
                    if !add_field(line, trailers) {
                        return Err(malformed("a trailer"));
                    }
                    *size += line.len() + 2;
                    input.advance(line.len() + 2);
                }
            }
        }
    }

    /// The peer has closed, which only a body without framing may take for its end.
    pub(crate) fn close(&mut self) -> io::Result<Frame> {
        match self {
            Self::UntilClose => {
                *self = Self::Done;
                Ok(Frame::END)
            }
            _ => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed before its end"))
            }
        }
    }
}

fn take(input: &mut BytesMut, at_most: u64) -> Bytes {
    let size = at_most.min(input.len() as u64) as usize;
    if size >= GIVEN_UP_FROM && size == input.len() {
        return std::mem::take(input).freeze();
    } else if size >= SHARED_FROM {
        return input.split_to(size).freeze();
    }
    let data = Bytes::copy_from_slice(&input[..size]);
    input.advance(size);
    data
}

/// The next line without its CRLF. Parsers differ on a bare LF, so that is an error.
fn line(input: &[u8], max: usize) -> io::Result<Option<&[u8]>> {
    match memchr::memchr(b'\n', &input[..input.len().min(max)]) {
        Some(end) => {
            input[..end].strip_suffix(b"\r").map(Some).ok_or_else(|| malformed("a line end"))
        }
        None if input.len() >= max => Err(malformed("a line's length")),
        None => Ok(None),
    }
}

fn chunk_size(line: &[u8]) -> Option<u64> {
    let digits = line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let (size, extensions) = line.split_at(digits);
    let is_text = !extensions.iter().any(|&byte| byte.is_ascii_control() && byte != b'\t');
    if !is_text || !matches!(extensions.trim_ascii_start(), [] | [b';', ..]) {
        return None;
    }
    u64::from_str_radix(str::from_utf8(size).ok()?, 16).ok()
}

fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{what} is not valid in a chunked body"))
}
