//! Kubernetes objects, cut down to what compiling reads. A change to anything else costs nothing.

mod ingress;
mod on_demand;
mod secret;
mod service;
mod store;

use std::collections::BTreeMap;

use k8s_openapi::api::{
    core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::ObjectName;

pub(crate) use self::ingress::{Ingress, IngressBackend, IngressClass, PathKind};
pub(crate) use self::secret::Secret;
pub(crate) use self::service::{EndpointSlice, Port, Service, ServicePort};
pub(crate) use self::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Ingress,
    IngressClass,
    Service,
    EndpointSlice,
    Secret,
    ConfigMap,
    /// Only those that `--watch-namespace-selector` selects.
    Namespace,
}

/// One object of any kind. Make it from the API's type with `into`.
#[derive(Clone)]
pub struct Object {
    pub name: ObjectName,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Ingress(Box<Ingress>),
    IngressClass(IngressClass),
    Service(Service),
    EndpointSlice(EndpointSlice),
    Secret(Secret),
    ConfigMap(ConfigMap),
    Namespace,
    Unfetched { kind: Kind, version: String },
}

pub(crate) type ConfigMap = BTreeMap<String, String>;

pub enum Update {
    Put(Object),
    Delete(Kind, ObjectName),
    /// All the objects of a kind, in one namespace or in all. Any other there is gone.
    List(Kind, Option<String>, Vec<Object>),
    /// The kind may not be listed.
    Forbidden(Kind),
    /// What was found for something [`crate::Compiler::wanted`].
    Fetched(Wanted, Option<Object>),
}

/// A Secret or ConfigMap whose content is needed, in this version or a later one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wanted {
    pub kind: Kind,
    pub name: ObjectName,
    version: String,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Ingress,
        Self::IngressClass,
        Self::Service,
        Self::EndpointSlice,
        Self::Secret,
        Self::ConfigMap,
        Self::Namespace,
    ];
}

impl Object {
    /// A Secret or ConfigMap of which only the metadata is known.
    pub fn unfetched(kind: Kind, metadata: &ObjectMeta) -> Self {
        let version = metadata.resource_version.clone().unwrap_or_default();
        Self { name: Self::name_of(metadata), body: Body::Unfetched { kind, version } }
    }

    pub fn name_of(metadata: &ObjectMeta) -> ObjectName {
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        ObjectName::new(namespace, metadata.name.as_deref().unwrap_or_default())
    }

    pub(crate) fn as_ingress(&self) -> Option<&Ingress> {
        if let Body::Ingress(ingress) = &self.body { Some(ingress) } else { None }
    }

    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Ingress(_) => Kind::Ingress,
            Body::IngressClass(_) => Kind::IngressClass,
            Body::Service(_) => Kind::Service,
            Body::EndpointSlice(_) => Kind::EndpointSlice,
            Body::Secret(_) => Kind::Secret,
            Body::ConfigMap(_) => Kind::ConfigMap,
            Body::Namespace => Kind::Namespace,
            Body::Unfetched { kind, .. } => kind,
        }
    }
}

macro_rules! from_api {
    ($($api:ty => |$object:ident| $body:expr,)*) => {$(
        impl From<$api> for Object {
            fn from($object: $api) -> Self {
                Self { name: Self::name_of(&$object.metadata), body: $body }
            }
        }
    )*};
}

from_api! {
    networking::Ingress => |ingress| Body::Ingress(Box::new(ingress.into())),
    networking::IngressClass => |class| Body::IngressClass(class.into()),
    core::Service => |service| Body::Service(service.into()),
    discovery::EndpointSlice => |slice| Body::EndpointSlice(slice.into()),
    core::Namespace => |_namespace| Body::Namespace,
    core::Secret => |secret| Body::Secret(secret.into()),
    core::ConfigMap => |map| Body::ConfigMap(map.data.unwrap_or_default()),
}
