//! What a client sends on a request's stream: a head, a body, and perhaps trailers.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{StatusCode, Version};
use narthex_model::{BodyLength, Failure, FailureReason, HeadLimits, Request};
use quinn::RecvStream;

use super::connection::{Connection, Fault};
use super::frame::{ErrorCode, Event, HEADERS};
use super::qpack;
use super::reader::FrameReader;
use crate::protocol::fields::{Rejection, RequestBuilder};

const MAX_TRAILERS: usize = 16 << 10;
const MALFORMED: Fault = Fault::Stream(ErrorCode::Message);

pub(super) struct Upload {
    pub(super) reader: FrameReader,
    /// The start of the body, if that has shown that there is one.
    first_data: Option<Bytes>,
    /// Of a body whose length was declared.
    left: Option<u64>,
    has_trailers: bool,
    pub(super) is_read_to_end: bool,
    pub(super) owes_continue: bool,
}

impl Upload {
    pub(super) fn new(stream: RecvStream) -> Self {
        Self {
            reader: FrameReader::new(stream),
            first_data: None,
            left: None,
            has_trailers: false,
            is_read_to_end: false,
            owes_continue: false,
        }
    }

    /// The request or the answer that it gets instead, and the size of its head.
    pub(super) async fn read_head(
        &mut self,
        limits: HeadLimits,
        connection: &Connection,
    ) -> Result<(Result<Request, Failure>, usize), Fault> {
        let block = loop {
            match poll_fn(|cx| self.reader.poll_event(cx, limits.max_size, connection)).await? {
                Some(Event::Whole { kind: HEADERS, payload }) => break payload,
                Some(Event::TooLarge { kind: HEADERS }) => {
                    return Ok((Err(FailureReason::HeadTooLarge.with(StatusCode::BAD_REQUEST)), 0));
                }
                Some(Event::Unknown) => connection.note_waste()?,
                Some(_) => return Err(unexpected(connection)),
                None => return Err(Fault::Stream(ErrorCode::RequestIncomplete)),
            }
        };
        let mut builder = RequestBuilder::new(limits);
        qpack::decode(&block, |name, value| builder.add(name, value))
            .map_err(|_| undecodable(connection))?;

        // No flag says that a head is the last frame, and the stream's end may come a packet later.
        // Other requests are not held up for it, as their clients may wait for a response first.
        let waits = builder.is_likely_bodiless();
        let next = poll_fn(|cx| match self.poll_data(cx, connection) {
            Poll::Pending if !waits => Poll::Ready(Ok(None)),
            other => other,
        });
        self.first_data = next.await?;
        let request = match builder.finish(Version::HTTP_3, !self.is_read_to_end) {
            Ok(request) => request,
            Err(Rejection::Status(status, reason)) => {
                return Ok((Err(reason.with(status)), block.len()));
            }
            Err(Rejection::Malformed) => return Err(MALFORMED),
        };
        if let BodyLength::Known(size) = request.body {
            let taken = self.first_data.as_ref().map_or(0, Bytes::len);
            self.left = Some(size.checked_sub(taken as u64).ok_or(MALFORMED)?);
        }
        self.owes_continue =
            !self.is_read_to_end && request.headers.has_token("expect", "100-continue");
        Ok((Ok(request), block.len()))
    }

    /// `None` at the end of the body.
    pub(super) fn poll_data(
        &mut self,
        cx: &mut Context,
        connection: &Connection,
    ) -> Poll<Result<Option<Bytes>, Fault>> {
        if let Some(data) = self.first_data.take() {
            return Poll::Ready(Ok(Some(data)));
        }
        loop {
            match ready!(self.reader.poll_event(cx, MAX_TRAILERS, connection))? {
                Some(Event::Unknown) => connection.note_waste()?,
                Some(_) if self.has_trailers => return Poll::Ready(Err(unexpected(connection))),
                Some(Event::Data(data)) if data.is_empty() => connection.note_waste()?,
                Some(Event::Data(data)) => {
                    if let Some(left) = &mut self.left {
                        *left = left.checked_sub(data.len() as u64).ok_or(MALFORMED)?;
                    }
                    connection.note_work();
                    return Poll::Ready(Ok(Some(data)));
                }
                // They reach no pod, as some servers would merge them into the headers.
                Some(Event::Whole { kind: HEADERS, payload }) => {
                    let mut is_valid = true;
                    qpack::decode(&payload, |name, _| is_valid &= !name.starts_with(b":"))
                        .map_err(|_| undecodable(connection))?;
                    if !is_valid {
                        return Poll::Ready(Err(MALFORMED));
                    }
                    self.has_trailers = true;
                }
                Some(Event::TooLarge { kind: HEADERS }) => return Poll::Ready(Err(MALFORMED)),
                Some(_) => return Poll::Ready(Err(unexpected(connection))),
                None if self.left.is_some_and(|left| left > 0) => {
                    return Poll::Ready(Err(MALFORMED));
                }
                None => {
                    self.is_read_to_end = true;
                    return Poll::Ready(Ok(None));
                }
            }
        }
    }
}

fn unexpected(connection: &Connection) -> Fault {
    connection.abort(ErrorCode::FrameUnexpected, "a request has a frame that it must not")
}

fn undecodable(connection: &Connection) -> Fault {
    connection.abort(ErrorCode::Decompression, "its fields cannot be decoded")
}
