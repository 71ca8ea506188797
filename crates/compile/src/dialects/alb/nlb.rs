//! From a Service to a network load balancer.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    Certificate, Diagnosis, FieldPath, Listener, ListenerOwner, ObjectName, Origin, ProxyVersion,
    Reason, Settings, Stream, StreamLimits, StreamTarget, Subject, TlsSettings, field,
};

use super::listener::tls;
use super::nlb_ports::{
    ListenerPort, listener_ports, own_annotations, sends_proxy_header, source_ranges,
};
use super::placement::{Balancer, Claim, Key};
use super::rules::{no_service, origin_of};
use super::tables::Scheme;
use super::tables::attributes::{self as attribute, TCP_IDLE_TIMEOUT};
use super::tables::service::*;
use super::targets::TargetGroup;
use crate::keys::{Notes, Reader, Source};
use crate::objects::{ADDRESS_OF, Port, Service, ServicePort};
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, Context, ReadinessGate};

pub(super) const CLASS: &str = "service.k8s.aws/nlb";
const REFUSAL: &str = "every connection is closed";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const UDP_IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn is_claimed(service: &Service) -> bool {
    is_of_class(service, CLASS)
}

pub(super) fn is_of_class(service: &Service, own: &str) -> bool {
    let given = |name: &str| service.annotation(&format!("{}{name}", TABLE.prefix));
    match service.exposure.as_ref().and_then(|exposure| exposure.class.as_deref()) {
        // The AWS controller's webhook would give narthex's own Services that class.
        _ if service.is_lb_service => false,
        Some(class) => class == own,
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
    gates: Vec<ReadinessGate>,
}

pub(super) fn balancer(
    name: &ObjectName,
    service: &Service,
    context: &Context,
    base: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> (Balancer, Vec<ReadinessGate>) {
    let notes = Notes::default();
    let subject = Subject::service(name.clone());
    let reader = &Reader::new(
        vec![Rc::new(Source::annotations(
            &own_annotations(service),
            TABLE.prefix,
            FieldPath::default(),
        ))],
        &notes,
        REFUSAL,
    );
    reader.audit(&TABLE, |key| {
        if context.options.exempts(key, Some(name)) { None } else { Some(format!("{key}@{name}")) }
    });
    let exposure = service.exposure.as_deref().cloned().unwrap_or_default();
    let is_public = reader
        .get(&SCHEME)
        .map_or(!reader.is_on(&INTERNAL), |scheme| scheme == Scheme::InternetFacing);
    let clients = source_ranges(service, reader);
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
    for (.., listener) in &mut listeners {
        listener.clients = clients.as_deref().map(Arc::from);
    }
    let gates = builder.gates;
    Report::new(subject.clone(), diagnoses).extend(notes.take());
    let balancer = Balancer {
        key: Key::Service(name.clone()),
        created: exposure.created,
        is_public,
        owners: vec![subject],
        claims: Vec::from_iter(Claim::new(service.ip_address(), service.annotation(ADDRESS_OF))),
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
        let mut listeners = Vec::new();
        for ListenerPort { index, port, number, label, is_tls } in
            listener_ports(self.service, self.reader)
        {
            let tls = if is_tls { Some(self.tls(certificates, base)) } else { None };
            let listener = self.listener(index, port, &label, tls, base);
            listeners.extend(listener.map(|listener| (number, port.is_udp, listener)));
        }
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
        let mut settings = Settings { stream: limits, ..base.clone() };
        let is_tls = tls.is_some();
        if let Some(tls) = tls {
            settings.tls = tls;
        }
        Some(Listener {
            owner: ListenerOwner::LoadBalancer,
            tls: is_tls,
            public_port: port.number.try_into().ok()?,
            stream: Some(Arc::new(stream.unwrap_or(Stream {
                targets: Vec::new(),
                is_sticky: false,
                settings: None,
            }))),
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
        let own = self.stream_target(own, port, field!(spec.ports[index]), encrypts);
        let Some(action) = self.reader.named(&ACTIONS, label) else {
            return Ok(Stream { targets: vec![own], is_sticky: false, settings: None });
        };
        let invalid = |why: String| {
            Finding::new(Reason::InvalidAnnotation, why, "Mend that part of the JSON")
        };
        let config = if action.0.r#type == "forward" { action.0.forward_config } else { None };
        let config = config.ok_or_else(|| {
            invalid("an NLB's action needs the type forward and a forwardConfig".into())
        })?;
        let weight = |weight: Option<u16>| {
            let valid = weight.filter(|weight| *weight <= 999).map(u32::from);
            valid.ok_or_else(|| {
                invalid("baseServiceWeight and each weight must be from 0 to 999".into())
            })
        };
        let mut targets = vec![StreamTarget { weight: weight(config.base_service_weight)?, ..own }];
        for share in &config.target_groups {
            let backend = share.backend(self.name).map_err(invalid)?.ok_or_else(no_service)?;
            let field = self.reader.field(&format!("actions.{label}"));
            let stream_target =
                self.stream_target(backend, port, field, encrypts && !share.decrypt);
            targets.push(StreamTarget { weight: weight(share.weight)?, ..stream_target });
        }
        Ok(Stream {
            targets,
            is_sticky: config.target_group_stickiness_config.enabled,
            settings: None,
        })
    }

    fn stream_target(
        &mut self,
        backend: BackendRef,
        port: &ServicePort,
        field: FieldPath,
        tls: bool,
    ) -> StreamTarget {
        let reader = self.reader;
        let context = self.context;
        let number = port.number.to_string();
        let attributes = &reader.attributes(
            &[(&PORT_ATTRIBUTES, &number), (&TARGET_ATTRIBUTES, "")],
            &attribute::TARGETS,
        );
        let sends_header = sends_proxy_header(reader, attributes, &number);
        let origin = origin_of(&backend, &Origin::default());
        let service = context.store.services.get(&backend.service, context.reads).map(Box::as_ref);
        let group =
            TargetGroup::plain((Subject::service(self.name.clone()), field), backend, port.is_udp);
        let group = group.for_nlb(reader, attributes, service, sends_header);
        self.gates.extend(group.as_ref().and_then(|group| group.gate(context)));
        let backend = group.and_then(|group| group.backend(context, self.diagnoses));
        StreamTarget {
            tls_demands: None,
            weight: 1,
            origin,
            backend,
            proxy_header: if sends_header { Some(ProxyVersion::V2) } else { None },
            tls,
        }
    }
}
