//! One worker's view of the backends that are checked.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use narthex_model::{BackendHealth, BackendId, Checks, HealthByBackend, Snapshot, State};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::guards::lock;
use crate::runtime::Worker;

/// Beyond a check's own timeout.
const VERDICT_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Lineups {
    news: RefCell<watch::Receiver<HealthByBackend>>,
    standings: RefCell<HealthByBackend>,
    by_backend: RefCell<HashMap<BackendId, Rc<Lineup>>>,
}

/// The endpoints of a backend that take traffic now.
pub(crate) struct Lineup {
    pub(crate) in_service: Vec<SocketAddr>,
    checks: Arc<Checks>,
    standing: Option<Arc<BackendHealth>>,
    /// They are handed on to the next lineup, and outlive their endpoints.
    lines: RefCell<HashMap<SocketAddr, Rc<Line>>>,
}

/// What this worker's requests to one endpoint have in common.
struct Line {
    load: Arc<AtomicUsize>,
    removed: Cell<Option<Instant>>,
    cut: Notify,
}

/// A request's or a connection's hold on its endpoint.
#[derive(Default)]
pub(crate) struct Tie {
    line: Option<Rc<Line>>,
    is_counted: bool,
}

/// Requests in flight to each endpoint, from all workers. Only balances that need it count.
#[derive(Default)]
pub(crate) struct Loads(Mutex<HashMap<SocketAddr, Weak<AtomicUsize>>>);

impl Lineups {
    pub(crate) fn new(mut news: watch::Receiver<HealthByBackend>) -> Self {
        let standings = RefCell::new(news.borrow_and_update().clone());
        Self { news: RefCell::new(news), standings, by_backend: RefCell::default() }
    }

    /// `None` if the backend is not checked.
    pub(crate) fn of(&self, id: &BackendId, snapshot: &Snapshot) -> Option<Rc<Lineup>> {
        let checks = snapshot.checks.get(id)?;
        let mut news = self.news.borrow_mut();
        let mut standings = self.standings.borrow_mut();
        if news.has_changed().unwrap_or(false) {
            *standings = news.borrow_and_update().clone();
        }
        let standing = standings.get(id);
        let mut all = self.by_backend.borrow_mut();
        let old = all.get(id);
        let is_current = |old: &&Rc<Lineup>| {
            Arc::ptr_eq(&old.checks, checks)
                && old.standing.as_ref().map(Arc::as_ptr) == standing.map(Arc::as_ptr)
        };
        if let Some(current) = old.filter(is_current) {
            return Some(current.clone());
        }
        let new = Rc::new(Lineup {
            in_service: standing.map(|standing| checks.in_service(standing)).unwrap_or_default(),
            checks: checks.clone(),
            standing: standing.cloned(),
            lines: RefCell::new(old.map(|old| old.lines.take()).unwrap_or_default()),
        });
        all.insert(id.clone(), new.clone());
        Some(new)
    }

    /// Waits for first checks, so that no request fails for having come just after a start.
    pub(crate) async fn once_checked(&self, id: &BackendId, worker: &Worker) -> Option<Rc<Lineup>> {
        let mut news = self.news.borrow().clone();
        let patience = self.of(id, &worker.snapshot())?.checks.check.timeout + VERDICT_PATIENCE;
        let is_awaited =
            || self.of(id, &worker.snapshot()).is_some_and(|it| it.in_service.is_empty());
        let verdict = async { while is_awaited() && news.changed().await.is_ok() {} };
        let _ = timeout(patience, verdict).await;
        self.of(id, &worker.snapshot())
    }

    /// Ends what may no longer stay on its endpoint. Called once a second.
    pub(crate) fn sweep(&self, snapshot: &Snapshot) {
        let known = Vec::from_iter(self.by_backend.borrow().keys().cloned());
        known.iter().for_each(|id| drop(self.of(id, snapshot)));
        self.by_backend.borrow_mut().retain(|id, lineup| {
            let exists = snapshot.checks.contains_key(id);
            let mut lines = lineup.lines.borrow_mut();
            lines.retain(|_, line| Rc::strong_count(line) > 1);
            for (address, line) in &*lines {
                let is_registered =
                    exists && lineup.checks.targets.iter().any(|it| it.address == *address);
                line.removed
                    .update(|since| since.or(Some(Instant::now())).filter(|_| !is_registered));
                if lineup.must_cut(address, line) {
                    line.cut.notify_waiters();
                }
            }
            exists || !lines.is_empty()
        });
    }
}

impl Lineup {
    pub(crate) fn tie(&self, address: SocketAddr, loads: &Loads, is_counted: bool) -> Tie {
        let line = self.line(address, loads);
        if is_counted {
            line.load.fetch_add(1, Relaxed);
        }
        Tie { line: Some(line), is_counted }
    }

    pub(crate) fn load(&self, address: SocketAddr, loads: &Loads) -> usize {
        self.line(address, loads).load.load(Relaxed)
    }

    /// How much of its full share an endpoint gets, from 0 to 1.
    pub(crate) fn warmth(&self, address: &SocketAddr) -> f64 {
        let warming = || {
            let period = self.checks.policy.slow_start?;
            let since = self.standing.as_ref()?.targets.get(address)?.warming_since?;
            Some(since.elapsed().div_duration_f64(period).min(1.0))
        };
        warming().unwrap_or(1.0)
    }

    fn line(&self, address: SocketAddr, loads: &Loads) -> Rc<Line> {
        let new = || Line { load: loads.of(address), removed: Cell::new(None), cut: Notify::new() };
        self.lines.borrow_mut().entry(address).or_insert_with(|| Rc::new(new())).clone()
    }

    fn must_cut(&self, address: &SocketAddr, line: &Line) -> bool {
        let policy = &self.checks.policy;
        match line.removed.get() {
            Some(since) => policy.drain_limit.is_some_and(|limit| since.elapsed() >= limit),
            None => {
                policy.cuts_unhealthy
                    && self.standing.as_ref().is_some_and(|it| it.is(address, State::Unhealthy))
                    && !self.in_service.contains(address)
            }
        }
    }
}

impl Tie {
    /// Returns if the endpoint may no longer be used.
    pub(crate) async fn cut(&self) {
        match &self.line {
            Some(line) => Box::pin(line.cut.notified()).await,
            None => pending().await,
        }
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        if let (Some(line), true) = (&self.line, self.is_counted) {
            line.load.fetch_sub(1, Relaxed);
        }
    }
}

impl Loads {
    fn of(&self, address: SocketAddr) -> Arc<AtomicUsize> {
        let mut all = lock(&self.0);
        let load = all.get(&address).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(address, Arc::downgrade(&load));
        load
    }

    pub(crate) fn sweep(&self) {
        lock(&self.0).retain(|_, load| load.strong_count() > 0);
    }
}
