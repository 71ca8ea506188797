//! Answers the kubelet's probes.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::{Request, Response, StatusCode};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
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
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(_) = connections.next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((socket, _)) => {
                    let answer = Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), &service);
                    connections.push(timeout(CONNECTION_TIMEOUT, answer));
                }
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}
