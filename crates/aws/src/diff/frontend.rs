//! The steps for the NLB before an ALB. AWS keeps any listener of the ALB that the NLB leads to, so
//! the NLB lets go before the ALB changes, and takes hold after that.

use std::collections::BTreeMap;

use super::AwsChange::*;
use super::{Change, Steps};
use crate::resources::{Balancer, Frontend};

impl Steps {
    pub(super) fn retire_frontend(&mut self, new: &Frontend, old: &Frontend) {
        match &old.balancer {
            Some(_) if is_kept(new, old) => self.prune(&new.listeners, &old.listeners),
            Some(balancer) => self.leave_balancer(balancer, &old.listeners),
            None => {}
        }
        for group in &old.target_groups {
            let target = old.targets.get(&group.id);
            if new.target_groups.iter().all(|new| new.id != group.id) {
                self.aws(DeleteTargetGroup(group.id.clone()));
            } else if let Some(target) = target.filter(|it| new.targets.get(&group.id) != Some(it))
            {
                self.aws(Deregister(group.id.clone(), vec![target.clone()], false));
            }
        }
    }

    pub(super) fn build_frontend(&mut self, new: &Frontend, old: &Frontend, alb: &Balancer) {
        let Some(balancer) = &new.balancer else { return };
        for group in &new.target_groups {
            self.target_group(group, old.target_groups.iter().find(|old| old.id == group.id));
        }
        let is_kept = is_kept(new, old);
        self.balancer(balancer, old.balancer.as_ref().filter(|_| is_kept));
        let mut listeners = old.listeners.clone();
        listeners.retain(|port, _| is_kept && new.listeners.contains_key(port));
        self.listeners(balancer, &new.listeners, &listeners, &BTreeMap::new());
        for (group, target) in &new.targets {
            if old.targets.get(group) != Some(target) {
                // Only a later pass knows the ARN of a new group, or of a new ALB.
                let is_ready =
                    !alb.is_provisioning && old.target_groups.iter().any(|it| it.id == *group);
                self.once(
                    is_ready,
                    Change::Aws(Register(group.clone(), vec![target.clone()], false)),
                );
            }
        }
    }
}

fn is_kept(new: &Frontend, old: &Frontend) -> bool {
    let both = new.balancer.as_ref().zip(old.balancer.as_ref());
    both.is_some_and(|(new, old)| new.id == old.id)
}
