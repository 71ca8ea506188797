//! `narthex check` on routes.

use super::*;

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
