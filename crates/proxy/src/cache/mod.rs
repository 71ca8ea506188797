//! The responses that routes have cached. All workers share them, and they outlive every snapshot.
//!
//! One limit covers what is stored, what is on its way in, and what has been dropped while a slow
//! client still reads it.

mod fill;
mod update;
mod zone;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use foldhash::HashMap;
use narthex_model::{
    CacheDigest, CacheKey, CacheQuery, CacheTerms, CacheZone, Freshness, Headers, Response,
};

pub(crate) use self::fill::Fill;
pub(crate) use self::update::{Update, Wait};
use self::zone::{Content, Zone};
use crate::io::lock;

/// One response may take this part of the limit.
const LARGEST_SHARE: u64 = 8;
/// For so long, ranges of a response that could not be stored are left to its pod.
const PASS_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct ResponseCache {
    zones: Mutex<HashMap<Arc<str>, Zone>>,
    used: Arc<AtomicU64>,
    limit: AtomicU64,
}

pub(crate) struct Stored {
    pub(crate) head: Response,
    pub(crate) body: Bytes,
    pub(crate) terms: CacheTerms,
    place: CacheDigest,
}

pub(crate) enum Found {
    Fresh(Arc<Stored>),
    /// It lacks the update if another request has that.
    Expired(Arc<Stored>, Option<Update>),
    /// With the lock, if one was asked for.
    Missing(Option<Update>),
    Locked(Wait),
    /// Nothing is there, and nothing is to be stored.
    Unwanted,
}

/// So many bytes of the limit, until it is dropped.
struct Charge {
    used: Arc<AtomicU64>,
    bytes: u64,
}

impl ResponseCache {
    pub(crate) fn set_limit(&self, bytes: u64) {
        self.limit.store(bytes, Relaxed);
    }

    /// With `lock_age`, a missing response is left to whoever has begun to fetch it within that time.
    pub(crate) fn look_up(
        &self,
        query: &CacheQuery,
        headers: &Headers,
        min_uses: u32,
        lock_age: Option<Duration>,
    ) -> Found {
        let now = Instant::now();
        let key = &query.key;
        let mut zones = lock(&self.zones);
        let zone = zone_of(&mut zones, query.zone);
        let shared = zone.variant(key.resource, headers, now);
        if let Some(stored) = zone.response_for(key, shared, now) {
            if SystemTime::now() < stored.terms.freshness.until {
                return Found::Fresh(stored);
            }
            let update = zone.updates.begin(stored.place, Duration::MAX).ok();
            return Found::Expired(stored, update);
        }
        let is_passed = headers.get("range").is_some()
            && matches!(zone.get(pass_of(key), now), Some(Content::Pass(until)) if now < *until);
        if is_passed || query.is_only_lookup {
            return Found::Unwanted;
        }
        if min_uses > 1 {
            let place = key.resource.and("uses");
            let uses = match zone.get(place, now) {
                Some(Content::Uses(earlier)) => earlier.saturating_add(1),
                _ => 1,
            };
            self.put(&mut zones, query.zone, place, Content::Uses(uses));
            if uses < min_uses {
                return Found::Unwanted;
            }
        }
        match lock_age.map(|age| zone_of(&mut zones, query.zone).updates.begin(shared, age)) {
            None => Found::Missing(None),
            Some(Ok(update)) => Found::Missing(Some(update)),
            Some(Err(wait)) => Found::Locked(wait),
        }
    }

    pub(crate) fn renew(&self, zone: &CacheZone, old: &Stored, freshness: Freshness) {
        let terms = CacheTerms { freshness, ..old.terms.clone() };
        let new =
            Stored { head: old.head.clone(), body: old.body.clone(), terms, place: old.place };
        self.put(&mut lock(&self.zones), zone, old.place, Content::Response(Arc::new(new)));
    }

