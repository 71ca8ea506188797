use std::fmt;
use std::sync::Arc;

use rustls::SignatureAlgorithm;
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{GeneralName, X509Certificate};

use crate::ObjectName;

const MAX_NOTICE_SECONDS: i64 = 14 * 24 * 60 * 60;

/// A certificate chain and the key that belongs to it.
pub struct Certificate {
    pub key: Arc<CertifiedKey>,
    /// The DNS names that it is for, in lower case.
    pub names: Vec<String>,
    pub expiry: jiff::Timestamp,
    /// From then on it has under two weeks and under a quarter of its life left.
    pub expires_soon_from: jiff::Timestamp,
    /// Where it is stored.
    pub source: ObjectName,
}

impl Certificate {
    pub fn new(key: CertifiedKey, source: ObjectName) -> Self {
        let leaf = key.cert.first().and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok());
        let names = leaf.as_ref().map(|(_, leaf)| names_of(leaf)).unwrap_or_default();
        let validity = leaf.as_ref().map(|(_, leaf)| leaf.validity());
        let start = validity.map_or(0, |validity| validity.not_before.timestamp());
        let end = validity.map_or(i64::MAX, |validity| validity.not_after.timestamp());
        let notice = (end.saturating_sub(start) / 4).clamp(0, MAX_NOTICE_SECONDS);
        let time = |second| jiff::Timestamp::from_second(second).unwrap_or(jiff::Timestamp::MAX);
        Self {
            names,
            expiry: time(end),
            expires_soon_from: time(end - notice),
            key: Arc::new(key),
            source,
        }
    }

    /// Of those that cover a name, an exact name is preferred to a wildcard, and then ECDSA to RSA.
    pub(crate) fn best_for<'a>(
        name: &str,
        all: impl Iterator<Item = &'a Arc<Self>>,
    ) -> Option<&'a Arc<Self>> {
        all.filter(|certificate| certificate.covers(name)).min_by_key(|certificate| {
            (
                certificate.expiry < jiff::Timestamp::now(),
                !certificate.names.iter().any(|own| own == name),
                certificate.key.key.algorithm() == SignatureAlgorithm::RSA,
            )
        })
    }

    pub fn covers(&self, host: &str) -> bool {
        covers(&self.names, host)
    }
}

/// A wildcard stands for one label.
fn covers(names: &[String], host: &str) -> bool {
    let parent = host.split_once('.').map(|(_, parent)| parent);
    names.iter().any(|name| name == host || (parent.is_some() && name.strip_prefix("*.") == parent))
}

/// The common name counts only where there is no other.
fn names_of(certificate: &X509Certificate) -> Vec<String> {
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

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.key.cert == other.key.cert
    }
}

/// Shows the names alone, so that no key can reach a log.
impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({})", self.names.join(", "))
    }
}
