//! Finds the listeners of one address that are not distinct.
//!
//! Of the Gateways' own listeners that conflict, none is served, as the specification forbids
//! picking a winner. One of a ListenerSet yields to those, and to that of an older ListenerSet.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{Diagnosis, ObjectKind, Reason};

use super::fault::Fault;
use super::parent::{Address, Listener, ListenerId, Parent, Protocol};
use crate::report::Finding;

#[derive(Default)]
pub(super) struct Conflicts {
    pub(super) faults: BTreeMap<ListenerId, Fault>,
    /// The listeners for TLS whose hostname shares names with another's on their port.
    pub(super) overlapping: BTreeSet<ListenerId>,
}

/// A socket of an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Port {
    pub(super) number: u16,
    pub(super) is_udp: bool,
}

/// What a port speaks first. Listeners can share it only if they agree on that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Http,
    Tls,
    Stream,
}

/// The listeners that have claimed one port.
#[derive(Default)]
struct Claims<'a> {
    by_family: BTreeMap<Family, &'a Listener>,
    by_hostname: BTreeMap<(Family, &'a str), Vec<&'a Listener>>,
}

pub(super) fn find<'a>(
    parents: impl Iterator<Item = &'a Parent>,
    diagnoses: &mut Vec<Diagnosis>,
) -> Conflicts {
    let served = parents.filter(|parent| parent.refusal.is_none());
    let (gateways, mut sets): (Vec<_>, Vec<_>) =
        served.partition(|parent| parent.object.kind == ObjectKind::GATEWAY);
    sets.sort_by_key(|set| (set.created, &set.object.name));

    let mut ports = BTreeMap::<Port, Claims>::new();
    let mut conflicts = Conflicts::default();
    for peers in [gateways].into_iter().chain(sets.into_iter().map(|set| vec![set])) {
        let mut claiming = Vec::new();
        for (port, listener) in peers.iter().flat_map(|parent| parent.claims()) {
            match ports.get(&port).and_then(|earlier| earlier.conflict(listener)) {
                Some(fault) => drop(conflicts.faults.insert(listener.id.clone(), fault)),
                None => claiming.push((port, listener)),
            }
        }
        for (port, listener) in &claiming {
            ports.entry(*port).or_default().add(listener);
        }
        for (port, listener) in claiming {
            let fault = ports.get(&port).and_then(|all| all.conflict(listener));
            conflicts.faults.extend(fault.map(|fault| (listener.id.clone(), fault)));
        }
    }
    for claims in ports.values() {
        claims.note_overlaps(&mut conflicts.overlapping);
    }
    diagnoses.extend(conflicts.faults.iter().map(|(id, fault)| fault.about(&id.parent)));
    conflicts
}

impl Parent {
    /// Each listener that asks for a port, with that port.
    pub(super) fn claims(&self) -> impl Iterator<Item = (Port, &Listener)> {
        self.listeners.iter().filter_map(|listener| Some((self.port_of(listener)?, listener)))
    }

    pub(super) fn port_of(&self, listener: &Listener) -> Option<Port> {
        let protocol = listener.protocol?;
        if listener.refusal.as_ref().is_some_and(|fault| fault.reason == "PortUnavailable") {
            return None;
        }
        Some(match self.address {
            // Each of narthex's own ports may be named by two numbers.
            Address::Shared => Port::shared(protocol.is_tls()),
            Address::Own(_) => Port { number: listener.port, is_udp: protocol == Protocol::Udp },
        })
    }
}

impl Port {
    pub(super) fn shared(is_tls: bool) -> Self {
        Self { number: if is_tls { 443 } else { 80 }, is_udp: false }
    }
}

impl Family {
    fn of(listener: &Listener) -> Self {
        match listener.protocol {
            Some(Protocol::Http) => Self::Http,
            Some(Protocol::Https | Protocol::Tls { .. }) => Self::Tls,
            _ => Self::Stream,
        }
    }
}

impl<'a> Claims<'a> {
    fn add(&mut self, listener: &'a Listener) {
        let family = Family::of(listener);
        self.by_family.entry(family).or_insert(listener);
        self.by_hostname.entry((family, &listener.hostname)).or_default().push(listener);
    }

    fn conflict(&self, listener: &Listener) -> Option<Fault> {
        let family = Family::of(listener);
        let of_other_family = self.by_family.iter().find(|(other, _)| **other != family);
        let namesakes = self.by_hostname.get(&(family, &*listener.hostname)).into_iter().flatten();
        let namesake = namesakes.copied().find(|other| other.id != listener.id);
        let (reason, other, what, fix) = match (of_other_family, namesake) {
            (Some((_, other)), _) => (
                "ProtocolConflict",
                *other,
                "another protocol on the same port",
                "Give one of them another port",
            ),
            (None, Some(other)) if family == Family::Stream => {
                ("ProtocolConflict", other, "the same port", "Give one of them another port")
            }
            (None, Some(other)) => (
                "HostnameConflict",
                other,
                "the same port and hostname",
                "Remove one of them, or give it another hostname",
            ),
            (None, None) => return None,
        };
        let problem = format!("the listener {} of {} has {what}", other.id.name, other.id.parent);
        let finding = Finding::new(Reason::ListenerConflict, problem, fix);
        Some(
            Fault::new(reason, listener.field.clone(), finding)
                .so_refuses("this listener is not served"),
        )
    }

    fn note_overlaps(&self, overlapping: &mut BTreeSet<ListenerId>) {
        let secure = self.by_hostname.iter().filter(|((family, _), _)| *family == Family::Tls);
        for ((_, hostname), listeners) in secure {
            let wildcards =
                hostname.match_indices('.').map(|(at, _)| format!("*{}", &hostname[at..]));
            for wider in wildcards.chain([String::new()]).filter(|wider| wider != hostname) {
                if let Some(others) = self.by_hostname.get(&(Family::Tls, wider.as_str())) {
                    overlapping
                        .extend(listeners.iter().chain(others).map(|listener| listener.id.clone()));
                }
            }
        }
    }
}
