use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::replica::CallError;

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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use kube::core::Status;

    use super::*;

    /// Keeps `keys` due for `time`, and gives the moment of each write.
    async fn writes(keys: u32, time: Duration, code: Option<u16>) -> Vec<(u32, Duration)> {
        let start = Instant::now();
        let log = RefCell::new(Vec::new());
        let write = async |key: &u32, (): &()| {
            log.borrow_mut().push((*key, start.elapsed()));
            match code {
                Some(code) => {
                    Err(kube::Error::Api(Status::failure("", "").with_code(code).into()).into())
                }
                None => Ok(()),
            }
        };
        let mut throttle = WriteThrottle::new("write");
        while start.elapsed() < time {
            throttle.turn((0..keys).map(|key| (key, ())), &write).await;
        }
        log.take()
    }

    #[tokio::test(start_paused = true)]
    async fn a_hundred_different_objects_are_written_in_a_second() {
        let writes = writes(1000, Duration::from_secs(1), None).await;
        assert_eq!(Vec::from_iter(writes.iter().map(|(key, _)| *key)), Vec::from_iter(0..100));
    }

    #[tokio::test(start_paused = true)]
    async fn an_object_rests_after_a_write_and_longer_after_a_failure() {
        for (code, seconds) in [(None, 2), (Some(409), 2), (Some(404), 2), (Some(500), 10)] {
            let rest = Duration::from_secs(seconds);
            let writes = writes(1, rest + Duration::from_secs(1), code).await;
            assert_eq!(writes, [(0, Duration::ZERO), (0, rest)], "{code:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_asks_for_turns_only_while_an_object_rests() {
        let mut throttle = WriteThrottle::new("write");
        let write = async |_: &u32, (): &()| Ok(());
        assert!(throttle.turn([(0, ())].into_iter(), &write).await);
        sleep(REST).await;
        assert!(!throttle.turn([].into_iter(), &write).await);
    }
}
