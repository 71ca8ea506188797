//! What all commands share: handing routes to the proxy, and stopping on a signal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use narthex_compile::Compiled;
use narthex_model::{Diagnosis, Listener, Observed};
use narthex_proxy::{Error, Meters, Proxy};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{MissedTickBehavior, interval};

/// Comparing diagnoses takes longer than a change does, so it is not done for each.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Routes = Receiver<Option<Compiled>>;

pub(crate) struct Server {
    proxy: Proxy,
    journal: Journal,
    /// What traffic and health checks show.
    live: Journal,
    fronts: BTreeSet<String>,
}

/// The diagnoses that the log has shown as open.
#[derive(Default)]
pub(crate) struct Journal(BTreeSet<Diagnosis>);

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
        mut journal: Journal,
    ) -> anyhow::Result<Self> {
        journal.update(compiled.diagnoses());
        let snapshot = compiled.snapshot.as_ref().context("the settings cannot be used")?;
        let mut proxy = Proxy::new(meters)?;
        let is_own = |listener: &Listener| listener.stream.is_none() && listener.settings.is_none();
        match proxy.serve(snapshot) {
            // The port of one TCP service or load balancer is no reason to serve nothing.
            Err(error @ Error::Listen(bind, _)) if !is_own(&snapshot.listeners[&bind]) => {
                tracing::error!("{error}")
            }
            outcome => outcome?,
        }
        let own = snapshot.listeners.iter().filter(|(_, listener)| listener.settings.is_none());
        let binds: Vec<_> = own.map(|(bind, _)| bind.to_string()).collect();
        let count = compiled.served_count();
        let noun = if count == 1 { "Ingress" } else { "Ingresses" };
        tracing::info!("serving {count} {noun} on {}", binds.join(" and "));
        let mut server = Self { proxy, journal, live: Journal::default(), fronts: BTreeSet::new() };
        server.announce(compiled);
        Ok(server)
    }

    /// Logs where each new port of a load balancer is.
    fn announce(&mut self, compiled: &Compiled) {
        let lines = compiled.fronts().iter().flat_map(|front| {
            front.ports.iter().map(|port| {
                format!("port {} of {} is served on {}", port.public, front.key, port.bind)
            })
        });
        let old = std::mem::replace(&mut self.fronts, lines.collect());
        self.fronts.difference(&old).for_each(|line| tracing::info!("{line}"));
    }

    /// Serves each new version of the routes, and tells `loaded` whether all of it could be. If
    /// their source ends, the last one stays.
    pub(crate) async fn follow(
        &mut self,
        mut routes: Routes,
        loaded: impl Fn(&Compiled, bool),
        observer: Sender<Observed>,
    ) {
        let mut upkeep = interval(UPKEEP_INTERVAL);
        upkeep.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut unlogged = None;
        loop {
            tokio::select! {
                Ok(()) = routes.changed() => {
                    unlogged = routes.borrow_and_update().clone();
                    if let Some(compiled @ Compiled { snapshot: Some(snapshot), .. }) = &unlogged {
                        let outcome = self.proxy.serve(snapshot).inspect_err(|error| tracing::error!("{error}"));
                        loaded(compiled, outcome.is_ok());
                    }
                }
                _ = upkeep.tick() => {
                    if let Some(new) = unlogged.take() {
                        self.journal.update(new.diagnoses());
                        self.announce(&new);
                    }
                    let observed = self.proxy.observe();
                    self.live.update(observed.diagnoses.iter().collect());
                    observer.send_replace(observed);
                    // What still fails was logged when it first did.
                    let _ = self.proxy.maintain();
                }
            }
        }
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

impl Journal {
    pub(crate) fn update(&mut self, current: BTreeSet<&Diagnosis>) {
        for mended in self.0.extract_if(.., |open| !current.contains(open)) {
            tracing::info!("{} on {} is gone from {}", mended.reason, mended.subject, mended.field);
        }
        for diagnosis in current {
            if !self.0.contains(diagnosis) {
                // It quotes users' text, which must not begin a line of its own.
                tracing::warn!("{}", diagnosis.to_string().replace(char::is_control, " "));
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
