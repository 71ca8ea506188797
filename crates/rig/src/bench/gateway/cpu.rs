//! A request through a route, beside one through an Ingress of the same process.

use anyhow::{Context, Result};

use super::NAMESPACE;
use super::controllers::Class;
use crate::bench::loads::{cpu_cost, in_turns, wrk};
use crate::bench::median;
use crate::bench::proxies::ORIGIN;
use crate::cluster::{Cluster, http_route, ingress, service};
use crate::shell::until;

const INGRESS_HOST: &str = "first.test";
const ROUTE_HOST: &str = "other.test";
const CONNECTIONS: u8 = 64;

pub(super) fn compare(cluster: &Cluster, without_traefik: bool, rounds: usize) -> Result<()> {
    let narthex = Class::Own.start("0")?;
    let traefik = if without_traefik { None } else { Some(Class::Traefik.start("0")?) };
    let mut ways = vec![
        ("An Ingress", &narthex, Class::Shared, INGRESS_HOST),
        ("A route on the shared address", &narthex, Class::Shared, ROUTE_HOST),
        ("A route at its own address", &narthex, Class::Own, ROUTE_HOST),
    ];
    if let Some(traefik) = &traefik {
        ways.push(("A route of Traefik's", traefik, Class::Traefik, ROUTE_HOST));
    }

    let mut objects = vec![ingress(NAMESPACE, INGRESS_HOST, "web", &["/".into()])];
    objects.extend(service(NAMESPACE, "web", &[ORIGIN]));
    for class in [Class::Shared, Class::Own, Class::Traefik] {
        objects.push(http_route(&class.gateway(), class.name(), ROUTE_HOST, "/", "web"));
        objects.push(class.gateway());
    }
    cluster.create(&objects)?;
    for (title, _, class, host) in &ways {
        let status = || Ok(class.client().get(host, "/small")?.status);
        until("it serves", status, |status| *status == 200).context(*title)?;
    }

    let turns = in_turns(&ways, rounds, |(title, process, class, host)| {
        let load = || wrk(class.address(), host, "/small", CONNECTIONS);
        Ok([cpu_cost(process, load).context(*title)?])
    })?;
    let costs = Vec::from_iter(turns.into_iter().map(median));
    println!("\n| A request through | CPU, µs | Ratio to the Ingress |\n|---|---|---|");
    for ((title, ..), cost) in ways.iter().zip(&costs) {
        println!("| {title} | {cost:.1} | {:.2} |", cost / costs[0]);
    }
    cluster.delete_all(&objects)
}
