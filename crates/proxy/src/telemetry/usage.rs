//! How each route fares at each endpoint. Workers tally by themselves, and add that up once a second.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use http::StatusCode;
use narthex_model::{Attempt, Origin, RouteEndpoint, Symptom};

use crate::io::lock;

/// Figures are of the current window and the one before.
const WINDOW: Duration = Duration::from_secs(30);
/// That a route has worked is remembered for this long.
const MEMORY: Duration = Duration::from_secs(3600);
const MAX_ROUTES: usize = 100_000;
/// Pairs of a route and an endpoint. A large cluster has far more than anyone looks at.
const MAX_HISTORIES: usize = 32_768;
/// Room beyond that for pairs that have failed, as only a history shows when they are mended.
const MAX_FAILING_HISTORIES: usize = 10_000;
/// Fewer requests say little about a pod.
const MIN_JUDGED_REQUESTS: u32 = 10;
const MAX_SUSPECTS: usize = 4096;

/// The figures of the last half to whole minute.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub requests_per_second: f64,
    pub requests: u32,
    /// Failed attempts, and statuses from 500 on.
    pub errors: u32,
    /// The mean time to the head of a response.
    pub latency: Option<Duration>,
}

/// Something about an attempt that calls for a closer look.
pub(crate) struct SuspectAttempt {
    pub(crate) target: RouteEndpoint,
    pub(crate) hint: FailureHint,
}

#[derive(Clone, PartialEq)]
pub(crate) enum FailureHint {
    Certain(Symptom),
    /// A failure that the wrong protocol would explain.
    Garbled,
    /// A 400 or a 404, which is a hint only while the pod has never answered otherwise.
    Declined,
    /// A status from 500 on, which is a hint only if there are many.
    Erred(StatusCode),
}

#[derive(Clone, Copy, Default)]
struct Counts {
    requests: u32,
    errors: u32,
    answers: u32,
    /// Answers other than 400 and 404.
    fit_answers: u32,
    waited: Duration,
}

/// One worker's, by the route's ID and the endpoint.
#[derive(Default)]
pub(crate) struct Tallies(RefCell<HashMap<(u64, SocketAddr), Tally>>);

#[derive(Default)]
struct Tally {
    counts: Counts,
    suspect: Option<Box<SuspectAttempt>>,
}

#[derive(Default)]
pub(crate) struct Usages {
    /// By the route's ID and the endpoint, for as long as they have figures.
    histories: Mutex<HashMap<(u64, SocketAddr), History>>,
    /// When each route last had an answer other than 400 and 404.
    worked: Mutex<HashMap<u64, Instant>>,
    suspects: Mutex<Vec<SuspectAttempt>>,
}

#[derive(Clone, Copy)]
pub(crate) struct History {
    began: Instant,
    current: Counts,
    previous: Option<Counts>,
    pub(crate) last_answer: Option<Instant>,
    pub(crate) last_fit_answer: Option<Instant>,
}

impl Tallies {
    /// `suspect` is called only for the first hint of each second.
    pub(crate) fn record(
        &self,
        origin: &Origin,
        attempt: &Attempt,
        hint: Option<FailureHint>,
        suspect: impl FnOnce(FailureHint) -> SuspectAttempt,
    ) {
        let mut all = self.0.borrow_mut();
        let Tally { counts, suspect: known } =
            all.entry((origin.id, attempt.endpoint)).or_default();
        let status = if attempt.answered_after.is_some() { attempt.status } else { None };
        counts.add(Counts {
            requests: 1,
            errors: status.is_none_or(|status| status.is_server_error()).into(),
            answers: status.is_some().into(),
            fit_answers: status.is_some_and(|status| !is_declined(status)).into(),
            waited: attempt.answered_after.unwrap_or_default(),
        });
        let is_news = |hint: &FailureHint| {
            known.as_ref().is_none_or(|known| hint.weight() > known.hint.weight())
        };
        if let Some(hint) = hint.filter(is_news) {
            *known = Some(Box::new(suspect(hint)));
        }
    }

    pub(crate) fn add_to(&self, usages: &Usages) {
        let tallies = self.0.take();
        if tallies.is_empty() {
            return;
        }
        let now = Instant::now();
        let mut histories = lock(&usages.histories);
        let mut worked = lock(&usages.worked);
        let mut suspects = lock(&usages.suspects);
        for (key @ (id, _), Tally { counts, suspect }) in tallies {
            let room = MAX_HISTORIES
                + if counts.errors > 0 || suspect.is_some() { MAX_FAILING_HISTORIES } else { 0 };
            if histories.len() < room || histories.contains_key(&key) {
                histories.entry(key).or_insert_with(|| History::new(now)).add(counts, now);
            }
            if counts.fit_answers > 0 && (worked.len() < MAX_ROUTES || worked.contains_key(&id)) {
                worked.insert(id, now);
            }
            if suspects.len() < MAX_SUSPECTS {
                suspects.extend(suspect.map(|suspect| *suspect));
            }
        }
    }
}

