//! BackendTLSPolicy: TLS towards the pods of a Service.

use narthex_model::{
    AltName, BackendTls, Diagnosis, ObjectKind, ObjectName, Reason, TlsPolicy, Verification, field,
};

use super::certificates::{MAX_INTERMEDIATES, authorities};
use super::fault::{Fault, condition};
use crate::objects::gateway::{PodValidation, Reference, Stored, TlsPolicySpec};
use crate::report::Finding;
use crate::shared::Context;
use crate::status::{Condition, ParentRef, ParentStatus, Status, StatusContent};

/// The specification's limit.
const MAX_ANCESTORS: usize = 16;

type Policy<'a> = (&'a ObjectName, &'a Stored<TlsPolicySpec>);

/// What one policy asks, as far as that can be done.
struct Demands {
    verification: Result<(Verification, Vec<AltName>), Fault>,
    unresolved: Vec<Fault>,
}

/// The TLS that a Service port is to be spoken to in, without a client certificate. The error is
/// the name of a policy that cannot be applied.
pub(super) fn for_port<'a>(
    service: &ObjectName,
    port_name: &str,
    ciphers: &TlsPolicy,
    context: &Context<'a>,
) -> Result<Option<BackendTls>, &'a ObjectName> {
    let found =
        oldest(service, Some(port_name), context).or_else(|| oldest(service, None, context));
    let Some((name, policy)) = found else { return Ok(None) };
    let validation = &policy.spec.validation;
    let Demands { verification, unresolved } = demands(name, validation, context);
    // The specification has a connection fail that would use an invalid reference.
    let (Ok((verification, alt_names)), []) = (verification, &unresolved[..]) else {
        return Err(name);
    };
    Ok(Some(BackendTls {
        policy: TlsPolicy {
            allows_tls12: true,
            allows_tls13: true,
            groups: Vec::new(),
            ..ciphers.clone()
        },
        name: validation.hostname.as_str().into(),
        alt_names,
        sends_name: true,
        verification,
        identity: None,
    }))
}

/// A policy for this Service or for any of its ports.
pub(super) fn any_for<'a>(service: &ObjectName, context: &Context<'a>) -> Option<&'a ObjectName> {
    let is_meant = |target: &Reference| is_service(target) && target.name == service.name();
    let mut policies = context.store.tls_policies.rows_in(service.namespace(), context.reads);
    let (name, _) = policies.find(|(_, policy)| policy.spec.target_refs.iter().any(is_meant))?;
    Some(name)
}

/// `gateways_of` gives the Gateways whose routes lead to a Service. Without any, the policy may be
/// another controller's.
pub(super) fn status(
    name: &ObjectName,
    gateways_of: impl Fn(&ObjectName) -> Vec<ObjectName>,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Status> {
    let policy = context.store.tls_policies.get_existing(name, context.reads)?;
    let targets =
        policy.spec.target_refs.iter().enumerate().filter(|(_, target)| is_service(target));
    let mut gateways = Vec::from_iter(
        targets.clone().flat_map(|(_, target)| gateways_of(&name.sibling(&target.name))),
    );
    gateways.sort();
    gateways.dedup();
    gateways.truncate(MAX_ANCESTORS);
    if gateways.is_empty() {
        return None;
    }

    let Demands { verification, unresolved } = demands(name, &policy.spec.validation, context);
    let unattached =
        targets.clone().find_map(|(index, target)| unattached(name, index, target, context));
    let refusal = unattached.or(verification.err());
    let object = ObjectKind::BACKEND_TLS_POLICY.named(name.clone());
    let told = if unresolved.is_empty() { refusal.as_slice() } else { &unresolved };
    diagnoses.extend(told.iter().map(|fault| fault.about(&object)));
    for key in policy.spec.options.keys() {
        let finding =
            Finding::new(Reason::InvalidPolicy, "narthex has no such option", "Remove it");
        diagnoses.push(
            Fault::new("Invalid", field!(spec.options[key]), finding)
                .so("it has no effect")
                .about(&object),
        );
    }

    let conditions = vec![
        condition(Condition::ACCEPTED, refusal.as_ref()),
        condition(Condition::RESOLVED_REFS, unresolved.first()),
    ];
    let ancestor = |gateway: ObjectName| ParentStatus {
        parent: ParentRef {
            group: ObjectKind::GATEWAY.group,
            kind: ObjectKind::GATEWAY.kind,
            namespace: Some(gateway.namespace().into()),
            name: gateway.name().into(),
            section_name: None,
            port: None,
        },
        conditions: conditions.clone(),
    };
    let content = StatusContent::Ancestors(gateways.into_iter().map(ancestor).collect());
    Some(Status { generation: policy.generation, content })
}

/// The policy that holds for this very section of a Service.
fn oldest<'a>(
    service: &ObjectName,
    section: Option<&str>,
    context: &Context<'a>,
) -> Option<Policy<'a>> {
    let is_meant = |target: &Reference| {
        is_service(target)
            && target.name == service.name()
            && target.section_name.as_deref() == section
    };
    let policies = context.store.tls_policies.rows_in(service.namespace(), context.reads);
    let rivals = policies.filter(|(_, policy)| policy.spec.target_refs.iter().any(is_meant));
    rivals
        .map(|(name, policy)| (name, policy.as_ref()))
        .min_by_key(|(name, policy)| (policy.created, *name))
}

