//! A signed-in user's session. It lives in the browser, sealed, so every replica can open it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::router::variables::cookie;
use crate::{Exchange, Oidc};

/// Browsers keep 4096 bytes of a cookie, with its name and attributes.
const SHARD_SIZE: usize = 3800;
const MAX_SHARDS: usize = 4;

/// Browsers hold these, so a field can be added with a default, and none changed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Session {
    /// It is empty unless pods get it.
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    pub(super) claims: Value,
    /// When the provider is next asked about the user, in seconds since 1970.
    pub(super) token_expiry: u64,
    pub(super) expiry: u64,
}

impl Oidc {
    /// From the cookies `NAME-0`, `NAME-1` and so on. It may have expired.
    pub(super) fn load_session(&self, exchange: &Exchange) -> Option<Session> {
        let shard = |index| cookie(&exchange.request.headers, &self.shard_name(index));
        let sealed = Vec::from_iter((0..MAX_SHARDS).map_while(shard)).concat();
        self.sessions.open(&sealed)
    }

    pub(super) fn store_session(
        &self,
        session: &Session,
        exchange: &mut Exchange,
    ) -> Result<(), String> {
        let cookies = &self.client.cookies;
        let sealed = self.sessions.close(session, exchange.world.random());
        let sealed = sealed.ok_or("the session cannot be sealed")?;
        let limit = cookies.max_size.min(MAX_SHARDS * SHARD_SIZE);
        if sealed.len() > limit {
            let size = sealed.len();
            return Err(format!("the session has {size} bytes, and its cookies may have {limit}"));
        }
        let shards = Vec::from_iter(sealed.as_bytes().chunks(SHARD_SIZE).flat_map(str::from_utf8));
        let left = session.expiry.saturating_sub(exchange.unix_time());
        for (index, shard) in shards.iter().enumerate() {
            let seconds = left.max(cookies.min_lifetime.as_secs());
            self.set_cookie(&self.shard_name(index), shard, seconds, exchange);
        }
        // The rest of a longer session would spoil this one.
        self.drop_shards_from(shards.len(), exchange);
        Ok(())
    }

    pub(super) fn drop_shards_from(&self, first: usize, exchange: &mut Exchange) {
        for name in (first..MAX_SHARDS).map(|index| self.shard_name(index)) {
            if cookie(&exchange.request.headers, &name).is_some() {
                self.set_cookie(&name, "", 0, exchange);
            }
        }
    }

    pub(super) fn set_cookie(
        &self,
        name: &str,
        value: &str,
        seconds: u64,
        exchange: &mut Exchange,
    ) {
        let attributes = &self.client.cookies.attributes;
        let line = format!("{name}={value}; Max-Age={seconds}; {attributes}");
        exchange.carried.append("Set-Cookie", line);
    }

    fn shard_name(&self, index: usize) -> String {
        format!("{}-{index}", self.client.cookies.session)
    }
}
