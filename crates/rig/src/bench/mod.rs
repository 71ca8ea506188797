//! Speed and memory. Every ratio is between two things that took turns in one run.

mod cache;
mod chart;
mod firewall;
mod gateway;
mod global_limits;
mod http3;
mod loads;
mod peers;
mod proxies;
mod replay;
mod scale;
mod slow_clients;
mod training;
mod variants;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub(crate) use self::training::run as train;
use crate::client::Identity;
use crate::shell::ensure_isolated;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// All of them if none is named
    parts: Vec<Part>,
    /// Holds the chart, and the objects of scale from one run to the next
    #[arg(long)]
    output: PathBuf,
    /// How many turns each proxy gets at each load
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    #[command(flatten)]
    gateway: gateway::Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// CPU and latency beside nginx, HAProxy and Traefik
    Peers,
    /// What logs, metrics, many routes and a second worker cost
    Variants,
    /// Memory for idle connections
    Idle,
    /// Memory for clients that have stopped sending or reading, beside nginx
    Slow,
    /// Restarts, memory and changes with 1,000 and 10,000 Ingresses
    Scale,
    /// Changes, memory and CPU with 5,000 HTTPRoutes, beside Traefik
    Gateway,
    /// How fast `check --log` reads
    Replay,
    /// CPU and memory with the OWASP Core Rule Set, beside libmodsecurity
    Firewall,
    /// CPU for hits in the response cache, beside nginx
    Cache,
    /// CPU for requests over HTTP/3, beside nginx
    Http3,
    /// How well replicas keep to a limit together, and what they send each other
    Limits,
}

pub(crate) fn run(Arguments { parts, output, rounds, gateway }: Arguments) -> Result<()> {
    ensure_isolated()?;
    let is_chosen = |part| parts.is_empty() || parts.contains(&part);
    ensure!(
        !(gateway.without_traefik && is_chosen(Part::Peers)),
        "peers needs Traefik. Name the parts to run, as in: gateway --without-traefik"
    );
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    std::fs::create_dir_all(&output)?;
    let output = output.canonicalize()?;
    let folder = tempfile::tempdir()?;
    let identity = &Identity::new()?;
    std::env::set_current_dir(&folder)?;
    let _origins = proxies::origins(identity)?;
    if is_chosen(Part::Peers) {
        std::fs::write(
            output.join("benchmark.svg"),
            chart::draw(&peers::compare(identity, rounds)?),
        )?;
    }
    if is_chosen(Part::Variants) {
        variants::compare(identity, rounds)?;
    }
    if is_chosen(Part::Idle) {
        variants::idle_connections(identity)?;
    }
    if is_chosen(Part::Slow) {
        slow_clients::compare(identity)?;
    }
    if is_chosen(Part::Scale) {
        scale::measure(identity, &output.join("etcd"), rounds)?;
    }
    if is_chosen(Part::Gateway) {
        gateway::measure(identity, &gateway, rounds)?;
    }
    if is_chosen(Part::Replay) {
        replay::measure()?;
    }
    if is_chosen(Part::Firewall) {
        firewall::compare(identity, rounds)?;
    }
    if is_chosen(Part::Cache) {
        cache::compare(identity, rounds)?;
    }
    if is_chosen(Part::Http3) {
        http3::compare(identity, rounds)?;
    }
    if is_chosen(Part::Limits) {
        global_limits::measure()?;
    }
    Ok(())
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

fn median(values: Vec<f64>) -> f64 {
    quantile(values, 0.5)
}
