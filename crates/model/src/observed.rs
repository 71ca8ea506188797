//! What a proxy has seen go wrong. It knows no dialect, so the compiler puts it into words.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use crate::{BackendHealth, BackendId, BackendTls, Bind, Diagnosis, Origin, Protocol, Provenance};

/// What one replica's traffic and health checks show.
#[derive(Clone, Default)]
pub struct Observed {
    pub health: HealthByBackend,
    pub incidents: Vec<Incident>,
    pub auth_incidents: Vec<AuthIncident>,
    pub mismatches: Vec<ProxyProtocolMismatch>,
    pub unavailable_ports: Vec<UnavailablePort>,
    pub sharing: SharingFaults,
    /// The ports of the current snapshot that are open, once the compiler has been asked.
    pub open_ports: BTreeSet<Bind>,
    /// All of that in words, once the compiler has been asked.
    pub diagnoses: BTreeSet<Diagnosis>,
}

/// One route, and one endpoint that it leads to.
#[derive(Clone, Debug)]
pub struct RouteEndpoint {
    /// The canary's, for a pod of a canary.
    pub origin: Origin,
    /// A canary's pods are spoken to as the route of its main Ingress says.
    pub is_canary: bool,
    pub backend: BackendId,
    pub endpoint: SocketAddr,
    pub protocol: Protocol,
    pub tls: bool,
    /// What the route asks of TLS, with the name that it asks for.
    pub tls_demands: Option<(Arc<BackendTls>, String)>,
    /// The `Host` that the pod gets.
    pub host: String,
    /// The path under which it gets every request, unless that is `/` or the route rewrites it.
    pub prefix: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub route: RouteEndpoint,
    pub symptom: Symptom,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    Refused,
    /// Connecting timed out, or no route leads there.
    Unreachable,
    /// It took the request, and said nothing for this long.
    Silent(Duration),
    /// It speaks this, and the route something else.
    Speaks(WireProtocol),
    /// It has nothing under the prefix, and something at `/`.
    OnlyRoot,
    TlsFailed(TlsFault),
    /// Most of its requests end in a status such as this one, or else in a closed connection.
    Failing(Option<StatusCode>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WireProtocol {
    pub protocol: Protocol,
    pub tls: bool,
}

/// How a handshake with a pod fails.
#[derive(Clone, Debug, PartialEq)]
pub enum TlsFault {
    /// The two share no version, cipher or group.
    Incompatible,
    /// The pod's certificate does not verify, for this reason.
    Unverified(String),
    /// The pod demands a certificate of the proxy, and has not got one that it accepts.
    WantsCertificate,
    /// The pod serves nothing under the name that it was asked for.
    UnknownName,
    /// The pod closes the connection, and does not say why.
    Closed,
}

/// An auth server or a sign-in provider that has failed a request.
#[derive(Clone, Debug)]
pub struct AuthIncident {
    /// The setting that names the server.
    pub by: Provenance,
    /// The route of that request.
    pub origin: Origin,
    pub problem: String,
}

/// A peer that disagrees with its listener about the PROXY protocol.
#[derive(Clone, Copy, Debug)]
pub struct ProxyProtocolMismatch {
    pub bind: Bind,
    pub peer: IpAddr,
    pub sent_header: bool,
}

/// A listener whose socket cannot be opened. The proxy keeps trying.
#[derive(Clone, Debug, PartialEq)]
pub struct UnavailablePort {
    pub bind: Bind,
    /// What the kernel said.
    pub error: std::io::ErrorKind,
}

/// What keeps a replica from knowing the counts of all.
#[derive(Clone, Debug, Default)]
pub struct SharingFaults {
    /// They are ready, and do not answer.
    pub silent_peers: Vec<IpAddr>,
    /// Why the port for peers cannot be opened.
    pub port: Option<String>,
    /// Why the store cannot be used.
    pub store: Option<String>,
}

impl RouteEndpoint {
    /// What the route speaks to the endpoint.
    pub fn wire_protocol(&self) -> WireProtocol {
        WireProtocol { protocol: self.protocol, tls: self.tls }
    }
}

impl Origin {
    /// Its path, if that is a plain one below the root.
    pub fn prefix(&self) -> Option<&str> {
        let bare = self.path.trim_end_matches('*');
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.~".contains(c);
        if bare.len() > 1 && bare.starts_with('/') && bare.chars().all(is_plain) {
            Some(bare)
        } else {
            None
        }
    }
}

pub type HealthByBackend = imbl::HashMap<BackendId, Arc<BackendHealth>>;
