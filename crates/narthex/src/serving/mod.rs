//! The loop that hands routes to the proxy, and tells others how they fare.

mod diagnosis_log;
mod signals;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use narthex_compile::Compiled;
use narthex_model::{Listener, ListenerOwner, Observed};
use narthex_proxy::{Error, Meters, Proxy};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{MissedTickBehavior, interval};

pub(crate) use self::diagnosis_log::DiagnosisLog;
pub(crate) use self::signals::{Signals, Stop};
use crate::admin::Metrics;
use crate::output::count;
use crate::state::{ServingState, domains};

/// Comparing diagnoses takes longer than a change does, so it is not done for each.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) type Routes = Receiver<Option<Compiled>>;

pub(crate) struct Server {
    proxy: Proxy,
    diagnosis_log: DiagnosisLog,
    /// The log of the diagnoses that come from traffic and health checks.
    observed_log: DiagnosisLog,
    state: ServingState,
    announced_ports: BTreeSet<String>,
}

/// Those that a running server keeps informed.
#[derive(Default)]
pub(crate) struct Subscribers {
    pub(crate) states: Sender<Option<ServingState>>,
    pub(crate) observations: Sender<Observed>,
    pub(crate) metrics: Option<Arc<Metrics>>,
    /// The source of the routes puts here why it has no new ones.
    pub(crate) load_errors: Sender<Option<Arc<str>>>,
}

impl Server {
    pub(crate) fn start(
        compiled: &Compiled,
        meters: Arc<Meters>,
        mut diagnosis_log: DiagnosisLog,
    ) -> anyhow::Result<Self> {
        diagnosis_log.update(compiled.diagnoses());
        let snapshot = compiled.snapshot.as_ref().context("the settings cannot be used")?;
        let mut proxy = Proxy::new(meters.clone(), release_memory)?;
        let is_own = |listener: &Listener| listener.owner == ListenerOwner::Controller;
        match proxy.serve(snapshot) {
            // The port of one TCP service, of a load balancer or of HTTP/3 is no reason to serve nothing.
            Err(error @ Error::Listen(bind, _))
                if !snapshot.listeners.get(&bind).is_some_and(is_own) =>
            {
                tracing::error!("{error}")
            }
            outcome => outcome?,
        }
        let own = snapshot.listeners.iter().filter(|(_, listener)| {
            matches!(
                listener.owner,
                ListenerOwner::Controller | ListenerOwner::ExtraPort | ListenerOwner::StreamService
            )
        });
        let binds = Vec::from_iter(own.map(|(bind, listener)| {
            format!("{bind}{}", if listener.offers_http3 { " with HTTP/3" } else { "" })
        }));
        let ingresses = count(compiled.served_count(), "Ingress", "Ingresses");
        let routes = match domains::route_count(compiled) {
            0 => String::new(),
            routes => format!(", and {} of Gateway API", count(routes, "route", "routes")),
        };
        tracing::info!("serving {ingresses} on {}{routes}", binds.join(" and "));
        let state =
            ServingState { meters: Some(meters), ..ServingState::without_traffic(compiled) };
        let mut server = Self {
            proxy,
            diagnosis_log,
            state,
            observed_log: DiagnosisLog::default(),
            announced_ports: BTreeSet::new(),
        };
        server.announce();
        Ok(server)
    }

    /// Logs where each new port of a load balancer or a Gateway is.
    fn announce(&mut self) {
        let compiled = &self.state.compiled;
        let lines = compiled.load_balancers().iter().flat_map(|balancer| {
            balancer.ports.iter().map(|port| {
                format!("port {} of {} is served on {}", port.public, balancer.key, port.bind)
            })
        });
        let listeners = compiled.snapshot.iter().flat_map(|snapshot| &snapshot.listeners);
        let own = listeners.filter(|(_, listener)| listener.owner == ListenerOwner::Controller);
        let own = Vec::from_iter(own.map(|(bind, listener)| {
            format!("{} on {bind}", if listener.tls { "HTTPS" } else { "HTTP" })
        }));
        let shared = domains::sharing_gateways(compiled).map(|gateway| {
            format!("gateway/{} shares narthex's own ports: {}", gateway.name, own.join(" and "))
        });
        let old = std::mem::replace(&mut self.announced_ports, lines.chain(shared).collect());
        for line in self.announced_ports.difference(&old) {
            tracing::info!("{line}");
        }
    }

    /// Serves each new version of the routes. If their source ends, the last one stays.
    pub(crate) async fn follow(&mut self, mut routes: Routes, subscribers: Subscribers) {
        let mut upkeep = interval(UPKEEP_INTERVAL);
        upkeep.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_logged = true;
        loop {
            tokio::select! {
                Ok(()) = routes.changed() => {
                    let compiled = routes.borrow_and_update().clone();
                    if let Some(compiled) = compiled {
                        self.load(compiled, &subscribers);
                    }
                    is_logged = false;
                }
                _ = upkeep.tick() => {
                    if !std::mem::replace(&mut is_logged, true) {
                        self.diagnosis_log.update(self.state.compiled.diagnoses());
                        self.announce();
                    }
                    self.observe(&subscribers);
                    // What still fails was logged when it first did.
                    let _ = self.proxy.maintain();
                    release_memory();
                }
            }
            self.state.load_error.clone_from(&subscribers.load_errors.borrow());
            subscribers.states.send_replace(Some(self.state.clone()));
        }
    }

    fn load(&mut self, compiled: Compiled, subscribers: &Subscribers) {
        if let Some(snapshot) = &compiled.snapshot {
            let outcome =
                self.proxy.serve(snapshot).inspect_err(|error| tracing::error!("{error}"));
            if let Some(metrics) = &subscribers.metrics {
                metrics.note_load(&compiled, outcome.is_ok());
            }
        }
        self.state.compiled = compiled;
    }

    fn observe(&mut self, subscribers: &Subscribers) {
        let compiled = &self.state.compiled;
        let mut observed = self.proxy.observe(|origin| compiled.is_current(origin));
        observed.diagnoses = compiled.diagnose(&observed);
        observed.open_ports = compiled.open_ports(&observed.unavailable_ports);
        subscribers.observations.send_replace(observed.clone());
        // The leader has its own Events for this one.
        observed.diagnoses.extend(
            subscribers.metrics.as_ref().and_then(|metrics| metrics.controller.unpublished()),
        );
        self.observed_log.update(observed.diagnoses.iter().collect());
        self.state.observed = Arc::new(observed);
    }

    /// Lets requests finish, unless someone interrupts.
    pub(crate) async fn drain(self, signals: &mut Signals) {
        tracing::info!("stopping once the open requests are answered");
        tokio::select! {
            () = self.proxy.drain() => {}
            () = signals.interrupted() => {}
        }
    }
}

/// The allocator gives memory back only while it is being used, and so would keep that of a burst.
fn release_memory() {
    mimalloc::collect(true);
}
