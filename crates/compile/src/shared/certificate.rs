use std::sync::Arc;

use narthex_model::{Certificate, FieldPath, HostCertificate, ObjectName, Reason, field};

use super::{Context, Referrer};
use crate::objects::{Ingress, Secret};
use crate::report::{Finding, Report};

const INSTEAD: &str = "the default certificate is served";

/// The certificate in a Secret. Whatever is wrong with it is reported under `field`.
pub(crate) fn read_certificate(
    by: Referrer,
    name: &ObjectName,
    field: &FieldPath,
    context: &Context,
    report: &mut Report,
) -> Option<Arc<Certificate>> {
    let secret = match context.secret(by, name) {
        Ok(secret) => secret,
        Err(finding) => {
            report.add(field, finding.so(INSTEAD));
            return None;
        }
    };
    if let Some(flaw) = flaw_of(name, secret) {
        let instead = match secret.certificate {
            Some(_) => "its last valid certificate is served until narthex restarts",
            None => INSTEAD,
        };
        report.add(field, flaw.so(instead));
    }
    if let Some(finding) = secret.certificate.as_ref().and_then(|it| expiry_of(name, it, context)) {
        report.add(field, finding);
    }
    secret.certificate.clone()
}

/// Why the current version of a Secret holds no usable certificate.
pub(crate) fn flaw_of(name: &ObjectName, secret: &Secret) -> Option<Finding> {
    let problem = format!("Secret {name} is unusable because {}", secret.fault.as_ref()?);
    let fix = "Put the PEM certificate chain in tls.crt and its key in tls.key";
    Some(Finding::new(Reason::CertificateUnusable, problem, fix))
}

pub(crate) fn expiry_of(
    name: &ObjectName,
    certificate: &Certificate,
    context: &Context,
) -> Option<Finding> {
    if !context.store.expires_soon(certificate, context.reads) {
        return None;
    }
    let names = certificate.names.join(", ");
    let date = certificate.expiry.strftime("%Y-%m-%d at %H:%M UTC");
    let it = format!("the certificate for {names:?} in Secret {name}");
    let (reason, problem) = if context.store.has_expired(certificate, context.reads) {
        (Reason::CertificateExpired, format!("{it} expired on {date}, so browsers refuse it"))
    } else {
        (Reason::CertificateExpiresSoon, format!("{it} expires on {date}"))
    };
    let fix =
        "Renew it. If cert-manager issues it, kubectl describe certificate says what holds that up";
    Some(Finding::new(reason, problem, fix))
}

/// What an Ingress offers for one of its rules' hosts, given the certificate of each `spec.tls`
/// entry. The entry that lists the host decides, or else the first certificate that covers it.
pub(crate) fn certificate_for(
    host: &str,
    ingress: &Ingress,
    certificates: &[Option<Arc<Certificate>>],
    report: &mut Report,
) -> Option<HostCertificate> {
    if ingress.tls.is_empty() || host.is_empty() {
        return None;
    }
    let listing = ingress.tls.iter().position(|tls| tls.hosts.iter().any(|listed| listed == host));
    let chosen = match listing {
        Some(entry) => certificates.get(entry)?.as_ref(),
        None => certificates.iter().flatten().find(|certificate| certificate.covers(host)),
    };
    match (chosen, listing) {
        (Some(certificate), _) if certificate.covers(host) => {
            return Some(HostCertificate::Own(certificate.clone()));
        }
        (Some(certificate), Some(entry)) => {
            let names = certificate.names.join(", ");
            let problem =
                format!("the certificate is for {names:?} and not for {host}, so {INSTEAD}");
            let fix = format!("Issue one that names {host}");
            let finding = Finding::new(Reason::CertificateHostMismatch, problem, fix);
            report.add(field!(spec.tls[entry].hosts), finding);
        }
        _ => {}
    }
    Some(HostCertificate::Default)
}
