//! Gateway API's routes in `check`, `explain`, `serve -f`, the status page, metrics and diagnoses.

mod checking;
mod explaining;
mod observing;
mod serving;

use super::*;

const API: &str = "gateway.networking.k8s.io/v1";
const PUBLISH: &str = "--publish-status-address=192.0.2.1";

/// A Gateway with an address of its own, and a route of each kind.
const FIVE_KINDS: &str = r#"apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: narthex
  listeners:
  - {name: http, protocol: HTTP, port: 80}
  - {name: https, protocol: HTTPS, port: 443, hostname: "*.a.test", tls: {certificateRefs: [{name: cert}]}}
  - {name: pass, protocol: TLS, port: 443, hostname: "*.b.test", tls: {mode: Passthrough}}
  - {name: tls, protocol: TLS, port: 993, tls: {mode: Terminate, certificateRefs: [{name: cert}]}}
  - {name: tcp, protocol: TCP, port: 5432}
  - {name: udp, protocol: UDP, port: 53}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec: {parentRefs: [{name: edge}], hostnames: ["*.a.test"], rules: [{backendRefs: [{name: web, port: 80}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: rpc}
spec: {parentRefs: [{name: edge}], hostnames: [rpc.test], rules: [{backendRefs: [{name: rpc, port: 90}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: db}
spec: {parentRefs: [{name: edge}], hostnames: [db.b.test], rules: [{backendRefs: [{name: db, port: 443}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: pg}
spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: pg, port: 5432}, {name: pg2, port: 5432, weight: 3}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: dns}
spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: dns, port: 53}]}]}
"#;

/// What a team keeps beside its application.
const LONE_ROUTE: &str = "apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: edge, namespace: infra}]
  hostnames: [shop.test]
  rules:
  - matches: [{path: {type: PathPrefix, value: /cart}}]
    filters: [{type: ExtensionRef, extensionRef: {group: narthex.io, kind: RouteSettings, name: staff}}]
    backendRefs: [{name: cart, port: 80}]
  - backendRefs: [{name: web, namespace: other, port: 80}]
---
apiVersion: narthex.io/v1alpha1
kind: RouteSettings
metadata: {name: staff, namespace: shop}
spec:
  settings:
    auth-type: basic
    auth-secret: users
    proxy-buffers-number: '4'
";

fn check(input: impl AsRef<[u8]>) -> Ran {
    run(["check", "-f", "-", "-ojson"], input)
}

fn explain(url: &str, input: &str) -> Ran {
    run(["explain", url, "-f", "-"], input)
}

/// Each finding as "SEVERITY REASON KIND LINE".
fn findings(checked: &Ran) -> Vec<String> {
    let line = |it: &Value| {
        let parts =
            [&it["severity"], &it["reason"], &it["object"]["kind"], &it["location"]["line"]];
        parts.map(Value::to_string).join(" ").replace('"', "")
    };
    checked.json()["findings"].as_array().unwrap().iter().map(line).collect()
}

/// Each object as "KIND NAME VERDICT".
fn verdicts(checked: &Ran) -> Vec<String> {
    let line =
        |it: &Value| ["kind", "name", "verdict"].map(|key| it[key].as_str().unwrap()).join(" ");
    checked.json()["objects"].as_array().unwrap().iter().map(line).collect()
}

fn gateway(lab: &Lab, name: &str, class: &str, listeners: Value) -> Value {
    let spec = json!({"gatewayClassName": class, "listeners": listeners});
    lab.object(API, "Gateway", name, json!({"spec": spec}))
}

fn http() -> Value {
    json!({"name": "http", "protocol": "HTTP", "port": 80})
}

fn https(secret: &str) -> Value {
    json!({"name": "https", "protocol": "HTTPS", "port": 443, "tls": {"certificateRefs": [{"name": secret}]}})
}

fn route(lab: &Lab, kind: &str, name: &str, parent: &str, hosts: &[&str], rules: Value) -> Value {
    let mut spec = json!({"parentRefs": [{"name": parent}], "rules": rules});
    if !hosts.is_empty() {
        spec["hostnames"] = json!(hosts);
    }
    lab.object(API, kind, name, json!({"spec": spec}))
}

/// A rule for a prefix. The Service is made as for [`Lab::ingress`].
fn rule(lab: &Lab, prefix: &str, service: &str) -> Value {
    let mut rule = to(lab, service);
    rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": prefix}}]);
    rule
}

fn to(lab: &Lab, service: &str) -> Value {
    lab.backend(service);
    json!({"backendRefs": [{"name": service, "port": 80}]})
}

fn with_settings(lab: &Lab, mut rule: Value, name: &str, settings: Value) -> Value {
    lab.object(
        "narthex.io/v1alpha1",
        "RouteSettings",
        name,
        json!({"spec": {"settings": settings}}),
    );
    let named = json!({"group": "narthex.io", "kind": "RouteSettings", "name": name});
    rule["filters"] = json!([{"type": "ExtensionRef", "extensionRef": named}]);
    rule
}

/// Gives a cluster the CRDs, the rights, and a class `narthex-shared` of this controller.
fn install(lab: &Lab, controller: &str) {
    lab.install_gateway_api(Crds::Standard);
    lab.allow_gateway_api();
    lab.config_map("edge/shared", json!({"share-address": "true"}));
    let parameters =
        json!({"group": "", "kind": "ConfigMap", "namespace": "edge", "name": "shared"});
    let spec = json!({"controllerName": controller, "parametersRef": parameters});
    lab.object(API, "GatewayClass", "/narthex-shared", json!({"spec": spec}));
}

/// The port of this machine that the log gives for a port of a Gateway.
fn announced(lab: &Lab, port: u16, gateway: &str) -> u16 {
    let line = lab.narthex().line_with(&format!("port {port} of gateway/shop/{gateway} is served"));
    line.trim().rsplit(':').next().unwrap().parse().unwrap()
}
