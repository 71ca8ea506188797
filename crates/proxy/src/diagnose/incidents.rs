//! From the failures in traffic to incidents, and back once they are mended.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::StatusCode;
use narthex_model::{
    Bind, Endpoints, Incident, Listener, Origin, Protocol, ProxyProtocolMismatch, RouteEndpoint,
    Snapshot, Symptom,
};
use tokio::sync::oneshot::{Receiver, error::TryRecvError};

use crate::io::lock;
use crate::telemetry::usage::{FailureHint, SuspectAttempt, Usages};

/// One failure is worth an Event, so a success right after it does not wipe it out.
pub(super) const MIN_LIFE: Duration = Duration::from_secs(6);
/// For what cannot be looked at again without a client.
pub(super) const MAX_LIFE: Duration = Duration::from_secs(300);
/// Between two looks at one endpoint for one route, and for mere 400s and 404s, for the route.
const REST: Duration = Duration::from_secs(20);
const LONG_REST: Duration = Duration::from_secs(600);
const MAX_INSPECTIONS: usize = 32;
pub(super) const MAX_INCIDENTS: usize = 10_000;

/// A route's ID and an endpoint.
type Key = (u64, SocketAddr);

#[derive(Default)]
pub(crate) struct IncidentTracker {
    open: BTreeMap<Key, Open>,
    looking: Vec<(RouteEndpoint, Receiver<Option<Symptom>>)>,
    /// When the next look is allowed. No endpoint stands for all of the route's.
    resting: BTreeMap<(u64, Option<SocketAddr>), Instant>,
}

struct Open {
    incident: Incident,
    seen: Instant,
}

/// The latest peer that disagreed with each listener.
#[derive(Default)]
pub(crate) struct Mismatches(Mutex<BTreeMap<Bind, (ProxyProtocolMismatch, Instant)>>);

impl IncidentTracker {
    /// Call it once a second. `look` has an endpoint inspected.
    pub(crate) fn update(
        &mut self,
        usages: &Usages,
        snapshot: &Snapshot,
        mut look: impl FnMut(RouteEndpoint) -> Option<Receiver<Option<Symptom>>>,
    ) {
        let now = Instant::now();
        self.resting.retain(|_, until| *until > now);
        self.take_findings(usages);
        self.open.retain(|_, open| open.stands(usages, snapshot));
        let mut suspects = Vec::new();
        for SuspectAttempt { target: route, hint } in usages.take_suspects() {
            match hint {
                FailureHint::Declined if usages.has_worked(route.origin.id) => {}
                FailureHint::Declined => suspects.push((None, LONG_REST, route)),
                FailureHint::Erred(status) => self.note_if_failing(route, Some(status), usages),
                FailureHint::Garbled => {
                    let was_inspected =
                        self.resting.contains_key(&(route.origin.id, Some(route.endpoint)))
                            && self.looking.iter().all(|(other, _)| key(other) != key(&route));
                    if was_inspected {
                        self.note_if_failing(route, None, usages);
                    } else {
                        suspects.push((Some(route.endpoint), REST, route));
                    }
                }
                FailureHint::Certain(symptom) => {
                    if may_hide_mismatch(&symptom, &route, usages) {
                        suspects.push((Some(route.endpoint), REST, route.clone()));
                    }
                    let known = self.open.get(&key(&route)).map(|open| &open.incident.symptom);
                    if !matches!(known, Some(Symptom::Speaks(_))) {
                        self.note(route, symptom);
                    }
                }
            }
        }
        // A pod may be mended while no client asks.
        let quiet =
            self.open.values().filter(|open| open.seen.elapsed() > REST && !open.needs_client());
        suspects.extend(
            quiet.map(|open| {
                (Some(open.incident.route.endpoint), REST, open.incident.route.clone())
            }),
        );
        for (endpoint, rest, route) in suspects {
            if self.looking.len() < MAX_INSPECTIONS
                && !self.resting.contains_key(&(route.origin.id, endpoint))
            {
                self.resting.insert((route.origin.id, endpoint), now + rest);
                self.looking.extend(look(route.clone()).map(|finding| (route, finding)));
            }
        }
    }

    /// Closes the incidents of routes that have changed or gone.
    pub(crate) fn retain(&mut self, is_current: impl Fn(&Origin) -> bool) {
        self.open.retain(|_, open| is_current(&open.incident.route.origin));
    }

