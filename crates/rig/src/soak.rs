//! Mixed traffic while routes change and pods and the API server fail. Every answer must be right,
//! and memory and descriptors must level off.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use rustix::process::Signal;
use serde_json::json;

use crate::client::{Client, HOST, Identity};
use crate::cluster::{Cluster, NODE, ingress, namespace, object, secure, service};
use crate::process::Process;
use crate::shell::{ensure_isolated, sh, until};

const PAUSE: Duration = Duration::from_millis(40);
const UPLOAD: usize = 300_000;
/// The first two fail in turn. The third is steady, and takes what cannot be sent twice.
const PODS: [&str; 3] = ["10.245.0.1", "10.245.0.2", "10.245.0.3"];
/// The run is judged by the second of so many parts against the last.
const PARTS: usize = 6;

static REQUESTS: AtomicU64 = AtomicU64::new(0);
static WRONG: AtomicU64 = AtomicU64::new(0);

pub(crate) fn run(length: Duration) -> Result<()> {
    ensure_isolated()?;
    let folder = tempfile::tempdir()?;
    let identity = &Identity::new()?;
    std::env::set_current_dir(&folder)?;
    let mut cluster = Cluster::start(identity, Path::new("etcd"))?;
    let mut pods = [pod(0)?, pod(1)?, pod(2)?];
    set_up(&cluster, identity)?;
    let flags = "--configmap=shop/settings --enable-metrics --publish-status-address=192.0.2.1";
    let narthex = Process::start(
        "narthex",
        &format!("env POD_NAMESPACE=shop narthex --kubeconfig=kubeconfig {flags}"),
    )?;
    until(
        "it serves",
        || Ok(Client::new((NODE, 80).into(), None).get(HOST, "/steady")?.status),
        |status| *status == 200,
    )?;

    let end = Instant::now() + length;
    let samples = thread::scope(|scope| {
        for kind in 0..6 {
            scope.spawn(move || send(kind, identity, end));
        }
        let sampler = scope.spawn(|| {
            let sample = || {
                sleep(length / 120);
                // As Prometheus would. It is a scrape that drops the series of a deleted Ingress.
                let scrape = Client::new((NODE, 10254).into(), None).get(HOST, "/metrics")?;
                ensure!(scrape.status == 200, "a scrape gave {}", scrape.status);
                anyhow::Ok([narthex.memory_mib()?, narthex.descriptors()? as f64])
            };
            let mut samples = Vec::new();
            while Instant::now() < end {
                samples.push(sample()?);
            }
            anyhow::Ok(samples)
        });
        disturb(&mut cluster, &mut pods, length, end)?;
        sampler.join().map_err(|_| anyhow!("the sampler panicked"))?
    })?;

    let mean = |part: usize, index: usize| {
        let part = &samples[part * samples.len() / PARTS..(part + 1) * samples.len() / PARTS];
        part.iter().map(|sample| sample[index]).sum::<f64>() / part.len() as f64
    };
    let [memory, descriptors] =
        [0, 1].map(|index| std::array::from_fn::<_, PARTS, _>(|part| mean(part, index)));
    println!("{} of {} answers were wrong", WRONG.load(Relaxed), REQUESTS.load(Relaxed));
    println!("In each sixth: {memory:.1?} MiB, {descriptors:.0?} descriptors");
    ensure!(
        WRONG.load(Relaxed) == 0 && sh!("grep -c panicked narthex.log || true")? == "0",
        "{}",
        sh!("grep -v HTTP/ narthex.log | tail")?
    );
    ensure!(
        memory[PARTS - 1] < memory[1] * 1.1 + 8.0 && descriptors[PARTS - 1] < descriptors[1] + 20.0,
        "it keeps growing"
    );
    Ok(())
}

fn pod(index: usize) -> Result<Process> {
    let name = if index == 2 { "steady" } else { "web" };
    let process = Process::start(
        "pod",
        &format!("env HOSTNAME={name} rig pod 8080 --address={}", PODS[index]),
    )?;
    until("the pod is up", || Ok(std::net::TcpStream::connect((PODS[index], 8080))?), |_| true)?;
    Ok(process)
}

