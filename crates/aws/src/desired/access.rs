//! What the targets' security groups have to admit, as a binding says it.

use std::collections::BTreeSet;

use ipnet::IpNet;
use narthex_compile::spec::{self, LoadBalancerSpec};
use narthex_model::Reason;

use super::balancer::SecuredBalancer;
use super::settle::field;
use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::naming;
use crate::resources::{PortAccess, Source, transports};

impl Draft<'_> {
    pub(super) fn access_from(
        &self,
        source: &Source,
        group: &spec::TargetGroup,
    ) -> BTreeSet<PortAccess> {
        let all = traffic(source, group).chain([check(source, group)]);
        if self.options.disable_restricted_sg_rules {
            all.map(|access| PortAccess { port: None, ..access }).collect()
        } else {
            all.collect()
        }
    }

    /// Behind an NLB that has no security group, the targets' own rules keep clients out.
    pub(super) fn access_without_groups(
        &self,
        spec: &LoadBalancerSpec,
        group: &spec::TargetGroup,
        is_ipv6: bool,
        secured: &SecuredBalancer,
    ) -> Result<BTreeSet<PortAccess>, Objections> {
        let is_udp = transports(&group.form.protocol).contains(&"UDP");
        let preserves =
            group.attributes.get("preserve_client_ip.enabled").map(|value| value == "true");
        let sees_clients = is_udp || preserves.unwrap_or(group.form.target_type == "instance");
        let manages = spec.shared.manages_backend_rules.value() != Some(&false);
        let clients = spec.shared.clients.value();
        // A client of the other family reaches a target from the NLB's own address.
        let is_enforceable = sees_clients && manages && !self.is_dualstack;
        if clients.is_some_and(|clients| !is_enforceable || !clients.prefix_lists.is_empty()) {
            let problem = "its NLB has no security group, and the rules of its targets cannot keep other clients out";
            let fix = "Create the Service anew, or set preserve_client_ip.enabled=true and give only CIDR ranges, without dualstack";
            let problem = PartialDiagnosis::new(Reason::UnsupportedAnnotation, problem, fix);
            return Err(vec![
                problem.holding(&spec.subject, field(&spec.subject, "inbound-cidrs")),
            ]);
        }
        let subnets = self
            .account
            .subnets
            .iter()
            .filter(|subnet| secured.balancer.subnets.contains_key(&subnet.id));
        let subnets = subnets
            .filter_map(|it| if is_ipv6 { it.ipv6_range.clone() } else { Some(it.range.clone()) });
        let subnets = Vec::from_iter(subnets.map(Source::Range));
        // The targets see only addresses of their own family.
        let is_seen = |range: &&IpNet| range.addr().is_ipv6() == is_ipv6;
        let ranges = match clients {
            Some(clients) => {
                clients.ranges.iter().filter(is_seen).map(ToString::to_string).collect()
            }
            None if secured.balancer.scheme == "internal" => {
                self.account.vpc.ranges.iter().filter(is_seen).map(ToString::to_string).collect()
            }
            None => vec![if is_ipv6 { "::/0" } else { "0.0.0.0/0" }.to_owned()],
        };
        let admits_checks = clients.is_none() || ranges.iter().any(|range| range == "0.0.0.0/0");
        let sources = if sees_clients {
            ranges.into_iter().map(Source::Range).collect()
        } else {
            subnets.clone()
        };
        let mut all = BTreeSet::from_iter(sources.iter().flat_map(|source| traffic(source, group)));
        let is_checked_apart = subnets
            .iter()
            .any(|source| traffic(source, group).all(|own| own != check(source, group)));
        if is_checked_apart || !admits_checks {
            all.extend(subnets.iter().map(|source| check(source, group)));
        }
        Ok(if manages { all } else { BTreeSet::new() })
    }
}

fn traffic(source: &Source, group: &spec::TargetGroup) -> impl Iterator<Item = PortAccess> {
    let port = Some(naming::text(&group.traffic_port));
    transports(&group.form.protocol).iter().map(move |&protocol| PortAccess {
        source: source.clone(),
        protocol: protocol.into(),
        port: port.clone(),
    })
}

fn check(source: &Source, group: &spec::TargetGroup) -> PortAccess {
    let port =
        group.check.port.map_or_else(|| naming::text(&group.traffic_port), |port| port.to_string());
    PortAccess { source: source.clone(), protocol: "TCP".into(), port: Some(port) }
}
