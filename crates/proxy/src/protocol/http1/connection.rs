use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice, Write};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use narthex_model::{BodyLength, Headers, Request};

use super::decoder::Decoder;
use crate::io::Wire;
use crate::protocol::Frame;

/// An unread request body up to this size is skipped, so that the connection can be kept.
const SKIPPED_BODY_LIMIT: u64 = 1 << 20;
/// How much of the next request is read while watching for the client to leave.
const READ_AHEAD_LIMIT: usize = 16 << 10;

/// One HTTP/1 connection, and where each of its directions stands in the current message.
pub(crate) struct Connection {
    pub(crate) wire: Wire,
    side: Side,
    decoder: RefCell<Decoder>,
    encoder: Cell<Encoder>,
    /// The client waits for `100 Continue`, which is sent when the body is first wanted.
    owes_continue: Cell<bool>,
    closing: Cell<bool>,
}

/// Who is at the other end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Pod,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoder {
    /// Exactly this many bytes are left.
    Length(u64),
    /// This many bytes of the current chunk are left.
    Chunked(usize),
    UntilClose,
    Done,
}

impl Connection {
    pub(crate) fn new(wire: Wire, side: Side) -> Self {
        Self {
            wire,
            side,
            decoder: RefCell::new(Decoder::Done),
            encoder: Cell::new(Encoder::Done),
            owes_continue: Cell::new(false),
            closing: Cell::new(false),
        }
    }

    pub(super) fn expect_body(&self, decoder: Decoder) {
        self.decoder.replace(decoder);
    }

    pub(crate) fn expect_request_body(&self, request: &Request) {
        self.expect_body(match request.body {
            BodyLength::None => Decoder::Done,
            BodyLength::Known(length) => Decoder::of_length(length),
            BodyLength::Unknown => Decoder::ChunkSize,
        });
        let may_wait = !self.is_read_to_end() && request.version == http::Version::HTTP_11;
        self.owes_continue.set(may_wait && request.headers.has_token("expect", "100-continue"));
    }

    /// After a head that cannot be used, whatever follows is read and dropped as the connection closes.
    pub(crate) fn expect_anything(&self) {
        self.expect_body(Decoder::UntilClose);
    }

    pub(crate) fn is_read_to_end(&self) -> bool {
        matches!(*self.decoder.borrow(), Decoder::Done)
    }

    /// Called as the response begins. A client that was never told to continue may or may not send
    /// its body, so there is no telling where its next request starts.
    pub(super) fn can_skip_body(&self) -> bool {
        let is_short = matches!(
            *self.decoder.borrow(),
            Decoder::Done | Decoder::Length(..=SKIPPED_BODY_LIMIT)
        );
        !self.owes_continue.replace(false) && is_short
    }

