//! TCP connections and UDP datagrams that are passed on as they are.

mod tcp;
mod udp;

use std::time::{Instant, SystemTime};

use http::StatusCode;
use narthex_model::{Exchange, Response};
pub(crate) use tcp::relay_tcp;
pub(crate) use udp::relay_udp;

use crate::runtime::Worker;

fn log(worker: &Worker, exchange: &mut Exchange, status: StatusCode, began: Instant) {
    if let Some(log) = &exchange.snapshot.settings.stream_log {
        exchange.response = Some(Response::new(status));
        exchange.record.finished = Some(SystemTime::now());
        exchange.record.duration = began.elapsed();
        worker.access_log.write(log, exchange);
    }
}
