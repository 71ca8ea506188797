use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Access, Backend, ClientAuth, Condition, Origin, Provenance, Step};

/// Another backend that takes a part of the traffic.
#[derive(Debug)]
pub struct Canary {
    /// That of the first path with which it shares this backend's traffic.
    pub origin: Origin,
    pub backend: Backend,
    /// The first that holds decides.
    pub rules: Vec<CanaryRule>,
    /// Of all other requests, it gets `weight` in `total`.
    pub weight: u32,
    pub total: u32,
    pub weight_by: Provenance,
    /// For the routes that it names, by [`crate::Origin::id`].
    pub access: BTreeMap<u64, CanaryAccess>,
    /// For every other route to the main backend.
    pub access_elsewhere: CanaryAccess,
}

#[derive(Clone, Debug)]
pub struct CanaryRule {
    pub condition: Condition,
    /// Whether it decides for the canary, or against it.
    pub takes_request: bool,
    pub by: Provenance,
}

/// Which of the requests that a route lets in may go to the canary. The others go to the main
/// backend.
#[derive(Clone, Debug, Default)]
pub enum CanaryAccess {
    #[default]
    Open,
    Guarded(Arc<CanaryGuards>),
    Shut,
}

#[derive(Debug)]
pub struct CanaryGuards {
    pub client_auth: Option<Arc<ClientAuth>>,
    pub access: Access,
    /// Run on a request that is let in. They can read the response of the canary's auth server.
    pub steps: Vec<Step>,
}
