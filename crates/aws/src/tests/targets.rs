//! Which pods are registered: by their family, their server ID and their number.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::discovery::v1::EndpointSlice;

use super::*;
use crate::diff::{AwsChange, Change};
use crate::quic::{self, ServerIds};
use crate::resources::{Target, TargetHealth};
use crate::targets::{HealthByTarget, resolve_bindings};

const VARIABLE: &str = "AWS_LBC_QUIC_SERVER_ID";

/// The Service `web` has three pods, each with an address of both families.
fn lab(flags: &[&str]) -> Lab {
    let mut lab = Lab::with_flags(flags);
    lab.ingress("a", &["/"], &[]).pass();
    for (family, start) in [("IPv4", "10.0.0."), ("IPv6", "2001:db8::")] {
        let endpoints = (1..=3).map(|number| {
            let pod = json!({"kind": "Pod", "name": format!("web-{number}")});
            json!({"addresses": [format!("{start}{number}")], "targetRef": pod})
        });
        let labels = json!({"kubernetes.io/service-name": "web"});
        let slice = json!({
            "metadata": {"namespace": "shop", "name": family, "labels": labels},
            "addressType": family, "ports": [{"name": "", "port": 443}], "endpoints": Value::from_iter(endpoints),
        });
        let slice: EndpointSlice = serde_json::from_value(slice).unwrap();
        lab.objects.parsed.apply(Update::Put(slice.into()));
    }
    lab
}

fn registered(lab: &Lab, found: &HealthByTarget) -> Vec<Target> {
    let all = resolve_bindings(
        lab.found.bindings.iter(),
        &lab.objects,
        &lab.options,
        &lab.found.target_groups,
    );
    let targets = all[0].diff(found, &vpc()).into_iter().map(|step| match step.change {
        Change::Aws(AwsChange::Register(_, targets, _)) => targets,
        _ => Vec::new(),
    });
    targets.flatten().collect()
}

fn quic_pod(containers: Value) -> Pod {
    let annotations =
        json!({"service.beta.kubernetes.io/aws-load-balancer-quic-enabled-containers": "a, b"});
    let pod = json!({"metadata": {"annotations": annotations}, "spec": {"containers": containers}});
    serde_json::from_value(pod).unwrap()
}

#[test]
fn a_group_gets_the_addresses_of_its_own_family() {
    let mut lab = lab(&[]);
    assert_eq!(registered(&lab, &[].into())[0].id, "10.0.0.1");
    lab.found.target_groups[0].is_ipv6 = true;
    let ids = registered(&lab, &[].into()).into_iter().map(|target| target.id);
    assert_eq!(Vec::from_iter(ids), ["2001:db8::1", "2001:db8::2", "2001:db8::3"]);
}

#[test]
fn under_a_limit_the_targets_that_are_there_stay() {
    let found = [(Target::new("10.0.0.3", 443), TargetHealth::default())].into();
    let lab = lab(&["--max-targets-per-target-group=2"]);
    assert_eq!(registered(&lab, &found), [Target::new("10.0.0.1", 443)]);
}

#[test]
fn a_group_for_quic_gets_only_pods_with_a_server_id() {
    let container = |name, port, id| json!({"name": name, "ports": [{"containerPort": port}], "env": [{"name": VARIABLE, "value": id}]});
    let pod =
        quic_pod(json!([container("a", 80, "AAAAAAAAAAE="), container("b", 443, "AAAAAAAAAKs=")]));
    let mut lab = lab(&[]);
    lab.objects.server_ids.insert(ObjectName::new("shop", "web-2"), ServerIds::of(&pod).unwrap());
    lab.found.target_groups[0].form.protocol = "TCP_QUIC".into();
    let server_id = Some("0x00000000000000ab".into());
    assert_eq!(
        registered(&lab, &[].into()),
        [Target { server_id, ..Target::new("10.0.0.2", 443) }]
    );
}

#[test]
fn a_new_pod_gets_a_server_id_only_where_it_asks_and_has_none() {
    let own = json!([{"name": VARIABLE, "value": "own"}]);
    let pod =
        quic_pod(json!([{"name": "other"}, {"name": "a", "env": own}, {"name": "b", "env": []}]));
    let patch = quic::patch(&pod, VARIABLE).unwrap();
    assert_eq!(patch.as_array().unwrap().len(), 1);
    assert_eq!(patch[0]["path"], "/spec/containers/2/env/-");
    assert_ne!(Some(patch), quic::patch(&pod, VARIABLE));
}
