//! Decides whether a canary takes a request.

use crate::router::access::GuardResults;
use crate::router::steps::Flow;
use crate::{Access, Backend, Canary, CanaryAccess, CanaryGuards, CanaryRule, Exchange, Step};

/// What has decided between a canary and its main backend.
pub(crate) enum CanaryCause<'a> {
    /// A client stays with the side that gave it its cookie.
    Affinity,
    Rule(&'a CanaryRule),
    Weight,
}

impl Backend {
    /// The canary, if it takes this request.
    pub(crate) fn canary_for(&self, exchange: &Exchange) -> Option<&Canary> {
        let canary = self.canary.as_deref()?;
        let (takes_request, cause) = self.choose_side(canary, exchange);
        exchange.note(|trail| trail.canary(canary, takes_request, &cause));
        if takes_request { Some(canary) } else { None }
    }

    fn choose_side<'a>(&self, canary: &'a Canary, exchange: &Exchange) -> (bool, CanaryCause<'a>) {
        if self.has_issued_cookie(exchange) {
            return (false, CanaryCause::Affinity);
        }
        if canary.backend.has_issued_cookie(exchange) {
            return (true, CanaryCause::Affinity);
        }
        for rule in &canary.rules {
            match rule.condition.holds(exchange) {
                Ok(false) => {}
                Ok(true) => return (rule.takes_request, CanaryCause::Rule(rule)),
                Err(_) => return (false, CanaryCause::Rule(rule)),
            }
        }
        let lot = exchange.world.random() % u128::from(canary.total.max(1));
        (lot < canary.weight.into(), CanaryCause::Weight)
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
