//! Decides whether a canary takes a request.

use crate::router::access::GuardResults;
use crate::router::steps::Flow;
use crate::{Access, Backend, Canary, CanaryAccess, CanaryGuards, Exchange, Step};

impl Backend {
    /// The canary, if it takes this request. A client stays with the side that gave it its cookie.
    pub(crate) fn canary_for(&self, exchange: &Exchange) -> Option<&Canary> {
        let canary = self.canary.as_deref()?;
        if self.has_issued_cookie(exchange) {
            return None;
        }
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
            && !matches!(Step::run_all(&self.steps, None, exchange), Flow::Answer(_));
        if !is_admitted {
            exchange.client_verdict = client_verdict;
            exchange.carried = carried;
        }
        // The route's own headers are made from the response of the route's own auth server.
        exchange.auth_response = auth_response;
        is_admitted
    }
}
