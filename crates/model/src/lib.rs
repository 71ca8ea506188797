//! What narthex serves, with no word of where it came from.
//!
//! A [`Snapshot`] holds listeners, their hosts and each host's ordered rules. [`route`] takes an
//! [`Exchange`] through them and ends in a [`Verdict`]. Nothing here does I/O: what a step needs
//! from outside, it asks of a [`World`].

mod connection;
mod diagnosis;
mod digest;
pub mod explain;
mod failure;
mod field;
mod health;
mod message;
mod name;
mod object;
mod observed;
mod pattern;
mod provenance;
mod router;
mod routes;
mod tls;

pub use connection::{Connection, Proxied};
pub use diagnosis::{Consequence, Diagnosis, Reason, Subject};
pub use failure::{Failure, FailureReason};
pub use field::{FieldPath, Position, Segment};
pub use health::{
    BackendHealth, Checks, Codes, Health, HealthCheck, Probe, ProbeProtocol, State, Target,
    TargetPolicy,
};
pub use message::{BodyLength, Headers, Request, Response, Url, is_plain_name_byte, is_same_name};
pub use name::ObjectName;
pub use object::{ObjectKind, ObjectRef};
pub use observed::{
    AuthIncident, HealthByBackend, Incident, Observed, ProxyProtocolMismatch, RouteEndpoint,
    SharingFaults, Symptom, TlsFault, UnavailablePort, WireProtocol,
};
pub use pattern::{Case, Pattern, PatternError};
pub use provenance::{Provenance, Written};
pub use router::*;
pub use routes::*;
pub use tls::{
    AltName, CaBundle, Certificate, CertificateField, ClientCertificate, HandshakeAuth, OcspQuery,
    Purpose, TlsPolicy, TlsSession,
};
