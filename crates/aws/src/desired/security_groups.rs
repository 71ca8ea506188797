//! Who may reach the load balancer, and by which security group its targets know it.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{LoadBalancerSpec, Setting};
use narthex_model::{Diagnosis, Reason};

use super::balancer::SecuredBalancer;
use super::clients::{admitting, mtu_discovery};
use super::settle::{Current, field, resolved, settle};
use super::{Draft, DraftMember, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::naming;
use crate::resources::{Balancer, Id, Listener, SecurityGroup, new_id};

impl Draft<'_> {
    pub(super) fn guarded(
        &self,
        mut balancer: Balancer,
        listeners: &BTreeMap<u16, Listener>,
    ) -> Result<SecuredBalancer, Objections> {
        let old = self.found.balancer.as_ref();
        let (backend_id, backend_group) = self.backend_group();
        let current = Current::of(old, |old| Some(old.security_groups.contains(&backend_id)));
        let manages =
            settle("manage-backend-security-group-rules", &self.members, current, |spec| {
                Ok(spec.shared.manages_backend_rules.clone())
            })?;
        let manages = manages.unwrap_or(self.options.enable_manage_backend_security_group_rules);
        let given = self.given_groups(&backend_id)?;
        let mut diagnoses = Vec::new();
        let security_group = if given.is_none() { Some(self.own_group(listeners)?) } else { None };
        let shares_group = self.options.enable_backend_security_group
            && given.as_ref().is_none_or(|given| manages && !given.is_empty());
        if given.as_ref().is_some_and(|given| !given.is_empty()) {
            diagnoses = self.unenforced_clients()?;
        }
        let own_id = security_group.as_ref().map(|group| group.id.clone());
        let backend_id = if shares_group { Some(backend_id) } else { None };
        balancer.security_groups =
            given.into_iter().flatten().chain(own_id.clone()).chain(backend_id.clone()).collect();
        let backend_group = if shares_group { backend_group } else { None };
        Ok(SecuredBalancer {
            balancer,
            security_group,
            backend_group,
            source: backend_id.or(own_id),
            diagnoses,
        })
    }

    /// Returns `None` if the load balancer is to have a group of its own.
    fn given_groups(&self, backend_id: &Id) -> Result<Option<BTreeSet<Id>>, Objections> {
        const KEY: &str = "security-groups";
        let old = self.found.balancer.as_ref();
        let current = Current::of(old, |old| {
            if self.has_own_group() {
                return None;
            }
            Some(old.security_groups.iter().filter(|id| *id != backend_id).cloned().collect())
        });
        let given = settle(KEY, &self.members, current, |spec| {
            resolved(&spec.shared.security_groups, |names| self.named_groups(names))
        })?;
        if !self.is_network() {
            return Ok(given);
        }
        // AWS fixes at its creation whether an NLB has security groups.
        let had_none = old.map(|old| old.security_groups.is_empty());
        let is_to_have_none =
            had_none.unwrap_or(self.options.gate("NLBSecurityGroup") == Some(false));
        let given = if given.is_none() && is_to_have_none { Some(BTreeSet::new()) } else { given };
        if had_none
            .is_some_and(|had_none| had_none != given.as_ref().is_some_and(BTreeSet::is_empty))
        {
            let problem = "an NLB cannot gain its first security group, or lose its last";
            return Err(self.object_all(
                KEY,
                &PartialDiagnosis::new(
                    Reason::InvalidAnnotation,
                    problem,
                    "Undo the change, or create the Service anew",
                ),
            ));
        }
        Ok(given)
    }

    /// The tag `Name` need not be unique, and stands for every group that has it.
    pub(super) fn named_groups(&self, names: &[String]) -> Result<BTreeSet<Id>, PartialDiagnosis> {
        let mut ids = BTreeSet::new();
        for name in names {
            let all = self.account.security_groups.iter();
            let named =
                all.filter(|group| group.id == *name || group.tags.get("Name") == Some(name));
            let named = Vec::from_iter(named.map(|group| group.id.clone()));
            if named.is_empty() {
                let problem = format!(
                    "{} has no security group with the ID or the tag Name {name}",
                    self.account.vpc.id
                );
                let fix = "Name one that exists";
                return Err(PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, fix));
            }
            ids.extend(named);
        }
        Ok(ids)
    }

    /// Given groups decide alone who gets in. That may surprise only the member that gave them.
    fn unenforced_clients(&self) -> Result<Vec<Diagnosis>, Objections> {
        self.spare_restrictions()?;
        let problem = "the load balancer has the security groups that were named for it, and they alone say who can connect";
        let problem = PartialDiagnosis::new(
            Reason::UnsupportedAnnotation,
            problem,
            "Put these clients in those groups, and remove this",
        );
        let mut warnings = Vec::new();
        let mut objections = Vec::new();
        for DraftMember { spec, .. } in
            self.served().filter(|member| member.spec.shared.clients != Setting::None)
        {
            let field = field(&spec.subject, "inbound-cidrs");
            match spec.shared.security_groups {
                Setting::None => objections.push(problem.holding(&spec.subject, &field)),
                _ => warnings.push(problem.about(&spec.subject, &field)),
            }
        }
        if objections.is_empty() { Ok(warnings) } else { Err(objections) }
    }

    /// Named groups would take the place of the one that enforces another member's clients.
    fn spare_restrictions(&self) -> Result<(), Objections> {
        let names_groups =
            |member: &&DraftMember| member.spec.shared.security_groups != Setting::None;
        let mut others =
            self.members.iter().filter(|member| !names_groups(member) && self.has_own_group());
        let Some(other) = others.find(|member| member.spec.shared.clients != Setting::None) else {
            return Ok(());
        };
        let problem =
            format!("these would lift the limit that {} puts on clients", other.spec.subject);
        let problem = PartialDiagnosis::new(
            Reason::InvalidAnnotation,
            problem,
            "Put those clients in these groups, and remove that limit",
        );
        let object = |member: &DraftMember| {
            problem.holding(&member.spec.subject, field(&member.spec.subject, "security-groups"))
        };
        Err(self.served().filter(names_groups).map(object).collect())
    }

    pub(super) fn has_own_group(&self) -> bool {
        let both = self.found.balancer.as_ref().zip(self.found.security_group.as_ref());
        both.is_some_and(|(balancer, own)| balancer.security_groups.contains(&own.id))
    }

    fn own_group(&self, listeners: &BTreeMap<u16, Listener>) -> Result<SecurityGroup, Objections> {
        let old = self.found.security_group.as_ref();
        let mut permissions = BTreeMap::new();
        for (&port, listener) in listeners {
            let current = Current::of(self.found.listeners.get(&port).and(old), |old| {
                Some(old.sources(port))
            });
            let sources = settle(
                "inbound-cidrs",
                &self.on_port(port),
                current,
                |spec: &LoadBalancerSpec| {
                    Ok(spec.shared.clients.and_then(|clients| Some(self.sources(clients))))
                },
            )?;
            let sources = sources.unwrap_or_else(|| self.everyone());
            permissions.extend(admitting(listener, &sources));
            if self.served().any(|member| member.spec.network.admits_mtu_discovery) {
                permissions.extend(sources.iter().filter_map(mtu_discovery));
            }
        }
        let name =
            old.map_or_else(|| self.names.security_group(self.uid()), |old| old.name.clone());
        Ok(SecurityGroup {
            id: old.map_or_else(|| new_id(&name), |old| old.id.clone()),
            name,
            description: "[k8s] Managed SecurityGroup for LoadBalancer".into(),
            permissions,
            tags: self.shared_tags(
                "ManagedLBSecurityGroup",
                &self.members,
                old.map(|old| &old.tags),
            )?,
        })
    }

    /// The shared group's ID, and the group itself unless the operator brings it.
    pub(super) fn backend_group(&self) -> (Id, Option<SecurityGroup>) {
        if let Some(id) = &self.options.backend_security_group {
            return (id.clone(), None);
        }
        let (name, owning) = naming::backend_group(self.names.cluster);
        let old = self.account.backend_group(self.names.cluster);
        let group = SecurityGroup {
            tags: self
                .with_foreign(self.options.tags(&[].into(), owning), old.map(|old| &old.tags)),
            ..old.cloned().unwrap_or_else(|| SecurityGroup {
                id: new_id(&name),
                name,
                description: "[k8s] Shared Backend SecurityGroup for LoadBalancer".into(),
                ..SecurityGroup::default()
            })
        };
        (group.id.clone(), Some(group))
    }
}
