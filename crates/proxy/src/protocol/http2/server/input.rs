//! Acts on the frames that a client sends (RFC 9113, sections 5 and 6).
//!
//! An error that is returned here is the connection's. A stream's own is dealt with on the spot.

use std::rc::Rc;

use bytes::{Buf, BytesMut};
use narthex_model::{Failure, HeadLimits, Request};

use super::connection::Connection;
use super::frame::{self, DEFAULT_WINDOW, ErrorCode, Frame, MAX_WINDOW, PREFACE, flag, setting};
use super::hpack::{Decoder, MAX_TABLE_SIZE};
use super::stream::Stream;
use super::upload::Upload;
use crate::protocol::fields::{Rejection, RequestBuilder};
use crate::protocol::flood::Flood;

/// A head over its limit gets an answer. One of this many times the limit ends the connection.
const MAX_HEAD_EXCESS: usize = 4;
/// A smaller update of a window counts towards a flood.
const MIN_USEFUL_INCREMENT: u32 = 256;
/// Its acknowledgement shows that the client has seen the GOAWAY before it.
pub(super) const SHUTDOWN_PING: [u8; 8] = *b"shutdown";

pub(super) struct Input {
    connection: Rc<Connection>,
    expected: Expected,
    decoder: Decoder,
    pub(super) head_limits: HeadLimits,
    max_streams: u32,
    /// The highest stream that the client has used, and the highest that was handled.
    last_opened: u32,
    pub(super) last_accepted: u32,
    /// How many streams have been reset for their heads, and not yet been reported.
    pub(super) malformed_requests: u32,
    pub(super) accepts_streams: bool,
    pub(super) has_seen_shutdown: bool,
    /// The send window that the client gives a new stream.
    initial_window: u32,
    /// How much of the connection's own window has been used since it was last refilled.
    received: u32,
}

enum Expected {
    Preface,
    Settings,
    Any,
    /// The rest of a header block, of which this much has come.
    Continuation(BlockStart, Vec<u8>),
}

/// What a HEADERS frame says beside its fields.
#[derive(Clone, Copy)]
struct BlockStart {
    stream: u32,
    ends_stream: bool,
    depends_on_itself: bool,
}

pub(crate) struct NewStream {
    pub(crate) stream: Rc<Stream>,
    pub(crate) request: Result<Request, Failure>,
    pub(crate) head_size: usize,
}

impl Input {
    /// Queues the proxy's own preface.
    pub(super) fn new(
        connection: Rc<Connection>,
        head_limits: HeadLimits,
        max_streams: u32,
    ) -> Self {
        let id = setting::MAX_CONCURRENT_STREAMS.to_be_bytes();
        let payload = &[&id[..], &max_streams.to_be_bytes()].concat();
        connection.output.queue(&Frame { kind: frame::SETTINGS, flags: 0, stream: 0, payload });
        connection.output.queue_window_update(0, MAX_WINDOW - DEFAULT_WINDOW);
        Self {
            connection,
            expected: Expected::Preface,
            decoder: Decoder::default(),
            head_limits,
            max_streams,
            last_opened: 0,
            last_accepted: 0,
            malformed_requests: 0,
            accepts_streams: true,
            has_seen_shutdown: false,
            initial_window: DEFAULT_WINDOW,
            received: 0,
        }
    }

    /// Takes frames out of `inbox` until one begins a request. `None` if more input is needed.
    pub(super) fn next(&mut self, inbox: &mut BytesMut) -> Result<Option<NewStream>, ErrorCode> {
        if matches!(self.expected, Expected::Preface) {
            if !PREFACE.starts_with(&inbox[..inbox.len().min(PREFACE.len())]) {
                return Err(ErrorCode::Protocol);
            }
            if inbox.len() < PREFACE.len() {
                return Ok(None);
            }
            inbox.advance(PREFACE.len());
            self.expected = Expected::Settings;
        }
        while let Some(frame) = Frame::parse(inbox)? {
            let new = self.on_frame(&frame)?;
            inbox.advance(frame.size());
            if new.is_some() {
                return Ok(new);
            }
        }
        Ok(None)
    }

    /// Whether the preface or a header block has begun and not ended.
    pub(super) fn is_incomplete(&self) -> bool {
        !matches!(self.expected, Expected::Any)
    }

