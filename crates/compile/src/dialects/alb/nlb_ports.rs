//! What an NLB Service asks of its ports.

use narthex_model::{Reason, field};

use super::listener;
use super::tables::attributes as attribute;
use super::tables::service::*;
use crate::keys::{Networks, Reader, Value};
use crate::objects::{Service, ServicePort};
use crate::report::Finding;

/// A port that gets a listener.
pub(super) struct ListenerPort<'a> {
    pub(super) index: usize,
    pub(super) port: &'a ServicePort,
    pub(super) number: u16,
    /// Such as `TCP-80`.
    pub(super) label: String,
    pub(super) is_tls: bool,
}

pub(super) fn own_annotations(service: &Service) -> Vec<(String, String)> {
    // Other clouds have annotations under the same prefix.
    let mut annotations = service.annotations.to_vec();
    annotations.retain(|(key, _)| {
        ["aws-", "actions.", "load-balancer-"]
            .iter()
            .any(|start| key.starts_with(&format!("{}{start}", TABLE.prefix)))
    });
    annotations
}

pub(super) fn source_ranges(service: &Service, reader: &Reader) -> Option<Networks> {
    let given = service.exposure.as_ref().map(|exposure| exposure.source_ranges.join(","));
    match Networks::parse(&given.unwrap_or_default()) {
        Ok(none) if none.0.is_empty() => reader.get(&SOURCE_RANGES),
        Ok(ranges) => Some(ranges),
        Err(why) => {
            let finding =
                Finding::new(Reason::InvalidAnnotation, why.unwrap_or_default(), "Mend it");
            reader.refuse_at(field!(spec.loadBalancerSourceRanges), finding);
            None
        }
    }
}

pub(super) fn listener_ports<'a>(service: &'a Service, reader: &Reader) -> Vec<ListenerPort<'a>> {
    let ports = &service.ports;
    let is_named =
        |port: &ServicePort, name: &String| *name == port.name || *name == port.number.to_string();
    let tls_ports = reader.get(&SSL_PORTS).map(|list| list.0);
    for unknown in
        tls_ports.iter().flatten().filter(|name| !ports.iter().any(|port| is_named(port, name)))
    {
        let fix = "List numbers or names from spec.ports, or remove it to mean all";
        reader.refuse(
            SSL_PORTS.0.name,
            Finding::new(Reason::InvalidAnnotation, format!("there is no port {unknown:?}"), fix),
        );
    }
    let mut listener_ports = Vec::new();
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
        let is_listed =
            tls_ports.as_ref().is_none_or(|names| names.iter().any(|name| is_named(port, name)));
        let is_tls = reader.has(&CERTIFICATES, "") && !port.is_udp && is_listed;
        let protocol = match (twin, port.is_udp, is_tls) {
            (Some(_), _, false) if reader.is_on(&TCP_AND_UDP) => "TCP_UDP",
            (_, true, _) => "UDP",
            (.., true) => "TLS",
            _ => "TCP",
        };
        listener_ports.push(ListenerPort {
            index,
            port,
            number,
            label: format!("{protocol}-{number}"),
            is_tls,
        });
    }
    let labels =
        Vec::from_iter(listener_ports.iter().map(|listener_port| listener_port.label.clone()));
    listener::report_strays(reader, &LISTENER_ATTRIBUTES, &labels);
    listener::report_strays(reader, &ACTIONS, &labels);
    listener_ports
}

pub(super) fn sends_proxy_header(reader: &Reader, attributes: &Reader, number: &String) -> bool {
    match (reader.get(&PROXY), reader.get(&PROXY_PORTS)) {
        (Some(EveryPort::All), _) => true,
        (None, Some(listed)) => listed.0.contains(number),
        (None, None) => attributes.is_on(&attribute::PROXY),
    }
}
