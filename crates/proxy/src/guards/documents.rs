use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use foldhash::fast::RandomState;
use lru::LruCache;
use narthex_model::Url;
use tokio::time::Instant;

use crate::io::lock;

const MAX_DOCUMENTS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// How long a copy outlasts a server that is down.
const MAX_KEPT: Duration = Duration::from_secs(86_400);

/// Copies of documents, such as key sets. Each is fetched by one request at a time.
pub(crate) struct Documents(Mutex<LruCache<String, Arc<Document>, RandomState>>);

#[derive(Default)]
struct Document {
    copy: Mutex<Option<(Bytes, Instant)>>,
    is_failing: AtomicBool,
    /// Held while fetching.
    last_failure: tokio::sync::Mutex<Option<Instant>>,
}

impl Documents {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::with_hasher(MAX_DOCUMENTS, RandomState::default())))
    }

    pub(crate) async fn get(
        &self,
        url: &Url,
        max_age: Duration,
        fetch: impl Future<Output = Option<Bytes>>,
    ) -> Option<Bytes> {
        let document = lock(&self.0).get_or_insert(format!("{url:?}"), Arc::default).clone();
        if let Some(copy) = document.no_older_than(max_age) {
            return Some(copy);
        }
        let mut last_failure =
            match (document.last_failure.try_lock(), document.no_older_than(MAX_KEPT)) {
                (Ok(turn), _) => turn,
                // The server is in trouble, and one request waiting for it is enough.
                (Err(_), Some(copy)) if document.is_failing.load(Relaxed) => return Some(copy),
                (Err(_), _) => document.last_failure.lock().await,
            };
        let is_resting = last_failure.is_some_and(|at| at.elapsed() < PAUSE_AFTER_FAILURE);
        if document.no_older_than(max_age).is_none() && !is_resting {
            let fetched = fetch.await;
            document.is_failing.store(fetched.is_none(), Relaxed);
            match fetched {
                Some(body) => *lock(&document.copy) = Some((body, Instant::now())),
                None => *last_failure = Some(Instant::now()),
            }
        }
        document.no_older_than(MAX_KEPT)
    }
}

impl Document {
    fn no_older_than(&self, age: Duration) -> Option<Bytes> {
        lock(&self.copy).clone().filter(|(_, at)| at.elapsed() <= age).map(|(body, _)| body)
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_copy_is_renewed_when_it_is_old_and_outlasts_its_server_for_a_day() {
        const MINUTE: Duration = Duration::from_secs(60);
        let documents = Documents::new();
        let url = Url::parse(b"https://keys.test/").unwrap();
        let get = |served: Option<&'static str>| {
            documents.get(&url, MINUTE, ready(served.map(Bytes::from)))
        };
        assert_eq!(get(Some("first")).await.unwrap(), "first");
        assert_eq!(get(Some("second")).await.unwrap(), "first");
        advance(2 * MINUTE).await;
        assert_eq!(get(Some("second")).await.unwrap(), "second");
        advance(MAX_KEPT).await;
        assert_eq!(get(None).await.unwrap(), "second");
        advance(MINUTE).await;
        assert_eq!(get(None).await, None);
    }
}
