use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;
use lru::LruCache;
use narthex_model::{LimitExceeded, Limits};
use tokio::time::Instant;

use crate::io::lock;

const SHARDS: usize = 64;
/// About a quarter of a million in all. Beyond that, the longest silent are forgotten.
const BUCKETS_PER_SHARD: usize = 4096;

/// Counts requests for each zone and client.
pub(crate) struct Limiter {
    shards: Box<[Mutex<Shard>]>,
    /// Keyed at random, so that no client can aim at another's count.
    hasher: RandomState,
}

struct Shard {
    /// By key and the rate's place among the limits.
    buckets: LruCache<(u64, usize), Bucket, foldhash::fast::RandomState>,
    in_flight: HashMap<u64, u32>,
}

#[derive(Clone, Copy)]
struct Bucket {
    /// How many requests the client is ahead of the rate.
    excess: f64,
    at: Instant,
}

/// A request's place among those in flight.
pub(crate) struct InFlight<'a> {
    shard: &'a Mutex<Shard>,
    key: u64,
}

impl Limiter {
    pub(crate) fn new() -> Self {
        let shard = |_| {
            Mutex::new(Shard {
                buckets: LruCache::unbounded_with_hasher(Default::default()),
                in_flight: HashMap::default(),
            })
        };
        Self { shards: (0..SHARDS).map(shard).collect(), hasher: RandomState::new() }
    }

    /// Returns how long the request has to wait for its turn, and its place if those are counted.
    pub(crate) fn admit(
        &self,
        limits: &Limits,
        key: &[u8],
    ) -> Result<(Duration, Option<InFlight<'_>>), LimitExceeded> {
        let now = Instant::now();
        let key = self.hasher.hash_one((&limits.zone, key));
        let shard = &self.shards[key as usize % SHARDS];
        let mut counts = lock(shard);
        // A refusal by one rate leaves no trace in any.
        let filled = limits.rates.iter().enumerate().map(|(index, rate)| {
            let drain =
                |bucket: &Bucket| bucket.excess - rate.per_second * (now - bucket.at).as_secs_f64();
            let excess = counts
                .buckets
                .get(&(key, index))
                .map_or(0.0, |bucket| (drain(bucket) + 1.0).max(0.0));
            if excess > rate.burst {
                return Err(LimitExceeded::Rate(index));
            }
            Ok(Bucket { excess, at: now })
        });
        let filled = filled.collect::<Result<Vec<_>, _>>()?;
        let mut delay = Duration::ZERO;
        for (index, (bucket, rate)) in filled.into_iter().zip(&limits.rates).enumerate() {
            let seconds = (bucket.excess - rate.undelayed) / rate.per_second;
            delay = delay.max(Duration::try_from_secs_f64(seconds).unwrap_or_default());
            counts.buckets.put((key, index), bucket);
            if counts.buckets.len() > BUCKETS_PER_SHARD {
                counts.buckets.pop_lru();
            }
        }
        let Some(limit) = &limits.max_in_flight else { return Ok((delay, None)) };
        let in_flight = counts.in_flight.entry(key).or_default();
        if *in_flight >= limit.count {
            return Err(LimitExceeded::Concurrency);
        }
        *in_flight += 1;
        Ok((delay, Some(InFlight { shard, key })))
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = lock(self.shard).in_flight.entry(self.key) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use http::StatusCode;
    use narthex_model::{InFlightLimit, Provenance, Rate};

    use super::*;

    const BY: Provenance = Provenance::Other("a test");

    fn limits() -> Limits {
        Limits {
            zone: "shop".into(),
            key: "".into(),
            exempt: None,
            rates: vec![
                Rate { per_second: 10.0, burst: 50.0, undelayed: 50.0, by: BY },
                Rate { per_second: 1.0, burst: 62.0, undelayed: 62.0, by: BY },
            ],
            rate_status: StatusCode::SERVICE_UNAVAILABLE,
            max_in_flight: None,
            in_flight_status: StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_at_once_and_then_the_rate() {
        let limiter = Limiter::new();
        let admitted = |key| (0..100).filter(|_| limiter.admit(&limits(), key).is_ok()).count();
        // In the third second the slower rate is the one that binds.
        for expected in [51, 10, 4, 1] {
            assert_eq!(admitted(b"ann"), expected);
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        assert_eq!(admitted(b"bob"), 51);
    }

    #[tokio::test(start_paused = true)]
    async fn the_rest_of_a_burst_waits_for_its_turns() {
        let rates = vec![Rate { per_second: 4.0, burst: 3.0, undelayed: 1.0, by: BY }];
        let limits = Limits { rates, ..limits() };
        let limiter = Limiter::new();
        let delays = [(); 5].map(|()| Some(limiter.admit(&limits, b"ann").ok()?.0.as_millis()));
        assert_eq!(delays, [Some(0), Some(0), Some(250), Some(500), None]);
    }

    #[test]
    fn a_request_that_ends_frees_its_place() {
        let limits = Limits {
            rates: Vec::new(),
            max_in_flight: Some(InFlightLimit { count: 1, by: BY }),
            ..limits()
        };
        let limiter = Limiter::new();
        let first = limiter.admit(&limits, b"ann");
        assert!(matches!(limiter.admit(&limits, b"ann"), Err(LimitExceeded::Concurrency)));
        drop(first);
        assert!(limiter.admit(&limits, b"ann").is_ok());
    }

    #[test]
    fn clients_cannot_make_up_keys_without_end() {
        let limits = limits();
        let limiter = Limiter::new();
        for key in 0..SHARDS * BUCKETS_PER_SHARD {
            assert!(limiter.admit(&limits, &key.to_le_bytes()).is_ok());
        }
        assert!(limiter.shards.iter().all(|shard| lock(shard).buckets.len() <= BUCKETS_PER_SHARD));
    }
}
