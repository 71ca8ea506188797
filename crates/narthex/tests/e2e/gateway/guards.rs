//! The guards of a host and of the ConfigMap hold for routes on the shared address, and only there.

use super::*;

const SNIPPETS: [(&str, &str); 2] =
    [("allow-snippet-annotations", "true"), ("annotations-risk-level", "Critical")];

/// The Gateways `main` and `apart`, with a route for every name on both.
fn serve_everywhere(lab: &Lab) {
    lab.tls_secret("tls", &Certificate::new("*.test"));
    shared_gateway(lab, "main", &[http(), https("tls")]);
    own_gateway(lab, "apart", OWN, &[http(), https("tls")]);
    route(lab, "all", &["main", "apart"], "", &[to(lab, "route")]);
    expect([(shared("/").https(), "route"), (own("/").https(), "route")]);
}

#[test]
fn a_hosts_demand_for_a_client_certificate_holds_for_its_routes() {
    with_gateways(&[], |lab| {
        serve_everywhere(lab);
        let pki = Pki::new();
        pki.issue("ann", "ca", LEAF);
        lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem}));
        for (host, secret) in
            [(HOST, "shop/ca"), ("*.wild.test", "shop/ca"), ("broken.test", "shop/no-such")]
        {
            let demand = [("auth-tls-secret", secret), ("ssl-redirect", "false")];
            let ingress = lab.ingress(&["/old Prefix web"]).host(host).annotations(&demand);
            ingress.tls(&Certificate::new(host)).apply();
        }
        route(lab, "exact", &["main"], "a.wild.test", &[to(lab, "route")]);
        expect([
            (shared("/").https(), "400"),
            (shared("/"), "400"),
            (shared("/").https().host("a.wild.test"), "400"),
            (shared("/").https().host("broken.test"), "403"),
            (shared("/").host("broken.test"), "403"),
            (shared("/").https().host("open.test"), "route"),
            (own("/").https(), "route"),
            (own("/").host("broken.test"), "route"),
        ]);
        let as_ann = format!("/ {}", pki.present("ann"));
        let statuses =
            [HOST, "a.wild.test", "broken.test"].map(|it| curl_status(NODE, it, &as_ann));
        assert_eq!(statuses, ["200", "200", "403"]);
        let mut connection = shared("/").https().host("open.test").connect();
        assert_eq!(connection.send(&shared("/")).status, 421);
    });
}

#[test]
fn a_gateways_demand_for_a_client_certificate_spares_ingresses() {
    with_gateways(&[], |lab| {
        let pki = Pki::new();
        pki.issue("ann", "ca", LEAF);
        pki.self_signed("stranger");
        lab.config_map("ca", json!({"ca.crt": pki.certificate("ca").pem}));
        lab.tls_secret("tls", &Certificate::new(HOST));
        let references = json!([{"group": "", "kind": "ConfigMap", "name": "ca"}]);
        let tls =
            json!({"frontend": {"default": {"validation": {"caCertificateRefs": references}}}});
        let listener = with(https("tls"), json!({"hostname": HOST}));
        let spec = json!({"gatewayClassName": "shared", "tls": tls, "listeners": [listener]});
        object(lab, "Gateway", "main", spec);
        route(lab, "all", &["main"], "", &[to(lab, "route")]);
        lab.ingress(&["/old Prefix web"]).apply();
        lab.ingress(&["/old Prefix web"]).host("open.test").apply();

        let status = |client| curl_status(NODE, HOST, &format!("/ {}", pki.present(client)));
        becomes("200", || status("ann"));
        assert_eq!(status("stranger"), CLOSED);
        expect([(shared("/").https(), CLOSED), (shared("/old").https(), "web")]);
        let mut connection = shared("/").https().host("open.test").connect();
        assert!(connection.try_send(&shared("/")).is_err());
    });
}

