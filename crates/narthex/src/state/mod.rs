//! What is served at one moment, and how it fares, in the forms that pages and JSON show.

pub(crate) mod domains;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use narthex_compile::Compiled;
use narthex_model::{Backend, Diagnosis, Endpoints, Observed, Origin, State};
use narthex_proxy::Meters;
use serde::Serialize;
use tokio::sync::watch::Receiver;

const LISTED_PODS: usize = 50;

/// The latest state, for the status page and the metrics. It is `None` until the first compilation.
pub(crate) type StateReceiver = Receiver<Option<ServingState>>;

#[derive(Clone)]
pub(crate) struct ServingState {
    pub(crate) compiled: Compiled,
    pub(crate) observed: Arc<Observed>,
    /// It is `None` where no proxy runs.
    pub(crate) meters: Option<Arc<Meters>>,
}

/// A diagnosis as a page or JSON shows it, with any credentials in its text hidden.
#[derive(Serialize)]
pub(crate) struct RedactedDiagnosis {
    pub(crate) reason: String,
    pub(crate) kind: &'static str,
    pub(crate) object: Option<String>,
    pub(crate) field: String,
    pub(crate) problem: String,
    pub(crate) fix: String,
    pub(crate) refuses: bool,
}

/// A Service as one route uses it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Destination {
    pub(crate) service: String,
    /// What stands in the place of a list of pods.
    pub(crate) remark: Option<String>,
    /// The pods that are in trouble come first.
    pub(crate) pods: Vec<Pod>,
    pub(crate) more_pods: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pod {
    pub(crate) address: SocketAddr,
    pub(crate) name: Option<String>,
    pub(crate) health: PodHealth,
    pub(crate) fault: Option<String>,
    pub(crate) requests_per_second: f64,
    pub(crate) error_share: f64,
    pub(crate) latency_seconds: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    pub(crate) fn without_traffic(compiled: &Compiled) -> Self {
        Self { compiled: compiled.clone(), observed: Arc::default(), meters: None }
    }

    pub(crate) fn diagnoses(&self) -> BTreeSet<&Diagnosis> {
        let mut all = self.compiled.diagnoses();
        all.extend(&self.observed.diagnoses);
        all
    }

    pub(crate) fn destination(
        &self,
        service: String,
        origin: &Origin,
        backend: Option<&Backend>,
    ) -> Destination {
        let remark = match backend.map(|backend| &backend.endpoints) {
            None => Some("no endpoints".into()),
            Some(Endpoints::Dns { name, port }) => {
                Some(format!("whatever {name} resolves to, on port {port}"))
            }
            Some(Endpoints::Assumed) => Some("its pods, which the files do not list".into()),
            Some(Endpoints::Addresses(_)) => None,
        };
        let pods = backend.iter().flat_map(|backend| {
            backend.endpoints.addresses().iter().map(|&at| self.pod(at, origin, backend))
        });
        let mut pods = Vec::from_iter(pods);
        pods.sort_by_key(|pod| pod.health);
        let more_pods = pods.len().saturating_sub(LISTED_PODS);
        pods.truncate(LISTED_PODS);
        Destination { service, remark, pods, more_pods }
    }

    fn pod(&self, address: SocketAddr, origin: &Origin, backend: &Backend) -> Pod {
        let checked =
            self.observed.health.get(&backend.id).and_then(|backend| backend.targets.get(&address));
        let is_failing = self
            .observed
            .incidents
            .iter()
            .any(|it| it.route.endpoint == address && it.route.origin.id == origin.id);
        let health = match checked.map(|health| health.state) {
            Some(State::Unhealthy) => PodHealth::Unhealthy,
            _ if is_failing => PodHealth::Failing,
            Some(State::Healthy) => PodHealth::Healthy,
            _ if backend.checks.is_some() && self.meters.is_some() => PodHealth::Checking,
            _ => PodHealth::Ready,
        };
        let usage = self
            .meters
            .as_ref()
            .and_then(|meters| meters.usage(origin, address))
            .unwrap_or_default();
        Pod {
            address,
            name: backend.name_of(address).map(Into::into),
            health,
            fault: checked.and_then(|health| health.fault.as_deref()).map(without_credentials),
            requests_per_second: usage.requests_per_second,
            error_share: usage.error_share,
            latency_seconds: usage.latency.map(|time| time.as_secs_f64()),
        }
    }
}

/// A route's Service, as its author wrote it.
pub(crate) fn service_name(origin: &Origin) -> String {
    match (origin.service.as_str(), origin.port.as_str()) {
        ("", _) => origin.backend.clone(),
        (service, "") => service.into(),
        (service, port) => format!("{service}:{port}"),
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

impl From<&Diagnosis> for RedactedDiagnosis {
    fn from(diagnosis: &Diagnosis) -> Self {
        let Diagnosis { subject, reason, field, fix, .. } = diagnosis;
        Self {
            reason: reason.to_string(),
            kind: subject.kind(),
            object: subject.name().map(ToString::to_string),
            field: field.to_string(),
            problem: without_credentials(&diagnosis.problem_text()),
            fix: without_credentials(fix),
            refuses: diagnosis.refuses(),
        }
    }
}

/// A message may quote a URL, which may hold a password or a token.
pub(crate) fn without_credentials(text: &str) -> String {
    let hide = |word: &str| {
        let (word, end) = word.split_at(word.trim_end_matches([' ', ',', '"']).len());
        let word = match word
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
        {
            Some((scheme, rest)) => format!("{scheme}://(hidden)@{rest}"),
            None => word.to_owned(),
        };
        match word
            .split_once('?')
            .filter(|(_, query)| query.contains('=') && !query.starts_with(['=', '!']))
        {
            Some((path, _)) => format!("{path}?(hidden){end}"),
            None => word + end,
        }
    };
    text.split_inclusive(' ').map(hide).collect()
}
