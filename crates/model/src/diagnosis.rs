//! What narthex tells the owner of an object that does not work as meant.

use std::fmt;

use crate::{FieldPath, ObjectKind, ObjectName, ObjectRef, Position};

/// Something that does not work as its author meant, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Diagnosis {
    pub subject: Subject,
    pub reason: Reason,
    pub field: FieldPath,
    /// The place within the field, if that holds a snippet.
    pub position: Option<Position>,
    /// What was seen, and what happens because of it.
    pub problem: String,
    /// The change that mends it.
    pub fix: String,
    pub consequence: Consequence,
}

/// What a problem does to traffic, from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Consequence {
    /// The controller that the object was written for does no better.
    Warns,
    /// narthex serves the object without something that its own controller applies.
    Differs,
    /// narthex turns traffic away rather than serve it without what it cannot apply.
    Refuses,
}

/// The object whose owner can mend the problem.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Object(ObjectRef),
    /// narthex's own flags.
    Controller,
}

/// A diagnosis's name. Users alert on these, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    ApprovalNeeded,
    AuthServerFailing,
    AwsResourceNotFound,
    BackendPathNotFound,
    BackendProtocolMismatch,
    BackendRefusedConnection,
    BackendTimeout,
    BackendTlsFailed,
    CertificateExpired,
    CertificateExpiresSoon,
    CertificateHostMismatch,
    CertificateUnusable,
    ClassConflict,
    ConfigMapNotFound,
    FirewallRulesNotFound,
    IngressClassNotFound,
    IngressTooLarge,
    InternalError,
    InvalidAnnotation,
    InvalidFirewallRule,
    InvalidGateway,
    InvalidPath,
    InvalidPolicy,
    InvalidRoute,
    InvalidSetting,
    InvalidSecret,
    LimitsNotShared,
    ListenerConflict,
    NoAddressToPublish,
    NoIngressClass,
    NoReadyEndpoints,
    OrphanedResources,
    PodFailing,
    PolicyNotFound,
    PortUnavailable,
    ProvisioningFailed,
    ProxyProtocolMismatch,
    QuotaExceeded,
    QuotaNearlyReached,
    RefNotPermitted,
    RemovedApiVersion,
    RouteConflict,
    RouteNotAttached,
    RouteSettingsNotFound,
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
    pub fn refuses(&self) -> bool {
        self.consequence == Consequence::Refuses
    }

    /// The problem, after its position if it has one.
    pub fn problem_text(&self) -> String {
        match self.position {
            Some(position) => format!("{position}: {}", self.problem),
            None => self.problem.clone(),
        }
    }

    /// The text for a place that already shows the subject and the reason.
    pub fn message(&self) -> String {
        format!("{}: {}. {}.", self.field, self.problem_text(), self.fix)
    }
}

impl Subject {
    pub fn ingress(name: ObjectName) -> Self {
        Self::Object(ObjectKind::INGRESS.named(name))
    }

    pub fn service(name: ObjectName) -> Self {
        Self::Object(ObjectKind::SERVICE.named(name))
    }

    pub fn config_map(name: ObjectName) -> Self {
        Self::Object(ObjectKind::CONFIG_MAP.named(name))
    }

    pub fn object(&self) -> Option<&ObjectRef> {
        match self {
            Self::Object(object) => Some(object),
            Self::Controller => None,
        }
    }

    /// The object's kind and name, in a form that a `match` can take apart.
    pub fn kind_and_name(&self) -> Option<(&'static ObjectKind, &ObjectName)> {
        self.object().map(|object| (object.kind, &object.name))
    }

    pub fn is(&self, kind: &ObjectKind) -> bool {
        self.object().is_some_and(|object| object.kind == kind)
    }

    /// The kind as metrics and JSON show it.
    pub fn kind(&self) -> &'static str {
        self.object().map_or("Controller", |object| object.kind.kind)
    }

    pub fn name(&self) -> Option<&ObjectName> {
        self.object().map(|object| &object.name)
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
            Self::Object(object) => write!(f, "{object}"),
            Self::Controller => f.write_str("the controller"),
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(object) => write!(f, "{object:?}"),
            Self::Controller => f.write_str("Controller"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
