//! The steps for security groups and their rules.

use std::collections::BTreeMap;

use super::AwsChange::*;
use super::Steps;
use crate::desired::RULES_PER_SECURITY_GROUP;
use crate::naming::SHARED_RULE;
use crate::resources::{Account, Id, Permission, SecurityGroup, Source};

impl Steps {
    pub(super) fn security_group(
        &mut self,
        new: &SecurityGroup,
        old: Option<&SecurityGroup>,
        may_go: impl Fn(&Permission) -> bool,
    ) {
        match old {
            Some(old) => self.tags(&new.id, &new.tags, &old.tags),
            None => self.aws(CreateSecurityGroup(new.clone())),
        }
        let empty = SecurityGroup { id: new.id.clone(), ..SecurityGroup::default() };
        self.permissions(&new.permissions, old.unwrap_or(&empty), |permission, _| {
            may_go(permission)
        });
    }

    /// `may_go` judges each unwanted one, with its description. They go last if there is room.
    pub(crate) fn permissions(
        &mut self,
        new: &BTreeMap<Permission, String>,
        old: &SecurityGroup,
        may_go: impl Fn(&Permission, &str) -> bool,
    ) {
        let mut missing = new.clone();
        missing.retain(|permission, _| !old.permissions.contains_key(permission));
        let is_tight = old.permissions.len() + missing.len() > RULES_PER_SECURITY_GROUP;
        let first = self.all.len();
        if !missing.is_empty() {
            self.aws(Authorize(old.id.clone(), missing));
        }
        self.revoke(old, |permission, description| {
            !new.contains_key(permission) && may_go(permission, description)
        });
        if is_tight {
            self.all[first..].reverse();
        }
    }

    pub(super) fn revoke(
        &mut self,
        group: &SecurityGroup,
        goes: impl Fn(&Permission, &str) -> bool,
    ) {
        let mut unwanted = group.permissions.clone();
        unwanted.retain(|permission, description| goes(permission, description));
        if !unwanted.is_empty() {
            self.aws(Revoke(group.id.clone(), unwanted));
        }
    }

    /// AWS refuses while the targets' groups still admit it.
    pub(crate) fn delete_security_group(&mut self, id: &Id, account: &Account) {
        let source = Source::Group(id.clone());
        for other in &account.security_groups {
            self.revoke(other, |permission, description| {
                permission.source == source && description == SHARED_RULE
            });
        }
        self.aws(DeleteSecurityGroup(id.clone()));
    }
}