fn set_up(cluster: &Cluster, identity: &Identity) -> Result<()> {
    let mut site = ingress("shop", HOST, "web", &["/".into()]);
    let secret = secure(&mut site, &identity.certificate, &identity.key);
    let beside = |name: &str, annotations| {
        let mut other = ingress("shop", HOST, "steady", &[format!("/{name}")]);
        other["metadata"]["name"] = json!(name);
        other["metadata"]["annotations"] = annotations;
        other
    };
    let guarded = beside(
        "guarded",
        json!({"nginx.ingress.kubernetes.io/whitelist-source-range": "192.0.2.0/24"}),
    );
    let settings = object(
        "v1",
        "ConfigMap",
        "shop",
        "settings",
        json!({"data": {"worker-processes": "2", "ssl-redirect": "false"}}),
    );
    cluster.apply(&[namespace("shop")])?;
    cluster.apply(
        &[service("shop", "web", &PODS[..2]), service("shop", "steady", &PODS[2..])].concat(),
    )?;
    cluster.apply(&[site, secret, beside("steady", json!({})), guarded, settings])
}

fn send(kind: u8, identity: &Identity, end: Instant) {
    let mut client = if kind.is_multiple_of(2) {
        Client::new((NODE, 80).into(), None)
    } else {
        Client::new((NODE, 443).into(), Some(identity))
    };
    for serial in (0..).take_while(|_| Instant::now() < end) {
        let head = |method, path, more: &str| {
            format!("{method} /{path}/{serial} HTTP/1.1\r\nHost: {HOST}\r\n{more}\r\n")
        };
        let mut ask = |request: String| {
            client
                .send(request.as_bytes())
                .map(|response| format!("{} {}", response.status, response.body))
        };
        let (answer, expected) = match (kind, serial % 10) {
            (5, _) => {
                let answer = sh!(
                    "curl -sSk --http2 -w ' h%{{http_version}}' --connect-to ::{NODE}: https://{HOST}/a/{serial} | sed 's/ bytes.* / /'; sleep 0.5"
                );
                (answer, format!("pod=web path=/a/{serial} h2"))
            }
            (_, 0) => (ask(head("GET", "guarded", "")), "403 ".into()),
            (_, 1) => {
                let request = head("POST", "steady", &format!("Content-Length: {UPLOAD}\r\n"))
                    + &"x".repeat(UPLOAD);
                (ask(request), format!("200 pod=steady path=/steady/{serial} bytes={UPLOAD} "))
            }
            _ => (
                ask(head("GET", "a", if kind < 3 { "" } else { "Connection: close\r\n" })),
                format!("200 pod=web path=/a/{serial} "),
            ),
        };
        REQUESTS.fetch_add(1, Relaxed);
        if !answer.as_ref().is_ok_and(|answer| answer.starts_with(&expected))
            && WRONG.fetch_add(1, Relaxed) < 10
        {
            eprintln!("expected {expected:?}, and got {answer:?}");
        }
        sleep(PAUSE);
    }
}

/// Each new Ingress has a name of its own, and is used, so that whatever is kept for one would add
/// up.
fn disturb(
    cluster: &mut Cluster,
    pods: &mut [Process; 3],
    length: Duration,
    end: Instant,
) -> Result<()> {
    let mut client = Client::new((NODE, 80).into(), None);
    let mut outage = Instant::now() + length / 12;
    for turn in (0..).take_while(|_| Instant::now() < end) {
        let host = format!("h{turn}.test");
        let objects = [
            &service("shop", &format!("s{turn}"), &PODS[2..])[..],
            &[ingress("shop", &host, &format!("s{turn}"), &["/".into()])],
        ]
        .concat();
        let mut becomes = |status| {
            until(
                &format!("{host} gives {status}"),
                || Ok(client.get(&host, "/")?.status),
                |seen| *seen == status,
            )
        };
        cluster.apply(&objects)?;
        becomes(200)?;
        objects.iter().rev().try_for_each(|object| cluster.delete(object))?;
        becomes(404)?;
        if turn % 4 == 0 {
            let index = turn / 4 % 2;
            pods[index].signal(Signal::KILL)?;
            sleep(Duration::from_millis(300));
            pods[index] = pod(index)?;
        }
        if Instant::now() > outage {
            cluster.api.signal(Signal::STOP)?;
            sleep(length / 120);
            cluster.api.signal(Signal::KILL)?;
            cluster.api = Cluster::start_api()?;
            cluster.wait_until_ready()?;
            outage = Instant::now() + length / 6;
        }
        sleep(Duration::from_millis(200));
    }
    Ok(())
}