    fn on_frame(&mut self, frame: &Frame) -> Result<Option<NewStream>, ErrorCode> {
        match std::mem::replace(&mut self.expected, Expected::Any) {
            Expected::Any => {}
            Expected::Settings if frame.kind == frame::SETTINGS => {}
            Expected::Continuation(start, block)
                if frame.kind == frame::CONTINUATION && frame.stream == start.stream =>
            {
                return self.on_continuation(frame, start, block);
            }
            _ => return Err(ErrorCode::Protocol),
        }
        match (frame.kind, frame.stream) {
            (frame::HEADERS, 1..) => return self.on_headers(frame),
            (frame::DATA, 1..) => self.on_data(frame)?,
            (frame::PRIORITY, 1..) => self.on_priority(frame)?,
            (frame::RST_STREAM, 1..) => self.on_reset(frame)?,
            (frame::WINDOW_UPDATE, _) => self.on_window_update(frame)?,
            (frame::SETTINGS, 0) => self.on_settings(frame)?,
            (frame::PING, 0) => self.on_ping(frame)?,
            // The proxy opens no streams, so there is nothing for it to stop.
            (frame::GOAWAY, 0) => self.spend()?,
            (frame::PUSH_PROMISE, _) => return Err(ErrorCode::Protocol),
            (..=frame::CONTINUATION, _) => return Err(ErrorCode::Protocol),
            // Unknown kinds are extensions, which must be ignored.
            _ => self.spend()?,
        }
        Ok(None)
    }

    fn on_headers(&mut self, frame: &Frame) -> Result<Option<NewStream>, ErrorCode> {
        if frame.stream.is_multiple_of(2) {
            return Err(ErrorCode::Protocol);
        }
        let mut block = frame.unpadded()?;
        let mut start = BlockStart {
            stream: frame.stream,
            ends_stream: frame.has(flag::END_STREAM),
            depends_on_itself: false,
        };
        if frame.has(flag::PRIORITY) {
            let (priority, rest) = block.split_first_chunk().ok_or(ErrorCode::FrameSize)?;
            start.depends_on_itself = parent_of(*priority) == frame.stream;
            block = rest;
        }
        if frame.has(flag::END_HEADERS) {
            return self.on_block(start, block);
        }
        self.expected = Expected::Continuation(start, block.to_vec());
        Ok(None)
    }

    fn on_continuation(
        &mut self,
        frame: &Frame,
        start: BlockStart,
        mut block: Vec<u8>,
    ) -> Result<Option<NewStream>, ErrorCode> {
        self.spend()?;
        block.extend_from_slice(frame.payload);
        if block.len() > self.max_block() {
            return Err(ErrorCode::EnhanceYourCalm);
        }
        if frame.has(flag::END_HEADERS) {
            return self.on_block(start, &block);
        }
        self.expected = Expected::Continuation(start, block);
        Ok(None)
    }

    fn on_block(
        &mut self,
        start: BlockStart,
        block: &[u8],
    ) -> Result<Option<NewStream>, ErrorCode> {
        let id = start.stream;
        if id <= self.last_opened {
            return self.on_trailers(start, block).map(|()| None);
        }
        self.last_opened = id;
        let mut builder = RequestBuilder::new(self.head_limits);
        self.decoder.decode(block, self.max_block(), |name, value| builder.add(name, value))?;
        if !self.accepts_streams || self.connection.has_open(self.max_streams as usize) {
            return self.reset(id, ErrorCode::RefusedStream).map(|()| None);
        }
        let request = match builder.finish(http::Version::HTTP_2, !start.ends_stream) {
            Ok(request) if !start.depends_on_itself => Ok(request),
            Err(Rejection::Status(status, reason)) => Err(reason.with(status)),
            _ => {
                self.malformed_requests += 1;
                return self.reset(id, ErrorCode::Protocol).map(|()| None);
            }
        };
        self.last_accepted = id;
        let upload = Upload::new(request.as_ref().ok(), start.ends_stream);
        let stream = Stream::open(&self.connection, id, upload, self.initial_window);
        Ok(Some(NewStream { stream, request, head_size: block.len() }))
    }

    /// A request's trailers reach no pod, as some servers would merge them into its headers.
    fn on_trailers(&mut self, start: BlockStart, block: &[u8]) -> Result<(), ErrorCode> {
        let mut is_valid = start.ends_stream && !start.depends_on_itself;
        self.decoder
            .decode(block, self.max_block(), |name, _| is_valid &= !name.starts_with(b":"))?;
        let Some(stream) = self.stream(start.stream)? else {
            if !self.connection.may_be_abandoned(start.stream) {
                return Err(ErrorCode::Protocol);
            }
            self.connection.cancel_reset(start.stream);
            return self.spend();
        };
        let outcome = if stream.has_request_ended() {
            Err(ErrorCode::StreamClosed)
        } else if is_valid {
            stream.receive(&[], 0, true)
        } else {
            Err(ErrorCode::Protocol)
        };
        outcome.or_else(|code| self.reset(start.stream, code))
    }

    fn on_data(&mut self, frame: &Frame) -> Result<(), ErrorCode> {
        let data = frame.unpadded()?;
        let is_last = frame.has(flag::END_STREAM);
        self.received += frame.payload.len() as u32;
        if self.received > MAX_WINDOW / 2 {
            self.connection.output.queue_window_update(0, std::mem::take(&mut self.received));
        }
        if data.is_empty() {
            self.spend()?;
        }
        let Some(stream) = self.stream(frame.stream)? else {
            if !self.connection.may_be_abandoned(frame.stream) {
                return self.reset(frame.stream, ErrorCode::StreamClosed);
            }
            if is_last {
                self.spend()?;
                self.connection.cancel_reset(frame.stream);
            }
            return Ok(());
        };
        if !data.is_empty() {
            self.connection.flood.borrow_mut().earn();
        }
        let outcome = stream.receive(data, frame.payload.len(), is_last);
        outcome.or_else(|code| self.reset(frame.stream, code))
    }

