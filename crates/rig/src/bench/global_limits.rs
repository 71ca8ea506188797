//! How well replicas keep to one limit, and what they send each other for that.

use std::fs;
use std::net::SocketAddr;
use std::ops::Range;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::proxies::{ORIGIN, annotate, settings};
use crate::client::{Client, HOST};
use crate::cluster::{ingress, object, service};
use crate::process::Process;
use crate::shell::{sh, until};

/// Requests a second. Five times as many are sent.
const LIMIT: u32 = 200;
const WARM_UP: Duration = Duration::from_secs(2);
const TIME: Duration = Duration::from_secs(10);
const PORT: u16 = 1061;
const PEER_PORT: u16 = 10247;

/// What happens halfway.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    /// The busiest is killed, and its load goes to the next.
    Kill,
    /// Another starts, and takes the busiest's load.
    Add,
}

pub(super) fn measure() -> Result<()> {
    sh!("iptables -A INPUT -p udp --dport {PEER_PORT}")?;
    println!(
        "\n| Replicas | Window | Admitted, to the limit | In the worst second | Each sends, KiB/s |\n|---|---|---|---|---|"
    );
    let uneven = [7, 2, 1];
    run("3", &uneven, 1, Change::None)?;
    run("3", &uneven, 5, Change::None)?;
    run("3, and one is killed", &uneven, 1, Change::Kill)?;
    run("3, and one is added", &uneven, 1, Change::Add)?;
    run("20", &[1; 20], 1, Change::None)?;
    run("20", &[1; 20], 5, Change::None)
}

/// Each replica gets its `shares` of the load.
fn run(title: &str, shares: &[u32], window: u32, change: Change) -> Result<()> {
    let count = shares.len();
    write_objects(count, window)?;
    let mut replicas = (0..count).map(start).collect::<Result<Vec<_>>>()?;
    // The first window admits all of the limit at once, so it is not measured.
    let began = Instant::now();
    let measured = began + WARM_UP * window;
    let halfway = measured + TIME / 2;
    let total: u32 = shares.iter().sum();
    let (admitted, bytes) = thread::scope(|scope| {
        let clients = Vec::from_iter(shares.iter().enumerate().map(|(index, share)| {
            let successor = match change {
                Change::Kill if index == 0 => 1,
                Change::Add if index == 0 => count,
                _ => index,
            };
            let pause = Duration::from_secs(1) * total / (5 * LIMIT * share);
            scope.spawn(move || send([index, successor], pause, began..measured + TIME, halfway))
        }));
        sleep(measured - Instant::now());
        sh!("iptables -Z INPUT")?;
        sleep(halfway - Instant::now());
        match change {
            Change::None => {}
            Change::Kill => drop(replicas.remove(0)),
            Change::Add => {
                write_objects(count + 1, window)?;
                replicas.push(start(count)?);
            }
        }
        let times =
            clients.into_iter().map(|it| it.join().map_err(|_| anyhow!("a client panicked")));
        let admitted = times.collect::<Result<Vec<_>>>()?.concat();
        let counters = sh!("iptables -nvxL INPUT 1")?;
        let bytes: f64 = counters.split_whitespace().nth(1).context(counters.clone())?.parse()?;
        anyhow::Ok((admitted, bytes))
    })?;
    let in_second = |second| {
        let from = measured + Duration::from_secs(second);
        let within =
            admitted.iter().filter(|at| (from..from + Duration::from_secs(1)).contains(*at));
        within.count() as f64 / f64::from(LIMIT)
    };
    let ratios = Vec::from_iter((0..TIME.as_secs()).map(in_second));
    let mean = ratios.iter().sum::<f64>() / TIME.as_secs_f64();
    let worst =
        ratios.iter().max_by(|one, other| (*one - 1.0).abs().total_cmp(&(*other - 1.0).abs()));
    let traffic = bytes / 1024.0 / TIME.as_secs_f64() / count as f64;
    println!(
        "| {title} | {window} s | {mean:.2} | {:.2} | {traffic:.1} |",
        worst.unwrap_or(&f64::NAN)
    );
    Ok(())
}

/// When each request was admitted. From `halfway` on the second replica gets them, if it is up.
fn send(
    replicas: [usize; 2],
    pause: Duration,
    time: Range<Instant>,
    halfway: Instant,
) -> Vec<Instant> {
    let [mut first, mut second] = replicas.map(|index| Client::new(address(index), None));
    let mut admitted = Vec::new();
    for due in (0..).map(|count| time.start + pause * count).take_while(|due| *due < time.end) {
        sleep(due.saturating_duration_since(Instant::now()));
        let moved = if due >= halfway { second.get(HOST, "/small").ok() } else { None };
        if moved.or_else(|| first.get(HOST, "/small").ok()).is_some_and(|it| it.status == 200) {
            admitted.push(Instant::now());
        }
    }
    admitted
}

fn address(index: usize) -> SocketAddr {
    ([10, 246, 0, index as u8 + 1], PORT).into()
}

fn write_objects(replicas: usize, window: u32) -> Result<()> {
    let limit = [
        ("global-rate-limit", &*(LIMIT * window).to_string()),
        ("global-rate-limit-window", &*format!("{window}s")),
    ];
    let addresses = Vec::from_iter((0..replicas).map(|index| address(index).ip().to_string()));
    let key = json!({"stringData": {"key": "of the benchmark's replicas"}});
    let mut objects = vec![
        annotate(ingress("one", HOST, "web", &["/".into()]), &limit),
        settings("one", "settings", 1, false),
        object("v1", "Secret", "one", "peers", key),
    ];
    objects.extend(service("one", "web", &[ORIGIN]));
    objects.extend(service("one", "peers", &Vec::from_iter(addresses.iter().map(String::as_str))));
    Ok(fs::write(
        "replicas.json",
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )?)
}

fn start(index: usize) -> Result<Process> {
    let line = format!(
        "narthex serve -f replicas.json --configmap=one/settings --peer-service=one/peers --peer-secret=one/peers \
         --listen={} --http-port={PORT} --status-port=0",
        address(index).ip()
    );
    let process = Process::start(&format!("replica-{index}"), &line)?;
    let status = || Client::new(address(index), None).get("other.test", "/").map(|it| it.status);
    until("the replica serves", status, |status| *status == 404)?;
    Ok(process)
}
