//! What each port of an address serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{Domain, DomainContent, HostnameMap, Rules, Stream};

use super::attached::Attached;
use super::conflicts::{Conflicts, Port};
use super::parent::{Address, Listener, ListenerId, Parent, Protocol};

/// One address: which of its listeners conflict, and what the others serve.
#[derive(Default)]
pub(super) struct Ports {
    pub(super) conflicts: Conflicts,
    pub(super) open: BTreeMap<Port, PortContent>,
}

#[derive(Default)]
pub(super) struct PortContent {
    pub(super) is_tls: bool,
    pub(super) domains: HostnameMap<Arc<Domain>>,
    /// For TCP and UDP.
    pub(super) stream: Option<Arc<Stream>>,
    /// The hostnames that an accepted listener has.
    taken: BTreeSet<Arc<str>>,
    /// The rules of the listeners that are not accepted, by the listeners' hostname.
    withheld: BTreeMap<Arc<str>, BTreeMap<ListenerId, HostnameMap<Arc<Rules>>>>,
}

impl Ports {
    /// Brings a listener's part of its port in line with its routes.
    pub(super) fn serve(
        &mut self,
        parent: &Parent,
        listener: &Listener,
        attached: Option<&Attached>,
    ) {
        let (Some(port), Some(protocol)) = (parent.port_of(listener), listener.protocol) else {
            return;
        };
        let rules = attached.map(|attached| attached.rules.clone()).unwrap_or_default();
        let is_shared = parent.address == Address::Shared;
        if parent.refusal.is_some() || self.conflicts.faults.contains_key(&listener.id) {
            if is_shared {
                self.open.entry(port).or_default().withhold(listener, rules);
            }
            return;
        }
        let open = self.open.entry(port).or_default();
        open.taken.insert(listener.hostname.clone());
        open.is_tls = protocol.is_tls();
        let streams = attached.map(|attached| attached.streams.clone()).unwrap_or_default();
        let content = match protocol {
            Protocol::Tcp | Protocol::Udp => {
                // A stream without targets closes each connection.
                let closing =
                    || Arc::new(Stream { targets: Vec::new(), is_sticky: false, settings: None });
                open.stream = Some(streams.find("").cloned().unwrap_or_else(closing));
                return;
            }
            _ if !listener.is_usable && is_shared => DomainContent::Closed(vec![rules]),
            _ if !listener.is_usable => DomainContent::Closed(Vec::new()),
            Protocol::Tls { decrypts } => DomainContent::Tls { decrypts, streams },
            Protocol::Http | Protocol::Https => DomainContent::Http(rules),
        };
        let domain = Domain {
            hostname: listener.hostname.clone(),
            certificates: listener.certificates.clone(),
            clients: listener.clients.clone(),
            content,
        };
        open.domains.set(&listener.hostname, Some(Arc::new(domain)));
    }
}

impl PortContent {
    /// Keeps the requests of a listener that is not accepted from the Ingresses beside it.
    fn withhold(&mut self, listener: &Listener, rules: HostnameMap<Arc<Rules>>) {
        let hostname = &listener.hostname;
        if self.taken.contains(hostname) {
            return;
        }
        let withheld = self.withheld.entry(hostname.clone()).or_default();
        if rules.is_empty() {
            withheld.remove(&listener.id);
        } else {
            withheld.insert(listener.id.clone(), rules);
        }
        let domain = Domain {
            hostname: hostname.clone(),
            certificates: Vec::new(),
            clients: None,
            content: DomainContent::Closed(withheld.values().cloned().collect()),
        };
        self.domains.set(hostname, if withheld.is_empty() { None } else { Some(Arc::new(domain)) });
    }
}
