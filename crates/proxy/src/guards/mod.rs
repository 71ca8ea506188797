//! The state behind access checks. All workers share it, and only routes with a guard touch it.

mod auth_cache;
mod documents;
mod geo;
mod limiter;
mod nonces;
mod password;

use self::auth_cache::AuthResponses;
use self::documents::Documents;
use self::geo::Geo;
pub(crate) use self::limiter::InFlight;
use self::limiter::Limiter;
use self::nonces::Nonces;
pub(crate) use self::password::check_password;

pub(crate) struct Guards {
    pub(crate) limiter: Limiter,
    pub(crate) auth_responses: AuthResponses,
    pub(crate) documents: Documents,
    pub(crate) nonces: Nonces,
    pub(crate) geo: Geo,
}

impl Guards {
    pub(crate) fn new() -> Self {
        Self {
            limiter: Limiter::new(),
            auth_responses: AuthResponses::new(),
            documents: Documents::new(),
            nonces: Nonces::new(),
            geo: Geo::default(),
        }
    }
}
