//! The guards that one member sets for a whole port, or for its whole group.
//!
//! The other members may rely on such a guard without naming it. So where it cannot be applied, all
//! that it covers refuses.

use std::cell::RefCell;
use std::collections::BTreeMap;

use ipnet::IpNet;
use narthex_model::{ObjectName, Reason, TlsPolicy};

use super::listener::tls::Demands;
use super::tables::SslPolicy;
use super::tables::ingress::{
    INBOUND, MUTUAL_AUTH, PORTS, PREFIX_LISTS_NAME, SCHEME, SSL_POLICY, SSL_REDIRECT, TABLE,
};
use crate::Options;
use crate::keys::{Key, Reader};

/// A restriction that cannot be applied.
#[derive(Clone)]
pub(super) struct Unapplied {
    /// Names it in a diagnosis.
    pub(super) what: String,
    pub(super) reason: Reason,
    pub(super) scope: Scope,
}

/// The listeners that a restriction covers.
#[derive(Clone)]
pub(super) enum Scope {
    Group,
    /// The whole group, unless it is internal anyway.
    PublicGroup,
    /// Each HTTP listener, unless it redirects anyway.
    PlainPorts,
    Ports(Vec<u16>),
    /// This port, unless it verifies its clients anyway.
    UnverifiedPort(u16),
}

/// What the members have agreed on for one listener.
pub(super) struct Agreed {
    pub(super) port: u16,
    pub(super) is_tls: bool,
    pub(super) is_public: bool,
    pub(super) verifies_clients: bool,
}

impl Unapplied {
    pub(super) fn invalid(key: &str, scope: Scope) -> Self {
        Self { what: key.to_owned(), reason: Reason::InvalidAnnotation, scope }
    }
}

impl Scope {
    pub(super) fn covers(&self, listener: &Agreed) -> bool {
        match self {
            Self::Group => true,
            Self::PublicGroup => listener.is_public,
            Self::PlainPorts => !listener.is_tls,
            Self::Ports(ports) => ports.contains(&listener.port),
            Self::UnverifiedPort(port) => *port == listener.port && !listener.verifies_clients,
        }
    }
}

/// Notes each annotation that has no effect. Returns the restrictions that only AWS can enforce,
/// less those that the operator has waived.
pub(super) fn audit(member: &ObjectName, reader: &Reader, options: &Options) -> Vec<String> {
    let unenforced = RefCell::new(Vec::new());
    reader.audit(&TABLE, |key| {
        if options.exempts(key, Some(member)) {
            return None;
        }
        unenforced.borrow_mut().push(key.to_owned());
        Some(format!("{key}@{member}"))
    });
    unenforced.into_inner()
}

/// `ports` are the member's own, each with whether it is HTTPS.
pub(super) fn unapplied(
    reader: &Reader,
    unenforced: Vec<String>,
    ports: &BTreeMap<u16, bool>,
    demands: &Demands,
) -> Vec<Unapplied> {
    let has_unknown_ports = is_invalid(reader, &PORTS);
    let own = |numbers| own_ports(reader, numbers);
    let all_ports = Vec::from_iter(ports.keys().copied());
    let https_ports = Vec::from_iter(all_ports.iter().copied().filter(|port| ports[port]));

    let mut all = Vec::new();
    for key in unenforced {
        let scope = if key == PREFIX_LISTS_NAME { own(all_ports.clone()) } else { Scope::Group };
        all.push(Unapplied { what: key, reason: Reason::UnsupportedAnnotation, scope });
    }
    if is_invalid(reader, &INBOUND) || (has_unknown_ports && reader.has(&INBOUND, "")) {
        all.push(Unapplied::invalid(INBOUND.0.name, own(all_ports)));
    }
    if is_invalid(reader, &MUTUAL_AUTH) {
        all.push(Unapplied::invalid(MUTUAL_AUTH.0.name, own(https_ports.clone())));
    }
    for (&port, demand) in demands {
        let Err(reason) = *demand else { continue };
        // Members often share one text, which also names the ports of the others.
        let is_own = https_ports.contains(&port);
        let scope = if is_own { Scope::Ports(vec![port]) } else { Scope::UnverifiedPort(port) };
        all.push(Unapplied { what: MUTUAL_AUTH.0.name.to_owned(), reason, scope });
    }
    if is_invalid(reader, &SSL_POLICY) {
        all.push(Unapplied::invalid(SSL_POLICY.0.name, own(https_ports)));
    }
    if is_invalid(reader, &SSL_REDIRECT) {
        all.push(Unapplied::invalid(SSL_REDIRECT.0.name, Scope::PlainPorts));
    }
    if is_invalid(reader, &SCHEME) {
        all.push(Unapplied::invalid(SCHEME.0.name, Scope::PublicGroup));
    }
    all
}

/// Without readable ports, a restriction of the member's own could be meant for any.
pub(super) fn own_ports(reader: &Reader, numbers: Vec<u16>) -> Scope {
    if is_invalid(reader, &PORTS) { Scope::Group } else { Scope::Ports(numbers) }
}

fn is_invalid<T>(reader: &Reader, Key(entry, _): &Key<T>) -> bool {
    reader.text(entry.name).is_some_and(|text| (entry.check)(text).is_err())
}

/// The addresses that are in both lists. Each must be as [`IpNet::aggregate`] gives it.
pub(super) fn common_ranges(first: &[IpNet], second: &[IpNet]) -> Vec<IpNet> {
    let is_within = |range: &IpNet, list: &[IpNet]| {
        let after = list.partition_point(|other| other.network() <= range.network());
        list[..after].last().is_some_and(|other| other.contains(range))
    };
    // Two ranges either nest or are apart, so what they have in common is one of the two.
    let mut common = Vec::from_iter(first.iter().filter(|it| is_within(it, second)).copied());
    common.extend(second.iter().filter(|it| is_within(it, first)));
    IpNet::aggregate(&common)
}

/// It may allow no version at all.
pub(super) fn common_policy(
    SslPolicy(first): SslPolicy,
    SslPolicy(second): &SslPolicy,
) -> SslPolicy {
    SslPolicy(TlsPolicy {
        allows_tls12: first.allows_tls12 && second.allows_tls12,
        allows_tls13: first.allows_tls13 && second.allows_tls13,
        ..first
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(text: &str) -> Vec<IpNet> {
        IpNet::aggregate(&text.split_whitespace().map(|range| range.parse().unwrap()).collect())
    }

    #[test]
    fn two_lists_of_ranges_have_their_narrower_ranges_in_common() {
        for (first, second, common) in [
            ("0.0.0.0/0 ::/0", "192.0.2.0/24 2001:db8::/32", "192.0.2.0/24 2001:db8::/32"),
            ("10.0.0.0/8 192.0.2.7/32", "10.0.0.0/16 192.0.2.0/24", "10.0.0.0/16 192.0.2.7/32"),
            ("10.0.0.0/9 10.128.0.0/9", "10.0.0.0/8", "10.0.0.0/8"),
            ("10.0.0.0/8", "11.0.0.0/8 ::/0", ""),
        ] {
            assert_eq!(common_ranges(&ranges(first), &ranges(second)), ranges(common));
            assert_eq!(common_ranges(&ranges(second), &ranges(first)), ranges(common));
        }
    }
}
