//! A small HTTP/1 server.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use narthex_controller::parts::connections;
use narthex_proxy::skip_proxy_header;
use socket2::SockRef;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

const FIRST_BYTES_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that reads nothing for this long is cut off.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type Page = Response<BoxBody<Bytes, Infallible>>;

pub(crate) trait Handler: Fn(Request<Incoming>) -> Page + Clone + Send + 'static {}
impl<F: Fn(Request<Incoming>) -> Page + Clone + Send + 'static> Handler for F {}

/// Listens on the first of `addresses` that is free.
pub(crate) fn spawn(name: &str, addresses: &[SocketAddr], handler: impl Handler) -> io::Result<()> {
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
        .spawn(move || runtime.block_on(serve(socket, handler)))
        .map(drop)
}

pub(crate) async fn serve(socket: TcpListener, handler: impl Handler) {
    let mut connections = pin!(connections(socket));
    while let Some(mut stream) = connections.next().await {
        if SockRef::from(&stream).set_tcp_user_timeout(Some(SEND_TIMEOUT)).is_err() {
            continue;
        }
        let handler = handler.clone();
        // The handler runs on a thread of its own, so that one which takes long delays no other.
        let service = service_fn(move |request| {
            let handler = handler.clone();
            spawn_blocking(move || handler(request))
        });
        tokio::spawn(async move {
            // An NLB's health checks send a PROXY header if its traffic does.
            let skipped = timeout(FIRST_BYTES_TIMEOUT, skip_proxy_header(&mut stream)).await;
            if matches!(skipped, Ok(Ok(_))) {
                let mut builder = http1::Builder::new();
                builder.timer(TokioTimer::new());
                // A connection that fails concerns only its client.
                let _ = builder.serve_connection(TokioIo::new(stream), service).await;
            }
        });
    }
}

pub(crate) fn plain_text(status: StatusCode, text: String) -> Page {
    page(status, "text/plain; charset=utf-8", text)
}

pub(crate) fn page(status: StatusCode, media_type: &'static str, text: String) -> Page {
    let mut response = Response::new(Full::from(text).boxed());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static(media_type));
    response
}
