//! Answers the kubelet's probes.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use http::{Request, Response, StatusCode};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use narthex_controller::parts::connections;
use tokio::net::TcpListener;
use tokio::time::timeout;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 256;

pub(super) async fn serve(listener: TcpListener, is_ready: impl Fn() -> bool) {
    let service = service_fn(|request: Request<_>| {
        let mut response = Response::new(String::new());
        *response.status_mut() = match request.uri().path() {
            "/readyz" if !is_ready() => StatusCode::SERVICE_UNAVAILABLE,
            "/healthz" | "/readyz" => StatusCode::OK,
            _ => StatusCode::NOT_FOUND,
        };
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
