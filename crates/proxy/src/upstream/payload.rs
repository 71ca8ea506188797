use std::cell::Cell;
use std::pin::Pin;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Failure, FailureReason};
use tokio::time::Instant;

use crate::body::{Activity, PumpError, Reader, Rewindable, Sink, Source, Spool, pump};

/// A request body on its way to a pod.
pub(super) type Upload<'a> = Pin<Box<dyn Future<Output = Result<(), PumpError>> + 'a>>;

/// A request's body, as attempts draw on it.
pub(crate) enum Payload<'a> {
    Empty,
    Spooled(Spool),
    /// Passed on as it arrives, so only one attempt can have it.
    Streamed(Option<Reader<'a>>),
}

/// The means to send a streamed body once more.
pub(super) struct Rewinder<'a> {
    body: Rewindable,
    /// It has the body's limits, and no source.
    pattern: Reader<'a>,
}

impl<'a> Payload<'a> {
    /// Has the start of a streamed body kept, until the result is dropped.
    pub(super) fn keep_start(&mut self) -> Option<Rewinder<'a>> {
        let Self::Streamed(Some(reader)) = self else { return None };
        let body = Rewindable::new(std::mem::replace(&mut reader.source, Source::EMPTY));
        let pattern = reader.with_source(Source::EMPTY);
        reader.source = Source::Rewindable(body.clone());
        Some(Rewinder { body, pattern })
    }

    /// Makes it ready to be sent from its start, and returns whether that could be done.
    pub(super) fn rewind(&mut self, rewinder: Option<&Rewinder<'a>>) -> bool {
        if let Some(Rewinder { body, pattern }) = rewinder
            && !self.can_be_sent()
            && body.rewind()
        {
            pattern.bytes_read.set(0);
            *self = Self::Streamed(Some(pattern.with_source(Source::Rewindable(body.clone()))));
        }
        self.can_be_sent()
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Empty => true,
            Self::Spooled(spool) => spool.size() == 0,
            Self::Streamed(_) => false,
        }
    }

    pub(super) fn can_be_sent(&self) -> bool {
        !matches!(self, Self::Streamed(None))
    }

    /// `None` if there is no body.
    pub(super) fn upload(&mut self, mut sink: Sink, timeout: Duration) -> Option<Upload<'a>> {
        match self {
            Self::Empty => None,
            Self::Spooled(spool) if spool.size() == 0 => None,
            Self::Streamed(reader) => {
                let reader = reader.take()?;
                Some(Box::pin(async move { pump(reader, &mut sink, timeout).await }))
            }
            Self::Spooled(spool) => {
                let source = spool.replay();
                Some(Box::pin(async move {
                    let activity = &Activity::since(Instant::now());
                    let bytes_read = &Cell::new(0);
                    let reader = Reader {
                        source,
                        timeout,
                        activity,
                        max_bytes: None,
                        keeps_trailers: false,
                        bytes_read,
                    };
                    pump(reader, &mut sink, timeout).await
                }))
            }
        }
    }
}

impl Drop for Rewinder<'_> {
    fn drop(&mut self) {
        self.body.forget();
    }
}

/// `None` if the fault lies where the body was going.
pub(crate) fn client_failure(error: &PumpError) -> Option<Failure> {
    Some(match error {
        PumpError::Read(error) => {
            FailureReason::BodyIncomplete.with(StatusCode::BAD_REQUEST).with_detail(error)
        }
        PumpError::ReadTimeout => FailureReason::BodyTimeout.with(StatusCode::REQUEST_TIMEOUT),
        PumpError::TooLarge => FailureReason::BodyTooLarge.with(StatusCode::PAYLOAD_TOO_LARGE),
        PumpError::Write(_) | PumpError::WriteTimeout => return None,
    })
}
