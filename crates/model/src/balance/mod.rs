//! Backends, and the ways of choosing an endpoint that need no memory of earlier requests.

mod affinity;
mod canary;
mod ring;

use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

pub use self::affinity::Affinity;
pub use self::canary::Canary;
use self::ring::Ring;
use crate::{Exchange, Template};

/// A backend's name. It is the same in every snapshot, so the proxy keys its state by it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendId(Arc<str>);

#[derive(Debug)]
pub struct Backend {
    pub id: BackendId,
    pub endpoints: Endpoints,
    pub balance: Balance,
    pub canary: Option<Box<Canary>>,
    ring: Ring,
}

#[derive(Debug)]
pub enum Endpoints {
    /// Never empty. Sorted, so that all replicas agree.
    Addresses(Vec<SocketAddr>),
    /// Whatever DNS answers when a request needs it.
    Dns { name: String, port: u16 },
}

#[derive(Clone, Debug, Default)]
pub enum Balance {
    #[default]
    RoundRobin,
    /// The quicker of two random endpoints, by a moving average.
    Latency,
    /// Consistent hashing, to one endpoint or to any of a subset.
    Hash {
        key: Template,
        subset: Option<NonZeroUsize>,
    },
    Cookie(Arc<Affinity>),
}

impl BackendId {
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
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
            Balance::RoundRobin | Balance::Latency => Ring::default(),
        };
        Self { id, endpoints, balance, canary: None, ring }
    }

    /// The endpoint that this request is bound to, if the balance binds requests at all.
    pub fn bound_endpoint(&self, exchange: &mut Exchange, sets_cookie: bool) -> Option<SocketAddr> {
        let addresses = self.endpoints.addresses();
        let at = match &self.balance {
            Balance::RoundRobin | Balance::Latency => return None,
            Balance::Hash { key, subset: None } => self.ring.find(&key.render(exchange))?,
            Balance::Hash { key, subset: Some(size) } => {
                let member = exchange.world.random() as usize % size.get();
                // The last subset is filled up from the first endpoints.
                (self.ring.find(&key.render(exchange))? * size.get() + member)
                    .checked_rem(addresses.len())?
            }
            Balance::Cookie(affinity) => {
                affinity.choose(addresses, &self.ring, exchange, sets_cookie)?
            }
        };
        addresses.get(at).copied()
    }

    /// Whether the request's cookie was issued for this backend.
    fn has_issued_cookie(&self, exchange: &Exchange) -> bool {
        matches!(&self.balance, Balance::Cookie(affinity) if affinity.is_issuer(exchange))
    }
}

impl Endpoints {
    /// None for a name, which only the proxy can resolve.
    pub fn addresses(&self) -> &[SocketAddr] {
        match self {
            Self::Addresses(addresses) => addresses,
            Self::Dns { .. } => &[],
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
