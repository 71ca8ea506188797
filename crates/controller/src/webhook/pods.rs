use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use narthex_compile::{GATE_PREFIXES, Labels};
use narthex_model::ObjectName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ReviewRequest;

/// As the AWS Load Balancer Controller has it.
pub(super) const PATH: &str = "/mutate-v1-pod";

/// It always allows the pod.
pub(super) fn response(
    request: &ReviewRequest,
    own: &impl Fn(&ObjectName, &Labels) -> BTreeSet<String>,
) -> Value {
    request.allow(new_gates(request, own).map(|gates| {
        let gates = Value::from_iter(gates.iter().map(|gate| json!({"conditionType": gate})));
        json!([{"op": "add", "path": "/spec/readinessGates", "value": gates}])
    }))
}

/// `None` if the pod is behind no target group, or is not new: its gates cannot change then.
fn new_gates(
    request: &ReviewRequest,
    own: &impl Fn(&ObjectName, &Labels) -> BTreeSet<String>,
) -> Option<BTreeSet<String>> {
    if request.operation != "CREATE" {
        return None;
    }
    let pod = Pod::deserialize(request.object.as_ref()?).ok()?;
    let name = ObjectName::new(&request.namespace, &pod.name_any());
    let mut gates = Some(own(&name, pod.labels())).filter(|own| !own.is_empty())?;
    let given = pod.spec?.readiness_gates.into_iter().flatten().map(|gate| gate.condition_type);
    gates.extend(given.filter(|gate| !gate.starts_with(GATE_PREFIXES[1])));
    Some(gates)
}
