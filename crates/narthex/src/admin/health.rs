//! The health port, which answers the kubelet's probes and Prometheus's scrapes.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Request, StatusCode};
use hyper::body::Incoming;

use super::Metrics;
use super::server::{self, plain_text};

/// Whether this replica should be sent traffic.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub(crate) fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }
}

/// Without an address it listens on all: IPv6 takes IPv4 too, where the machine has it.
pub(crate) fn start(
    address: Option<IpAddr>,
    port: u16,
    path: String,
    metrics: Arc<Metrics>,
) -> io::Result<Readiness> {
    let addresses = match address {
        Some(address) => vec![(address, port).into()],
        None => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
    };
    let readiness = Readiness::default();
    let is_ready = readiness.0.clone();
    server::spawn("admin", &addresses, move |request: Request<Incoming>| {
        if request.uri().path() == "/metrics" {
            metrics.clone().scrape(request.headers())
        } else if request.uri().path() != path {
            plain_text(StatusCode::NOT_FOUND, "not found".into())
        } else if is_ready.load(Ordering::Relaxed) {
            plain_text(StatusCode::OK, "ok".into())
        } else {
            plain_text(StatusCode::INTERNAL_SERVER_ERROR, "not ready".into())
        }
    })?;
    Ok(readiness)
}
