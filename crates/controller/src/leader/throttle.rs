use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::CallError;

/// A hundred objects a second at most.
pub(super) const BATCH: usize = 20;
const PAUSE: Duration = Duration::from_millis(200);
/// Long enough for the watch to show a write, and it keeps one object from taking every turn.
const REST: Duration = Duration::from_secs(2);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Spaces out the writes that bring objects in line.
pub(super) struct WriteThrottle<K> {
    /// Completes "cannot …", before an object's name.
    task: &'static str,
    resting: HashMap<K, Instant>,
}

impl<K: Eq + Hash + Display> WriteThrottle<K> {
    pub(super) fn new(task: &'static str) -> Self {
        Self { task, resting: HashMap::new() }
    }

    /// Makes some of the writes that are due. Returns whether another turn is needed even if
    /// nothing changes.
    pub(super) async fn turn<T>(
        &mut self,
        due: impl Iterator<Item = (K, T)>,
        write: impl AsyncFn(&K, &T) -> Result<(), CallError>,
    ) -> bool {
        self.resting.retain(|_, until| *until > Instant::now());
        let due =
            Vec::from_iter(due.filter(|(key, _)| !self.resting.contains_key(key)).take(BATCH));
        let outcomes = join_all(due.iter().map(|(key, change)| write(key, change))).await;
        for ((key, _), outcome) in due.into_iter().zip(outcomes) {
            let rest = match outcome {
                // Changed or deleted meanwhile.
                Err(error) if !error.has_code(409) && !error.has_code(404) => {
                    tracing::warn!("cannot {} {key}: {error}", self.task);
                    REST_AFTER_FAILURE
                }
                _ => REST,
            };
            self.resting.insert(key, Instant::now() + rest);
        }
        sleep(PAUSE).await;
        !self.resting.is_empty()
    }
}
