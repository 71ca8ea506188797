//! What all commands share: handing routes to the proxy, and stopping on a signal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use narthex_compile::Compiled;
use narthex_model::Diagnosis;
use narthex_proxy::{Error, Meters, Proxy};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch::Receiver;
use tokio::time::{MissedTickBehavior, interval};

/// Comparing diagnoses takes longer than a change does, so it is not done for each.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Routes = Receiver<Option<Compiled>>;

pub(crate) struct Server {
    proxy: Proxy,
    journal: Journal,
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
        journal.update(compiled);
        let snapshot = compiled.snapshot.as_ref().context("the settings cannot be used")?;
        let mut proxy = Proxy::new(meters)?;
        match proxy.serve(snapshot) {
            // The port of one TCP service is no reason to serve nothing.
            Err(error @ Error::Listen(bind, _)) if snapshot.listeners[&bind].stream.is_some() => {
                tracing::error!("{error}")
            }
            outcome => outcome?,
        }
        let binds: Vec<_> = snapshot.listeners.keys().map(ToString::to_string).collect();
        let count = compiled.served_count();
        let noun = if count == 1 { "Ingress" } else { "Ingresses" };
        tracing::info!("serving {count} {noun} on {}", binds.join(" and "));
        Ok(Self { proxy, journal })
    }

    /// Serves each new version of the routes, and tells `loaded` whether all of it could be. If
    /// their source ends, the last one stays.
    pub(crate) async fn follow(&mut self, mut routes: Routes, loaded: impl Fn(&Compiled, bool)) {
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
                    unlogged.take().iter().for_each(|new| self.journal.update(new));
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
    pub(crate) fn update(&mut self, compiled: &Compiled) {
        let current = compiled.diagnoses();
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
