//! TCP connections and UDP datagrams that are passed on as they are.

mod tcp;
mod udp;

use std::io;
use std::time::{Instant, SystemTime};

use http::StatusCode;
use narthex_model::{AttemptFault, Exchange, Failure, FailureReason, Response, StreamTarget};
pub(super) use tcp::relay_tcp;
pub(crate) use udp::relay_udp;

use crate::protocol::proxy_protocol;
use crate::telemetry::Telemetry;
use crate::upstream::AttemptError;

fn log(
    telemetry: &Telemetry,
    exchange: &mut Exchange,
    outcome: Result<(), Failure>,
    began: Instant,
) {
    let status = outcome.as_ref().map_or_else(|failure| failure.status, |()| StatusCode::OK);
    if let Err(failure) = outcome {
        exchange.fail(failure);
    }
    telemetry.failures.stream_ended(exchange);
    if let Some(log) = &exchange.settings.stream_log {
        exchange.response = Some(Response::new(status));
        exchange.record.finished = Some(SystemTime::now());
        exchange.record.duration = began.elapsed();
        telemetry.access_log.write(log, exchange);
    }
}

fn no_endpoints() -> Failure {
    FailureReason::NoEndpoints.with(StatusCode::BAD_GATEWAY)
}

/// Notes on the last attempt how it has failed. As in nginx, the log says 502 whatever the cause.
fn attempt_failed(exchange: &mut Exchange, error: io::Error) -> Failure {
    if let Some(attempt) = exchange.record.attempts.last_mut() {
        attempt.fault =
            Some(Box::new(AttemptFault { pod: None, problem: Some(error.to_string()) }));
    }
    AttemptError::Connect(error).failure()
}

/// What a pod gets ahead of the client's first bytes.
fn preamble(target: &StreamTarget, exchange: &Exchange) -> io::Result<Vec<u8>> {
    let header =
        |version| proxy_protocol::header(version, exchange.connection, exchange.public_port());
    target.proxy_header.map_or(Ok(Vec::new()), header)
}
