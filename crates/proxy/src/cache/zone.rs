//! What one zone holds. The least recently used gives way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use lru::LruCache;
use narthex_model::{CacheDigest, CacheKey, Headers};

use super::update::Updates;
use super::{Charge, Stored};

/// About what an item takes beside its head and its body.
const ITEM_BYTES: u64 = 512;

pub(super) struct Zone {
    pub(super) max_bytes: u64,
    pub(super) inactive: Duration,
    pub(super) updates: Updates,
    items: LruCache<CacheDigest, Item, RandomState>,
    bytes: u64,
}

struct Item {
    content: Content,
    used: Instant,
    /// A body has a charge of its own, as clients may hold it for longer.
    _overhead: Charge,
}

pub(super) enum Content {
    Response(Arc<Stored>),
    /// Its responses are stored by the values of these headers.
    Varies(Vec<Box<str>>),
    Uses(u32),
    /// Until then, ranges are left to pods.
    Pass(Instant),
}

impl Content {
    pub(super) fn overhead(&self) -> u64 {
        match self {
            Self::Response(stored) => ITEM_BYTES + 2 * stored.head.headers.size() as u64,
            _ => ITEM_BYTES,
        }
    }

    fn size(&self) -> u64 {
        match self {
            Self::Response(stored) => self.overhead() + stored.body.len() as u64,
            _ => self.overhead(),
        }
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self {
            max_bytes: 0,
            inactive: Duration::ZERO,
            updates: Updates::default(),
            items: LruCache::unbounded_with_hasher(RandomState::default()),
            bytes: 0,
        }
    }
}

impl Zone {
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn get(&mut self, place: CacheDigest, now: Instant) -> Option<&Content> {
        let item = self.items.get_mut(&place)?;
        item.used = now;
        Some(&item.content)
    }

    /// Where the resource's response for these request headers belongs.
    pub(super) fn variant(
        &mut self,
        resource: CacheDigest,
        headers: &Headers,
        now: Instant,
    ) -> CacheDigest {
        match self.get(resource, now) {
            Some(Content::Varies(names)) => resource.variant(names, headers),
            _ => resource,
        }
    }

    /// The client's own response, or else the shared one if that is for such a client.
    pub(super) fn response_for(
        &mut self,
        key: &CacheKey,
        shared: CacheDigest,
        now: Instant,
    ) -> Option<Arc<Stored>> {
        let mut response = |place| match self.get(place, now)? {
            Content::Response(stored) => Some(stored.clone()),
            _ => None,
        };
        let own = key.client.and_then(|client| response(shared.and(client)));
        own.or_else(|| response(shared).filter(|it| it.terms.is_public || !key.has_credentials))
    }

    /// The place has to be free.
    pub(super) fn put(&mut self, place: CacheDigest, content: Content, overhead: Charge) {
        self.bytes += content.size();
        self.items.put(place, Item { content, used: Instant::now(), _overhead: overhead });
        while self.bytes > self.max_bytes && self.evict() {}
    }

    pub(super) fn remove(&mut self, place: CacheDigest) {
        if let Some(item) = self.items.pop(&place) {
            self.bytes -= item.content.size();
        }
    }

    /// Returns whether there was anything to drop.
    pub(super) fn evict(&mut self) -> bool {
        let Some((_, item)) = self.items.pop_lru() else { return false };
        self.bytes -= item.content.size();
        true
    }

    /// Drops what has been inactive, and returns whether anything is left.
    pub(super) fn sweep(&mut self) -> bool {
        while let Some((_, oldest)) = self.items.peek_lru()
            && (oldest.used.elapsed() > self.inactive || self.bytes > self.max_bytes)
        {
            self.evict();
        }
        self.updates.sweep() || !self.items.is_empty()
    }
}
