//! Loads of one second each.

use std::net::SocketAddr;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::median;
use super::proxies::Proxy;
use crate::client::{HOST, Identity};
use crate::cluster::NODE;
use crate::process::Process;
use crate::shell::sh;

const TURN: Duration = Duration::from_secs(1);
const STEADY_CLIENTS: u32 = 8;
/// The pause between one client's requests, which makes 4,000 a second in all.
const STEADY_PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub(super) enum Load<'a> {
    Http1 { path: &'a str, connections: u8 },
    Http2 { path: &'a str, streams: u8 },
    Handshakes(&'a Identity),
}

pub(super) const SMALL: Load = Load::Http1 { path: "/small", connections: 64 };

impl Load<'_> {
    /// Returns how many requests were answered. It is an error if any failed.
    pub(super) fn run(self, proxy: &Proxy) -> Result<f64> {
        match self {
            Self::Http1 { path, connections } => {
                wrk((NODE, proxy.port(false)).into(), HOST, path, connections)
            }
            Self::Http2 { path, streams } => {
                let target =
                    format!("--connect-to={NODE}:{} https://{HOST}{path}", proxy.port(true));
                let text = sh!(
                    "taskset -c 1 h2load -c8 -m{streams} -D1 --tls13-ciphers=TLS_AES_128_GCM_SHA256 {target}"
                )?;
                ensure!(text.contains(" 0 failed") && text.contains("protocol: h2"), text);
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
