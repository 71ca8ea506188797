use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use narthex_model::{Diagnosis, ObjectName};

/// Ingresses that are denied never exist, so nothing else would bound their number.
const MAX_REVIEWED: usize = 10_000;

/// What the controller shows of itself in metrics.
pub struct ControllerMetrics {
    /// The pod that this process runs in. Outside a cluster there need not be one of that name.
    pub pod: ObjectName,
    pub election_id: String,
    is_leader: AtomicBool,
    reviews: Mutex<Reviews>,
    unpublished: Mutex<Option<Diagnosis>>,
}

#[derive(Default)]
pub struct Reviews {
    /// How often the webhook has allowed each Ingress, and how often denied it.
    pub verdicts: BTreeMap<ObjectName, (u64, u64)>,
    pub last_duration: Duration,
}

impl ControllerMetrics {
    pub(crate) fn new(pod: ObjectName, election_id: String) -> Self {
        Self {
            pod,
            election_id,
            is_leader: AtomicBool::new(false),
            reviews: Mutex::default(),
            unpublished: Mutex::default(),
        }
    }

    pub fn is_leader(&self) -> bool {
        self.is_leader.load(Ordering::Relaxed)
    }

    pub fn reviews(&self) -> MutexGuard<'_, Reviews> {
        self.reviews.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why Ingresses get no address. Only the leader looks for one.
    pub fn unpublished(&self) -> Option<Diagnosis> {
        if !self.is_leader() {
            return None;
        }
        self.unpublished.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_unpublished(&self, diagnosis: Option<Diagnosis>) {
        *self.unpublished.lock().unwrap_or_else(PoisonError::into_inner) = diagnosis;
    }

    pub(crate) fn set_leader(&self, is_leader: bool) {
        self.is_leader.store(is_leader, Ordering::Relaxed);
    }

    pub(crate) fn note_review(&self, ingress: ObjectName, is_allowed: bool, took: Duration) {
        let mut reviews = self.reviews();
        reviews.last_duration = took;
        if reviews.verdicts.len() >= MAX_REVIEWED {
            reviews.verdicts.pop_first();
        }
        let (allowed, denied) = reviews.verdicts.entry(ingress).or_default();
        *if is_allowed { allowed } else { denied } += 1;
    }
}
