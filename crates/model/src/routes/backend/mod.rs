//! Backends, and how each is to be balanced.

mod affinity;
mod canary;
mod ring;
mod split;
mod sticky;

use std::fmt;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

pub use self::affinity::Affinity;
pub use self::canary::{Canary, CanaryAccess, CanaryGuards, CanaryRule};
pub(crate) use self::ring::Ring;
pub use self::split::{Share, Split};
pub use self::sticky::{Stickiness, StickyCookie};
use crate::{AddressList, Checks, ObjectName, Template};

/// A backend's name. It is the same in every snapshot, so the proxy keys its state by it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendId(Arc<str>);

#[derive(Debug)]
pub struct Backend {
    pub id: BackendId,
    /// The Service that it is a port of. Only messages read this.
    pub service: Option<ObjectName>,
    pub endpoints: Endpoints,
    pub balance: Balance,
    pub restraints: Option<Restraints>,
    pub canary: Option<Box<Canary>>,
    pub checks: Option<Arc<Checks>>,
    /// For a stream, which has no route to guard it. Each list must let a client in.
    pub client_lists: Box<[Vec<AddressList>]>,
    /// The pod or node of each address, in their order. Only messages read this.
    pub names: Box<[Option<Box<str>>]>,
    /// With the token of each endpoint.
    pub(crate) stickiness: Option<Box<(Stickiness, Vec<String>)>>,
    pub(crate) ring: Ring,
}

#[derive(Debug)]
pub enum Endpoints {
    /// Never empty. Sorted, so that all replicas agree.
    Addresses(Vec<SocketAddr>),
    /// Whatever DNS answers when a request needs it.
    Dns { name: String, port: u16 },
    /// What a snippet names. Never empty.
    Servers(Vec<Server>),
    /// Pods that the objects at hand say nothing of. Only a dry run has these.
    Assumed,
}

#[derive(Clone, Debug)]
pub struct Server {
    /// An address, or a name to resolve when a request needs it.
    pub host: String,
    pub port: u16,
    pub weight: u32,
    /// It is tried only after all the others.
    pub is_backup: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Balance {
    #[default]
    RoundRobin,
    /// The quicker of two random endpoints, by a moving average.
    Latency,
    /// By the requests of the whole process. They are counted where there are checks or restraints.
    FewestInFlight,
    /// The same, between two random endpoints.
    FewerOfTwo,
    Random,
    /// Consistent hashing, to one endpoint or to any of a subset.
    Hash {
        key: Template,
        subset: Option<NonZeroUsize>,
    },
    Cookie(Arc<Affinity>),
}

/// What keeps requests from an endpoint without any health check.
#[derive(Clone, Copy, Debug)]
pub struct Restraints {
    pub max_in_flight: Option<NonZeroU32>,
    /// So many failed attempts set an endpoint aside, unless that leaves none.
    pub max_failures: Option<NonZeroU32>,
    /// How long a failure counts, and so how long an endpoint stays aside.
    pub failure_time: Duration,
}

impl BackendId {
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The backend of Ingresses that name this port of a Service.
    pub fn of_port(service: &ObjectName, port: impl fmt::Display) -> Self {
        Self::new(format!("{service}:{port}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Backend {
    pub fn new(id: BackendId, endpoints: Endpoints, balance: Balance) -> Self {
        let addresses = endpoints.addresses();
        let ring = match &balance {
            Balance::Hash { subset: Some(size), .. } => {
                Ring::spread((1..=addresses.len().div_ceil(size.get())).map(|n| format!("set{n}")))
            }
            Balance::Cookie(affinity) if affinity.is_persistent => {
                Ring::exact(addresses.iter().map(|address| affinity.persistent_key(address)))
            }
            Balance::Hash { .. } | Balance::Cookie(_) => {
                Ring::spread(addresses.iter().map(ToString::to_string))
            }
            _ => Ring::default(),
        };
        Self {
            id,
            service: None,
            endpoints,
            balance,
            restraints: None,
            canary: None,
            checks: None,
            client_lists: Box::default(),
            names: Box::default(),
            stickiness: None,
            ring,
        }
    }

    /// The backend that is one host.
    pub fn of_server(host: &str, port: u16) -> Self {
        let server = Server { host: host.into(), port, weight: 1, is_backup: false };
        // Variables let clients make up hosts, and chance needs no state for each.
        let id = BackendId::new(format!("{host}:{port}"));
        Self::new(id, Endpoints::Servers(vec![server]), Balance::Random)
    }

    pub fn name_of(&self, endpoint: SocketAddr) -> Option<&str> {
        self.names.get(self.endpoints.addresses().binary_search(&endpoint).ok()?)?.as_deref()
    }

    /// Itself, and then its canary.
    pub fn with_canary(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.canary.as_ref().map(|canary| &canary.backend))
    }

    pub fn sticky(self, stickiness: Stickiness) -> Self {
        let addresses = self.endpoints.addresses().iter();
        let tokens = addresses.map(|address| stickiness.cookie.token(address)).collect();
        Self { stickiness: Some(Box::new((stickiness, tokens))), ..self }
    }
}

impl Endpoints {
    /// None for a name, which only the proxy can resolve.
    pub fn addresses(&self) -> &[SocketAddr] {
        match self {
            Self::Addresses(addresses) => addresses,
            Self::Dns { .. } | Self::Servers(_) | Self::Assumed => &[],
        }
    }
}

impl fmt::Display for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What routing has to know of a backend.
pub enum BackendState {
    NoEndpoints,
    /// It has endpoints, and routing needs no more of it.
    Plain,
    /// It has a canary, or the request has asked to keep it.
    Held(Arc<Backend>),
}
