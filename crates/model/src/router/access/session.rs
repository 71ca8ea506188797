//! A signed-in user's session. It lives in the browser, sealed, so every replica can open it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Exchange;
use crate::router::variables::cookie;
use crate::routes::Seal;

/// Browsers keep 4096 bytes of a cookie, with its name and attributes.
const SHARD_SIZE: usize = 3800;
const MAX_SHARDS: usize = 4;
/// The cookies outlast a short session, so that its user can be told from a stranger.
const MIN_COOKIE_SECONDS: u64 = 7 * 24 * 60 * 60;
pub(super) const COOKIE_ATTRIBUTES: &str = "Path=/; Secure; HttpOnly; SameSite=None";

/// Browsers hold these, so a field can be added with a default, and none changed.
#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    pub(super) claims: Value,
    /// In seconds since 1970.
    pub(super) token_expiry: u64,
    pub(super) expiry: u64,
}

/// The session cannot be sealed, or is too large for its cookies.
pub(super) struct NotStored;

impl Session {
    /// From the cookies `NAME-0`, `NAME-1` and so on. It may have expired.
    pub(super) fn load(name: &str, seal: &Seal, exchange: &Exchange) -> Option<Self> {
        let shard = |index| cookie(&exchange.request.headers, &format!("{name}-{index}"));
        let sealed = Vec::from_iter((0..MAX_SHARDS).map_while(shard)).concat();
        seal.open(&sealed)
    }

    pub(super) fn store(
        &self,
        name: &str,
        seal: &Seal,
        exchange: &mut Exchange,
    ) -> Result<(), NotStored> {
        let sealed = seal.close(self, exchange.world.random()).ok_or(NotStored)?;
        let shards = Vec::from_iter(sealed.as_bytes().chunks(SHARD_SIZE).flat_map(str::from_utf8));
        if shards.len() > MAX_SHARDS {
            return Err(NotStored);
        }
        let left = self.expiry.saturating_sub(exchange.unix_time()).max(MIN_COOKIE_SECONDS);
        for index in 0..MAX_SHARDS {
            let name = format!("{name}-{index}");
            let (value, seconds) = match shards.get(index) {
                Some(shard) => (*shard, left),
                // The rest of a longer session would spoil this one.
                None if cookie(&exchange.request.headers, &name).is_some() => ("", 0),
                None => continue,
            };
            let line = format!("{name}={value}; Max-Age={seconds}; {COOKIE_ATTRIBUTES}");
            exchange.carried.append("Set-Cookie", line);
        }
        Ok(())
    }
}
