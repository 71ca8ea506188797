//! Kubernetes objects, cut down to what compiling reads. A change to anything else costs nothing.

mod implied;
mod ingress;
mod on_demand;
mod secret;
mod service;
mod statuses;
mod store;
mod workload;

use std::collections::BTreeMap;
use std::time::SystemTime;

use k8s_openapi::api::{
    core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::ObjectName;

pub use self::ingress::AWS_CLAIMS;
pub(crate) use self::ingress::{Ingress, IngressBackend, IngressClass, Path, PathKind};
pub(crate) use self::secret::Secret;
pub(crate) use self::service::{Endpoint, EndpointSlice, Port, Service, ServicePort};
pub(crate) use self::store::Store;
pub use self::workload::GATE_PREFIXES;
use self::workload::{Node, Pod};
use crate::Options;
use crate::dialects::{alb, nginx};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Ingress,
    IngressClass,
    Service,
    EndpointSlice,
    Secret,
    ConfigMap,
    /// With `--watch-namespace-selector`, only those that it selects.
    Namespace,
    Node,
    /// Only those with readiness gates matter.
    Pod,
    IngressClassParams,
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
    Service(Box<Service>),
    EndpointSlice(EndpointSlice),
    Secret(Secret),
    ConfigMap(ConfigMap),
    Namespace(Labels),
    Node(Node),
    Pod(Pod),
    IngressClassParams(serde_json::Value),
    Unfetched { kind: Kind, version: String },
}

pub(crate) type ConfigMap = BTreeMap<String, String>;
pub type Labels = BTreeMap<String, String>;

/// The custom resource of `elbv2.k8s.aws/v1beta1`.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct IngressClassParams {
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: serde_json::Value,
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
    /// What was found for something [`crate::Compiler::wanted`].
    Fetched(FetchRequest, Option<Object>),
}

/// A Secret or ConfigMap whose content is needed, in this version or a later one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FetchRequest {
    pub kind: Kind,
    pub name: ObjectName,
    version: String,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Ingress,
        Self::IngressClass,
        Self::Service,
        Self::EndpointSlice,
        Self::Secret,
        Self::ConfigMap,
        Self::Namespace,
        Self::Node,
        Self::Pod,
        Self::IngressClassParams,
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

    /// Its annotations, or a ConfigMap's keys, that narthex accepts and has no use for, each with why.
    pub fn without_effect(&self, options: &Options) -> Vec<(&str, &'static str)> {
        let annotations = match &self.body {
            Body::Ingress(ingress) => &ingress.annotations[..],
            Body::Service(service) => &service.annotations,
            Body::ConfigMap(data) => {
                return data
                    .keys()
                    .filter_map(|key| Some((key.as_str(), nginx::without_effect(key, true)?)))
                    .collect();
            }
            _ => &[],
        };
        let prefix = options.annotation("");
        let why = |name: &str| {
            name.strip_prefix(&prefix).map_or_else(
                || alb::without_effect(name),
                |bare| nginx::without_effect(bare, false),
            )
        };
        annotations.iter().filter_map(|(name, _)| Some((name.as_str(), why(name)?))).collect()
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
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Ingress(_) => Kind::Ingress,
            Body::IngressClass(_) => Kind::IngressClass,
            Body::Service(_) => Kind::Service,
            Body::EndpointSlice(_) => Kind::EndpointSlice,
            Body::Secret(_) => Kind::Secret,
            Body::ConfigMap(_) => Kind::ConfigMap,
            Body::Namespace(_) => Kind::Namespace,
            Body::Node(_) => Kind::Node,
            Body::Pod(_) => Kind::Pod,
            Body::IngressClassParams(_) => Kind::IngressClassParams,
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
    core::Service => |service| Body::Service(Box::new(service.into())),
    discovery::EndpointSlice => |slice| Body::EndpointSlice(slice.into()),
    core::Namespace => |namespace| Body::Namespace(namespace.metadata.labels.unwrap_or_default()),
    core::Node => |node| Body::Node(node.into()),
    core::Pod => |pod| Body::Pod(pod.into()),
    IngressClassParams => |params| Body::IngressClassParams(params.spec),
    core::Secret => |secret| Body::Secret(secret.into()),
    core::ConfigMap => |map| Body::ConfigMap(map.data.unwrap_or_default()),
}
