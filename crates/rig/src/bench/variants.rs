//! narthex beside itself.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::loads::SMALL;
use super::proxies::{ORIGIN, Proxy, controller, narthex, settings, site, with_features};
use crate::client::{HOST, Identity};
use crate::cluster::{Cluster, ingress, namespace, service};

const IDLE_CONNECTIONS: usize = 5_000;

pub(super) fn compare(identity: &Identity, rounds: usize) -> Result<()> {
    let root = ["/".to_owned()];
    let hosts = (1..10_000).map(|index| ingress("one", &format!("h{index}.test"), "web", &root));
    let paths =
        Vec::from_iter((1..1_000).map(|index| format!("/section-{index}")).chain(root.clone()));
    println!("\n| CPU for a request with | Ratio |\n|---|---|");
    report(
        rounds,
        &[
            narthex("One route", 1011, site(identity, &root), 1)?,
            narthex("10,000 hosts", 1012, hosts.chain(site(identity, &root)).collect(), 1)?,
            narthex("1,000 paths on one host", 1013, site(identity, &paths), 1)?,
            narthex("Two workers", 1014, site(identity, &root), 2)?,
        ],
    )?;

    let cluster = Cluster::start(identity, Path::new("etcd"))?;
    cluster.apply(&[namespace("one"), namespace("two")])?;
    cluster.apply(&service("two", "web", &[ORIGIN]))?;
    cluster.apply(&[
        with_features(ingress("two", HOST, "web", &root)),
        settings("two", "loud", 1, true),
    ])?;
    cluster.apply(
        &[
            site(identity, &root),
            vec![settings("one", "quiet", 1, false), settings("one", "loud", 1, true)],
        ]
        .concat(),
    )?;
    let start = |name, port, namespace, flags| {
        Proxy::start(name, port, &format!("taskset -c 0 {}", controller(port, namespace, flags)))
    };
    report(
        rounds,
        &[
            start("Neither", 1015, "one", "--configmap=one/quiet")?,
            start(
                "The access log and metrics",
                1016,
                "one",
                "--configmap=one/loud --enable-metrics",
            )?,
            start(
                "Those, a rewrite, CORS and an allow list",
                1017,
                "two",
                "--configmap=two/loud --enable-metrics",
            )?,
        ],
    )
}

/// The first is what the others are held against.
fn report(rounds: usize, all: &[Proxy]) -> Result<()> {
    let costs = SMALL.costs(all, rounds)?;
    for (proxy, cost) in all.iter().zip(&costs).skip(1) {
        println!("| {} | {:.2} |", proxy.name, cost / costs[0]);
    }
    Ok(())
}

pub(super) fn idle_connections(identity: &Identity) -> Result<()> {
    println!("\n| Each of 5,000 idle connections | KiB |\n|---|---|");
    for (title, tls) in [("Plain", None), ("TLS", Some(identity))] {
        let proxy = narthex("narthex", 1021, site(identity, &["/".into()]), 1)?;
        let before = proxy.process.memory_mib()?;
        let mut clients = Vec::from_iter((0..IDLE_CONNECTIONS).map(|_| proxy.client(tls)));
        for client in &mut clients {
            ensure!(client.get(HOST, "/small")?.status == 200);
        }
        sleep(Duration::from_secs(1));
        println!(
            "| {title} | {:.1} |",
            (proxy.process.memory_mib()? - before) * 1024.0 / IDLE_CONNECTIONS as f64
        );
        ensure!(clients[0].get(HOST, "/small")?.status == 200, "the connections were not kept");
    }
    Ok(())
}
