//! Gives each Gateway that does not share narthex's address one of its own: from the pool, or that
//! of a Service which leads to ports of the pod.
//!
//! A Gateway that cannot be served keeps an address that it has, so that a passing mistake does
//! not cost it the one in DNS.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use narthex_model::{Bind, Diagnosis, ObjectName, Reason, Subject, field};

use super::conflicts::Port;
use super::fault::Fault;
use super::parent::{Gateway, Protocol};
use crate::objects::{Labels, Service};
use crate::report::Finding;
use crate::shared::allocation::{
    AddressPool, AllocationRequest, PortRequest, addresses_of, allocate, pod_ports,
};
use crate::shared::{Context, LbAddress, LbInfrastructure, LbPort, stable_hash};

const NAME_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
const CLASS_LABEL: &str = "gateway.networking.k8s.io/gateway-class-name";
const MAX_LABEL: usize = 63;

#[derive(Default)]
pub(super) struct Placement {
    pub(super) addresses: Arc<[LbAddress]>,
    /// Each Gateway's index in `addresses`, and why it lacks one that it should have.
    by_gateway: BTreeMap<ObjectName, (usize, Option<Fault>)>,
}

impl Placement {
    pub(super) fn of(&self, gateway: &ObjectName) -> Option<(&LbAddress, Option<&Fault>)> {
        let (index, fault) = self.by_gateway.get(gateway)?;
        Some((self.addresses.get(*index)?, fault.as_ref()))
    }

    /// Whether a Gateway has the same address in both, and the same fault.
    pub(super) fn agrees_on(&self, gateway: &ObjectName, other: &Self) -> bool {
        let in_words = |(address, fault): (_, Option<&Fault>)| (address, fault.map(Fault::message));
        self.of(gateway).map(in_words) == other.of(gateway).map(in_words)
    }

    pub(super) fn gateways(&self) -> impl Iterator<Item = &ObjectName> {
        self.by_gateway.keys()
    }
}

