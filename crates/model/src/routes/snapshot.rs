use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ipnet::IpNet;

use super::{Domain, DomainContent, HostnameMap};
use crate::{
    Backend, BackendId, BackendState, Checks, HeadLimits, HostCertificate, Hosts, Settings,
    SharedMap, Sharing, Stream,
};

/// All that the proxy serves at one moment.
///
/// Its large maps share their structure with earlier snapshots, so a change costs what it changes.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub listeners: BTreeMap<Bind, Listener>,
    /// Rules name backends and do not hold them, so pods come and go without touching a rule.
    /// A backend without endpoints is absent.
    pub backends: SharedMap<BackendId, Arc<Backend>>,
    /// The checks of all backends that have them, those of streams too.
    pub checks: imbl::HashMap<BackendId, Arc<Checks>>,
    /// These addresses need be on no interface, and only a listener that names one answers there.
    pub address_pools: Vec<IpNet>,
    pub sharing: Arc<Sharing>,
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
    pub owner: ListenerOwner,
    /// Every connection begins with a header of the PROXY protocol.
    pub expects_proxy_header: bool,
    pub tls: bool,
    /// It also takes QUIC, on the UDP port of the same number.
    pub offers_http3: bool,
    /// The port that clients are taken to have dialled.
    pub public_port: u16,
    pub hosts: Hosts,
    /// A request is offered to its domain's rules beside its host's, and meets its host's guards.
    pub domains: HostnameMap<Arc<Domain>>,
    /// With this, it speaks no HTTP and has no hosts.
    pub stream: Option<Arc<Stream>>,
    /// Instead of the snapshot's, for all that concerns its clients.
    pub settings: Option<Arc<Settings>>,
    /// Anyone else is shut out before a byte is read.
    pub clients: Option<Arc<[IpNet]>>,
}

/// Whom a listener's port is opened for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ListenerOwner {
    /// narthex's own HTTP or HTTPS port. All such ports have the same hosts.
    #[default]
    Controller,
    /// One more port on narthex's own address, with hosts or domains of its own.
    ExtraPort,
    /// One TCP or UDP service on narthex's own address.
    StreamService,
    /// A load balancer, which has an address and settings of its own.
    LoadBalancer,
    /// A Gateway with an address of its own. It has domains and no hosts.
    Gateway,
}

impl Snapshot {
    /// Every socket that is to be open, each with whether it is for QUIC.
    pub fn binds(&self) -> impl Iterator<Item = (Bind, bool)> {
        let with_quic = self.listeners.iter().filter(|(_, listener)| listener.offers_http3);
        let plain = self.listeners.keys().map(|&bind| (bind, false));
        plain.chain(with_quic.map(|(bind, _)| (bind.over_udp(), true)))
    }

    pub fn settings_at(&self, bind: &Bind) -> &Settings {
        self.listeners
            .get(bind)
            .and_then(|listener| listener.settings.as_ref())
            .unwrap_or(&self.settings)
    }

    /// The listener, if it takes a connection from `peer` to `local`.
    pub fn listener_for(&self, bind: &Bind, peer: IpAddr, local: IpAddr) -> Option<&Listener> {
        let listener = self.listeners.get(bind)?;
        let is_stray = bind.address.is_none() && self.is_pooled(local);
        let is_known = |clients: &[IpNet]| clients.iter().any(|net| net.contains(&peer));
        if is_stray || !listener.clients.as_deref().is_none_or(is_known) {
            return None;
        }
        Some(listener)
    }

    pub fn backend_state(&self, id: &BackendId, is_kept: bool) -> BackendState {
        match self.backends.get(id) {
            None => BackendState::NoEndpoints,
            Some(backend) if is_kept || backend.canary.is_some() => {
                BackendState::Held(backend.clone())
            }
            Some(_) => BackendState::Plain,
        }
    }

    /// A backend that now leads to the pods of one that is gone, as when a path has moved to
    /// another object. It searches them all.
    pub(crate) fn successor_of(&self, gone: &Backend) -> Option<&Backend> {
        let pods = gone.endpoints.addresses();
        let mut backends = self.backends.values().map(Arc::as_ref);
        backends.find(|other| {
            other.service == gone.service
                && other.endpoints.addresses().iter().any(|pod| pods.binary_search(pod).is_ok())
        })
    }

    pub fn is_pooled(&self, address: IpAddr) -> bool {
        self.address_pools.iter().any(|pool| pool.contains(&address))
    }

    /// What a head is read within. Its host is not known by then, so they are the widest of any.
    pub fn widest_head(&self, bind: &Bind) -> HeadLimits {
        let own =
            self.listeners.get(bind).into_iter().flat_map(|listener| listener.hosts.head_limits());
        own.fold(self.settings_at(bind).client.head(), |widest, own| HeadLimits {
            max_line: widest.max_line.max(own.max_line),
            max_size: widest.max_size.max(own.max_size),
            ..widest
        })
    }
}

impl Listener {
    /// The settings for a handshake with this name, where `own` are the listener's.
    pub fn settings_for<'a>(&'a self, name: &str, own: &'a Settings) -> &'a Settings {
        self.hosts.find(name).settings.as_deref().unwrap_or(own)
    }

    /// Whether a handshake for this name gets no certificate at all.
    pub fn refuses_handshake(&self, name: &str, settings: &Settings) -> bool {
        let host = self.hosts.find(name);
        let is_unknown = host.name.is_empty() && settings.tls.refuses_unknown_names;
        (is_unknown || matches!(host.certificate, Some(HostCertificate::Refused)))
            && self.domain_of_handshake(name).is_none()
    }

    /// The domain that answers a handshake for this name, which is empty if none was sent.
    pub fn domain_of_handshake(&self, name: &str) -> Option<&Arc<Domain>> {
        let domain = self.domains.find(name)?;
        let answers = match &domain.content {
            _ if self.owner == ListenerOwner::Controller => {
                domain.shares_handshake(name, self.hosts.find(name))
            }
            DomainContent::Http(_) => true,
            DomainContent::Tls { .. } => domain.stream(name).is_some(),
            DomainContent::Closed(_) => false,
        };
        if answers { Some(domain) } else { None }
    }

    /// The stream that takes a handshake for this name, and all that follows, undecrypted.
    pub fn passthrough(&self, name: &str) -> Option<&Arc<Stream>> {
        let of_host = if name.is_empty() { None } else { self.hosts.passthrough(name) };
        of_host.or_else(|| self.stream_of_domain(name, false))
    }

    /// Whether a handshake over QUIC for this name would lead to the same routes as one over TCP.
    pub fn serves_http3(&self, name: &str, settings: &Settings) -> bool {
        let policy = self.hosts.find(name).tls_policy.as_deref().unwrap_or(&settings.tls.policy);
        self.offers_http3
            && policy.allows_tls13
            && self.passthrough(name).is_none()
            && self.stream_after(Some(name)).is_none()
    }

    /// The stream that takes a connection once any handshake, for this name, is done.
    pub fn stream_after(&self, name: Option<&str>) -> Option<&Arc<Stream>> {
        self.stream.as_ref().or_else(|| self.stream_of_domain(name?, true))
    }

    fn stream_of_domain(&self, name: &str, is_decrypted: bool) -> Option<&Arc<Stream>> {
        let (stream, decrypts) = self.domain_of_handshake(name)?.stream(name)?;
        if decrypts == is_decrypted { Some(stream) } else { None }
    }
}

impl Bind {
    pub fn over_udp(self) -> Self {
        Self { is_udp: true, ..self }
    }

    pub fn over_tcp(self) -> Self {
        Self { is_udp: false, ..self }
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
