//! What is served at one moment, and how it fares, in the forms that pages and JSON show.

pub(crate) mod domains;
mod pods;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use narthex_compile::Compiled;
use narthex_model::{Diagnosis, Observed, Origin};
use narthex_proxy::Meters;
use serde::{Deserialize, Serialize};
use tokio::sync::watch::Receiver;

pub(crate) use self::pods::{Destination, Pod, PodHealth, is_most};

/// The latest state, for the status page and the metrics. It is `None` until the first compilation.
pub(crate) type StateReceiver = Receiver<Option<ServingState>>;

#[derive(Clone)]
pub(crate) struct ServingState {
    pub(crate) compiled: Compiled,
    pub(crate) observed: Arc<Observed>,
    /// It is `None` where no proxy runs.
    pub(crate) meters: Option<Arc<Meters>>,
    /// Why the latest files are not what is served.
    pub(crate) load_error: Option<Arc<str>>,
}

/// A diagnosis as a page or JSON shows it, with any credentials in its text hidden.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RedactedDiagnosis {
    pub(crate) reason: String,
    pub(crate) kind: String,
    pub(crate) object: Option<String>,
    pub(crate) field: String,
    pub(crate) problem: String,
    pub(crate) fix: String,
    pub(crate) refuses: bool,
    /// Those that have it, if there are others that do not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replicas: Vec<String>,
}

impl ServingState {
    pub(crate) fn without_traffic(compiled: &Compiled) -> Self {
        Self {
            compiled: compiled.clone(),
            observed: Arc::default(),
            meters: None,
            load_error: None,
        }
    }

    pub(crate) fn diagnoses(&self) -> BTreeSet<&Diagnosis> {
        let mut all = self.compiled.diagnoses();
        all.extend(&self.observed.diagnoses);
        all
    }
}

/// The name of this process's pod, or else of its machine.
pub(crate) fn replica_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let pod = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty());
        pod.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into())
    });
    &NAME
}

/// A route's Service, as its author wrote it.
pub(crate) fn service_name(origin: &Origin) -> String {
    match (origin.service.as_str(), origin.port.as_str()) {
        ("", _) => origin.backend.clone(),
        (service, "") => service.into(),
        (service, port) => format!("{service}:{port}"),
    }
}

impl From<&Diagnosis> for RedactedDiagnosis {
    fn from(diagnosis: &Diagnosis) -> Self {
        let Diagnosis { subject, reason, field, fix, .. } = diagnosis;
        Self {
            reason: reason.to_string(),
            kind: subject.kind().into(),
            object: subject.name().map(ToString::to_string),
            field: field.to_string(),
            problem: without_credentials(&diagnosis.problem_text()),
            fix: without_credentials(fix),
            refuses: diagnosis.refuses(),
            replicas: Vec::new(),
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