    pub(crate) fn incidents(&self) -> Vec<Incident> {
        self.open.values().map(|open| open.incident.clone()).collect()
    }

    fn take_findings(&mut self, usages: &Usages) {
        for (route, mut finding) in std::mem::take(&mut self.looking) {
            match finding.try_recv() {
                Ok(Some(symptom)) => self.note(route, symptom),
                Ok(None) => {
                    let is_mended =
                        |open: &Open| open.seen.elapsed() > MIN_LIFE && !open.needs_client();
                    if self.open.get(&key(&route)).is_some_and(is_mended) {
                        self.open.remove(&key(&route));
                    } else {
                        self.note_if_failing(route, None, usages);
                    }
                }
                Err(TryRecvError::Empty) => self.looking.push((route, finding)),
                Err(TryRecvError::Closed) => {}
            }
        }
    }

    /// Any other symptom says more, and is left in place.
    fn note_if_failing(
        &mut self,
        route: RouteEndpoint,
        status: Option<StatusCode>,
        usages: &Usages,
    ) {
        if !self.open.contains_key(&key(&route))
            && usages.is_failing(route.origin.id, route.endpoint)
        {
            self.note(route, Symptom::Failing(status));
        }
    }

    fn note(&mut self, route: RouteEndpoint, symptom: Symptom) {
        if self.open.len() < MAX_INCIDENTS || self.open.contains_key(&key(&route)) {
            self.open.insert(
                key(&route),
                Open { incident: Incident { route, symptom }, seen: Instant::now() },
            );
        }
    }
}

impl Open {
    fn needs_client(&self) -> bool {
        matches!(self.incident.symptom, Symptom::Silent(_) | Symptom::Failing(_))
    }

    fn stands(&self, usages: &Usages, snapshot: &Snapshot) -> bool {
        let Incident { route, symptom } = &self.incident;
        let is_routed = snapshot.backends.get(&route.backend).is_some_and(|backend| {
            backend.with_canary().any(|backend| match &backend.endpoints {
                Endpoints::Addresses(all) => all.contains(&route.endpoint),
                _ => self.seen.elapsed() < MAX_LIFE,
            })
        });
        let history = usages.history(route.origin.id, route.endpoint);
        let is_later = |answer: Option<Instant>| answer.is_some_and(|at| at > self.seen);
        let is_mended = match symptom {
            Symptom::OnlyRoot => usages.has_worked(route.origin.id),
            _ if self.seen.elapsed() < MIN_LIFE => false,
            Symptom::Failing(_) => {
                return is_routed && usages.is_failing(route.origin.id, route.endpoint);
            }
            Symptom::Speaks(_) => history.is_some_and(|history| is_later(history.last_fit_answer)),
            _ => history.is_some_and(|history| is_later(history.last_answer)),
        };
        is_routed && !is_mended && !(self.needs_client() && self.seen.elapsed() > MAX_LIFE)
    }
}

/// A pod that waits for the end of a line lets a handshake, or any other protocol, time out.
fn may_hide_mismatch(symptom: &Symptom, route: &RouteEndpoint, usages: &Usages) -> bool {
    match symptom {
        Symptom::Unreachable => route.tls || route.protocol == Protocol::Http2,
        Symptom::Silent(_) => {
            matches!(route.protocol, Protocol::FastCgi | Protocol::Http2)
                && !usages.has_worked(route.origin.id)
        }
        _ => false,
    }
}

fn key(route: &RouteEndpoint) -> Key {
    (route.origin.id, route.endpoint)
}

impl Mismatches {
    pub(crate) fn note(&self, mismatch: ProxyProtocolMismatch) {
        lock(&self.0).insert(mismatch.bind, (mismatch, Instant::now()));
    }

    pub(crate) fn current(&self, snapshot: &Snapshot) -> Vec<ProxyProtocolMismatch> {
        let mut all = lock(&self.0);
        all.retain(|bind, (mismatch, at)| {
            let disagrees =
                |listener: &Listener| listener.expects_proxy_header != mismatch.sent_header;
            at.elapsed() < MAX_LIFE && snapshot.listeners.get(bind).is_some_and(disagrees)
        });
        all.values().map(|(mismatch, _)| *mismatch).collect()
    }
}
