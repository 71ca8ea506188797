//! An HTTP/3 client, which is the `h3` crate's, and a way to run other tests through it.

use std::future::poll_fn;
use std::net::{SocketAddr, UdpSocket};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use bytes::{Buf, Bytes};
use h3::client::SendRequest;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Endpoint};
use rustls::pki_types::CertificateDer;
use tokio::runtime::{Builder, Runtime};

use super::{Head, Request, Response, trusting_tls};

const FORCED: &str = "NARTHEX_TEST_OVER_HTTP3";

/// Its connection lives on between calls.
pub(crate) struct Http3 {
    pub(crate) quic: quinn::Connection,
    endpoint: Endpoint,
    sender: SendRequest<h3_quinn::OpenStreams, Bytes>,
    runtime: Runtime,
}

/// Runs the tests whose names have one of these parts again, with their requests sent over HTTP/3.
pub(crate) fn again_over_http3(parts: &[&str], except: &[&str]) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(FORCED, "1").args(parts).args(["--test-threads=1", "--skip=http3::"]);
    let output = command.args(except.iter().map(|part| format!("--skip={part}"))).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}");
    for part in parts {
        assert!(text.contains(part), "no test has {part} in its name");
    }
}

pub(super) fn is_forced() -> bool {
    env::var_os(FORCED).is_some()
}

/// To where the request would go, with a handshake for its host.
pub(crate) async fn quic_connection(
    request: &Request,
) -> io::Result<(Endpoint, quinn::Connection)> {
    let address = SocketAddr::new(request.address.parse().unwrap(), request.port.unwrap_or(443));
    let source = if address.is_ipv4() { &request.source } else { "::" };
    let endpoint = Endpoint::client(SocketAddr::new(source.parse().unwrap(), 0))?;
    let config =
        ClientConfig::new(Arc::new(QuicClientConfig::try_from(trusting_tls("h3")).unwrap()));
    let name = request.host.split(':').next().unwrap();
    let quic = endpoint.connect_with(config, address, name).map_err(io::Error::other)?.await?;
    Ok((endpoint, quic))
}

impl Http3 {
    pub(crate) fn connect(request: &Request) -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let (endpoint, quic) = runtime.block_on(quic_connection(request))?;
        let opened = runtime.block_on(h3::client::new(h3_quinn::Connection::new(quic.clone())));
        let (mut driver, sender) = opened.map_err(io::Error::other)?;
        runtime.spawn(async move { poll_fn(|cx| driver.poll_close(cx)).await });
        Ok(Self { quic, endpoint, sender, runtime })
    }

    /// Goes on from a new port of this address.
    pub(crate) fn move_to(&self, address: &str) {
        let _within = self.runtime.enter();
        self.endpoint.rebind(UdpSocket::bind((address, 0)).unwrap()).unwrap();
    }

    #[track_caller]
    pub(crate) fn send(&self, request: &Request) -> Response {
        self.try_send(request).unwrap()
    }

    pub(crate) fn try_send(&self, request: &Request) -> io::Result<Response> {
        self.runtime.block_on(self.exchange(request)).map_err(io::Error::other)
    }

    async fn exchange(&self, request: &Request) -> anyhow::Result<Response> {
        let Request { method, host, target, .. } = request;
        let mut head =
            http::Request::builder().method(&**method).uri(format!("https://{host}{target}"));
        for (name, value) in request.headers.lines().filter_map(|line| line.split_once(": ")) {
            head = head.header(name, value);
        }
        let mut stream = self.sender.clone().send_request(head.body(())?).await?;
        // A refusal may stop the stream before all is written.
        if request.body.is_empty() || stream.send_data(request.body.clone().into()).await.is_ok() {
            let _stopped = stream.finish().await;
        }
        let mut response = stream.recv_response().await?;
        while response.status().is_informational() {
            response = stream.recv_response().await?;
        }
        let mut body = Vec::new();
        while let Some(mut data) = stream.recv_data().await? {
            body.extend(data.copy_to_bytes(data.remaining()));
        }
        let status = response.status().as_u16();
        let fields = response.headers().iter();
        let fields = fields.map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
        });
        let head = Head { line: format!("HTTP/3 {status}"), fields: fields.collect() };
        let chain = self.quic.peer_identity().unwrap().downcast::<Vec<CertificateDer>>().unwrap();
        Ok(Response { status, head, body, certificate: chain.first().cloned() })
    }
}

/// The server is told at once, and does not count it until it falls silent.
impl Drop for Http3 {
    fn drop(&mut self) {
        self.quic.close(0x100_u32.into(), b"");
        self.runtime.block_on(async { tokio::time::sleep(Duration::from_millis(2)).await });
    }
}
