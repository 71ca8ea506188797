//! A signed-in user's session. It lives in the browser, sealed, so every replica can open it.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Exchange;
use crate::variable::cookie;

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

/// AES-256-GCM over JSON. A sealed text is the nonce and the ciphertext, in Base64.
pub(super) struct Seal(Option<LessSafeKey>);

impl Seal {
    /// Texts open only under the same secret and purpose.
    pub(super) fn new(secret: &str, purpose: &[&str]) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let key = hmac::sign(&secret, purpose.join("\0").as_bytes());
        Self(UnboundKey::new(&AES_256_GCM, key.as_ref()).ok().map(LessSafeKey::new))
    }

    pub(super) fn close(&self, value: &impl Serialize, random: u128) -> Option<String> {
        let nonce = *random.to_le_bytes().first_chunk::<NONCE_LEN>()?;
        let mut text = serde_json::to_vec(value).ok()?;
        let key = self.0.as_ref()?;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
            .ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &text].concat()))
    }

    pub(super) fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Option<T> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(self.0.as_ref()?.open_in_place(nonce, Aad::empty(), text).ok()?).ok()
    }
}

impl Session {
    /// From the cookies `NAME-0`, `NAME-1` and so on. It may have expired.
    pub(super) fn load(name: &str, seal: &Seal, exchange: &Exchange) -> Option<Self> {
        let shard = |index| cookie(&exchange.request.headers, &format!("{name}-{index}"));
        let sealed = Vec::from_iter((0..MAX_SHARDS).map_while(shard)).concat();
        seal.open(&sealed)
    }

    /// `None` if it is too large.
    pub(super) fn store(&self, name: &str, seal: &Seal, exchange: &mut Exchange) -> Option<()> {
        let sealed = seal.close(self, exchange.world.random())?;
        let shards = Vec::from_iter(sealed.as_bytes().chunks(SHARD_SIZE).flat_map(str::from_utf8));
        if shards.len() > MAX_SHARDS {
            return None;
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
        Some(())
    }
}
