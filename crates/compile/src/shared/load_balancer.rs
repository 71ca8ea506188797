//! What the controller needs to know of a load balancer: its address and its readiness gates.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use narthex_model::{BackendId, Bind, ObjectName, Subject};

use crate::objects::{GATE_PREFIXES, Labels};

/// How clients reach one load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct LbAddress {
    /// The value of the annotation `narthex.io/address-of`.
    pub key: String,
    /// The Service that leads here, unless the address is from the pool.
    pub service: Option<ObjectName>,
    pub is_public: bool,
    pub ports: Vec<LbPort>,
    /// The list is empty until the load balancer has an address.
    pub addresses: Vec<String>,
    /// The objects whose status shows it.
    pub owners: Vec<Subject>,
    /// Only a Gateway has this.
    pub infrastructure: Option<Box<LbInfrastructure>>,
}

/// What a Gateway asks of the Services that are made for it.
#[derive(Clone, Debug, PartialEq)]
pub struct LbInfrastructure {
    /// The Service in the Gateway's own namespace, which selects nothing.
    pub local_service: ObjectName,
    pub labels: Labels,
    pub annotations: Labels,
    /// The address that the load balancer is asked for.
    pub address: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LbPort {
    pub public: u16,
    pub bind: Bind,
}

/// A target group whose pods can wait for its health checks before they count as ready.
#[derive(Clone, Debug)]
pub struct ReadinessGate {
    pub backend: BackendId,
    pub service: ObjectName,
    pub(crate) selector: Box<[(String, String)]>,
    /// The pods that its EndpointSlices name, ready or not.
    pub(crate) pods: Vec<Box<str>>,
}

impl ReadinessGate {
    pub fn covers(&self, pod: &ObjectName, labels: &Labels) -> bool {
        let is_selected = !self.selector.is_empty()
            && self.selector.iter().all(|(key, value)| labels.get(key) == Some(value));
        pod.namespace() == self.service.namespace()
            && (is_selected || self.pods.iter().any(|name| **name == *pod.name()))
    }

    /// The gate to give a new pod, in the form of the AWS Load Balancer Controller's.
    pub fn condition(&self) -> String {
        let short = |name: &str| {
            String::from_iter(name.chars().filter(char::is_ascii_alphanumeric).take(8))
        };
        let namespace = short(self.service.namespace());
        let service = short(self.service.name());
        let hash = stable_hash(&self.service.to_string());
        format!("{}k8s-{namespace}-{service}-{:010x}", GATE_PREFIXES[0], hash >> 24)
    }
}

/// A hash that is the same in every release.
pub(crate) fn stable_hash(text: &str) -> u64 {
    digest(&SHA256, text.as_bytes())
        .as_ref()
        .first_chunk()
        .map_or(0, |start| u64::from_be_bytes(*start))
}
