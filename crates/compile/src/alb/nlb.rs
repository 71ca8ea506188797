//! From a Service to a network load balancer.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    Certificate, Diagnosis, Listener, ObjectName, Origin, Outlet, ProxyVersion, Reason, Settings,
    Stream, StreamLimits, Subject, TlsSettings,
};

use super::listener::{self, tls};
use super::placement::{ADDRESS_OF, Balancer, Claim, Key};
use super::rules::{no_service, origin_of};
use super::tables::Scheme;
use super::tables::attributes::{self as attribute, TCP_IDLE_TIMEOUT};
use super::tables::service::*;
use super::targets::{Gate, TargetGroup};
use crate::ingress::{BackendRef, Context};
use crate::keys::{Networks, Notes, Reader, Source, Value};
use crate::objects::{Port, Service, ServicePort};
use crate::report::{Finding, Report};

const CLASS: &str = "service.k8s.aws/nlb";
const REFUSAL: &str = "every connection is closed";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const UDP_IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn is_claimed(service: &Service) -> bool {
    let given = |name: &str| service.annotation(&format!("{}{name}", TABLE.prefix));
    match service.exposure.as_ref().and_then(|exposure| exposure.class.as_deref()) {
        // The AWS controller's webhook would give narthex's own Services that class.
        _ if service.is_front => false,
        Some(class) => class == CLASS,
        None => matches!(
            (given(TYPE.0.name), given(TARGET_TYPE.0.name)),
            (Some("nlb-ip"), _) | (Some("external"), Some("ip" | "instance"))
        ),
    }
}

struct Builder<'a> {
    name: &'a ObjectName,
    service: &'a Service,
    reader: &'a Reader<'a>,
    context: &'a Context<'a>,
    diagnoses: &'a mut Vec<Diagnosis>,
    gates: Vec<Gate>,
}

