use std::fmt;
use std::net::IpAddr;

use k8s_openapi::api::{core::v1 as core, discovery::v1 as discovery};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

const TOPOLOGY_ANNOTATIONS: [&str; 2] =
    ["service.kubernetes.io/topology-mode", "service.kubernetes.io/topology-aware-hints"];
/// The label on each Service that narthex makes.
pub const FRONT_LABEL: &str = "narthex.io/front";
const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const READ_ANNOTATIONS: [&str; 3] =
    ["alb.ingress.kubernetes.io/", "service.beta.kubernetes.io/", "narthex.io/"];

#[derive(Clone, PartialEq)]
pub(crate) struct Service {
    pub(crate) ports: Box<[ServicePort]>,
    pub(crate) external_name: Option<String>,
    pub(crate) cluster_ip: Option<IpAddr>,
    /// IPv6 is among its families.
    pub(crate) has_ipv6: bool,
    pub(crate) prefers_own_zone: bool,
    /// narthex made it, for a load balancer.
    pub(crate) is_lb_service: bool,
    pub(crate) uid: Box<str>,
    pub(crate) selector: Box<[(String, String)]>,
    /// The annotations that a load balancer reads.
    pub(crate) annotations: Box<[(String, String)]>,
    /// `None` for a plain ClusterIP Service.
    pub(crate) exposure: Option<Box<Exposure>>,
}

/// How a Service is reached from outside the cluster.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Exposure {
    /// The time of the Service's creation, in seconds since 1970.
    pub(crate) created: i64,
    pub(crate) is_load_balancer: bool,
    pub(crate) class: Option<String>,
    pub(crate) source_ranges: Vec<String>,
    /// A node passes traffic only to its own pods.
    pub(crate) is_local: bool,
    pub(crate) health_node_port: Option<u16>,
    pub(crate) has_external_ips: bool,
    /// The addresses in its status.
    pub(crate) addresses: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ServicePort {
    pub(crate) name: String,
    pub(crate) number: i32,
    pub(crate) target: Port,
    pub(crate) node_port: Option<u16>,
    pub(crate) app_protocol: Option<Box<str>>,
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
    pub(crate) pod: Option<Box<str>>,
    pub(crate) node: Option<Box<str>>,
    pub(crate) zone: Option<Box<str>>,
}

impl Service {
    /// The first IP address in its status.
    pub(crate) fn ip_address(&self) -> Option<IpAddr> {
        self.exposure.as_ref()?.addresses.iter().find_map(|address| address.parse().ok())
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl From<core::Service> for Box<Service> {
    fn from(service: core::Service) -> Self {
        let spec = service.spec.unwrap_or_default();
        let is_external = spec.type_.as_deref() == Some("ExternalName");
        let annotations = service.metadata.annotations.unwrap_or_default();
        let is_auto = |name: &&str| {
            annotations.get(*name).is_some_and(|mode| mode.eq_ignore_ascii_case("auto"))
        };
        let statuses = service.status.and_then(|status| status.load_balancer?.ingress);
        let exposure = Exposure {
            created: service.metadata.creation_timestamp.map_or(0, |time| time.0.as_second()),
            is_load_balancer: spec.type_.as_deref() == Some("LoadBalancer"),
            class: spec.load_balancer_class,
            source_ranges: spec.load_balancer_source_ranges.unwrap_or_default(),
            is_local: spec.external_traffic_policy.as_deref() == Some("Local"),
            has_external_ips: spec.external_ips.is_some_and(|ips| !ips.is_empty()),
            health_node_port: spec.health_check_node_port.and_then(|port| port.try_into().ok()),
            addresses: statuses
                .into_iter()
                .flatten()
                .filter_map(|entry| entry.ip.or(entry.hostname))
                .collect(),
        };
        let is_exposed = exposure.is_load_balancer || spec.type_.as_deref() == Some("NodePort");
        let is_read =
            |(name, _): &(String, _)| READ_ANNOTATIONS.iter().any(|start| name.starts_with(start));
        Box::new(Service {
            prefers_own_zone: TOPOLOGY_ANNOTATIONS.iter().any(is_auto)
                || matches!(
                    spec.traffic_distribution.as_deref(),
                    Some("PreferClose" | "PreferSameZone")
                ),
            has_ipv6: spec.ip_families.iter().flatten().any(|family| family == "IPv6"),
            cluster_ip: spec.cluster_ip.and_then(|ip| ip.parse().ok()),
            ports: spec.ports.into_iter().flatten().map(Into::into).collect(),
            external_name: if is_external { spec.external_name } else { None },
            is_lb_service: service
                .metadata
                .labels
                .is_some_and(|labels| labels.contains_key(FRONT_LABEL)),
            uid: service.metadata.uid.unwrap_or_default().into(),
            selector: spec.selector.into_iter().flatten().collect(),
            annotations: annotations.into_iter().filter(is_read).collect(),
            exposure: if is_exposed { Some(Box::new(exposure)) } else { None },
        })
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
        Self {
            name: port.name.unwrap_or_default(),
            number: port.port,
            target,
            app_protocol: port.app_protocol.map(Into::into),
            node_port: port.node_port.and_then(|port| port.try_into().ok()),
            is_udp,
        }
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
            let pod = endpoint
                .target_ref
                .filter(|it| it.kind.as_deref() == Some("Pod"))
                .and_then(|it| it.name);
            let [pod, node, zone] =
                [pod, endpoint.node_name, endpoint.zone].map(|name| name.map(Box::from));
            addresses.map(move |address| Endpoint {
                address,
                is_ready,
                zones: zones.clone(),
                pod: pod.clone(),
                node: node.clone(),
                zone: zone.clone(),
            })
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
