use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use crate::{Backend, BackendId, HeadLimits, Hosts, Origin, Settings};

/// All that the proxy serves at one moment.
///
/// Its large maps share their structure with earlier snapshots, so a change costs what it changes.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub listeners: BTreeMap<Bind, Listener>,
    /// Rules name backends and do not hold them, so pods come and go without touching a rule.
    /// A backend without endpoints is absent.
    pub backends: imbl::HashMap<BackendId, Arc<Backend>>,
}

/// Where a listener takes connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bind {
    /// `None` is every address, IPv4 and IPv6.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub is_udp: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Listener {
    /// Every connection begins with a header of the PROXY protocol.
    pub expects_proxy_header: bool,
    pub tls: bool,
    /// The port that clients are taken to have dialled.
    pub public_port: u16,
    pub hosts: Hosts,
    /// With this, it speaks no HTTP and has no hosts.
    pub stream: Option<Arc<Stream>>,
}

/// Bytes or datagrams that are passed on as they are.
#[derive(Debug)]
pub struct Stream {
    pub origin: Origin,
    pub backend: Backend,
    pub sends_proxy_header: bool,
}

impl Snapshot {
    /// What a head is read within. Its host is not known by then, so they are the widest of any.
    pub fn widest_head(&self, bind: &Bind) -> HeadLimits {
        let own =
            self.listeners.get(bind).into_iter().flat_map(|listener| listener.hosts.head_limits());
        own.fold(self.settings.client.head(), |widest, own| HeadLimits {
            max_line: widest.max_line.max(own.max_line),
            max_size: widest.max_size.max(own.max_size),
            ..widest
        })
    }
}

impl fmt::Display for Bind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let transport = if self.is_udp { "UDP " } else { "" };
        match self.address {
            Some(address) => write!(f, "{transport}{}", SocketAddr::new(address, self.port)),
            None => write!(f, "{transport}port {}", self.port),
        }
    }
}
