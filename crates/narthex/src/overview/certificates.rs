//! The certificates of the status page.

use std::collections::BTreeMap;

use jiff::Timestamp;
use narthex_model::{Certificate, HostCertificate, Snapshot};
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::state::domains;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CertificateRow {
    pub(crate) secret: String,
    pub(crate) names: Vec<String>,
    pub(crate) expires: String,
    pub(crate) days_left: i64,
    /// It has expired, or should have been renewed by now.
    #[serde(default)]
    pub(crate) is_overdue: bool,
}

/// The first to expire come first.
pub(super) fn list<'a>(snapshot: &'a Snapshot, filter: &Filter) -> Vec<&'a Certificate> {
    let mut by_secret = BTreeMap::new();
    for (bind, listener) in snapshot.listeners.iter().filter(|(_, listener)| listener.tls) {
        let tls = &snapshot.settings_at(bind).tls;
        let own = listener.hosts.sorted().into_iter().filter_map(|host| match &host.certificate {
            Some(HostCertificate::Own(own)) => Some(own),
            _ => None,
        });
        let of_domains = domains::certificates(listener).map(|(_, certificate)| certificate);
        let all =
            own.chain(of_domains).chain(&tls.more_certificates).chain(&tls.default_certificate);
        by_secret.extend(all.map(|certificate| (&certificate.source, &**certificate)));
    }
    let mut all = Vec::from_iter(by_secret.into_values());
    all.retain(|certificate| {
        filter.is_in(&certificate.source.to_string())
            || certificate.names.iter().any(|name| filter.is_in(name))
            || filter.host.as_ref().is_some_and(|host| certificate.covers(host))
    });
    all.sort_by_key(|certificate| certificate.expiry);
    all
}

impl CertificateRow {
    pub(super) fn of(certificate: &Certificate) -> Self {
        let now = Timestamp::now();
        Self {
            secret: certificate.source.to_string(),
            names: certificate.names.clone(),
            expires: certificate.expiry.to_string(),
            days_left: (certificate.expiry.as_second() - now.as_second()).div_euclid(86_400),
            is_overdue: certificate.expires_soon_from < now,
        }
    }
}
