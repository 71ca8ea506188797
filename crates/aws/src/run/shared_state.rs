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
pub(super) struct Board {
    diagnoses: RefCell<BTreeMap<Topic, Vec<Diagnosis>>>,
    has_news: Cell<bool>,
    /// Each stack's, as it wants them.
    pub(super) target_groups: RefCell<BTreeMap<StackId, Vec<TargetGroup>>>,
    /// For each binding. AWS tells of the targets, and the prober of the pods behind them.
    pub(super) health: RefCell<BTreeMap<ObjectName, (Rc<Checks>, BackendHealth)>>,
}

impl Board {
    /// They replace the topic's earlier ones.
    pub(super) fn post(&self, topic: Topic, diagnoses: impl IntoIterator<Item = Diagnosis>) {
        let mut all = self.diagnoses.borrow_mut();
        let new = Vec::from_iter(diagnoses);
        let old = all.remove(&topic).unwrap_or_default();
        new.iter()
            .filter(|diagnosis| !old.contains(diagnosis))
            .for_each(|diagnosis| tracing::warn!("{diagnosis}"));
        self.has_news.set(self.has_news.get() || old != new);
        if !new.is_empty() {
            all.insert(topic, new);
        }
    }

    pub(super) fn post_health(&self, binding: &ObjectName) {
        let found =
            self.health.borrow().get(binding).map(|(checks, standing)| checks.diagnose(standing));
        self.post(Topic::Health(binding.clone()), found.unwrap_or_default());
    }

    /// All of them, if any has changed since the last call.
    pub(super) fn news(&self) -> Option<Vec<Diagnosis>> {
        self.has_news.take().then(|| self.diagnoses.borrow().values().flatten().cloned().collect())
    }
}
