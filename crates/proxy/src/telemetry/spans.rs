//! Makes OTLP spans of finished requests, and keeps them until they are exported.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use narthex_model::{Exchange, ObjectRef, Origin, Template, Variable};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{
    ResourceSpans, ScopeSpans, Span, Status, span::SpanKind, status::StatusCode,
};

use super::meters::Meters;

/// A worker drops the spans beyond this.
const MAX_WAITING: usize = 2048;

#[derive(Default)]
pub(crate) struct SpanBuffer {
    waiting: RefCell<Vec<Span>>,
}

impl SpanBuffer {
    pub(crate) fn record(&self, exchange: &Exchange, meters: &Meters) {
        let Some(span) = exchange.span.filter(|span| span.is_sampled) else { return };
        let (Some(response), Some(end)) = (&exchange.response, exchange.record.finished) else {
            return;
        };
        if self.waiting.borrow().len() >= MAX_WAITING {
            meters.dropped_spans.fetch_add(1, Relaxed);
            return;
        }
        let status = response.status;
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
        let route = exchange.origin.and_then(Origin::route).into_iter().flat_map(route_attributes);
        self.waiting.borrow_mut().push(Span {
            trace_id: span.trace_id.to_be_bytes().into(),
            span_id: span.id.to_be_bytes().into(),
            parent_span_id: span.parent_id.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: text(&span.tracing.operation),
            kind: SpanKind::Server.into(),
            start_time_unix_nano: nanos(end - exchange.record.duration),
            end_time_unix_nano: nanos(end),
            attributes: texts.into_iter().chain(numbers).chain(route).map(attribute).collect(),
            status: if status.is_server_error() {
                Some(Status { code: StatusCode::Error.into(), ..Status::default() })
            } else {
                None
            },
            ..Span::default()
        });
    }

    /// All that are waiting, as the spans of this service, and how many they are.
    pub(crate) fn take(&self, service_name: &str) -> (ResourceSpans, u64) {
        let spans = self.waiting.take();
        let count = spans.len() as u64;
        let service = attribute(("service.name", Value::StringValue(service_name.into())));
        let batch = ResourceSpans {
            resource: Some(Resource { attributes: vec![service], ..Resource::default() }),
            scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
            ..ResourceSpans::default()
        };
        (batch, count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.borrow().is_empty()
    }
}

fn route_attributes(route: &ObjectRef) -> [(&'static str, Value); 3] {
    [
        ("narthex.route.kind", route.kind.kind),
        ("narthex.route.namespace", route.name.namespace()),
        ("narthex.route.name", route.name.name()),
    ]
    .map(|(key, text)| (key, Value::StringValue(text.into())))
}

fn attribute((key, value): (&str, Value)) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}
