//! The OCSP responses that handshakes show. A handshake never waits for one.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use foldhash::fast::RandomState;
use lru::LruCache;
use narthex_model::Certificate;
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;

use crate::io::lock;

const MAX_STAPLES: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();
/// A responder is asked about one certificate no more often than this.
const MIN_INTERVAL: Duration = Duration::from_secs(60);
/// It is also asked this often, so that a revocation shows.
const MAX_INTERVAL: Duration = Duration::from_secs(12 * 3600);

pub(crate) struct Staples {
    known: Mutex<LruCache<CertificateDer<'static>, Staple, RandomState>>,
    due: Mutex<Vec<Arc<Certificate>>>,
}

struct Staple {
    /// With the time at which it expires.
    response: Option<(Vec<u8>, SystemTime)>,
    ask_from: SystemTime,
}

impl Default for Staples {
    fn default() -> Self {
        // It takes no memory until stapling is turned on.
        let mut known = LruCache::unbounded_with_hasher(RandomState::default());
        known.resize(MAX_STAPLES);
        Self { known: Mutex::new(known), due: Mutex::default() }
    }
}

impl Staples {
    /// The certificate's key, with a response if a valid one is at hand.
    pub(super) fn stapled(&self, certificate: &Arc<Certificate>) -> Arc<CertifiedKey> {
        let key = &certificate.key;
        let Some(leaf) = key.cert.first() else { return key.clone() };
        let now = SystemTime::now();
        let mut known = lock(&self.known);
        let staple = known.get_or_insert_mut_ref(leaf, || Staple { response: None, ask_from: now });
        if now >= staple.ask_from {
            staple.ask_from = now + MIN_INTERVAL;
            lock(&self.due).push(certificate.clone());
        }
        match &staple.response {
            Some((response, end)) if now < *end => {
                Arc::new(CertifiedKey { ocsp: Some(response.clone()), ..CertifiedKey::clone(key) })
            }
            _ => key.clone(),
        }
    }

    /// A certificate that a handshake has lacked a recent response for.
    pub(crate) fn take_due(&self) -> Option<Arc<Certificate>> {
        lock(&self.due).pop()
    }

    /// Replaces the certificate's response. `None` takes it away.
    pub(crate) fn put(&self, certificate: &Certificate, response: Option<(Vec<u8>, SystemTime)>) {
        let Some(leaf) = certificate.key.cert.first() else { return };
        let now = SystemTime::now();
        let left = response.as_ref().and_then(|(_, end)| end.duration_since(now).ok());
        let ask_from = now + (left.unwrap_or_default() / 2).clamp(MIN_INTERVAL, MAX_INTERVAL);
        lock(&self.known).put(leaf.clone(), Staple { response, ask_from });
    }
}
