//! Gives each load balancer an address: one from the pool, or ports of the pod behind a Service.
//!
//! What the cluster records is kept. A newcomer's place follows from a hash of its name, so
//! replicas agree on it before the leader has written anything. It never gets a place to which
//! another's status or Service still leads clients.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use narthex_model::{
    Backend, Bind, Diagnosis, FieldPath, Listener, ObjectName, Reason, Subject, field,
};

use super::tables::Scheme;
use crate::objects::{ADDRESS_OF, Ingress, Service};
use crate::report::{Finding, Report};
use crate::shared::allocation::{
    AddressPool, AllocationRequest, PortRequest, addresses_of, allocate, pod_ports,
};
use crate::shared::{Context, LbAddress, LbPort, PortOwners, stable_hash};

/// A load balancer's identity. Clusters store how it prints, so that cannot change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Group(String),
    Ingress(ObjectName),
    Service(ObjectName),
}

/// An address in a status, and whose it is said to be.
#[derive(Clone)]
pub(super) struct Claim {
    address: IpAddr,
    of: Option<String>,
}

pub(crate) struct Balancer {
    pub(super) key: Key,
    pub(super) created: i64,
    pub(super) is_public: bool,
    pub(super) owners: Vec<Subject>,
    pub(super) claims: Vec<Claim>,
    /// Each listener with its port, and with whether it is UDP.
    pub(super) listeners: Vec<(u16, bool, Listener)>,
}

/// Where every load balancer listens.
#[derive(Default)]
pub(crate) struct Placement {
    pub(super) addresses: Arc<[LbAddress]>,
    pub(super) listeners: Vec<(Bind, Listener, PortOwners)>,
}

/// The oldest comes first, so that a newcomer never moves another.
type Queue<'a> = Vec<&'a Balancer>;

impl Claim {
    pub(super) fn new(address: Option<IpAddr>, of: Option<&str>) -> Option<Self> {
        Some(Self { address: address?, of: of.map(Into::into) })
    }
}

/// The load balancer that an Ingress's status leads to.
pub(super) struct RecordedGroup {
    pub(super) key: Key,
    /// That of its Service.
    pub(super) scheme: Option<Scheme>,
}

/// `None` unless narthex gave the Ingress an address, and its status still shows that.
pub(super) fn recorded_group(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
) -> Option<RecordedGroup> {
    let key = match ingress.annotation(ADDRESS_OF)?.strip_prefix("group/") {
        Some(group) => Key::Group(group.to_owned()),
        None => Key::Ingress(name.clone()),
    };
    if let Some(pool) = context.options.lb_address_pool {
        let is_shown = pool.contains(&ingress.ip_address()?);
        return if is_shown { Some(RecordedGroup { key, scheme: None }) } else { None };
    }
    let service = lb_service(&key, context)?;
    let is_public = service.exposure.is_some();
    let address = ingress.address.as_deref()?;
    let is_shown = addresses_of(service, is_public).iter().any(|own| own == address);
    let scheme = if is_public { Scheme::InternetFacing } else { Scheme::Internal };
    if is_shown { Some(RecordedGroup { key, scheme: Some(scheme) }) } else { None }
}

/// `taken` has the ports that other listeners use.
pub(super) fn place<'a>(
    balancers: impl Iterator<Item = &'a Balancer>,
    taken: &BTreeSet<u16>,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Placement {
    let mut queue = Queue::from_iter(balancers);
    queue.sort_by_key(|balancer| (balancer.created, &balancer.key));
    let lb_addresses = match context.options.lb_address_pool {
        Some(pool) => in_pool(&queue, pool, context),
        None => behind_services(&queue, taken, context),
    };
    let mut listeners = Vec::new();
    for (balancer, lb_address) in queue.iter().zip(&lb_addresses) {
        let subjects = Arc::<[Subject]>::from(balancer.owners.as_slice());
        for (number, is_udp, listener) in &balancer.listeners {
            let port = lb_address
                .ports
                .iter()
                .find(|port| (port.public, port.bind.is_udp) == (*number, *is_udp));
            if let Some(port) = port {
                let field = FieldPath::label(format_args!("port {number}"));
                let owners = PortOwners { subjects: subjects.clone(), field };
                listeners.push((port.bind, listener.clone(), owners));
            }
        }
        if let Some(finding) = missing_address(lb_address, context) {
            for owner in &lb_address.owners {
                Report::new(owner.clone(), diagnoses)
                    .add(field!(status.loadBalancer), finding.clone());
            }
        }
    }
    Placement { addresses: lb_addresses.into(), listeners }
}

