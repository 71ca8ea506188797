//! Answers the kubelet's probes, and scrapes of the metrics.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use narthex_controller::parts::connections;
use tokio::net::TcpListener;
use tokio::time::timeout;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 256;

pub(super) async fn serve_probes(listener: TcpListener, is_ready: impl Fn() -> bool) {
    let answer = |path: &str| match path {
        "/readyz" if !is_ready() => Err(StatusCode::SERVICE_UNAVAILABLE),
        "/healthz" | "/readyz" => Ok(String::new()),
        _ => Err(StatusCode::NOT_FOUND),
    };
    serve(listener, answer).await;
}

pub(super) async fn serve_metrics(
    listener: TcpListener,
    text: impl Fn() -> prometheus::Result<String>,
) {
    let answer = |path: &str| match path {
        "/metrics" => text().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR),
        _ => Err(StatusCode::NOT_FOUND),
    };
    serve(listener, answer).await;
}

async fn serve(listener: TcpListener, answer: impl Fn(&str) -> Result<String, StatusCode>) {
    let service = service_fn(|request: Request<_>| {
        let mut response = Response::new(String::new());
        match answer(request.uri().path()) {
            Ok(text) => *response.body_mut() = text,
            Err(status) => *response.status_mut() = status,
        }
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let serve_one = async |socket| {
        let answer =
            Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), &service);
        // A connection that fails concerns only its client.
        let _ = timeout(CONNECTION_TIMEOUT, answer).await;
    };
    connections(listener).for_each_concurrent(MAX_CONNECTIONS, serve_one).await;
}
