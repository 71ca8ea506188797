//! The rules in the targets' own security groups that let load balancers in.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use narthex_model::{Diagnosis, Reason, field};

use super::ResolvedBinding;
use crate::diagnosis::PartialDiagnosis;
use crate::diff::{Step, Steps};
use crate::naming::{CLUSTER_TAG, SHARED_RULE, membership_tag};
use crate::options::Options;
use crate::resources::{Id, Interface, Permission, PortAccess, SecurityGroup, Source, Target, Vpc};

const EVERY_PORT: (i32, i32) = (0, 65_535);

pub(crate) struct Network<'a> {
    pub(crate) options: &'a Options,
    pub(crate) vpc: &'a Vpc,
    pub(crate) interfaces: &'a [Interface],
    pub(crate) security_groups: &'a [SecurityGroup],
}

impl Network<'_> {
    /// The steps come in batches, each for one source, so that a binding that names a wrong one
    /// holds up no other. While some binding's needs are not known, only sources that none names
    /// are revoked.
    pub(crate) fn diff(
        &self,
        bindings: &[ResolvedBinding],
    ) -> (Vec<(Source, Vec<Step>)>, Vec<Diagnosis>) {
        let mut desired = BTreeMap::<&Id, BTreeSet<Permission>>::new();
        let mut diagnoses = Vec::new();
        let sees_all = self.options.watch_namespace.is_none()
            && bindings.iter().all(|it| it.binding.fault.is_none());
        let mut is_complete = true;
        let mut named = BTreeSet::new();
        let mut groups = BTreeMap::new();
        for ResolvedBinding { binding, targets, .. } in
            bindings.iter().filter(|resolved| !resolved.binding.meta.is_deleting)
        {
            let access = binding.spec.access();
            named.extend(access.iter().map(|access| access.source.clone()));
            is_complete &= targets.is_some() || access.is_empty();
            let mut problem = None;
            for target in targets
                .iter()
                .flat_map(BTreeMap::keys)
                .filter(|target| !access.is_empty() && !self.vpc.lacks(target))
            {
                match groups.entry(&target.id).or_insert_with(|| self.group_of(&target.id)) {
                    Ok(id) => desired
                        .entry(id)
                        .or_default()
                        .extend(access.iter().map(|access| permission(access, target))),
                    Err(own) => {
                        problem = Some(own.about(&binding.subject(), field!(spec.networking)))
                    }
                }
            }
            is_complete &= problem.is_none();
            diagnoses.extend(problem);
        }

        let mut batches = Vec::new();
        let cluster = &self.options.cluster_name;
        for group in self.security_groups {
            let is_used = desired.contains_key(&group.id)
                || group.tags.contains_key(&membership_tag(cluster));
            let own = self.merged(desired.remove(&group.id).unwrap_or_default());
            for source in
                BTreeSet::from_iter(own.iter().chain(group.permissions.keys()).map(|it| &it.source))
            {
                let is_ours = self.cluster_of(source).map_or(is_used, |owner| owner == cluster);
                let may_go = sees_all && is_ours && (is_complete || !named.contains(source));
                let new = own
                    .iter()
                    .filter(|it| it.source == *source)
                    .map(|it| (it.clone(), SHARED_RULE.into()));
                let mut steps = Steps::default();
                steps.permissions(&new.collect(), group, |it, description| {
                    may_go && it.source == *source && description == SHARED_RULE
                });
                if !steps.all.is_empty() {
                    batches.push((source.clone(), steps.all));
                }
            }
        }
        (batches, diagnoses)
    }

    /// One range of ports for each source group and protocol, as a group holds few rules.
    fn merged(&self, all: BTreeSet<Permission>) -> Vec<Permission> {
        let mut all = Vec::from_iter(all);
        all.dedup_by(|next, kept| {
            let is_alike = matches!(kept.source, Source::Group(_))
                && (&next.source, &next.protocol) == (&kept.source, &kept.protocol);
            let merges = is_alike && !self.options.disable_restricted_sg_rules;
            if merges {
                kept.ports.1 = kept.ports.1.max(next.ports.1);
            }
            merges
        });
        all
    }

    fn cluster_of(&self, source: &Source) -> Option<&String> {
        let Source::Group(id) = source else { return None };
        self.security_groups.iter().find(|group| group.id == *id)?.tags.get(CLUSTER_TAG)
    }

    /// The only security group on the target's interface, or else the one with the cluster's tag.
    fn group_of(&self, target: &Id) -> Result<&Id, PartialDiagnosis> {
        let address = target.parse::<IpAddr>().ok();
        let has_it = |interface: &&Interface| match address {
            Some(address) => interface.addresses.iter().any(|range| range.contains(&address)),
            None => interface.primary_of.as_ref() == Some(target),
        };
        let interface = self.interfaces.iter().find(has_it).ok_or_else(|| {
            let problem = format!("no network interface in {} is that of {target}, so no rule lets the load balancer reach it", self.vpc.id);
            PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, "If pods get no addresses from the VPC, use instance targets")
        })?;
        let tag = membership_tag(&self.options.cluster_name);
        let more = &self.options.service_target_eni_security_group_tags;
        let is_tagged = |group: &&SecurityGroup| {
            group.tags.contains_key(&tag)
                && more.iter().all(|(key, value)| group.tags.get(key) == Some(value))
        };
        let tagged = self
            .security_groups
            .iter()
            .filter(|group| interface.security_groups.contains(&group.id))
            .filter(is_tagged);
        match (&interface.security_groups[..], &Vec::from_iter(tagged)[..]) {
            ([only], _) => Ok(only),
            (_, [only]) => Ok(&only.id),
            (_, tagged) => {
                let problem = format!(
                    "{} security groups of {target} have the tag {tag}, so no rule lets the load balancer reach it",
                    tagged.len()
                );
                Err(PartialDiagnosis::new(
                    Reason::AwsResourceNotFound,
                    problem,
                    "Give exactly one of them that tag",
                ))
            }
        }
    }
}

/// A port's name stands for the target's own.
fn permission(PortAccess { source, protocol, port }: &PortAccess, target: &Target) -> Permission {
    let port = port.as_ref().map(|port| port.parse().unwrap_or(target.port.into()));
    Permission {
        source: source.clone(),
        protocol: protocol.to_ascii_lowercase(),
        ports: port.map_or(EVERY_PORT, |port| (port, port)),
    }
}
