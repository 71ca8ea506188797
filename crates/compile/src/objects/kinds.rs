//! The table of kinds. The store, the reader of files, the watches and the check of RBAC all
//! follow from it, so a new kind is a row here and the type that it is trimmed to.

use k8s_openapi::api::{
    core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::ObjectName;
use serde::{Deserialize, Deserializer};

use super::on_demand::OnDemand;
use super::{
    ClassParams, ConfigMapData, EndpointSlice, Ingress, IngressClass, IngressClassParams,
    Namespace, Node, Object, Pod, Secret, Service,
};
use crate::incremental::{Input, Table, TableId};

/// How the API server offers a kind, and how much narthex depends on it.
pub struct KindInfo {
    pub name: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub is_namespaced: bool,
    /// A cluster may lack the CRD, which then counts as an empty list.
    pub is_crd: bool,
    /// Only the metadata is watched, and an object is fetched once a unit reads it.
    pub is_fetched_on_demand: bool,
    pub need: Need,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Nothing is served until the kind has been listed.
    Required,
    /// narthex does without the kind if it may not list it.
    Optional,
    /// The kind is optional, and only load balancers read it.
    ForLoadBalancers,
}

/// A place for the objects of one kind.
pub(super) trait Rows {
    type Row;
    const IS_FETCHED_ON_DEMAND: bool;

    fn empty(kind: Kind) -> Self;
    fn names(&self) -> Vec<ObjectName>;
    /// Puts or removes a row, and adds what that makes out of date to `changed`.
    fn replace(&mut self, name: &ObjectName, row: Option<Self::Row>, changed: &mut Vec<Input>);
}

macro_rules! kinds {
    (@is_namespaced Namespaced) => { true };
    (@is_namespaced Cluster) => { false };
    (@is_crd Crd) => { true };
    (@is_crd BuiltIn) => { false };
    ($(
        $(#[$about:meta])*
        $kind:ident($api:ty) => $field:ident: $rows:ident<$trimmed:ty>,
        $api_version:literal, $plural:literal, $scope:ident, $source:ident, $need:ident;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($(#[$about])* $kind,)*
        }

        /// An object of any kind, with all that the API server says of it.
        pub enum ApiObject {
            $($kind(Box<$api>),)*
        }

        /// An object of any kind, cut down to what compiling reads.
        #[derive(Clone)]
        pub(super) enum Trimmed {
            $($kind($trimmed),)*
        }

        /// The current objects of each kind.
        pub(crate) struct Tables {
            $(pub(crate) $field: $rows<$trimmed>,)*
        }

        impl Kind {
            pub const ALL: [Self; [$(Kind::$kind),*].len()] = [$(Self::$kind),*];

            pub fn info(self) -> &'static KindInfo {
                match self {
                    $(Self::$kind => &KindInfo {
                        name: stringify!($kind),
                        api_version: $api_version,
                        plural: $plural,
                        is_namespaced: kinds!(@is_namespaced $scope),
                        is_crd: kinds!(@is_crd $source),
                        is_fetched_on_demand: <$rows<$trimmed>>::IS_FETCHED_ON_DEMAND,
                        need: Need::$need,
                    },)*
                }
            }
        }

        impl ApiObject {
            pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, from: D) -> Result<Self, D::Error> {
                match kind {
                    $(Kind::$kind => Deserialize::deserialize(from).map(Self::$kind),)*
                }
            }

            pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self {
                    $(Self::$kind(object) => &mut object.metadata,)*
                }
            }
        }

        impl From<ApiObject> for Object {
            fn from(object: ApiObject) -> Self {
                match object {
                    $(ApiObject::$kind(object) => Self::from(*object),)*
                }
            }
        }

        $(impl From<$api> for Object {
            fn from(object: $api) -> Self {
                let name = Self::name_of(&object.metadata);
                Self::trimmed(name, Trimmed::$kind(object.into()))
            }
        })*

        impl Trimmed {
            pub(super) fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind,)*
                }
            }
        }

        impl Tables {
            pub(super) fn new() -> Self {
                Self { $($field: Rows::empty(Kind::$kind),)* }
            }

            pub(super) fn names(&self, kind: Kind) -> Vec<ObjectName> {
                match kind {
                    $(Kind::$kind => self.$field.names(),)*
                }
            }

            pub(super) fn put(&mut self, name: &ObjectName, row: Trimmed, changed: &mut Vec<Input>) {
                match row {
                    $(Trimmed::$kind(row) => self.$field.replace(name, Some(row), changed),)*
                }
            }

            pub(super) fn delete(&mut self, kind: Kind, name: &ObjectName, changed: &mut Vec<Input>) {
                match kind {
                    $(Kind::$kind => self.$field.replace(name, None, changed),)*
                }
            }
        }
    };
}

kinds! {
    Ingress(networking::Ingress) => ingresses: Table<Box<Ingress>>,
        "networking.k8s.io/v1", "ingresses", Namespaced, BuiltIn, Required;
    /// Roles from before IngressClasses, and those for one namespace, have no rule for them.
    IngressClass(networking::IngressClass) => classes: Table<IngressClass>,
        "networking.k8s.io/v1", "ingressclasses", Cluster, BuiltIn, Optional;
    Service(core::Service) => services: Table<Box<Service>>,
        "v1", "services", Namespaced, BuiltIn, Required;
    EndpointSlice(discovery::EndpointSlice) => slices: Table<EndpointSlice>,
        "discovery.k8s.io/v1", "endpointslices", Namespaced, BuiltIn, Required;
    Secret(core::Secret) => secrets: OnDemand<Secret>,
        "v1", "secrets", Namespaced, BuiltIn, Required;
    ConfigMap(core::ConfigMap) => config_maps: OnDemand<ConfigMapData>,
        "v1", "configmaps", Namespaced, BuiltIn, Required;
    /// With `--watch-namespace-selector`, only those that it selects are known.
    Namespace(core::Namespace) => namespaces: Table<Namespace>,
        "v1", "namespaces", Cluster, BuiltIn, ForLoadBalancers;
    Node(core::Node) => nodes: Table<Node>,
        "v1", "nodes", Cluster, BuiltIn, ForLoadBalancers;
    /// Only those with readiness gates matter.
    Pod(core::Pod) => pods: Table<Pod>,
        "v1", "pods", Namespaced, BuiltIn, ForLoadBalancers;
    IngressClassParams(IngressClassParams) => class_params: Table<ClassParams>,
        "elbv2.k8s.aws/v1beta1", "ingressclassparams", Cluster, Crd, ForLoadBalancers;
}

impl Kind {
    /// The kind that a manifest's `apiVersion` and `kind` name.
    pub(crate) fn named(api_version: &str, name: &str) -> Option<Self> {
        let is_meant = |info: &KindInfo| info.api_version == api_version && info.name == name;
        Self::ALL.into_iter().find(|kind| is_meant(kind.info()))
    }

    pub(super) fn table_id(self) -> TableId {
        TableId(self as u8)
    }
}

impl KindInfo {
    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }
}

impl<T: PartialEq> Rows for Table<T> {
    type Row = T;
    const IS_FETCHED_ON_DEMAND: bool = false;

    fn empty(kind: Kind) -> Self {
        Self::new(kind.table_id())
    }

    fn names(&self) -> Vec<ObjectName> {
        self.untracked().keys().cloned().collect()
    }

    fn replace(&mut self, name: &ObjectName, row: Option<T>, changed: &mut Vec<Input>) {
        self.set(name, row, changed);
    }
}
