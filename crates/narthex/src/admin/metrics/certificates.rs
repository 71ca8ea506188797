//! The series about certificates.

use narthex_compile::Compiled;
use narthex_model::{Certificate, HostCertificate, ListenerOwner, Snapshot};
use x509_parser::prelude::{AttributeTypeAndValue, X509Certificate};
use x509_parser::public_key::PublicKey;

use super::exposition::Exposition;
use crate::state::domains;

const ANY_HOST: &str = "_";

/// Only the leader shows expiry, so that an alert fires once.
pub(super) fn write(out: &mut Exposition, compiled: &Compiled, class: &str, is_leader: bool) {
    let Some(snapshot) = &compiled.snapshot else { return };
    let own =
        snapshot.listeners.values().find(|it| it.tls && it.owner == ListenerOwner::Controller);
    let hosts = own.map(|listener| listener.hosts.sorted()).unwrap_or_default();
    let default = snapshot.settings.tls.default_certificate.as_deref();
    let of_hosts = hosts.iter().filter_map(|host| match &host.certificate {
        _ if host.name.is_empty() => Some((ANY_HOST, default?)),
        Some(HostCertificate::Own(own)) => Some((&*host.name, &**own)),
        Some(HostCertificate::Default) => Some((&*host.name, default?)),
        Some(HostCertificate::Refused) | None => None,
    });
    let mut all =
        Vec::from_iter(of_hosts.chain(of_load_balancers(snapshot)).chain(of_gateways(snapshot)));
    // Several listeners can serve one certificate, and Prometheus takes each series only once.
    all.sort_by_key(|&(host, certificate)| (host, &certificate.source));
    all.dedup_by_key(|&mut (host, certificate)| (host, &certificate.source));
    let served = Vec::from_iter(all.into_iter().filter_map(|(host, certificate)| {
        let (_, leaf) = x509_parser::parse_x509_certificate(certificate.key.cert.first()?).ok()?;
        Some((host, certificate, leaf))
    }));

    out.gauge("ssl_expire_time_seconds", "When a host's certificate expires");
    if is_leader {
        for (host, certificate, leaf) in &served {
            let expiry = leaf.validity().not_after.timestamp() as f64;
            sample(out, class, host, certificate, leaf, &[], expiry);
        }
    }
    out.gauge("ssl_certificate_info", "Facts about a host's certificate");
    for (host, certificate, leaf) in &served {
        let algorithm = match leaf.public_key().parsed() {
            Ok(PublicKey::RSA(_)) => "RSA",
            Ok(PublicKey::EC(_)) => "ECDSA",
            _ => "Ed25519",
        };
        let facts = [
            ("issuer_organization", first(leaf.issuer().iter_organization())),
            ("issuer_common_name", first(leaf.issuer().iter_common_name())),
            ("serial_number", &leaf.serial.to_string()),
            ("public_key_algorithm", algorithm),
        ];
        sample(out, class, host, certificate, leaf, &facts, 1.0);
    }
}

/// A load balancer has certificates for a port and not for a host, so each stands under its own
/// names.
fn of_load_balancers(snapshot: &Snapshot) -> Vec<(&str, &Certificate)> {
    let mut all = Vec::new();
    for listener in snapshot.listeners.values().filter(|listener| listener.tls) {
        let Some(settings) = &listener.settings else { continue };
        let tls = &settings.tls;
        for certificate in tls.default_certificate.iter().chain(&tls.more_certificates) {
            all.extend(by_own_names(certificate));
        }
    }
    all
}

/// A certificate stands under its listener's hostname, or without one, under its own names.
fn of_gateways(snapshot: &Snapshot) -> Vec<(&str, &Certificate)> {
    let mut all = Vec::new();
    for (hostname, certificate) in snapshot.listeners.values().flat_map(domains::certificates) {
        if hostname.is_empty() {
            all.extend(by_own_names(certificate));
        } else {
            all.push((hostname, certificate));
        }
    }
    all
}

fn by_own_names(certificate: &Certificate) -> Vec<(&str, &Certificate)> {
    if certificate.names.is_empty() {
        return vec![(ANY_HOST, certificate)];
    }
    certificate.names.iter().map(|name| (name.as_str(), certificate)).collect()
}

fn sample(
    out: &mut Exposition,
    class: &str,
    host: &str,
    certificate: &Certificate,
    leaf: &X509Certificate,
    more: &[(&str, &str)],
    value: f64,
) {
    let issuer_serial =
        first(leaf.issuer().iter_by_oid(&x509_parser::oid_registry::OID_X509_SERIALNUMBER));
    let identifier = format!("{issuer_serial}-{}", leaf.serial);
    let secret = &certificate.source;
    let labels = [
        ("class", class),
        ("host", host),
        ("namespace", secret.namespace()),
        ("secret_name", secret.name()),
        ("identifier", &identifier),
    ];
    out.bare_sample(&[&labels, more].concat(), value);
}

fn first<'a>(mut values: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>) -> &'a str {
    values.next().and_then(|value| value.as_str().ok()).unwrap_or_default()
}
