//! Readiness gates of bindings whose targets narthex-aws does not register.

use k8s_openapi::api::core::v1::Pod;
use narthex_compile::Labels;
use narthex_controller::parts::Gated;

use super::*;
use crate::diff::{Change, ClusterChange};
use crate::resources::Binding;
use crate::targets::{HealthByTarget, gates, resolve_bindings};

const GATE: &str = "target-health.elbv2.k8s.aws/web";

/// The binding `web` with these fields, and a pod of its Service that has its gate.
fn lab(fields: &Value) -> Lab {
    let mut lab = Lab::new();
    lab.ingress("a", &["/"], &[]).pass();
    let service = json!({
        "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
    });
    let service: Service = serde_json::from_value(service).unwrap();
    lab.objects.parsed.apply(Update::Put(service.into()));

    let mut spec = serde_json::to_value(&lab.found.bindings[0].spec).unwrap();
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let name = ObjectName::new("shop", "web");
    let spec = serde_json::from_value(spec).unwrap();
    let binding = Binding { name: name.clone(), spec, ..lab.found.bindings[0].clone() };
    lab.objects.bindings.insert(name, binding);

    let pod = json!({
        "metadata": {"uid": "1"},
        "spec": {"containers": [], "readinessGates": [{"conditionType": GATE}]},
    });
    let pod: Pod = serde_json::from_value(pod).unwrap();
    lab.objects.gated.insert(ObjectName::new("shop", "web-1"), Gated::of(&pod).unwrap());
    lab
}

fn is_injected(lab: &Lab) -> bool {
    let labels = Labels::from([("app".into(), "web".into())]);
    lab.objects.gates(&ObjectName::new("shop", "web-2"), &labels).contains(GATE)
}

fn is_opened(lab: &Lab) -> bool {
    let all = resolve_bindings(
        lab.objects.bindings.values(),
        &lab.objects,
        &lab.options,
        &lab.found.target_groups,
    );
    let found = HealthByTarget::new();
    let steps = gates(&lab.objects, &lab.options, |_| Some((&all[0], &found))).steps;
    steps.iter().any(|step| match &step.change {
        Change::Cluster(ClusterChange::SetGates(_, patch)) => {
            patch["status"]["conditions"][0]["status"] == "True"
        }
        _ => false,
    })
}

fn unsupported() -> [Value; 2] {
    [
        json!({"multiClusterTargetGroup": true}),
        json!({"iamRoleArnToAssume": "arn:aws:iam::2:role/other"}),
    ]
}

#[test]
fn a_binding_that_is_not_supported_injects_no_gate() {
    assert!(is_injected(&lab(&json!({}))));
    for fields in unsupported() {
        assert!(!is_injected(&lab(&fields)), "{fields}");
    }
}

#[test]
fn the_gate_of_a_refused_binding_opens() {
    assert!(!is_opened(&lab(&json!({}))));
    let mistakes = [
        json!({"targetGroupARN": "missing"}),
        json!({"targetType": "instance"}),
        json!({"serviceRef": {"name": "web", "port": 81}}),
    ];
    for fields in unsupported().into_iter().chain(mistakes) {
        assert!(is_opened(&lab(&fields)), "{fields}");
    }
}
