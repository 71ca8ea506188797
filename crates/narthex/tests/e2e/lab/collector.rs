use std::sync::mpsc::{self, Receiver};
use std::thread;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use super::block_on;

/// An OTLP collector, which passes on each span that it gets. It answers with these gRPC statuses
/// at first, and then with OK.
pub(crate) fn collector(ip: &str, statuses: &'static [u16]) -> Receiver<Span> {
    let listener = std::net::TcpListener::bind((ip, 4317)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let (sender, spans) = mpsc::channel();
    let serve = async move {
        let mut statuses = statuses.iter();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let mut connection =
            h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        while let Some(Ok((mut request, mut respond))) = connection.accept().await {
            let sender = sender.clone();
            let status = statuses.next().copied().unwrap_or(0);
            tokio::spawn(async move {
                let mut message = Vec::new();
                while let Some(data) = request.body_mut().data().await {
                    message.extend(data.unwrap());
                }
                let mut body = respond.send_response(http::Response::new(()), false).unwrap();
                body.send_data(Bytes::from_static(&[0; 5]), false).unwrap();
                let trailers = [("grpc-status".parse().unwrap(), status.into())];
                body.send_trailers(http::HeaderMap::from_iter(trailers)).unwrap();
                let export = ExportTraceServiceRequest::decode(&message[5..]).unwrap();
                let scopes =
                    export.resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
                scopes.flat_map(|scope| scope.spans).try_for_each(|span| sender.send(span).ok())
            });
        }
    };
    thread::spawn(move || block_on(serve));
    spans
}
