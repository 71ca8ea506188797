//! The ports that carry no traffic. Each has a thread of its own, so neither traffic nor compiling
//! delays a probe.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use narthex_proxy::skip_proxy_header;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::metrics::Metrics;

const FIRST_BYTES_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) type Page = Response<Full<Bytes>>;

pub(crate) trait Answer: Fn(Request<Incoming>) -> Page + Clone + Send + 'static {}
impl<F: Fn(Request<Incoming>) -> Page + Clone + Send + 'static> Answer for F {}

/// Whether this replica should be sent traffic.
#[derive(Clone, Default)]
pub(crate) struct Health(Arc<AtomicBool>);

impl Health {
    pub(crate) fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }
}

/// Without an address it listens on all: IPv6 takes IPv4 too, where the machine has it.
pub(crate) fn start(
    address: Option<IpAddr>,
    port: u16,
    path: String,
    metrics: Arc<Metrics>,
) -> io::Result<Health> {
    let everywhere = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let addresses = address.as_ref().map_or(&everywhere[..], std::slice::from_ref);
    let addresses: Vec<_> = addresses.iter().map(|&address| (address, port).into()).collect();
    let health = Health::default();
    let is_ready = health.0.clone();
    let answer = move |request: Request<Incoming>| match is_ready.load(Ordering::Relaxed) {
        _ if request.uri().path() == "/metrics" => plain_text(StatusCode::OK, metrics.render()),
        _ if request.uri().path() != path => plain_text(StatusCode::NOT_FOUND, "not found".into()),
        true => plain_text(StatusCode::OK, "ok".into()),
        false => plain_text(StatusCode::INTERNAL_SERVER_ERROR, "not ready".into()),
    };
    spawn("admin", &addresses, answer).map(|()| health)
}

/// Listens on the first of `addresses` that is free.
pub(crate) fn spawn(name: &str, addresses: &[SocketAddr], answer: impl Answer) -> io::Result<()> {
    let socket = std::net::TcpListener::bind(addresses)?;
    socket.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(4)
        .enable_all()
        .build()?;
    let socket = {
        let _context = runtime.enter();
        TcpListener::from_std(socket)?
    };
    std::thread::Builder::new()
        .name(name.into())
        .spawn(move || runtime.block_on(serve(socket, answer)))
        .map(drop)
}

pub(crate) async fn serve(socket: TcpListener, answer: impl Answer) {
    loop {
        let Ok((mut stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let answer = answer.clone();
        // On a thread of its own, so that a long page of metrics delays no probe.
        let service = service_fn(move |request| {
            let answer = answer.clone();
            spawn_blocking(move || answer(request))
        });
        tokio::spawn(async move {
            // An NLB's health checks send the header if its traffic does.
            timeout(FIRST_BYTES_TIMEOUT, skip_proxy_header(&mut stream)).await.ok()?.ok()?;
            http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service)
                .await
                .ok()
        });
    }
}

pub(crate) fn plain_text(status: StatusCode, text: String) -> Page {
    page(status, "text/plain; charset=utf-8", text)
}

pub(crate) fn page(status: StatusCode, media_type: &'static str, text: String) -> Page {
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static(media_type));
    response
}
