//! Gateway API's routes in `check`, `explain`, `serve -f`, the status page, metrics and diagnoses.

use std::net::UdpSocket;
use std::time::Duration;

use opentelemetry_proto::tonic::common::v1::any_value;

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

#[test]
fn check_places_findings_on_each_kind_and_leaves_another_controllers_alone() {
    let faults = r#"---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: odd}
spec: {gatewayClassName: narthex-shared, listeners: [{name: tcp, protocol: TCP, port: 22}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: lost}
spec: {parentRefs: [{name: edge, sectionName: htps}]}
---
apiVersion: narthex.io/v1alpha1
kind: RouteSettings
metadata: {name: slow}
spec: {settings: {limit-rsp: "3"}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: theirs}
spec: {gatewayClassName: istio, listeners: [{name: odd, protocol: SCTP, port: 1}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: theirs}
spec: {parentRefs: [{name: theirs}], rules: [{filters: [{type: Odd}]}]}
"#;
    assert_eq!(check(FIVE_KINDS).status, 0);
    let input = format!("{FIVE_KINDS}{faults}");
    let checked = check(&input);
    let mut serious = findings(&checked);
    serious.retain(|finding| !finding.starts_with("note"));
    assert_eq!(
        serious,
        [
            "error PortUnavailable Gateway 42",
            "warning RouteNotAttached HTTPRoute 47",
            "warning UnknownAnnotation RouteSettings 52"
        ]
    );
    assert_eq!(
        verdicts(&checked),
        [
            "GRPCRoute rpc same",
            "Gateway edge same",
            "Gateway odd refuses",
            "Gateway theirs unserved",
            "HTTPRoute lost unserved",
            "HTTPRoute theirs unserved",
            "HTTPRoute web same",
            "TCPRoute pg same",
            "TLSRoute db same",
            "UDPRoute dns same"
        ]
    );
    let told = run(["check", "-f", "-", "--fail-on=refusal"], &input);
    assert_eq!(told.status, 1);
    assert_has(
        &told.text,
        &[
            "Checked 3 Gateways, 1 GRPCRoute, 3 HTTPRoutes, 1 TCPRoute, 1 TLSRoute and 1 UDPRoute.",
            "6 will be served",
            "HTTPRoute default/theirs: its Gateway is not one of narthex's",
        ],
    );
    assert!(!told.text.contains("Ingress"), "{}", told.text);
}

#[test]
fn check_takes_a_lone_route_for_a_part_of_a_whole_and_still_finds_its_faults() {
    let notes = [
        "note RouteNotAttached HTTPRoute 5",
        "note RefNotPermitted HTTPRoute 11",
        "note SecretNotFound RouteSettings 19",
    ];
    let windows = format!("\u{feff}{}", LONE_ROUTE.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [LONE_ROUTE.into(), windows.into_bytes(), utf16] {
        let checked = check(saved);
        assert_eq!((checked.status, findings(&checked)), (0, notes.map(String::from).into()));
        assert_eq!(verdicts(&checked), ["HTTPRoute shop same"]);
        assert_eq!(
            checked.json()["withoutEffect"][0]["name"],
            "proxy-buffers-number in RouteSettings"
        );
    }

    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web, namespace: other}\n";
    for (input, status, wanted) in [
        (LONE_ROUTE.replace("PathPrefix", "Prefix"), 1, "error InvalidRoute HTTPRoute 8"),
        (LONE_ROUTE.replace("basic", "basik"), 1, "error InvalidRoute HTTPRoute 9"),
        (format!("{LONE_ROUTE}---\n{service}"), 1, "warning RefNotPermitted HTTPRoute 11"),
        (format!("{LONE_ROUTE}---\n{LONE_ROUTE}"), 1, "warning DuplicateObject HTTPRoute 3"),
        (LONE_ROUTE.replace("hostnames", "hostname"), 2, "error InvalidManifest null 6"),
        (LONE_ROUTE.replace("shop.test", "'${HOST}'"), 2, "error InvalidManifest null 6"),
        (LONE_ROUTE.replace("'4'", "4"), 2, "error InvalidManifest null 20"),
    ] {
        let checked = check(input);
        assert_has(&findings(&checked).join("\n"), &[wanted]);
        assert_eq!(checked.status, status, "{wanted}");
    }
}

#[test]
fn an_assumed_gateway_takes_every_kind_and_keeps_its_sections_apart() {
    let (_, routes) = FIVE_KINDS.split_once("---\n").unwrap();
    assert_eq!(check(routes).json()["summary"]["same"], 5);
    assert_has(&explain("https://db.b.test", routes).text, &["TLSRoute default/db has TLS"]);

    let on = |name: &str, section: &str| {
        format!(
            "---\napiVersion: {API}\nkind: HTTPRoute\nmetadata: {{name: {name}}}\n\
             spec: {{parentRefs: [{{name: edge, sectionName: {section}}}], \
             rules: [{{backendRefs: [{{name: {name}, port: 80}}]}}]}}\n"
        )
    };
    let apart = [on("plain", "http"), on("one", "https-one"), on("two", "https-two")].concat();
    assert_eq!(check(&apart).reasons(), [""; 0]);
    assert_has(&explain("http://a.test", &apart).text, &["HTTPRoute default/plain"]);
    assert_has(&explain("https://a.test", &apart).text, &["HTTPRoute default/one"]);
    assert_eq!(check(apart + &on("twin", "http")).reasons(), ["RouteConflict"]);
}

#[test]
fn check_names_a_faulty_policy_but_not_one_whose_authorities_are_elsewhere() {
    let policy = |validation: &str| {
        format!(
            "{FIVE_KINDS}---\napiVersion: v1\nkind: Service\nmetadata: {{name: web}}\n\
             spec: {{ports: [{{port: 80}}]}}\n\
             ---\napiVersion: {API}\nkind: BackendTLSPolicy\nmetadata: {{name: web}}\nspec:\n  \
             targetRefs: [{{group: '', kind: Service, name: web}}]\n  \
             validation: {{hostname: web, caCertificateRefs: [{{group: '', name: ca, kind: {validation}}}]}}\n"
        )
    };
    assert_eq!(check(policy("ConfigMap")).status, 0);
    assert_has(
        &findings(&check(policy("Bucket"))).join("\n"),
        &["InvalidPolicy HTTPRoute 17", "CertificateUnusable BackendTLSPolicy 49"],
    );
}

#[test]
fn check_and_explain_read_a_clusters_routes_under_any_controller_name() {
    in_cluster(|lab| {
        install(lab, "example.test/own");
        gateway(lab, "edge", "narthex-shared", json!([http()]));
        let rules = json!([rule(lab, "/", "web"), rule(lab, "/typo", "no-such")]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);
        route(lab, "HTTPRoute", "stray", "egde", &[HOST], json!([to(lab, "web")]));
        assert_eq!(run_on(lab, &["check", "-ojson"]).reasons(), [""; 0]);

        let flag = "--gateway-controller-name=example.test/own";
        let checked = run_on(lab, &["check", "-ojson", flag]);
        assert_eq!(checked.reasons(), ["ServiceNotFound", "RouteNotAttached"]);
        assert_eq!(
            verdicts(&checked),
            ["Gateway edge same", "HTTPRoute main same", "HTTPRoute stray unserved"]
        );
        let explained = run_on(lab, &["explain", "http://shop.test/", flag]);
        assert_has(&explained.text, &["/ of HTTPRoute shop/main (spec.rules[0]) wins"]);
    });
}

#[test]
fn probing_reaches_the_pods_of_routes() {
    from_files(|lab| {
        let tcp = json!({"name": "tcp", "protocol": "TCP", "port": 5432});
        gateway(lab, "edge", "narthex", json!([http(), tcp]));
        lab.service::<1>("dead")[0].kill();
        lab.service::<1>("blue")[0].serve_only_root();
        lab.service::<1>("sick")[0].answer_checks(500);
        let mut rewritten = rule(lab, "/green", "blue");
        let path = json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"});
        rewritten["filters"] = json!([{"type": "URLRewrite", "urlRewrite": {"path": path}}]);
        let sick = rule(lab, "/sick", "sick");
        let sick = with_settings(lab, sick, "checked", json!({"health-check-path": "/"}));
        let rules =
            json!([rule(lab, "/dead", "dead"), rule(lab, "/blue", "blue"), rewritten, sick]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);
        route(lab, "TCPRoute", "db", "edge", &[], json!([to(lab, "dead")]));

        let checked = run_on(lab, &["check", "--probe", "-ojson"]);
        let mut found = findings(&checked);
        found.sort();
        assert_eq!(
            found,
            [
                "warning BackendPathNotFound HTTPRoute 1",
                "warning BackendRefusedConnection HTTPRoute 1",
                "warning BackendRefusedConnection TCPRoute 1",
                "warning TargetUnhealthy HTTPRoute 1"
            ]
        );
        assert_eq!(checked.json()["probed"], json!({"reached": 3, "unreached": 0}));
    });
}

#[test]
fn explain_follows_each_kind_of_route() {
    let wanted: [(_, &[_]); 9] = [
        (
            "https://x.a.test/",
            &["port 443 of Gateway default/edge", "*.a.test, which also takes x.a.test", "web:80"],
        ),
        ("http://rpc.test/a.B/C", &["GRPCRoute default/rpc (spec.rules[0]) wins", "HTTP/2"]),
        ("http://no.test/", &["No route of this port is for no.test", "answers 404"]),
        (
            "https://db.b.test/",
            &["TLSRoute default/db has TLS passthrough", "undecrypted", "db:443"],
        ),
        ("https://no.b.test/", &["No TLSRoute of this port is for no.b.test", "is closed"]),
        ("https://db.b.test:993/", &["Certificate", "gets the decrypted connection", "db:443"]),
        ("tcp://edge:5432", &["TCPRoute default/pg", "1 to \"pg\", 3 to \"pg2\"", "pg2:5432"]),
        ("udp://edge:53", &["UDPRoute default/dns", "dns:53"]),
        ("udp://edge:5432", &["nothing takes UDP on port 5432"]),
    ];
    for (url, parts) in wanted {
        assert_has(&explain(url, FIVE_KINDS).text, parts);
    }
    let json = run(["explain", "tcp://edge:5432", "-ojson", "-f", "-"], FIVE_KINDS).json();
    assert_eq!(
        json!([json["ingress"], json["kind"], json["object"], json["outcome"]]),
        json!([null, "TCPRoute", "default/pg", {"kind": "stream"}])
    );
    assert_has(
        &explain("https://shop.test/", LONE_ROUTE).text,
        &["GET / HTTP/1.1", "other/web:80"],
    );
}

#[test]
fn explain_follows_the_streams_of_a_config_map_and_of_a_load_balancer() {
    let input = "apiVersion: v1
kind: ConfigMap
metadata: {name: tcp}
data: {'9000': 'default/db:5432'}
---
apiVersion: v1
kind: Service
metadata: {name: db, annotations: {service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip}}
spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, ports: [{port: 5432}]}
";
    for (url, listener, service) in [
        ("tcp://db:9000", "narthex's own TCP port, 9000", "tcp-default-db-5432"),
        ("tcp://db:5432", "port 5432 of the load balancer", "db:5432"),
    ] {
        let explained =
            run(["explain", url, "--tcp-services-configmap=default/tcp", "-f", "-"], input);
        assert_has(&explained.text, &[listener, "All that the client sends", service]);
    }
}

#[test]
fn explain_says_why_each_rule_lost_and_names_the_winner_that_traffic_meets() {
    from_files(|lab| {
        gateway(lab, "edge", "narthex-shared", json!([http()]));
        let matching = |matched: Value, service| {
            let mut rule = rule(lab, "/cart", service);
            rule["matches"][0]
                .as_object_mut()
                .unwrap()
                .extend(matched.as_object().unwrap().clone());
            rule
        };
        let header = json!([{"name": "beta", "value": "yes"}]);
        let rules = json!([
            matching(json!({}), "web"),
            matching(json!({"method": "GET"}), "web"),
            matching(json!({"method": "GET", "headers": header}), "beta"),
            rule(lab, "/", "web"),
        ]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST, "own.test"], rules);
        route(lab, "HTTPRoute", "wide", "edge", &["*.test"], json!([rule(lab, "/cart/7", "web")]));
        lab.ingress(&["/cart Prefix old", "/cart/old Prefix old"]).name("main").apply();

        let explained = |url| run_on(lab, &["explain", url, "-H", "beta: yes", "-ojson"]).json();
        let lost = |json: &Value| {
            let line = |it: &Value| {
                let parts = ["kind", "object", "field", "why"].map(|key| it[key].as_str().unwrap());
                parts.join(" ").replace("it matches too, but ", "")
            };
            Vec::from_iter(json["way"][1]["lost"].as_array().unwrap().iter().map(line)).join("\n")
        };
        let json = explained("http://shop.test/cart/7");
        assert_eq!(lab.get("/cart/7").header("beta", "yes").send().served(), "beta");
        assert_eq!(json!([json["ingress"], json["kind"]]), json!([null, "HTTPRoute"]));
        assert_eq!(json["way"][1]["won"]["field"], "spec.rules[2]");
        assert_eq!(json["way"][1]["won"]["ingress"], Value::Null);
        assert_has(
            &lost(&json),
            &[
                "HTTPRoute shop/main spec.rules[0] a match that names a method goes first",
                "HTTPRoute shop/main spec.rules[1] the match with more headers goes first",
                "HTTPRoute shop/main spec.rules[3] the longer prefix goes first",
                "HTTPRoute shop/wide spec.rules[0] the narrower hostname goes first",
                "Ingress shop/main spec.rules[0].http.paths[0] of a route and an Ingress with the same path, the older",
            ],
        );

        let json = explained("http://shop.test/cart/old");
        assert_eq!(lab.get("/cart/old").header("beta", "yes").send().served(), "old");
        assert_eq!(json!([json["ingress"], json["kind"]]), json!(["shop/main", "Ingress"]));
        assert_has(&lost(&json), &["HTTPRoute shop/main spec.rules[2] the more specific path"]);
        assert_eq!(explained("http://own.test/")["way"][0]["text"], "own.test");
    });
}

