//! `narthex explain` on routes.

use super::*;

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
