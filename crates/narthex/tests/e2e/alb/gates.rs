//! Pod readiness gates.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn pod(lab: &Lab, name: &str, app: &str, gates: &[&str]) -> Value {
    let gates = Value::from_iter(gates.iter().map(|gate| json!({"conditionType": gate})));
    let spec = json!({"containers": [{"name": "a", "image": "a"}], "readinessGates": gates});
    let pod =
        lab.object("v1", "Pod", name, json!({"metadata": {"labels": {"app": app}}, "spec": spec}));
    lab.cluster().read(&pod)
}

/// The status and the reason of its first gate.
fn gate(lab: &Lab, pod: &Value) -> String {
    let conditions = lab.cluster().read(pod)["status"]["conditions"].take();
    let own = conditions
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["type"] == pod["spec"]["readinessGates"][0]["conditionType"]);
    own.map(|it| {
        format!("{} {}", it["status"].as_str().unwrap(), it["reason"].as_str().unwrap_or("-"))
    })
    .unwrap_or_default()
}

/// Returns the flags with which narthex serves the webhook.
fn register_webhook(lab: &Lab) -> [String; 4] {
    let certificate = Certificate::new(NODE);
    let file = |flag: &str, pem| {
        std::fs::write(lab.file(flag), pem).unwrap();
        format!("--validating-webhook-{flag}={}", lab.file(flag).display())
    };
    let webhook = json!({
        "name": "gates.narthex.io", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore",
        "clientConfig": {"url": format!("https://{NODE}:8443/mutate-v1-pod"), "caBundle": BASE64_STANDARD.encode(&certificate.pem)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    lab.object(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "/gates",
        json!({"webhooks": [webhook]}),
    );
    [
        POOL.into(),
        "--validating-webhook=:8443".into(),
        file("certificate", &certificate.pem),
        file("key", &certificate.key_pem),
    ]
}

#[test]
fn the_webhook_adds_a_gate_that_opens_when_the_pod_passes_its_check() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        let flags = register_webhook(lab);
        let flags = flags.each_ref().map(String::as_str);
        lab.flags(&flags);
        let [old] = lab.service("web");
        lab.object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}}));
        annotate(lab, &[FAST_CHECKS]);
        assert_eq!(
            pod(lab, "early", "web", &[])["spec"]["readinessGates"],
            Value::Null,
            "narthex is down"
        );
        lab.narthex();
        assert_eq!(pod(lab, "unrelated", "db", &[])["spec"]["readinessGates"], Value::Null);

        let gated = pod(lab, "new", "web", &["target-health.alb.ingress.k8s.aws/old"]);
        let [added] = &gated["spec"]["readinessGates"].as_array().unwrap()[..] else {
            panic!("{gated}")
        };
        assert!(
            added["conditionType"]
                .as_str()
                .unwrap()
                .starts_with("target-health.elbv2.k8s.aws/k8s-shop-web-")
        );
        becomes("False Target.NotRegistered", || gate(lab, &gated));

        let new = Pod::start("web");
        new.answer_checks(500);
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "web"}}, "addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
            "endpoints": [{"addresses": [new.ip], "conditions": {"ready": false}, "targetRef": {"kind": "Pod", "name": "new"}}],
        });
        lab.object("discovery.k8s.io/v1", "EndpointSlice", "new", slice);
        let mut conditions = lab.cluster().read(&gated)["status"]["conditions"].take();
        conditions
            .as_array_mut()
            .unwrap()
            .push(json!({"type": "ContainersReady", "status": "True"}));
        lab.cluster().set_status(&gated, json!({"conditions": conditions}));
        becomes("False Target.FailedHealthChecks", || gate(lab, &gated));
        assert_eq!(get(lab, "/").pods(), ips([&old]));
        new.answer_checks(200);
        becomes("True -", || gate(lab, &gated));
        assert_eq!(get(lab, "/").pods(), ips([&old, &new]));

        let orphan =
            pod(lab, "orphan", "gone", &["target-health.elbv2.k8s.aws/k8s-shop-gone-0123456789"]);
        becomes("True -", || gate(lab, &orphan));

        // A shadow adds no gate, as it would never open it.
        lab.flags(&[&flags[..], &["--shadow"]].concat());
        lab.narthex();
        assert_eq!(pod(lab, "late", "web", &[])["spec"]["readinessGates"], Value::Null);
    });
}

#[test]
fn beside_narthex_aws_a_gate_that_is_not_known_stays_shut() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&register_webhook(lab).each_ref().map(String::as_str));
        lab.service::<1>("web");
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
        let spec = json!({"selector": {"app": "web"}, "ports": ports});
        lab.object("v1", "Service", "web", json!({"spec": spec}));
        let claim = |classes: Value| {
            let change =
                json!({"metadata": {"annotations": {"narthex.io/claimed-by-aws": classes}}});
            lab.cluster().patch("/apis/networking.k8s.io/v1/ingressclasses/alb", change);
        };
        claim(json!("other"));
        let theirs =
            pod(lab, "theirs", "api", &["target-health.elbv2.k8s.aws/k8s-shop-api-0123456789"]);
        lab.address_of(&annotate(lab, &[]));
        // The verdict on a later pod shows that the leader has passed over the earlier one.
        let ours = pod(lab, "ours", "web", &[]);
        becomes("False Target.NotRegistered", || gate(lab, &ours));
        assert_eq!(gate(lab, &theirs), "");
        claim(Value::Null);
        becomes("True -", || gate(lab, &theirs));
    });
}
