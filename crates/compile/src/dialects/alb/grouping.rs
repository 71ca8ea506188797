//! Which group each Ingress is in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::ObjectName;

use super::member::Member;
use super::placement::Key;
use super::rules::glob_matches;

#[derive(Default)]
pub(super) struct Groups {
    members: BTreeMap<ObjectName, Arc<Member>>,
    solvers: BTreeSet<ObjectName>,
    /// The group that each member is in, which for a solver is that of the host it solves for.
    keys: BTreeMap<ObjectName, Key>,
    /// The members of each group, in the order of their names.
    groups: BTreeMap<Key, Vec<Arc<Member>>>,
}

impl Groups {
    pub(super) fn member(&self, name: &ObjectName) -> Option<&Member> {
        self.members.get(name).map(Arc::as_ref)
    }

    pub(super) fn members_of(&self, key: &Key) -> &[Arc<Member>] {
        self.groups.get(key).map_or(&[], Vec::as_slice)
    }

    /// Puts or removes a member, which may move the solvers beside it. Returns the groups that changed.
    pub(super) fn set_member(
        &mut self,
        name: &ObjectName,
        member: Option<Arc<Member>>,
    ) -> Vec<Key> {
        match member {
            Some(member) => self.members.insert(name.clone(), member),
            None => self.members.remove(name),
        };
        self.solvers.remove(name);
        let solvers = self.solvers.iter().filter(|solver| solver.namespace() == name.namespace());
        let moving = Vec::from_iter(solvers.chain([name]).cloned());
        if self.member(name).is_some_and(|member| member.is_solver) {
            self.solvers.insert(name.clone());
        }
        let mut changed = Vec::new();
        for name in &moving {
            changed.extend(self.leave(name));
            changed.extend(self.join(name));
        }
        changed
    }

    fn leave(&mut self, name: &ObjectName) -> Option<Key> {
        let key = self.keys.remove(name)?;
        let members = self.groups.get_mut(&key)?;
        members.retain(|member| member.name != *name);
        if members.is_empty() {
            self.groups.remove(&key);
        }
        Some(key)
    }

    fn join(&mut self, name: &ObjectName) -> Option<Key> {
        let member = self.members.get(name)?.clone();
        let key = self.key_of(&member).clone();
        self.keys.insert(name.clone(), key.clone());
        let members = self.groups.entry(key.clone()).or_default();
        members.insert(members.partition_point(|other| other.name < *name), member);
        Some(key)
    }

    /// cert-manager makes a solver beside the Ingress that wants the certificate, and only there
    /// may one get ahead of another's rules.
    fn key_of<'a>(&'a self, member: &'a Member) -> &'a Key {
        if !member.is_solver {
            return &member.key;
        }
        let solves_for = |other: &&Arc<Member>| {
            let is_served = |host: &String| other.hosts.iter().any(|glob| glob_matches(glob, host));
            !other.is_solver && member.hosts.iter().any(is_served)
        };
        let from_here = self.members.range(member.name.sibling("")..).map(|(_, other)| other);
        let neighbours =
            from_here.take_while(|other| other.name.namespace() == member.name.namespace());
        let oldest = neighbours.filter(solves_for).min_by_key(|other| other.created);
        oldest.map_or(&member.key, |other| &other.key)
    }
}
