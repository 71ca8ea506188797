//! One listener of a Gateway or a ListenerSet, apart from its neighbours.

use std::collections::BTreeSet;
use std::sync::Arc;

use narthex_model::{
    Certificate, Diagnosis, FieldPath, HandshakeAuth, ObjectKind, ObjectRef, Reason, Subject, field,
};

use super::{Address, AllowedNamespaces};
use crate::dialects::gateway::certificates::{MAX_INTERMEDIATES, authorities, certificate};
use crate::dialects::gateway::fault::Fault;
use crate::objects::gateway::{ClientValidation, FrontendTls, ListenerSpec};
use crate::report::Finding;
use crate::shared::Context;

/// With this option a listener needs no certificate of its own.
const DEFAULT_CERTIFICATE: &str = "narthex.io/default-certificate";
const NOT_SERVED: &str = "this listener is not served";
/// The CRDs' limit, which files are not held to.
const MAX_LISTENERS: usize = 64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ListenerId {
    pub(crate) parent: ObjectRef,
    pub(crate) name: Arc<str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Http,
    Https,
    Tls { decrypts: bool },
    Tcp,
    Udp,
}

pub(crate) struct Listener {
    pub(crate) id: ListenerId,
    pub(crate) field: FieldPath,
    /// Empty if it takes every name.
    pub(crate) hostname: Arc<str>,
    pub(crate) port: u16,
    /// `None` if narthex does not speak it.
    pub(crate) protocol: Option<Protocol>,
    pub(crate) kinds: Vec<&'static ObjectKind>,
    pub(crate) namespaces: AllowedNamespaces,
    pub(crate) certificates: Vec<Arc<Certificate>>,
    pub(crate) clients: Option<HandshakeAuth>,
    /// Why it is not accepted.
    pub(crate) refusal: Option<Fault>,
    /// The references that lead nowhere.
    pub(crate) unresolved: Vec<Fault>,
    /// It has all that it needs to take a connection.
    pub(crate) is_usable: bool,
}

pub(super) struct ListenerReader<'a> {
    pub(super) owner: &'a ObjectRef,
    pub(super) gateway: &'a ObjectRef,
    pub(super) tls: &'a FrontendTls,
    pub(super) address: &'a Address,
    pub(super) context: &'a Context<'a>,
}

