//! An application that says what it got. It takes no care as it stops, as many do not.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// A request for `/sicken` sets this. From then on every request gets 403.
static IS_SICK: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    port: u16,
    #[arg(long, default_value = "0.0.0.0")]
    address: Ipv4Addr,
    /// Answer 404 to every other path
    #[arg(long)]
    only_root: bool,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Arguments { port, address, only_root }: Arguments) -> anyhow::Result<()> {
    let socket = TcpListener::bind((address, port)).await?;
    let mut stop = signal(SignalKind::terminate())?;
    loop {
        let (stream, peer) = tokio::select! {
            accepted = socket.accept() => accepted?,
            _ = stop.recv() => return Ok(()),
        };
        let service = service_fn(move |request| answer(request, peer, only_root));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(
    mut request: Request<Incoming>,
    peer: SocketAddr,
    only_root: bool,
) -> anyhow::Result<Response<Full<Bytes>>> {
    let mut size = 0;
    while let Some(frame) = request.body_mut().frame().await {
        size += frame?.data_ref().map_or(0, Bytes::len);
    }
    let path = request.uri().path();
    let was_sick = IS_SICK.fetch_or(path == "/sicken", Relaxed);
    let status = if was_sick {
        403
    } else if only_root && path != "/" {
        404
    } else {
        200
    };
    let client = request.headers().get("x-forwarded-for").map_or(Ok(""), |value| value.to_str())?;
    let name = std::env::var("HOSTNAME").unwrap_or_default();
    let text = format!("pod={name} path={path} bytes={size} peer={} client={client}", peer.ip());
    Ok(Response::builder().status(status).body(text.into())?)
}
