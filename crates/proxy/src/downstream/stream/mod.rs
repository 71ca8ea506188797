//! TCP connections and UDP datagrams that are passed on as they are.

mod tcp;
mod udp;

use std::io;
use std::time::{Instant, SystemTime};

use http::StatusCode;
use narthex_model::{Exchange, Response, StreamTarget};
pub(super) use tcp::relay_tcp;
pub(crate) use udp::relay_udp;

use crate::protocol::proxy_protocol;
use crate::telemetry::Telemetry;

fn log(telemetry: &Telemetry, exchange: &mut Exchange, status: StatusCode, began: Instant) {
    if let Some(log) = &exchange.settings.stream_log {
        exchange.response = Some(Response::new(status));
        exchange.record.finished = Some(SystemTime::now());
        exchange.record.duration = began.elapsed();
        telemetry.access_log.write(log, exchange);
    }
}

/// What a pod gets ahead of the client's first bytes.
fn preamble(target: &StreamTarget, exchange: &Exchange) -> io::Result<Vec<u8>> {
    let header =
        |version| proxy_protocol::header(version, exchange.connection, exchange.public_port());
    target.proxy_header.map_or(Ok(Vec::new()), header)
}
