//! What one Ingress asks of its group.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use narthex_model::{
    Certificate, Consequence, Diagnosis, FieldPath, HandshakeAuth, ObjectName, Reason, Subject,
    field,
};

use super::class::Class;
use super::listener::tls::{self, Demands};
use super::placement::{Claim, Key, recorded_group};
use super::restrictions::{self, Scope, Unapplied};
use super::rules::{Builder, CHALLENGES, Entry, equivalent_of_rewrite_target};
use super::tables::ingress::{
    ATTRIBUTES, CERTIFICATES, CREATES_CERTIFICATE, GROUP, INBOUND, LISTENER_ATTRIBUTES, ORDER,
    PORTS, SCHEME, SSL_POLICY, SSL_REDIRECT, TABLE,
};
use super::tables::{Scheme, SslPolicy, attributes};
use super::targets::TargetGroup;
use super::{class, listener};
use crate::incremental::Input;
use crate::keys::{Networks, Notes, Reader, Source};
use crate::objects::{ADDRESS_OF, Ingress};
use crate::report::{Finding, REFUSAL, Report};
use crate::shared::{Context, misplaced_sign_in};

/// The annotations that say where an Ingress's rules stand.
const PLACING: [&str; 3] = ["group.name", "group.order", "listen-ports"];

/// What becomes of an ALB's Ingress.
pub(crate) enum Membership {
    Member(Box<Member>),
    /// Its class turns it away.
    Excluded,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Serve,
    /// Its annotations could not be read, so whatever they may restrict refuses.
    Refuse,
}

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
    pub(super) ports: BTreeMap<u16, PortSpec>,
    pub(super) unapplied: Vec<Unapplied>,
    pub(super) certificates: Vec<Arc<Certificate>>,
    /// By a Secret or an ARN, whether or not that can be served.
    pub(super) names_certificate: bool,
    pub(super) entries: Vec<Entry>,
    pub(super) default: Option<Entry>,
    pub(super) targets: Vec<TargetGroup>,
}

/// What is unset is left to the other members.
pub(super) struct PortSpec {
    pub(super) tls: bool,
    pub(super) clients: Option<Networks>,
    pub(super) policy: Option<SslPolicy>,
    /// The inner `None` is an explicit `off`.
    pub(super) mutual: Option<Option<HandshakeAuth>>,
    pub(super) attributes: BTreeMap<String, String>,
}

