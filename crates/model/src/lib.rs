//! What narthex serves, with no word of where it came from.
//!
//! A [`Snapshot`] holds listeners, their hosts and each host's ordered rules. [`route`] takes an
//! [`Exchange`] through them and ends in a [`Verdict`]. Nothing here does I/O: what a step needs
//! from outside, it asks of a [`World`].

mod access;
mod balance;
mod diagnosis;
mod digest;
mod exchange;
pub mod explain;
mod field;
mod health;
mod message;
mod name;
mod object;
mod observed;
mod pattern;
mod router;
mod routes;
mod scope;
mod template;
mod tls;
mod trace;
mod variable;
mod world;

pub use access::{
    Access, AddressRule, AuthCache, Claim, ClaimForm, ExternalAuth, Guard, Jwt, Limits, Oidc,
    OidcClient, OnUnauthenticated, Rate, Users,
};
pub use balance::{
    Affinity, Backend, BackendId, Balance, Canary, CanaryAccess, CanaryGuards, Endpoints, Share,
    Split, Stickiness, StickyCookie,
};
pub use diagnosis::{Consequence, Diagnosis, Reason, Subject};
pub use exchange::{Attempt, Connection, Exchange, Proxied, Record};
pub use field::{FieldPath, Position, Segment};
pub use health::{
    BackendHealth, Checks, Codes, Health, HealthByBackend, HealthCheck, Probe, ProbeProtocol,
    State, Target, TargetPolicy,
};
pub use message::{BodyLength, Headers, Request, Response, Url};
pub use name::ObjectName;
pub use object::{ObjectKind, ObjectRef};
pub use observed::{
    Incident, Observed, ProxyProtocolMismatch, RouteEndpoint, Symptom, UnavailablePort,
};
pub use pattern::{Case, Pattern, PatternError};
pub use router::{Answer, Verdict, after_failure, after_response, route};
pub use routes::*;
pub use scope::{LogScope, Scope};
pub use template::{Escape, Part, Template};
pub use tls::{
    BackendTls, CaBundle, Certificate, ClientCertificate, HandshakeAuth, Purpose, TlsPolicy,
    TlsSession,
};
pub use trace::{Collector, Span, Tracing};
pub use variable::{AttemptField, CertificateField, Counter, Encoding, GeoField, Lookup, Variable};
pub use world::{BackendState, Fetch, LimitExceeded, LocalBoxFuture, Subrequest, World};
