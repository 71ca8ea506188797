//! A route's Services and their pods, with how each fares.

use std::net::SocketAddr;

use narthex_model::{Backend, Endpoints, Origin, State, Symptom};
use serde::{Deserialize, Serialize};

use super::{ServingState, without_credentials};

const LISTED_PODS: usize = 50;

/// A Service as one route uses it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Destination {
    pub(crate) service: String,
    /// What stands in the place of a list of pods.
    pub(crate) remark: Option<String>,
    /// The worst come first.
    pub(crate) pods: Vec<Pod>,
    pub(crate) more_pods: usize,
}

/// Its figures are of the last half to whole minute.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pod {
    pub(crate) address: SocketAddr,
    pub(crate) name: Option<String>,
    pub(crate) health: PodHealth,
    pub(crate) fault: Option<String>,
    #[serde(default)]
    pub(crate) requests: u32,
    pub(crate) requests_per_second: f64,
    pub(crate) error_share: f64,
    pub(crate) latency_seconds: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PodHealth {
    /// It fails its health check.
    Unhealthy,
    /// Requests to it fail.
    Failing,
    /// Its first health check has not passed yet.
    Checking,
    Healthy,
    /// Kubernetes says so, and narthex does not check.
    Ready,
}

impl ServingState {
    pub(crate) fn destination(
        &self,
        service: String,
        origin: &Origin,
        backend: Option<&Backend>,
    ) -> Destination {
        self.destination_with(service, origin, backend, |_| false)
    }

    /// A pod that `is_wanted` is listed however well it fares.
    pub(crate) fn destination_with(
        &self,
        service: String,
        origin: &Origin,
        backend: Option<&Backend>,
        is_wanted: impl Fn(&Pod) -> bool,
    ) -> Destination {
        let remark = match backend.map(|backend| &backend.endpoints) {
            None => Some("no endpoints".into()),
            Some(Endpoints::Dns { name, port }) => {
                Some(format!("whatever {name} resolves to, on port {port}"))
            }
            Some(Endpoints::Servers(servers)) => {
                let names = servers.iter().map(|server| format!("{}:{}", server.host, server.port));
                Some(Vec::from_iter(names).join(", "))
            }
            Some(Endpoints::Assumed) => Some("its pods, which the files do not list".into()),
            Some(Endpoints::Addresses(_)) => None,
        };
        let pods = backend.iter().flat_map(|backend| {
            backend.endpoints.addresses().iter().map(|&at| self.pod(at, origin, backend))
        });
        let mut pods = Vec::from_iter(pods);
        sort_worst_first(&mut pods);
        let more_pods = pods.len().saturating_sub(LISTED_PODS);
        if more_pods > 0 {
            pods.sort_by_key(|pod| !is_wanted(pod));
            pods.truncate(LISTED_PODS);
        }
        Destination { service, remark, pods, more_pods }
    }

    fn pod(&self, address: SocketAddr, origin: &Origin, backend: &Backend) -> Pod {
        let checked =
            self.observed.health.get(&backend.id).and_then(|backend| backend.targets.get(&address));
        let mut incidents = self.observed.incidents.iter();
        let symptom = incidents
            .find(|it| it.route.endpoint == address && it.route.origin.id == origin.id)
            .and_then(|incident| fault_of(&incident.symptom));
        let usage = self.meters.as_ref().and_then(|meters| meters.usage(origin, address));
        let usage = usage.unwrap_or_default();
        let health = match checked.map(|health| health.state) {
            Some(State::Unhealthy) => PodHealth::Unhealthy,
            _ if symptom.is_some() || is_most(usage.error_share()) => PodHealth::Failing,
            Some(State::Healthy) => PodHealth::Healthy,
            _ if backend.checks.is_some() && self.meters.is_some() => PodHealth::Checking,
            _ => PodHealth::Ready,
        };
        let check = checked.and_then(|health| health.fault.as_deref());
        Pod {
            address,
            name: backend.name_of(address).map(Into::into),
            health,
            fault: check.or(symptom).map(without_credentials),
            requests: usage.requests,
            requests_per_second: usage.requests_per_second,
            error_share: usage.error_share(),
            latency_seconds: usage.latency.map(|time| time.as_secs_f64()),
        }
    }
}

