//! Encrypts what a browser keeps for the proxy.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// AES-256-GCM over JSON. A sealed text is the nonce and the ciphertext, in Base64.
pub(crate) struct Seal(Option<LessSafeKey>);

impl Seal {
    /// Texts open only under the same secret and purpose.
    pub(crate) fn new(secret: &str, purpose: &[&str]) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let key = hmac::sign(&secret, purpose.join("\0").as_bytes());
        Self(UnboundKey::new(&AES_256_GCM, key.as_ref()).ok().map(LessSafeKey::new))
    }

    pub(crate) fn close(&self, value: &impl Serialize, random: u128) -> Option<String> {
        let nonce = *random.to_le_bytes().first_chunk::<NONCE_LEN>()?;
        let mut text = serde_json::to_vec(value).ok()?;
        let key = self.0.as_ref()?;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
            .ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &text].concat()))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Option<T> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(self.0.as_ref()?.open_in_place(nonce, Aad::empty(), text).ok()?).ok()
    }
}
