use std::collections::BTreeSet;
use std::fmt;

use crate::{ObjectName, Standings};

/// Something that does not work as its author meant, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Diagnosis {
    pub subject: Subject,
    pub reason: Reason,
    /// Where in the subject, such as `spec.tls[0].secretName`.
    pub field: String,
    /// What was seen, and what happens because of it.
    pub problem: String,
    /// The change that mends it.
    pub fix: String,
}

/// The object whose owner can mend the problem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Ingress(ObjectName),
    Service(ObjectName),
    ConfigMap(ObjectName),
    /// narthex's own flags.
    Controller,
}

/// A diagnosis's name. Users alert on these, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    CertificateHostMismatch,
    CertificateUnusable,
    ConfigMapNotFound,
    IngressClassNotFound,
    InvalidAnnotation,
    InvalidPath,
    InvalidSetting,
    InvalidSecret,
    NoAddressToPublish,
    NoReadyEndpoints,
    RouteConflict,
    SecretNotFound,
    ServiceNotFound,
    ServicePortNotFound,
    TargetUnhealthy,
    UnhealthyPodBehindNodePort,
    UnknownAnnotation,
    UnknownSetting,
    UnsupportedAnnotation,
    UnsupportedBackend,
    UnsupportedDirective,
    UnsupportedSetting,
}

/// What one replica's traffic and health checks show.
#[derive(Clone, Default)]
pub struct Observed {
    pub standings: Standings,
    pub diagnoses: BTreeSet<Diagnosis>,
}

impl Diagnosis {
    /// The text for a place that already shows the subject and the reason.
    pub fn message(&self) -> String {
        format!("{}: {}. {}.", self.field, self.problem, self.fix)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}: {}", self.reason, self.subject, self.message())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ingress(name) => write!(f, "Ingress {name}"),
            Self::Service(name) => write!(f, "Service {name}"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
            Self::Controller => f.write_str("the controller"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
