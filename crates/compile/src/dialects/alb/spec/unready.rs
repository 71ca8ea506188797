//! The pods of a Service that are not ready, which a load balancer may have to fall back on.

use std::net::SocketAddr;

use narthex_model::{ObjectName, Target as Endpoint};

use crate::objects::{EndpointSlice, ServicePort};
use crate::shared::Context;

pub struct Unready {
    pub pod: Endpoint,
    pub node: ObjectName,
}

pub(super) fn of(service: &ObjectName, port: &ServicePort, context: &Context) -> Vec<Unready> {
    let mut all = Vec::new();
    for slice in context.store.slices_of(service, context.reads) {
        let Some(number) = number_in(slice, port) else { continue };
        for endpoint in slice.endpoints.iter().filter(|endpoint| !endpoint.is_ready) {
            let (Some(pod), Some(node)) = (&endpoint.pod, &endpoint.node) else { continue };
            let pod = Endpoint {
                address: SocketAddr::new(endpoint.address, number),
                check_port: number,
                name: Some(service.sibling(pod)),
                is_near: false,
            };
            all.push(Unready { pod, node: ObjectName::new("", node) });
        }
    }
    all
}

fn number_in(slice: &EndpointSlice, port: &ServicePort) -> Option<u16> {
    let own = slice.ports.iter().find(|own| own.is_udp == port.is_udp && own.name == port.name)?;
    own.number?.try_into().ok()
}
