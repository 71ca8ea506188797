//! From a Service's port to a target group.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_model::{HealthCheck, Probe, Reason};

use super::{Check, Form, Pairs, TargetGroup};
use crate::dialects::alb::tables::TargetType;
use crate::objects::{Port, Service, ServicePort};
use crate::report::Finding;
use crate::shared::{BackendRef, CheckPort, Context, EndpointMode, find_port, resolve};

/// All of a target group that annotations decide.
pub(super) struct Draft<'a> {
    pub(super) key: String,
    pub(super) backend: &'a BackendRef,
    pub(super) is_udp: bool,
    pub(super) target_type: TargetType,
    pub(super) protocol: &'a str,
    pub(super) version: Option<&'a str>,
    pub(super) check: (HealthCheck, CheckPort),
    pub(super) attributes: Pairs,
    pub(super) tags: Pairs,
    pub(super) node_labels: Pairs,
}

impl Draft<'_> {
    pub(super) fn finish(self, context: &Context) -> Result<TargetGroup, Finding> {
        let (service, port) = find_service(self.backend, self.is_udp, context)?;
        let name = &self.backend.service;
        let is_ip = self.target_type == TargetType::Ip;
        let reached = |port: &ServicePort| {
            if is_ip {
                Some(port.target.clone())
            } else {
                port.node_port.map(|number| Port::Number(number.into()))
            }
        };
        let traffic_port = reached(port).ok_or_else(|| {
            let problem =
                format!("the target type is instance, and Service {name} has no NodePort");
            let fix = "Set the target type to ip, or give the Service type: NodePort";
            Finding::new(Reason::ServicePortNotFound, problem, fix)
        })?;
        let (check, check_port) = self.check;
        let check_port = match check_port {
            CheckPort::Traffic => None,
            CheckPort::Number(number) => Some(number),
            CheckPort::Named(named) => {
                let number =
                    match service.ports.iter().find(|port| port.name == named).and_then(reached) {
                        Some(Port::Number(number)) => number.try_into().ok(),
                        _ => None,
                    };
                let problem = format!(
                    "the health check names the port {named}, for which Service {name} has no number"
                );
                Some(number.ok_or_else(|| {
                    Finding::new(Reason::ServicePortNotFound, problem, "Give the check a number")
                })?)
            }
        };
        Ok(TargetGroup {
            key: self.key,
            service: name.clone(),
            service_uid: service.uid.to_string(),
            service_has_ipv6: service.has_ipv6,
            service_port: self.backend.port.clone().unwrap_or(Port::Number(port.number)).into(),
            traffic_port: traffic_port.into(),
            form: Form {
                target_type: if is_ip { "ip" } else { "instance" }.into(),
                protocol: self.protocol.into(),
                version: self.version.map(Into::into),
            },
            check: in_aws_terms(check, check_port),
            attributes: self.attributes,
            tags: self.tags,
            node_labels: if is_ip { Pairs::new() } else { self.node_labels },
        })
    }
}

pub(super) fn find_service<'a>(
    backend: &BackendRef,
    is_udp: bool,
    context: &Context<'a>,
) -> Result<(&'a Service, &'a ServicePort), Finding> {
    let mode = EndpointMode::Targets { is_udp };
    let service = context.store.services.untracked().get(&backend.service);
    let found = service
        .and_then(|service| Some((&**service, find_port(service, backend.port.as_ref(), mode)?)));
    found.ok_or_else(|| {
        resolve(backend, mode, context).err().unwrap_or_else(|| {
            let problem = format!(
                "Service {} is only a name, which AWS cannot take as a target",
                backend.service
            );
            Finding::new(Reason::UnsupportedBackend, problem, "Use a Service that has endpoints")
        })
    })
}

fn in_aws_terms(check: HealthCheck, port: Option<u16>) -> Check {
    let (protocol, path, codes) = match check.probe {
        Probe::Connect => ("TCP", None, None),
        Probe::Request { path, passing, .. } => {
            (if check.tls { "HTTPS" } else { "HTTP" }, Some(path), Some(passing.to_string()))
        }
    };
    // The tables keep each of these small.
    Check {
        protocol: protocol.into(),
        port,
        path,
        codes,
        interval: check.interval.as_secs() as i32,
        timeout: check.timeout.as_secs() as i32,
        healthy_after: check.healthy_after.cast_signed(),
        unhealthy_after: check.unhealthy_after.cast_signed(),
    }
}

impl From<Port> for IntOrString {
    fn from(port: Port) -> Self {
        match port {
            Port::Number(number) => Self::Int(number),
            Port::Name(name) => Self::String(name),
        }
    }
}
