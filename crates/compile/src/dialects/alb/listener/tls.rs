//! Certificates and trust stores. An ARN brings no key along, so each needs a Secret.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    CaBundle, Certificate, Consequence, HandshakeAuth, ObjectName, Reason, Settings, TlsSettings,
    field,
};

use crate::dialects::alb::tables::SslPolicy;
use crate::dialects::alb::tables::ingress::{CERTIFICATES, MUTUAL_AUTH, PORTS};
use crate::dialects::alb::tables::json::MutualAuth;
use crate::keys::{Key, List, Reader};
use crate::objects::Ingress;
use crate::report::{Finding, Report};
use crate::shared::{Context, Referrer, certificate_for, read_certificate};

/// AWS takes chains of four.
const MAX_INTERMEDIATES: usize = 3;

/// What a member asks of the clients of each port, or why it cannot. `None` is an explicit `off`.
pub(crate) type Demands = BTreeMap<u16, Result<Option<HandshakeAuth>, Reason>>;

/// The first certificate is the default.
pub(crate) fn settings(
    mut certificates: Vec<Arc<Certificate>>,
    policy: Option<SslPolicy>,
    base: &Settings,
) -> TlsSettings {
    let first = if certificates.is_empty() { None } else { Some(certificates.remove(0)) };
    TlsSettings {
        policy: policy.unwrap_or_default().0,
        default_certificate: first.or_else(|| base.tls.default_certificate.clone()),
        more_certificates: certificates,
        protocols: None,
        clients: None,
        refuses_unknown_names: false,
        caches_sessions: true,
        issues_tickets: true,
        session_lifetime: Duration::MAX,
        ticket_key: None,
        staples_ocsp: false,
    }
}

pub(crate) fn of_ingress(
    name: &ObjectName,
    ingress: &Ingress,
    has_tls: bool,
    reader: &Reader,
    context: &Context,
    report: &mut Report,
) -> Vec<Arc<Certificate>> {
    if !has_tls {
        if !ingress.tls.is_empty() && !reader.refuses() {
            let problem = "spec.tls opens no HTTPS port on an ALB";
            let fix = r#"Add an HTTPS port to this, as in [{"HTTP": 80}, {"HTTPS": 443}]"#;
            reader.warn(
                PORTS.0.name,
                Finding::new(Reason::InvalidAnnotation, problem, fix).so("only HTTP is served"),
            );
        }
        return Vec::new();
    }
    let own = Vec::from_iter(ingress.tls.iter().enumerate().map(|(entry, tls)| {
        let field = field!(spec.tls[entry].secretName);
        let secret = name.sibling(tls.secret.as_ref()?);
        read_certificate(Referrer::Confined(name), &secret, &field, context, report)
    }));
    for rule in &ingress.rules {
        certificate_for(&rule.host, ingress, &own, report);
    }
    let has_secret = ingress.tls.iter().any(|tls| tls.secret.is_some());
    by_arn(&CERTIFICATES, has_secret, reader, context, report)
        .into_iter()
        .chain(own.into_iter().flatten())
        .collect()
}

/// With `has_others`, an ARN that has no Secret is not missed.
pub(crate) fn by_arn(
    key: &Key<List>,
    has_others: bool,
    reader: &Reader,
    context: &Context,
    report: &mut Report,
) -> Vec<Arc<Certificate>> {
    let field = reader.field(key.0.name);
    let arns = reader.get(key).into_iter().flat_map(|list| list.0);
    let certificates = arns.filter_map(|arn| {
        let alias = context.options.certificate_arn.iter().find(|alias| alias.alias == arn);
        if alias.is_none() && !has_others {
            let problem = format!("no Secret stands for {arn}, so clients get another certificate");
            let fix = format!("Start narthex with --certificate-arn={arn}=NAMESPACE/SECRET");
            let finding = Finding::new(Reason::CertificateUnusable, problem, fix);
            report.add(&field, finding.with_consequence(Consequence::Differs));
        }
        read_certificate(Referrer::Operator, &alias?.secret, &field, context, report)
    });
    certificates.collect()
}

pub(crate) fn mutual(
    name: &ObjectName,
    ports: &BTreeMap<u16, bool>,
    reader: &Reader,
    context: &Context,
) -> Demands {
    let mut demands = Demands::new();
    for entry in reader.get(&MUTUAL_AUTH).into_iter().flat_map(|given| given.0) {
        let is_https = ports.get(&entry.port) == Some(&true);
        let demand = demand(&entry, is_https, name, context).map_err(|finding| {
            let reason = finding.reason;
            reader.refuse(MUTUAL_AUTH.0.name, finding);
            reason
        });
        demands.insert(entry.port, demand);
    }
    demands
}

fn demand(
    entry: &MutualAuth,
    is_https: bool,
    owner: &ObjectName,
    context: &Context,
) -> Result<Option<HandshakeAuth>, Finding> {
    let invalid =
        |problem: String, fix: &str| Err(Finding::new(Reason::InvalidAnnotation, problem, fix));
    let authorities = match (entry.mode.as_str(), &entry.trust_store) {
        ("off", _) => return Ok(None),
        _ if !is_https => {
            return invalid(
                format!("{} is none of its HTTPS ports", entry.port),
                "Name one from listen-ports",
            );
        }
        ("passthrough", None) => None,
        ("verify", Some(store)) => Some(trust_store(store, owner, context)?),
        (mode, _) => {
            let fix = "Write verify with a trustStore. To let any client in, write off or passthrough without one";
            return invalid(format!("the mode {mode:?} is not valid here"), fix);
        }
    };
    Ok(Some(HandshakeAuth {
        authorities,
        max_intermediates: MAX_INTERMEDIATES,
        ignores_expiry: entry.ignore_client_certificate_expiry,
        names_authorities: entry.advertise_trust_store_ca_names.as_deref() == Some("on"),
    }))
}

/// Unless the operator names another, it is the Secret with the store's name beside the Ingress.
fn trust_store(
    store_name: &str,
    owner: &ObjectName,
    context: &Context,
) -> Result<Arc<CaBundle>, Finding> {
    let alias = context.options.trust_store.iter().find(|alias| alias.alias == store_name);
    let bare = store_name.split_once(":truststore/").and_then(|(_, rest)| rest.split('/').next());
    let (by, name) = match alias {
        Some(alias) => (Referrer::Operator, alias.secret.clone()),
        None => (Referrer::Confined(owner), owner.sibling(bare.unwrap_or(store_name))),
    };
    let fix = format!(
        "Put the authorities in ca.crt of Secret {name}, or name another by --trust-store={store_name}=NAMESPACE/SECRET"
    );
    let Ok(secret) = context.secret(by, &name) else {
        return Err(Finding::new(
            Reason::SecretNotFound,
            format!("there is no Secret {name} for the trust store"),
            fix,
        ));
    };
    let problem = format!("Secret {name} has no valid ca.crt, or a ca.crl that is not valid");
    secret
        .authorities
        .clone()
        .ok_or_else(|| Finding::new(Reason::CertificateUnusable, problem, fix))
}
