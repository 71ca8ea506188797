//! The failures of the whole process: the latest of them, and how many there have been.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use narthex_model::{FailureReason, ObjectRef};

use super::story::FailureStory;
use super::throttle::Throttle;
use crate::io::lock;

/// Each reason has its own, so that a flood of one pushes out no other.
const KEPT_PER_REASON: usize = 200;
/// Beyond so many, a failure is counted without its object.
const MAX_COUNTS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Failures {
    kept: Mutex<Kept>,
    throttle: Mutex<Throttle>,
}

#[derive(Default)]
struct Kept {
    last_number: u64,
    stories: BTreeMap<Option<FailureReason>, VecDeque<Arc<FailureStory>>>,
    counts: BTreeMap<(FailureReason, Option<ObjectRef>), u64>,
}

/// How often one reason has struck one Ingress or route.
pub struct FailureCount {
    pub reason: FailureReason,
    pub object: Option<ObjectRef>,
    pub count: u64,
}

impl Failures {
    pub(super) fn add(&self, story: FailureStory) {
        let mut kept = lock(&self.kept);
        if let Some(reason) = story.reason {
            let mut key = (reason, story.object.clone());
            if kept.counts.len() >= MAX_COUNTS && !kept.counts.contains_key(&key) {
                key.1 = None;
            }
            *kept.counts.entry(key).or_default() += 1;
        }
        kept.last_number += 1;
        let story = FailureStory { number: kept.last_number, ..story };
        let alike = kept.stories.entry(story.reason).or_default();
        if alike.len() == KEPT_PER_REASON {
            alike.pop_front();
        }
        alike.push_back(Arc::new(story));
    }

    pub(super) fn may_log(
        &self,
        reason: Option<FailureReason>,
        object: Option<&ObjectRef>,
    ) -> bool {
        lock(&self.throttle).admits(reason, object)
    }

    /// The newest comes first.
    pub(crate) fn recent(&self) -> Vec<Arc<FailureStory>> {
        let mut all = Vec::from_iter(lock(&self.kept).stories.values().flatten().cloned());
        all.sort_unstable_by_key(|story| Reverse(story.number));
        all
    }

    /// Forgets the objects that are gone, and gives the counts of the rest.
    pub(crate) fn counts(&self, exists: impl Fn(&ObjectRef) -> bool) -> Vec<FailureCount> {
        let mut kept = lock(&self.kept);
        kept.counts.retain(|(_, object), _| object.as_ref().is_none_or(&exists));
        let counts = kept.counts.iter();
        counts
            .map(|((reason, object), &count)| FailureCount {
                reason: *reason,
                object: object.clone(),
                count,
            })
            .collect()
    }

    /// Call it once a second. It says how many lines were left out.
    pub(crate) fn sweep(&self) {
        let left_out = lock(&self.throttle).sweep();
        if left_out.is_empty() {
            return;
        }
        let total: u64 = left_out.values().sum();
        let parts = left_out.iter().map(|(reason, count)| {
            format!("{count} {}", reason.map_or("other", FailureReason::name))
        });
        let parts = Vec::from_iter(parts).join(", ");
        tracing::warn!(left_out = total, "more failures in the last second have no line: {parts}");
    }
}
