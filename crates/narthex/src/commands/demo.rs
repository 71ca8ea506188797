//! `narthex demo`: built-in manifests and pods, all on loopback.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use narthex_compile::{Options, StandIn, manifests};
use narthex_model::ObjectName;
use tokio::net::TcpListener;

use super::serve::{compile, offline};
use crate::admin::serve_text;
use crate::serving::{Journal, Server, Signals};

const MANIFESTS: &str = include_str!("demo.yaml");
const PODS: [(&str, &str); 3] = [("web", "web-1"), ("web", "web-2"), ("cart", "cart-1")];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The port for HTTP, instead of 8080 or any that is free
    #[arg(long, value_name = "PORT")]
    http_port: Option<u16>,

    /// The port for HTTPS, instead of 8443 or any that is free
    #[arg(long, value_name = "PORT")]
    https_port: Option<u16>,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let mut stand_ins = Vec::new();
    for (service, pod) in PODS {
        let address = start_pod(pod).await?;
        stand_ins.push(StandIn {
            service: ObjectName::new("demo", service),
            port: "80".into(),
            address,
        });
    }
    let http_port = arguments.http_port.map_or_else(|| free_port(8080), Ok)?;
    let https_port = arguments.https_port.map_or_else(|| free_port(8443), Ok)?;
    let listen_address = Some(Ipv4Addr::LOCALHOST.into());
    let options =
        Options { http_port, https_port, listen_address, stand_ins, ..Options::default() };
    options.check()?;
    let compiled = compile(&mut offline(options), manifests::parse(MANIFESTS.as_bytes())?);
    let server = Server::start(
        &compiled.context("nothing was compiled")?,
        Arc::default(),
        Journal::default(),
    )?;

    let (http, https) =
        (format!("http://127.0.0.1:{http_port}"), format!("https://127.0.0.1:{https_port}"));
    write!(
        io::stdout(),
        "
narthex is serving three Ingresses. Try these in another terminal, and press Ctrl-C to stop.

  # Two pods take turns.
  curl -H 'Host: shop.localhost' {http}/
  # Another path leads to another Service.
  curl -H 'Host: shop.localhost' {http}/cart/7
  # rewrite-target takes /v1 off the path.
  curl -H 'Host: api.localhost' {http}/v1/items
  # HTTPS, with the certificate that narthex made up.
  curl -k -H 'Host: shop.localhost' {https}/
  # This Ingress is broken and answers 503. The warning in this log says why.
  curl -H 'Host: typo.localhost' {http}/

"
    )?;
    signals.next().await;
    server.drain(&mut signals).await;
    Ok(())
}

fn free_port(preferred: u16) -> io::Result<u16> {
    let choices = [preferred, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    Ok(std::net::TcpListener::bind(&choices[..])?.local_addr()?.port())
}

/// A pod that answers with the request that it got.
async fn start_pod(name: &'static str) -> io::Result<SocketAddr> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = socket.local_addr()?;
    tokio::spawn(serve_text(socket, move |request: Request<Incoming>| {
        let mut text = format!("Pod {name} got {} {}\n", request.method(), request.uri());
        for (header, value) in request.headers() {
            text += &format!("  {header}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        (StatusCode::OK, text)
    }));
    Ok(address)
}
