//! Reads the frames of one stream.

use std::pin::pin;
use std::task::{Context, Poll, ready};

use quinn::RecvStream;

use super::connection::{Connection, Fault};
use super::frame::{Decoder, ErrorCode, Event};

const MAX_PIECE: usize = 64 << 10;

pub(super) struct FrameReader {
    stream: RecvStream,
    decoder: Decoder,
    has_ended: bool,
}

impl FrameReader {
    pub(super) fn new(stream: RecvStream) -> Self {
        Self { stream, decoder: Decoder::default(), has_ended: false }
    }

    /// `None` at the end of the stream.
    pub(super) fn poll_event(
        &mut self,
        cx: &mut Context,
        max_size: usize,
        connection: &Connection,
    ) -> Poll<Result<Option<Event>, Fault>> {
        while !self.has_ended {
            if let Some(event) = self.decoder.next(max_size) {
                return Poll::Ready(Ok(Some(event)));
            }
            let chunk = ready!(pin!(self.stream.read_chunk(MAX_PIECE, true)).poll(cx));
            match chunk.map_err(|_| Fault::Closed)? {
                Some(chunk) => self.decoder.feed(chunk.bytes),
                None if self.decoder.is_between_frames() => self.has_ended = true,
                None => Err(connection.abort(ErrorCode::Frame, "a stream ends within a frame"))?,
            }
        }
        Poll::Ready(Ok(None))
    }

    pub(super) fn stop(&mut self, code: ErrorCode) {
        if !self.has_ended {
            // It may have been stopped or reset already.
            let _ = self.stream.stop(code.into());
        }
    }
}
