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

use super::inspect::inspect;
use super::probe::probe;
use crate::io::spawn_thread;
use crate::upstream::{SharedUpstream, may_reach};

/// Keeps checks from taking the file descriptors that traffic needs.
static PROBING: Semaphore = Semaphore::const_new(1024);

type CheckPlan = (imbl::HashMap<BackendId, Arc<Checks>>, OffLimits);

/// The thread that checks and inspects endpoints. It ends when this is dropped.
pub(crate) struct Checker {
    plan: watch::Sender<CheckPlan>,
    suspects: mpsc::UnboundedSender<(RouteEndpoint, oneshot::Sender<Option<Symptom>>)>,
}

/// One target of one backend.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CheckedTarget {
    address: SocketAddr,
    is_hidden: bool,
}

/// The task that checks a target.
struct CheckTask {
    check: HealthCheck,
    at: SocketAddr,
    task: AbortHandle,
}

type CheckTasks = HashMap<CheckedTarget, CheckTask>;

impl Checker {
    pub(crate) fn start(shared: Arc<SharedUpstream>) -> io::Result<Self> {
        let (plan, inbox) = watch::channel(CheckPlan::default());
        let (suspects, mut waiting) = mpsc::unbounded_channel();
        let checker = Self { plan, suspects };
        spawn_thread("health", async move || {
            spawn_local(run(shared.clone(), inbox));
            while let Some((target, finding)) = waiting.recv().await {
                let shared = shared.clone();
                spawn_local(async move { finding.send(inspect(&shared.tls, &target).await) });
            }
        })?;
        Ok(checker)
    }

    pub(crate) fn follow(&self, snapshot: &Snapshot) {
        if !self.plan.borrow().0.ptr_eq(&snapshot.checks) {
            self.plan.send_replace((snapshot.checks.clone(), snapshot.settings.off_limits.clone()));
        }
    }

    pub(crate) fn inspect(
        &self,
        target: RouteEndpoint,
    ) -> Option<oneshot::Receiver<Option<Symptom>>> {
        let (sender, finding) = oneshot::channel();
        self.suspects.send((target, sender)).ok().map(|()| finding)
    }
}

async fn run(shared: Arc<SharedUpstream>, mut inbox: watch::Receiver<CheckPlan>) {
    let mut running = HashMap::<BackendId, (Arc<Checks>, CheckTasks)>::new();
    while inbox.changed().await.is_ok() {
        let (wanted, off_limits) = inbox.borrow_and_update().clone();
        for (id, _) in running.extract_if(|id, _| !wanted.contains_key(id)) {
            shared.health.send_modify(|health| drop(health.remove(&id)));
        }
        for (id, checks) in wanted {
            if running.get(&id).is_none_or(|(known, _)| !Arc::ptr_eq(known, &checks)) {
                let old = running.remove(&id).map(|(_, tasks)| tasks).unwrap_or_default();
                let tasks = reconcile(&shared, &id, &checks, &off_limits, old);
                running.insert(id, (checks, tasks));
            }
        }
    }
}

/// A target that stays keeps its state, and its rhythm too unless its check has changed.
fn reconcile(
    shared: &Arc<SharedUpstream>,
    id: &BackendId,
    checks: &Checks,
    off_limits: &OffLimits,
    mut old: CheckTasks,
) -> CheckTasks {
    let is_latecomer = !old.is_empty();
    let visible = checks.targets.iter().map(|target| (&checks.check, target, false));
    let hidden = (checks.hidden.iter())
        .flat_map(|(check, targets)| targets.iter().map(move |target| (check, target, true)));
    let tasks = visible.chain(hidden).map(|(check, target, is_hidden)| {
        let checked = CheckedTarget { address: target.address, is_hidden };
        let at = target.check_address();
        let kept =
            old.remove(&checked).filter(|running| running.check == *check && running.at == at);
        let running = kept.unwrap_or_else(|| {
            let allowed = may_reach(off_limits, at).map(|()| at).map_err(|why| why.to_string());
            let task = check_forever(
                shared.clone(),
                id.clone(),
                checked,
                check.clone(),
                allowed,
                is_latecomer,
            );
            CheckTask { check: check.clone(), at, task: spawn_local(task).abort_handle() }
        });
        (checked, running)
    });
    let tasks = tasks.collect();
    old.into_keys().for_each(|gone| gone.record(shared, id, |_| None));
    tasks
}

async fn check_forever(
    shared: Arc<SharedUpstream>,
    id: BackendId,
    checked: CheckedTarget,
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
        checked.record(&shared, &id, |backend| {
            let old = checked.health(backend).cloned().unwrap_or_default();
            let state = check.next_state(old.state, passed, in_a_row);
            let joins = state == State::Healthy
                && old.state != state
                && (is_latecomer || old.state == State::Unhealthy)
                && backend.targets.values().any(|other| other.state == State::Healthy);
            Some(Health {
                state,
                fault: if state == State::Healthy { None } else { outcome.err().or(old.fault) },
                warming_since: if joins { Some(Instant::now()) } else { old.warming_since },
            })
        });
        sleep_until((began + pause).into()).await;
        pause = check.interval;
    }
}

impl CheckedTarget {
    fn health(self, backend: &BackendHealth) -> Option<&Health> {
        if self.is_hidden { &backend.hidden } else { &backend.targets }.get(&self.address)
    }

    /// Workers hear only of a change.
    fn record(
        self,
        shared: &SharedUpstream,
        id: &BackendId,
        judge: impl FnOnce(&BackendHealth) -> Option<Health>,
    ) {
        shared.health.send_if_modified(|health| {
            let backend = health.entry(id.clone()).or_default();
            let health = judge(backend);
            if self.health(backend) == health.as_ref() {
                return false;
            }
            let BackendHealth { targets, hidden } = Arc::make_mut(backend);
            let all = if self.is_hidden { hidden } else { targets };
            match health {
                Some(health) => all.insert(self.address, health),
                None => all.remove(&self.address),
            };
            true
        });
    }
}

impl Drop for CheckTask {
    fn drop(&mut self) {
        self.task.abort();
    }
}
