//! Fetches that are made once, however many requests on however many replicas ask for them.
//!
//! A provider that sees a refresh token twice may end its session. So a replica that means to
//! redeem one says so, and goes ahead if no other has said the same with a lower lot. Replicas
//! that cannot hear each other each go ahead.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use foldhash::fast::RandomState;
use http::StatusCode;
use lru::LruCache;
use narthex_model::{Fetch, FetchError};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use super::message::Notice;
use super::{Replicas, digest_of};
use crate::io::lock;

const MAX_FETCHES: NonZeroUsize = NonZeroUsize::new(2048).unwrap();
/// It has to fit into a datagram.
const MAX_BODY: usize = 32 << 10;
/// Requests that left the browser before it had the new session come within this time.
const MEMORY: Duration = Duration::from_secs(60);
/// A notice is on every replica within this time.
const NOTICE_TIME: Duration = Duration::from_millis(150);
/// The replica that makes the fetch may die.
const PATIENCE: Duration = Duration::from_secs(10);

type Outcome = Result<Bytes, FetchError>;

pub(super) struct Outcomes {
    fetches: Mutex<LruCache<Vec<u8>, Shared, RandomState>>,
    /// For the peers.
    notices: Mutex<Vec<Notice>>,
}

struct Shared {
    since: Instant,
    /// The lowest that has been heard of.
    lot: u64,
    outcome: watch::Sender<Option<Outcome>>,
}

impl Outcomes {
    pub(super) fn new() -> Self {
        let fetches = LruCache::with_hasher(MAX_FETCHES, RandomState::default());
        Self { fetches: Mutex::new(fetches), notices: Mutex::default() }
    }

    pub(super) fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.notices))
    }

    pub(super) fn sweep(&self) {
        let mut fetches = lock(&self.fetches);
        while fetches.peek_lru().is_some_and(|(_, shared)| shared.since.elapsed() > MEMORY) {
            fetches.pop_lru();
        }
    }
}

impl Shared {
    fn new(lot: u64) -> Self {
        Self { since: Instant::now(), lot, outcome: watch::Sender::new(None) }
    }
}

impl Replicas {
    /// The outcome of the first such fetch. `make` runs in a task of its own, as the token is spent
    /// even if the client leaves.
    pub(crate) async fn fetch_once<F: Future<Output = Outcome> + 'static>(
        self: &Arc<Self>,
        fetch: Fetch,
        make: impl FnOnce(Fetch) -> F,
    ) -> Outcome {
        let name = digest_of(&[
            format!("{:?} {:?} {:?}", fetch.url, fetch.authorization, fetch.occasion).as_bytes(),
            fetch.body.as_ref().map_or(&[], |(_, body)| body),
        ]);
        let mut outcome = {
            let mut fetches = lock(&self.outcomes.fetches);
            match fetches.peek(&name) {
                Some(shared) => shared.outcome.subscribe(),
                None => {
                    let shared = Shared::new(rand::random());
                    let outcome = shared.outcome.clone();
                    let claim =
                        Notice { fetch: name.clone(), lot: shared.lot, ..Notice::default() };
                    fetches.put(name, shared);
                    spawn_local(self.clone().pursue(claim, make(fetch), outcome.clone()));
                    outcome.subscribe()
                }
            }
        };
        let known = timeout(PATIENCE, outcome.wait_for(Option::is_some)).await;
        let known = known.ok().and_then(|known| known.ok()?.clone());
        known.unwrap_or_else(|| Err("the provider's answer did not come in time".to_owned().into()))
    }

    async fn pursue(
        self: Arc<Self>,
        claim: Notice,
        fetch: impl Future<Output = Outcome>,
        shared: watch::Sender<Option<Outcome>>,
    ) {
        if self.tell(claim.clone()) {
            sleep(NOTICE_TIME).await;
            let fetches = lock(&self.outcomes.fetches);
            let is_outbid = fetches.peek(&claim.fetch).is_some_and(|it| it.lot < claim.lot);
            if is_outbid || shared.borrow().is_some() {
                return;
            }
        }
        let outcome = fetch.await.and_then(|body| {
            if body.len() > MAX_BODY {
                return Err(format!("the provider's answer has more than {MAX_BODY} bytes").into());
            }
            // It may be a small part of a large buffer.
            Ok(Bytes::copy_from_slice(&body))
        });
        self.tell(claim.with(&outcome));
        shared.send_replace(Some(outcome));
    }

    pub(super) fn hear(&self, notice: Notice) {
        let mut fetches = lock(&self.outcomes.fetches);
        if !fetches.contains(&notice.fetch) {
            fetches.put(notice.fetch.clone(), Shared::new(notice.lot));
        }
        let Some(shared) = fetches.peek_mut(&notice.fetch) else { return };
        shared.lot = shared.lot.min(notice.lot);
        let known = shared.outcome.borrow().clone();
        match (known, notice.outcome()) {
            (None, Some(outcome)) => drop(shared.outcome.send_replace(Some(outcome))),
            // The sender has missed it, or has started since.
            (Some(outcome), None) => _ = self.tell(notice.with(&outcome)),
            _ => {}
        }
    }

    /// Returns whether there is anyone to tell.
    fn tell(&self, notice: Notice) -> bool {
        let mut notices = lock(&self.outcomes.notices);
        if !self.has_peers.load(Relaxed) || notices.len() >= MAX_FETCHES.get() {
            return false;
        }
        notices.push(notice);
        self.news.notify_one();
        true
    }
}

impl Notice {
    fn with(self, outcome: &Outcome) -> Self {
        match outcome.clone() {
            Ok(body) => Self { body: Some(body), ..self },
            Err(FetchError { status, problem }) => {
                let status = status.map(|status| status.as_u16().into());
                Self { problem: Some(problem), status, ..self }
            }
        }
    }

    fn outcome(&self) -> Option<Outcome> {
        let status = self.status.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let error = self.problem.clone().map(|problem| Err(FetchError { status, problem }));
        self.body.clone().map(Ok).or(error)
    }
}
