//! One controller with many routes: how soon it follows them, and its memory.

use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::controllers::Class;
use super::edits::{Outcome, under_load};
use super::routes::{self, Layout, path, service_name};
use super::time_until;
use crate::bench::median;
use crate::cluster::Cluster;
use crate::process::Process;
use crate::shell::until;

/// How many routes are made at once, before `attachedRoutes` is timed.
const BURST: usize = 1_000;
/// How many are then made one by one, if the limit allows.
const NEW_ROUTES: usize = 36;
const LIMIT: Duration = Duration::from_secs(15);
/// For the routes' own statuses, which are not timed.
const SETTLE_LIMIT: Duration = Duration::from_secs(90);
const POLL_PAUSE: Duration = Duration::from_millis(20);
const REST: Duration = Duration::from_millis(150);

struct Run<'a> {
    cluster: &'a Cluster<'a>,
    class: Class,
    layout: Layout,
}

pub(super) fn print_heading(count: usize) {
    println!(
        "\n| {count} HTTPRoutes | Class | New route, median, ms | Worst, ms | `attachedRoutes`, s | Memory, MiB | Failed requests | Edits |"
    );
    println!("|---|---|---|---|---|---|---|---|");
}

pub(super) fn print_row(
    cluster: &Cluster,
    class: Class,
    layout: Layout,
    count: usize,
) -> Result<()> {
    cluster.create(&[class.gateway()])?;
    let process = class.start("0,1")?;
    let cells = Run { cluster, class, layout }.cells(&process, count)?;
    let cells = cells.unwrap_or_else(|| format!("{} | | | | |", too_late(SETTLE_LIMIT)));
    println!("| {} | {} | {cells} |", layout.title(), class.name());
    cluster.delete(&class.gateway())
}

fn too_late(limit: Duration) -> String {
    format!("not within {} s", limit.as_secs())
}

impl Run<'_> {
    /// There are none if the controller does not get through the routes.
    fn cells(&self, process: &Process, count: usize) -> Result<Option<String>> {
        self.create(0..1)?;
        until("the first route is accepted", || self.unaccepted(), Vec::is_empty)?;
        let before_burst = count - BURST.min(count / 2);
        self.create(1..before_burst)?;
        if !self.settles(before_burst)? {
            return Ok(None);
        }

        self.create(before_burst..count)?;
        let attached = match time_until(LIMIT, POLL_PAUSE, || self.has_attached(count))? {
            Some(time) => format!("{:.2}", time.as_secs_f64()),
            None => too_late(LIMIT),
        };
        if !self.settles(count)? {
            return Ok(None);
        }
        self.request_each(count)?;
        let memory = process.memory_mib()?;

        let delays = match self.new_routes(count)? {
            Some(all) => {
                let worst = all.iter().copied().fold(0.0, f64::max);
                format!("{:.1} | {worst:.1}", median(all))
            }
            None => format!("{} |", too_late(LIMIT)),
        };
        let Outcome { sent, failed, edits } = under_load(self.cluster, self.class, self.layout)?;
        Ok(Some(format!("{delays} | {attached} | {memory:.0} | {failed} of {sent} | {edits}")))
    }

    fn create(&self, indexes: Range<usize>) -> Result<()> {
        let route = |index| self.layout.route(self.class, index, &service_name(index));
        self.cluster.create(&Vec::from_iter(indexes.map(route)))
    }

    fn unaccepted(&self) -> Result<Vec<Value>> {
        let mut routes = routes::list(self.cluster)?;
        routes.retain(|route| {
            let mut conditions =
                route["status"]["parents"][0]["conditions"].as_array().into_iter().flatten();
            !conditions.any(|it| it["type"] == "Accepted" && it["status"] == "True")
        });
        Ok(routes)
    }

    /// Whether the Gateway comes to count all routes, and each to have its status.
    fn settles(&self, count: usize) -> Result<bool> {
        // Traefik writes five statuses a second, and takes up no change until it is through.
        if self.class == Class::Traefik {
            self.copy_first_status()?;
        }
        let is_settled = || Ok(self.has_attached(count)? && self.unaccepted()?.is_empty());
        Ok(time_until(SETTLE_LIMIT, Duration::from_secs(2), is_settled)?.is_some())
    }

    fn copy_first_status(&self) -> Result<()> {
        let first = self.cluster.get(&self.layout.route(self.class, 0, ""))?;
        let mut routes = self.unaccepted()?;
        for route in &mut routes {
            route["status"] = first["status"].clone();
        }
        self.cluster.update_statuses(&routes)
    }

    fn has_attached(&self, count: usize) -> Result<bool> {
        let gateway = self.cluster.get(&self.class.gateway())?;
        Ok(gateway["status"]["listeners"][0]["attachedRoutes"] == count)
    }

    /// What a route holds once it has been used then counts as memory too.
    fn request_each(&self, count: usize) -> Result<()> {
        let mut client = self.class.client();
        for index in 0..count {
            let status = || Ok(client.get(&self.layout.host(index), &path(index))?.status);
            until(&format!("route {index} serves"), status, |status| *status == 200)?;
        }
        Ok(())
    }

    /// For each new route, the milliseconds from the API server's answer until it is served.
    fn new_routes(&self, count: usize) -> Result<Option<Vec<f64>>> {
        let began = Instant::now();
        let mut client = self.class.client();
        let mut delays = Vec::new();
        for index in count..count + NEW_ROUTES {
            let host = self.layout.host(index);
            let path = path(index);
            sleep(REST);
            ensure!(client.get(&host, &path)?.status == 404, "{host}{path} is served too soon");
            self.cluster.create(&[self.layout.route(
                self.class,
                index,
                &service_name(index % count),
            )])?;
            let is_served = || Ok(client.get(&host, &path)?.status == 200);
            let Some(delay) = time_until(LIMIT, Duration::from_micros(500), is_served)? else {
                return Ok(None);
            };
            delays.push(delay.as_secs_f64() * 1e3);
            if began.elapsed() > LIMIT {
                break;
            }
        }
        Ok(Some(delays))
    }
}
