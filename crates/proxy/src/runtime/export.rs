//! Sends spans to a collector, by OTLP over gRPC.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Version};
use narthex_model::{Collector, Headers, Protocol, Request, Timeouts, Url};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::sleep;

use crate::body::Spool;
use crate::downstream::Downstream;
use crate::upstream::{Lookup, OutboundRequest, grpc};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: u32 = 4;
/// It doubles with each attempt.
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(500);
/// The gRPC statuses after which OTLP has a client try again: CANCELLED, DEADLINE_EXCEEDED,
/// ABORTED, OUT_OF_RANGE, UNAVAILABLE and DATA_LOSS.
const TRANSIENT: [u16; 6] = [1, 4, 10, 11, 14, 15];
const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

#[derive(Default)]
pub(super) struct SpanExporter {
    sending: Option<JoinHandle<()>>,
}

impl SpanExporter {
    /// Sends what is waiting, unless the last batch is still on its way.
    pub(super) fn export(&mut self, downstream: &Rc<Downstream>) {
        let spans = &downstream.handler.telemetry.spans;
        if spans.is_empty() || self.sending.as_ref().is_some_and(|task| !task.is_finished()) {
            return;
        }
        let collector = downstream.handler.snapshot.get().settings.collector.clone();
        let (batch, count) = spans.take(collector.as_ref().map_or("", |it| &it.service_name));
        let Some(collector) = collector else { return };
        let request = ExportTraceServiceRequest { resource_spans: vec![batch] };
        let message = grpc::frame(&request.encode_to_vec()).into();
        let downstream = downstream.clone();
        self.sending = Some(spawn_local(async move {
            if let Err((dropped, why)) = send(&downstream, &collector, message, count).await {
                let telemetry = &downstream.handler.telemetry;
                telemetry.meters.dropped_spans.fetch_add(dropped, Relaxed);
                let host = &collector.host;
                let failures = &telemetry.failures;
                failures.warn(format_args!(
                    "dropped {dropped} spans, as the collector at {host} {why}"
                ));
            }
        }));
    }
}

/// The error says how many of the `count` spans are lost, and what the collector did.
async fn send(
    downstream: &Downstream,
    collector: &Collector,
    message: Bytes,
    count: u64,
) -> Result<(), (u64, String)> {
    let mut attempts = 0;
    loop {
        let reply = downstream.handler.upstream.unary(outbound(collector, message.clone())).await;
        let why = match &reply {
            Ok(grpc::Reply { status: 0, message }) => return check_accepted(message, count),
            Ok(reply) => format!("answered with gRPC status {}", reply.status),
            Err(why) => format!("did not answer, as {why}"),
        };
        attempts += 1;
        let is_transient = reply.ok().is_none_or(|reply| TRANSIENT.contains(&reply.status));
        if !is_transient || attempts == MAX_ATTEMPTS || downstream.drain.has_begun() {
            return Err((count, why));
        }
        let pause = FIRST_RETRY_PAUSE * (1 << (attempts - 1));
        sleep(pause.mul_f64(rand::random_range(0.5..=1.0))).await;
    }
}

/// A collector may take a batch and reject some of it, which must not be sent again.
fn check_accepted(reply: &[u8], count: u64) -> Result<(), (u64, String)> {
    let reply = ExportTraceServiceResponse::decode(reply).unwrap_or_default();
    let partial = reply.partial_success.unwrap_or_default();
    match u64::try_from(partial.rejected_spans) {
        Ok(rejected @ 1..) => {
            Err((rejected.min(count), format!("rejected them: {:?}", partial.error_message)))
        }
        _ => Ok(()),
    }
}

fn outbound(collector: &Collector, message: Bytes) -> OutboundRequest {
    let mut headers = Headers::default();
    for (name, value) in [
        ("host", collector.host.as_str()),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        headers.append(name, value);
    }
    OutboundRequest {
        url: Url {
            tls: false,
            host: collector.host.clone(),
            port: collector.port,
            target: EXPORT.into(),
        },
        lookup: Lookup::Operators,
        protocol: Protocol::Http2,
        request: Request {
            method: Method::POST,
            target: EXPORT.into(),
            version: Version::HTTP_2,
            headers,
            ..Request::default()
        },
        body: Some(Spool::Memory(message)),
        timeouts: Timeouts { connect: TIMEOUT, send: TIMEOUT, read: TIMEOUT },
        max_requests: u64::MAX,
        idle_timeout: Duration::from_secs(60),
    }
}
