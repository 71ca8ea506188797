//! A load balancer's kinds of address, its subnets, and an NLB's fixed addresses in each.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use narthex_compile::spec::{LoadBalancerSpec, NetworkOnly, Setting, Subnets};
use narthex_model::{Diagnosis, Reason};

use super::balancer::fixed_at_creation;
use super::settle::{Current, resolved, settle};
use super::subnets::{self, Search};
use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Balancer, Id, Placement, Subnet};

/// AWS chooses this prefix for source NAT.
const AUTO_ASSIGNED: &str = "auto_assigned";

/// What decides where one load balancer stands.
pub(super) struct Siting<'a> {
    pub(super) is_frontend: bool,
    pub(super) scheme: &'a str,
    pub(super) old: Option<&'a Balancer>,
    pub(super) network: &'a NetworkOnly,
}

/// An annotation, and what is wrong with it.
type Mistake = (&'static str, String);

impl Siting<'_> {
    fn key(&self, key: &str) -> String {
        if self.is_frontend { format!("frontend-nlb-{key}") } else { key.into() }
    }

    fn asked<'s>(&self, spec: &'s LoadBalancerSpec) -> &'s Setting<Subnets> {
        if self.is_frontend { &spec.frontend.subnets } else { &spec.shared.subnets }
    }
}