#[test]
fn explain_chooses_among_gateways_and_shows_the_listeners_certificate() {
    from_files(|lab| {
        lab.tls_secret("cert", &Certificate::until(HOST, 2099));
        for (name, host) in [("any", "*.test"), ("exact", HOST), ("other", "other.test")] {
            gateway(lab, name, "narthex", json!([https("cert")]));
            route(lab, "HTTPRoute", name, name, &[host], json!([to(lab, name)]));
        }
        let json = run_on(lab, &["explain", "https://shop.test/", "-ojson"]).json();
        assert_eq!(json["listener"], "port 443 of Gateway shop/exact");
        assert_eq!(json["alsoVia"], json!(["gateway/shop/any"]));
        assert_eq!(json["certificate"], "Secret shop/cert, for shop.test, valid until 2099-01-01");
        let chosen = run_on(lab, &["explain", "https://shop.test/", "--via=gateway/shop/any"]);
        assert_has(&chosen.text, &["HTTPRoute shop/any", "any:80"]);
    });
}

#[test]
fn serve_runs_a_lone_route_on_its_own_ports_until_the_files_have_had_a_gateway() {
    from_files(|lab| {
        let pod = Pod::start("web");
        lab.flags(&[&format!("--backend=shop/web:80={}:8080", pod.ip)]);
        let rules = json!([{"backendRefs": [{"name": "web", "port": 80}]}]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);
        assert_eq!(lab.served(["/"]), ["web"]);
        assert_eq!(lab.get("/").https().send().served(), "web");
        lab.narthex().line_with("Gateway shop/edge is not in the files, so one is assumed");
        lab.narthex()
            .line_with(&format!("gateway/shop/edge shares narthex's own ports: HTTP on {NODE}:80"));

        let real = gateway(lab, "edge", "narthex", json!([http()]));
        assert_eq!(lab.get("/").port(announced(lab, 80, "edge")).send().served(), "web");
        lab.delete(&real);
        assert_eq!(lab.served(["/"]), ["404"]);
        lab.narthex().line_with("RouteNotAttached on HTTPRoute shop/main");
    });
}

