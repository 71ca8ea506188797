use std::sync::Mutex;
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use foldhash::fast::RandomState;
use lru::LruCache;
use narthex_model::Response;

use super::lock;

const MAX_BYTES: usize = 32 << 20;
const ENTRY_OVERHEAD: usize = 512;

/// What auth servers have answered. The least recently used goes first.
pub(crate) struct AuthAnswers(Mutex<Entries>);

struct Entries {
    /// By digest, as keys hold tokens and can be large.
    by_key: LruCache<Vec<u8>, (Response, Instant), RandomState>,
    bytes: usize,
}

impl AuthAnswers {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Entries {
            by_key: LruCache::unbounded_with_hasher(RandomState::default()),
            bytes: 0,
        }))
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<Response> {
        let key = digest(&SHA256, key);
        let mut entries = lock(&self.0);
        entries
            .by_key
            .get(key.as_ref())
            .filter(|(_, expiry)| *expiry > Instant::now())
            .map(|(head, _)| head.clone())
    }

    pub(crate) fn put(&self, key: &[u8], response: &Response, lifetime: Duration) {
        let size = |response: &Response| response.headers.size() + ENTRY_OVERHEAD;
        let key = digest(&SHA256, key).as_ref().to_vec();
        let entry = (response.clone(), Instant::now() + lifetime);
        let mut entries = lock(&self.0);
        entries.bytes += size(response);
        entries.bytes -= entries.by_key.put(key, entry).map_or(0, |(old, _)| size(&old));
        while entries.bytes > MAX_BYTES
            && let Some((_, (oldest, _))) = entries.by_key.pop_lru()
        {
            entries.bytes -= size(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_answers_make_room() {
        let answers = AuthAnswers::new();
        let mut response = Response::default();
        response.headers.append("Set-Cookie", "x".repeat(1 << 20));
        (0..40).for_each(|key| answers.put(&[key], &response, Duration::from_secs(60)));
        assert_eq!([0, 39].map(|key| answers.get(&[key]).is_some()), [false, true]);
        assert!(lock(&answers.0).bytes <= MAX_BYTES);
    }
}
