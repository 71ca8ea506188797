use std::collections::BTreeMap;
use std::sync::Arc;

use super::Backend;
use crate::access::GuardResults;
use crate::{Access, ClientAuth, Condition, Exchange, Step};

/// Another backend that takes a part of the traffic.
#[derive(Debug)]
pub struct Canary {
    /// For logs and metrics.
    pub label: String,
    pub backend: Backend,
    /// The first that holds decides: for the canary, or against it.
    pub rules: Vec<(Condition, bool)>,
    /// Of all other requests, it gets `weight` in `total`.
    pub weight: u32,
    pub total: u32,
    /// For the routes that it names, by [`crate::Origin::id`].
    pub access: BTreeMap<u64, CanaryAccess>,
    /// For every other route to the main backend.
    pub access_elsewhere: CanaryAccess,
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

impl Backend {
    /// The canary, if it takes this request. A client stays with the side that gave it its cookie.
    pub(crate) fn canary_for(&self, exchange: &Exchange) -> Option<&Canary> {
        let canary = self.canary.as_deref().filter(|_| !self.has_issued_cookie(exchange))?;
        if canary.backend.has_issued_cookie(exchange) {
            return Some(canary);
        }
        for (condition, takes_it) in &canary.rules {
            match condition.holds(exchange) {
                Ok(false) => {}
                Ok(true) if *takes_it => return Some(canary),
                Ok(true) | Err(_) => return None,
            }
        }
        let lot = exchange.world.random() % u128::from(canary.total.max(1));
        if lot < canary.weight.into() { Some(canary) } else { None }
    }
}

impl Canary {
    pub(crate) fn access_for(&self, exchange: &Exchange) -> &CanaryAccess {
        let own = exchange.origin.and_then(|origin| self.access.get(&origin.id));
        own.unwrap_or(&self.access_elsewhere)
    }
}

impl CanaryGuards {
    /// The request has passed `main`, whose guards gave these `results`. One that is turned away
    /// is left as it was.
    pub(crate) async fn admit<'a>(
        &'a self,
        main: Option<&Access>,
        results: GuardResults<'a>,
        exchange: &mut Exchange<'a>,
    ) -> bool {
        let client_verdict = exchange.client_verdict;
        let carried = exchange.carried.clone();
        let auth_response = exchange.auth_response.clone();
        let is_admitted = self.client_auth.as_ref().and_then(|auth| auth.unmet(exchange)).is_none()
            && self.access.admits_after(main, results, exchange).await
            && Step::run_all(&self.steps, exchange).is_ok();
        if !is_admitted {
            exchange.client_verdict = client_verdict;
            exchange.carried = carried;
        }
        // The route's own headers are made from the response of the route's own auth server.
        exchange.auth_response = auth_response;
        is_admitted
    }
}