#[test]
fn serve_says_where_the_ports_of_streams_are() {
    from_files(|lab| {
        let pod = Pod::start("db");
        let dns = UdpSocket::bind((&*pod.ip, 5353)).unwrap();
        dns.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        lab.flags(&[
            &format!("--backend=shop/db:5432={}:8080", pod.ip),
            &format!("--backend=shop/dns:53={}:5353", pod.ip),
        ]);
        for (kind, name, port) in [("TCPRoute", "db", 5432), ("UDPRoute", "dns", 53)] {
            route(
                lab,
                kind,
                name,
                "edge",
                &[],
                json!([{"backendRefs": [{"name": name, "port": port}]}]),
            );
        }
        assert_eq!(lab.get("/").port(announced(lab, 5432, "edge")).send().served(), "db");
        let client = UdpSocket::bind((CLIENT, 0)).unwrap();
        client.send_to(b"ping", (NODE, announced(lab, 53, "edge"))).unwrap();
        let mut got = [0; 4];
        dns.recv(&mut got).unwrap();
        assert_eq!(&got, b"ping");
    });
}

#[test]
fn the_page_lists_gateways_and_draws_routes_beside_ingresses() {
    from_files(|lab| {
        lab.flags(&["--gateway-address-pool=10.243.0.0/24"]);
        lab.tls_secret("cert", &Certificate::until(HOST, 2099));
        gateway(lab, "edge", "narthex-shared", json!([http(), https("cert")]));
        let tcp = json!({"name": "tcp", "protocol": "TCP", "port": 5432});
        gateway(lab, "inner", "narthex", json!([http(), https("absent"), tcp]));
        let [well, sick] = lab.service("cart");
        sick.answer_checks(500);
        let checks = json!({"health-check-path": "/", "health-check-interval": "1"});
        let checked = with_settings(lab, rule(lab, "/cart", "cart"), "checked", checks);
        let rules = json!([checked, rule(lab, "/typo", "no-such")]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);
        route(lab, "GRPCRoute", "rpc", "inner", &["rpc.test"], json!([to(lab, "web")]));
        route(lab, "TCPRoute", "db", "inner", &[], json!([to(lab, "web")]));
        lab.web(&[]);
        lab.narthex().line_with("TargetUnhealthy on HTTPRoute shop/main");
        eventually("the page has it", || open(lab).contains(&"TargetUnhealthy".into()));

        let status: Value =
            serde_json::from_slice(&status_page(lab, "/api/status").send().body).unwrap();
        let [edge, inner] = [0, 1].map(|at| &status["gateways"]["items"][at]);
        assert_eq!(status["gatewayRoutes"], 3);
        assert_eq!(edge["sharesAddress"], true);
        assert_eq!(
            edge["listeners"][0],
            json!({"name": "http", "attachedRoutes": 1, "problem": null})
        );
        let address = inner["addresses"][0].as_str().unwrap();
        assert_eq!(inner["ports"][0], json!({"port": 80, "servedOn": format!("{address}:80")}));

        let browser = Browser::start();
        browser.open("http://localhost:10246/");
        assert_has(
            &browser.texts("#gateways")[0],
            &["shop/edge", "narthex's own", address, "there is no Secret shop/absent"],
        );
        assert_has(
            &browser.texts("#routes")[0],
            &[
                "rpc.test at gateway/shop/inner",
                "GRPCRoute shop/rpc",
                "gateway/shop/inner, port 5432",
                "TCPRoute shop/db",
            ],
        );
        assert_has(&browser.texts("#certificates")[0], &["shop/cert", "2099-01-01"]);
        browser.submit("[type=search]", HOST);
        assert_eq!(browser.texts(".host > .node"), [HOST]);
        let rules = browser.texts(".rule > .node");
        assert_eq!(rules.len(), 3, "{rules:?}");
        assert_has(
            &rules[1],
            &["/cart", "HTTPRoute shop/main", "on port 80 and 443", "TargetUnhealthy"],
        );
        assert!(rules[2].contains("ServiceNotFound") && !rules[1].contains("ServiceNotFound"));
        let pods = browser.texts(".pod");
        assert_has(&pods[1], &["unhealthy", &sick.ip]);
        assert_has(&pods[2], &["healthy", &well.ip]);
        browser.submit("[name=url]", "https://shop.test/cart");
        assert_has(&browser.texts(".way")[0], &["HTTPRoute shop/main", "Secret shop/cert"]);
    });
}

