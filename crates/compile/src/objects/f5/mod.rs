//! The custom resources of F5's NGINX Ingress Controller. An empty text or a zero is unset, as in
//! Go. A part that narthex cannot apply is kept as it is, so that it can be reported.

mod policies;
mod transport;
mod virtual_servers;

use narthex_model::ObjectRef;

pub(crate) use self::policies::*;
pub(crate) use self::transport::*;
pub(crate) use self::virtual_servers::*;
use super::gateway::Custom;
use super::kinds::Trimmed;
use super::{Body, Labels, Object, Port};

#[derive(Clone, PartialEq)]
pub(crate) struct Resource<S> {
    /// In seconds since 1970.
    pub(crate) created: i64,
    pub(crate) uid: u128,
    pub(crate) generation: i64,
    pub(crate) labels: Labels,
    pub(crate) spec: S,
}

impl<S> From<Custom<S>> for Box<Resource<S>> {
    fn from(Custom { metadata, spec, .. }: Custom<S>) -> Self {
        Box::new(Resource {
            uid: Object::uid_of(&metadata),
            created: metadata.creation_timestamp.map_or(0, |time| time.0.as_second()),
            generation: metadata.generation.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            spec,
        })
    }
}

impl Object {
    /// Its kind and name, if it is a custom resource of Gateway API's, narthex's or F5's.
    pub fn custom_ref(&self) -> Option<ObjectRef> {
        Some(self.kind().of_custom_resource()?.named(self.name.clone()))
    }

    /// The Service and the port of each of its upstreams, and whether that is for UDP.
    pub(super) fn upstream_ports(&self) -> Vec<(&str, Port, bool)> {
        match &self.body {
            Body::Trimmed(Trimmed::VirtualServer(server) | Trimmed::VirtualServerRoute(server)) => {
                let all = server.spec.upstreams.iter();
                all.map(|it| (&*it.service, Port::Number(it.port), false)).collect()
            }
            Body::Trimmed(Trimmed::TransportServer(server)) => {
                let is_udp = server.spec.listener.protocol == "UDP";
                let all = server.spec.upstreams.iter();
                all.map(|it| (&*it.service, Port::Number(it.port), is_udp)).collect()
            }
            _ => Vec::new(),
        }
    }
}
