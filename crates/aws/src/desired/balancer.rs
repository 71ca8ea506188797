//! The load balancer itself.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{Diagnosis, Reason};

use super::settle::{Current, resolved, settle, settle_pairs};
use super::{Draft, Objections, approval_needed, subnets};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Balancer, Id, Listener, SecurityGroup, new_id};

/// A load balancer with its security groups.
pub(super) struct SecuredBalancer {
    pub(super) balancer: Balancer,
    pub(super) security_group: Option<SecurityGroup>,
    pub(super) backend_group: Option<SecurityGroup>,
    /// The group that targets are to admit.
    pub(super) source: Option<Id>,
    pub(super) diagnoses: Vec<Diagnosis>,
}

impl Draft<'_> {
    /// A change of scheme means a new load balancer, with a new address.
    pub(super) fn scheme(&self) -> Result<String, Objections> {
        let old = self.found.balancer.as_ref();
        let current = Current::of(old, |old| Some(old.scheme.clone()));
        let scheme =
            settle("scheme", &self.members, current, |spec| Ok(spec.shared.scheme.clone()))?;
        let scheme = match (scheme, old) {
            (Some(scheme), _) => scheme,
            (None, Some(old)) if self.is_network() => old.scheme.clone(),
            (None, _) => self.options.default_load_balancer_scheme.clone(),
        };
        let Some(old) = old.filter(|old| old.scheme != scheme) else { return Ok(scheme) };
        let problem = format!(
            "the load balancer {} is {}, and one that is {scheme} would have another address",
            old.name, old.scheme
        );
        let problem = match (self.is_approved, self.has_held()) {
            (true, false) => return Ok(scheme),
            (true, true) => PartialDiagnosis::new(
                Reason::ApprovalNeeded,
                problem,
                "Mend the group's other members, whose rules would be lost",
            ),
            _ => approval_needed(
                old,
                &problem,
                &format!("Set the scheme to {}. Or, to have it replaced", old.scheme),
            ),
        };
        Err(self.object_all("scheme", &problem))
    }

    /// `predecessor` is the one that was found, even if it is to be replaced.
    pub(super) fn balancer(
        &self,
        scheme: String,
        listeners: &BTreeMap<u16, Listener>,
        predecessor: Option<&Balancer>,
    ) -> Result<SecuredBalancer, Objections> {
        let old = self.found.balancer.as_ref();
        let everyone = &self.members[..];
        let name = match old {
            Some(old) => old.name.clone(),
            None => self.free_name(&scheme, predecessor)?,
        };
        let current = Current::of(old, |old| Some(old.subnets.clone()));
        let chosen = settle("subnets", everyone, current, |spec| {
            resolved(&spec.shared.subnets, |asked| subnets::chosen(self, asked))
        })?;
        let subnets = match chosen.or(old.map(|old| old.subnets.clone())) {
            Some(subnets) => subnets,
            None => subnets::discovered(self, &scheme)
                .map_err(|problem| self.object_all("subnets", &problem))?,
        };
        let balancer = Balancer {
            id: old.map_or_else(|| new_id(format!("load balancer {name}")), |old| old.id.clone()),
            dns_name: old.map_or_else(|| new_id(format!("of {name}")), |old| old.dns_name.clone()),
            name,
            kind: if self.is_network() { "network" } else { "application" }.into(),
            scheme,
            is_provisioning: old.is_none_or(|old| old.is_provisioning),
            is_dualstack: self.is_dualstack(),
            subnets,
            security_groups: BTreeSet::new(),
            attributes: settle_pairs(
                "load-balancer-attributes",
                everyone,
                old.map(|old| &old.attributes),
                |spec| Some(&spec.attributes),
            )?,
            tags: self.shared_tags("LoadBalancer", everyone, old.map(|old| &old.tags))?,
        };
        self.guarded(balancer, listeners)
    }

    /// Asked for a name that is taken, AWS would hand over the load balancer that has it.
    fn free_name(
        &self,
        scheme: &str,
        predecessor: Option<&Balancer>,
    ) -> Result<String, Objections> {
        const KEY: &str = "load-balancer-name";
        let name =
            settle(KEY, &self.members, Current::Nothing, |spec| Ok(spec.shared.name.clone()))?;
        let name = name.unwrap_or_else(|| self.names.balancer(self.uid(), scheme));
        let mut others = self
            .account
            .balancers
            .iter()
            .filter(|other| predecessor.is_none_or(|own| own.id != other.id));
        if others.any(|other| other.name == name) {
            let problem =
                format!("there is a load balancer {name} already, without the tags of this one");
            return Err(self.object_all(
                KEY,
                &PartialDiagnosis::new(Reason::InvalidAnnotation, problem, "Choose another name"),
            ));
        }
        Ok(name)
    }

    pub(super) fn is_dualstack(&self) -> bool {
        self.found.balancer.as_ref().is_some_and(|old| old.is_dualstack)
    }

    /// An NLB has one member, whose uid is part of its names.
    pub(super) fn uid(&self) -> &str {
        self.members.first().map_or("", |member| &member.meta.uid)
    }
}
