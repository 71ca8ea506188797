//! Sends spans to a collector, by OTLP over gRPC.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::{Method, Version};
use narthex_model::{
    Collector, Exchange, Headers, Protocol, Request, Template, Timeouts, Url, Variable,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{
    ResourceSpans, ScopeSpans, Span, Status, span::SpanKind, status::StatusCode,
};
use prost::Message;
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::Meters;
use crate::body::Spool;
use crate::runtime::Worker;
use crate::upstream::call::{self, Errand};
use crate::upstream::grpc;

/// For each worker. Spans beyond this are dropped.
const MAX_WAITING: usize = 2048;
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: u32 = 4;
/// It doubles with each attempt.
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(500);
/// The gRPC statuses after which OTLP has a client try again: CANCELLED, DEADLINE_EXCEEDED,
/// ABORTED, OUT_OF_RANGE, UNAVAILABLE and DATA_LOSS.
const TRANSIENT: [u16; 6] = [1, 4, 10, 11, 14, 15];
const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

#[derive(Default)]
pub(crate) struct Spans {
    waiting: RefCell<Vec<Span>>,
    is_exporting: Cell<bool>,
}

impl Spans {
    pub(crate) fn record(&self, exchange: &Exchange, meters: &Meters) -> Option<()> {
        let span = exchange.span.filter(|span| span.is_sampled)?;
        if self.waiting.borrow().len() >= MAX_WAITING {
            meters.dropped_spans.fetch_add(1, Relaxed);
            return None;
        }
        let status = exchange.response.as_ref()?.status;
        let end = exchange.record.finished?;
        let nanos = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
        };
        let text =
            |template: &Template| String::from_utf8_lossy(&template.render(exchange)).into_owned();
        // The names that ingress-nginx's spans have.
        let texts = [
            ("http.method", Variable::Method),
            ("http.target", Variable::Target),
            ("http.route", Variable::RulePath),
            ("http.scheme", Variable::Scheme),
            ("http.host", Variable::PublicAuthority),
            ("http.server_name", Variable::HostName),
            ("http.user_agent", Variable::Header("user-agent".into())),
            ("net.peer.ip", Variable::ClientAddress),
        ];
        let texts = texts.map(|(key, variable)| (key, Value::StringValue(text(&variable.into()))));
        let numbers = [
            ("http.status_code", status.as_u16()),
            ("net.host.port", exchange.connection.local.port()),
            ("net.peer.port", exchange.connection.peer.port()),
        ];
        let numbers = numbers.map(|(key, number)| (key, Value::IntValue(number.into())));
        self.waiting.borrow_mut().push(Span {
            trace_id: span.trace_id.to_be_bytes().into(),
            span_id: span.id.to_be_bytes().into(),
            parent_span_id: span.parent_id.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: text(&span.tracing.operation),
            kind: SpanKind::Server.into(),
            start_time_unix_nano: nanos(end - exchange.record.duration),
            end_time_unix_nano: nanos(end),
            attributes: texts.into_iter().chain(numbers).map(attribute).collect(),
            status: status
                .is_server_error()
                .then(|| Status { code: StatusCode::Error.into(), ..Status::default() }),
            ..Span::default()
        });
        Some(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.borrow().is_empty()
    }
}

/// Sends what is waiting, unless the last batch is still on its way.
pub(crate) fn export(worker: &Rc<Worker>) {
    if worker.spans.is_empty() || worker.spans.is_exporting.get() {
        return;
    }
    let spans = worker.spans.waiting.take();
    let Some(collector) = worker.snapshot().settings.collector.clone() else { return };
    let worker = worker.clone();
    worker.spans.is_exporting.set(true);
    spawn_local(async move {
        let count = spans.len() as u64;
        if let Err((dropped, why)) =
            send(&worker, &collector, encode(&collector, spans), count).await
        {
            worker.shared.meters.dropped_spans.fetch_add(dropped, Relaxed);
            let host = &collector.host;
            worker.warn(format_args!("dropped {dropped} spans, as the collector at {host} {why}"));
        }
        worker.spans.is_exporting.set(false);
    });
}

/// The error says how many of the `count` spans are lost, and what the collector did.
async fn send(
    worker: &Worker,
    collector: &Collector,
    message: Bytes,
    count: u64,
) -> Result<(), (u64, String)> {
    let mut attempts = 0;
    loop {
        let reply = call::unary(worker, errand(collector, message.clone())).await;
        let why = match &reply {
            Some(grpc::Reply { status: 0, message }) => return check_accepted(message, count),
            Some(reply) => format!("answered with gRPC status {}", reply.status),
            None => "did not answer".to_owned(),
        };
        attempts += 1;
        let is_transient = reply.is_none_or(|reply| TRANSIENT.contains(&reply.status));
        if !is_transient || attempts == MAX_ATTEMPTS || worker.is_draining() {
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

fn encode(collector: &Collector, spans: Vec<Span>) -> Bytes {
    let service = attribute(("service.name", Value::StringValue(collector.service_name.clone())));
    let resource_spans = vec![ResourceSpans {
        resource: Some(Resource { attributes: vec![service], ..Resource::default() }),
        scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    }];
    grpc::frame(&ExportTraceServiceRequest { resource_spans }.encode_to_vec()).into()
}

fn errand(collector: &Collector, message: Bytes) -> Errand {
    let mut headers = Headers::default();
    for (name, value) in [
        ("host", collector.host.as_str()),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        headers.append(name, value);
    }
    Errand {
        url: Url {
            tls: false,
            host: collector.host.clone(),
            port: collector.port,
            target: EXPORT.into(),
        },
        is_operators: true,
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

fn attribute((key, value): (&str, Value)) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}
