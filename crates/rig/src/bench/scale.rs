//! Many Ingresses, each with a host, a Service and two pods, and every tenth with a certificate.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::loads::SMALL;
use super::median;
use super::proxies::{ORIGIN, Proxy, controller, settings};
use crate::client::{HOST, Identity};
use crate::cluster::{self, Cluster, ingress, object, secure, service};

const PODS: [&str; 2] = [ORIGIN, "10.245.0.2"];
const SERVE_TIMEOUT: Duration = Duration::from_secs(120);
const REST: Duration = Duration::from_millis(300);

pub(super) fn measure(identity: &Identity, data: &Path, rounds: usize) -> Result<()> {
    let cluster = &Cluster::start(identity, data)?;
    println!(
        "\n| Ingresses | Restart, s | Memory, MiB | New route, ms | Moved pod, ms | Throughput kept | With 8 workers and metrics, MiB |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (title, namespace, count, has_ballast) in [
        ("1,000", "few", 1_000, false),
        ("10,000", "many", 10_000, false),
        ("10,000, and as many unused Secrets of 50 KiB", "n10000", 10_000, true),
    ] {
        fill(cluster, namespace, count, has_ballast)?;
        let start = |flags: &str| {
            let began = Instant::now();
            let proxy = Proxy::spawn("narthex", 1031, &controller(1031, namespace, flags))?;
            delay(&proxy, "h0.test", |_| true)?;
            let took = began.elapsed();
            let mut client = proxy.client(None);
            for index in 0..count {
                ensure!(
                    client.get(&format!("h{index}.test"), "/who")?.status == 200,
                    "it was ready too soon"
                );
            }
            sleep(Duration::from_secs(5));
            anyhow::Ok((proxy.process.memory_mib()?, took.as_secs_f64(), proxy))
        };
        let (busy_memory, ..) = start(&format!("--configmap={namespace}/eight --enable-metrics"))?;
        let (memory, restart, proxy) = start(&format!("--configmap={namespace}/one"))?;
        let (route, pod) = changes(cluster, &proxy, namespace)?;
        let kept = churn(cluster, &proxy, namespace, rounds)?;
        println!(
            "| {title} | {restart:.1} | {memory:.0} | {route:.1} | {pod:.1} | {kept:.2} | {busy_memory:.0} |"
        );
    }
    Ok(())
}

pub(super) fn fill(
    cluster: &Cluster,
    namespace: &str,
    count: usize,
    has_ballast: bool,
) -> Result<()> {
    let last = [
        settings(namespace, "one", 1, false),
        settings(namespace, "eight", 8, false),
        ingress(namespace, HOST, "s0", &["/".into()]),
    ];
    if cluster.has(&last[0]) {
        return Ok(());
    }
    cluster.apply(&[cluster::namespace(namespace)])?;
    let mut objects = Vec::new();
    for index in 0..count {
        let name = format!("s{index}");
        let host = format!("h{index}.test");
        let mut site = ingress(namespace, &host, &name, &["/".into()]);
        if index % 10 == 0 {
            let made = rcgen::generate_simple_self_signed([host])?;
            objects.push(secure(&mut site, &made.cert.pem(), &made.signing_key.serialize_pem()));
        }
        objects.extend(service(namespace, &name, &PODS));
        objects.push(site);
        if has_ballast {
            let data = json!({"stringData": {"release": "x".repeat(50 << 10)}});
            objects.push(object("v1", "Secret", namespace, &name, data));
        }
    }
    cluster.apply(&objects)?;
    cluster.apply(&last)
}

/// Milliseconds from the API server's answer until a new route is served, and a moved pod.
fn changes(cluster: &Cluster, proxy: &Proxy, namespace: &str) -> Result<(f64, f64)> {
    let mut routes = Vec::new();
    let mut pods = Vec::new();
    for index in 0..9 {
        let host = format!("new{index}.test");
        let pod = format!("10.245.0.{}", 3 + index % 2);
        let new = [ingress(namespace, &host, "s0", &["/".into()])];
        cluster.apply(&new)?;
        routes.push(delay(proxy, &host, |_| true)?);
        cluster.delete(&new[0])?;
        sleep(REST);
        cluster.apply(&service(namespace, "s1", &[&pod])[1..])?;
        pods.push(delay(proxy, "h1.test", |answer| answer == pod)?);
        sleep(REST);
    }
    cluster.apply(&service(namespace, "s1", &PODS))?;
    Ok((median(routes), median(pods)))
}

/// The share of its throughput that it keeps while a route changes five times a second.
fn churn(cluster: &Cluster, proxy: &Proxy, namespace: &str, rounds: usize) -> Result<f64> {
    let mut site = [ingress(namespace, "h2.test", "s2", &["/".into()])];
    let mut size = 0;
    let mut round = || {
        let calm = SMALL.run(proxy)?;
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let load = scope.spawn(|| {
                let answered = SMALL.run(proxy);
                is_over.store(true, Relaxed);
                answered
            });
            while !is_over.load(Relaxed) {
                size += 1;
                site[0]["metadata"]["annotations"] =
                    json!({"nginx.ingress.kubernetes.io/proxy-body-size": format!("{size}m")});
                cluster.apply(&site)?;
                sleep(Duration::from_millis(200));
            }
            anyhow::Ok(load.join().map_err(|_| anyhow::anyhow!("the load panicked"))?? / calm)
        })
    };
    Ok(median((0..rounds).map(|_| round()).collect::<Result<_>>()?))
}

fn delay(proxy: &Proxy, host: &str, is_expected: impl Fn(&str) -> bool) -> Result<f64> {
    let began = Instant::now();
    let mut client = proxy.client(None);
    while !client
        .get(host, "/who")
        .is_ok_and(|response| response.status == 200 && is_expected(&response.body))
    {
        ensure!(began.elapsed() < SERVE_TIMEOUT, "{host} is not served as it should be");
        sleep(Duration::from_micros(500));
    }
    Ok(began.elapsed().as_secs_f64() * 1e3)
}
