//! The phase between routing and forwarding, in which a request's body is read.

use std::io;

use http::StatusCode;
use narthex_model::{BodyLength, Exchange, Failure, FailureReason, Forward};

use super::progress::Progress;
use crate::body::{PumpError, Reader, Source, Spool};
use crate::upstream::{Payload, client_failure};

/// A client's body, with the limits of the route that it first came to. It can be read once.
pub(super) struct RequestBody<'p>(Option<Reader<'p>>);

impl<'p> RequestBody<'p> {
    pub(super) fn new(source: Source, exchange: &Exchange, progress: &'p Progress) -> Self {
        let timeout = exchange.route.and_then(|route| route.body_timeout);
        let timeout = timeout.unwrap_or(exchange.settings.client.body_timeout);
        Self(Some(Reader {
            max_bytes: exchange.route.and_then(|route| Some(route.max_body.as_ref()?.bytes)),
            keeps_trailers: false,
            ..progress.reader(source, timeout, &progress.received)
        }))
    }

    /// Reads all of it if the route buffers it, and otherwise hands it on as it is.
    pub(super) async fn read(
        &mut self,
        length: BodyLength,
        forward: &Forward,
    ) -> Result<Payload<'p>, Failure> {
        let Some(mut reader) = self.0.take() else { return Ok(Payload::Empty) };
        if matches!(length, BodyLength::None | BodyLength::Known(0)) {
            return Ok(Payload::Empty);
        }
        if !forward.buffering.request {
            // A call that streams both ways may be silent for as long as its response may.
            reader.timeout = reader.timeout.max(forward.timeouts.read);
            return Ok(Payload::Streamed(Some(reader)));
        }
        let spool = Box::pin(Spool::fill(reader, forward.buffering.request_memory)).await;
        spool.map(Payload::Spooled).map_err(failure_of)
    }
}

fn failure_of(error: PumpError) -> Failure {
    if let Some(failure) = client_failure(&error) {
        return failure;
    }
    let status = match &error {
        PumpError::Write(error) if error.kind() == io::ErrorKind::StorageFull => {
            StatusCode::INSUFFICIENT_STORAGE
        }
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    FailureReason::CannotBuffer.with(status).with_detail(error)
}
