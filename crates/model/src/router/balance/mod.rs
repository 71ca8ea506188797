//! The ways of choosing an endpoint that need no memory of earlier requests.

mod affinity;
mod canary;
mod split;
mod sticky;

use std::net::SocketAddr;
use std::num::NonZeroUsize;

pub(super) use self::canary::CanaryCause;
pub(super) use self::split::by_weight;
pub(super) use self::sticky::PendingCookies;
use crate::{Backend, Balance, Exchange};

impl Backend {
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
            if !exchange.record.attempts.is_empty() {
                return None;
            }
            let held = stickiness.presented(exchange)?;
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
