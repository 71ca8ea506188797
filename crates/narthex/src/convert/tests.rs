//! The comparison can fail: each thing that it compares is tampered with in turn.

use clap::Parser;
use narthex_compile::{Compiler, Object, Options, StaticBackend, manifests};
use serde_json::{Value, json};

use super::*;
use crate::input::offline;

fn ingress(name: &str, host: &str, annotations: &[(&str, &str)]) -> Value {
    let annotation = |(key, text): &(&str, &str)| {
        let prefix = if key.contains('/') { "" } else { "nginx.ingress.kubernetes.io/" };
        (format!("{prefix}{key}"), json!(text))
    };
    let backend = json!({"service": {"name": name, "port": {"number": 80}}});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": name, "annotations": Value::from_iter(annotations.iter().map(annotation))},
        "spec": {
            "ingressClassName": "nginx",
            "tls": [{"hosts": [host], "secretName": "certificate"}],
            "rules": [{"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
        },
    })
}

/// The aspects that differ once `from` has become `to` in the objects.
fn aspects(items: &[Value], from: &str, to: &str) -> BTreeSet<&'static str> {
    let settings = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "settings"},
        "data": {"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"},
    });
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": ([items, &[settings]].concat())});
    let mut objects = manifests::parse(list.to_string().as_bytes()).unwrap();
    objects.extend(Object::implied_services(&objects));
    let flags = ["narthex", "--configmap=default/settings", "--enable-ssl-passthrough"];
    // Only a pod has health checks.
    let pod = StaticBackend {
        service: "default/web".parse().unwrap(),
        port: "80".into(),
        address: "192.0.2.1:80".parse().unwrap(),
    };
    let options = Options {
        is_partial: true,
        assume_class: true,
        static_backends: vec![pod],
        ..Options::parse_from(flags)
    };
    let mut compiler = Compiler::new(options.clone());
    let compiled = offline::compile(&mut compiler, objects.clone()).unwrap();
    let mut input = CompiledInput { options, compiler, compiled, objects };

    stand_ins::add(&mut input, true, true).unwrap();
    let mut conversion = input.compiler.convert("shared").unwrap();
    assert!(conversion.yaml.contains(from), "{from:?} is not in:\n{}", conversion.yaml);
    conversion.yaml = conversion.yaml.replace(from, to);
    let forms = Forms::of(&mut input, &conversion, "shared").unwrap();
    let differences = compare::compare(&forms, &conversion.ports).differences;
    differences.values().map(|difference| difference.aspect).collect()
}

#[track_caller]
fn assert_caught(items: &[Value], from: &str, to: &str, aspect: &str) {
    assert_eq!(aspects(items, from, from), BTreeSet::new(), "before {from:?} was changed");
    let found = aspects(items, from, to);
    assert!(found.contains(aspect), "without {from:?}, only {found:?}");
}

