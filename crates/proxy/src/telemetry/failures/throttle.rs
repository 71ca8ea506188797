//! Holds the lines about failures to a rate, and counts those that it leaves out.

use std::collections::{BTreeMap, HashMap};

use narthex_model::{FailureReason, ObjectRef};
use tokio::time::Instant;

/// For one reason on one object, so that a flood hides nothing else.
const EACH: Allowance = Allowance { burst: 20.0, per_second: 2.0 };
const ALL: Allowance = Allowance { burst: 200.0, per_second: 50.0 };

#[derive(Clone, Copy)]
struct Allowance {
    burst: f64,
    per_second: f64,
}

/// A leaky bucket.
#[derive(Clone, Copy)]
struct Bucket {
    lines: f64,
    at: Instant,
}

/// A bucket is made only for a line that is written, so [`ALL`] bounds their number too.
#[derive(Default)]
pub(super) struct Throttle {
    each: HashMap<(Option<FailureReason>, Option<ObjectRef>), Bucket>,
    all: Option<Bucket>,
    left_out: BTreeMap<Option<FailureReason>, u64>,
}

impl Throttle {
    pub(super) fn admits(
        &mut self,
        reason: Option<FailureReason>,
        object: Option<&ObjectRef>,
    ) -> bool {
        let now = Instant::now();
        let key = (reason, object.cloned());
        let own = EACH.level(self.each.get(&key), now) + 1.0;
        let all = ALL.level(self.all.as_ref(), now) + 1.0;
        if own > EACH.burst || all > ALL.burst {
            *self.left_out.entry(reason).or_default() += 1;
            return false;
        }
        self.each.insert(key, Bucket { lines: own, at: now });
        self.all = Some(Bucket { lines: all, at: now });
        true
    }

    /// How many lines of each reason were left out since the last call.
    pub(super) fn sweep(&mut self) -> BTreeMap<Option<FailureReason>, u64> {
        let now = Instant::now();
        self.each.retain(|_, bucket| EACH.level(Some(bucket), now) > 0.0);
        std::mem::take(&mut self.left_out)
    }
}

impl Allowance {
    fn level(self, bucket: Option<&Bucket>, now: Instant) -> f64 {
        let Some(Bucket { lines, at }) = bucket else { return 0.0 };
        (lines - self.per_second * (now - *at).as_secs_f64()).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use narthex_model::FailureReason::{BackendTimeout, NoRoute};
    use narthex_model::ObjectName;

    use super::*;

    fn ingress(number: usize) -> ObjectRef {
        ObjectRef::ingress(ObjectName::new("shop", &number.to_string()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_counted_and_hides_no_other_reason_or_object() {
        let mut throttle = Throttle::default();
        for expected in [20, 2, 2] {
            let written = (0..1000).filter(|_| throttle.admits(Some(NoRoute), None)).count();
            assert_eq!(written, expected);
            assert!(throttle.admits(Some(BackendTimeout), None));
            assert!(throttle.admits(Some(NoRoute), Some(&ingress(1))));
            assert_eq!(throttle.sweep(), [(Some(NoRoute), 1000 - expected as u64)].into());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn many_objects_fill_neither_the_log_nor_memory() {
        let mut throttle = Throttle::default();
        for expected in [200, 50] {
            let is_written = |at: &usize| throttle.admits(Some(NoRoute), Some(&ingress(*at)));
            assert_eq!((0..10_000).filter(is_written).count(), expected);
            assert_eq!(throttle.each.len(), expected);
            tokio::time::advance(Duration::from_secs(1)).await;
            throttle.sweep();
        }
        assert!(throttle.each.is_empty());
    }
}
