//! Routes on the status page, and in metrics, Events, logs and spans.

use std::time::Duration;

use opentelemetry_proto::tonic::common::v1::any_value;

use super::*;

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
        assert!(rules[0].contains("ServiceNotFound") && !rules[1].contains("ServiceNotFound"));
        let pods = browser.texts(".pod");
        assert_has(&pods[0], &["unhealthy", &sick.ip]);
        assert_has(&pods[1], &["healthy", &well.ip]);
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
        let line = lab.narthex().line_with("backend_refused_connection");
        assert_has(&line, &["HTTPRoute shop/main", "/dead"]);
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
