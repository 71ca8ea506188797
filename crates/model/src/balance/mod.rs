//! Backends, and the ways of choosing an endpoint that need no memory of earlier requests.

mod affinity;
mod canary;
mod ring;
mod split;
mod sticky;

use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

pub use self::affinity::Affinity;
pub use self::canary::{Canary, CanaryAccess, CanaryGuards};
use self::ring::Ring;
pub(crate) use self::split::by_weight;
pub use self::split::{Share, Split};
pub(crate) use self::sticky::PendingCookies;
pub use self::sticky::{Stickiness, StickyCookie};
use crate::{AddressRule, Checks, Exchange, Template};

/// A backend's name. It is the same in every snapshot, so the proxy keys its state by it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendId(Arc<str>);

#[derive(Debug)]
pub struct Backend {
    pub id: BackendId,
    pub endpoints: Endpoints,
    pub balance: Balance,
    pub canary: Option<Box<Canary>>,
    pub checks: Option<Arc<Checks>>,
    /// For a stream, which has no route to guard it. Each list must let a client in.
    pub client_lists: Box<[Vec<AddressRule>]>,
    /// The pod or node of each address, in their order. Only messages read this.
    pub names: Box<[Option<Box<str>>]>,
    /// With the token of each endpoint.
    stickiness: Option<Box<(Stickiness, Vec<String>)>>,
    ring: Ring,
}

#[derive(Debug)]
pub enum Endpoints {
    /// Never empty. Sorted, so that all replicas agree.
    Addresses(Vec<SocketAddr>),
    /// Whatever DNS answers when a request needs it.
    Dns { name: String, port: u16 },
    /// Pods that the objects at hand say nothing of. Only a dry run has these.
    Assumed,
}

#[derive(Clone, Debug, Default)]
pub enum Balance {
    #[default]
    RoundRobin,
    /// The quicker of two random endpoints, by a moving average.
    Latency,
    /// By the requests of the whole process.
    FewestInFlight,
    Random,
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
            _ => Ring::default(),
        };
        Self {
            id,
            endpoints,
            balance,
            canary: None,
            checks: None,
            client_lists: Box::default(),
            names: Box::default(),
            stickiness: None,
            ring,
        }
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

    /// The one of `in_service` that this request is bound to, if it is bound at all.
    pub fn bound_endpoint(
        &self,
        in_service: &[SocketAddr],
        exchange: &mut Exchange,
        sets_cookie: bool,
    ) -> Option<SocketAddr> {
        let addresses = self.endpoints.addresses();
        let serves = |address: &SocketAddr| in_service.binary_search(address).is_ok();
        if let Some((stickiness, tokens)) = self.stickiness.as_deref() {
            let held =
                stickiness.presented(exchange).filter(|_| exchange.record.attempts.is_empty())?;
            return addresses
                .get(tokens.iter().position(|token| token == held)?)
                .copied()
                .filter(serves);
        }
        match &self.balance {
            Balance::Hash { key, subset } => {
                let key = key.render(exchange);
                let set = self.ring.find(&key)?;
                let size = subset.map_or(1, NonZeroUsize::get);
                let member = subset.map_or(0, |size| exchange.world.random() as usize % size);
                // The last subset is filled up from the first endpoints.
                let own = addresses.get((set * size + member).checked_rem(addresses.len())?);
                let other = || {
                    in_service.get((crc32fast::hash(&key) as usize).checked_rem(in_service.len())?)
                };
                own.filter(|own| serves(own)).or_else(other).copied()
            }
            Balance::Cookie(affinity) => {
                let at = affinity.choose(addresses, serves, &self.ring, exchange, sets_cookie)?;
                addresses.get(at).copied().filter(serves)
            }
            _ => None,
        }
    }

    /// Has a sticky backend's client come back to this endpoint.
    pub fn remember(&self, endpoint: SocketAddr, exchange: &mut Exchange) {
        if let Some((stickiness, _)) = self.stickiness.as_deref() {
            stickiness.remember(endpoint, exchange);
        }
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
            Self::Dns { .. } | Self::Assumed => &[],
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