/// `taken` has the ports that other listeners use.
pub(super) fn place(
    mut gateways: Vec<&Gateway>,
    taken: &BTreeSet<u16>,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Placement {
    let pool = context.options.gateway_address_pool;
    let has_address = |gateway: &Gateway| match pool {
        Some(pool) => gateway.shown.iter().any(|address| pool.contains(address)),
        None => lb_service(gateway, context).is_some(),
    };
    gateways.retain(|gateway| gateway.own.refusal.is_none() || has_address(gateway));
    // The oldest comes first, so that a newcomer never moves another.
    gateways.sort_by_key(|gateway| (gateway.created, &gateway.own.gateway));
    let mut addresses = match pool {
        Some(pool) => in_pool(&gateways, AddressPool(pool), context),
        None => behind_services(&gateways, taken, context),
    };
    if context.options.enable_http3 {
        for (gateway, address) in gateways.iter().zip(&mut addresses) {
            add_ports_for_http3(gateway, &mut address.ports);
        }
    }
    let mut by_gateway = BTreeMap::new();
    for (index, (gateway, address)) in gateways.iter().zip(&addresses).enumerate() {
        let fault = missing_address(gateway, address, context);
        diagnoses.extend(fault.iter().map(|fault| fault.about(&gateway.own.object)));
        by_gateway.insert(gateway.own.gateway.clone(), (index, fault));
    }
    Placement { addresses: addresses.into(), by_gateway }
}

fn missing_address(gateway: &Gateway, given: &LbAddress, context: &Context) -> Option<Fault> {
    let pool = context.options.gateway_address_pool;
    let fault = |reason, field, problem: String, fix: &str| {
        Some(Fault::new(reason, field, Finding::new(Reason::NoAddressToPublish, problem, fix)))
    };
    let lacks = |address: &Option<IpAddr>| {
        address.is_some_and(|it| !given.addresses.contains(&it.to_string()))
    };
    let lacking = gateway.requested.iter().position(lacks);
    match (pool, &given.service, lacking) {
        (Some(pool), _, Some(index)) => {
            let problem = format!("it is not in {pool}, or another Gateway has it");
            fault(
                "AddressNotUsable",
                field!(spec.addresses[index]),
                problem,
                "Ask for a free address of that range, or for none",
            )
        }
        (Some(pool), _, None) if given.addresses.is_empty() => {
            let problem = format!("every address of {pool} is taken, so it is not served");
            fault(
                "AddressNotAssigned",
                field!(status.addresses),
                problem,
                "Widen --gateway-address-pool",
            )
        }
        (None, Some(service), _) if given.addresses.is_empty() && !given.ports.is_empty() => fault(
            "AddressNotAssigned",
            field!(status.addresses),
            format!("Service {service}, which leads to it, has no address yet"),
            "If the cluster has no load balancers, use that Service's NodePorts, a GatewayClass that shares narthex's address, or --gateway-address-pool",
        ),
        (None, Some(service), Some(index)) => {
            let problem = format!("the load balancer of Service {service} has not been given it");
            fault(
                "AddressNotUsable",
                field!(spec.addresses[index]),
                problem,
                "Ask for one address that your cloud has reserved, or for none",
            )
        }
        _ => None,
    }
}

fn in_pool(
    gateways: &[&Gateway],
    pool: AddressPool,
    Context { store, reads, .. }: &Context,
) -> Vec<LbAddress> {
    let mut requests = Vec::new();
    let mut owners = Vec::new();
    for (owner, gateway) in gateways.iter().enumerate() {
        let number = |address: &IpAddr| {
            if pool.0.contains(address) { Some(AddressPool::number(*address)) } else { None }
        };
        let unasked =
            gateway.shown.iter().filter(|shown| !gateway.requested.contains(&Some(**shown)));
        let unasked = Vec::from_iter(unasked.filter_map(number));
        let requested = if gateway.requested.is_empty() { &[None][..] } else { &gateway.requested };
        for asked in requested {
            let shown = asked.filter(|asked| gateway.shown.contains(asked));
            requests.push(AllocationRequest {
                name: key(gateway),
                certain: if asked.is_some() {
                    shown.iter().filter_map(number).collect()
                } else {
                    unasked.clone()
                },
                likely: asked.iter().filter_map(number).collect(),
                takes_any: asked.is_none(),
            });
            owners.push(owner);
        }
    }
    // DNS follows the status, so the holder's clients would reach the newcomer.
    let is_held = |request: usize, number| {
        let own = Subject::Object(gateways[owners[request]].own.object.clone());
        store.statuses.showing(pool.address(number), reads).any(|holder| *holder != own)
    };
    let mut addresses = vec![Vec::new(); gateways.len()];
    for (chosen, owner) in
        allocate(&requests, pool.range(), BTreeSet::new(), is_held).into_iter().zip(&owners)
    {
        addresses[*owner].extend(chosen.map(|number| pool.address(number)));
    }
    let lb_address = |(gateway, addresses): (&&Gateway, Vec<IpAddr>)| {
        let ports = ports_of(gateway).into_iter().flat_map(|Port { number, is_udp }| {
            let bind = move |&address| Bind { address: Some(address), port: number, is_udp };
            addresses.iter().map(move |address| LbPort { public: number, bind: bind(address) })
        });
        lb_address(
            gateway,
            None,
            ports.collect(),
            addresses.iter().map(ToString::to_string).collect(),
        )
    };
    gateways.iter().zip(addresses).map(lb_address).collect()
}

fn behind_services(
    gateways: &[&Gateway],
    taken: &BTreeSet<u16>,
    context: &Context,
) -> Vec<LbAddress> {
    let requests = Vec::from_iter(gateways.iter().map(|gateway| PortRequest {
        key: key(gateway),
        service: lb_service(gateway, context),
        ports: ports_of(gateway).into_iter().map(|port| (port.number, port.is_udp)).collect(),
    }));
    let ports = pod_ports(&requests, taken, context);
    let lb_address = |((gateway, request), ports): ((&&Gateway, &PortRequest), _)| {
        let addresses = request.service.map(|service| addresses_of(service, true));
        lb_address(gateway, lb_service_name(gateway, context), ports, addresses.unwrap_or_default())
    };
    gateways.iter().zip(&requests).zip(ports).map(lb_address).collect()
}

/// A listener has its port whether or not it is valid, as a Service without any cannot exist.
fn ports_of(gateway: &Gateway) -> BTreeSet<Port> {
    gateway.parents().flat_map(|parent| parent.claims()).map(|(port, _)| port).collect()
}

/// Each port for HTTPS gets its twin for UDP, unless a listener has that.
fn add_ports_for_http3(gateway: &Gateway, ports: &mut Vec<LbPort>) {
    let listeners = gateway.parents().flat_map(|parent| {
        let own = parent.listeners.iter().filter(|it| it.protocol == Some(Protocol::Https));
        own.filter_map(|listener| parent.port_of(listener))
    });
    let mut wanted = BTreeSet::from_iter(listeners.map(|port| port.number));
    for port in ports.iter().filter(|port| port.bind.is_udp) {
        wanted.remove(&port.public);
    }
    let twins = ports.iter().filter(|port| wanted.contains(&port.public));
    let twins = Vec::from_iter(twins.map(|port| LbPort { bind: port.bind.over_udp(), ..*port }));
    ports.extend(twins);
}

fn lb_address(
    gateway: &Gateway,
    service: Option<ObjectName>,
    ports: Vec<LbPort>,
    addresses: Vec<String>,
) -> LbAddress {
    let name = &gateway.own.gateway;
    // The keys that narthex goes by are not a Gateway's to set.
    let foreign = |map: &Labels| {
        let entries = map.iter().filter(|(key, _)| !key.starts_with("narthex.io/"));
        Labels::from_iter(entries.map(|(key, value)| (key.clone(), value.clone())))
    };
    let mut labels = foreign(&gateway.infrastructure.labels);
    for (key, value) in [(NAME_LABEL, name.name()), (CLASS_LABEL, &gateway.class)] {
        if value.len() <= MAX_LABEL {
            labels.insert(key.into(), value.into());
        }
    }
    let infrastructure = LbInfrastructure {
        local_service: name.sibling(&service_name("gateway", gateway)),
        labels,
        annotations: foreign(&gateway.infrastructure.annotations),
        address: gateway.requested.iter().flatten().next().copied(),
    };
    LbAddress {
        key: key(gateway),
        service,
        is_public: true,
        ports,
        addresses,
        owners: vec![Subject::Object(gateway.own.object.clone())],
        infrastructure: Some(Box::new(infrastructure)),
    }
}

/// Clusters store this and the names that are made from it, so neither can change.
fn key(gateway: &Gateway) -> String {
    format!("gateway/{}", gateway.own.gateway)
}

fn service_name(prefix: &str, gateway: &Gateway) -> String {
    let stem = String::from_iter(gateway.own.gateway.name().replace('.', "-").chars().take(40));
    format!("{prefix}-{stem}-{:010x}", stable_hash(&key(gateway)) >> 24)
}

fn lb_service_name(gateway: &Gateway, context: &Context) -> Option<ObjectName> {
    Some(ObjectName::new(context.options.own_namespace.as_ref()?, &service_name("gw", gateway)))
}

fn lb_service<'a>(gateway: &Gateway, context: &Context<'a>) -> Option<&'a Service> {
    let service = context.store.services.get(&lb_service_name(gateway, context)?, context.reads)?;
    if service.is_lb_service { Some(service) } else { None }
}
