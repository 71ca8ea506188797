//! From a Service port to the addresses behind it.

use std::net::{IpAddr, SocketAddr};

use narthex_model::{BackendId, Endpoints, ObjectName, Reason};

use super::Context;
use crate::objects::{Endpoint, EndpointSlice, Port, Service, ServicePort};
use crate::report::{Finding, create_or_choose};

/// A Service port as somebody wrote it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BackendRef {
    pub(crate) service: ObjectName,
    /// `None` is the Service's first.
    pub(crate) port: Option<Port>,
}

/// Which addresses stand for a Service port.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EndpointMode {
    Pods,
    TcpPods,
    UdpPods,
    /// A load balancer's, among which are pods that wait for its checks.
    Targets {
        is_udp: bool,
    },
    /// The pods, if the Service is headless.
    ClusterIp,
}

impl BackendRef {
    pub(crate) fn id(&self) -> BackendId {
        match &self.port {
            Some(port) => BackendId::of_port(&self.service, port),
            None => BackendId::new(self.service.to_string()),
        }
    }
}

/// At least one endpoint, or the reason why there is none.
pub(crate) fn resolve(
    backend: &BackendRef,
    mode: EndpointMode,
    context: &Context,
) -> Result<Endpoints, Finding> {
    let Context { store, reads, .. } = context;
    let name = &backend.service;
    let service = store.services.get(name, reads).map(Box::as_ref);
    if let Some(endpoints) = static_backends(backend, service, context) {
        return Ok(endpoints);
    }
    let Some(service) = service else {
        let fix = create_or_choose(name.name(), store.services.names_in(name.namespace(), reads));
        return Err(Finding::new(
            Reason::ServiceNotFound,
            format!("there is no Service {name}"),
            fix,
        ));
    };
    if let Some(external) = &service.external_name {
        return external_name(backend, service, external, context);
    }
    let port =
        find_port(service, backend.port.as_ref(), mode).ok_or_else(|| no_port(backend, service))?;
    if let (EndpointMode::ClusterIp, Some(ip), Ok(number)) =
        (mode, service.cluster_ip, u16::try_from(port.number))
    {
        return Ok(Endpoints::Addresses(vec![SocketAddr::new(ip, number)]));
    }
    let slices = store.slices_of(name, reads);
    if slices.is_empty() && context.options.is_partial {
        return Ok(Endpoints::Assumed);
    }
    let is_for_targets = matches!(mode, EndpointMode::Targets { .. });
    let follows_hints = context.options.enable_topology_aware_routing
        && service.prefers_own_zone
        && !is_for_targets;
    let zone = if follows_hints { context.options.zone.as_deref() } else { None };
    let is_usable = |endpoint: &Endpoint| {
        let pod = || store.pods.get(&name.sibling(endpoint.pod.as_ref()?), reads);
        endpoint.is_ready || (is_for_targets && pod().is_some_and(|pod| pod.awaits_checks))
    };
    let in_zone = |zone| {
        Vec::from_iter(slices.iter().flat_map(|slice| addresses(slice, port, zone, is_usable)))
    };
    let mut addresses =
        Some(in_zone(zone)).filter(|near| !near.is_empty()).unwrap_or_else(|| in_zone(None));
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.is_empty() {
        return Err(no_endpoints(name, &slices));
    }
    Ok(Endpoints::Addresses(addresses))
}

/// The first port whose number or name is the wanted one. For ingress-nginx, its target counts too.
pub(crate) fn find_port<'a>(
    service: &'a Service,
    wanted: Option<&Port>,
    mode: EndpointMode,
) -> Option<&'a ServicePort> {
    let is_udp = matches!(mode, EndpointMode::UdpPods | EndpointMode::Targets { is_udp: true });
    let takes_target = matches!(mode, EndpointMode::Pods | EndpointMode::ClusterIp);
    service.ports.iter().filter(|port| port.is_udp == is_udp).find(|port| match wanted {
        None => true,
        Some(wanted) if takes_target && port.target == *wanted => true,
        Some(Port::Number(number)) => port.number == *number,
        Some(Port::Name(name)) => port.name == *name,
    })
}

