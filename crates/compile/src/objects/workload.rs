//! Nodes and Pods, as far as targets and their checks depend on them.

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
    pub(crate) labels: Box<[(String, String)]>,
    pub(crate) probes: Box<[ReadinessProbe]>,
}

/// A container's probe by HTTP.
#[derive(Clone, PartialEq)]
pub(crate) struct ReadinessProbe {
    /// The ports that the container declares.
    pub(crate) ports: Box<[i32]>,
    pub(crate) path: String,
    pub(crate) is_tls: bool,
    pub(crate) period_seconds: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) successes: u32,
    pub(crate) failures: u32,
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
        let spec = pod.spec.unwrap_or_default();
        let gates = spec.readiness_gates.unwrap_or_default();
        let conditions = pod.status.and_then(|status| status.conditions).unwrap_or_default();
        let is_ours = |gate: &api::PodReadinessGate| {
            GATE_PREFIXES.iter().any(|start| gate.condition_type.starts_with(start))
        };
        Self {
            labels: pod.metadata.labels.into_iter().flatten().collect(),
            probes: spec.containers.into_iter().filter_map(probe_of).collect(),
            awaits_checks: gates.iter().any(is_ours)
                && pod.metadata.deletion_timestamp.is_none()
                && conditions.iter().any(|it| it.type_ == "ContainersReady" && it.status == "True"),
        }
    }
}

fn probe_of(container: api::Container) -> Option<ReadinessProbe> {
    let probe = container.readiness_probe?;
    let request = probe.http_get?;
    let or = |given: Option<i32>, default| given.map_or(default, |it| it.max(1).unsigned_abs());
    Some(ReadinessProbe {
        ports: container.ports.iter().flatten().map(|port| port.container_port).collect(),
        path: request.path.unwrap_or_else(|| "/".into()),
        is_tls: request.scheme.as_deref() == Some("HTTPS"),
        period_seconds: or(probe.period_seconds, 10),
        timeout_seconds: or(probe.timeout_seconds, 1),
        successes: or(probe.success_threshold, 1),
        failures: or(probe.failure_threshold, 3),
    })
}
