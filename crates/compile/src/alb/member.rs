//! What one Ingress asks of its group.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use narthex_model::{Certificate, Diagnosis, HandshakeAuth, ObjectName, Reason, Subject};

use super::listener::tls;
use super::placement::{ADDRESS_OF, Claim, Key};
use super::rules::{Builder, Entry, equivalent_of_rewrite_target};
use super::tables::ingress::{
    ATTRIBUTES, CERTIFICATES, CREATES_CERTIFICATE, GROUP, INBOUND, LISTENER_ATTRIBUTES, ORDER,
    PORTS, SCHEME, SSL_POLICY, SSL_REDIRECT, TABLE,
};
use super::tables::{Scheme, SslPolicy, attributes};
use super::targets::TargetGroup;
use super::{class, listener};
use crate::incremental::Input;
use crate::ingress::Context;
use crate::keys::{Networks, Notes, Reader, Source};
use crate::objects::Ingress;
use crate::report::{Finding, REFUSAL, Report};

const CHALLENGES: &str = "/.well-known/acme-challenge/";

pub(crate) struct Member {
    pub(super) name: ObjectName,
    pub(super) created: i64,
    pub(super) fingerprint: Input,
    pub(super) key: Key,
    pub(super) order: i32,
    /// It answers cert-manager's challenges, and nothing else.
    pub(super) is_solver: bool,
    pub(super) hosts: Vec<String>,
    pub(super) claim: Option<Claim>,
    pub(super) scheme: Option<Scheme>,
    pub(super) ssl_redirect: Option<u16>,
    pub(super) attributes: BTreeMap<String, String>,
    pub(super) ports: BTreeMap<u16, PortWish>,
    pub(super) certificates: Vec<Arc<Certificate>>,
    pub(super) entries: Vec<Entry>,
    pub(super) default: Option<Entry>,
    pub(super) targets: Vec<TargetGroup>,
}

/// What is unset is left to the other members.
pub(super) struct PortWish {
    pub(super) tls: bool,
    pub(super) clients: Option<Networks>,
    pub(super) policy: Option<SslPolicy>,
    /// The inner `None` is an explicit `off`.
    pub(super) mutual: Option<Option<HandshakeAuth>>,
    pub(super) attributes: BTreeMap<String, String>,
}

/// The outer `None` is an Ingress that is no ALB's, and the inner, one that its class turns away.
pub(super) fn member(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Option<Member>> {
    let report = &mut Report::new(Subject::Ingress(name.clone()), diagnoses);
    let parameters = match class::parameters(name, ingress, context)? {
        Ok(parameters) => parameters,
        Err(finding) => {
            report.add("spec.ingressClassName", finding.so("this Ingress is not served"));
            return Some(None);
        }
    };
    let notes = Notes::default();
    let sources =
        parameters.into_iter().chain([Source::annotations(&ingress.annotations, TABLE.prefix, "")]);
    let reader = &Reader::new(sources.map(Rc::new).collect(), &notes, REFUSAL);
    let options = context.options;
    reader
        .audit(&TABLE, |key| (!options.exempts(key, Some(name))).then(|| format!("{key}@{name}")));
    report_nginx_annotations(ingress, context, report);

    let mut paths = ingress.rules.iter().flat_map(|rule| &rule.paths);
    let hosts = ingress
        .rules
        .iter()
        .map(|rule| &rule.host)
        .chain(ingress.tls.iter().flat_map(|tls| &tls.hosts));
    let ports = ports(name, reader, context);
    let has_tls = ports.values().any(|port| port.tls);
    let mut member = Member {
        name: name.clone(),
        created: ingress.created,
        fingerprint: ingress.fingerprint(name),
        key: reader
            .get(&GROUP)
            .map_or_else(|| Key::Ingress(name.clone()), |group| Key::Group(group.0)),
        order: reader.get(&ORDER).map_or(0, |order| order.0),
        is_solver: ingress.is_solver
            && ingress.default_backend.is_none()
            && paths.all(|path| path.path.starts_with(CHALLENGES)),
        hosts: hosts.filter(|host| !host.is_empty()).cloned().collect(),
        claim: Claim::new(ingress.address, ingress.annotation(ADDRESS_OF)),
        scheme: reader.given(&SCHEME),
        ssl_redirect: reader.get(&SSL_REDIRECT),
        attributes: listener::checked(
            reader.attributes(&[(&ATTRIBUTES, "")], &attributes::BALANCER),
            &attributes::BALANCER,
        ),
        ports,
        certificates: tls::of_ingress(name, ingress, has_tls, reader, context, report),
        entries: Vec::new(),
        default: None,
        targets: Vec::new(),
    };
    // Last, as all that is wrong above makes these refuse.
    let mut builder = Builder {
        name,
        fingerprint: member.fingerprint,
        reader,
        context,
        is_solver: member.is_solver,
        targets: Vec::new(),
    };
    (member.entries, member.default) = (builder.entries(ingress), builder.default_entry(ingress));
    member.targets = builder.targets;
    report.extend(notes.take());
    Some(Some(member))
}

fn ports(name: &ObjectName, reader: &Reader, context: &Context) -> BTreeMap<u16, PortWish> {
    let names_certificate = reader.has(&CERTIFICATES, "") || reader.is_on(&CREATES_CERTIFICATE);
    let usual = if names_certificate { (443, true) } else { (80, false) };
    let ports = reader.get(&PORTS).map_or([usual].into(), |ports| ports.0);
    let mut mutual = tls::mutual(name, &ports, reader, context);
    let (clients, policy) =
        (reader.get(&INBOUND).filter(|ranges| !ranges.0.is_empty()), reader.get(&SSL_POLICY));
    let label = |port: u16, tls: bool| format!("{}-{port}", if tls { "HTTPS" } else { "HTTP" });
    listener::report_strays(
        reader,
        &LISTENER_ATTRIBUTES,
        &Vec::from_iter(ports.iter().map(|(&port, &tls)| label(port, tls))),
    );
    let wish = |(port, tls): (u16, bool)| {
        let given =
            reader.attributes(&[(&LISTENER_ATTRIBUTES, &label(port, tls))], &attributes::LISTENER);
        let (clients, policy) = (clients.clone(), policy.clone().filter(|_| tls));
        let attributes = listener::checked(given, &attributes::LISTENER);
        (port, PortWish { tls, clients, policy, mutual: mutual.remove(&port), attributes })
    };
    ports.into_iter().map(wish).collect()
}

fn report_nginx_annotations(ingress: &Ingress, context: &Context, report: &mut Report) {
    let prefix = context.options.annotation("");
    for (name, value) in &ingress.annotations {
        let fix = match name.strip_prefix(&prefix) {
            Some("rewrite-target") => {
                format!("Replace it with {}", equivalent_of_rewrite_target(value.trim(), ingress))
            }
            Some(_) => "Remove it, or give the Ingress an nginx class".to_owned(),
            None => continue,
        };
        let finding = Finding::new(
            Reason::UnsupportedAnnotation,
            "an ALB does not read ingress-nginx's annotations",
            fix,
        );
        report.add(format!("metadata.annotations[{name}]"), finding.so("it has no effect"));
    }
}
