//! narthex beside other proxies.

use anyhow::{Context, Result};

use super::chart::Row;
use super::loads::{all_beside_peers, in_turns, steady_latencies};
use super::{proxies, quantile};
use crate::client::Identity;
use crate::shell::sh;

pub(super) fn compare(identity: &Identity, rounds: usize) -> Result<Vec<Row>> {
    let narthex = proxies::narthex("narthex", 1001, proxies::site(identity, &["/".into()]), 1)?;
    let all = [narthex, proxies::nginx(1002)?, proxies::haproxy(1003)?, proxies::traefik(1004)?];
    sh!("taskset -pc 1 {}", std::process::id())?;
    println!(
        "| CPU for a request, in µs | narthex | nginx | HAProxy | Traefik | Ratio to the best peer |\n|---|---|---|---|---|---|"
    );
    let mut rows = Vec::new();
    for (title, load) in all_beside_peers(identity) {
        let costs = load.costs(&all, rounds)?;
        let best = costs[1..].iter().copied().fold(f64::MAX, f64::min);
        println!("| {title} | {} {:.2} |", cells(costs.iter().copied(), 1), costs[0] / best);
        rows.push(Row {
            title,
            bars: all.iter().zip(costs).map(|(proxy, cost)| (proxy.name, cost / best)).collect(),
        });
    }

    println!(
        "\n| Latency at 4,000 requests a second, in ms | narthex | nginx | HAProxy | Traefik |\n|---|---|---|---|---|"
    );
    let latencies = in_turns(&all, rounds, |proxy| steady_latencies(proxy).context(proxy.name))?;
    for (title, share) in [("Median", 0.5), ("90%", 0.9), ("99%", 0.99)] {
        println!(
            "| {title} | {}",
            cells(latencies.iter().map(|all| quantile(all.clone(), share)), 2)
        );
    }
    sh!("taskset -pc 0,1 {}", std::process::id())?;
    Ok(rows)
}

fn cells(values: impl Iterator<Item = f64>, digits: usize) -> String {
    Vec::from_iter(values.map(|value| format!("{value:.digits$} |"))).join(" ")
}
