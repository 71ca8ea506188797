use std::fmt;

use crate::ObjectName;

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
    /// narthex turns traffic away rather than serve it without what it cannot apply.
    pub refuses: bool,
}

/// The object whose owner can mend the problem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Ingress(ObjectName),
    Service(ObjectName),
    ConfigMap(ObjectName),
    TargetGroupBinding(ObjectName),
    /// narthex's own flags.
    Controller,
}

/// A diagnosis's name. Users alert on these, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    ApprovalNeeded,
    AwsResourceNotFound,
    BackendPathNotFound,
    BackendProtocolMismatch,
    BackendRefusedConnection,
    BackendTimeout,
    CertificateExpired,
    CertificateHostMismatch,
    CertificateUnusable,
    ClassConflict,
    ConfigMapNotFound,
    IngressClassNotFound,
    IngressTooLarge,
    InternalError,
    InvalidAnnotation,
    InvalidPath,
    InvalidSetting,
    InvalidSecret,
    NoAddressToPublish,
    NoIngressClass,
    NoReadyEndpoints,
    OrphanedResources,
    ProvisioningFailed,
    ProxyProtocolMismatch,
    QuotaExceeded,
    QuotaNearlyReached,
    RemovedApiVersion,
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

impl Diagnosis {
    /// The text for a place that already shows the subject and the reason.
    pub fn message(&self) -> String {
        format!("{}: {}. {}.", self.field, self.problem, self.fix)
    }
}

impl Subject {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Ingress(_) => "Ingress",
            Self::Service(_) => "Service",
            Self::ConfigMap(_) => "ConfigMap",
            Self::TargetGroupBinding(_) => "TargetGroupBinding",
            Self::Controller => "Controller",
        }
    }

    pub fn name(&self) -> Option<&ObjectName> {
        match self {
            Self::Ingress(name)
            | Self::Service(name)
            | Self::ConfigMap(name)
            | Self::TargetGroupBinding(name) => Some(name),
            Self::Controller => None,
        }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}: {}", self.reason, self.subject, self.message())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{} {name}", self.kind()),
            None => f.write_str("the controller"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
