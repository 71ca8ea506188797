//! The nonces of digest authentication, each count of which is good for one request.
//!
//! A nonce is good only in the process that issued it, because no other would know that it was
//! used. A client that reaches another replica is told that its nonce is stale, and tries again.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tokio::time::Instant;

use crate::io::lock;

const LIFETIME: Duration = Duration::from_secs(60);
/// Only a right password adds one. Beyond this, the oldest nonces go stale early.
const MAX_USES: usize = 65_536;

/// Issuing a nonce stores nothing: it holds its own time, and is signed.
pub(crate) struct Nonces {
    key: hmac::Key,
    epoch: Instant,
    uses: Mutex<Uses>,
}

/// The time of issue in microseconds stands in the high half, and chance in the low one.
type Serial = u128;

#[derive(Default)]
struct Uses {
    /// The request that used each count of each nonce.
    by_count: BTreeMap<(Serial, u32), u128>,
    /// Uses of this nonce or of older ones may have been forgotten.
    forgotten: Serial,
}

impl Nonces {
    pub(crate) fn new() -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>()),
            epoch: Instant::now(),
            uses: Mutex::default(),
        }
    }

    pub(crate) fn issue(&self) -> String {
        let serial = self.epoch.elapsed().as_micros() << 64 | u128::from(rand::random::<u64>());
        let serial = serial.to_be_bytes();
        BASE64_URL_SAFE_NO_PAD.encode([&serial, hmac::sign(&self.key, &serial).as_ref()].concat())
    }

    /// Whether the nonce is fresh, and no other request has used it with this count. The same
    /// request may meet a guard twice, if it is routed again.
    pub(crate) fn spend(&self, nonce: &str, count: u32, request: u128) -> bool {
        let Some(serial) = self.verify(nonce) else { return false };
        let expired = self.epoch.elapsed().saturating_sub(LIFETIME).as_micros() << 64;
        let mut uses = lock(&self.uses);
        if serial <= uses.forgotten.max(expired) {
            return false;
        }
        let is_first = *uses.by_count.entry((serial, count)).or_insert(request) == request;
        while let Some((&(oldest, _), _)) = uses.by_count.first_key_value()
            && (oldest <= expired || uses.by_count.len() > MAX_USES)
        {
            uses.by_count.pop_first();
            uses.forgotten = oldest;
        }
        is_first
    }

    fn verify(&self, nonce: &str) -> Option<Serial> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(nonce).ok()?;
        let (serial, signature) = bytes.split_first_chunk()?;
        hmac::verify(&self.key, serial, signature).ok()?;
        Some(Serial::from_be_bytes(*serial))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_count_is_good_for_one_request_in_one_process_for_a_minute() {
        let nonces = Nonces::new();
        let nonce = nonces.issue();
        assert!(nonces.spend(&nonce, 2, 1));
        assert!(nonces.spend(&nonce, 1, 2), "parallel requests arrive in any order");
        assert!(nonces.spend(&nonce, 1, 2), "a request may be routed again");
        assert!(!nonces.spend(&nonce, 1, 3));
        assert!(!Nonces::new().spend(&nonce, 3, 4));
        assert!(nonces.spend(&nonces.issue(), 1, 5), "two clients never share a nonce");
        advance(LIFETIME + Duration::from_secs(1)).await;
        assert!(!nonces.spend(&nonce, 4, 6));
    }

    #[tokio::test(start_paused = true)]
    async fn a_use_that_had_to_be_forgotten_cannot_be_repeated() {
        let nonces = Nonces::new();
        let first = nonces.issue();
        assert!(nonces.spend(&first, 1, 1));
        advance(Duration::from_secs(1)).await;
        let busy = nonces.issue();
        for count in 0..MAX_USES as u32 {
            assert!(nonces.spend(&busy, count, 2));
        }
        assert_eq!(lock(&nonces.uses).by_count.len(), MAX_USES);
        assert!(!nonces.spend(&first, 1, 3));
    }
}
