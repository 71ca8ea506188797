//! `narthex convert`. Each file in `convert/` is an input, and has its result beside it.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::lab::*;

const CASES: [&str; 7] =
    ["canary", "differences", "left-out", "patterns", "settings", "standard", "whole-host"];

struct Converted {
    status: i32,
    yaml: String,
    report: String,
}

fn convert(arguments: &[&str], input: &str) -> Converted {
    let mut child = Command::new(env!("CARGO_BIN_EXE_narthex"))
        .args(["convert", "--enable-ssl-passthrough"])
        .args(arguments)
        .env("KUBECONFIG", "/nonexistent")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    Converted {
        status: output.status.code().unwrap(),
        yaml: String::from_utf8(output.stdout).unwrap(),
        report: String::from_utf8(output.stderr).unwrap(),
    }
}

fn case(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/crates/narthex/tests/e2e/convert/{name}.yaml")).unwrap()
}

impl Converted {
    fn objects(&self) -> Vec<Value> {
        serde_saphyr::from_multiple(&self.yaml).unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.report).expect(&self.report)
    }
}

/// An Ingress with more paths and names than one route or Gateway holds, and the longest name.
fn large() -> String {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let path = |n| json!({"path": format!("/p{n}/"), "pathType": "Prefix", "backend": backend});
    let aliases = Vec::from_iter((0..17).map(|n| format!("alias-{n}.test"))).join(",");
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {
            "namespace": "shop",
            "name": "n".repeat(253),
            "annotations": {"nginx.ingress.kubernetes.io/server-alias": aliases},
        },
        "spec": {"rules": [{
            "host": format!("{0}.{0}.test", "h".repeat(60)),
            "http": {"paths": Value::from_iter((0..9).map(path))},
        }]},
    });
    ingress.to_string()
}

#[test]
fn each_case_gives_its_objects_and_its_report() {
    for name in CASES {
        let Converted { status, yaml, report } = convert(&["-f", "-"], &case(name));
        insta::with_settings!(
            {snapshot_path => "convert", prepend_module_to_snapshot => false, omit_expression => true},
            { insta::assert_snapshot!(name, format!("exit status {status}\n\n{report}\n{yaml}")) }
        );
    }
}

#[test]
fn the_order_of_the_input_and_an_earlier_conversion_change_nothing() {
    let input = case("whole-host");
    let first = convert(&["-f", "-"], &input);
    let reversed = Vec::from_iter(input.rsplit("---\n")).join("---\n");
    assert_eq!(convert(&["-f", "-"], &reversed).yaml, first.yaml);

    let again = convert(&["-f", "-"], &(input + &first.yaml));
    assert_eq!((again.status, &again.yaml), (first.status, &first.yaml), "{}", again.report);
    assert!(again.report.contains("Applying replaces objects that exist"), "{}", again.report);
}

#[test]
fn the_report_is_also_json() {
    let report = convert(&["-f", "-", "-o", "json"], &case("differences")).json();
    assert_eq!(
        report["converted"][2],
        json!({"namespace": "shop", "name": "site", "needsRouteSettings": true})
    );
    assert_eq!(report["kept"][0]["purposes"], json!(["server-snippet"]));
    let difference = &report["differences"][0];
    assert_eq!(difference["ingress"], "shop/framed");
    assert_eq!(difference["request"], "GET https://framed.test/");
}

#[test]
fn unusable_input_gives_no_objects() {
    let own_address = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "GatewayClass",
        "metadata": {"name": "narthex-shared"},
        "spec": {"controllerName": "narthex.io/gateway"},
    });
    let inputs = [
        (case("canary") + "---\nkind: [", "<stdin>:"),
        (format!("{}---\n{own_address}", case("canary")), "share-address"),
        (own_address.to_string(), "holds no Ingress of ingress-nginx"),
    ];
    for (input, complaint) in inputs {
        let Converted { status, yaml, report } = convert(&["-f", "-"], &input);
        assert_eq!((status, yaml.as_str()), (2, ""), "{report}");
        assert!(report.contains(complaint), "{report}");
    }
}

