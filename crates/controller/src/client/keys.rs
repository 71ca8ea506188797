//! Lets a kubeconfig have an X.509 v1 client certificate, as `openssl x509 -req` made them before 3.2.
//!
//! rustls parses a client's own certificate only to compare it with the key, and can parse only v3.
//! It skips that for a key that does not tell its public half. The API server still compares them.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, KeyProvider, aws_lc_rs};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

#[derive(Debug)]
struct OpaqueKeys;

#[derive(Debug)]
struct OpaqueKey(Arc<dyn SigningKey>);

/// kube takes its provider from the process's default. All of narthex's own TLS names its provider,
/// and so still compares keys with certificates.
pub(super) fn allow_any_certificate_version() {
    let provider = CryptoProvider { key_provider: &OpaqueKeys, ..aws_lc_rs::default_provider() };
    // It fails only if a default has been installed before.
    let _ = provider.install_default();
}

impl KeyProvider for OpaqueKeys {
    fn load_private_key(
        &self,
        der: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(OpaqueKey(aws_lc_rs::sign::any_supported_type(&der)?)))
    }
}

impl SigningKey for OpaqueKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
