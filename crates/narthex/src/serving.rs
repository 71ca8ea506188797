//! What all commands share: handing routes to the proxy, and stopping on a signal.

use std::collections::BTreeSet;
use std::time::Duration;

use narthex_compile::Compiled;
use narthex_model::Diagnosis;
use narthex_proxy::Proxy;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch::Receiver;
use tokio::time::{MissedTickBehavior, interval};

/// Comparing diagnoses takes longer than a change does, so it is not done for each.
const JOURNAL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Routes = Receiver<Option<Compiled>>;

/// The proxy, with the diagnoses that the log has shown as open.
pub(crate) struct Server {
    proxy: Proxy,
    open: BTreeSet<Diagnosis>,
}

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
    pub(crate) fn start(compiled: &Compiled) -> anyhow::Result<Self> {
        let mut server = Self { proxy: Proxy::new()?, open: BTreeSet::new() };
        server.proxy.serve(&compiled.snapshot)?;
        server.log_diagnoses(compiled);
        let binds: Vec<_> = compiled.snapshot.listeners.keys().map(ToString::to_string).collect();
        let count = compiled.served_count();
        let noun = if count == 1 { "Ingress" } else { "Ingresses" };
        tracing::info!("serving {count} {noun} on {}", binds.join(" and "));
        Ok(server)
    }

    /// Serves each new version of the routes. If their source ends, the last one stays.
    pub(crate) async fn follow(&mut self, mut routes: Routes) {
        let mut journal = interval(JOURNAL_INTERVAL);
        journal.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut unlogged = None;
        loop {
            tokio::select! {
                Ok(()) = routes.changed() => {
                    unlogged = routes.borrow_and_update().clone();
                    if let Some(Err(error)) = unlogged.as_ref().map(|new| self.proxy.serve(&new.snapshot)) {
                        tracing::error!("{error}");
                    }
                }
                _ = journal.tick() => unlogged.take().iter().for_each(|new| self.log_diagnoses(new)),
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

    fn log_diagnoses(&mut self, compiled: &Compiled) {
        let current = compiled.diagnoses();
        for mended in self.open.extract_if(.., |open| !current.contains(open)) {
            tracing::info!("{} on {} is gone from {}", mended.reason, mended.subject, mended.field);
        }
        for diagnosis in current {
            if !self.open.contains(diagnosis) {
                // It quotes users' text, which must not begin a line of its own.
                tracing::warn!("{}", diagnosis.to_string().replace(char::is_control, " "));
                self.open.insert(diagnosis.clone());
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
