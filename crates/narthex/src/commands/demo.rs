//! `narthex demo`: built-in manifests and pods, all on loopback.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use narthex_compile::{Options, StaticBackend, manifests};
use narthex_model::ObjectName;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::admin::{server, status};
use crate::flags::StatusFlags;
use crate::input::offline;
use crate::serving::{DiagnosisLog, Server, Signals, Subscribers};

const MANIFESTS: &str = include_str!("demo.yaml");

/// A Service, a pod's name, and the status that it gives a path.
const PODS: [(&str, &str, Behaviour); 6] = [
    ("web", "web-1", |_| StatusCode::OK),
    ("web", "web-2", |_| StatusCode::OK),
    ("cart", "cart-1", |_| StatusCode::OK),
    ("mixed", "mixed-1", |_| StatusCode::OK),
    ("mixed", "mixed-2", |_| StatusCode::FORBIDDEN),
    ("blue", "blue-1", |path| if path == "/" { StatusCode::OK } else { StatusCode::NOT_FOUND }),
];

type Behaviour = fn(&str) -> StatusCode;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The port for HTTP, instead of 8080 or any that is free
    #[arg(long, value_name = "PORT")]
    http_port: Option<u16>,

    /// The port for HTTPS, instead of 8443 or any that is free
    #[arg(long, value_name = "PORT")]
    https_port: Option<u16>,
    /// The port of the status page, instead of 10246 or any that is free
    #[arg(long, value_name = "PORT")]
    status_port: Option<u16>,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let mut static_backends = Vec::new();
    for (service, pod, behaviour) in PODS {
        let address = start_pod(pod, behaviour).await?;
        static_backends.push(StaticBackend {
            service: ObjectName::new("demo", service),
            port: "80".into(),
            address,
        });
    }
    let http_port = arguments.http_port.map_or_else(|| free_port(8080), Ok)?;
    let https_port = arguments.https_port.map_or_else(|| free_port(8443), Ok)?;
    let listen_address = Some(Ipv4Addr::LOCALHOST.into());
    let mut options =
        Options { http_port, https_port, listen_address, static_backends, ..Options::default() };
    options.check()?;
    let status_port = arguments.status_port.map_or_else(|| free_port(10246), Ok)?;
    let subscribers = Subscribers::default();
    let status = StatusFlags { status_port, status_host: Ipv4Addr::LOCALHOST.into() };
    status::start(&status, &mut options, subscribers.states.subscribe());
    let objects = manifests::parse(MANIFESTS.as_bytes())?;
    let compiled = offline::compile(&mut offline::compiler(options), objects);
    let mut server = Server::start(
        &compiled.context("nothing was compiled")?,
        Arc::default(),
        DiagnosisLog::default(),
    )?;

    let http = format!("http://127.0.0.1:{http_port}");
    let https = format!("https://127.0.0.1:{https_port}");
    write!(
        io::stdout(),
        "
narthex is running. Try these in another terminal, and press Ctrl-C to stop.

  # Two pods take turns.
  curl -H 'Host: shop.localhost' {http}/
  # Another path leads to another Service.
  curl -H 'Host: shop.localhost' {http}/cart/7
  # rewrite-target takes /v1 off the path.
  curl -H 'Host: api.localhost' {http}/v1/items
  # An HTTPRoute takes one path of the Ingress's host, on the same port.
  curl -H 'Host: shop.localhost' {http}/basket/8
  # HTTPS, with the certificate that narthex made up.
  curl -k -H 'Host: shop.localhost' {https}/
  These are broken on purpose. A moment after each request, this log says why.

  # 502: the Ingress says that the pod speaks HTTPS, and it does not.
  curl -H 'Host: mismatch.localhost' {http}/

  # 404: the pod serves only /, and is sent /blue.
  curl -H 'Host: colours.localhost' {http}/blue

  # 503: the name of the Service is misspelt.
  curl -H 'Host: typo.localhost' {http}/

  # 404: the name of the class is misspelt, so nobody serves it.
  curl -H 'Host: orphan.localhost' {http}/

  # 200, always: one of two pods answers 403, and its health check has taken it out.
  curl -H 'Host: mixed.localhost' {http}/

See all of it at http://127.0.0.1:{status_port}/

"
    )?;
    tokio::select! {
        () = server.follow(watch::channel(None).1, subscribers) => {}
        _ = signals.next() => {}
    }
    server.drain(&mut signals).await;
    Ok(())
}

fn free_port(preferred: u16) -> io::Result<u16> {
    let choices = [preferred, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    Ok(std::net::TcpListener::bind(&choices[..])?.local_addr()?.port())
}

/// A pod that answers with the request that it got.
async fn start_pod(name: &'static str, behaviour: Behaviour) -> io::Result<SocketAddr> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = socket.local_addr()?;
    tokio::spawn(server::serve(socket, move |request: Request<Incoming>| {
        let mut text = format!("Pod {name} got {} {}\n", request.method(), request.uri());
        for (header, value) in request.headers() {
            text += &format!("  {header}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        server::plain_text(behaviour(request.uri().path()), text)
    }));
    Ok(address)
}