pub(super) fn balancer(
    name: &ObjectName,
    service: &Service,
    context: &Context,
    base: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> (Balancer, Vec<Gate>) {
    let (notes, subject) = (Notes::default(), Subject::Service(name.clone()));
    // Other clouds have annotations under the same prefix.
    let mut annotations = service.annotations.to_vec();
    annotations.retain(|(key, _)| {
        ["aws-", "actions.", "load-balancer-"]
            .iter()
            .any(|start| key.starts_with(&format!("{}{start}", TABLE.prefix)))
    });
    let reader = &Reader::new(
        vec![Rc::new(Source::annotations(&annotations, TABLE.prefix, ""))],
        &notes,
        REFUSAL,
    );
    reader.audit(&TABLE, |key| {
        (!context.options.exempts(key, Some(name))).then(|| format!("{key}@{name}"))
    });
    let exposure = service.exposure.as_deref().cloned().unwrap_or_default();
    let is_public = reader
        .get(&SCHEME)
        .map_or(!reader.is_on(&INTERNAL), |scheme| scheme == Scheme::InternetFacing);
    let clients = match Networks::parse(&exposure.source_ranges.join(",")) {
        Ok(none) if none.0.is_empty() => reader.get(&SOURCE_RANGES),
        Ok(ranges) => Some(ranges),
        Err(why) => {
            let finding =
                Finding::new(Reason::InvalidAnnotation, why.unwrap_or_default(), "Mend it");
            reader.refuse_at("spec.loadBalancerSourceRanges".into(), finding);
            None
        }
    };
    let certificates = tls::by_arn(
        &CERTIFICATES,
        false,
        reader,
        context,
        &mut Report::new(subject.clone(), diagnoses),
    );

    let mut builder = Builder { name, service, reader, context, diagnoses, gates: Vec::new() };
    let mut listeners = builder.listeners(&certificates, base);
    let clients = if reader.refuses() {
        Some(Vec::new())
    } else {
        clients.map(|ranges| ranges.0).filter(|all| !all.is_empty())
    };
    listeners
        .iter_mut()
        .for_each(|(.., listener)| listener.clients = clients.as_deref().map(Arc::from));
    let gates = builder.gates;
    Report::new(subject.clone(), diagnoses).extend(notes.take());
    let address = exposure.addresses.iter().find_map(|address| address.parse().ok());
    let balancer = Balancer {
        key: Key::Service(name.clone()),
        created: exposure.created,
        is_public,
        owners: vec![subject],
        claims: Vec::from_iter(Claim::new(address, service.annotation(ADDRESS_OF))),
        listeners,
    };
    (balancer, gates)
}

impl Builder<'_> {
    fn listeners(
        &mut self,
        certificates: &[Arc<Certificate>],
        base: &Settings,
    ) -> Vec<(u16, bool, Listener)> {
        let (reader, ports) = (self.reader, &self.service.ports);
        let is_named = |port: &ServicePort, name: &String| {
            *name == port.name || *name == port.number.to_string()
        };
        let tls_ports = reader.get(&SSL_PORTS).map(|list| list.0);
        for unknown in
            tls_ports.iter().flatten().filter(|name| !ports.iter().any(|port| is_named(port, name)))
        {
            let fix = "List numbers or names from spec.ports, or remove it to mean all";
            reader.refuse(
                SSL_PORTS.0.name,
                Finding::new(
                    Reason::InvalidAnnotation,
                    format!("there is no port {unknown:?}"),
                    fix,
                ),
            );
        }
        let (mut listeners, mut labels) = (Vec::new(), Vec::new());
        for (index, port) in ports.iter().enumerate() {
            let Ok(number) = u16::try_from(port.number) else { continue };
            let twin = ports
                .iter()
                .position(|other| other.number == port.number && other.is_udp != port.is_udp);
            if twin.is_some_and(|twin| twin < index) && !reader.is_on(&TCP_AND_UDP) {
                let problem = format!(
                    "port {number} is both TCP and UDP, so only the first of the two is served"
                );
                reader.warn(
                    TCP_AND_UDP.0.name,
                    Finding::new(Reason::InvalidAnnotation, problem, "Set this to \"true\""),
                );
                continue;
            }
            let is_listed = tls_ports
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| is_named(port, name)));
            let is_tls = reader.has(&CERTIFICATES, "") && !port.is_udp && is_listed;
            let protocol = match (twin, port.is_udp, is_tls) {
                (Some(_), _, false) if reader.is_on(&TCP_AND_UDP) => "TCP_UDP",
                (_, true, _) => "UDP",
                (.., true) => "TLS",
                _ => "TCP",
            };
            let label = labels.push_mut(format!("{protocol}-{number}"));
            let tls = is_tls.then(|| self.tls(certificates, base));
            listeners.extend(
                self.listener(index, port, label, tls, base)
                    .map(|listener| (number, port.is_udp, listener)),
            );
        }
        listener::report_strays(reader, &LISTENER_ATTRIBUTES, &labels);
        listener::report_strays(reader, &ACTIONS, &labels);
        listeners
    }

    fn tls(&self, certificates: &[Arc<Certificate>], base: &Settings) -> TlsSettings {
        let protocols: &[&str] = match self.reader.get(&ALPN) {
            Some(Alpn::Http1Only) => &["http/1.1", "http/1.0"],
            Some(Alpn::Http2Only) => &["h2"],
            Some(Alpn::Http2Optional) => &["http/1.1", "http/1.0", "h2"],
            Some(Alpn::Http2Preferred) => &["h2", "http/1.1", "http/1.0"],
            Some(Alpn::None) | None => &[],
        };
        TlsSettings {
            protocols: Some(protocols),
            ..tls::settings(certificates.to_vec(), self.reader.get(&SSL_POLICY), base)
        }
    }

    fn listener(
        &mut self,
        index: usize,
        port: &ServicePort,
        label: &str,
        tls: Option<TlsSettings>,
        base: &Settings,
    ) -> Option<Listener> {
        let reader = self.reader;
        let attributes = reader.attributes(&[(&LISTENER_ATTRIBUTES, label)], &attribute::LISTENER);
        let encrypts =
            tls.is_some() && reader.get(&BACKEND_PROTOCOL).is_some_and(|word| word == "ssl");
        let stream = self
            .stream(index, port, label, encrypts)
            .map_err(|finding| reader.refuse(&format!("actions.{label}"), finding));
        let limits = StreamLimits {
            connect_timeout: CONNECT_TIMEOUT,
            idle_timeout: if port.is_udp {
                UDP_IDLE_TIMEOUT
            } else {
                attributes.get(&TCP_IDLE_TIMEOUT)?.0
            },
            attempts: Some(3),
            deadline: None,
            responses: 0,
        };
        let mut settings = Settings { stream: limits, ..listener::neutral(base) };
        let is_tls = tls.map(|tls| settings.tls = tls).is_some();
        Some(Listener {
            tls: is_tls,
            public_port: port.number.try_into().ok()?,
            stream: Some(Arc::new(
                stream.unwrap_or(Stream { outlets: Vec::new(), is_sticky: false }),
            )),
            settings: Some(Arc::new(settings)),
            ..Listener::default()
        })
    }

    fn stream(
        &mut self,
        index: usize,
        port: &ServicePort,
        label: &str,
        encrypts: bool,
    ) -> Result<Stream, Finding> {
        let own = BackendRef { service: self.name.clone(), port: Some(Port::Number(port.number)) };
        let own = self.outlet(own, port, format!("spec.ports[{index}]"), encrypts);
        let Some(action) = self.reader.named(&ACTIONS, label) else {
            return Ok(Stream { outlets: vec![own], is_sticky: false });
        };
        let invalid = |why: String| {
            Finding::new(Reason::InvalidAnnotation, why, "Mend that part of the JSON")
        };
        let config = action.0.forward_config.filter(|_| action.0.r#type == "forward");
        let config = config.ok_or_else(|| {
            invalid("an NLB's action needs the type forward and a forwardConfig".into())
        })?;
        let weight = |weight: Option<u16>| {
            let valid = weight.filter(|weight| *weight <= 999).map(u32::from);
            valid.ok_or_else(|| {
                invalid("baseServiceWeight and each weight must be from 0 to 999".into())
            })
        };
        let mut outlets = vec![Outlet { weight: weight(config.base_service_weight)?, ..own }];
        for share in &config.target_groups {
            let backend = share.backend(self.name).map_err(invalid)?.ok_or_else(no_service)?;
            let field = self.reader.field(&format!("actions.{label}"));
            let outlet = self.outlet(backend, port, field, encrypts && !share.decrypt);
            outlets.push(Outlet { weight: weight(share.weight)?, ..outlet });
        }
        Ok(Stream { outlets, is_sticky: config.target_group_stickiness_config.enabled })
    }

    fn outlet(
        &mut self,
        backend: BackendRef,
        port: &ServicePort,
        field: String,
        tls: bool,
    ) -> Outlet {
        let (reader, context, number) = (self.reader, self.context, port.number.to_string());
        let attributes = &reader.attributes(
            &[(&PORT_ATTRIBUTES, &number), (&TARGET_ATTRIBUTES, "")],
            &attribute::TARGETS,
        );
        let sends_header = match (reader.get(&PROXY), reader.get(&PROXY_PORTS)) {
            (Some(EveryPort::All), _) => true,
            (None, Some(listed)) => listed.0.contains(&number),
            (None, None) => attributes.is_on(&attribute::PROXY),
        };
        let origin = origin_of(&backend, &Origin::default());
        let service = context.store.services.get(&backend.service, context.reads).map(Box::as_ref);
        let group =
            TargetGroup::plain((Subject::Service(self.name.clone()), field), backend, port.is_udp);
        let group = group.for_nlb(reader, attributes, service, sends_header);
        self.gates.extend(group.as_ref().and_then(|group| group.gate(context)));
        let backend = group.and_then(|group| group.backend(context, self.diagnoses));
        Outlet {
            weight: 1,
            origin,
            backend,
            proxy_header: sends_header.then_some(ProxyVersion::V2),
            tls,
        }
    }
}