#[test]
fn routes_have_series_of_their_own_which_clients_cannot_multiply() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH, "--enable-metrics"]);
        install(lab, "narthex.io/gateway");
        lab.tls_secret("cert", &Certificate::until("secure.test", 2099));
        gateway(lab, "edge", "narthex-shared", json!([http(), https("cert")]));
        lab.annotate(&[]);
        let main =
            route(lab, "HTTPRoute", "main", "edge", &[HOST], json!([rule(lab, "/new", "web")]));
        route(lab, "HTTPRoute", "wide", "edge", &["*.wide.test"], json!([to(lab, "web")]));
        route(lab, "HTTPRoute", "any", "edge", &[], json!([rule(lab, "/any", "web")]));
        lab.narthex().line_with("gateway/shop/edge shares");

        becomes(3, || {
            status_page(lab, "/api/status?q=HTTPRoute")
                .send()
                .text()
                .matches("\"entrance\"")
                .count()
        });

        assert_eq!(lab.served(["/", "/new"]), ["web", "web"]);
        for n in 0..5 {
            assert_eq!(lab.get("/").host(&format!("{n}.wide.test")).status(), 200);
            assert_eq!(lab.get("/any").host(&format!("{n}.test")).status(), 200);
            assert_eq!(lab.get("/").host(&format!("{n}.test")).status(), 404);
        }
        let scrape = || lab.get("/metrics").port(10254).send().text().to_owned();
        let counted = || {
            let text = scrape();
            let lines =
                text.lines().filter(|it| it.starts_with("nginx_ingress_controller_requests{"));
            let short = |line: &str| {
                let label = |name| line.split(name).nth(1).unwrap().split('"').next().unwrap();
                let count = line.rsplit(' ').next().unwrap();
                format!("{} {} {count}", label("ingress=\""), label("host=\""))
            };
            let mut all = Vec::from_iter(lines.map(short).filter(|it| !it.contains("marker")));
            all.sort();
            all
        };
        let all = [
            "HTTPRoute/any _ 5",
            "HTTPRoute/main shop.test 1",
            "HTTPRoute/wide *.wide.test 5",
            "main shop.test 1",
        ];
        becomes(all, counted);
        lab.delete(&main);
        becomes([all[0], all[2], all[3]], counted);

        eventually("the leader shows the expiry", || {
            scrape().lines().any(|line| {
                line.starts_with("nginx_ingress_controller_ssl_expire_time_seconds{")
                    && line.contains(r#"host="secure.test",namespace="shop",secret_name="cert""#)
                    && line.ends_with(" 4070908800")
            })
        });
    });
}

