//! References to Kubernetes objects of any kind.

use std::cmp::Ordering;
use std::fmt;

use crate::ObjectName;

/// A kind of object, in the version that narthex reads. Any crate may declare one as a constant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ObjectKind {
    /// The API group, which is empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
}

/// One object, by its kind and name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: &'static ObjectKind,
    pub name: ObjectName,
}

impl ObjectKind {
    pub const INGRESS: &Self = &Self { group: "networking.k8s.io", version: "v1", kind: "Ingress" };
    pub const SERVICE: &Self = &Self { group: "", version: "v1", kind: "Service" };
    pub const CONFIG_MAP: &Self = &Self { group: "", version: "v1", kind: "ConfigMap" };
    pub const SECRET: &Self = &Self { group: "", version: "v1", kind: "Secret" };
    pub const GATEWAY_CLASS: &Self = &Self::of_gateway_api("GatewayClass");
    pub const GATEWAY: &Self = &Self::of_gateway_api("Gateway");
    pub const LISTENER_SET: &Self = &Self::of_gateway_api("ListenerSet");
    pub const HTTP_ROUTE: &Self = &Self::of_gateway_api("HTTPRoute");
    pub const GRPC_ROUTE: &Self = &Self::of_gateway_api("GRPCRoute");
    pub const TLS_ROUTE: &Self = &Self::of_gateway_api("TLSRoute");
    pub const TCP_ROUTE: &Self = &Self::of_gateway_api("TCPRoute");
    pub const UDP_ROUTE: &Self = &Self::of_gateway_api("UDPRoute");
    pub const BACKEND_TLS_POLICY: &Self = &Self::of_gateway_api("BackendTLSPolicy");
    pub const ROUTE_SETTINGS: &Self =
        &Self { group: "narthex.io", version: "v1alpha1", kind: "RouteSettings" };

    pub const VIRTUAL_SERVER: &Self = &Self::of_f5("VirtualServer");
    pub const VIRTUAL_SERVER_ROUTE: &Self = &Self::of_f5("VirtualServerRoute");
    pub const TRANSPORT_SERVER: &Self = &Self::of_f5("TransportServer");
    pub const POLICY: &Self = &Self::of_f5("Policy");
    pub const GLOBAL_CONFIGURATION: &Self = &Self::of_f5("GlobalConfiguration");

    const fn of_f5(kind: &'static str) -> Self {
        Self { group: "k8s.nginx.org", version: "v1", kind }
    }

    const fn of_gateway_api(kind: &'static str) -> Self {
        Self { group: "gateway.networking.k8s.io", version: "v1", kind }
    }

    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The object of this kind that has this name.
    pub fn named(&'static self, name: ObjectName) -> ObjectRef {
        ObjectRef { kind: self, name }
    }
}

/// Kinds sort in reverse, so that a list has routes before the core objects that they name.
impl Ord for ObjectKind {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.group, other.kind, other.version).cmp(&(self.group, self.kind, self.version))
    }
}

impl PartialOrd for ObjectKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl ObjectRef {
    pub fn ingress(name: ObjectName) -> Self {
        ObjectKind::INGRESS.named(name)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name)
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.kind.kind, self.name)
    }
}
