//! What the leader's loops tell each other, and the diagnoses that each has come to.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_compile::spec::StackId;
use narthex_model::{BackendHealth, Checks, Diagnosis, ObjectName};

use crate::resources::TargetGroup;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Manifests,
    Claims,
    Leftovers,
    Stack(StackId),
    Groups,
    Binding(ObjectName),
    Health(ObjectName),
    Access,
    Gates,
}

#[derive(Default)]
pub(super) struct SharedState {
    diagnoses: RefCell<BTreeMap<Topic, Vec<Diagnosis>>>,
    has_changed: Cell<bool>,
    /// The target groups that each stack desires.
    pub(super) target_groups: RefCell<BTreeMap<StackId, Vec<TargetGroup>>>,
    /// The health of each binding. AWS reports on targets, and the prober on the pods behind them.
    pub(super) health: RefCell<BTreeMap<ObjectName, (Rc<Checks>, BackendHealth)>>,
}

impl SharedState {
    /// Replaces the topic's diagnoses, and logs the new ones.
    pub(super) fn post(&self, topic: Topic, diagnoses: impl IntoIterator<Item = Diagnosis>) {
        let mut all = self.diagnoses.borrow_mut();
        let new = Vec::from_iter(diagnoses);
        let old = all.remove(&topic).unwrap_or_default();
        for diagnosis in new.iter().filter(|diagnosis| !old.contains(diagnosis)) {
            tracing::warn!("{diagnosis}");
        }
        self.has_changed.set(self.has_changed.get() || old != new);
        if !new.is_empty() {
            all.insert(topic, new);
        }
    }

    pub(super) fn post_health(&self, binding: &ObjectName) {
        let found = self
            .health
            .borrow()
            .get(binding)
            .map(|(checks, backend_health)| checks.diagnose(backend_health));
        self.post(Topic::Health(binding.clone()), found.unwrap_or_default());
    }

    /// Returns all diagnoses, if any has changed since the last call.
    pub(super) fn take_changed_diagnoses(&self) -> Option<Vec<Diagnosis>> {
        if !self.has_changed.take() {
            return None;
        }
        Some(self.diagnoses.borrow().values().flatten().cloned().collect())
    }
}
