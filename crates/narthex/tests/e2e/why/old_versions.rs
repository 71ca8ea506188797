//! What `check` says to those who move from an older ingress-nginx.

use super::*;

/// Checks an Ingress with a snippet, beside a controller of that version.
fn check(tag: &str, flag: &str, settings: Value) -> Ran {
    let container = json!({
        "name": "controller",
        "image": format!("example.test:5000/ingress-nginx/controller:{tag}"),
        "args": ["/nginx-ingress-controller", "--configmap=old/settings", flag],
    });
    let snippet = json!({"nginx.ingress.kubernetes.io/configuration-snippet": "expires 1h;"});
    let items = json!([
        {
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "old", "name": "old"},
            "spec": {"template": {"spec": {"containers": [container]}}},
        },
        {
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"namespace": "old", "name": "settings"},
            "data": settings,
        },
        {
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"namespace": "shop", "name": "web", "annotations": snippet},
            "spec": {
                "ingressClassName": "nginx",
                "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}},
            },
        },
    ]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    run(["check", "-ojson", "-f", "-"], list.to_string())
}

/// The name of each setting whose default has changed.
fn changed(checked: &Ran) -> Vec<String> {
    let findings = checked.json()["findings"].as_array().unwrap().clone();
    let defaults = findings.iter().filter(|finding| finding["reason"] == "OldDefault");
    defaults.map(|it| it["problem"].as_str().unwrap().split(' ').next().unwrap().into()).collect()
}

#[test]
fn each_default_that_a_swap_would_change_is_named() {
    let decided = json!({
        "annotations-risk-level": "Critical",
        "allow-cross-namespace-resources": "false",
        "strict-validate-path-type": "true",
    });
    let validates = "--enable-annotation-validation";
    assert_eq!(changed(&check("v1.11.5@sha256:0", validates, decided.clone())), ["enable-metrics"]);
    assert_eq!(
        changed(&check("v1.8.2", "--enable-metrics=false", decided)),
        ["allow-snippet-annotations", "enable-annotation-validation"]
    );
    for tag in ["v1.12.0", "latest"] {
        assert_eq!(changed(&check(tag, "--v=2", json!({}))), [""; 0]);
    }
}

#[test]
fn snippets_that_are_allowed_lack_only_the_risk_level() {
    let checked = check("v1.11.5", "--v=2", json!({"allow-snippet-annotations": "true"}));
    assert_has(&checked.text, &["annotations-risk-level: Critical"]);
    assert!(!checked.text.contains("allow-snippet-annotations"), "{}", checked.text);
}
