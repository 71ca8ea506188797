//! How many requests each replica has admitted, for each key and window.
//!
//! A tally only grows, and only its own replica adds to it. So it can be told any number of times,
//! in any order and by anyone, and a message that is lost is made up for by the next.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::fast::RandomState;
use lru::LruCache;

use super::message::Report;
use crate::io::lock;

pub(super) const SHARDS: usize = 16;
/// 131,072 keys and about a million tallies in all. Beyond that, the longest silent are forgotten.
const KEYS_PER_SHARD: usize = 8192;
const TALLIES_PER_SHARD: usize = 65_536;
const TALLIES_PER_KEY: usize = 512;
/// A key that keeps changing is reported so many times in a window, and at least every `MAX_DELAY`.
const REPORTS_PER_WINDOW: u32 = 50;
const MAX_DELAY: Duration = Duration::from_millis(250);
/// At most so many keys of a shard are looked at for one round of reports.
const KEYS_PER_ROUND: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CountKey {
    pub(super) hash: u64,
    /// In seconds, and never 0.
    pub(super) window: u32,
}

pub(super) struct Counts {
    own: u64,
    shards: [Mutex<Shard>; SHARDS],
}

struct Shard {
    counters: LruCache<CountKey, Counter, RandomState>,
    tallies: usize,
    /// The keys whose own tallies the peers do not know yet.
    changed: VecDeque<CountKey>,
}

#[derive(Default)]
struct Counter {
    tallies: Vec<Tally>,
    is_changed: bool,
    reported: Duration,
}

#[derive(Clone, Copy)]
struct Tally {
    replica: u64,
    /// How many windows have passed before this one since 1970.
    index: u32,
    count: u32,
}

impl Counts {
    pub(super) fn new(own: u64) -> Self {
        let shard = |_| {
            let counters = LruCache::unbounded_with_hasher(RandomState::default());
            Mutex::new(Shard { counters, tallies: 0, changed: VecDeque::new() })
        };
        Self { own, shards: std::array::from_fn(shard) }
    }

    pub(super) fn has_room(&self, key: CountKey, limit: u32, now: Duration) -> bool {
        let mut shard = lock(self.shard(key));
        shard.counters.get(&key).is_none_or(|counter| counter.estimate(key, now) < limit.into())
    }

    pub(super) fn admit(&self, key: CountKey, limit: u32, now: Duration) -> bool {
        let mut shard = lock(self.shard(key));
        let mut is_newly_changed = false;
        let is_admitted = shard.edit(key, now, |counter| {
            if counter.estimate(key, now) >= limit.into() {
                return false;
            }
            let count = counter.count_of(self.own, key.index(now));
            *count = count.saturating_add(1);
            is_newly_changed = !std::mem::replace(&mut counter.is_changed, true);
            true
        });
        if is_newly_changed {
            shard.changed.push_back(key);
        }
        if shard.changed.len() > KEYS_PER_SHARD
            && let Some(oldest) = shard.changed.pop_front()
            && let Some(counter) = shard.counters.peek_mut(&oldest)
        {
            counter.is_changed = false;
        }
        is_admitted
    }

    pub(super) fn merge(&self, report: &Report, now: Duration) {
        let key = CountKey { hash: report.key, window: report.window.max(1) };
        if report.index.abs_diff(key.index(now)) > 1 {
            return;
        }
        lock(self.shard(key)).edit(key, now, |counter| {
            if counter.tallies.len() < TALLIES_PER_KEY {
                let count = counter.count_of(report.replica, report.index);
                *count = report.count.max(*count);
            }
        });
    }

    /// Adds the own tallies that are due. Returns whether more are waiting.
    pub(super) fn take_changes(&self, now: Duration, reports: &mut Vec<Report>) -> bool {
        let mut has_more = false;
        for shard in &self.shards {
            let Shard { counters, changed, .. } = &mut *lock(shard);
            for _ in 0..changed.len().min(KEYS_PER_ROUND) {
                let Some(key) = changed.pop_front() else { break };
                let Some(counter) = counters.peek_mut(&key) else { continue };
                let pause = Duration::from_secs(key.window.into()) / REPORTS_PER_WINDOW;
                if now.abs_diff(counter.reported) < pause.min(MAX_DELAY) {
                    changed.push_back(key);
                    continue;
                }
                counter.is_changed = false;
                counter.reported = now;
                let own = counter.tallies.iter().filter(|tally| tally.replica == self.own);
                reports.extend(own.map(|tally| tally.report(key)));
            }
            has_more |= !changed.is_empty();
        }
        has_more
    }

    /// The tallies of one shard, those of replicas that are gone among them.
    pub(super) fn all_of(&self, shard: usize) -> Vec<Report> {
        let shard = lock(&self.shards[shard % SHARDS]);
        let counters = shard.counters.iter();
        counters
            .flat_map(|(&key, it)| it.tallies.iter().map(move |tally| tally.report(key)))
            .collect()
    }

    pub(super) fn sweep(&self, now: Duration) {
        for shard in &self.shards {
            let mut shard = lock(shard);
            while shard.counters.peek_lru().is_some_and(|(&key, it)| it.estimate(key, now) == 0.0) {
                shard.forget_oldest();
            }
        }
    }

    fn shard(&self, key: CountKey) -> &Mutex<Shard> {
        &self.shards[key.hash as usize % SHARDS]
    }
}

