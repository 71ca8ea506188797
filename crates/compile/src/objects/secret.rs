use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use narthex_model::Certificate;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{GeneralName, X509Certificate};

/// A Secret, parsed once as it arrives.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret {
    /// The last usable one, which may be from an earlier version of the Secret.
    pub(crate) certificate: Option<Arc<Certificate>>,
    /// Why this version holds no usable certificate.
    pub(crate) fault: Option<CertificateFault>,
}

/// None of these quotes the Secret.
#[derive(Clone, PartialEq, Debug, thiserror::Error)]
pub(crate) enum CertificateFault {
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("tls.crt holds no valid PEM certificate")]
    NotACertificate,
    #[error("tls.key holds no unencrypted PEM private key")]
    NotAKey,
    #[error("its key is not RSA of 2048 bits or more, ECDSA P-256, P-384 or P-521, or Ed25519")]
    UnsupportedKey,
    #[error("tls.key does not belong to the first certificate in tls.crt")]
    KeyMismatch,
}

impl Secret {
    /// A valid certificate outlasts a broken replacement.
    pub(super) fn succeeding(self, old: Option<&Self>) -> Self {
        Self { certificate: self.certificate.or_else(|| old?.certificate.clone()), ..self }
    }
}

impl From<api::Secret> for Secret {
    fn from(secret: api::Secret) -> Self {
        let encoded = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0));
        let plain =
            secret.string_data.into_iter().flatten().map(|(key, value)| (key, value.into()));
        match certificate(&encoded.chain(plain).collect()) {
            Ok(certificate) => Self { certificate: Some(Arc::new(certificate)), fault: None },
            Err(fault) => Self { certificate: None, fault: Some(fault) },
        }
    }
}

fn certificate(data: &BTreeMap<String, Vec<u8>>) -> Result<Certificate, CertificateFault> {
    use CertificateFault::*;
    let entry = |key| data.get(key).filter(|value| !value.is_empty()).ok_or(Missing(key));
    let chain: Vec<_> = CertificateDer::pem_slice_iter(entry("tls.crt")?)
        .collect::<Result<_, _>>()
        .map_err(|_| NotACertificate)?;
    let leaf = chain.first().ok_or(NotACertificate)?;
    let (_, leaf) = x509_parser::parse_x509_certificate(leaf).map_err(|_| NotACertificate)?;
    let key = PrivateKeyDer::from_pem_slice(entry("tls.key")?).map_err(|_| NotAKey)?;
    let key = any_supported_type(&key).map_err(|_| UnsupportedKey)?;
    // rustls has this check too, but its parser refuses X.509 version 1, which clients accept.
    if key.public_key().is_some_and(|public| *public != *leaf.public_key().raw) {
        return Err(KeyMismatch);
    }
    let names = names(&leaf);
    Ok(Certificate { key: Arc::new(CertifiedKey::new(chain, key)), names })
}

/// The common name counts only where there is no other.
fn names(certificate: &X509Certificate) -> Vec<String> {
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let alternatives = alternatives.iter().flat_map(|extension| &extension.value.general_names);
    let mut names: Vec<&str> = alternatives
        .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None })
        .collect();
    if names.is_empty() {
        names
            .extend(certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok()));
    }
    names.iter().map(|name| name.trim_end_matches('.').to_ascii_lowercase()).collect()
}
