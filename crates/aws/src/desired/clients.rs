//! The clients of a port, as the sources of a security group's rules.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{Clients, Setting};
use narthex_model::Subject;

use super::Draft;
use crate::resources::{Listener, Permission, Resources, Source, transports};

impl Draft<'_> {
    pub(super) fn everyone(&self) -> BTreeSet<Source> {
        let mut all = BTreeSet::from([Source::Range("0.0.0.0/0".into())]);
        if self.is_dualstack {
            all.insert(Source::Range("::/0".into()));
        }
        all
    }

    /// IPv6 ranges let nobody in unless the load balancer has such an address.
    pub(super) fn sources(&self, clients: &Clients) -> BTreeSet<Source> {
        let ranges =
            clients.ranges.iter().filter(|range| range.addr().is_ipv4() || self.is_dualstack);
        let ranges = ranges.map(|range| Source::Range(range.to_string()));
        ranges.chain(clients.prefix_lists.iter().cloned().map(Source::PrefixList)).collect()
    }

    /// Whether a port that has these sources is open to everyone, though only `asked` should get
    /// in.
    pub(super) fn is_open(&self, admitted: &BTreeSet<Source>, asked: &BTreeSet<Source>) -> bool {
        self.everyone().difference(asked).any(|source| admitted.contains(source))
    }

    /// Gives each port that would be open to everyone the clients that its held members ask for.
    /// Returns who answers for it if AWS rejects them.
    pub(super) fn restrict_for_held(&self, desired: &mut Resources) -> Option<Subject> {
        let group = desired.security_group.as_mut()?;
        let mut security_group_owner = None;
        for (&port, listener) in &desired.listeners {
            let Some((subject, asked)) = self.undisputed_clients(port) else { continue };
            let old = self.found.security_group.as_ref();
            let is_new = old.is_none_or(|old| !asked.is_subset(&old.sources(port)));
            // These very clients may be what AWS rejected.
            let is_rejected = self.rejected.iter().any(|it| it.subject == *subject);
            if !self.is_open(&group.sources(port), &asked) || (is_new && is_rejected) {
                continue;
            }
            group.permissions.retain(|it, _| it.ports != (port.into(), port.into()));
            group.permissions.extend(admitting(listener, &asked));
            if is_new {
                security_group_owner = Some(subject.clone());
            }
        }
        security_group_owner
    }

    /// What all members of the port that name clients agree on, and the first of those members.
    fn undisputed_clients(&self, port: u16) -> Option<(&Subject, BTreeSet<Source>)> {
        let readable = self.members.iter().filter(|member| !member.is_opaque);
        let mut specs = readable.map(|member| member.spec).filter(|spec| {
            spec.shared.clients != Setting::None
                && spec.ports.contains_key(&port)
                && !spec.has_unknown_ports
        });
        let first = specs.next()?;
        if specs.any(|other| other.shared.clients != first.shared.clients) {
            return None;
        }
        Some((&first.subject, self.sources(first.shared.clients.value()?)))
    }
}

/// The rules that let these sources reach the listener. They have no description.
pub(super) fn admitting(
    listener: &Listener,
    sources: &BTreeSet<Source>,
) -> BTreeMap<Permission, String> {
    let ports = (listener.port.into(), listener.port.into());
    let mut permissions = BTreeMap::new();
    for source in sources {
        for protocol in transports(&listener.protocol) {
            let permission = Permission {
                source: source.clone(),
                protocol: protocol.to_ascii_lowercase(),
                ports,
            };
            permissions.insert(permission, String::new());
        }
    }
    permissions
}

/// The rule that lets a client tell of a smaller MTU on the way. AWS gives ICMP's type and code as
/// the ports.
pub(super) fn mtu_discovery(source: &Source) -> Option<(Permission, String)> {
    let Source::Range(range) = source else { return None };
    let (protocol, ports) = if range.contains(':') { ("icmpv6", (2, 0)) } else { ("icmp", (3, 4)) };
    Some((Permission { source: source.clone(), protocol: protocol.into(), ports }, String::new()))
}