    pub(crate) fn remove(&self, zone: &CacheZone, stored: &Stored) {
        zone_of(&mut lock(&self.zones), zone).remove(stored.place);
    }

    /// Notes that its response is not stored, so that no more ranges are widened in vain.
    pub(crate) fn pass_ranges(&self, query: &CacheQuery) {
        let content = Content::Pass(Instant::now() + PASS_TIME);
        self.put(&mut lock(&self.zones), query.zone, pass_of(&query.key), content);
    }

    /// Call it once a second.
    pub(crate) fn sweep(&self) {
        let mut zones = lock(&self.zones);
        zones.retain(|_, zone| zone.sweep());
        self.make_room(&mut zones, 0);
    }

    /// `headers` are those of the request that has fetched it.
    fn store(
        &self,
        zone: &CacheZone,
        key: &CacheKey,
        headers: &Headers,
        (head, body, terms): (Response, Bytes, CacheTerms),
    ) {
        let mut zones = lock(&self.zones);
        let shared = if !terms.varies.is_empty() {
            self.put(&mut zones, zone, key.resource, Content::Varies(terms.varies.clone()));
            key.resource.variant(&terms.varies, headers)
        } else if terms.is_personal {
            zone_of(&mut zones, zone).variant(key.resource, headers, Instant::now())
        } else {
            key.resource
        };
        let place = match key.client.map(|client| shared.and(client)) {
            Some(own) if terms.is_personal => own,
            Some(own) => {
                zone_of(&mut zones, zone).remove(own);
                shared
            }
            None => shared,
        };
        let stored = Stored { head, body, terms, place };
        self.put(&mut zones, zone, place, Content::Response(Arc::new(stored)));
    }

    fn put(
        &self,
        zones: &mut HashMap<Arc<str>, Zone>,
        zone: &CacheZone,
        place: CacheDigest,
        content: Content,
    ) {
        zone_of(zones, zone).remove(place);
        let mut charge = self.no_charge();
        if self.grow_within(zones, &mut charge, content.overhead()) {
            zone_of(zones, zone).put(place, content, charge);
        }
    }

    fn no_charge(&self) -> Charge {
        Charge { used: self.used.clone(), bytes: 0 }
    }

    /// Returns whether there was room, or could be made.
    fn grow(&self, charge: &mut Charge, bytes: u64) -> bool {
        self.grow_within(&mut lock(&self.zones), charge, bytes)
    }

    fn grow_within(
        &self,
        zones: &mut HashMap<Arc<str>, Zone>,
        charge: &mut Charge,
        bytes: u64,
    ) -> bool {
        let has_room = self.make_room(zones, bytes);
        if has_room {
            self.used.fetch_add(bytes, Relaxed);
            charge.bytes += bytes;
        }
        has_room
    }

    /// The fullest zone gives way first.
    fn make_room(&self, zones: &mut HashMap<Arc<str>, Zone>, bytes: u64) -> bool {
        while self.used.load(Relaxed) + bytes > self.limit.load(Relaxed) {
            if !zones.values_mut().max_by_key(|zone| zone.bytes()).is_some_and(Zone::evict) {
                return false;
            }
        }
        true
    }

    fn max_body(&self, zone: &CacheZone) -> u64 {
        zone.max_bytes.min(self.limit.load(Relaxed) / LARGEST_SHARE)
    }
}

/// A zone is made when it is first used, and follows its newest settings.
fn zone_of<'z>(zones: &'z mut HashMap<Arc<str>, Zone>, settings: &CacheZone) -> &'z mut Zone {
    let zone = zones.entry(settings.name.clone()).or_default();
    zone.max_bytes = settings.max_bytes;
    zone.inactive = settings.inactive;
    zone
}

fn pass_of(key: &CacheKey) -> CacheDigest {
    key.resource.and("pass")
}

impl Charge {
    fn shrink_to(&mut self, bytes: u64) {
        self.used.fetch_sub(self.bytes - bytes, Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
