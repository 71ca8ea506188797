//! The limits and the guards of a route.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use http::StatusCode;
use ipnet::IpNet;

use crate::{Condition, ExternalAuth, Jwt, Oidc, Template};

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub limits: Option<Limits>,
    /// In other zones, or by other keys.
    pub more_limits: Vec<Limits>,
    /// Asked in order.
    pub guards: Vec<Guard>,
    /// One guard's consent is enough. Otherwise one refusal is final.
    pub any_suffices: bool,
}

#[derive(Clone, Debug)]
pub enum Guard {
    /// The first rule that covers the client decides.
    Addresses(Vec<AddressRule>),
    Basic {
        realm: String,
        users: Arc<Users>,
    },
    Digest {
        realm: String,
        users: Arc<Users>,
    },
    External(Box<ExternalAuth>),
    Jwt(Arc<Jwt>),
    SignIn(Arc<Oidc>),
    /// Takes a user back from the provider. It answers every request itself.
    SignInCallback(Arc<Oidc>),
}

#[derive(Clone, Copy, Debug)]
pub enum AddressRule {
    Allow(IpNet),
    Deny(IpNet),
}

/// Each user's password hash. It prints as a count.
#[derive(Default, PartialEq)]
pub struct Users(pub BTreeMap<String, String>);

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
    pub max_in_flight: Option<u32>,
    pub in_flight_status: StatusCode,
}

/// A leaky bucket.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub per_second: f64,
    /// How many requests may be ahead of the rate.
    pub burst: f64,
}

impl AddressRule {
    /// Whether the first rule that covers the client allows it. `None` if none covers it.
    pub(crate) fn judge(rules: &[Self], client: IpAddr) -> Option<bool> {
        rules.iter().find_map(|rule| match rule {
            Self::Allow(net) if net.contains(&client) => Some(true),
            Self::Deny(net) if net.contains(&client) => Some(false),
            _ => None,
        })
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Users({})", self.0.len())
    }
}
