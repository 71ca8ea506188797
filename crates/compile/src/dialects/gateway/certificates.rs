//! The certificates and authorities that Gateways and policies refer to.

use std::sync::Arc;

use narthex_model::{
    CaBundle, Certificate, Diagnosis, FieldPath, ObjectKind, ObjectRef, Reason, Subject,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::fault::Fault;
use crate::objects::gateway::Reference;
use crate::report::Finding;
use crate::shared::{Context, Referrer, expiry_of, flaw_of};

/// The specification sets no limit, and real chains have two or three.
pub(super) const MAX_INTERMEDIATES: usize = 8;

/// The authorities of the references that are valid, and the faults of the others.
pub(super) struct Authorities {
    pub(super) bundle: Option<Arc<CaBundle>>,
    pub(super) faults: Vec<Fault>,
}

/// A certificate with its key. What is wrong with one that can still be served is only diagnosed.
pub(super) fn certificate(
    owner: &ObjectRef,
    reference: &Reference,
    field: &FieldPath,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Result<Arc<Certificate>, Finding> {
    if !reference.is(ObjectKind::SECRET, ObjectKind::SECRET) {
        let problem = format!("a {} holds no certificate", reference.kind_text(ObjectKind::SECRET));
        return Err(Finding::new(Reason::CertificateUnusable, problem, "Name a Secret"));
    }
    let name = reference.target(&owner.name);
    let secret = context.secret(Referrer::Granted(owner.kind, &owner.name), &name)?;
    let flaw = flaw_of(&name, secret);
    let Some(certificate) = secret.certificate.clone() else {
        let empty = || {
            Finding::new(
                Reason::CertificateUnusable,
                "it holds no certificate",
                "Name another Secret",
            )
        };
        return Err(flaw.unwrap_or_else(empty));
    };
    let flaw =
        flaw.map(|flaw| flaw.so("its last valid certificate is served until narthex restarts"));
    for finding in flaw.into_iter().chain(expiry_of(&name, &certificate, context)) {
        diagnoses.push(finding.about(&Subject::Object(owner.clone()), field));
    }
    Ok(certificate)
}

/// `field` is that of the list. `unknown_kind` is the reason for a kind that holds no authorities.
pub(super) fn authorities(
    owner: &ObjectRef,
    references: &[Reference],
    field: &FieldPath,
    unknown_kind: &'static str,
    context: &Context,
) -> Authorities {
    let mut bundles = Vec::new();
    let mut faults = Vec::new();
    for (index, reference) in references.iter().enumerate() {
        let field = field.index(index);
        let is = |kind| reference.is(kind, ObjectKind::CONFIG_MAP);
        if !is(ObjectKind::CONFIG_MAP) && !is(ObjectKind::SECRET) {
            let problem =
                format!("a {} holds no authorities", reference.kind_text(ObjectKind::CONFIG_MAP));
            let finding =
                Finding::new(Reason::CertificateUnusable, problem, "Name a ConfigMap or a Secret");
            faults.push(Fault::new(unknown_kind, field, finding));
            continue;
        }
        match bundle(owner, reference, context) {
            Ok(bundle) => bundles.push(bundle),
            Err(finding) => {
                faults.push(Fault::of_reference("InvalidCACertificateRef", field, finding))
            }
        }
    }
    let bundle =
        if bundles.len() > 1 { CaBundle::union(&bundles).map(Arc::new) } else { bundles.pop() };
    Authorities { bundle, faults }
}

fn bundle(
    owner: &ObjectRef,
    reference: &Reference,
    context: &Context,
) -> Result<Arc<CaBundle>, Finding> {
    let name = reference.target(&owner.name);
    let by = Referrer::Granted(owner.kind, &owner.name);
    let bundle = if reference.is(ObjectKind::SECRET, ObjectKind::CONFIG_MAP) {
        context.secret(by, &name)?.authorities.clone()
    } else {
        context.config_map(by, &name)?.get("ca.crt").and_then(|text| parse(text))
    };
    bundle.ok_or_else(|| {
        let problem =
            format!("{} {name} has no valid ca.crt", reference.kind_text(ObjectKind::CONFIG_MAP));
        Finding::new(
            Reason::CertificateUnusable,
            problem,
            "Put the authorities' PEM certificates in ca.crt",
        )
    })
}

fn parse(text: &str) -> Option<Arc<CaBundle>> {
    let trusted: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    CaBundle::new(&trusted.ok()?, &[], &[] as &[&[u8]]).map(Arc::new)
}