fn missing_address(lb_address: &LbAddress, context: &Context) -> Option<Finding> {
    let (problem, fix) = match (context.options.lb_address_pool, &lb_address.service) {
        _ if !lb_address.addresses.is_empty() => return None,
        (Some(pool), _) => (
            format!("every address of {pool} is taken, so it is not served"),
            "Widen --lb-address-pool, or empty the status of an object that shows an address and no longer uses it",
        ),
        (None, service) => (
            format!("Service {}, which leads to it, has no address yet", service.as_ref()?),
            "If the cluster has no load balancers, use that Service's NodePorts, or start narthex with --lb-address-pool",
        ),
    };
    Some(Finding::new(Reason::NoAddressToPublish, problem, fix))
}

fn in_pool(queue: &Queue, pool: IpNet, Context { store, reads, .. }: &Context) -> Vec<LbAddress> {
    let pool = AddressPool(pool);
    let recorded = |balancer: &Balancer, of: Option<&str>| {
        let claims = balancer
            .claims
            .iter()
            .filter(|claim| claim.of.as_deref() == of && pool.0.contains(&claim.address));
        Vec::from_iter(claims.map(|claim| AddressPool::number(claim.address)))
    };
    let requests = queue.iter().map(|balancer| {
        let key = balancer.key.to_string();
        AllocationRequest {
            certain: recorded(balancer, Some(&key)),
            likely: recorded(balancer, None),
            name: key,
            takes_any: true,
        }
    });
    // DNS follows the status, so the holder's clients would reach the newcomer.
    let is_held = |newcomer: usize, bits| {
        let owners = &queue[newcomer].owners;
        store.statuses.showing(pool.address(bits), reads).any(|holder| !owners.contains(holder))
    };
    let chosen = allocate(&Vec::from_iter(requests), pool.range(), BTreeSet::new(), is_held);
    let lb_address = |(balancer, chosen): (&&Balancer, Option<u128>)| {
        let address = chosen.map(|bits| pool.address(bits));
        let listeners = if address.is_some() { &balancer.listeners[..] } else { &[] };
        let ports = listeners.iter().map(|&(port, is_udp, _)| LbPort {
            public: port,
            bind: Bind { address, port, is_udp },
        });
        balancer.lb_address(
            None,
            ports.collect(),
            address.iter().map(ToString::to_string).collect(),
        )
    };
    queue.iter().zip(chosen).map(lb_address).collect()
}

fn behind_services(queue: &Queue, taken: &BTreeSet<u16>, context: &Context) -> Vec<LbAddress> {
    let requests = Vec::from_iter(queue.iter().map(|balancer| PortRequest {
        key: balancer.key.to_string(),
        service: lb_service(&balancer.key, context),
        ports: balancer.listeners.iter().map(|&(port, is_udp, _)| (port, is_udp)).collect(),
    }));
    let ports = pod_ports(&requests, taken, context);
    let lb_address = |((balancer, request), ports): ((&&Balancer, &PortRequest), _)| {
        let addresses = request.service.map(|service| addresses_of(service, balancer.is_public));
        let name = lb_service_name(&balancer.key, context);
        balancer.lb_address(name, ports, addresses.unwrap_or_default())
    };
    queue.iter().zip(&requests).zip(ports).map(lb_address).collect()
}

fn lb_service_name(key: &Key, context: &Context) -> Option<ObjectName> {
    Some(ObjectName::new(context.options.own_namespace.as_ref()?, &key.service_name()))
}

fn lb_service<'a>(key: &Key, context: &Context<'a>) -> Option<&'a Service> {
    let service = context.store.services.get(&lb_service_name(key, context)?, context.reads)?;
    if service.is_lb_service { Some(service) } else { None }
}

impl Balancer {
    pub(super) fn stream_backends(&self) -> impl Iterator<Item = &Backend> {
        let streams = self.listeners.iter().filter_map(|(.., listener)| listener.stream.as_ref());
        streams.flat_map(|stream| &stream.targets).filter_map(|target| target.backend.as_ref())
    }

    fn lb_address(
        &self,
        service: Option<ObjectName>,
        ports: Vec<LbPort>,
        addresses: Vec<String>,
    ) -> LbAddress {
        LbAddress {
            key: self.key.to_string(),
            service,
            is_public: self.is_public,
            ports,
            addresses,
            owners: self.owners.clone(),
            infrastructure: None,
        }
    }
}

impl Key {
    fn service_name(&self) -> String {
        let (kind, name) = match self {
            Self::Group(name) => ("alb", name.as_str()),
            Self::Ingress(name) => ("alb", name.name()),
            Self::Service(name) => ("nlb", name.name()),
        };
        let stem = String::from_iter(name.replace('.', "-").chars().take(40));
        format!("{kind}-{stem}-{:010x}", stable_hash(&self.to_string()) >> 24)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(name) => write!(f, "group/{name}"),
            Self::Ingress(name) => write!(f, "ingress/{name}"),
            Self::Service(name) => write!(f, "service/{name}"),
        }
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_that_clusters_store_never_change() {
        assert_eq!(Key::Group("my.site".into()).service_name(), "alb-my-site-07bf9e560b");
    }
}
