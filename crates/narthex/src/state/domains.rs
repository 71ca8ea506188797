//! What the listeners of Gateways serve, as flat lists.

use std::sync::Arc;

use narthex_compile::status::StatusContent;
use narthex_compile::{Compiled, LbAddress};
use narthex_model::{
    Certificate, Domain, DomainContent, HostnameRank, Listener, ObjectKind, ObjectRef, Rules,
    Stream,
};

/// What the routes of one listener have for one hostname.
pub(crate) enum Content<'a> {
    Rules(&'a Rules),
    Stream(&'a Stream),
}

/// Each hostname that a port has routes for. That of every name is empty.
pub(crate) fn hostnames(listener: &Listener) -> Vec<(String, Content<'_>)> {
    let mut all = Vec::new();
    for (_, domain) in listener.domains.sorted() {
        match &domain.content {
            DomainContent::Http(rules) => {
                for (hostname, rules) in rules.sorted() {
                    all.push((narrower(hostname, domain), Content::Rules(rules)));
                }
            }
            DomainContent::Tls { streams, .. } => {
                for (hostname, stream) in streams.sorted() {
                    all.push((narrower(hostname, domain), Content::Stream(stream)));
                }
            }
            DomainContent::Closed(_) => {}
        }
    }
    all
}

/// The certificates of a port's domains, each with its domain's hostname.
pub(crate) fn certificates(listener: &Listener) -> impl Iterator<Item = (&str, &Arc<Certificate>)> {
    listener.domains.sorted().into_iter().flat_map(|(_, domain)| {
        domain.certificates.iter().map(|certificate| (&*domain.hostname, certificate))
    })
}

/// How many routes name a Gateway of narthex's.
pub(crate) fn route_count(compiled: &Compiled) -> usize {
    let all = compiled.custom_statuses.keys();
    all.filter(|object| object.is_route() && object.kind.group == ObjectKind::GATEWAY.group).count()
}

/// The Gateway that has this address, unless a load balancer has it.
pub(crate) fn gateway_at(address: &LbAddress) -> Option<&ObjectRef> {
    address.owners.first()?.object().filter(|owner| owner.kind == ObjectKind::GATEWAY)
}

/// The Gateways that share narthex's own address.
pub(crate) fn sharing_gateways(compiled: &Compiled) -> impl Iterator<Item = &ObjectRef> {
    compiled.custom_statuses.iter().filter_map(|(object, status)| match &status.content {
        StatusContent::Listeners(own) if own.gateway.as_ref()?.addresses.is_none() => Some(object),
        _ => None,
    })
}

fn narrower(of_route: String, domain: &Domain) -> String {
    if HostnameRank::of(&of_route) > HostnameRank::of(&domain.hostname) {
        of_route
    } else {
        domain.hostname.to_string()
    }
}