#[test]
fn events_land_on_routes_gateways_classes_and_settings() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        install(lab, "narthex.io/gateway");
        let edge = gateway(lab, "edge", "narthex-shared", json!([http(), https("absent")]));
        lab.service::<1>("dead")[0].kill();
        let dead = with_settings(lab, rule(lab, "/", "dead"), "odd", json!({"limit-rsp": "3"}));
        let main = route(
            lab,
            "HTTPRoute",
            "main",
            "edge",
            &[HOST],
            json!([dead, rule(lab, "/typo", "no-such")]),
        );
        let parameters = json!({"group": "", "kind": "Secret", "namespace": "edge", "name": "odd"});
        let spec = json!({"controllerName": "narthex.io/gateway", "parametersRef": parameters});
        lab.object(API, "GatewayClass", "/odd", json!({"spec": spec}));
        becomes(502, || lab.get("/").status());

        let cluster = lab.cluster();
        let settings = json!({"apiVersion": "narthex.io/v1alpha1", "kind": "RouteSettings", "metadata": {"namespace": "shop", "name": "odd"}});
        assert_has(&cluster.warning(&edge, "SecretNotFound"), &["shop/absent"]);
        assert_has(&cluster.warning(&main, "ServiceNotFound"), &["spec.rules[1].backendRefs[0]"]);
        assert_has(&cluster.warning(&main, "BackendRefusedConnection"), &["targetPort"]);
        assert_has(&cluster.warning(&settings, "UnknownAnnotation"), &["limit-rps"]);
        eventually("the class has its Event", || {
            let described = cluster.kubectl(&["describe", "gatewayclass", "odd"]).unwrap();
            described.split("Events:").nth(1).is_some_and(|it| it.contains("InvalidGateway"))
        });
    });
}

