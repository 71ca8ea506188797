//! From a backend's pods to the targets of its health checks.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use narthex_model::{ObjectName, Target};

use super::{BackendRef, Context, EndpointMode, resolve};
use crate::keys::values;
use crate::objects::Port;

#[derive(Clone, PartialEq)]
pub(crate) enum CheckPort {
    Traffic,
    /// On the target itself.
    Number(u16),
    /// One of the Service's.
    Named(String),
}

values! {
    CheckPort, "traffic-port, a number, or the name of a Service port", |text| match text.parse::<i64>() {
        _ if text == "traffic-port" => Ok(Self::Traffic),
        Ok(_) => u16::parse(text).map(Self::Number),
        Err(_) => Ok(Self::Named(text.to_owned())),
    };
}

/// A target for each address, named after its pod. A port's name that is unknown gives `None`.
pub(crate) fn pod_targets(
    service: &ObjectName,
    addresses: &[SocketAddr],
    port: &CheckPort,
    near: Option<&str>,
    context: &Context,
) -> Option<Vec<Target>> {
    let slices = context.store.slices_of(service, context.reads);
    let endpoints = slices.iter().flat_map(|slice| &slice.endpoints);
    let by_address = BTreeMap::from_iter(endpoints.map(|endpoint| (endpoint.address, endpoint)));
    let mut named_ports = BTreeMap::new();
    if let CheckPort::Named(name) = port {
        let named = BackendRef { service: service.clone(), port: Some(Port::Name(name.clone())) };
        let found = resolve(&named, EndpointMode::Targets { is_udp: false }, context).ok()?;
        named_ports.extend(found.addresses().iter().map(|address| (address.ip(), address.port())));
    }
    let target = |&address: &SocketAddr| {
        let endpoint = by_address.get(&address.ip());
        Target {
            address,
            check_port: match port {
                CheckPort::Number(number) => *number,
                _ => named_ports.get(&address.ip()).copied().unwrap_or(address.port()),
            },
            name: endpoint.and_then(|endpoint| Some(service.sibling(endpoint.pod.as_ref()?))),
            is_near: near.is_some() && endpoint.is_some_and(|it| it.zone.as_deref() == near),
        }
    };
    Some(addresses.iter().map(target).collect())
}

/// For [`narthex_model::Backend::names`].
pub(crate) fn names(targets: &[Target]) -> Box<[Option<Box<str>>]> {
    targets.iter().map(|target| Some(target.name.as_ref()?.name().into())).collect()
}
