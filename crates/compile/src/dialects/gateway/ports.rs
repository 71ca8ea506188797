//! What each port of an address serves.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{Domain, DomainContent, HostnameMap, Stream};

use super::attached::Attached;
use super::conflicts::{Conflicts, Port};
use super::parent::{Listener, Parent, Protocol};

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
        if parent.refusal.is_some() || self.conflicts.faults.contains_key(&listener.id) {
            return;
        }
        let open = self.open.entry(port).or_default();
        open.is_tls = protocol.is_tls();
        let streams = attached.map(|attached| attached.streams.clone()).unwrap_or_default();
        let content = match protocol {
            Protocol::Tcp | Protocol::Udp => {
                // A stream without targets closes each connection.
                let closing = || Arc::new(Stream { targets: Vec::new(), is_sticky: false });
                open.stream = Some(streams.find("").cloned().unwrap_or_else(closing));
                return;
            }
            _ if !listener.is_usable => DomainContent::Closed,
            Protocol::Tls { decrypts } => DomainContent::Tls { decrypts, streams },
            Protocol::Http | Protocol::Https => DomainContent::Http(
                attached.map(|attached| attached.rules.clone()).unwrap_or_default(),
            ),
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
