//! From what is desired and what was found to the steps between them. Nothing here does I/O.
//!
//! The steps may stop after any one. So finalizers come first and go last, what guards comes before
//! what it guards, and nothing is deleted while it is in use.

mod balancer;
mod certificates;
mod change;
mod describe;
mod frontend;
mod listeners;
mod rules;
mod security_groups;
mod tags;

use std::collections::BTreeMap;

use self::AwsChange::*;
use self::ClusterChange::*;
pub(crate) use self::change::{AttributeOwner, AwsChange, Change, ClusterChange, Step, Steps};
use crate::desired::{Desired, StackInput};
use crate::naming::finalizer;
use crate::resources::{Account, Balancer, Binding, Permission, Resources, TargetGroup};

pub(crate) struct Diff {
    pub(crate) steps: Vec<Step>,
    /// The steps that have to wait for AWS.
    pub(crate) later: Vec<Step>,
    /// More is due once AWS has finished something.
    pub(crate) is_waiting: bool,
}

impl StackInput<'_> {
    pub(crate) fn diff(&self, desired: &Desired) -> Diff {
        let new = &desired.resources;
        let old = self.found;
        let finalizer = finalizer(&self.stack.id);
        let mut steps = Steps::default();
        for (subject, _) in
            desired.bound.iter().filter(|(_, meta)| !meta.finalizers.contains(&finalizer))
        {
            steps.owner = Some(subject.clone());
            steps.cluster(AddFinalizer(subject.clone(), finalizer.clone()));
        }
        steps.certificates(&new.certificates, &old.certificates);
        steps.owner = None;
        if let Some(group) = &desired.backend_group {
            steps.security_group(
                group,
                self.account.backend_group(&self.options.cluster_name),
                |_| false,
            );
        }
        steps.owner.clone_from(&desired.security_group_owner);
        // A port that goes stays open until its listener has gone, as its successor may be
        // rejected.
        let stays = |permission: &Permission| {
            new.listeners.keys().any(|port| i32::from(*port) == permission.ports.0)
        };
        if let Some(group) = &new.security_group {
            steps.security_group(group, old.security_group.as_ref(), stays);
        }
        for group in &new.target_groups {
            steps.target_group(group, old.target_groups.iter().find(|old| old.id == group.id));
            let bindings =
                new.bindings.iter().filter(|binding| binding.spec.target_group == group.id);
            for binding in bindings {
                steps.binding(binding, old.bindings.iter().find(|old| old.name == binding.name));
            }
        }
        steps.owner = None;

        steps.retire_frontend(&new.frontend, &old.frontend);
        let is_kept = |old: &&Balancer| new.balancer.as_ref().is_some_and(|new| new.id == old.id);
        let kept = old.balancer.as_ref().filter(is_kept);
        // A target group serves one load balancer, so its successor cannot come first.
        if let Some(balancer) = old.balancer.as_ref().filter(|_| kept.is_none()) {
            steps.leave_balancer(balancer, &old.listeners);
        }
        if let Some(balancer) = &new.balancer {
            steps.balancer(balancer, kept);
            let old_protections = if kept.is_some() { &old.protections } else { &BTreeMap::new() };
            steps.protections(&balancer.id, &new.protections, old_protections);

            let old_listeners = if kept.is_some() { &old.listeners } else { &BTreeMap::new() };
            steps.listeners(balancer, &new.listeners, old_listeners, &self.account.quotas);
            if let Some((new, old)) = new.security_group.as_ref().zip(old.security_group.as_ref()) {
                steps.revoke(old, |permission, _| {
                    !stays(permission) && !new.permissions.contains_key(permission)
                });
            }
            steps.build_frontend(&new.frontend, &old.frontend, balancer);
            steps.publish(desired);
        }
        steps.delete_unwanted(new, old, self.account);

        let address = old.balancer.as_ref().map(|balancer| &balancer.dns_name);
        for (subject, meta) in &desired.leavers {
            if !meta.is_deleting && meta.addresses.iter().flatten().any(|own| Some(own) == address)
            {
                // Ahead of the deletion, after which nothing would show whose address it was.
                let change = Change::Cluster(Publish(subject.clone(), Vec::new()));
                steps.all.insert(0, Step { change, owner: None });
            }
            steps.cluster(RemoveFinalizer(subject.clone(), finalizer.clone()));
        }
        let is_waiting = desired.is_moving || !steps.later.is_empty();
        Diff { steps: steps.all, later: steps.later, is_waiting }
    }
}

impl Steps {
    fn target_group(&mut self, new: &TargetGroup, old: Option<&TargetGroup>) {
        self.owner.clone_from(&new.owner);
        match old {
            Some(old) if old.check != new.check => self.aws(SetCheck(new.clone())),
            Some(_) => {}
            None => self.aws(CreateTargetGroup(new.clone())),
        }
        self.attributes(
            AttributeOwner::TargetGroup,
            &new.id,
            &new.attributes,
            old.map(|old| &old.attributes),
        );
        if let Some(old) = old {
            self.tags(&new.id, &new.tags, &old.tags);
        }
    }

    fn binding(&mut self, new: &Binding, old: Option<&Binding>) {
        let essence = |it: &Binding| {
            (it.spec.service_ref.clone(), it.spec.access(), it.spec.node_selector.clone())
        };
        match old {
            None => self.cluster(CreateBinding(new.clone())),
            // It is made anew once it is gone.
            Some(old) if old.meta.is_deleting => {}
            Some(old)
                if old.spec.target_group != new.spec.target_group
                    || essence(old) != essence(new) =>
            {
                self.cluster(UpdateBinding(new.clone()));
            }
            Some(_) => {}
        }
    }

    /// A member with an address keeps it until the new one works.
    fn publish(&mut self, desired: &Desired) {
        let balancers = || desired.resources.balancers();
        let new = Vec::from_iter(balancers().map(|balancer| balancer.dns_name.clone()));
        let is_active = balancers().all(|balancer| !balancer.is_provisioning);
        self.owner = None;
        for (subject, meta) in &desired.served {
            if let Some(old) = meta.addresses.as_ref().filter(|old| **old != new) {
                let change = Change::Cluster(Publish(subject.clone(), new.clone()));
                self.once(is_active || old.is_empty(), change);
            }
        }
    }

    fn delete_unwanted(&mut self, new: &Resources, old: &Resources, account: &Account) {
        for old in
            old.bindings.iter().filter(|old| new.bindings.iter().all(|new| new.name != old.name))
        {
            if !old.meta.is_deleting {
                self.cluster(DeleteBinding(old.name.clone()));
            }
        }
        for old in old
            .target_groups
            .iter()
            .filter(|old| new.target_groups.iter().all(|new| new.id != old.id))
        {
            self.aws(DeleteTargetGroup(old.id.clone()));
        }
        if let (None, Some(old)) = (&new.security_group, &old.security_group) {
            self.delete_security_group(&old.id, account);
        }
        let is_wanted = |id: &String| new.certificates.iter().any(|new| new.id == *id);
        for old in old.certificates.iter().filter(|old| !is_wanted(&old.id)) {
            self.aws(DeleteCertificate(old.id.clone()));
        }
    }
}
