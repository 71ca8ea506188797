//! The built-in certificate, for a name that has no other.

use std::io;
use std::sync::Arc;

use rcgen::{CertificateParams, DnType, KeyPair, SignatureAlgorithm};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::sign::CertifiedKey;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::Error;

pub(super) struct Fallback {
    pub(super) ecdsa: Arc<CertifiedKey>,
    /// An RSA key is slow to make and seldom needed, so the first handshake that needs it does so.
    rsa: OnceCell<Arc<CertifiedKey>>,
}

impl Fallback {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { ecdsa: generate(&rcgen::PKCS_ECDSA_P256_SHA256)?, rsa: OnceCell::new() })
    }

    pub(super) async fn choose(
        &self,
        is_usable: impl Fn(&CertifiedKey) -> bool,
    ) -> io::Result<Arc<CertifiedKey>> {
        if is_usable(&self.ecdsa) {
            return Ok(self.ecdsa.clone());
        }
        let make = || async {
            spawn_blocking(|| generate(&rcgen::PKCS_RSA_SHA256)).await?.map_err(io::Error::other)
        };
        self.rsa.get_or_try_init(make).await.cloned()
    }
}

/// Monitors and guides know a missing certificate by these names, so they are kept.
fn generate(algorithm: &'static SignatureAlgorithm) -> Result<Arc<CertifiedKey>, Error> {
    let key = KeyPair::generate_for(algorithm)?;
    let mut params = CertificateParams::new(["ingress.local".to_owned()])?;
    let subject = &mut params.distinguished_name;
    subject.push(DnType::OrganizationName, "Acme Co");
    subject.push(DnType::CommonName, "Kubernetes Ingress Controller Fake Certificate");
    let chain = vec![params.self_signed(&key)?.into()];
    Ok(Arc::new(CertifiedKey::from_der(chain, key.into(), &default_provider())?))
}