impl ListenerReader<'_> {
    pub(super) fn read_all(
        &self,
        specs: &[ListenerSpec],
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Vec<Listener> {
        let mut listeners = Vec::with_capacity(specs.len().min(MAX_LISTENERS));
        let mut names = BTreeSet::new();
        for (index, spec) in specs.iter().enumerate() {
            let field = field!(spec.listeners[index]);
            let mut leave_out = |problem: String, fix: &str| {
                let finding = Finding::new(Reason::InvalidGateway, problem, fix);
                diagnoses.push(
                    finding.refusing(true).about(&Subject::Object(self.owner.clone()), &field),
                );
            };
            if index == MAX_LISTENERS {
                let problem = format!(
                    "narthex takes {MAX_LISTENERS} listeners, so none from here on is served"
                );
                leave_out(problem, "Move them to a ListenerSet");
                break;
            }
            // Routes attach by name, so it would serve those that only its namesake allows.
            if !names.insert(&spec.name) {
                let problem = format!("an earlier listener has its name, so {NOT_SERVED}");
                leave_out(problem, "Give it another");
                continue;
            }
            listeners.push(self.read(spec, field, diagnoses));
        }
        listeners
    }

    fn read(
        &self,
        spec: &ListenerSpec,
        field: FieldPath,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Listener {
        let protocol = Protocol::of(spec);
        let has_hostname = !matches!(protocol, Some(Protocol::Tcp | Protocol::Udp));
        let mut listener = Listener {
            id: ListenerId { parent: self.owner.clone(), name: spec.name.as_str().into() },
            hostname: if has_hostname {
                spec.hostname.to_ascii_lowercase().into()
            } else {
                "".into()
            },
            port: spec.port,
            protocol,
            kinds: Vec::new(),
            namespaces: AllowedNamespaces::of(
                &spec.allowed_routes.namespaces,
                "Same",
                &self.owner.name,
            ),
            certificates: Vec::new(),
            clients: None,
            refusal: self.refusal(spec, protocol, &field).map(|fault| fault.so_refuses(NOT_SERVED)),
            unresolved: Vec::new(),
            is_usable: true,
            field,
        };
        listener.read_kinds(spec);
        if matches!(protocol, Some(Protocol::Https | Protocol::Tls { decrypts: true })) {
            self.read_certificates(spec, &mut listener, diagnoses);
        }
        diagnoses.extend(
            listener
                .refusal
                .iter()
                .chain(&listener.unresolved)
                .map(|fault| fault.about(self.owner)),
        );
        if protocol == Some(Protocol::Https) {
            self.read_clients(&mut listener, diagnoses);
        }
        listener.is_usable &= listener.refusal.is_none();
        listener
    }

    fn refusal(
        &self,
        spec: &ListenerSpec,
        protocol: Option<Protocol>,
        field: &FieldPath,
    ) -> Option<Fault> {
        let options = self.context.options;
        let invalid = |reason, name, problem: String, fix: &str| {
            Some(Fault::new(
                reason,
                field.child(name),
                Finding::new(Reason::InvalidGateway, problem, fix),
            ))
        };
        let Some(protocol) = protocol else {
            let problem = format!("narthex does not speak {:?}", spec.protocol);
            return invalid(
                "UnsupportedProtocol",
                "protocol",
                problem,
                "Write HTTP, HTTPS, TLS, TCP or UDP",
            );
        };
        if let Some(mode) = spec.tls.mode.as_deref().filter(|mode| !protocol.has_mode(mode)) {
            let problem = format!("{} has no mode {mode:?}", spec.protocol);
            return invalid(
                "UnsupportedValue",
                "tls",
                problem,
                "Write Terminate, or for the protocol TLS, Passthrough",
            );
        }
        let is_own_port = match protocol {
            Protocol::Http => [80, options.http_port].contains(&spec.port),
            Protocol::Https | Protocol::Tls { .. } => {
                [443, options.https_port].contains(&spec.port)
            }
            Protocol::Tcp | Protocol::Udp => false,
        };
        if *self.address == Address::Shared && !is_own_port {
            let problem =
                format!("the shared address has no port {} for {}", spec.port, spec.protocol);
            let fix = "Use HTTP on 80, HTTPS or TLS on 443, or a GatewayClass that does not share the address";
            return Some(Fault::new(
                "PortUnavailable",
                field.child("port"),
                Finding::new(Reason::PortUnavailable, problem, fix),
            ));
        }
        if spec.port == 0 {
            return invalid("PortUnavailable", "port", "it has no port".into(), "Give it one");
        }
        None
    }

    fn read_certificates(
        &self,
        spec: &ListenerSpec,
        listener: &mut Listener,
        diagnoses: &mut Vec<Diagnosis>,
    ) {
        const REASON: &str = "InvalidCertificateRef";
        let tls = listener.field.child("tls");
        let mut faults = Vec::new();
        for (index, reference) in spec.tls.certificate_refs.iter().enumerate() {
            let field = tls.child("certificateRefs").index(index);
            match certificate(self.owner, reference, &field, self.context, diagnoses) {
                Ok(certificate) => listener.certificates.push(certificate),
                Err(finding) => faults.push(Fault::of_reference(REASON, field, finding)),
            }
        }
        let takes_default =
            spec.tls.options.get(DEFAULT_CERTIFICATE).is_some_and(|value| value == "true");
        if spec.tls.certificate_refs.is_empty() && !takes_default {
            let fix = format!(
                "Name a Secret in certificateRefs, or set the option {DEFAULT_CERTIFICATE}: \"true\""
            );
            faults.push(Fault::new(
                REASON,
                tls.clone(),
                Finding::new(Reason::CertificateUnusable, "it has no certificate", fix),
            ));
        }
        for key in spec.tls.options.keys().filter(|key| *key != DEFAULT_CERTIFICATE) {
            let finding =
                Finding::new(Reason::InvalidGateway, "narthex has no such option", "Remove it");
            diagnoses.push(
                Fault::new(REASON, tls.child("options").key(key), finding)
                    .so("it has no effect")
                    .about(self.owner),
            );
        }
        listener.is_usable = takes_default || !listener.certificates.is_empty();
        listener.unresolved.extend(faults.into_iter().map(|fault| {
            if !listener.is_usable {
                fault.so_refuses(NOT_SERVED)
            } else if listener.certificates.is_empty() {
                fault.so("the default certificate is served")
            } else {
                fault.so("only the other certificates are served")
            }
        }));
    }

    /// The demand is the Gateway's, also for a ListenerSet, so its faults are diagnosed there.
    fn read_clients(&self, listener: &mut Listener, diagnoses: &mut Vec<Diagnosis>) {
        let of_port =
            self.tls.per_port.iter().enumerate().find(|(_, entry)| entry.port == listener.port);
        let (tls, field) = match of_port {
            Some((index, entry)) => (
                &entry.tls,
                field!(spec.tls.frontend.perPort[index].tls.validation.caCertificateRefs),
            ),
            None => {
                (&self.tls.default, field!(spec.tls.frontend.default.validation.caCertificateRefs))
            }
        };
        let Some(validation) = &tls.validation else { return };
        let found = authorities(
            self.gateway,
            &validation.ca_certificate_refs,
            &field,
            "InvalidCACertificateKind",
            self.context,
        );
        let faults = found.faults.into_iter().map(|fault| match found.bundle {
            Some(_) => fault.so("only the other authorities are trusted"),
            None => fault.so_refuses(&format!("HTTPS on port {} is not served", listener.port)),
        });
        let faults = Vec::from_iter(faults);
        diagnoses.extend(faults.iter().map(|fault| fault.about(self.gateway)));
        listener.unresolved.extend(faults);
        if found.bundle.is_none() {
            let finding = Finding::new(
                Reason::CertificateUnusable,
                "no authority for clients is valid",
                "Mend what ResolvedRefs names",
            );
            listener
                .refusal
                .get_or_insert(Fault::new("NoValidCACertificate", field, finding).so(NOT_SERVED));
        }
        listener.clients = Some(HandshakeAuth {
            authorities: if is_insecure(validation) { None } else { found.bundle },
            max_intermediates: MAX_INTERMEDIATES,
            ignores_expiry: false,
            names_authorities: true,
        });
    }
}

pub(super) fn has_insecure_port(tls: &FrontendTls) -> bool {
    let ports = tls.per_port.iter().map(|entry| &entry.tls).chain([&tls.default]);
    ports.flat_map(|port| &port.validation).any(is_insecure)
}

fn is_insecure(validation: &ClientValidation) -> bool {
    validation.mode.as_deref() == Some("AllowInsecureFallback")
}

impl Listener {
    /// All that a route depends on.
    pub(super) fn terms(&self) -> impl PartialEq {
        (&self.id, &self.hostname, self.port, self.protocol, &self.kinds, &self.namespaces)
    }

    fn read_kinds(&mut self, spec: &ListenerSpec) {
        let Some(protocol) = self.protocol else { return };
        let possible = protocol.route_kinds();
        if spec.allowed_routes.kinds.is_empty() {
            self.kinds = possible.to_vec();
        }
        for (index, named) in spec.allowed_routes.kinds.iter().enumerate() {
            match possible.iter().find(|kind| named.is(kind, ObjectKind::GATEWAY)) {
                Some(kind) if self.kinds.contains(kind) => {}
                Some(kind) => self.kinds.push(kind),
                None => {
                    let problem = format!(
                        "a listener for {} takes no {}",
                        spec.protocol,
                        named.kind_text(ObjectKind::GATEWAY)
                    );
                    let names = Vec::from_iter(possible.iter().map(|kind| kind.kind)).join(" or ");
                    let finding =
                        Finding::new(Reason::InvalidGateway, problem, format!("Name {names}"));
                    let field = self.field.child("allowedRoutes").child("kinds").index(index);
                    self.unresolved.push(Fault::new("InvalidRouteKinds", field, finding));
                }
            }
        }
    }
}

impl Protocol {
    fn of(spec: &ListenerSpec) -> Option<Self> {
        match spec.protocol.as_str() {
            "HTTP" => Some(Self::Http),
            "HTTPS" => Some(Self::Https),
            "TLS" => Some(Self::Tls { decrypts: spec.tls.mode.as_deref() != Some("Passthrough") }),
            "TCP" => Some(Self::Tcp),
            "UDP" => Some(Self::Udp),
            _ => None,
        }
    }

    pub(crate) fn is_tls(self) -> bool {
        matches!(self, Self::Https | Self::Tls { .. })
    }

    fn has_mode(self, mode: &str) -> bool {
        mode == "Terminate" || (mode == "Passthrough" && matches!(self, Self::Tls { .. }))
    }

    fn route_kinds(self) -> &'static [&'static ObjectKind] {
        match self {
            Self::Http | Self::Https => &[ObjectKind::HTTP_ROUTE, ObjectKind::GRPC_ROUTE],
            Self::Tls { .. } => &[ObjectKind::TLS_ROUTE],
            Self::Tcp => &[ObjectKind::TCP_ROUTE],
            Self::Udp => &[ObjectKind::UDP_ROUTE],
        }
    }
}