#[test]
fn an_annotation_that_is_lost_is_caught() {
    let cases: [(&[(&str, &str)], &str); 29] = [
        (&[("allowlist-source-range", "10.0.0.0/8")], "where it ends"),
        (&[("denylist-source-range", "10.0.0.0/8")], "where it ends"),
        (&[("auth-type", "basic"), ("auth-secret", "users")], "where it ends"),
        (&[("auth-url", "http://auth.test/")], "its guards"),
        (
            &[("auth-method", "POST"), ("auth-url", "http://auth.test/")],
            "what the auth server is asked",
        ),
        (
            &[("auth-signin", "http://login.test/"), ("auth-url", "http://auth.test/")],
            "where it ends",
        ),
        (&[("limit-rps", "5")], "its rate limits"),
        (&[("proxy-body-size", "5m")], "where it ends"),
        (&[("proxy-read-timeout", "5")], "its timeouts"),
        (
            &[("proxy-read-timeout", "5"), ("auth-type", "digest"), ("auth-secret", "users")],
            "its timeouts",
        ),
        (&[("proxy-next-upstream-tries", "5")], "its retries"),
        (&[("proxy-buffering", "on")], "its buffering"),
        (&[("affinity", "cookie")], "how a pod is chosen"),
        (&[("custom-http-errors", "404")], "its error pages"),
        (&[("mirror-target", "http://copy.test/")], "its mirrors"),
        (&[("backend-protocol", "GRPC")], "the protocol to its pods"),
        (&[("rewrite-target", "/other")], "what the pod is asked for"),
        (&[("upstream-vhost", "inner.test")], "the headers that the pod gets"),
        (&[("enable-cors", "true")], "the headers of its response"),
        (&[("proxy-cookie-path", "/a /b")], "the headers of its response"),
        (&[("configuration-snippet", "sub_filter a b;")], "how a pod's response is changed"),
        (
            &[
                ("fastcgi-index", "index.php"),
                ("backend-protocol", "FCGI"),
                ("ssl-prefer-server-ciphers", "true"),
            ],
            "its FastCGI parameters",
        ),
        (
            &[("server-snippet", "large_client_header_buffers 8 32k;")],
            "its limits on a request's head",
        ),
        (&[("enable-access-log", "false")], "its logging and tracing"),
        (&[("ssl-ciphers", "ECDHE-RSA-AES128-GCM-SHA256")], "its TLS versions and ciphers"),
        (&[("server-snippet", "if ($arg_a) { return 403; }")], "what its server snippet does"),
        (&[("auth-tls-secret", "default/ca")], "its demand for client certificates"),
        (&[("server-snippet", "if ($http_x_bot = yes) { return 403; }")], "where it ends"),
        (
            &[
                ("proxy-ssl-verify", "on"),
                ("proxy-ssl-secret", "default/ca"),
                ("backend-protocol", "HTTPS"),
            ],
            "TLS to its pods",
        ),
    ];
    for (annotations, aspect) in cases {
        let key = format!("{}:", annotations[0].0);
        assert_caught(&[ingress("web", "shop.test", annotations)], &key, "lost:", aspect);
    }
}

#[test]
fn a_route_or_a_listener_that_is_changed_is_caught() {
    let plain = [ingress("web", "shop.test", &[])];
    assert_caught(&plain, "type: PathPrefix", "type: Exact", "where it ends");
    assert_caught(&plain, "force-ssl-redirect:", "lost:", "where it ends");
    assert_caught(&plain, "name: certificate", "name: other", "its certificate");
    let slash = "preserve-trailing-slash: 'true'\n    force-ssl-redirect:";
    assert_caught(&plain, "force-ssl-redirect:", slash, "where it is redirected");

    let checked = [ingress("web", "shop.test", &[("narthex.io/health-check-path", "/up")])];
    assert_caught(&checked, "/up", "/down", "its health checks");
    let aliased = [ingress("web", "shop.test", &[("server-alias", "alias.test")])];
    assert_caught(&aliased, "alias.test", "other.test", "where it ends");
    let wildcard = [ingress("web", "*.shop.test", &[])];
    assert_caught(&wildcard, "[a-z0-9_-]+", ".+", "where it ends");
    let passed = [ingress("web", "shop.test", &[("ssl-passthrough", "true")])];
    assert_caught(&passed, "kind: TLSRoute", "kind: TCPRoute", "where it ends");
}

#[test]
fn a_canary_that_is_changed_is_caught() {
    let canary = [
        ("canary", "true"),
        ("canary-weight", "10"),
        ("canary-by-header", "X-Next"),
        ("canary-by-cookie", "beta"),
    ];
    let both = [ingress("web", "shop.test", &[]), ingress("next", "shop.test", &canary)];
    for (from, to) in [("weight: 10", "weight: 11"), ("X-Next", "X-Other"), ("beta", "gamma")] {
        assert_caught(&both, from, to, "where it ends");
    }
}
