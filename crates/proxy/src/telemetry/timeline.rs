//! The traffic of the last hour, minute by minute.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use narthex_model::FailureReason;

use crate::io::lock;

const KEPT_SECONDS: u64 = 3600;
/// Times are sorted into four buckets for each doubling, from 2^6 to 2^28 microseconds.
const FIRST_DOUBLING: u32 = 6;
const BUCKETS: usize = 4 * 22;

#[derive(Clone, Default)]
pub struct Minute {
    /// In seconds since 1970.
    pub start: u64,
    pub requests: u64,
    /// A pod's own errors have no reason.
    pub failures: BTreeMap<Option<FailureReason>, u64>,
    /// How many responses of pods began within so many microseconds, and not within fewer.
    pub latencies: BTreeMap<u64, u64>,
}

/// The oldest comes first. A minute in which nothing happened is absent.
#[derive(Default)]
pub(crate) struct Timeline(Mutex<VecDeque<Minute>>);

/// What one worker has seen since it last added to the timeline.
pub(crate) struct Latencies([Cell<u32>; BUCKETS]);

impl Timeline {
    pub(super) fn add_traffic(&self, time: SystemTime, requests: u64, latencies: &Latencies) {
        let counts = latencies.0.iter().map(Cell::take).enumerate();
        let counts = Vec::from_iter(counts.filter(|(_, count)| *count > 0));
        if requests == 0 && counts.is_empty() {
            return;
        }
        self.update(time, |minute| {
            minute.requests += requests;
            for (bucket, count) in counts {
                *minute.latencies.entry(upper_bound(bucket)).or_default() += u64::from(count);
            }
        });
    }

    pub(super) fn add_failure(&self, time: SystemTime, reason: Option<FailureReason>) {
        self.update(time, |minute| *minute.failures.entry(reason).or_default() += 1);
    }

    pub(super) fn minutes(&self, now: SystemTime) -> Vec<Minute> {
        let now = start_of_minute(now);
        lock(&self.0).iter().filter(|minute| minute.start + KEPT_SECONDS > now).cloned().collect()
    }

    fn update(&self, time: SystemTime, change: impl FnOnce(&mut Minute)) {
        let start = start_of_minute(time);
        let mut minutes = lock(&self.0);
        // If the clock is set back, the latest minute lasts until the clock has caught up.
        if minutes.back().is_none_or(|latest| latest.start < start) {
            minutes.retain(|minute| minute.start + KEPT_SECONDS > start);
            minutes.push_back(Minute { start, ..Minute::default() });
        }
        if let Some(latest) = minutes.back_mut() {
            change(latest);
        }
    }
}

impl Default for Latencies {
    fn default() -> Self {
        Self([const { Cell::new(0) }; BUCKETS])
    }
}

impl Latencies {
    pub(crate) fn observe(&self, time: Duration) {
        let micros = (time.as_micros() as u64).max(1 << FIRST_DOUBLING);
        let doubling = micros.ilog2();
        let quarter = (micros >> (doubling - 2)) & 3;
        let bucket = 4 * (doubling - FIRST_DOUBLING) as usize + quarter as usize;
        self.0[bucket.min(BUCKETS - 1)].update(|count| count + 1);
    }
}

fn upper_bound(bucket: usize) -> u64 {
    (5 + bucket as u64 % 4) << (FIRST_DOUBLING - 2 + bucket as u32 / 4)
}

fn start_of_minute(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 60 * 60
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(minute * 60 + 30)
    }

    #[test]
    fn a_time_is_at_most_a_quarter_below_its_bound() {
        for micros in [64, 79, 80, 1000, 12_345, 2_000_000, 60_000_000] {
            let latencies = Latencies::default();
            latencies.observe(Duration::from_micros(micros));
            let timeline = Timeline::default();
            timeline.add_traffic(at(0), 1, &latencies);
            let bound = *timeline.minutes(at(0))[0].latencies.keys().next().unwrap();
            assert!(micros < bound && bound <= micros * 5 / 4, "{micros} under {bound}");
        }
    }

    #[test]
    fn it_keeps_one_hour() {
        let timeline = Timeline::default();
        for minute in 0..200 {
            timeline.add_traffic(at(minute), minute, &Latencies::default());
            timeline.add_failure(at(minute), None);
        }
        assert_eq!(lock(&timeline.0).len(), 60);
        let requests = |now| Vec::from_iter(timeline.minutes(at(now)).iter().map(|it| it.requests));
        assert_eq!(requests(199), Vec::from_iter(140..200));
        assert_eq!(requests(257), [198, 199]);
    }
}
