//! What a proxy has seen go wrong. It knows no dialect, so the compiler puts it into words.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use crate::{BackendHealth, BackendId, Bind, Diagnosis, Origin, Protocol};

/// What one replica's traffic and health checks show.
#[derive(Clone, Default)]
pub struct Observed {
    pub health: HealthByBackend,
    pub incidents: Vec<Incident>,
    pub mismatches: Vec<ProxyProtocolMismatch>,
    pub unavailable_ports: Vec<UnavailablePort>,
    /// The ports of the current snapshot that are open, once the compiler has been asked.
    pub open_ports: BTreeSet<Bind>,
    /// All of that in words, once the compiler has been asked.
    pub diagnoses: BTreeSet<Diagnosis>,
}

/// One route, and one endpoint that it leads to.
#[derive(Clone, Debug)]
pub struct RouteEndpoint {
    pub origin: Origin,
    pub backend: BackendId,
    pub endpoint: SocketAddr,
    pub protocol: Protocol,
    pub tls: bool,
    /// The `Host` that the pod gets.
    pub host: String,
    /// The path under which it gets every request, unless that is `/` or the route rewrites it.
    pub prefix: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub route: RouteEndpoint,
    pub symptom: Symptom,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    Refused,
    /// Connecting timed out, or no route leads there.
    Unreachable,
    /// It took the request, and said nothing for this long.
    Silent(Duration),
    /// It speaks TLS and the route does not, or the reverse.
    OtherProtocol,
    /// It has nothing under the prefix, and something at `/`.
    OnlyRoot,
}

/// A peer that disagrees with its listener about the PROXY protocol.
#[derive(Clone, Copy, Debug)]
pub struct ProxyProtocolMismatch {
    pub bind: Bind,
    pub peer: IpAddr,
    pub sent_header: bool,
}

/// A listener whose socket cannot be opened. The proxy keeps trying.
#[derive(Clone, Debug, PartialEq)]
pub struct UnavailablePort {
    pub bind: Bind,
    /// What the kernel said.
    pub error: std::io::ErrorKind,
}

impl Origin {
    /// Its path, if that is a plain one below the root.
    pub fn prefix(&self) -> Option<&str> {
        let bare = self.path.trim_end_matches('*');
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.~".contains(c);
        if bare.len() > 1 && bare.starts_with('/') && bare.chars().all(is_plain) {
            Some(bare)
        } else {
            None
        }
    }
}

pub type HealthByBackend = imbl::HashMap<BackendId, Arc<BackendHealth>>;
