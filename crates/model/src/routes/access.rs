//! The limits and the guards of a route.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use http::StatusCode;
use ipnet::IpNet;

use crate::{Condition, ExternalAuth, Jwt, LocalAuth, Oidc, Provenance, Template};

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub limits: Option<Limits>,
    /// In other zones, or by other keys.
    pub more_limits: Vec<Limits>,
    pub global_limit: Option<GlobalLimit>,
    /// Asked in order.
    pub guards: Vec<Guard>,
    /// One guard's consent is enough. Otherwise one refusal is final.
    pub any_suffices: bool,
    /// Pods trust the headers that begin with this, so a client's own are dropped, whatever is asked.
    pub reserved_headers: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Guard {
    /// The first rule that covers the client decides.
    Addresses(Vec<AddressList>),
    Basic {
        realm: String,
        users: Arc<Users>,
        by: Provenance,
    },
    Digest {
        realm: String,
        users: Arc<Users>,
        by: Provenance,
    },
    External(Box<ExternalAuth>),
    Local(Box<LocalAuth>),
    Jwt(Arc<Jwt>, Provenance),
    ApiKey(Arc<ApiKeys>, Provenance),
    SignIn(Arc<Oidc>, Provenance),
    /// Takes a user back from the provider. It answers every request itself.
    SignInCallback(Arc<Oidc>, Provenance),
    /// Ends a session. It too answers every request.
    SignOut(Arc<Oidc>, Provenance),
}

/// The rules that one setting gives.
#[derive(Clone, Debug)]
pub struct AddressList {
    pub rules: Vec<AddressRule>,
    pub by: Provenance,
}

#[derive(Clone, Copy, Debug)]
pub enum AddressRule {
    Allow(IpNet),
    Deny(IpNet),
}

/// Each user's password hash. It prints as a count.
#[derive(Default, PartialEq)]
pub struct Users(pub BTreeMap<String, String>);

/// The keys of which a request must bring one. It prints without them.
pub struct ApiKeys {
    pub supplied: Template,
    /// Comparing digests takes a time that tells nothing of the keys.
    digests: BTreeSet<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// Routes that name the same zone share their counts.
    pub zone: String,
    /// What is counted apart, such as the client's address. An empty key is not limited.
    pub key: Template,
    pub exempt: Option<Condition>,
    /// A request must pass all of them.
    pub rates: Vec<Rate>,
    pub rate_status: StatusCode,
    pub max_in_flight: Option<InFlightLimit>,
    pub in_flight_status: StatusCode,
}

/// So many requests in a sliding window, on all replicas together.
#[derive(Clone, Debug)]
pub struct GlobalLimit {
    /// Routes that name the same zone share their counts.
    pub zone: String,
    /// What is counted apart. Where it is empty, the client's address is.
    pub key: Template,
    pub exempt: Vec<IpNet>,
    pub count: u32,
    pub window: Duration,
    pub status: StatusCode,
    pub by: Provenance,
}

/// A leaky bucket.
#[derive(Clone, Debug)]
pub struct Rate {
    pub per_second: f64,
    /// How many requests may be ahead of the rate.
    pub burst: f64,
    /// So many of those pass at once. The rest wait for their turns.
    pub undelayed: f64,
    pub by: Provenance,
}

#[derive(Clone, Debug)]
pub struct InFlightLimit {
    pub count: u32,
    pub by: Provenance,
}

impl Access {
    /// Whether it does nothing to a request.
    pub fn is_empty(&self) -> bool {
        self.limits.is_none()
            && self.more_limits.is_empty()
            && self.global_limit.is_none()
            && self.guards.is_empty()
            && self.reserved_headers.is_none()
    }
}

impl AddressList {
    /// The first rule that covers the client, with the setting that it is from.
    pub fn first_covering(lists: &[Self], client: IpAddr) -> Option<(AddressRule, &Provenance)> {
        lists.iter().find_map(|list| {
            let rule = list.rules.iter().find(|rule| rule.range().contains(&client))?;
            Some((*rule, &list.by))
        })
    }
}

impl AddressRule {
    pub fn range(self) -> IpNet {
        let (Self::Allow(range) | Self::Deny(range)) = self;
        range
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Users({})", self.0.len())
    }
}

impl ApiKeys {
    pub fn new<'a>(supplied: Template, keys: impl Iterator<Item = &'a [u8]>) -> Self {
        Self { supplied, digests: keys.map(|key| digest(&SHA256, key).as_ref().into()).collect() }
    }

    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        self.digests.contains(digest(&SHA256, key).as_ref())
    }
}

impl fmt::Debug for ApiKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ApiKeys({} in {:?})", self.digests.len(), self.supplied)
    }
}
