//! The phase between routing and forwarding, in which a request's body is read.

use std::io;
use std::mem::replace;

use http::StatusCode;
use narthex_model::{BodyLength, Exchange, Failure, FailureReason, Forward};

use super::progress::Progress;
use crate::body::{PumpError, Reader, Source, Spool};
use crate::upstream::{Payload, client_failure};

/// Of a body that a firewall has asked for, this much never goes to disk.
const INSPECTED_IN_MEMORY: usize = 16 << 10;

/// A client's body. It is read within the limits of the route that first asks for it, and can be
/// forwarded once.
pub(super) struct RequestBody<'p> {
    state: State,
    progress: &'p Progress,
}

enum State {
    Unread(Source),
    Spooled(Spool),
    Gone,
}

impl<'p> RequestBody<'p> {
    pub(super) fn new(source: Source, progress: &'p Progress) -> Self {
        Self { state: State::Unread(source), progress }
    }

    /// Reads all of it if the route buffers it, and otherwise hands it on as it is.
    pub(super) async fn read(
        &mut self,
        exchange: &Exchange<'_>,
        forward: &Forward,
    ) -> Result<Payload<'p>, Failure> {
        let mut reader = match replace(&mut self.state, State::Gone) {
            _ if is_empty(exchange) => return Ok(Payload::Empty),
            State::Gone => return Ok(Payload::Empty),
            State::Spooled(spool) => return Ok(Payload::Spooled(spool)),
            State::Unread(source) => self.reader(source, exchange),
        };
        if !forward.buffering.request {
            // A call that streams both ways may be silent for as long as its response may.
            reader.timeout = reader.timeout.max(forward.timeouts.read);
            return Ok(Payload::Streamed(Some(reader)));
        }
        let spool = Box::pin(Spool::fill(reader, forward.buffering.request_memory)).await;
        spool.map(Payload::Spooled).map_err(failure_of)
    }

    /// Reads all of it, and keeps it to be forwarded. A failure for being too large names the route's
    /// limit, unless `max_bytes` is the lower one.
    pub(super) async fn spool(
        &mut self,
        exchange: &Exchange<'_>,
        max_bytes: Option<u64>,
    ) -> Result<Option<Spool>, Failure> {
        if is_empty(exchange) {
            return Ok(None);
        }
        let spool = match replace(&mut self.state, State::Gone) {
            State::Gone => return Ok(None),
            State::Spooled(spool) => spool,
            State::Unread(source) => {
                let mut reader = self.reader(source, exchange);
                let of_route = reader.max_bytes;
                reader.max_bytes = of_route.into_iter().chain(max_bytes).min();
                let is_routes_limit = reader.max_bytes == of_route;
                Spool::fill(reader, INSPECTED_IN_MEMORY).await.map_err(|error| {
                    let failure = failure_of(error);
                    if is_routes_limit { with_limit_named(failure, exchange) } else { failure }
                })?
            }
        };
        self.state = State::Spooled(spool.clone());
        Ok(Some(spool))
    }

    fn reader(&self, source: Source, exchange: &Exchange) -> Reader<'p> {
        let timeout = exchange.route.and_then(|route| route.body_timeout);
        let timeout = timeout.unwrap_or(exchange.settings.client.body_timeout);
        Reader {
            max_bytes: exchange.route.and_then(|route| Some(route.max_body.as_ref()?.bytes)),
            keeps_trailers: false,
            ..self.progress.reader(source, timeout, &self.progress.received)
        }
    }
}

fn is_empty(exchange: &Exchange) -> bool {
    matches!(exchange.request.body, BodyLength::None | BodyLength::Known(0))
}

/// Has a failure for a body that is too large name the route's limit.
pub(super) fn with_limit_named(mut failure: Failure, exchange: &Exchange) -> Failure {
    if failure.reason == FailureReason::BodyTooLarge {
        let limit = exchange.route.and_then(|route| route.max_body.as_ref());
        failure.by = limit.map(|limit| limit.by.clone());
    }
    failure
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
