//! The table of kinds. The store, the reader of files, the watches and the check of RBAC all
//! follow from it, so a new kind is a row here and the type that it is trimmed to.

use k8s_openapi::api::{
    core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::{ObjectKind, ObjectName};
use serde::{Deserialize, Deserializer};

use super::f5::{GlobalSpec, PolicySpec, Resource, ServerSpec, TransportSpec};
use super::gateway::{
    ClassSpec, Custom, GatewaySpec, GrantSpec, ListenerSetSpec, RouteSettingsSpec, RouteSpec,
    Stored, TlsPolicySpec,
};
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
    /// The versions that older CRDs have in its place, in the same form. The newest comes first.
    pub older_versions: &'static [&'static str],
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
    /// The kind is optional, and is read only once narthex has a GatewayClass.
    ForGateways,
    /// The kind is optional, and is read only with `--serve-f5`.
    ForF5,
}

/// A place for the objects of one kind.
pub(super) trait Rows {
    type Row;
    const IS_FETCHED_ON_DEMAND: bool;

    fn empty(kind: Kind) -> Self;
    fn names(&self) -> Vec<ObjectName>;
    fn contains(&self, name: &ObjectName) -> bool;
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
        $api_version:literal $(or $older:literal)*, $plural:literal, $scope:ident, $source:ident, $need:ident;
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
                        older_versions: &[$($older),*],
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
                    $(ApiObject::$kind(object) => {
                        Self::trimmed(Self::name_of(&object.metadata), Trimmed::$kind((*object).into()))
                    })*
                }
            }
        }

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

            pub(crate) fn contains(&self, kind: Kind, name: &ObjectName) -> bool {
                match kind {
                    $(Kind::$kind => self.$field.contains(name),)*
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
    /// Load balancers read those with readiness gates, and F5's dialect their labels and probes.
    Pod(core::Pod) => pods: Table<Pod>,
        "v1", "pods", Namespaced, BuiltIn, ForLoadBalancers;
    IngressClassParams(IngressClassParams) => class_params: Table<ClassParams>,
        "elbv2.k8s.aws/v1beta1", "ingressclassparams", Cluster, Crd, ForLoadBalancers;
    GatewayClass(Custom<ClassSpec>) => gateway_classes: Table<Box<Stored<ClassSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1beta1",
        "gatewayclasses", Cluster, Crd, Optional;
    Gateway(Custom<GatewaySpec>) => gateways: Table<Box<Stored<GatewaySpec>>>,
        "gateway.networking.k8s.io/v1" or "v1beta1",
        "gateways", Namespaced, Crd, ForGateways;
    ListenerSet(Custom<ListenerSetSpec>) => listener_sets: Table<Box<Stored<ListenerSetSpec>>>,
        "gateway.networking.k8s.io/v1",
        "listenersets", Namespaced, Crd, ForGateways;
    HTTPRoute(Custom<RouteSpec>) => http_routes: Table<Box<Stored<RouteSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1beta1",
        "httproutes", Namespaced, Crd, ForGateways;
    GRPCRoute(Custom<RouteSpec>) => grpc_routes: Table<Box<Stored<RouteSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1alpha2",
        "grpcroutes", Namespaced, Crd, ForGateways;
    TLSRoute(Custom<RouteSpec>) => tls_routes: Table<Box<Stored<RouteSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1alpha3" or "v1alpha2",
        "tlsroutes", Namespaced, Crd, ForGateways;
    TCPRoute(Custom<RouteSpec>) => tcp_routes: Table<Box<Stored<RouteSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1alpha2",
        "tcproutes", Namespaced, Crd, ForGateways;
    UDPRoute(Custom<RouteSpec>) => udp_routes: Table<Box<Stored<RouteSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1alpha2",
        "udproutes", Namespaced, Crd, ForGateways;
    ReferenceGrant(Custom<GrantSpec>) => grants: Table<Box<Stored<GrantSpec>>>,
        "gateway.networking.k8s.io/v1" or "v1beta1" or "v1alpha2",
        "referencegrants", Namespaced, Crd, ForGateways;
    BackendTLSPolicy(Custom<TlsPolicySpec>) => tls_policies: Table<Box<Stored<TlsPolicySpec>>>,
        "gateway.networking.k8s.io/v1" or "v1alpha3",
        "backendtlspolicies", Namespaced, Crd, ForGateways;
    RouteSettings(Custom<RouteSettingsSpec>) => route_settings: Table<Box<Stored<RouteSettingsSpec>>>,
        "narthex.io/v1alpha1",
        "routesettings", Namespaced, Crd, ForGateways;
    VirtualServer(Custom<ServerSpec>) => virtual_servers: Table<Box<Resource<ServerSpec>>>,
        "k8s.nginx.org/v1", "virtualservers", Namespaced, Crd, ForF5;
    VirtualServerRoute(Custom<ServerSpec>) => server_routes: Table<Box<Resource<ServerSpec>>>,
        "k8s.nginx.org/v1", "virtualserverroutes", Namespaced, Crd, ForF5;
    TransportServer(Custom<TransportSpec>) => transport_servers: Table<Box<Resource<TransportSpec>>>,
        "k8s.nginx.org/v1" or "v1alpha1", "transportservers", Namespaced, Crd, ForF5;
    Policy(Custom<PolicySpec>) => policies: Table<Box<Resource<PolicySpec>>>,
        "k8s.nginx.org/v1" or "v1alpha1", "policies", Namespaced, Crd, ForF5;
    GlobalConfiguration(Custom<GlobalSpec>) => global_configurations: Table<Box<Resource<GlobalSpec>>>,
        "k8s.nginx.org/v1" or "v1alpha1", "globalconfigurations", Namespaced, Crd, ForF5;
}

/// For the kinds that have a type of their own. The routes share one.
macro_rules! from_api {
    ($($kind:ident($api:ty),)*) => {
        $(impl From<$api> for Object {
            fn from(object: $api) -> Self {
                ApiObject::$kind(Box::new(object)).into()
            }
        })*
    };
}

from_api! {
    Ingress(networking::Ingress),
    IngressClass(networking::IngressClass),
    Service(core::Service),
    EndpointSlice(discovery::EndpointSlice),
    ConfigMap(core::ConfigMap),
    Namespace(core::Namespace),
    Node(core::Node),
    Pod(core::Pod),
    IngressClassParams(IngressClassParams),
}

impl Kind {
    /// The kind that a manifest's `apiVersion` and `kind` name.
    pub(crate) fn named(api_version: &str, name: &str) -> Option<Self> {
        let is_meant = |info: &KindInfo| {
            info.name == name && info.api_versions().any(|own| own == api_version)
        };
        Self::ALL.into_iter().find(|kind| is_meant(kind.info()))
    }

    /// The kind as diagnoses and statuses name it, if it is one of Gateway API's or RouteSettings.
    pub fn of_gateway_api(self) -> Option<&'static ObjectKind> {
        Some(match self {
            Self::GatewayClass => ObjectKind::GATEWAY_CLASS,
            Self::Gateway => ObjectKind::GATEWAY,
            Self::ListenerSet => ObjectKind::LISTENER_SET,
            Self::HTTPRoute => ObjectKind::HTTP_ROUTE,
            Self::GRPCRoute => ObjectKind::GRPC_ROUTE,
            Self::TLSRoute => ObjectKind::TLS_ROUTE,
            Self::TCPRoute => ObjectKind::TCP_ROUTE,
            Self::UDPRoute => ObjectKind::UDP_ROUTE,
            Self::BackendTLSPolicy => ObjectKind::BACKEND_TLS_POLICY,
            Self::RouteSettings => ObjectKind::ROUTE_SETTINGS,
            _ => return None,
        })
    }

    /// The same for F5's.
    pub fn of_f5(self) -> Option<&'static ObjectKind> {
        Some(match self {
            Self::VirtualServer => ObjectKind::VIRTUAL_SERVER,
            Self::VirtualServerRoute => ObjectKind::VIRTUAL_SERVER_ROUTE,
            Self::TransportServer => ObjectKind::TRANSPORT_SERVER,
            Self::Policy => ObjectKind::POLICY,
            Self::GlobalConfiguration => ObjectKind::GLOBAL_CONFIGURATION,
            _ => return None,
        })
    }

    /// Either of those.
    pub fn of_custom_resource(self) -> Option<&'static ObjectKind> {
        self.of_gateway_api().or(self.of_f5())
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

    /// Each `apiVersion` that it may have, the newest first.
    pub fn api_versions(&self) -> impl Iterator<Item = String> {
        let older = self.older_versions.iter().map(|version| format!("{}/{version}", self.group()));
        [self.api_version.to_owned()].into_iter().chain(older)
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

    fn contains(&self, name: &ObjectName) -> bool {
        self.untracked().contains_key(name)
    }

    fn replace(&mut self, name: &ObjectName, row: Option<T>, changed: &mut Vec<Input>) {
        self.set(name, row, changed);
    }
}
