use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use narthex_model::{CaBundle, Certificate, ObjectName};
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};

use super::Object;

/// A Secret, parsed once as it arrives.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret {
    /// The last usable one, which may be from an earlier version of the Secret.
    pub(crate) certificate: Option<Arc<Certificate>>,
    /// Why this version holds no usable certificate.
    pub(crate) fault: Option<CertificateFault>,
    pub(crate) authorities: Option<Arc<CaBundle>>,
    /// All but the certificates and the key.
    pub(crate) data: BTreeMap<String, Vec<u8>>,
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
        let mut data = encoded.chain(plain).collect();
        let certificate = certificate(&data, Object::name_of(&secret.metadata)).map(Arc::new);
        let authorities = authorities(&data).map(Arc::new);
        data.retain(|key, _| !matches!(key.as_str(), "tls.crt" | "tls.key" | "ca.crt" | "ca.crl"));
        Self { fault: certificate.clone().err(), certificate: certificate.ok(), authorities, data }
    }
}

fn authorities(data: &BTreeMap<String, Vec<u8>>) -> Option<CaBundle> {
    let entry = |key| data.get(key).map_or(&[][..], Vec::as_slice);
    let trusted: Vec<_> =
        CertificateDer::pem_slice_iter(entry("ca.crt")).collect::<Result<_, _>>().ok()?;
    if trusted.is_empty() {
        return None;
    }
    let lists = CertificateRevocationListDer::pem_slice_iter(entry("ca.crl"));
    let lists: Vec<_> = lists.collect::<Result<_, _>>().ok()?;
    // A list that cannot be read must not pass for an empty one.
    if lists.is_empty() && !entry("ca.crl").is_empty() {
        return None;
    }
    // ingress-nginx completes a peer's chain from the Secret's own.
    let own_chain = CertificateDer::pem_slice_iter(entry("tls.crt"));
    let intermediates: Vec<_> = own_chain.map_while(Result::ok).skip(1).collect();
    CaBundle::new(&trusted, &intermediates, &lists)
}

/// Go and OpenSSL take a key in any of its encodings under any of their labels.
fn signing_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let der = key.secret_der();
    let readings = [
        PrivateKeyDer::Pkcs8(der.into()),
        PrivateKeyDer::Pkcs1(der.into()),
        PrivateKeyDer::Sec1(der.into()),
    ];
    readings.iter().find_map(|key| any_supported_type(key).ok())
}

fn certificate(
    data: &BTreeMap<String, Vec<u8>>,
    source: ObjectName,
) -> Result<Certificate, CertificateFault> {
    use CertificateFault::*;
    let entry = |key| data.get(key).filter(|value| !value.is_empty()).ok_or(Missing(key));
    let chain: Vec<_> = CertificateDer::pem_slice_iter(entry("tls.crt")?)
        .collect::<Result<_, _>>()
        .map_err(|_| NotACertificate)?;
    let leaf = chain.first().ok_or(NotACertificate)?;
    let (_, leaf) = x509_parser::parse_x509_certificate(leaf).map_err(|_| NotACertificate)?;
    let key = PrivateKeyDer::from_pem_slice(entry("tls.key")?).map_err(|_| NotAKey)?;
    let key = signing_key(&key).ok_or(UnsupportedKey)?;
    // rustls has this check too, but its parser refuses X.509 version 1, which clients accept.
    if key.public_key().is_some_and(|public| *public != *leaf.public_key().raw) {
        return Err(KeyMismatch);
    }
    Ok(Certificate::new(CertifiedKey::new(chain, key), source))
}