impl Destination {
    /// Adds what another replica has seen of the same Service.
    pub(crate) fn add(&mut self, other: Self) {
        let count = self.pods.len() + self.more_pods;
        for pod in other.pods {
            match self.pods.iter_mut().find(|own| own.address == pod.address) {
                Some(own) => own.add(pod),
                None => self.pods.push(pod),
            }
        }
        sort_worst_first(&mut self.pods);
        self.more_pods = count.saturating_sub(self.pods.len());
    }
}

impl Pod {
    /// Such as `7% errors`. A pod that has had no requests has no such figure, and beside a
    /// failing one none would mislead.
    pub(crate) fn errors(&self) -> Option<String> {
        let percent = self.error_share * 100.0;
        Some(match percent.round() {
            _ if percent == 0.0 && (self.requests == 0 || self.health <= PodHealth::Failing) => {
                return None;
            }
            0.0 if percent > 0.0 => "<1% errors".into(),
            100.0 if percent < 100.0 => ">99% errors".into(),
            rounded => format!("{rounded}% errors"),
        })
    }

    /// What one replica cannot reach is failing, however well the others do.
    fn add(&mut self, other: Self) {
        let [own_weight, other_weight] = [self.requests, other.requests].map(f64::from);
        let mean = |own: f64, other: f64| {
            (own * own_weight + other * other_weight) / (own_weight + other_weight).max(1.0)
        };
        self.error_share = mean(self.error_share, other.error_share);
        self.latency_seconds = match (self.latency_seconds, other.latency_seconds) {
            (Some(own), Some(other)) => Some(mean(own, other)),
            (own, other) => own.or(other),
        };
        self.requests += other.requests;
        self.requests_per_second += other.requests_per_second;
        self.health = self.health.min(other.health);
        self.fault = self.fault.take().or(other.fault);
    }
}

impl PodHealth {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Unhealthy => "unhealthy",
            Self::Failing => "failing",
            Self::Checking => "checking",
            Self::Healthy => "healthy",
            Self::Ready => "ready",
        }
    }
}

/// Whether a share of errors makes a pod a failing one.
pub(crate) fn is_most(share: f64) -> bool {
    share > 0.5
}

fn sort_worst_first(pods: &mut [Pod]) {
    let is_serving = |pod: &Pod| pod.health > PodHealth::Failing;
    pods.sort_by(|one, other| {
        let by_errors = other.error_share.total_cmp(&one.error_share);
        is_serving(one).cmp(&is_serving(other)).then(by_errors).then(one.health.cmp(&other.health))
    });
}

/// `None` for what is the route's fault, and not the pod's.
fn fault_of(symptom: &Symptom) -> Option<&'static str> {
    Some(match symptom {
        Symptom::Refused => "it refuses connections",
        Symptom::Unreachable => "it cannot be reached",
        Symptom::Silent(_) => "it has not answered in time",
        Symptom::Speaks(_) => "it speaks another protocol",
        Symptom::TlsFailed(_) => "its TLS handshake fails",
        Symptom::Failing(Some(_)) => "it answers with errors",
        Symptom::Failing(None) => "it closes connections",
        Symptom::OnlyRoot => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(requests: u32, errors: u32, health: PodHealth) -> Pod {
        Pod {
            address: ([10, 0, 0, 1], 80).into(),
            name: None,
            health,
            fault: None,
            requests,
            requests_per_second: requests.into(),
            error_share: f64::from(errors) / f64::from(requests.max(1)),
            latency_seconds: None,
        }
    }

    #[test]
    fn a_share_of_errors_is_rounded_but_never_to_none_or_all() {
        let shown = |requests, errors| pod(requests, errors, PodHealth::Ready).errors();
        assert_eq!(shown(100, 7).unwrap(), "7% errors");
        assert_eq!(shown(100, 0).unwrap(), "0% errors");
        assert_eq!(shown(1000, 1).unwrap(), "<1% errors");
        assert_eq!(shown(1000, 999).unwrap(), ">99% errors");
        assert_eq!(shown(0, 0), None);
        assert_eq!(pod(5, 0, PodHealth::Failing).errors(), None);
    }

    #[test]
    fn replicas_count_by_their_requests() {
        let mut joined = pod(90, 0, PodHealth::Ready);
        joined.add(pod(10, 10, PodHealth::Failing));
        assert_eq!(joined.errors().unwrap(), "10% errors");
        assert_eq!(joined.health.word(), "failing");
        assert_eq!(joined.requests_per_second, 100.0);
    }
}
