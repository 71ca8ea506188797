//! Target groups: one for each Ingress or NLB, Service, and port as it was written.

pub(super) mod checks;
mod resolve;
mod settings;

use narthex_model::{
    BackendId, Balance, FieldPath, HealthCheck, ObjectName, Stickiness, Subject, TargetPolicy,
};

use super::tables::TargetType;
use crate::shared::{BackendRef, CheckPort};

/// All that is known of a target group before its Service's endpoints are.
pub(super) struct TargetGroup {
    pub(super) id: BackendId,
    pub(super) backend: BackendRef,
    pub(super) is_udp: bool,
    /// With the field that names the backend.
    pub(super) owner: (Subject, FieldPath),
    kind: TargetType,
    /// cert-manager's solver has none.
    check: Option<(HealthCheck, CheckPort)>,
    balance: Balance,
    stickiness: Option<Stickiness>,
    policy: TargetPolicy,
    prefers_own_zone: bool,
}

/// A target group whose pods can wait for its health checks before they count as ready.
#[derive(Clone, Debug)]
pub struct ReadinessGate {
    pub backend: BackendId,
    pub service: ObjectName,
    selector: Box<[(String, String)]>,
    /// The pods that its EndpointSlices name, ready or not.
    pods: Vec<Box<str>>,
}

impl ReadinessGate {
    pub fn covers(&self, pod: &ObjectName, labels: &crate::Labels) -> bool {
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
        let hash = super::placement::stable_hash(&self.service.to_string());
        format!("{}k8s-{namespace}-{service}-{:010x}", crate::GATE_PREFIXES[0], hash >> 24)
    }
}
