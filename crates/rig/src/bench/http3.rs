//! HTTP/3 in narthex and in nginx. The client is the `h3` crate's.

use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use h3::client::SendRequest;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Endpoint};
use rustix::thread::{CpuSet, sched_setaffinity};
use tokio::task::JoinSet;

use super::loads::{BROWSER_HEADERS, TURN, cpu_cost, in_turns};
use super::median;
use super::proxies::{self, Proxy, settings, site};
use crate::client::{HOST, Identity};
use crate::cluster::NODE;

#[derive(Clone, Copy)]
struct Load {
    path: &'static str,
    connections: usize,
    streams: usize,
    /// It has a browser's headers, and a body.
    is_form: bool,
}

const LOADS: [(&str, Load); 4] = [
    ("1 KiB", Load { path: "/small", connections: 8, streams: 16, is_form: false }),
    ("1 KiB, one at a time", Load { path: "/small", connections: 64, streams: 1, is_form: false }),
    (
        "A browser's POST of 2 KiB",
        Load { path: "/post", connections: 64, streams: 2, is_form: true },
    ),
    ("1 MiB", Load { path: "/large", connections: 8, streams: 2, is_form: false }),
];

pub(super) fn compare(identity: &Identity, rounds: usize) -> Result<()> {
    let all = [narthex(identity, 1051, "taskset -c 0")?, nginx(1052)?];
    println!(
        "\n| CPU for a request over HTTP/3, in µs | narthex | nginx | Ratio |\n|---|---|---|---|"
    );
    for (title, load) in LOADS {
        let turn = |proxy: &Proxy| cpu_cost(&proxy.process, || load.run(proxy, identity));
        let turns = in_turns(&all, rounds, |proxy| Ok([turn(proxy).context(proxy.name)?]))?;
        let costs = Vec::from_iter(turns.into_iter().map(median));
        println!("| {title} | {:.1} | {:.1} | {:.2} |", costs[0], costs[1], costs[0] / costs[1]);
    }
    Ok(())
}

/// Runs a narthex with HTTP/3 through `launcher`, under the loads.
pub(super) fn train(identity: &Identity, launcher: &str) -> Result<()> {
    let proxy = narthex(identity, 1001, launcher)?;
    for (_, load) in LOADS {
        load.run(&proxy, identity)?;
    }
    proxy.process.stop()
}

fn narthex(identity: &Identity, port: u16, launcher: &str) -> Result<Proxy> {
    let mut objects = site(identity, &["/".into()]);
    objects.push(settings("one", "settings", 1, false));
    proxies::with_flags("narthex", port, objects, launcher, "--enable-http3")
}

fn nginx(port: u16) -> Result<Proxy> {
    let quic = format!(
        "listen {} quic; quic_gso on; add_header Alt-Svc 'h3=\":443\"; ma=86400';",
        port + 1000
    );
    let server = proxies::nginx_server(port).replace("ssl http2;", &format!("ssl; {quic}"));
    // Over HTTP/3 it does not take the authority for that header.
    let server = server.replace("$http_host", "$host");
    Proxy::start(
        "nginx",
        port,
        &format!("taskset -c 0 http3-{}", proxies::nginx_line("http3", &server)?),
    )
}

impl Load {
    /// Returns how many requests were answered. It is an error if any failed.
    fn run(self, proxy: &Proxy, identity: &Identity) -> Result<f64> {
        let mut tls = rustls::ClientConfig::clone(&identity.trust);
        tls.alpn_protocols = vec![b"h3".into()];
        let config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
        let address = SocketAddr::from((NODE, proxy.port(true)));
        let client = std::thread::spawn(move || {
            let mut second_core = CpuSet::new();
            second_core.set(1);
            sched_setaffinity(None, &second_core)?;
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let end = Instant::now() + TURN;
                let connect = |_| self.keep_connection_busy(address, config.clone(), end);
                JoinSet::from_iter((0..self.connections).map(connect))
                    .join_all()
                    .await
                    .into_iter()
                    .sum()
            })
        });
        client.join().ok().context("the client panicked")?
    }

    async fn keep_connection_busy(
        self,
        address: SocketAddr,
        config: ClientConfig,
        end: Instant,
    ) -> Result<f64> {
        let endpoint = Endpoint::client((Ipv4Addr::UNSPECIFIED, 0).into())?;
        let quic = endpoint.connect_with(config, address, HOST)?.await?;
        let (mut driver, sender) = h3::client::new(h3_quinn::Connection::new(quic)).await?;
        tokio::spawn(async move { poll_fn(|cx| driver.poll_close(cx)).await });
        let streams = (0..self.streams).map(|_| self.keep_stream_busy(sender.clone(), end));
        JoinSet::from_iter(streams).join_all().await.into_iter().sum()
    }

    async fn keep_stream_busy(
        self,
        mut sender: SendRequest<h3_quinn::OpenStreams, Bytes>,
        end: Instant,
    ) -> Result<f64> {
        static FORM: [u8; 2 << 10] = [b'x'; 2 << 10];
        let mut request = http::Request::get(format!("https://{HOST}{}", self.path));
        if self.is_form {
            request = request.method("POST").header("content-length", FORM.len());
            for (name, value) in BROWSER_HEADERS.iter().filter_map(|line| line.split_once(": ")) {
                request = request.header(name, value);
            }
        }
        let request = request.body(())?;
        let mut count = 0.0;
        while Instant::now() < end {
            let mut stream = sender.send_request(request.clone()).await?;
            if self.is_form {
                stream.send_data(Bytes::from_static(&FORM)).await?;
            }
            stream.finish().await?;
            let response = stream.recv_response().await?;
            let mut size = 0;
            while let Some(data) = stream.recv_data().await? {
                size += data.remaining();
            }
            ensure!(
                response.status() == 200
                    && response.headers()["content-length"] == size.to_string()
            );
            count += 1.0;
        }
        Ok(count)
    }
}
