//! Kubernetes objects, cut down to what compiling reads. A change to anything else costs nothing.

pub(crate) mod f5;
pub(crate) mod gateway;
mod implied;
mod ingress;
mod kinds;
mod on_demand;
mod plain;
mod secret;
mod service;
mod statuses;
mod store;
mod workload;

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::ObjectName;

pub use self::ingress::{ADDRESS_OF, AWS_CLAIMS};
pub(crate) use self::ingress::{
    CLASS_ANNOTATION, Ingress, IngressBackend, IngressClass, Path, PathKind,
};
use self::kinds::Trimmed;
pub use self::kinds::{ApiObject, Kind, KindInfo, Need};
pub(crate) use self::plain::ConfigMap;
use self::plain::{ClassParams, ConfigMapData, Namespace};
pub use self::plain::{IngressClassParams, Labels};
pub(crate) use self::secret::Secret;
pub use self::service::FRONT_LABEL;
pub(crate) use self::service::{Endpoint, EndpointSlice, Port, Service, ServicePort};
pub(crate) use self::store::Store;
pub use self::workload::GATE_PREFIXES;
use self::workload::Node;
pub(crate) use self::workload::{Pod, ReadinessProbe};

/// One object of any kind. Make it from the API's type with `into`.
#[derive(Clone)]
pub struct Object {
    pub name: ObjectName,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Trimmed(Trimmed),
    Unfetched { kind: Kind, version: String },
}

pub enum Update {
    Put(Object),
    Delete(Kind, ObjectName),
    /// All the objects of a kind, in one namespace or in all. Any other there is gone.
    List(Kind, Option<String>, Vec<Object>),
    /// The kind may not be listed.
    Forbidden(Kind),
    /// The time, by which certificates expire. Until it is told, none has.
    Time(SystemTime),
    /// The addresses that narthex writes to the status of Ingresses. No route depends on them.
    Published(Vec<String>),
    /// The answer to a [`FetchRequest`]. `None` means that the object is gone.
    Fetched(FetchRequest, Option<Object>),
}

/// A Secret or ConfigMap whose content is needed, in this version or a later one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FetchRequest {
    pub kind: Kind,
    pub name: ObjectName,
    pub version: String,
}

impl Object {
    fn trimmed(name: ObjectName, trimmed: Trimmed) -> Self {
        Self { name, body: Body::Trimmed(trimmed) }
    }

    /// A Secret or ConfigMap of which only the metadata is known.
    pub fn unfetched(kind: Kind, metadata: &ObjectMeta) -> Self {
        let version = metadata.resource_version.clone().unwrap_or_default();
        Self { name: Self::name_of(metadata), body: Body::Unfetched { kind, version } }
    }

    pub fn name_of(metadata: &ObjectMeta) -> ObjectName {
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        ObjectName::new(namespace, metadata.name.as_deref().unwrap_or_default())
    }

    /// The UID as a number that sorts as its text does. It is 0 for an object from a file.
    fn uid_of(metadata: &ObjectMeta) -> u128 {
        let digits = metadata.uid.as_deref().unwrap_or_default().replace('-', "");
        u128::from_str_radix(&digits, 16).unwrap_or_default()
    }

    pub(crate) fn as_ingress(&self) -> Option<&Ingress> {
        match &self.body {
            Body::Trimmed(Trimmed::Ingress(ingress)) => Some(ingress),
            _ => None,
        }
    }

    pub(crate) fn as_config_map(&self) -> Option<&ConfigMap> {
        match &self.body {
            Body::Trimmed(Trimmed::ConfigMap(data)) => Some(&data.0),
            _ => None,
        }
    }

    /// Whether it is a ConfigMap with this key.
    pub fn has_key(&self, key: &str) -> bool {
        self.as_config_map().is_some_and(|data| data.contains_key(key))
    }

    /// The annotations that were kept of an Ingress or a Service.
    pub(crate) fn annotations(&self) -> &[(String, String)] {
        match &self.body {
            Body::Trimmed(Trimmed::Ingress(ingress)) => &ingress.annotations,
            Body::Trimmed(Trimmed::Service(service)) => &service.annotations,
            _ => &[],
        }
    }

    /// Whether it is an Ingress that gives this annotation a value.
    pub fn has_annotation(&self, name: &str) -> bool {
        self.as_ingress()
            .and_then(|it| it.annotation(name))
            .is_some_and(|text| !text.trim().is_empty())
    }

    /// Whether it is a Service whose type gives it no address outside the cluster.
    pub fn is_inner_service(&self) -> bool {
        self.as_service().is_some_and(|service| {
            let is_exposed = service
                .exposure
                .as_ref()
                .is_some_and(|it| it.is_load_balancer || it.has_external_ips);
            !is_exposed && service.external_name.is_none()
        })
    }

    pub(crate) fn as_service(&self) -> Option<&Service> {
        match &self.body {
            Body::Trimmed(Trimmed::Service(service)) => Some(service),
            _ => None,
        }
    }

    /// Whether it is a GatewayClass of this controller.
    pub fn is_gateway_class_of(&self, controller: &str) -> bool {
        matches!(&self.body, Body::Trimmed(Trimmed::GatewayClass(class)) if class.spec.controller_name == controller)
    }

    pub fn kind(&self) -> Kind {
        match &self.body {
            Body::Trimmed(trimmed) => trimmed.kind(),
            Body::Unfetched { kind, .. } => *kind,
        }
    }
}