fn is_service(target: &Reference) -> bool {
    target.is(ObjectKind::SERVICE, ObjectKind::SERVICE)
}

/// Why a policy does not hold for one of its targets.
fn unattached(
    policy: &ObjectName,
    index: usize,
    target: &Reference,
    context: &Context,
) -> Option<Fault> {
    let service = policy.sibling(&target.name);
    let section = target.section_name.as_deref();
    let fault = |reason, problem: String, fix: &str| {
        let finding = Finding::new(Reason::InvalidPolicy, problem, fix);
        Some(
            Fault::new(reason, field!(spec.targetRefs[index]), finding)
                .so("this has no effect there"),
        )
    };
    if let Some(section) = section
        && let Some(found) = context.store.services.get(&service, context.reads)
        && !found.ports.iter().any(|port| port.name == section)
    {
        return fault(
            "TargetNotFound",
            format!("Service {service} has no port named {section:?}"),
            "Name one of its ports",
        );
    }
    let (winner, _) = oldest(&service, section, context).filter(|(winner, _)| *winner != policy)?;
    fault(
        "Conflicted",
        format!("BackendTLSPolicy {winner} has the same target and goes first"),
        "Remove one of the two",
    )
}

fn demands(policy: &ObjectName, validation: &PodValidation, context: &Context) -> Demands {
    const REFUSAL: &str = "requests to its Service get 500";
    let invalid = |reason, field, problem: &str, fix: &str| {
        Fault::new(reason, field, Finding::new(Reason::InvalidPolicy, problem, fix))
            .so_refuses(REFUSAL)
    };
    let object = ObjectKind::BACKEND_TLS_POLICY.named(policy.clone());
    let list = field!(spec.validation.caCertificateRefs);
    // These references have no namespace, and a file that gives one must not cross into it.
    let references =
        validation.ca_certificate_refs.iter().map(|it| Reference { namespace: None, ..it.clone() });
    let found = authorities(&object, &Vec::from_iter(references), &list, "InvalidKind", context);
    let verification = match (found.bundle, validation.well_known_ca_certificates.as_str()) {
        (Some(bundle), "") => {
            Ok(Verification::Authorities { bundle, max_intermediates: MAX_INTERMEDIATES })
        }
        (None, "") => Err(invalid(
            "NoValidCACertificate",
            list,
            "no authority is valid",
            "Name a ConfigMap that has one in ca.crt",
        )),
        (_, "System") if validation.ca_certificate_refs.is_empty() => Ok(Verification::System),
        _ => Err(invalid(
            "Invalid",
            field!(spec.validation.wellKnownCACertificates),
            "narthex cannot use this",
            "Write System and name no caCertificateRefs, or remove it",
        )),
    };
    let alt_names = validation.subject_alt_names.iter().enumerate().map(|(index, name)| match name
        .kind
        .as_str()
    {
        "Hostname" => Ok(AltName::Dns(name.hostname.to_ascii_lowercase().into())),
        "URI" => Ok(AltName::Uri(name.uri.as_str().into())),
        _ => Err(invalid(
            "Invalid",
            field!(spec.validation.subjectAltNames[index]),
            "narthex does not know its type",
            "Write Hostname or URI",
        )),
    });
    let alt_names: Result<Vec<_>, _> = alt_names.collect();
    Demands {
        verification: verification.and_then(|verification| Ok((verification, alt_names?))),
        unresolved: found.faults.into_iter().map(|fault| fault.so_refuses(REFUSAL)).collect(),
    }
}
