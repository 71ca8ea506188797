//! Health checks: what is asked of whom, and what follows from the answers.

mod backend;
mod diagnose;

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

pub use self::backend::{BackendHealth, Health, State};
use crate::{FieldPath, ObjectName, Subject};

/// How a backend's endpoints are looked after.
#[derive(Debug)]
pub struct Checks {
    pub check: HealthCheck,
    /// One for each endpoint, in their order.
    pub targets: Vec<Target>,
    /// The pods that the targets pass requests on to. Checking them steers no traffic.
    pub hidden: Option<(HealthCheck, Vec<Target>)>,
    pub policy: TargetPolicy,
    /// Whom to tell of a failure, and under which field.
    pub owners: Vec<(Subject, FieldPath)>,
    /// How an owner changes the check, and how one has the hidden pods checked in earnest.
    pub how_to_adjust: &'static str,
    pub how_to_uncover: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HealthCheck {
    pub probe: Probe,
    pub tls: bool,
    pub sends_proxy_header: bool,
    pub interval: Duration,
    pub timeout: Duration,
    /// Passes in a row that bring an unhealthy target back. A new one needs only one.
    pub healthy_after: u32,
    pub unhealthy_after: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Connect,
    Request { protocol: ProbeProtocol, path: String, user_agent: &'static str, passing: Codes },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProbeProtocol {
    Http1,
    Http2,
    /// The code is then the `grpc-status`.
    Grpc,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Codes(pub Vec<RangeInclusive<u16>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub address: SocketAddr,
    pub check_port: u16,
    /// Its pod or node.
    pub name: Option<ObjectName>,
    /// While any that is near is healthy, only those get traffic.
    pub is_near: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetPolicy {
    /// With none healthy, or fewer than either of these, all get traffic.
    pub least_healthy: usize,
    pub least_healthy_percent: usize,
    /// How long a target's share takes to rise, once it has turned healthy.
    pub slow_start: Option<Duration>,
    /// How long requests and connections to a removed target may go on.
    pub drain_limit: Option<Duration>,
    /// Whether connections to a target end when it turns unhealthy.
    pub cuts_unhealthy: bool,
}

impl Codes {
    pub fn contains(&self, code: u16) -> bool {
        self.0.iter().any(|range| range.contains(&code))
    }
}

impl std::fmt::Display for Codes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = |range: &RangeInclusive<u16>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(text)).join(","))
    }
}

impl Target {
    pub fn check_address(&self) -> SocketAddr {
        SocketAddr::new(self.address.ip(), self.check_port)
    }
}