/// A slice's ports are matched by name, which is how a named `targetPort` gets its number.
fn addresses(
    slice: &EndpointSlice,
    port: &ServicePort,
    zone: Option<&str>,
    is_usable: impl Fn(&Endpoint) -> bool,
) -> impl Iterator<Item = SocketAddr> {
    let mut candidates =
        slice.ports.iter().filter(|candidate| candidate.is_udp == port.is_udp).peekable();
    let has_protocol = slice.ports.is_empty() || candidates.peek().is_some();
    let named = candidates.find(|candidate| port.name.is_empty() || candidate.name == port.name);
    // Slices written by hand often leave the names out.
    let number = named.and_then(|named| named.number).or(match port.target {
        Port::Number(number) if has_protocol => Some(number),
        _ => None,
    });
    let number = number.and_then(|number| u16::try_from(number).ok());
    // Hints count only if every endpoint has them.
    let lacks_hints = || slice.endpoints.iter().any(|endpoint| endpoint.zones.is_empty());
    let zone = if zone.is_some() && lacks_hints() { None } else { zone };
    let is_near =
        move |zones: &[String]| zone.is_none_or(|own| zones.iter().any(|zone| zone == own));
    let usable = slice
        .endpoints
        .iter()
        .filter(move |endpoint| is_usable(endpoint) && is_near(&endpoint.zones));
    usable.filter_map(move |endpoint| Some(SocketAddr::new(endpoint.address, number?)))
}

fn external_name(
    backend: &BackendRef,
    service: &Service,
    external: &str,
    context: &Context,
) -> Result<Endpoints, Finding> {
    let refuse = |why: &str, fix: &str| {
        let problem = format!("Service {} leads to {external:?}, {why}", backend.service);
        Err(Finding::new(Reason::NoReadyEndpoints, problem, fix))
    };
    let is_address = external.trim_end_matches('.').parse::<IpAddr>().is_ok();
    if !is_address && let Some(why) = context.options.off_limits().forbids_host(external) {
        return refuse(&format!("but {why}"), "Use a Service that selects pods");
    } else if is_address {
        let fix = "Put the address in an EndpointSlice of a Service that has no selector";
        return refuse("which is an address where a DNS name belongs", fix);
    }
    let declared = service.ports.iter().find(|port| match &backend.port {
        None => true,
        Some(Port::Number(number)) => port.number == *number,
        Some(Port::Name(name)) => port.name == *name,
    });
    let number = match (declared, &backend.port) {
        (
            Some(ServicePort { target: Port::Number(number), .. } | ServicePort { number, .. }),
            _,
        )
        | (None, Some(Port::Number(number))) => u16::try_from(*number).ok(),
        (None, _) => None,
    };
    let port = number.ok_or_else(|| no_port(backend, service))?;
    Ok(Endpoints::Dns { name: external.to_owned(), port })
}

pub(crate) fn static_backends(
    backend: &BackendRef,
    service: Option<&Service>,
    context: &Context,
) -> Option<Endpoints> {
    let declared =
        service.and_then(|service| find_port(service, backend.port.as_ref(), EndpointMode::Pods));
    let is_meant = |port: &str| {
        backend.port.as_ref().is_none_or(|written| written.to_string() == port)
            || declared.is_some_and(|known| known.name == port || known.number.to_string() == port)
    };
    let static_backends = context.options.static_backends.iter();
    let mut addresses: Vec<_> = static_backends
        .filter(|static_backend| {
            static_backend.service == backend.service && is_meant(&static_backend.port)
        })
        .map(|static_backend| static_backend.address)
        .collect();
    addresses.sort_unstable();
    if addresses.is_empty() { None } else { Some(Endpoints::Addresses(addresses)) }
}

pub(crate) fn no_port(backend: &BackendRef, service: &Service) -> Finding {
    let describe = |port: &ServicePort| match port.name.as_str() {
        "" => port.number.to_string(),
        name => format!("{} ({name})", port.number),
    };
    let wanted = backend.port.as_ref().map(|port| format!(" {port}")).unwrap_or_default();
    let problem = format!("Service {} has no port{wanted}", backend.service);
    let fix = match service.ports.iter().map(describe).collect::<Vec<_>>().join(", ") {
        ports if ports.is_empty() => "Add the port to the Service".to_owned(),
        ports => format!("Add it to the Service, or use one of its ports: {ports}"),
    };
    Finding::new(Reason::ServicePortNotFound, problem, fix)
}

fn no_endpoints(service: &ObjectName, slices: &[&EndpointSlice]) -> Finding {
    let mut endpoints = slices.iter().flat_map(|slice| &slice.endpoints).peekable();
    let (problem, fix) = if endpoints.peek().is_none() {
        ("has no pods", "Check that its selector matches the labels of running pods")
    } else if endpoints.any(|endpoint| endpoint.is_ready) {
        ("has no pod with this port", "Check that its targetPort names a port of the container")
    } else {
        ("has pods, but none is ready", "Check their readiness probes with kubectl describe pod")
    };
    Finding::new(Reason::NoReadyEndpoints, format!("Service {service} {problem}"), fix)
}