#[test]
fn a_server_snippet_guards_the_routes_of_its_host() {
    with_gateways(&[], |lab| {
        lab.settings(Value::from_iter(SNIPPETS));
        serve_everywhere(lab);
        let listed = format!("allow {CLIENT}; deny all;");
        for (host, snippet) in [
            (HOST, listed.as_str()),
            ("*.wild.test", &listed),
            ("places.test", "location /admin { deny all; } location ~ \\.php$ { deny all; }"),
            ("script.test", "if ($http_x_bad) { return 418; }"),
            ("broken.test", "access_by_lua_block { ngx.exit(403) }"),
        ] {
            let ingress = lab.ingress(&["/old Prefix web"]).host(host);
            ingress.annotations(&[("server-snippet", snippet)]).apply();
        }
        let keys = json!({"satisfy": "any", "allowlist-source-range": "0.0.0.0/0"});
        let opening = filtered(prefix(lab, "/open", "opened"), &[settings(lab, "open", keys)]);
        route(lab, "opening", &["main"], HOST, &[opening]);
        route(lab, "exact", &["main"], "a.wild.test", &[to(lab, "exact")]);
        let same_place = [prefix(lab, "/admin", "exact"), prefix(lab, "/scripts", "exact")];
        route(lab, "places", &["main"], "places.test", &same_place);
        expect([
            (shared("/"), "route"),
            (shared("/").from(STRANGER), "403"),
            (shared("/open"), "opened"),
            (shared("/open").from(STRANGER), "403"),
            (shared("/").host("a.wild.test"), "exact"),
            (shared("/").host("a.wild.test").from(STRANGER), "403"),
            (shared("/scripts/a").host("places.test"), "exact"),
            (shared("/scripts/a.php").host("places.test"), "403"),
            (shared("/admin/a").host("places.test"), "403"),
            (shared("/").host("script.test"), "route"),
            (shared("/").host("script.test").header("X-Bad", "1"), "418"),
            (shared("/").host("broken.test"), "503"),
            (own("/").from(STRANGER), "route"),
            (own("/admin").host("places.test"), "route"),
            (own("/").host("broken.test"), "route"),
        ]);
    });
}

#[test]
fn no_listener_takes_the_handshake_of_an_ingress() {
    with_gateways(&["--enable-ssl-passthrough"], |lab| {
        let certificate = Certificate::new("*.test");
        lab.service::<1>("stream")[0].use_tls(certificate.server_config("http/1.1"));
        // There is no kube-proxy, so the pod listens on its Service's address.
        let spec = json!({"clusterIP": "10.248.0.9", "ports": [{"port": 8443}]});
        lab.object("v1", "Service", "passed", json!({"spec": spec}));
        Pod::start_at("passed", "10.248.0.9", 8443).use_tls(certificate.server_config("http/1.1"));
        let passing = lab.ingress(&["/ Prefix passed:8443"]).host("passed.test");
        passing.annotations(&[("ssl-passthrough", "true")]).apply();
        lab.web(&[("allowlist-source-range", "192.0.2.0/24"), ("server-alias", "alias.test")]);
        lab.ingress(&["/ Prefix web"]).host("*.wild.test").apply();

        let tls =
            json!({"name": "tls", "protocol": "TLS", "port": 443, "tls": {"mode": "Passthrough"}});
        shared_gateway(lab, "main", &[tls]);
        let stream = [to(lab, "stream")];
        route_of_kind(lab, "TLSRoute", "wide", &["main"], "*.test", &stream);
        let exact = route_of_kind(lab, "TLSRoute", "exact", &["main"], HOST, &stream);
        let secure = |host| shared("/").https().host(host);
        let of_ingresses = || {
            expect([
                (secure(HOST), "403"),
                (secure("alias.test"), "403"),
                (secure("a.wild.test"), "web"),
                (secure("passed.test"), "passed"),
            ]);
        };
        expect([(secure("free.test"), "stream")]);
        assert_has(
            &lab.cluster().warning(&exact, "RouteConflict"),
            "the host shop.test of an Ingress",
        );
        of_ingresses();

        lab.settings(json!({"block-cidrs": STRANGER}));
        expect([(secure("free.test").from(STRANGER), CLOSED), (secure("free.test"), "stream")]);

        lab.tls_secret("tls", &certificate);
        shared_gateway(lab, "main", &[https("tls")]);
        route(lab, "passed", &["main"], "passed.test", &[prefix(lab, "/new", "route")]);
        route(lab, "all", &["main"], "", &[to(lab, "route")]);
        expect([
            (secure("free.test"), "route"),
            (shared("/new").https().host("passed.test"), "passed"),
        ]);
        of_ingresses();
    });
}