impl FailureHint {
    /// One that says more takes the place of one that says less.
    fn weight(&self) -> u8 {
        match self {
            Self::Declined => 0,
            Self::Erred(_) => 1,
            Self::Garbled | Self::Certain(_) => 2,
        }
    }
}

impl Usage {
    /// From 0 to 1.
    pub fn error_share(&self) -> f64 {
        f64::from(self.errors) / f64::from(self.requests.max(1))
    }
}

fn is_declined(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)
}

impl Usages {
    pub(crate) fn history(&self, id: u64, endpoint: SocketAddr) -> Option<History> {
        lock(&self.histories).get(&(id, endpoint)).copied()
    }

    /// Whether any endpoint has given the route an answer other than 400 and 404.
    pub(crate) fn has_worked(&self, id: u64) -> bool {
        lock(&self.worked).contains_key(&id)
    }

    /// Whether the endpoint has failed most of the route's recent requests.
    pub(crate) fn is_failing(&self, id: u64, endpoint: SocketAddr) -> bool {
        let usage = self.history(id, endpoint).map(History::usage).unwrap_or_default();
        usage.requests >= MIN_JUDGED_REQUESTS && usage.errors > usage.requests / 2
    }

    pub(super) fn error_shares(&self) -> BTreeMap<u64, f64> {
        let mut shares = BTreeMap::new();
        for (&(id, _), history) in lock(&self.histories).iter() {
            let usage = history.usage();
            if usage.errors > 0 {
                let worst: &mut f64 = shares.entry(id).or_default();
                *worst = worst.max(usage.error_share());
            }
        }
        shares
    }

    pub(crate) fn take_suspects(&self) -> Vec<SuspectAttempt> {
        std::mem::take(&mut lock(&self.suspects))
    }

    pub(crate) fn sweep(&self) {
        lock(&self.histories).retain(|_, history| history.began.elapsed() < 2 * WINDOW);
        lock(&self.worked).retain(|_, last| last.elapsed() < MEMORY);
    }
}

impl History {
    /// Its first counts are those of the second before `now`.
    fn new(now: Instant) -> Self {
        Self {
            began: now - Duration::from_secs(1),
            current: Counts::default(),
            previous: None,
            last_answer: None,
            last_fit_answer: None,
        }
    }

    fn add(&mut self, counts: Counts, now: Instant) {
        self.turn(now);
        self.current.add(counts);
        if counts.answers > 0 {
            self.last_answer = Some(now);
        }
        if counts.fit_answers > 0 {
            self.last_fit_answer = Some(now);
        }
    }

    fn turn(&mut self, now: Instant) {
        let age = now - self.began;
        if age >= 2 * WINDOW {
            self.began = now;
            self.previous = Some(Counts::default());
            self.current = Counts::default();
        } else if age >= WINDOW {
            self.began += WINDOW;
            self.previous = Some(std::mem::take(&mut self.current));
        }
    }

    pub(crate) fn usage(mut self) -> Usage {
        self.turn(Instant::now());
        let mut all = self.current;
        let span = self.began.elapsed() + self.previous.map_or(Duration::ZERO, |_| WINDOW);
        all.add(self.previous.unwrap_or_default());
        Usage {
            requests_per_second: f64::from(all.requests) / span.as_secs_f64(),
            requests: all.requests,
            errors: all.errors,
            latency: all.waited.checked_div(all.answers),
        }
    }
}

impl Counts {
    fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.errors += other.errors;
        self.answers += other.answers;
        self.fit_answers += other.fit_answers;
        self.waited += other.waited;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn histories_do_not_grow_with_routes_times_pods_and_a_failing_pod_still_gets_one() {
        let usages = Usages::default();
        let request = |route, port, status| {
            let mut attempt = Attempt::new(([10, 0, 0, 1], port).into(), Instant::now());
            attempt.status = Some(status);
            attempt.answered_after = Some(Duration::ZERO);
            let tallies = Tallies::default();
            tallies.record(
                &Origin { id: route, ..Origin::default() },
                &attempt,
                None,
                |_| unreachable!(),
            );
            tallies.add_to(&usages);
            attempt.endpoint
        };
        for route in 0..400 {
            for port in 0..100 {
                request(route, port, StatusCode::OK);
            }
        }
        assert_eq!(lock(&usages.histories).len(), MAX_HISTORIES);
        assert!(usages.has_worked(399));
        let failing = request(399, 1, StatusCode::BAD_GATEWAY);
        assert_eq!(usages.history(399, failing).unwrap().usage().error_share(), 1.0);
    }
}
