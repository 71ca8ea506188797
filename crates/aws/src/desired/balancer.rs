//! The load balancer itself.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{NetworkOnly, Setting};
use narthex_model::{Diagnosis, Reason};

use super::addresses::Siting;
use super::settle::{Current, settle, settle_pairs};
use super::{Draft, Objections};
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
        let undo = format!("Set the scheme to {}", old.scheme);
        match self.obstacle_to_leaving(old, problem, &undo) {
            Some(problem) => Err(self.object_all("scheme", &problem)),
            None => Ok(scheme),
        }
    }

    /// `predecessor` is the one that was found, even if it is to be replaced.
    pub(super) fn balancer(
        &self,
        scheme: String,
        address_type: String,
        listeners: &BTreeMap<u16, Listener>,
        predecessor: Option<&Balancer>,
    ) -> Result<SecuredBalancer, Objections> {
        let old = self.found.balancer.as_ref();
        let everyone = &self.members[..];
        let name = match old {
            Some(old) => old.name.clone(),
            None => self.free_name(&scheme, predecessor)?,
        };
        let no_network = NetworkOnly::default();
        let network = self.served().next().map_or(&no_network, |member| &member.spec.network);
        let mut warnings = Vec::new();
        let siting = Siting { is_frontend: false, scheme: &scheme, old, network };
        let subnets = self.placements(&siting, &mut warnings)?;
        let was_exempt = old.is_some_and(|old| old.exempts_private_link);
        let current = Current::of(old, |old| old.ipam_pool.clone());
        let ipam_pool = settle("ipam-ipv4-pool-id", everyone, current, |spec| {
            Ok(spec.shared.ipam_pool.clone())
        })?;
        let balancer = Balancer {
            id: old.map_or_else(|| new_id(format!("load balancer {name}")), |old| old.id.clone()),
            dns_name: old.map_or_else(|| new_id(format!("of {name}")), |old| old.dns_name.clone()),
            name,
            vpc: self.account.vpc.id.clone(),
            kind: if self.is_network() { "network" } else { "application" }.into(),
            scheme: scheme.clone(),
            is_provisioning: old.is_none_or(|old| old.is_provisioning),
            is_borrowed: false,
            address_type,
            subnets,
            has_nat_prefixes: self.has_nat_prefixes(&siting),
            ipam_pool,
            outpost_pool: self.outpost_pool(&mut warnings)?,
            capacity: self.capacity(&mut warnings)?,
            exempts_private_link: network.guards_private_link.map_or(was_exempt, |guards| !guards),
            security_groups: BTreeSet::new(),
            attributes: settle_pairs(
                "load-balancer-attributes",
                everyone,
                old.map(|old| &old.attributes),
                |spec| Some(&spec.attributes),
            )?,
            tags: self.shared_tags("LoadBalancer", everyone, old.map(|old| &old.tags))?,
        };
        let mut secured = self.guarded(balancer, listeners)?;
        secured.balancer.exempts_private_link &= !secured.balancer.security_groups.is_empty();
        secured.diagnoses.extend(warnings);
        Ok(secured)
    }

    /// AWS takes it only at the load balancer's creation.
    fn outpost_pool(&self, warnings: &mut Vec<Diagnosis>) -> Result<Option<Id>, Objections> {
        const KEY: &str = "customer-owned-ipv4-pool";
        let old = self.found.balancer.as_ref();
        let current = Current::of(old, |old| old.outpost_pool.clone());
        let asked =
            settle(KEY, &self.members, current, |spec| Ok(spec.shared.outpost_pool.clone()))?;
        let Some(old) = old else { return Ok(asked) };
        if asked.is_some() && asked != old.outpost_pool {
            warnings.extend(self.warn_all(KEY, &fixed_at_creation("its pool")));
        }
        Ok(old.outpost_pool.clone())
    }

    /// A reservation that is no longer asked for stays.
    fn capacity(&self, warnings: &mut Vec<Diagnosis>) -> Result<Option<i32>, Objections> {
        const KEY: &str = "minimum-load-balancer-capacity";
        if !self.options.reserves_capacity() {
            if self.served().any(|member| member.spec.shared.capacity != Setting::None) {
                let problem =
                    "the feature gate LBCapacityReservation is off, so nothing is reserved";
                let problem = PartialDiagnosis::new(
                    Reason::UnsupportedAnnotation,
                    problem,
                    "Turn it on, or remove this",
                );
                warnings.extend(self.warn_all(KEY, &problem));
            }
            return Ok(None);
        }
        let current = Current::of(self.found.balancer.as_ref(), |old| old.capacity);
        settle(KEY, &self.members, current, |spec| Ok(spec.shared.capacity.clone()))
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
        self.check_name(KEY, &name, predecessor)?;
        Ok(name)
    }

    pub(super) fn check_name(
        &self,
        key: &str,
        name: &str,
        predecessor: Option<&Balancer>,
    ) -> Result<(), Objections> {
        let is_other = |other: &&Balancer| predecessor.is_none_or(|own| own.id != other.id);
        if self.account.balancers.iter().filter(is_other).all(|other| other.name != name) {
            return Ok(());
        }
        let problem =
            format!("there is a load balancer {name} already, without the tags of this one");
        let problem =
            PartialDiagnosis::new(Reason::InvalidAnnotation, problem, "Choose another name");
        Err(self.object_all(key, &problem))
    }

    /// An NLB has one member, whose uid is part of its names.
    pub(super) fn uid(&self) -> &str {
        self.members.first().map_or("", |member| &member.meta.uid)
    }
}

pub(super) fn fixed_at_creation(what: &str) -> PartialDiagnosis {
    let problem =
        format!("AWS cannot change {what} once the load balancer is made, so this has no effect");
    let fix = "Undo the change, or create the object anew";
    PartialDiagnosis::new(Reason::InvalidAnnotation, problem, fix)
}