impl Draft<'_> {
    pub(super) fn address_type(&self) -> Result<String, Objections> {
        let current =
            Current::of(self.found.balancer.as_ref(), |old| Some(old.address_type.clone()));
        let asked = settle("ip-address-type", &self.members, current, |spec| {
            Ok(spec.shared.address_type.clone())
        })?;
        Ok(asked.unwrap_or("ipv4".into()))
    }

    pub(super) fn has_nat_prefixes(&self, siting: &Siting) -> bool {
        let had = self.is_dualstack && siting.old.is_some_and(|old| old.has_nat_prefixes);
        siting.network.has_nat_prefixes.unwrap_or(had)
    }

    pub(super) fn placements(
        &self,
        siting: &Siting,
        warnings: &mut Vec<Diagnosis>,
    ) -> Result<BTreeMap<Id, Placement>, Objections> {
        let ids = self.subnets_in_order(siting)?;
        let asked = self.asked_placements(siting, &ids).map_err(|(key, problem)| {
            let problem = PartialDiagnosis::new(
                Reason::InvalidAnnotation,
                problem,
                "Correct that, or remove this",
            );
            self.object_all(&siting.key(key), &problem)
        })?;
        let mut all = BTreeMap::new();
        for (id, asked) in ids.into_iter().zip(asked) {
            let placement = match siting.old.and_then(|old| old.subnets.get(&id)) {
                Some(old) => kept(&asked, old),
                None => asked.clone(),
            };
            if let Some(key) = unmet(&asked, &placement) {
                let problem = fixed_at_creation(&format!("its address in {id}"));
                warnings.extend(self.warn_all(&siting.key(key), &problem));
            }
            all.insert(id, placement);
        }
        Ok(all)
    }

    /// They are in the order in which they were named, or else in that of their IDs.
    fn subnets_in_order(&self, siting: &Siting) -> Result<Vec<Id>, Objections> {
        let key = siting.key("subnets");
        let needs_one = siting.is_frontend
            || self.is_network()
            || self.options.gate("ALBSingleSubnet") == Some(true);
        let search = Search { draft: self, zones: if needs_one { 1 } else { 2 } };
        let ids = |old: &Balancer| BTreeSet::from_iter(old.subnets.keys().cloned());
        let current = Current::of(siting.old, |old| Some(ids(old)));
        let chosen = settle(&key, &self.members, current, |spec| {
            resolved(siting.asked(spec), |asked| search.chosen(asked))
        })?;
        let chosen = match chosen.or(siting.old.map(ids)) {
            Some(chosen) => chosen,
            None => search
                .discovered(siting.scheme)
                .map_err(|problem| self.object_all(&key, &problem))?,
        };
        let mut all = Vec::from_iter(chosen);
        if let Some(Subnets::Named(names)) =
            self.served().find_map(|it| siting.asked(it.spec).value())
        {
            all.sort_by_key(|id| {
                let subnet = self.subnet(id)?;
                names.iter().position(|name| subnets::is_called(subnet, name))
            });
        }
        Ok(all)
    }

    fn subnet(&self, id: &Id) -> Option<&Subnet> {
        self.account.subnets.iter().find(|subnet| subnet.id == *id)
    }

    fn asked_placements(&self, siting: &Siting, ids: &[Id]) -> Result<Vec<Placement>, Mistake> {
        let NetworkOnly { allocations, private_addresses, ipv6_addresses, nat_prefixes, .. } =
            siting.network;
        let is_internal = siting.scheme == "internal";
        let has_nat = self.is_dualstack && self.has_nat_prefixes(siting);
        for (key, count, is_possible, needed) in [
            ("eip-allocations", allocations.len(), !is_internal, "the scheme internet-facing"),
            ("private-ipv4-addresses", private_addresses.len(), is_internal, "the scheme internal"),
            (
                "ipv6-addresses",
                ipv6_addresses.len(),
                self.is_dualstack,
                "the address type dualstack",
            ),
            (
                "source-nat-ipv6-prefixes",
                nat_prefixes.len(),
                has_nat,
                "dualstack, and prefixes for source NAT turned on",
            ),
        ] {
            if count > 0 && !is_possible {
                return Err((key, format!("this needs {needed}")));
            } else if count > 0 && count != ids.len() {
                return Err((
                    key,
                    format!("it lists {count}, and needs one for each of {} subnets", ids.len()),
                ));
            }
        }
        let placement = |(at, id): (usize, &Id)| {
            let subnet = self.subnet(id);
            let within = |key, all: &[IpAddr], range: Option<&String>| {
                let range = range.and_then(|range| range.parse::<IpNet>().ok());
                match all.iter().find(|address| range.is_some_and(|range| range.contains(*address)))
                {
                    None if !all.is_empty() => Err((key, format!("none of these is within {id}"))),
                    address => Ok(address.copied()),
                }
            };
            Ok(Placement {
                allocation: allocations.get(at).cloned(),
                private_address: within(
                    "private-ipv4-addresses",
                    private_addresses,
                    subnet.map(|it| &it.range),
                )?,
                ipv6_address: within(
                    "ipv6-addresses",
                    ipv6_addresses,
                    subnet.and_then(|it| it.ipv6_range.as_ref()),
                )?,
                nat_prefix: nat_prefixes.get(at).cloned(),
            })
        };
        ids.iter().enumerate().map(placement).collect()
    }
}

/// In a subnet that it is in, an NLB keeps its addresses. It can only gain those for IPv6.
fn kept(asked: &Placement, old: &Placement) -> Placement {
    Placement {
        allocation: old.allocation.clone(),
        private_address: asked.private_address.and(old.private_address),
        ipv6_address: asked.ipv6_address.map(|own| old.ipv6_address.unwrap_or(own)),
        nat_prefix: asked.nat_prefix.clone().map(|own| old.nat_prefix.clone().unwrap_or(own)),
    }
}

/// The annotation that asks for what the NLB does not get.
fn unmet(asked: &Placement, given: &Placement) -> Option<&'static str> {
    let is_any_prefix = asked.nat_prefix.as_deref() == Some(AUTO_ASSIGNED);
    if asked.allocation.is_some() && asked.allocation != given.allocation {
        Some("eip-allocations")
    } else if asked.private_address != given.private_address {
        Some("private-ipv4-addresses")
    } else if asked.ipv6_address != given.ipv6_address {
        Some("ipv6-addresses")
    } else if asked.nat_prefix != given.nat_prefix && !is_any_prefix {
        Some("source-nat-ipv6-prefixes")
    } else {
        None
    }
}