    /// Priorities are checked and then ignored, as RFC 9113 allows.
    fn on_priority(&self, frame: &Frame) -> Result<(), ErrorCode> {
        if parent_of(frame.fixed()?) == frame.stream {
            return Err(ErrorCode::Protocol);
        }
        self.spend()
    }

    fn on_reset(&self, frame: &Frame) -> Result<(), ErrorCode> {
        frame.fixed::<4>()?;
        match self.stream(frame.stream)? {
            Some(stream) => stream.fail(),
            None => self.connection.cancel_reset(frame.stream),
        }
        self.spend()
    }

    fn on_window_update(&self, frame: &Frame) -> Result<(), ErrorCode> {
        let increment = frame::read_u31(frame.fixed()?);
        if increment < MIN_USEFUL_INCREMENT {
            self.spend()?;
        }
        if frame.stream == 0 {
            let window = &self.connection.send_window;
            window.update(|window| window + i64::from(increment));
            return match increment {
                0 => Err(ErrorCode::Protocol),
                _ if window.get() > MAX_WINDOW.into() => Err(ErrorCode::FlowControl),
                _ => Ok(()),
            };
        }
        let outcome = match self.stream(frame.stream)? {
            None => Ok(()),
            Some(_) if increment == 0 => Err(ErrorCode::Protocol),
            Some(stream) => stream.adjust_send_window(increment.into()),
        };
        outcome.or_else(|code| self.reset(frame.stream, code))
    }

    fn on_settings(&mut self, frame: &Frame) -> Result<(), ErrorCode> {
        self.spend()?;
        if frame.has(flag::ACK) {
            return frame.fixed::<0>().map(drop);
        }
        let (entries, []) = frame.payload.as_chunks::<6>() else {
            return Err(ErrorCode::FrameSize);
        };
        let output = &self.connection.output;
        let old_window = self.initial_window;
        for &[high, low, ref value @ ..] in entries {
            let value = u32::from_be_bytes(*value);
            match u16::from_be_bytes([high, low]) {
                setting::HEADER_TABLE_SIZE if (value as usize) < MAX_TABLE_SIZE => {
                    output.owes_table_size.set(true);
                }
                setting::ENABLE_PUSH if value > 1 => return Err(ErrorCode::Protocol),
                setting::INITIAL_WINDOW_SIZE if value > MAX_WINDOW => {
                    return Err(ErrorCode::FlowControl);
                }
                setting::INITIAL_WINDOW_SIZE => self.initial_window = value,
                setting::MAX_FRAME_SIZE if !(1 << 14..1 << 24).contains(&value) => {
                    return Err(ErrorCode::Protocol);
                }
                _ => {}
            }
        }
        if self.initial_window != old_window {
            for stream in self.connection.streams() {
                stream
                    .adjust_send_window(i64::from(self.initial_window) - i64::from(old_window))?;
            }
        }
        output.queue(&Frame { flags: flag::ACK, payload: &[], ..*frame });
        Ok(())
    }

    fn on_ping(&mut self, frame: &Frame) -> Result<(), ErrorCode> {
        let content = frame.fixed()?;
        if frame.has(flag::ACK) {
            self.has_seen_shutdown |= content == SHUTDOWN_PING;
        } else {
            self.connection.output.queue(&Frame { flags: flag::ACK, ..*frame });
        }
        self.spend()
    }

    /// `None` if the stream is closed. One that was never opened is an error.
    fn stream(&self, id: u32) -> Result<Option<Rc<Stream>>, ErrorCode> {
        if id > self.last_opened || id.is_multiple_of(2) {
            return Err(ErrorCode::Protocol);
        }
        Ok(self.connection.stream(id).filter(|stream| !stream.is_reset()))
    }

    /// A client can provoke resets as cheaply as it can send them, so they count towards a flood.
    fn reset(&self, id: u32, code: ErrorCode) -> Result<(), ErrorCode> {
        if let Some(stream) = self.connection.stream(id) {
            stream.fail();
        }
        self.connection.reset(id, code);
        self.spend()
    }

    fn spend(&self) -> Result<(), ErrorCode> {
        self.connection.flood.borrow_mut().spend().map_err(|Flood| ErrorCode::EnhanceYourCalm)
    }

    fn max_block(&self) -> usize {
        MAX_HEAD_EXCESS * self.head_limits.max_size
    }
}

fn parent_of([parent @ .., _weight]: [u8; 5]) -> u32 {
    frame::read_u31(parent)
}
