//! Nodes and Pods, as far as a load balancer's targets depend on them.

use std::net::IpAddr;

use k8s_openapi::api::core::v1 as api;

/// What the readiness gates that follow a target's health begin with, now and formerly.
pub const GATE_PREFIXES: [&str; 2] =
    ["target-health.elbv2.k8s.aws/", "target-health.alb.ingress.k8s.aws/"];

const EXCLUDING_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/master",
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "alpha.service-controller.kubernetes.io/exclude-balancer",
];
const EXCLUDING_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

#[derive(Clone, PartialEq)]
pub(crate) struct Node {
    /// `None` if it is not to get traffic.
    pub(crate) address: Option<IpAddr>,
    pub(crate) zone: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Pod {
    /// Its containers are ready, and it has a gate that only health checks can open.
    pub(crate) awaits_checks: bool,
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let mut labels = node.metadata.labels.unwrap_or_default();
        let status = node.status.unwrap_or_default();
        let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        let is_eligible =
            status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True")
                && !EXCLUDING_LABELS.iter().any(|label| labels.contains_key(*label))
                && labels
                    .get("eks.amazonaws.com/compute-type")
                    .is_none_or(|kind| kind != "fargate")
                && !taints.iter().any(|taint| EXCLUDING_TAINTS.contains(&taint.key.as_str()));
        let mut internal = status.addresses.iter().flatten().filter(|it| it.type_ == "InternalIP");
        let address = internal.find_map(|entry| entry.address.parse().ok());
        Self {
            address: if is_eligible { address } else { None },
            zone: labels.remove("topology.kubernetes.io/zone"),
        }
    }
}

impl From<api::Pod> for Pod {
    fn from(pod: api::Pod) -> Self {
        let gates = pod.spec.and_then(|spec| spec.readiness_gates).unwrap_or_default();
        let conditions = pod.status.and_then(|status| status.conditions).unwrap_or_default();
        let is_ours = |gate: &api::PodReadinessGate| {
            GATE_PREFIXES.iter().any(|start| gate.condition_type.starts_with(start))
        };
        Self {
            awaits_checks: gates.iter().any(is_ours)
                && pod.metadata.deletion_timestamp.is_none()
                && conditions.iter().any(|it| it.type_ == "ContainersReady" && it.status == "True"),
        }
    }
}