#[test]
fn traffic_gives_diagnoses_in_a_routes_own_terms() {
    from_files(|lab| {
        gateway(lab, "edge", "narthex", json!([http()]));
        lab.service::<1>("dead")[0].kill();
        lab.service::<1>("blue")[0].serve_only_root();
        lab.service::<1>("tls")[0].use_tls(Certificate::new("tls").server_config("http/1.1"));
        lab.service::<1>("slow")[0].on_request(|call| {
            std::thread::sleep(Duration::from_secs(3));
            call.echo()
        });
        let mut slow = rule(lab, "/slow", "slow");
        slow["timeouts"] = json!({"request": "1s"});
        let rules = json!([
            rule(lab, "/dead", "dead"),
            rule(lab, "/blue", "blue"),
            rule(lab, "/tls", "tls"),
            slow
        ]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);

        let port = announced(lab, 80, "edge");
        let statuses =
            ["/dead", "/blue", "/tls", "/slow"].map(|it| lab.get(it).port(port).status());
        assert_eq!(statuses, [502, 404, 502, 504]);
        for (reason, advice) in [
            ("BackendRefusedConnection", "targetPort"),
            ("BackendPathNotFound", "give the rule a URLRewrite filter"),
            ("BackendProtocolMismatch", "Set up a BackendTLSPolicy for Service tls"),
            (
                "BackendTimeout",
                "said nothing for 1s, so the client got 504. Look at the pod's log. If it needs longer, raise the rule's timeouts.request",
            ),
        ] {
            let line = lab.narthex().line_with(&format!("{reason} on HTTPRoute shop/main"));
            assert_has(&line, &[advice]);
        }
        assert_has(&lab.narthex().line_with("backend shop-dead-80"), &["for HTTPRoute shop/main"]);
    });
}

