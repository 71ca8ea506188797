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

use super::standings::Hold;
use crate::io::lock;
use crate::snapshot::CurrentSnapshot;

/// A request waits this much longer than a check may take.
const FIRST_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct InServiceCache {
    news: RefCell<watch::Receiver<HealthByBackend>>,
    all_health: RefCell<HealthByBackend>,
    by_backend: RefCell<HashMap<BackendId, Rc<InService>>>,
}

/// The endpoints of a backend that take traffic now.
pub(crate) struct InService {
    pub(crate) addresses: Vec<SocketAddr>,
    checks: Arc<Checks>,
    health: Option<Arc<BackendHealth>>,
    /// They are handed on to the next version, and outlive their endpoints.
    endpoints: RefCell<HashMap<SocketAddr, Rc<EndpointUse>>>,
}

/// What this worker's requests to one endpoint have in common.
struct EndpointUse {
    load: Arc<AtomicUsize>,
    removed: Cell<Option<Instant>>,
    cut: Notify,
}

/// A request's or a connection's hold on its endpoint.
#[derive(Default)]
pub(crate) struct EndpointLease {
    endpoint: Option<Rc<EndpointUse>>,
    is_counted: bool,
    pub(super) hold: Option<Box<Hold>>,
}

/// Requests in flight to each endpoint, from all workers. Only balances that need it count.
#[derive(Default)]
pub(crate) struct Loads(Mutex<HashMap<SocketAddr, Weak<AtomicUsize>>>);

impl InServiceCache {
    pub(crate) fn new(mut news: watch::Receiver<HealthByBackend>) -> Self {
        let all_health = RefCell::new(news.borrow_and_update().clone());
        Self { news: RefCell::new(news), all_health, by_backend: RefCell::default() }
    }

    /// `None` if the backend is not checked.
    pub(crate) fn of(&self, id: &BackendId, snapshot: &Snapshot) -> Option<Rc<InService>> {
        let checks = snapshot.checks.get(id)?;
        let mut news = self.news.borrow_mut();
        let mut all_health = self.all_health.borrow_mut();
        if news.has_changed().unwrap_or(false) {
            *all_health = news.borrow_and_update().clone();
        }
        let health = all_health.get(id);
        let mut all = self.by_backend.borrow_mut();
        let old = all.get(id);
        let is_current = |old: &&Rc<InService>| {
            Arc::ptr_eq(&old.checks, checks)
                && old.health.as_ref().map(Arc::as_ptr) == health.map(Arc::as_ptr)
        };
        if let Some(current) = old.filter(is_current) {
            return Some(current.clone());
        }
        let new = Rc::new(InService {
            addresses: health.map(|health| checks.in_service(health)).unwrap_or_default(),
            checks: checks.clone(),
            health: health.cloned(),
            endpoints: RefCell::new(old.map(|old| old.endpoints.take()).unwrap_or_default()),
        });
        all.insert(id.clone(), new.clone());
        Some(new)
    }

    /// Waits for first checks, so that no request fails for having come just after a start.
    pub(crate) async fn once_checked(
        &self,
        id: &BackendId,
        snapshot: &CurrentSnapshot,
    ) -> Option<Rc<InService>> {
        let mut news = self.news.borrow().clone();
        let limit = self.of(id, &snapshot.get())?.checks.check.timeout + FIRST_CHECK_TIMEOUT;
        let is_awaited = || self.of(id, &snapshot.get()).is_some_and(|it| it.addresses.is_empty());
        let verdict = async { while is_awaited() && news.changed().await.is_ok() {} };
        let _ = timeout(limit, verdict).await;
        self.of(id, &snapshot.get())
    }

    /// Ends what may no longer stay on its endpoint. Called once a second.
    pub(crate) fn sweep(&self, snapshot: &Snapshot) {
        let known = Vec::from_iter(self.by_backend.borrow().keys().cloned());
        known.iter().for_each(|id| drop(self.of(id, snapshot)));
        self.by_backend.borrow_mut().retain(|id, in_service| {
            let exists = snapshot.checks.contains_key(id);
            let mut endpoints = in_service.endpoints.borrow_mut();
            endpoints.retain(|_, endpoint| Rc::strong_count(endpoint) > 1);
            for (address, endpoint) in &*endpoints {
                let is_registered =
                    exists && in_service.checks.targets.iter().any(|it| it.address == *address);
                let removed = endpoint.removed.get().unwrap_or_else(Instant::now);
                endpoint.removed.set(if is_registered { None } else { Some(removed) });
                if in_service.must_cut(address, endpoint) {
                    endpoint.cut.notify_waiters();
                }
            }
            exists || !endpoints.is_empty()
        });
    }
}

impl InService {
    pub(crate) fn lease(
        &self,
        address: SocketAddr,
        loads: &Loads,
        is_counted: bool,
    ) -> EndpointLease {
        let endpoint = self.endpoint(address, loads);
        if is_counted {
            endpoint.load.fetch_add(1, Relaxed);
        }
        EndpointLease { endpoint: Some(endpoint), is_counted, hold: None }
    }

    pub(crate) fn load(&self, address: SocketAddr, loads: &Loads) -> usize {
        self.endpoint(address, loads).load.load(Relaxed)
    }

    /// How much of its full share an endpoint gets, from 0 to 1.
    pub(crate) fn warmth(&self, address: &SocketAddr) -> f64 {
        let warming = || {
            let period = self.checks.policy.slow_start?;
            let since = self.health.as_ref()?.targets.get(address)?.warming_since?;
            Some(since.elapsed().div_duration_f64(period).min(1.0))
        };
        warming().unwrap_or(1.0)
    }

    fn endpoint(&self, address: SocketAddr, loads: &Loads) -> Rc<EndpointUse> {
        let new = || EndpointUse {
            load: loads.of(address),
            removed: Cell::new(None),
            cut: Notify::new(),
        };
        self.endpoints.borrow_mut().entry(address).or_insert_with(|| Rc::new(new())).clone()
    }

    fn must_cut(&self, address: &SocketAddr, endpoint: &EndpointUse) -> bool {
        let policy = &self.checks.policy;
        match endpoint.removed.get() {
            Some(since) => policy.drain_limit.is_some_and(|limit| since.elapsed() >= limit),
            None => {
                policy.cuts_unhealthy
                    && self.health.as_ref().is_some_and(|it| it.is(address, State::Unhealthy))
                    && !self.addresses.contains(address)
            }
        }
    }
}

impl EndpointLease {
    /// Counts against the endpoint, if its backend has restraints.
    pub(crate) fn note_failure(&self) {
        if let Some(hold) = &self.hold {
            hold.note_failure();
        }
    }

    /// Returns if the endpoint may no longer be used.
    pub(crate) async fn cut(&self) {
        match &self.endpoint {
            Some(endpoint) => Box::pin(endpoint.cut.notified()).await,
            None => pending().await,
        }
    }
}

impl Drop for EndpointLease {
    fn drop(&mut self) {
        if let (Some(endpoint), true) = (&self.endpoint, self.is_counted) {
            endpoint.load.fetch_sub(1, Relaxed);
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
