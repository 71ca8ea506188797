use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use narthex_model::Response;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::time::Instant;

const MAX_BYTES: u64 = 32 << 20;
const ENTRY_OVERHEAD: u64 = 512;

/// What auth servers have answered, each until its expiry. The least used makes room.
pub(crate) struct AuthResponses(Cache<Key, (Response, Instant), BySize>);

/// A digest, as keys hold tokens and can be large.
type Key = Vec<u8>;

#[derive(Clone)]
struct BySize;

impl Weighter<Key, (Response, Instant)> for BySize {
    fn weight(&self, _: &Key, (response, _): &(Response, Instant)) -> u64 {
        response.headers.size() as u64 + ENTRY_OVERHEAD
    }
}

impl AuthResponses {
    pub(crate) fn new() -> Self {
        Self(Cache::with_weighter((MAX_BYTES / ENTRY_OVERHEAD) as usize, MAX_BYTES, BySize))
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<Response> {
        let (response, expiry) = self.0.get(digest(&SHA256, key).as_ref())?;
        if Instant::now() < expiry { Some(response) } else { None }
    }

    pub(crate) fn put(&self, key: &[u8], response: &Response, lifetime: Duration) {
        let key = digest(&SHA256, key).as_ref().to_vec();
        self.0.insert(key, (response.clone(), Instant::now() + lifetime));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn a_response_is_kept_for_its_lifetime() {
        let responses = AuthResponses::new();
        responses.put(b"ann", &Response::default(), MINUTE);
        advance(MINUTE - Duration::from_millis(1)).await;
        assert!(responses.get(b"ann").is_some() && responses.get(b"bob").is_none());
        advance(Duration::from_millis(1)).await;
        assert!(responses.get(b"ann").is_none());
    }

    #[test]
    fn older_responses_make_room() {
        let responses = AuthResponses::new();
        let mut response = Response::default();
        response.headers.append("Set-Cookie", "x".repeat(32 << 10));
        for key in 0..2000u16 {
            responses.put(&key.to_be_bytes(), &response, MINUTE);
        }
        assert!(responses.get(&1999u16.to_be_bytes()).is_some());
        assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&responses.0.weight()));
    }
}