#[test]
fn the_api_server_takes_every_object_under_the_standard_channel() {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Standard);
        for namespace in ["staff", "other", "next"] {
            lab.object("v1", "Namespace", &format!("/{namespace}"), json!({}));
        }
        let large = convert(&["-f", "-"], &large());
        assert_eq!(large.status, 0, "{}", large.report);
        let kinds = Vec::from_iter(large.objects().into_iter().map(|it| it["kind"].clone()));
        assert_eq!(
            kinds,
            ["Gateway", "Gateway", "HTTPRoute", "HTTPRoute", "HTTPRoute", "HTTPRoute"]
        );

        // kubectl reads the text itself, by rules of YAML that take `on` for a boolean.
        let file = lab.file("routes.yaml");
        for converted in CASES.map(|name| convert(&["-f", "-"], &case(name))).iter().chain([&large])
        {
            fs::write(&file, &converted.yaml).unwrap();
            let arguments = ["apply", "--dry-run=server", "-f", file.to_str().unwrap()];
            let applied = lab.cluster().kubectl(&arguments).unwrap();
            assert_eq!(applied.lines().count(), converted.objects().len());
        }
    });
}

#[test]
fn a_host_gives_the_same_answers_once_its_ingresses_are_deleted() {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Standard);
        lab.allow_gateway_api();
        let certificate = Certificate::new(HOST);
        let authority = Certificate::new("authority");
        lab.secret("users", json!({"auth": "ann:{PLAIN}secret"}));
        lab.secret("ca", json!({"ca.crt": authority.pem}));
        let password = [("auth-type", "basic"), ("auth-secret", "users")];
        let canary = [("canary", "true"), ("canary-by-header", "X-Next")];
        let rewrite = [("rewrite-target", "/$2")];
        let demand = [("auth-tls-secret", "shop/ca")];
        let ingresses = [
            lab.ingress(&["/ Prefix web", "/docs/ Prefix web:http"]).tls(&certificate).apply(),
            lab.ingress(&["/admin Prefix admin"]).annotations(&password).apply(),
            lab.ingress(&["/ Prefix next"]).annotations(&canary).apply(),
            (lab.ingress(&["/api(/|$)(.*) ImplementationSpecific api"]).host("api.test"))
                .annotations(&rewrite)
                .apply(),
            lab.ingress(&["/ Prefix partners"]).host("partners.test").annotations(&demand).apply(),
        ];
        let answers = || {
            let secure = |target| Request::new(target).https();
            let requests = [
                Request::new("/cart/"),
                secure("/cart"),
                secure("/cart").header("X-Next", "always"),
                secure("/docs?a=b"),
                secure("/admin"),
                secure("/admin").header("Authorization", "Basic YW5uOnNlY3JldA=="),
                Request::new("/API/users").host("api.test"),
                Request::new("/other").host("api.test"),
                Request::new("/").host("partners.test"),
                secure("/").host("partners.test"),
            ];
            requests.map(|request| {
                let response = request.send();
                let location = response.header("location").unwrap_or_default();
                format!("{} {location}", response.served()).trim().to_owned()
            })
        };
        let expected = [
            "308 https://shop.test/cart",
            "web",
            "next",
            "301 https://shop.test/docs/?a=b",
            "401",
            "admin",
            "api",
            "404",
            "400",
            "400",
        ];
        lab.narthex();
        becomes(expected, answers);

        // The class is not installed yet.
        let kubeconfig = format!("--kubeconfig={}", lab.cluster().admin_kubeconfig().display());
        let converted = convert(&[&kubeconfig, "--configmap=edge/settings"], "");
        assert_eq!(converted.status, 0, "{}", converted.report);
        lab.config_map("edge/shared", json!({"share-address": "true"}));
        let parameters =
            json!({"group": "", "kind": "ConfigMap", "namespace": "edge", "name": "shared"});
        let class =
            json!({"spec": {"controllerName": "narthex.io/gateway", "parametersRef": parameters}});
        lab.object("gateway.networking.k8s.io/v1", "GatewayClass", "/narthex-shared", class);
        let objects = Vec::from_iter(converted.objects().into_iter().map(|it| lab.apply(it)));
        for route in objects.iter().filter(|object| object["kind"] == "HTTPRoute") {
            becomes(json!("True"), || {
                lab.cluster().read(route)["status"]["parents"][0]["conditions"][0]["status"].clone()
            });
        }
        assert_eq!(answers(), expected);
        let again = convert(&[&kubeconfig, "--configmap=edge/settings"], "");
        assert_eq!((again.status, &again.yaml), (0, &converted.yaml), "{}", again.report);

        ingresses.iter().for_each(|ingress| lab.delete(ingress));
        lab.narthex();
        assert_eq!(answers(), expected);
        assert_eq!(Request::new("/").https().send().certificate, Some(certificate.der.clone()));

        // It is the routes that answer.
        objects.iter().for_each(|object| lab.delete(object));
        becomes("404", || Request::new("/cart").https().send().served());
    });
}
