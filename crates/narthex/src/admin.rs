//! The health port. It has a thread of its own, so neither traffic nor compiling delays a probe.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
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
use tokio::net::TcpListener;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Whether this replica should be sent traffic.
#[derive(Clone, Default)]
pub(crate) struct Health(Arc<AtomicBool>);

impl Health {
    pub(crate) fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }
}

/// Without an address it listens on all: IPv6 takes IPv4 too, where the machine has it.
pub(crate) fn start(address: Option<IpAddr>, port: u16, path: String) -> io::Result<Health> {
    let everywhere = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let addresses = address.as_ref().map_or(&everywhere[..], std::slice::from_ref);
    let addresses: Vec<_> = addresses.iter().map(|&address| (address, port).into()).collect();
    let socket = std::net::TcpListener::bind(&addresses[..])?;
    socket.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = {
        let _context = runtime.enter();
        TcpListener::from_std(socket)?
    };
    let health = Health::default();
    let is_ready = health.0.clone();
    let answer = move |request: Request<Incoming>| match is_ready.load(Ordering::Relaxed) {
        _ if request.uri().path() != path => (StatusCode::NOT_FOUND, "not found".into()),
        true => (StatusCode::OK, "ok".into()),
        false => (StatusCode::INTERNAL_SERVER_ERROR, "not ready".into()),
    };
    std::thread::Builder::new()
        .name("admin".into())
        .spawn(move || runtime.block_on(serve_text(socket, answer)))?;
    Ok(health)
}

/// Answers each request with plain text.
pub(crate) async fn serve_text(
    socket: TcpListener,
    answer: impl Fn(Request<Incoming>) -> (StatusCode, String) + Clone + Send + 'static,
) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request| {
            let (status, text) = answer(request);
            let mut response = Response::new(Full::new(Bytes::from(text)));
            *response.status_mut() = status;
            let plain = http::HeaderValue::from_static("text/plain; charset=utf-8");
            response.headers_mut().insert(http::header::CONTENT_TYPE, plain);
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let mut builder = http1::Builder::new();
        tokio::spawn(
            builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}
