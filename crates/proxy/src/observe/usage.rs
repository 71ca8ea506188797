//! How each route fares at each endpoint. Workers tally by themselves, and add that up once a second.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use http::StatusCode;
use narthex_model::{Attempt, Leg, Origin, Symptom};

use crate::guards::lock;

/// Figures are of the current window and the one before.
const WINDOW: Duration = Duration::from_secs(30);
/// A route that has been idle for this long is forgotten.
const MEMORY: Duration = Duration::from_secs(3600);
const MOST_ROUTES: usize = 100_000;
const MOST_WAITING_CASES: usize = 4096;

/// Of the last half to whole minute.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub requests_per_second: f64,
    /// Failed attempts and statuses from 500 on, from 0 to 1.
    pub error_share: f64,
    /// The mean time to the head of a response.
    pub latency: Option<Duration>,
}

/// Something about an attempt that calls for a closer look.
pub(crate) struct Case {
    pub(crate) leg: Leg,
    pub(crate) clue: Clue,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clue {
    Certain(Symptom),
    /// A failure that the wrong protocol would explain.
    Garbled,
    /// A 400 or a 404, which is a clue only while the pod has never answered otherwise.
    Declined,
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
    case: Option<Box<Case>>,
}

#[derive(Default)]
pub(crate) struct Usages {
    routes: Mutex<HashMap<u64, HashMap<SocketAddr, History>>>,
    cases: Mutex<Vec<Case>>,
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
    /// `case` is called only for the first clue of each second.
    pub(crate) fn record(
        &self,
        origin: &Origin,
        attempt: &Attempt,
        clue: Option<Clue>,
        case: impl FnOnce(Clue) -> Case,
    ) {
        let mut all = self.0.borrow_mut();
        let Tally { counts, case: known } = all.entry((origin.id, attempt.endpoint)).or_default();
        let status = attempt.status.filter(|_| attempt.answered_after.is_some());
        counts.add(Counts {
            requests: 1,
            errors: status.is_none_or(|status| status.is_server_error()).into(),
            answers: status.is_some().into(),
            fit_answers: status.is_some_and(|status| !is_declined(status)).into(),
            waited: attempt.answered_after.unwrap_or_default(),
        });
        let is_news = |clue: &Clue| {
            known
                .as_ref()
                .is_none_or(|known| known.clue == Clue::Declined && *clue != Clue::Declined)
        };
        if let Some(clue) = clue.filter(is_news) {
            *known = Some(Box::new(case(clue)));
        }
    }

    pub(crate) fn add_to(&self, usages: &Usages) {
        let (tallies, now) = (self.0.take(), Instant::now());
        if tallies.is_empty() {
            return;
        }
        let (mut routes, mut cases) = (lock(&usages.routes), lock(&usages.cases));
        for ((id, endpoint), Tally { counts, case }) in tallies {
            if routes.len() < MOST_ROUTES || routes.contains_key(&id) {
                let fresh = History {
                    began: now - Duration::from_secs(1),
                    current: Counts::default(),
                    previous: None,
                    last_answer: None,
                    last_fit_answer: None,
                };
                routes.entry(id).or_default().entry(endpoint).or_insert(fresh).add(counts, now);
            }
            if cases.len() < MOST_WAITING_CASES {
                cases.extend(case.map(|case| *case));
            }
        }
    }
}

fn is_declined(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)
}

impl Usages {
    pub(crate) fn history(&self, id: u64, endpoint: SocketAddr) -> Option<History> {
        lock(&self.routes).get(&id)?.get(&endpoint).copied()
    }

    /// Whether any endpoint has given the route an answer other than 400 and 404.
    pub(crate) fn has_worked(&self, id: u64) -> bool {
        let routes = lock(&self.routes);
        routes
            .get(&id)
            .is_some_and(|all| all.values().any(|history| history.last_fit_answer.is_some()))
    }

    pub(crate) fn take_cases(&self) -> Vec<Case> {
        std::mem::take(&mut lock(&self.cases))
    }

    pub(crate) fn sweep(&self) {
        lock(&self.routes).retain(|_, endpoints| {
            endpoints.retain(|_, history| history.began.elapsed() < MEMORY);
            !endpoints.is_empty()
        });
    }
}

impl History {
    fn add(&mut self, counts: Counts, now: Instant) {
        self.turn(now);
        self.current.add(counts);
        self.last_answer = (counts.answers > 0).then_some(now).or(self.last_answer);
        self.last_fit_answer = (counts.fit_answers > 0).then_some(now).or(self.last_fit_answer);
    }

    fn turn(&mut self, now: Instant) {
        let age = now - self.began;
        if age >= 2 * WINDOW {
            (self.began, self.previous, self.current) =
                (now, Some(Counts::default()), Counts::default());
        } else if age >= WINDOW {
            (self.began, self.previous) =
                (self.began + WINDOW, Some(std::mem::take(&mut self.current)));
        }
    }

    pub(crate) fn usage(mut self) -> Usage {
        self.turn(Instant::now());
        let (mut all, span) =
            (self.current, self.began.elapsed() + self.previous.map_or(Duration::ZERO, |_| WINDOW));
        all.add(self.previous.unwrap_or_default());
        Usage {
            requests_per_second: f64::from(all.requests) / span.as_secs_f64(),
            error_share: f64::from(all.errors) / f64::from(all.requests.max(1)),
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
