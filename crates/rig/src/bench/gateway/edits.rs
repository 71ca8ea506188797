//! Requests to routes that are being edited.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::controllers::Class;
use super::routes::{Layout, path};
use super::{NAMESPACE, time_until};
use crate::cluster::{Cluster, service};

/// So many routes take the load, each from one client with GETs and one with POSTs.
const ROUTES: usize = 4;
const LENGTH: Duration = Duration::from_secs(8);
const PAUSE: Duration = Duration::from_millis(2);
/// The routes switch between two Services that no other route has, so each edit removes a backend.
const BACKENDS: [(&str, &str); 2] = [("blue", "10.245.0.3"), ("green", "10.245.0.4")];

pub(super) struct Outcome {
    pub(super) sent: u64,
    pub(super) failed: u64,
    /// Only those that were seen to take effect.
    pub(super) edits: usize,
}

pub(super) fn under_load(cluster: &Cluster, class: Class, layout: Layout) -> Result<Outcome> {
    for (name, pod) in BACKENDS {
        cluster.apply(&service(NAMESPACE, name, &[pod]))?;
    }
    let sent = AtomicU64::new(0);
    let failed = AtomicU64::new(0);
    let is_over = AtomicBool::new(false);
    let send = |index, is_post| {
        let mut client = class.client();
        let host = layout.host(index);
        let path = path(index);
        while !is_over.load(Relaxed) {
            sent.fetch_add(1, Relaxed);
            let response = if is_post {
                client.post(&host, &path, "keep-alive")
            } else {
                client.get(&host, &path)
            };
            let status = response.map(|response| response.status);
            if !matches!(status, Ok(200)) && failed.fetch_add(1, Relaxed) < 3 {
                let method = if is_post { "POST" } else { "GET" };
                eprintln!("{}: {method} {host}{path}: {status:?}", class.name());
            }
            sleep(PAUSE);
        }
    };
    let edits = thread::scope(|scope| {
        for index in 0..ROUTES {
            scope.spawn(move || send(index, false));
            scope.spawn(move || send(index, true));
        }
        let edits = keep_editing(cluster, class, layout);
        is_over.store(true, Relaxed);
        edits
    })?;
    Ok(Outcome { sent: sent.into_inner(), failed: failed.into_inner(), edits })
}

/// Changes the backend and a header of all the routes, and again as soon as that shows.
fn keep_editing(cluster: &Cluster, class: Class, layout: Layout) -> Result<usize> {
    let began = Instant::now();
    let mut client = class.client();
    let mut edits = 0;
    for (service, pod) in BACKENDS.into_iter().cycle().take_while(|_| began.elapsed() < LENGTH) {
        let header = json!({"set": [{"name": "edit", "value": edits.to_string()}]});
        let edited = |index| {
            let mut route = layout.route(class, index, service);
            route["spec"]["rules"][0]["filters"] =
                json!([{"type": "RequestHeaderModifier", "requestHeaderModifier": header}]);
            route
        };
        cluster.apply(&Vec::from_iter((0..ROUTES).map(edited)))?;
        for index in 0..ROUTES {
            let has_switched = || {
                let response = client.get(&layout.host(index), &path(index));
                Ok(response.is_ok_and(|response| response.body == pod))
            };
            if time_until(LENGTH, PAUSE, has_switched)?.is_none() {
                return Ok(edits);
            }
            edits += 1;
        }
    }
    Ok(edits)
}