impl Shard {
    fn edit<T>(
        &mut self,
        key: CountKey,
        now: Duration,
        change: impl FnOnce(&mut Counter) -> T,
    ) -> T {
        let counter = self.counters.get_or_insert_mut(key, Counter::default);
        self.tallies -= counter.tallies.len();
        counter.tallies.retain(|tally| tally.index.abs_diff(key.index(now)) <= 1);
        let result = change(counter);
        self.tallies += counter.tallies.len();
        while self.counters.len() > KEYS_PER_SHARD || self.tallies > TALLIES_PER_SHARD {
            self.forget_oldest();
        }
        result
    }

    fn forget_oldest(&mut self) {
        self.tallies -= self.counters.pop_lru().map_or(0, |(_, counter)| counter.tallies.len());
    }
}

impl CountKey {
    fn index(self, now: Duration) -> u32 {
        (now.as_secs() / u64::from(self.window)) as u32
    }
}

impl Counter {
    /// The requests of the window that ends now, if those of the last fixed one were spread evenly.
    fn estimate(&self, key: CountKey, now: Duration) -> f64 {
        let index = key.index(now);
        let passed = now.as_secs_f64() / f64::from(key.window) - f64::from(index);
        let weight = |tally: &Tally| match i64::from(tally.index) - i64::from(index) {
            -1 => 1.0 - passed,
            // A peer whose clock is ahead is in the next window already.
            0 | 1 => 1.0,
            _ => 0.0,
        };
        self.tallies.iter().map(|tally| weight(tally) * f64::from(tally.count)).sum()
    }

    fn count_of(&mut self, replica: u64, index: u32) -> &mut u32 {
        let known = self.tallies.iter().position(|it| (it.replica, it.index) == (replica, index));
        let at = known.unwrap_or_else(|| {
            // Most keys never have a second.
            self.tallies.reserve_exact(1);
            self.tallies.push(Tally { replica, index, count: 0 });
            self.tallies.len() - 1
        });
        &mut self.tallies[at].count
    }
}

impl Tally {
    fn report(self, CountKey { hash, window }: CountKey) -> Report {
        Report { key: hash, window, replica: self.replica, index: self.index, count: self.count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: CountKey = CountKey { hash: 7, window: 10 };
    const START: Duration = Duration::from_secs(1_800_000_000);

    fn admitted(counts: &Counts, seconds: u64) -> usize {
        (0..1000).filter(|_| counts.admit(KEY, 100, START + Duration::from_secs(seconds))).count()
    }

    fn changes(counts: &Counts, now: Duration) -> Vec<Report> {
        let mut reports = Vec::new();
        counts.take_changes(now, &mut reports);
        reports
    }

    #[test]
    fn the_last_window_counts_for_as_much_of_it_as_is_left() {
        let counts = Counts::new(1);
        assert_eq!(
            [0, 9, 10, 15, 25, 60].map(|at| admitted(&counts, at)),
            [100, 0, 0, 50, 75, 100]
        );
    }

    #[test]
    fn a_report_counts_once_however_often_and_late_it_comes() {
        let [one, other] = [1, 2].map(Counts::new);
        let mut reports = Vec::new();
        for second in 0..3 {
            let now = START + Duration::from_secs(second);
            (0..10).for_each(|_| assert!(one.admit(KEY, 100, now)));
            reports.extend(changes(&one, now));
        }
        for report in reports.iter().chain(reports.iter().rev()) {
            other.merge(report, START);
        }
        assert_eq!(admitted(&other, 3), 70);
        assert_eq!(Vec::from_iter(changes(&other, START).iter().map(|it| it.count)), [70]);
    }

    /// Each report takes 20 ms to arrive.
    #[test]
    fn replicas_under_uneven_load_admit_about_the_limit() {
        const KEY: CountKey = CountKey { hash: 7, window: 1 };
        let replicas = [1, 2, 3].map(Counts::new);
        let mut on_the_way = Vec::new();
        let mut admitted = 0;
        for millisecond in 0..21_000 {
            let now = START + Duration::from_millis(millisecond);
            let replica = &replicas[[0, 0, 1, 0, 0, 1, 0, 0, 0, 2][millisecond as usize % 10]];
            admitted += usize::from(replica.admit(KEY, 200, now) && millisecond >= 1000);
            if millisecond % 20 == 0 {
                for report in &on_the_way {
                    replicas.iter().for_each(|counts| counts.merge(report, now));
                }
                on_the_way = replicas.iter().flat_map(|counts| changes(counts, now)).collect();
            }
        }
        assert!((3800..4400).contains(&admitted), "{admitted}");
    }

    #[test]
    fn neither_keys_nor_replicas_can_be_made_up_without_end() {
        let counts = Counts::new(1);
        let key = |number: usize| CountKey { hash: (number * SHARDS) as u64, ..KEY };
        let sizes = || {
            let shard = lock(&counts.shards[0]);
            (shard.counters.len(), shard.changed.len(), shard.tallies)
        };
        (0..3 * KEYS_PER_SHARD).for_each(|number| assert!(counts.admit(key(number), 1, START)));
        assert_eq!(sizes(), (KEYS_PER_SHARD, KEYS_PER_SHARD, KEYS_PER_SHARD));
        for number in 0..2000 {
            for replica in 0..if number == 1999 { 600 } else { 40 } {
                let tally = Tally { replica, index: KEY.index(START), count: 1 };
                counts.merge(&tally.report(key(number)), START);
            }
        }
        assert!(sizes().2 <= TALLIES_PER_SHARD);
        assert!(counts.has_room(key(1999), TALLIES_PER_KEY as u32 + 1, START));
        counts.sweep(START + Duration::from_secs(20));
        assert_eq!((sizes().0, sizes().2), (0, 0));
    }
}
