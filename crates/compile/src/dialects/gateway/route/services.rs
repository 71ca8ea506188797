//! From a `backendRef` to a port of a Service, and to the way in which that is spoken to.

use std::sync::Arc;

use narthex_model::{BackendTls, FieldPath, ObjectKind, Origin, Reason};

use super::RouteCompiler;
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::tls_policy;
use crate::nginx_routes::route::label;
use crate::objects::Port;
use crate::objects::gateway::Reference;
use crate::report::Finding;
use crate::shared::{BackendRef, EndpointMode, Referrer, find_port, no_port, static_backends};

const NOT_FOUND: &str = "BackendNotFound";

/// A port of a Service that the route may use.
pub(super) struct ServicePort<'a> {
    pub(super) backend: BackendRef,
    pub(super) name: &'a str,
    pub(super) app_protocol: &'a str,
}

impl<'a> RouteCompiler<'a> {
    pub(super) fn service_port(
        &mut self,
        reference: &Reference,
        field: &FieldPath,
    ) -> Result<ServicePort<'a>, Fault> {
        let context = self.context;
        if !reference.is(ObjectKind::SERVICE, ObjectKind::SERVICE) {
            let problem =
                format!("a {} cannot be a backend", reference.kind_text(ObjectKind::SERVICE));
            let finding = Finding::new(Reason::UnsupportedBackend, problem, "Name a Service");
            return Err(Fault::new("InvalidKind", field.clone(), finding));
        }
        let name = reference.target(&self.route.name);
        let by = Referrer::Granted(self.route.kind, &self.route.name);
        let fault = |finding| Fault::of_reference(NOT_FOUND, field.clone(), finding);
        context.may_read(by, ObjectKind::SERVICE, &name).map_err(fault)?;
        self.found.services.push(name.clone());

        let backend = BackendRef { service: name.clone(), port: reference.port.map(Port::Number) };
        let service = context.store.services.get(&name, context.reads).map(Box::as_ref);
        let mode = if self.route.kind == ObjectKind::UDP_ROUTE {
            EndpointMode::UdpPods
        } else {
            EndpointMode::TcpPods
        };
        let port = service
            .zip(backend.port.as_ref())
            .and_then(|(service, port)| find_port(service, Some(port), mode));
        if let Some(port) = port {
            return Ok(ServicePort {
                backend,
                name: &port.name,
                app_protocol: port.app_protocol.as_deref().unwrap_or_default(),
            });
        }
        // An ExternalName Service need not declare its ports.
        let is_external = backend.port.is_some()
            && service.is_some_and(|service| service.external_name.is_some());
        if is_external || static_backends(&backend, service, context).is_some() {
            return Ok(ServicePort { backend, name: "", app_protocol: "" });
        }
        Err(fault(match service {
            Some(_) if backend.port.is_none() => Finding::new(
                Reason::ServicePortNotFound,
                "it names no port",
                "Give it a port of the Service",
            ),
            Some(service) => no_port(&backend, service),
            None => {
                let fix = by.fix_for_absent(
                    &name,
                    context.store.services.names_in(name.namespace(), context.reads),
                );
                Finding::new(Reason::ServiceNotFound, format!("there is no Service {name}"), fix)
            }
        }))
    }

    /// What a BackendTLSPolicy asks for this port, if one does.
    pub(super) fn tls_towards(
        &self,
        port: &ServicePort,
        field: &FieldPath,
    ) -> Result<Option<Arc<BackendTls>>, Fault> {
        let ciphers = &self.defaults.settings.proxy.tls.policy;
        match tls_policy::for_port(&port.backend.service, port.name, ciphers, self.context) {
            Ok(tls) => Ok(tls.map(|tls| {
                Arc::new(BackendTls { identity: self.variant.identity.clone(), ..tls })
            })),
            Err(policy) => {
                let problem = format!("BackendTLSPolicy {policy} cannot be applied");
                let finding =
                    Finding::new(Reason::InvalidPolicy, problem, "Mend what its status names");
                Err(Fault::new("UnsupportedProtocol", field.clone(), finding))
            }
        }
    }
}

impl ServicePort<'_> {
    /// The origin, with this as its backend.
    pub(super) fn behind(&self, origin: Origin) -> Origin {
        Origin {
            service: self.backend.service.name().into(),
            port: self.backend.port.as_ref().map(ToString::to_string).unwrap_or_default(),
            backend: label(&self.backend),
            ..origin
        }
    }
}
