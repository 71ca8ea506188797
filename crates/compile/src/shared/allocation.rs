//! Shares out the addresses of a pool, or the ports of the pod, so that all replicas agree.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use ipnet::IpNet;
use narthex_model::{Bind, ObjectName};

use super::{Context, LbPort, stable_hash};
use crate::objects::{Port, Service, ServicePort};

/// Below NodePorts and the kernel's own choice of ports.
const POD_PORTS: Range<u16> = 20_000..30_000;

/// A range of addresses, as numbers to allocate.
#[derive(Clone, Copy)]
pub(crate) struct AddressPool(pub(crate) IpNet);

/// The ports that one load balancer's Service is to lead to the pod.
pub(crate) struct PortRequest<'a> {
    pub(crate) key: String,
    pub(crate) service: Option<&'a Service>,
    /// Each with whether it is UDP.
    pub(crate) ports: Vec<(u16, bool)>,
}

impl AddressPool {
    pub(crate) fn range(self) -> Range<u128> {
        let first = self.0.hosts().next().map_or(0, Self::number);
        let last = self.0.hosts().next_back().map_or(0, Self::number);
        first..last.saturating_add(1)
    }

    pub(crate) fn address(self, number: u128) -> IpAddr {
        match self.0 {
            IpNet::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
            IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
        }
    }

    pub(crate) fn number(address: IpAddr) -> u128 {
        match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        }
    }
}

/// The pod's ports for each request. The oldest must come first, so that a newcomer moves no other.
pub(crate) fn pod_ports(
    requests: &[PortRequest],
    taken: &BTreeSet<u16>,
    context: &Context,
) -> Vec<Vec<LbPort>> {
    if requests.is_empty() {
        return Vec::new();
    }
    let each_port = requests.iter().flat_map(|request| {
        request.ports.iter().map(|&(port, is_udp)| AllocationRequest {
            name: format!("{} {port} {is_udp}", request.key),
            certain: Vec::from_iter(
                request.service.and_then(|service| recorded_port(service, port, is_udp)),
            ),
            likely: Vec::new(),
            takes_any: true,
        })
    });
    let taken = taken.iter().copied().map(u128::from).collect();
    // A Service can outlast its load balancer, and would lead its clients to the newcomer.
    let held = target_ports_of_lb_services(context);
    let is_held = |_, port| held.contains(&port);
    let range = POD_PORTS.start.into()..POD_PORTS.end.into();
    let mut chosen = allocate(&Vec::from_iter(each_port), range, taken, is_held).into_iter();
    let address = context.options.listen_address;
    let ports_of = |request: &PortRequest| {
        let ports = request.ports.iter().filter_map(|&(public, is_udp)| {
            Some(LbPort { public, bind: Bind { address, port: chosen.next()?? as u16, is_udp } })
        });
        ports.collect()
    };
    requests.iter().map(ports_of).collect()
}

/// Where clients reach the Service of a load balancer.
pub(crate) fn addresses_of(service: &Service, is_public: bool) -> Vec<String> {
    match (&service.exposure, is_public) {
        (Some(exposure), true) => exposure.addresses.clone(),
        (None, false) => service.cluster_ip.iter().map(ToString::to_string).collect(),
        // Its type is about to change.
        _ => Vec::new(),
    }
}

fn target_ports_of_lb_services(Context { options, store, reads }: &Context) -> BTreeSet<u128> {
    let Some(namespace) = &options.own_namespace else { return BTreeSet::new() };
    let names = store.services.names_in(namespace, reads);
    let services =
        names.filter_map(|name| store.services.get(&ObjectName::new(namespace, name), reads));
    let own = services.filter(|service| service.is_lb_service);
    own.flat_map(|service| &service.ports).filter_map(target_port).collect()
}

fn recorded_port(service: &Service, number: u16, is_udp: bool) -> Option<u128> {
    let is_meant = |port: &&ServicePort| port.number == i32::from(number) && port.is_udp == is_udp;
    target_port(service.ports.iter().find(is_meant)?)
}

fn target_port(port: &ServicePort) -> Option<u128> {
    match port.target {
        Port::Number(target) => target.try_into().ok(),
        Port::Name(_) => None,
    }
}

/// A request for one number from a range.
pub(crate) struct AllocationRequest {
    pub(crate) name: String,
    /// The numbers that are recorded as its own.
    pub(crate) certain: Vec<u128>,
    /// The numbers that are recorded with no word of whose they are, or that it asks for.
    pub(crate) likely: Vec<u128>,
    /// Whether another number will do if none of those is free.
    pub(crate) takes_any: bool,
}

/// `is_held` says whether the request at an index must do without a number that it has no record of.
pub(crate) fn allocate(
    requests: &[AllocationRequest],
    range: Range<u128>,
    mut taken: BTreeSet<u128>,
    is_held: impl Fn(usize, u128) -> bool,
) -> Vec<Option<u128>> {
    let mut chosen = vec![None; requests.len()];
    for round in 0..3 {
        for (index, (request, place)) in requests.iter().zip(&mut chosen).enumerate() {
            if place.is_some() {
                continue;
            }
            let is_free = |number: &u128| range.contains(number) && !taken.contains(number);
            *place = match round {
                0 => request.certain.iter().copied().find(is_free),
                1 => request.likely.iter().copied().find(is_free),
                _ if !request.takes_any => None,
                _ => {
                    let start = range.start
                        + u128::from(stable_hash(&request.name)) % (range.end - range.start).max(1);
                    let mut numbers = (start..range.end).chain(range.start..start);
                    numbers.find(|number| is_free(number) && !is_held(index, *number))
                }
            };
            taken.extend(*place);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(name: &str, certain: &[u128], likely: &[u128]) -> AllocationRequest {
        AllocationRequest {
            name: name.into(),
            certain: certain.into(),
            likely: likely.into(),
            takes_any: true,
        }
    }

    #[test]
    fn what_is_recorded_is_kept_whoever_is_older() {
        let requests = [
            request("new", &[], &[]),
            request("unsure", &[], &[1, 2]),
            request("sure", &[1], &[]),
            request("late", &[9], &[]),
        ];
        let chosen = allocate(&requests, 1..4, BTreeSet::new(), |_, _| false);
        assert_eq!(chosen, [Some(3), Some(2), Some(1), None]);
    }

    #[test]
    fn what_is_held_goes_only_to_one_that_has_a_record_of_it() {
        let requests = [request("new", &[], &[]), request("sure", &[1], &[])];
        assert_eq!(allocate(&requests, 1..3, BTreeSet::new(), |_, _| true), [None, Some(1)]);
    }
}
