//! Routes beside Ingresses, on narthex's own ports.

use super::*;

#[test]
fn the_narrower_hostname_wins_then_the_more_specific_path_then_the_older() {
    with_gateways(&[], |lab| {
        let gateway = shared_gateway(lab, "main", &[http()]);
        let older = lab.ingress(&["/first Prefix ingress", "/a/b Prefix ingress"]).apply();
        outlive(lab, &older);
        let paths = ["/", "/first", "/second", "/a"].map(|path| prefix(lab, path, "route"));
        let middle = route(lab, "middle", &["main"], HOST, &paths);
        outlive(lab, &middle);
        let younger = lab.ingress(&["/second Prefix ingress"]).apply();
        expect([
            (shared("/"), "route"),
            (shared("/first/x"), "ingress"),
            (shared("/second/x"), "route"),
            (shared("/a/x"), "route"),
            (shared("/a/b/x"), "ingress"),
        ]);
        assert_has(&lab.cluster().warning(&middle, "RouteConflict"), "of Ingress shop/ingress-");
        assert_has(&lab.cluster().warning(&younger, "RouteConflict"), "of HTTPRoute shop/middle");
        assert_eq!(lab.cluster().warnings(&older), [""; 0]);

        lab.ingress(&["/i Prefix wild-ingress"]).host("*.wild.test").apply();
        lab.ingress(&["/h Prefix any-ingress"]).set("/spec/rules/0/host", Value::Null).apply();
        route(lab, "wild", &["main"], "*.wild.test", &[prefix(lab, "/", "wild-route")]);
        route(lab, "one", &["main"], "one.wild.test", &[prefix(lab, "/", "one-route")]);
        route(lab, "any", &["main"], "", &[prefix(lab, "/i/longer", "any-route")]);
        route(lab, "wide", &["main"], HOST, &[pattern(lab, "/documentation|/.*", "wide-route")]);
        expect([
            (shared("/i/longer").host("a.wild.test"), "wild-ingress"),
            (shared("/x").host("a.wild.test"), "wild-route"),
            (shared("/i").host("a.b.wild.test"), "wild-route"),
            (shared("/i").host("one.wild.test"), "one-route"),
            (shared("/i/longer").host("else.test"), "any-route"),
            (shared("/h").host("else.test"), "any-ingress"),
            (shared("/").host("else.test"), "404"),
            (shared("/documentation"), "wide-route"),
            (shared("/a/b/x"), "ingress"),
        ]);

        let address = json!([{"type": "IPAddress", "value": "192.0.2.1"}]);
        becomes(address, || lab.cluster().read(&gateway)["status"]["addresses"].take());
        lab.delete(&gateway);
        expect([(shared("/second"), "ingress"), (shared("/"), "404")]);
    });
}

#[test]
fn a_route_is_served_only_by_the_listeners_that_take_it() {
    with_gateways(&[], |lab| {
        lab.tls_secret("tls", &Certificate::new(HOST));
        let odd_port = with(http(), json!({"name": "odd", "port": 8080}));
        let gateway = shared_gateway(lab, "main", &[http(), https("tls"), odd_port]);
        route(lab, "plain", &["main#http"], HOST, &[prefix(lab, "/plain", "web")]);
        route(lab, "secure", &["main#https"], HOST, &[prefix(lab, "/secure", "web")]);
        let guest = route(lab, "edge/guest", &["main"], HOST, &[prefix(lab, "/guest", "no-such")]);
        expect_condition(lab, &guest, "/parents/0", "Accepted False NotAllowedByListeners");
        expect_condition(lab, &gateway, "/listeners/2", "Accepted False PortUnavailable");
        expect([
            (shared("/plain"), "web"),
            (shared("/plain").https(), "404"),
            (shared("/secure"), "404"),
            (shared("/secure").https(), "web"),
            (shared("/guest"), "404"),
            (shared("/plain").port(8080), CLOSED),
        ]);

        let selector = json!({"from": "Selector", "selector": {"matchLabels": {"team": "a"}}});
        let selecting = with(http(), json!({"allowedRoutes": {"namespaces": selector}}));
        shared_gateway(lab, "main", &[selecting, https("tls")]);
        let label = |value: Value| {
            let change = json!({"metadata": {"labels": {"team": value}}});
            lab.cluster().patch("/api/v1/namespaces/edge", change);
        };
        label(json!("a"));
        expect([(shared("/guest"), "500"), (shared("/plain"), "404")]);
        label(Value::Null);
        expect([(shared("/guest"), "404")]);

        let rival = shared_gateway(lab, "rival", &[https("tls")]);
        lab.ingress(&["/ Prefix old"]).apply();
        let message =
            expect_condition(lab, &rival, "/listeners/0", "Conflicted True HostnameConflict");
        assert_has(&message, "the listener https of Gateway shop/main");
        expect_condition(lab, &gateway, "/listeners/1", "Conflicted True HostnameConflict");
        // The route may have a guard, which the Ingress's wider path lacks.
        expect([(shared("/secure").https(), "503"), (shared("/old").https(), "old")]);
        lab.delete(&rival);
        expect([(shared("/secure").https(), "web")]);
        shared_gateway(lab, "main", &[https("no-such")]);
        expect([(shared("/secure").https(), "503"), (shared("/old").https(), "old")]);
    });
}

#[test]
fn an_ingress_keeps_its_certificate_and_a_listener_serves_the_other_names() {
    with_gateways(&["--default-ssl-certificate=edge/default"], |lab| {
        let default = Certificate::new("*.default.test");
        let of_ingress = Certificate::new(HOST);
        let of_listener = Certificate::new("*.test");
        let lookalike = Certificate::new("*.default.test");
        lab.tls_secret("edge/default", &default);
        lab.tls_secret("tls", &of_listener);
        lab.tls_secret("lookalike", &lookalike);
        lab.ingress(&["/old Prefix web"]).tls(&of_ingress).apply();
        let asks_for_default = json!([{"hosts": ["a.default.test"]}]);
        let ingress = lab.ingress(&["/old Prefix web"]).host("a.default.test");
        ingress.set("/spec/tls", asks_for_default).apply();

        let narrow =
            with(https("lookalike"), json!({"name": "narrow", "hostname": "*.default.test"}));
        let options = json!({"options": {"narthex.io/default-certificate": "true"}});
        let bare =
            with(https(""), json!({"name": "bare", "hostname": "bare.test", "tls": options}));
        let broken = with(https("no-such"), json!({"name": "broken", "hostname": "broken.test"}));
        shared_gateway(lab, "main", &[https("tls"), narrow, bare, broken]);
        route(lab, "all", &["main"], "", &[prefix(lab, "/new", "route")]);
        lab.catch_up();

        let hosts = [HOST, "new.test", "a.default.test", "b.default.test", "bare.test"];
        expect(hosts.map(|host| (shared("/new").https().host(host), "route")));
        let shown = hosts.map(|host| shared("/").https().host(host).send().certificate.unwrap());
        let expected = [&of_ingress, &of_listener, &default, &lookalike, &default];
        for ((host, shown), expected) in hosts.iter().zip(shown).zip(expected) {
            assert!(shown == expected.der, "{host}");
        }
        expect([(shared("/new").https().host("broken.test"), "503")]);
    });
}
