use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use crate::{Backend, BackendId, Hosts, Settings};

/// All that the proxy serves at one moment.
///
/// Its large maps share their structure with earlier snapshots, so a change costs what it changes.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub listeners: BTreeMap<Bind, Listener>,
    /// Rules name backends and do not hold them, so pods come and go without touching a rule.
    pub backends: imbl::HashMap<BackendId, Arc<Backend>>,
}

/// Where a listener takes connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bind {
    /// `None` is every address, IPv4 and IPv6.
    pub address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Debug)]
pub struct Listener {
    pub tls: bool,
    /// The port that clients are taken to have dialled.
    pub public_port: u16,
    pub hosts: Hosts,
}

impl fmt::Display for Bind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => SocketAddr::new(address, self.port).fmt(f),
            None => write!(f, "port {}", self.port),
        }
    }
}
