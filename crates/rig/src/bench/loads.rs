//! Loads of one second each.

use std::net::SocketAddr;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::median;
use super::proxies::{GRPC_PATH, Proxy};
use crate::client::{HOST, Identity};
use crate::cluster::NODE;
use crate::process::Process;
use crate::shell::sh;

pub(super) const TURN: Duration = Duration::from_secs(1);
const STEADY_CLIENTS: u32 = 8;
/// The pause between one client's requests, which makes 4,000 a second in all.
const STEADY_PAUSE: Duration = Duration::from_millis(2);
pub(super) const BROWSER_HEADERS: [&str; 8] = [
    "user-agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "accept-encoding: gzip, deflate, br, zstd",
    "accept-language: en-US,en;q=0.5",
    "referer: https://shop.test/cart",
    "sec-fetch-dest: empty",
    "sec-fetch-mode: cors",
    "sec-fetch-site: same-origin",
];

#[derive(Clone, Copy)]
pub(super) enum Load<'a> {
    Http1 { path: &'a str, connections: u8 },
    Tls { path: &'a str, connections: u8, streams: u8, requests: Requests },
    Handshakes(&'a Identity),
}

/// What is sent over TLS. All but the first are HTTP/2.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Requests {
    Http1,
    Bare,
    BrowserGet,
    BrowserPost,
    /// It has the document that the firewall's benchmark writes.
    BrowserJson,
    Grpc,
}

pub(super) const SMALL: Load = Load::Http1 { path: "/small", connections: 64 };

pub(super) fn all_beside_peers(identity: &Identity) -> [(&'static str, Load<'_>); 8] {
    let tls =
        |path, connections, streams, requests| Load::Tls { path, connections, streams, requests };
    [
        ("HTTP/1.1, 1 KiB", SMALL),
        ("TLS and HTTP/1.1, 1 KiB", tls("/small", 64, 1, Requests::Http1)),
        ("TLS and HTTP/2, 1 KiB", tls("/small", 8, 16, Requests::Bare)),
        ("A browser's POST of 2 KiB", tls("/post", 64, 2, Requests::BrowserPost)),
        ("A unary gRPC call", tls(GRPC_PATH, 8, 16, Requests::Grpc)),
        ("HTTP/1.1, 1 MiB", Load::Http1 { path: "/large", connections: 16 }),
        ("TLS and HTTP/2, 1 MiB", tls("/large", 8, 2, Requests::Bare)),
        ("A TLS handshake and 1 KiB", Load::Handshakes(identity)),
    ]
}

impl Requests {
    /// The files are those that the origins have written.
    fn h2load_flags(self) -> String {
        let cookie = format!("cookie: theme=dark; session={}", "0123456789abcdef".repeat(20));
        let browser = BROWSER_HEADERS.into_iter().chain([cookie.as_str()]);
        let browser = String::from_iter(browser.map(|line| format!("-H '{line}' ")));
        match self {
            Self::Http1 => "--h1".into(),
            Self::Bare => String::new(),
            Self::BrowserGet => browser,
            Self::BrowserPost => format!("{browser} -H 'content-type: application/json' -d form"),
            Self::BrowserJson => {
                format!("{browser} -H 'content-type: application/json' -d order.json")
            }
            Self::Grpc => "-H 'content-type: application/grpc' -H 'te: trailers' -d message".into(),
        }
    }
}

impl Load<'_> {
    /// Returns how many requests were answered. It is an error if any failed.
    pub(super) fn run(self, proxy: &Proxy) -> Result<f64> {
        match self {
            Self::Http1 { path, connections } => {
                wrk((NODE, proxy.port(false)).into(), HOST, path, connections)
            }
            Self::Tls { path, connections, streams, requests } => {
                let flags = requests.h2load_flags();
                let target =
                    format!("--connect-to={NODE}:{} 'https://{HOST}{path}'", proxy.port(true));
                let text = sh!("taskset -c 1 h2load -c{connections} -m{streams} -D1 \
                     --tls13-ciphers=TLS_AES_128_GCM_SHA256 {flags} {target}")?;
                let is_http2 = text.contains("protocol: h2");
                ensure!(
                    text.contains(" 0 failed") && is_http2 == (requests != Requests::Http1),
                    text
                );
                number_before(&text, " succeeded").context(text)
            }
            Self::Handshakes(identity) => {
                let began = Instant::now();
                let mut count = 0.0;
                while began.elapsed() < TURN {
                    ensure!(proxy.client(Some(identity)).get(HOST, "/small")?.status == 200);
                    count += 1.0;
                }
                Ok(count)
            }
        }
    }

    /// For each proxy, the median of its microseconds of CPU for a request.
    pub(super) fn costs(self, proxies: &[Proxy], rounds: usize) -> Result<Vec<f64>> {
        let turns = in_turns(proxies, rounds, |proxy| {
            Ok([cpu_cost(&proxy.process, || self.run(proxy)).context(proxy.name)?])
        })?;
        Ok(turns.into_iter().map(median).collect())
    }
}

/// Returns how many requests were answered. It is an error if any failed.
pub(super) fn wrk(address: SocketAddr, host: &str, path: &str, connections: u8) -> Result<f64> {
    let text =
        sh!("taskset -c 1 wrk -t1 -c{connections} -d1s -H 'Host: {host}' http://{address}{path}")?;
    ensure!(!text.contains("Non-2xx") && !text.contains("Socket errors"), text);
    number_before(&text, " requests in").context(text)
}

fn number_before(text: &str, word: &str) -> Option<f64> {
    text.split_once(word)?.0.split_whitespace().last()?.parse().ok()
}

/// Microseconds of CPU for each request of a load, which returns their number.
pub(super) fn cpu_cost(process: &Process, load: impl FnOnce() -> Result<f64>) -> Result<f64> {
    let before = process.cpu_time()?;
    let answered = load()?;
    Ok((process.cpu_time()? - before).as_secs_f64() * 1e6 / answered)
}

/// All the samples of each. Taking turns treats them alike on a machine whose speed drifts.
pub(super) fn in_turns<T, S: IntoIterator<Item = f64>>(
    all: &[T],
    rounds: usize,
    sample: impl Fn(&T) -> Result<S>,
) -> Result<Vec<Vec<f64>>> {
    let mut samples = vec![Vec::new(); all.len()];
    for _ in 0..rounds {
        for (one, own) in all.iter().zip(&mut samples) {
            own.extend(sample(one)?);
        }
    }
    Ok(samples)
}

/// Milliseconds from when each request was due, so that a stall counts for all that it holds up.
pub(super) fn steady_latencies(proxy: &Proxy) -> Result<Vec<f64>> {
    let start = Instant::now() + Duration::from_millis(50);
    let send = |index: u32| {
        let mut client = proxy.client(None);
        let mut latencies = Vec::new();
        client.get(HOST, "/small")?;
        let times = (0..).map(|count| STEADY_PAUSE * index / STEADY_CLIENTS + STEADY_PAUSE * count);
        for due in times.take_while(|time| *time < TURN).map(|time| start + time) {
            sleep(due.saturating_duration_since(Instant::now()));
            ensure!(client.get(HOST, "/small")?.status == 200);
            latencies.push(due.elapsed().as_secs_f64() * 1e3);
        }
        Ok(latencies)
    };
    thread::scope(|scope| {
        let clients =
            Vec::from_iter((0..STEADY_CLIENTS).map(|index| scope.spawn(move || send(index))));
        let all = clients
            .into_iter()
            .map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?);
        Ok(all.collect::<Result<Vec<_>>>()?.concat())
    })
}