#[test]
fn the_access_log_and_spans_name_the_route_at_either_address() {
    from_files(|lab| {
        let ip = Pod::next_ip();
        let spans = collector(&ip, &[]);
        lab.settings(json!({
            "otlp-collector-host": ip,
            "worker-processes": "1",
            "log-format-upstream": "logged $namespace/$ingress_name $service_name",
        }));
        for (name, class) in [("shared", "narthex-shared"), ("own", "narthex")] {
            gateway(lab, name, class, json!([http()]));
            let traced = json!({"enable-opentelemetry": "true"});
            let traced = with_settings(lab, to(lab, "web"), "traced", traced);
            route(lab, "HTTPRoute", name, name, &[HOST], json!([traced]));
        }
        for (name, port) in [("shared", 80), ("own", announced(lab, 80, "own"))] {
            let parent = format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
            assert_eq!(lab.get("/").port(port).header("traceparent", &parent).status(), 200);
            lab.narthex().line_with(&format!("logged shop/{name} web"));
            let span = spans.recv_timeout(Duration::from_secs(30)).unwrap();
            let text = |key: &str| {
                let found = span.attributes.iter().find(|attribute| attribute.key == key)?;
                found.value.clone()?.value
            };
            assert_eq!(
                ["narthex.route.kind", "narthex.route.namespace", "narthex.route.name"].map(text),
                ["HTTPRoute", "shop", name]
                    .map(|it| Some(any_value::Value::StringValue(it.into())))
            );
        }
    });
}
