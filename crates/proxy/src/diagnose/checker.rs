use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use narthex_model::{
    BackendHealth, BackendId, Checks, Health, HealthCheck, OffLimits, RouteEndpoint, Snapshot,
    State, Symptom,
};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::sleep_until;

use crate::runtime::{Shared, may_reach, spawn_thread};
use crate::upstream::{examine, probe};

/// Keeps checks from taking the file descriptors that traffic needs.
static PROBING: Semaphore = Semaphore::const_new(1024);

type Orders = (imbl::HashMap<BackendId, Arc<Checks>>, OffLimits);

/// The thread that checks and examines endpoints. It ends when this is dropped.
pub(crate) struct Checker {
    orders: watch::Sender<Orders>,
    suspects: mpsc::UnboundedSender<(RouteEndpoint, oneshot::Sender<Option<Symptom>>)>,
}

/// One target of one backend.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Patient {
    address: SocketAddr,
    is_hidden: bool,
}

/// The task that checks a patient.
struct Round {
    check: HealthCheck,
    at: SocketAddr,
    task: AbortHandle,
}

type Rounds = HashMap<Patient, Round>;

impl Checker {
    pub(crate) fn start(shared: Arc<Shared>) -> io::Result<Self> {
        let (orders, inbox) = watch::channel(Orders::default());
        let (suspects, mut waiting) = mpsc::unbounded_channel();
        let checker = Self { orders, suspects };
        spawn_thread("health", async move || {
            spawn_local(run(shared.clone(), inbox));
            while let Some((leg, finding)) = waiting.recv().await {
                let shared = shared.clone();
                spawn_local(async move { finding.send(examine(&shared.tls, &leg).await) });
            }
        })?;
        Ok(checker)
    }

    pub(crate) fn follow(&self, snapshot: &Snapshot) {
        if !self.orders.borrow().0.ptr_eq(&snapshot.checks) {
            self.orders
                .send_replace((snapshot.checks.clone(), snapshot.settings.off_limits.clone()));
        }
    }

    pub(crate) fn examine(&self, leg: RouteEndpoint) -> Option<oneshot::Receiver<Option<Symptom>>> {
        let (sender, finding) = oneshot::channel();
        self.suspects.send((leg, sender)).ok().map(|()| finding)
    }
}

async fn run(shared: Arc<Shared>, mut inbox: watch::Receiver<Orders>) {
    let mut running = HashMap::<BackendId, (Arc<Checks>, Rounds)>::new();
    while inbox.changed().await.is_ok() {
        let (wanted, off_limits) = inbox.borrow_and_update().clone();
        for (id, _) in running.extract_if(|id, _| !wanted.contains_key(id)) {
            shared.standings.send_modify(|standings| drop(standings.remove(&id)));
        }
        for (id, checks) in wanted {
            if running.get(&id).is_none_or(|(known, _)| !Arc::ptr_eq(known, &checks)) {
                let old = running.remove(&id).map(|(_, rounds)| rounds).unwrap_or_default();
                let rounds = reconcile(&shared, &id, &checks, &off_limits, old);
                running.insert(id, (checks, rounds));
            }
        }
    }
}

/// A target that stays keeps its state, and its rhythm too unless its check has changed.
fn reconcile(
    shared: &Arc<Shared>,
    id: &BackendId,
    checks: &Checks,
    off_limits: &OffLimits,
    mut old: Rounds,
) -> Rounds {
    let is_latecomer = !old.is_empty();
    let visible = checks.targets.iter().map(|target| (&checks.check, target, false));
    let hidden = (checks.hidden.iter())
        .flat_map(|(check, targets)| targets.iter().map(move |target| (check, target, true)));
    let rounds = visible.chain(hidden).map(|(check, target, is_hidden)| {
        let patient = Patient { address: target.address, is_hidden };
        let at = target.check_address();
        let kept = old.remove(&patient).filter(|round| round.check == *check && round.at == at);
        let round = kept.unwrap_or_else(|| {
            let allowed = may_reach(off_limits, at).map(|()| at).map_err(|why| why.to_string());
            let task = look_after(
                shared.clone(),
                id.clone(),
                patient,
                check.clone(),
                allowed,
                is_latecomer,
            );
            Round { check: check.clone(), at, task: spawn_local(task).abort_handle() }
        });
        (patient, round)
    });
    let rounds = rounds.collect();
    old.into_keys().for_each(|gone| gone.record(shared, id, |_| None));
    rounds
}

async fn look_after(
    shared: Arc<Shared>,
    id: BackendId,
    patient: Patient,
    check: HealthCheck,
    at: Result<SocketAddr, String>,
    is_latecomer: bool,
) {
    // Targets arrive together, and replicas start together. This spreads their later checks.
    let mut pause = check.interval.mul_f64(rand::random_range(0.5..=1.0));
    let mut last_passed = false;
    let mut in_a_row = 0u32;
    loop {
        let turn = PROBING.acquire().await;
        let began = Instant::now();
        let outcome = async { probe(&shared.tls, &check, at.clone()?).await }.await;
        drop(turn);
        let passed = outcome.is_ok();
        in_a_row = if passed == last_passed { in_a_row.saturating_add(1) } else { 1 };
        last_passed = passed;
        patient.record(&shared, &id, |standing| {
            let old = patient.health(standing).cloned().unwrap_or_default();
            let state = check.next_state(old.state, passed, in_a_row);
            let joins = state == State::Healthy
                && old.state != state
                && (is_latecomer || old.state == State::Unhealthy)
                && standing.targets.values().any(|other| other.state == State::Healthy);
            Some(Health {
                state,
                fault: outcome.err().or(old.fault).filter(|_| state != State::Healthy),
                warming_since: joins.then(Instant::now).or(old.warming_since),
            })
        });
        sleep_until((began + pause).into()).await;
        pause = check.interval;
    }
}

impl Patient {
    fn health(self, standing: &BackendHealth) -> Option<&Health> {
        if self.is_hidden { &standing.hidden } else { &standing.targets }.get(&self.address)
    }

    /// Workers hear only of a change.
    fn record(
        self,
        shared: &Shared,
        id: &BackendId,
        judge: impl FnOnce(&BackendHealth) -> Option<Health>,
    ) {
        shared.standings.send_if_modified(|standings| {
            let standing = standings.entry(id.clone()).or_default();
            let health = judge(standing);
            if self.health(standing) == health.as_ref() {
                return false;
            }
            let BackendHealth { targets, hidden } = Arc::make_mut(standing);
            let all = if self.is_hidden { hidden } else { targets };
            match health {
                Some(health) => all.insert(self.address, health),
                None => all.remove(&self.address),
            };
            true
        });
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        self.task.abort();
    }
}
