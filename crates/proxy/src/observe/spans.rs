//! Sends spans to a collector, by OTLP over gRPC.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, Version};
use narthex_model::{
    Collector, Exchange, Headers, Protocol, Request, Template, Timeouts, Url, Variable,
};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{
    ResourceSpans, ScopeSpans, Span, Status, span::SpanKind, status::StatusCode,
};
use prost::Message;
use tokio::task::spawn_local;

use crate::body::Spool;
use crate::runtime::Worker;
use crate::upstream::call::{self, Errand};

/// For each worker. Spans beyond this are dropped.
const MOST_WAITING: usize = 2048;
const TIMEOUT: Duration = Duration::from_secs(5);
const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

#[derive(Default)]
pub(crate) struct Spans {
    waiting: RefCell<Vec<Span>>,
    is_exporting: Cell<bool>,
}

impl Spans {
    pub(crate) fn record(&self, exchange: &Exchange) -> Option<()> {
        let span = exchange
            .span
            .filter(|span| span.is_sampled && self.waiting.borrow().len() < MOST_WAITING)?;
        let (status, end) = (exchange.response.as_ref()?.status, exchange.record.finished?);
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
    let (spans, snapshot) = (worker.spans.waiting.take(), worker.snapshot());
    let Some(collector) = &snapshot.settings.collector else { return };
    let (errand, worker) = (errand(collector, spans), worker.clone());
    worker.spans.is_exporting.set(true);
    spawn_local(async move {
        call::send(&worker, errand).await;
        worker.spans.is_exporting.set(false);
    });
}

fn errand(collector: &Collector, spans: Vec<Span>) -> Errand {
    let service = attribute(("service.name", Value::StringValue(collector.service_name.clone())));
    let resource_spans = vec![ResourceSpans {
        resource: Some(Resource { attributes: vec![service], ..Resource::default() }),
        scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    }];
    let message = ExportTraceServiceRequest { resource_spans }.encode_to_vec();
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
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
        searches_domains: true,
        protocol: Protocol::Http2,
        request: Request {
            method: Method::POST,
            target: EXPORT.into(),
            version: Version::HTTP_2,
            headers,
            ..Request::default()
        },
        body: Some(Spool::Memory(framed.into())),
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