/// `None` if the Ingress is no ALB's.
pub(super) fn membership(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Membership> {
    read(name, ingress, Mode::Serve, context, diagnoses)
}

/// The same from the bare rules, each of which answers 503.
pub(super) fn refusal(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
) -> Option<Membership> {
    let bare = ingress.with_only(&PLACING.map(|key| format!("{}{key}", TABLE.prefix)));
    read(name, &bare, Mode::Refuse, context, &mut Vec::new())
}

fn read(
    name: &ObjectName,
    ingress: &Ingress,
    mode: Mode,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Membership> {
    let report = &mut Report::new(Subject::ingress(name.clone()), diagnoses);
    let mut stranded = None;
    let parameters = match class::of_ingress(name, ingress, context)? {
        Class::Found(parameters) => parameters,
        Class::Excludes(finding) => return Some(turned_away(finding, report)),
        // It stays where its status says that it is. Leaving would cost it its address, and would
        // take its restrictions off the other members.
        Class::Missing(missing) => match recorded_group(name, ingress, context) {
            Some(recorded) => {
                stranded = Some((missing, recorded));
                None
            }
            None if missing.is_parameters => return Some(turned_away(missing.finding, report)),
            None => return None,
        },
    };
    let notes = Notes::default();
    let sources = parameters.into_iter().chain([Source::annotations(
        &ingress.annotations,
        TABLE.prefix,
        FieldPath::default(),
    )]);
    let reader = &Reader::new(sources.map(Rc::new).collect(), &notes, REFUSAL);
    let unenforced = restrictions::audit(name, reader, context.options);
    report_nginx_annotations(ingress, context, report);
    if let Some((field, finding)) = misplaced_sign_in(ingress) {
        reader.refuse_at(field, finding);
    }

    let mut paths = ingress.rules.iter().flat_map(|rule| &rule.paths);
    let hosts = ingress
        .rules
        .iter()
        .map(|rule| &rule.host)
        .chain(ingress.tls.iter().flat_map(|tls| &tls.hosts));
    let protocols = protocols(reader);
    let demands = tls::mutual(name, &protocols, reader, context);
    let unapplied = restrictions::unapplied(reader, unenforced, &protocols, &demands);
    let ports = port_specs(protocols, demands, reader);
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
        claim: Claim::new(ingress.ip_address(), ingress.annotation(ADDRESS_OF)),
        scheme: reader.given(&SCHEME),
        ssl_redirect: reader.get(&SSL_REDIRECT),
        attributes: listener::checked(
            reader.attributes(&[(&ATTRIBUTES, "")], &attributes::BALANCER),
            &attributes::BALANCER,
        ),
        ports,
        unapplied,
        certificates: tls::of_ingress(name, ingress, has_tls, reader, context, report),
        names_certificate: reader.get(&CERTIFICATES).is_some()
            || ingress.tls.iter().any(|tls| tls.secret.is_some()),
        entries: Vec::new(),
        default: None,
        targets: Vec::new(),
    };
    if let Some((missing, recorded)) = stranded {
        member.key = recorded.key;
        member.scheme = member.scheme.or(recorded.scheme);
        if missing.is_parameters {
            let what = "the parameters of its class".to_owned();
            let reason = missing.finding.reason;
            member.unapplied.push(Unapplied { what, reason, scope: Scope::Group });
        }
        reader.refuse_at(field!(spec.ingressClassName), missing.finding);
    }
    if mode == Mode::Refuse {
        let ports = member.ports.keys().copied().collect();
        let scope = restrictions::own_ports(reader, ports);
        let what = "its annotations".to_owned();
        member.unapplied.push(Unapplied { what, reason: Reason::InternalError, scope });
        let finding = Finding::new(Reason::InternalError, "its annotations cannot be read", "");
        reader.refuse_at(field!(metadata.annotations), finding);
    }
    // The rules come last, as all that is wrong above makes them refuse.
    let mut builder = Builder {
        name,
        fingerprint: member.fingerprint,
        reader,
        context,
        is_solver: member.is_solver,
        targets: Vec::new(),
    };
    member.entries = builder.entries(ingress);
    member.default = builder.default_entry(ingress);
    member.targets = builder.targets;
    report.extend(notes.take());
    Some(Membership::Member(Box::new(member)))
}

fn turned_away(finding: Finding, report: &mut Report) -> Membership {
    report.add(field!(spec.ingressClassName), finding.so("this Ingress is not served"));
    Membership::Excluded
}

/// Each port, and whether it is HTTPS.
fn protocols(reader: &Reader) -> BTreeMap<u16, bool> {
    let names_certificate = reader.has(&CERTIFICATES, "") || reader.is_on(&CREATES_CERTIFICATE);
    let usual = if names_certificate { (443, true) } else { (80, false) };
    reader.get(&PORTS).map_or([usual].into(), |ports| ports.0)
}

fn port_specs(
    ports: BTreeMap<u16, bool>,
    mut demands: Demands,
    reader: &Reader,
) -> BTreeMap<u16, PortSpec> {
    let clients = reader.get(&INBOUND).filter(|ranges| !ranges.0.is_empty());
    let policy = reader.get(&SSL_POLICY);
    let label = |port: u16, tls: bool| format!("{}-{port}", if tls { "HTTPS" } else { "HTTP" });
    listener::report_strays(
        reader,
        &LISTENER_ATTRIBUTES,
        &Vec::from_iter(ports.iter().map(|(&port, &tls)| label(port, tls))),
    );
    let port_spec = |(port, tls): (u16, bool)| {
        let given =
            reader.attributes(&[(&LISTENER_ATTRIBUTES, &label(port, tls))], &attributes::LISTENER);
        let clients = clients.clone();
        let policy = if tls { policy.clone() } else { None };
        let attributes = listener::checked(given, &attributes::LISTENER);
        let mutual = demands.remove(&port).and_then(Result::ok);
        (port, PortSpec { tls, clients, policy, mutual, attributes })
    };
    ports.into_iter().map(port_spec).collect()
}

fn report_nginx_annotations(ingress: &Ingress, context: &Context, report: &mut Report) {
    let prefix = context.options.annotation("");
    for (name, value) in &ingress.annotations {
        let fix = match name.strip_prefix(&prefix) {
            Some("rewrite-target") => {
                format!("Replace it with {}", equivalent_of_rewrite_target(value.trim(), ingress))
            }
            Some(_) => "Replace it with an ALB's annotation, or remove it. An nginx class would \
                        read it, but has another address and skips the ALB's guards"
                .to_owned(),
            None => continue,
        };
        let finding = Finding::new(
            Reason::UnsupportedAnnotation,
            "an ALB does not read ingress-nginx's annotations",
            fix,
        );
        // The AWS controller skips them too.
        let finding = finding.so("it has no effect").with_consequence(Consequence::Warns);
        report.add(FieldPath::annotation(name), finding);
    }
}
