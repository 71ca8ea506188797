//! What all commands share: handing routes to the proxy, and stopping on a signal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use narthex_compile::Compiled;
use narthex_model::{Diagnosis, Listener, ListenerOwner, Observed};
use narthex_proxy::{Error, Meters, Proxy};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{MissedTickBehavior, interval};

use crate::metrics::Metrics;
use crate::output::{count, inert};
use crate::state::ServingState;

/// Comparing diagnoses takes longer than a change does, so it is not done for each.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Routes = Receiver<Option<Compiled>>;
/// For the status page and the metrics. `None` until something has been compiled.
pub(crate) type StateReceiver = Receiver<Option<ServingState>>;

pub(crate) struct Server {
    proxy: Proxy,
    journal: DiagnosisLog,
    /// What traffic and health checks show.
    live: DiagnosisLog,
    state: ServingState,
    fronts: BTreeSet<String>,
}

/// Who is told what while a server runs.
#[derive(Default)]
pub(crate) struct Watchers {
    pub(crate) states: Sender<Option<ServingState>>,
    pub(crate) observations: Sender<Observed>,
    pub(crate) metrics: Option<Arc<Metrics>>,
}

/// The diagnoses that the log has shown as open.
#[derive(Default)]
pub(crate) struct DiagnosisLog(BTreeSet<Diagnosis>);

pub(crate) struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// From Kubernetes, which may send it twice.
    Terminate,
    /// From a person, who does not want to wait.
    Interrupt,
}

impl Server {
    pub(crate) fn start(
        compiled: &Compiled,
        meters: Arc<Meters>,
        mut journal: DiagnosisLog,
    ) -> anyhow::Result<Self> {
        journal.update(compiled.diagnoses());
        let snapshot = compiled.snapshot.as_ref().context("the settings cannot be used")?;
        let mut proxy = Proxy::new(meters.clone())?;
        let is_own = |listener: &Listener| listener.owner == ListenerOwner::Controller;
        match proxy.serve(snapshot) {
            // The port of one TCP service or load balancer is no reason to serve nothing.
            Err(error @ Error::Listen(bind, _)) if !is_own(&snapshot.listeners[&bind]) => {
                tracing::error!("{error}")
            }
            outcome => outcome?,
        }
        let own = snapshot
            .listeners
            .iter()
            .filter(|(_, listener)| listener.owner != ListenerOwner::LoadBalancer);
        let binds: Vec<_> = own.map(|(bind, _)| bind.to_string()).collect();
        tracing::info!(
            "serving {} on {}",
            count(compiled.served_count(), "Ingress", "Ingresses"),
            binds.join(" and ")
        );
        let state =
            ServingState { meters: Some(meters), ..ServingState::without_traffic(compiled) };
        let mut server =
            Self { proxy, journal, state, live: DiagnosisLog::default(), fronts: BTreeSet::new() };
        server.announce();
        Ok(server)
    }

    /// Logs where each new port of a load balancer is.
    fn announce(&mut self) {
        let lines = self.state.compiled.fronts().iter().flat_map(|front| {
            front.ports.iter().map(|port| {
                format!("port {} of {} is served on {}", port.public, front.key, port.bind)
            })
        });
        let old = std::mem::replace(&mut self.fronts, lines.collect());
        self.fronts.difference(&old).for_each(|line| tracing::info!("{line}"));
    }

    /// Serves each new version of the routes. If their source ends, the last one stays.
    pub(crate) async fn follow(&mut self, mut routes: Routes, watchers: Watchers) {
        let mut upkeep = interval(UPKEEP_INTERVAL);
        upkeep.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_logged = true;
        loop {
            tokio::select! {
                Ok(()) = routes.changed() => {
                    let compiled = routes.borrow_and_update().clone();
                    compiled.into_iter().for_each(|compiled| self.load(compiled, &watchers));
                    is_logged = false;
                }
                _ = upkeep.tick() => {
                    if !std::mem::replace(&mut is_logged, true) {
                        self.journal.update(self.state.compiled.diagnoses());
                        self.announce();
                    }
                    self.observe(&watchers);
                    // What still fails was logged when it first did.
                    let _ = self.proxy.maintain();
                }
            }
            watchers.states.send_replace(Some(self.state.clone()));
        }
    }

    fn load(&mut self, compiled: Compiled, watchers: &Watchers) {
        if let Some(snapshot) = &compiled.snapshot {
            let outcome =
                self.proxy.serve(snapshot).inspect_err(|error| tracing::error!("{error}"));
            watchers
                .metrics
                .iter()
                .for_each(|metrics| metrics.note_load(&compiled, outcome.is_ok()));
        }
        self.state.compiled = compiled;
    }

    fn observe(&mut self, watchers: &Watchers) {
        let compiled = &self.state.compiled;
        let mut observed = self.proxy.observe(|origin| compiled.is_current(origin));
        observed.diagnoses = compiled.diagnose(&observed);
        observed.open_ports = compiled.open_ports(&observed.unavailable_ports);
        watchers.observations.send_replace(observed.clone());
        // The leader has its own Events for this one.
        observed
            .diagnoses
            .extend(watchers.metrics.as_ref().and_then(|metrics| metrics.vitals.unpublished()));
        self.live.update(observed.diagnoses.iter().collect());
        self.state.observed = Arc::new(observed);
    }

    /// Lets requests finish, unless someone interrupts.
    pub(crate) async fn drain(self, signals: &mut Signals) {
        tracing::info!("stopping once the open requests are answered");
        tokio::select! {
            () = self.proxy.drain() => {}
            _ = signals.interrupt.recv() => {}
        }
    }
}

impl DiagnosisLog {
    pub(crate) fn update(&mut self, current: BTreeSet<&Diagnosis>) {
        for mended in self.0.extract_if(.., |open| !current.contains(open)) {
            tracing::info!("{} on {} is gone from {}", mended.reason, mended.subject, mended.field);
        }
        for diagnosis in current {
            if !self.0.contains(diagnosis) {
                tracing::warn!("{}", inert(&diagnosis.to_string()));
                self.0.insert(diagnosis.clone());
            }
        }
    }
}

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub(crate) async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}