    pub(crate) fn poll_frame(&self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        if self.owes_continue.replace(false) {
            self.wire.outbox().extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        let mut decoder = self.decoder.borrow_mut();
        loop {
            if let Some(frame) = decoder.decode(&mut self.wire.inbox())? {
                return Poll::Ready(Ok(frame));
            }
            // Before a response has begun, nobody else flushes.
            if self.side == Side::Client && self.encoder.get() == Encoder::Done {
                let _pending = self.wire.poll_flush(cx)?;
            }
            if ready!(self.wire.poll_fill(cx))? == 0 {
                return Poll::Ready(decoder.close());
            }
        }
    }

    /// Ready once a client that has sent its whole request closes the connection.
    pub(crate) fn poll_client_gone(&self, cx: &mut Context) -> Poll<()> {
        while self.side == Side::Client
            && self.is_read_to_end()
            && self.wire.inbox().len() < READ_AHEAD_LIMIT
        {
            if !matches!(ready!(self.wire.poll_fill(cx)), Ok(1..)) {
                self.close_after_message();
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }

    pub(crate) fn start_request(&self, request: &Request) {
        let mut out = self.wire.outbox();
        let is_old = request.version == http::Version::HTTP_10;
        if is_old || request.headers.has_token("connection", "close") {
            self.close_after_message();
        }
        let version = if is_old { b" HTTP/1.0\r\n" } else { b" HTTP/1.1\r\n" };
        for piece in [request.method.as_str().as_bytes(), b" ", &request.target, version] {
            out.extend_from_slice(piece);
        }
        request.headers.encode(&mut out);
        let encoder = match request.body {
            BodyLength::None => Encoder::Done,
            BodyLength::Known(length) => {
                write_length(&mut out, length);
                if length == 0 { Encoder::Done } else { Encoder::Length(length) }
            }
            BodyLength::Unknown => {
                out.extend_from_slice(CHUNKED);
                Encoder::Chunked(0)
            }
        };
        out.extend_from_slice(b"\r\n");
        self.start_body(encoder);
    }

    pub(super) fn start_body(&self, encoder: Encoder) {
        self.encoder.set(encoder);
    }

    /// Takes some of `data`. Call it again with the rest.
    pub(crate) fn poll_send(&self, cx: &mut Context, data: &mut Bytes) -> Poll<io::Result<()>> {
        match self.encoder.get() {
            Encoder::Done => return Poll::Ready(Err(wrong_length())),
            Encoder::Length(left) if left < data.len() as u64 => {
                return Poll::Ready(Err(wrong_length()));
            }
            Encoder::Chunked(0) => {
                write!(self.wire.outbox(), "{:x}\r\n", data.len())?;
                self.encoder.set(Encoder::Chunked(data.len()));
            }
            _ => {}
        }
        let sent = ready!(self.wire.poll_write(cx, &[IoSlice::new(data)]))?;
        data.advance(sent);
        self.encoder.update(|encoder| match encoder {
            Encoder::Length(left) => Encoder::Length(left - sent as u64),
            Encoder::Chunked(_) => Encoder::Chunked(data.len()),
            other => other,
        });
        if self.encoder.get() == Encoder::Chunked(0) {
            self.wire.outbox().extend_from_slice(b"\r\n");
        }
        Poll::Ready(Ok(()))
    }

    /// How much of the body that is being read could go to `other` just as it is.
    pub(crate) fn bare_length(&self, other: &Self) -> Option<u64> {
        let Decoder::Length(left) = *self.decoder.borrow() else { return None };
        let is_bare = !self.owes_continue.get() && self.wire.is_bare() && other.wire.is_plain();
        if is_bare && other.encoder.get() == Encoder::Length(left) { Some(left) } else { None }
    }

    /// Takes note that so much of the body is left to read, after the socket was used directly.
    pub(crate) fn expect_rest(&self, left: u64) {
        self.expect_body(Decoder::of_length(left));
    }

    /// Takes note that so much of the body is left to send.
    pub(crate) fn owe_rest(&self, left: u64) {
        self.start_body(Encoder::Length(left));
    }

    pub(crate) fn end_body(&self, trailers: Option<&Headers>) -> io::Result<()> {
        match self.encoder.get() {
            Encoder::Length(1..) => return Err(wrong_length()),
            Encoder::Chunked(_) => {
                let mut out = self.wire.outbox();
                out.extend_from_slice(b"0\r\n");
                if let Some(trailers) = trailers {
                    trailers.encode(&mut out);
                }
                out.extend_from_slice(b"\r\n");
            }
            _ => {}
        }
        self.encoder.set(Encoder::Done);
        Ok(())
    }

    /// From here on, both directions are bytes without framing.
    pub(crate) fn upgrade(&self) {
        self.expect_body(Decoder::UntilClose);
        self.start_body(Encoder::UntilClose);
        self.close_after_message();
    }

    pub(crate) fn close_after_message(&self) {
        self.closing.set(true);
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing.get()
    }

    pub(crate) fn is_sent_to_end(&self) -> bool {
        self.encoder.get() == Encoder::Done && !self.wire.has_unsent()
    }

    /// Whether all that we sent was whole, and neither side has asked to close.
    pub(crate) fn is_kept(&self) -> bool {
        !self.is_closing() && self.is_sent_to_end()
    }

    /// Whether a pod can be sent another request: it has said nothing unasked, and has not closed.
    pub(crate) fn is_reusable(&self) -> bool {
        self.is_kept() && self.is_read_to_end() && self.wire.is_silent()
    }
}

pub(super) const CHUNKED: &[u8] = b"Transfer-Encoding: chunked\r\n";

pub(super) fn write_length(out: &mut Vec<u8>, length: u64) {
    for piece in ["Content-Length: ", itoa::Buffer::new().format(length), "\r\n"] {
        out.extend_from_slice(piece.as_bytes());
    }
}

fn wrong_length() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the body differs from its declared length")
}
