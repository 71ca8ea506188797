use std::fmt;
use std::net::IpAddr;

use k8s_openapi::api::{core::v1 as core, discovery::v1 as discovery};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

const TOPOLOGY_ANNOTATIONS: [&str; 2] =
    ["service.kubernetes.io/topology-mode", "service.kubernetes.io/topology-aware-hints"];
const SERVICE_LABEL: &str = "kubernetes.io/service-name";

#[derive(Clone, PartialEq)]
pub(crate) struct Service {
    pub(crate) ports: Box<[ServicePort]>,
    pub(crate) external_name: Option<String>,
    pub(crate) cluster_ip: Option<IpAddr>,
    pub(crate) prefers_own_zone: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ServicePort {
    pub(crate) name: String,
    pub(crate) number: i32,
    pub(crate) target: Port,
    pub(crate) is_udp: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Port {
    Number(i32),
    Name(String),
}

#[derive(Clone, PartialEq)]
pub(crate) struct EndpointSlice {
    pub(crate) service: Option<String>,
    pub(crate) ports: Box<[SlicePort]>,
    pub(crate) endpoints: Box<[Endpoint]>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct SlicePort {
    pub(crate) name: String,
    pub(crate) number: Option<i32>,
    pub(crate) is_udp: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint {
    pub(crate) address: IpAddr,
    pub(crate) is_ready: bool,
    /// The zones that it is meant to serve.
    pub(crate) zones: Box<[String]>,
}

impl From<core::Service> for Service {
    fn from(service: core::Service) -> Self {
        let spec = service.spec.unwrap_or_default();
        let is_external = spec.type_.as_deref() == Some("ExternalName");
        let annotations = service.metadata.annotations.unwrap_or_default();
        let is_auto = |name: &&str| {
            annotations.get(*name).is_some_and(|mode| mode.eq_ignore_ascii_case("auto"))
        };
        Self {
            prefers_own_zone: TOPOLOGY_ANNOTATIONS.iter().any(is_auto)
                || matches!(
                    spec.traffic_distribution.as_deref(),
                    Some("PreferClose" | "PreferSameZone")
                ),
            cluster_ip: spec.cluster_ip.and_then(|ip| ip.parse().ok()),
            ports: spec.ports.into_iter().flatten().map(Into::into).collect(),
            external_name: spec.external_name.filter(|_| is_external),
        }
    }
}

impl From<core::ServicePort> for ServicePort {
    fn from(port: core::ServicePort) -> Self {
        let target = match port.target_port {
            Some(IntOrString::String(name)) => Port::Name(name),
            Some(IntOrString::Int(number @ 1..)) => Port::Number(number),
            _ => Port::Number(port.port),
        };
        let is_udp = port.protocol.as_deref() == Some("UDP");
        Self { name: port.name.unwrap_or_default(), number: port.port, target, is_udp }
    }
}

impl From<discovery::EndpointSlice> for EndpointSlice {
    fn from(slice: discovery::EndpointSlice) -> Self {
        let ports = slice.ports.into_iter().flatten().map(|port| SlicePort {
            name: port.name.unwrap_or_default(),
            number: port.port,
            is_udp: port.protocol.as_deref() == Some("UDP"),
        });
        let endpoints = slice.endpoints.into_iter().flat_map(|endpoint| {
            // Unset means ready.
            let is_ready = endpoint.conditions.and_then(|state| state.ready).unwrap_or(true);
            let addresses = endpoint.addresses.into_iter().filter_map(|text| text.parse().ok());
            let zones = endpoint.hints.and_then(|hints| hints.for_zones).into_iter().flatten();
            let zones: Box<[_]> = zones.map(|zone| zone.name).collect();
            addresses.map(move |address| Endpoint { address, is_ready, zones: zones.clone() })
        });
        Self {
            service: slice.metadata.labels.and_then(|mut labels| labels.remove(SERVICE_LABEL)),
            ports: ports.collect(),
            endpoints: endpoints.collect(),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
