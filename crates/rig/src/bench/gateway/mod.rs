//! Gateway API: many HTTPRoutes, and what a request through one costs.

mod controllers;
mod cpu;
mod edits;
mod routes;
mod scale;

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::controllers::Class;
use self::routes::Layout;
use crate::client::Identity;
use crate::cluster::{Cluster, install_gateway_api, namespace};

const NAMESPACE: &str = "routes";
const KUBECTL: &str = "kubectl --kubeconfig=kubeconfig --cache-dir=kubectl";

#[derive(clap::Args)]
pub(super) struct Options {
    /// How many HTTPRoutes the gateway part makes
    #[arg(long, default_value_t = 5_000, value_parser = clap::value_parser!(u16).range(10..))]
    routes: u16,
    /// Put them at an address of their own, and not at that of the Ingresses
    #[arg(long)]
    own_address: bool,
    /// Leave Traefik out of the gateway part
    #[arg(long)]
    pub(super) without_traefik: bool,
}

pub(super) fn measure(identity: &Identity, options: &Options, rounds: usize) -> Result<()> {
    let cluster = &Cluster::start(identity, Path::new("gateway-etcd"))?;
    install_gateway_api(KUBECTL)?;
    cluster.create(&[namespace(NAMESPACE)])?;
    controllers::set_up(cluster)?;
    cpu::compare(cluster, options.without_traefik, rounds)?;

    let count = options.routes.into();
    cluster.create(&routes::services(count))?;
    let mut classes = vec![if options.own_address { Class::Own } else { Class::Shared }];
    if !options.without_traefik {
        classes.push(Class::Traefik);
    }
    scale::print_heading(count);
    for layout in [Layout::ManyHosts, Layout::OneHost] {
        for &class in &classes {
            routes::delete_all(cluster)?;
            scale::print_row(cluster, class, layout, count)?;
        }
    }
    Ok(())
}

/// How long it took until something held, or `None` if it did not within the limit.
fn time_until(
    limit: Duration,
    pause: Duration,
    mut holds: impl FnMut() -> Result<bool>,
) -> Result<Option<Duration>> {
    let began = Instant::now();
    while !holds()? {
        if began.elapsed() > limit {
            return Ok(None);
        }
        sleep(pause);
    }
    Ok(Some(began.elapsed()))
}
