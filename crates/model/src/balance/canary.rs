use super::Backend;
use crate::{Condition, Exchange};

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
}

impl Backend {
    /// The canary, if it takes this request. A client stays with the side that gave it its cookie.
    pub(crate) fn canary_for(&self, exchange: &Exchange) -> Option<&Canary> {
        let canary = self.canary.as_deref().filter(|_| !self.has_issued_cookie(exchange))?;
        if canary.backend.has_issued_cookie(exchange) {
            return Some(canary);
        }
        let rule =
            canary.rules.iter().find(|(condition, _)| condition.holds(exchange).unwrap_or(false));
        let by_weight =
            || exchange.world.random() % u128::from(canary.total.max(1)) < canary.weight.into();
        rule.map_or_else(by_weight, |(_, takes)| *takes).then_some(canary)
    }
}
