//! Target groups, and the bindings that fill them.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_compile::spec::{self, Action, LoadBalancerSpec, Target};
use narthex_model::{Reason, field};

use super::balancer::SecuredBalancer;
use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::metadata::Metadata;
use crate::naming::binding_labels;
use crate::resources::{Binding, BindingSpec, Listener, Source, TargetGroup, new_id};

impl Draft<'_> {
    /// Returns a group for each that [`Self::asked_groups`] gives, in that order.
    pub(super) fn target_groups(&self) -> Result<Vec<TargetGroup>, Objections> {
        let mut groups = Vec::<TargetGroup>::new();
        for (spec, asked) in self.asked_groups() {
            let is_same = |other: &&TargetGroup| self.names.resource(&other.tags) == asked.key;
            let old =
                self.found.target_groups.iter().filter(is_same).find(|old| old.form == asked.form);
            let port = if let IntOrString::Int(number) = asked.traffic_port { number } else { 1 };
            let owner = spec.subject.name().unwrap_or(&asked.service);
            let name = old.map_or_else(
                || self.names.target_group(owner, self.uid(), asked, port),
                |old| old.name.clone(),
            );
            let is_taken =
                old.is_none() && self.account.target_groups.iter().any(|other| other.name == name);
            let is_anothers = old
                .and_then(|old| self.owner_of_group(old))
                .is_some_and(|owner| *owner != spec.subject);
            if is_taken || is_anothers || groups.iter().any(|other| is_same(&other)) {
                let problem = format!(
                    "its target group {name} for {} would be mistaken for another's",
                    asked.key
                );
                let problem = PartialDiagnosis::new(
                    Reason::ProvisioningFailed,
                    problem,
                    "Rename the object, or delete the other group",
                );
                return Err(vec![problem.holding(&spec.subject, field!(metadata.name))]);
            }
            groups.push(TargetGroup {
                id: old
                    .map_or_else(|| new_id(format!("target group {name}")), |old| old.id.clone()),
                name,
                vpc: self.account.vpc.id.clone(),
                port,
                form: asked.form.clone(),
                is_ipv6: old.map_or(asked.service_has_ipv6 && self.is_dualstack, |old| old.is_ipv6),
                check: asked.check.clone(),
                attributes: asked.attributes.clone(),
                tags: self.tags(&asked.key, &asked.tags, old.map(|old| &old.tags)),
                owner: Some(spec.subject.clone()),
            });
        }
        Ok(groups)
    }

    fn asked_groups(&self) -> impl Iterator<Item = (&LoadBalancerSpec, &spec::TargetGroup)> {
        self.served()
            .flat_map(|member| member.spec.target_groups.iter().map(|group| (member.spec, group)))
    }

    /// The same action, with every target by its ARN or the placeholder for that.
    pub(super) fn with_ids(
        &self,
        action: &Action,
        groups: &[TargetGroup],
    ) -> Result<Action, PartialDiagnosis> {
        if let Action::Behind(auth, last) = action {
            let auth = self.with_credentials(auth)?;
            return Ok(Action::Behind(auth.into(), self.with_ids(last, groups)?.into()));
        }
        let Action::Forward { shares, stickiness } = action else { return Ok(action.clone()) };
        let resolve = |(target, weight): (&Target, &u16)| {
            let mut others = self.account.target_groups.iter();
            let (group, name) = match target {
                Target::Own(key) => {
                    (groups.iter().find(|group| self.names.resource(&group.tags) == key), key)
                }
                Target::Arn(arn) => (others.find(|group| group.id == *arn), arn),
                Target::Name(name) => (others.find(|group| group.name == *name), name),
            };
            let missing = || {
                PartialDiagnosis::new(
                    Reason::AwsResourceNotFound,
                    format!("there is no target group {name}"),
                    "Name one that exists",
                )
            };
            Ok((Target::Arn(group.ok_or_else(missing)?.id.clone()), *weight))
        };
        Ok(Action::forward(
            shares.iter().map(resolve).collect::<Result<_, PartialDiagnosis>>()?,
            *stickiness,
        ))
    }

    pub(super) fn bindings(
        &self,
        groups: &[TargetGroup],
        secured: &SecuredBalancer,
    ) -> Result<Vec<Binding>, Objections> {
        let binding =
            |((spec, asked), group): ((&LoadBalancerSpec, &spec::TargetGroup), &TargetGroup)| {
                let old = self.found.bindings.iter().find(|old| {
                    old.spec.target_group == group.id
                        && old.name.namespace() == asked.service.namespace()
                });
                let mut binding_spec = BindingSpec::default();
                binding_spec.target_group = group.id.clone();
                binding_spec.target_type = Some(group.form.target_type.clone());
                binding_spec.target_group_protocol = Some(group.form.protocol.clone());
                binding_spec.ip_address_type =
                    Some(if group.is_ipv6 { "ipv6" } else { "ipv4" }.into());
                binding_spec.vpc = Some(group.vpc.clone());
                binding_spec.service_ref.name = asked.service.name().into();
                binding_spec.service_ref.port = asked.service_port.clone();
                if !asked.node_labels.is_empty() {
                    binding_spec.node_selector = Some(LabelSelector {
                        match_labels: Some(asked.node_labels.clone()),
                        match_expressions: None,
                    });
                }
                binding_spec.set_access(match &secured.source {
                    _ if secured.balancer.security_groups.is_empty() => {
                        self.access_without_groups(spec, asked, group.is_ipv6, secured)?
                    }
                    Some(id) => self.access_from(&Source::Group(id.clone()), asked),
                    None => BTreeSet::new(),
                });
                let name =
                    old.map_or_else(|| asked.service.sibling(&group.name), |old| old.name.clone());
                Ok(Binding {
                    name,
                    created: 0,
                    labels: binding_labels(self.names.stack),
                    meta: Metadata::default(),
                    spec: binding_spec,
                    fault: None,
                })
            };
        self.asked_groups().zip(groups).map(binding).collect()
    }

    /// Adds the groups that rules still lead to, or that a held member may have made, with their
    /// bindings.
    pub(super) fn keep_what_is_held(
        &self,
        listeners: &BTreeMap<u16, Listener>,
        groups: &mut Vec<TargetGroup>,
        bindings: &mut Vec<Binding>,
    ) {
        let used = BTreeSet::from_iter(
            listeners.values().flat_map(Listener::actions).flat_map(Action::targets),
        );
        for old in &self.found.target_groups {
            let is_held = self
                .members
                .iter()
                .any(|it| it.is_held && self.possible_owners(old).contains(&&it.spec.subject));
            if (is_held || used.contains(&Target::Arn(old.id.clone())))
                && groups.iter().all(|group| group.id != old.id)
            {
                groups.push(old.clone());
                bindings.extend(
                    self.found.bindings.iter().filter(|it| it.spec.target_group == old.id).cloned(),
                );
            }
        }
    }
}
