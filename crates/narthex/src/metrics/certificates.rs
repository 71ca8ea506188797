use narthex_compile::Compiled;
use narthex_model::{Certificate, HostCertificate};
use x509_parser::prelude::{AttributeTypeAndValue, X509Certificate};
use x509_parser::public_key::PublicKey;

use super::exposition::Exposition;

/// Only the leader shows expiry, so that an alert fires once.
pub(super) fn write(
    out: &mut Exposition,
    compiled: &Compiled,
    class: &str,
    is_leader: bool,
) -> Option<()> {
    let snapshot = compiled.snapshot.as_ref()?;
    let default = snapshot.settings.tls.default_certificate.as_deref();
    let hosts = snapshot
        .listeners
        .values()
        .find(|listener| listener.tls && listener.settings.is_none())?
        .hosts
        .sorted();
    let served = hosts.iter().filter_map(|host| {
        let (name, certificate) = match &host.certificate {
            _ if host.name.is_empty() => ("_", default?),
            Some(HostCertificate::Own(own)) => (&*host.name, &**own),
            Some(HostCertificate::Default) => (&*host.name, default?),
            None => return None,
        };
        Some((
            name,
            certificate,
            x509_parser::parse_x509_certificate(certificate.key.cert.first()?).ok()?.1,
        ))
    });
    let served: Vec<_> = served.collect();

    out.gauge("ssl_expire_time_seconds", "When a host's certificate expires");
    for (host, certificate, leaf) in served.iter().filter(|_| is_leader) {
        sample(
            out,
            class,
            host,
            certificate,
            leaf,
            &[],
            leaf.validity().not_after.timestamp() as f64,
        );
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
    Some(())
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
    let (identifier, secret) = (format!("{issuer_serial}-{}", leaf.serial), &certificate.source);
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