#[test]
fn the_config_map_holds_on_the_shared_address_and_at_no_other() {
    with_gateways(&[], |lab| {
        serve_everywhere(lab);
        let [auth] = lab.service("auth");
        auth.on_request(|call| {
            call.reply(if call.head.header("Cookie").is_some() { 200 } else { 401 }, &[], "")
        });
        lab.settings(json!({"global-auth-url": format!("http://{}:8080/", auth.ip)}));
        expect([
            (shared("/"), "401"),
            (shared("/").header("Cookie", "a"), "route"),
            (own("/"), "route"),
        ]);

        let denying = format!("deny {STRANGER};");
        for (key, value) in [
            ("whitelist-source-range", CLIENT),
            ("denylist-source-range", STRANGER),
            ("block-cidrs", STRANGER),
            ("http-snippet", &denying),
            ("server-snippet", &denying),
            ("location-snippet", &denying),
        ] {
            lab.settings(json!({key: value}));
            expect([
                (shared("/").from(STRANGER), "403"),
                (shared("/"), "route"),
                (own("/").from(STRANGER), "route"),
            ]);
            lab.settings(json!({}));
            expect([(shared("/").from(STRANGER), "route")]);
        }

        let large = vec![b'a'; 2000];
        lab.settings(json!({"block-user-agents": "robot", "proxy-body-size": "1k", "use-forwarded-headers": "true"}));
        expect([
            (shared("/").header("User-Agent", "robot"), "403"),
            (shared("/").body(large.clone()), "413"),
            (own("/").header("User-Agent", "robot"), "route"),
            (own("/").body(large), "route"),
        ]);
        let client = |request: Request| {
            let response = request.try_send().ok().filter(|response| response.status == 200)?;
            Some(response.seen().header("X-Real-IP")?.to_owned())
        };
        let forwarded = |request: Request| client(request.header("X-Forwarded-For", "192.0.2.7"));
        assert_eq!([shared("/"), own("/")].map(|it| forwarded(it).unwrap()), ["192.0.2.7", CLIENT]);

        lab.settings(json!({"use-proxy-protocol": "true"}));
        let proxied = shared("/").preamble("PROXY TCP4 192.0.2.8 10.240.0.1 5000 80\r\n");
        becomes(Some("192.0.2.8".to_owned()), || client(proxied.clone()));
        assert_eq!(client(own("/")).unwrap(), CLIENT);
    });
}

#[test]
fn a_route_meets_the_firewalls_of_the_config_map_its_host_and_its_settings() {
    with_gateways(&[], |lab| {
        let rules = |word| format!("SecRuleEngine On\nSecRule ARGS {word} id:1,phase:2,deny");
        let mut data =
            json!({"enable-modsecurity": "true", "modsecurity-snippet": rules("global")});
        SNIPPETS.iter().for_each(|(key, value)| data[key] = json!(value));
        lab.settings(data);
        serve_everywhere(lab);
        let of_host = format!("modsecurity_rules '{}';", rules("host"));
        lab.ingress(&["/old Prefix web"]).annotations(&[("server-snippet", &of_host)]).apply();
        let settings = json!({"enable-modsecurity": "true", "modsecurity-snippet": rules("own")});
        lab.object(
            "narthex.io/v1alpha1",
            "RouteSettings",
            "waf",
            json!({"spec": {"settings": settings}}),
        );
        let mut rule = to(lab, "route");
        let reference = json!({"group": "narthex.io", "kind": "RouteSettings", "name": "waf"});
        rule["filters"] = json!([{"type": "ExtensionRef", "extensionRef": reference}]);
        route(lab, "guarded", &["main", "apart"], "guarded.test", &[rule]);
        expect([
            (shared("/"), "route"),
            (shared("/?a=global"), "403"),
            (shared("/?a=host"), "403"),
            (shared("/?a=host").host("other.test"), "route"),
            (shared("/?a=own").host("guarded.test"), "403"),
            (shared("/?a=global").host("guarded.test"), "403"),
            (own("/?a=own").host("guarded.test"), "403"),
            (own("/?a=global").host("guarded.test"), "route"),
        ]);
    });
}
