//! Invalid rules, rival kinds, and what filters do to a request.

use super::*;

#[test]
fn an_invalid_rule_harms_no_other_and_only_the_older_kind_has_a_hostname() {
    with_gateways(&[], |lab| {
        let gateway = own_gateway(lab, "main", OWN, &[http()]);
        let guard = settings(lab, "staff", json!({"allowlist-source-range": "192.0.2.0/24"}));
        let rules = [
            to(lab, "web"),
            pattern(lab, "/open/(", "other"),
            filtered(pattern(lab, "/staff/(", "other"), std::slice::from_ref(&guard)),
            with(prefix(lab, "/retried", "other"), json!({"retry": {"attempts": 1000}})),
            prefix(lab, "/staff/lobby", "other"),
        ];
        let mixed = route(lab, "mixed", &["main"], HOST, &rules);
        let message =
            expect_condition(lab, &mixed, "/parents/0", "PartiallyInvalid True UnsupportedValue");
        assert_has(&message, "Dropped Rule 1, 2, 3. spec.rules[1].matches[0].path.value: ");
        expect_condition(lab, &mixed, "/parents/0", "Accepted True Accepted");
        expect([
            (own("/open/a"), "web"),
            (own("/staff/a"), "500"),
            (own("/retried"), "500"),
            (own("/staff/lobby"), "other"),
        ]);
        let hopeless = route(lab, "hopeless", &["main"], HOST, &rules[1..2]);
        expect_condition(lab, &hopeless, "/parents/0", "Accepted False UnsupportedValue");
        lab.delete(&hopeless);
        route(lab, "mixed", &["main"], HOST, &rules[..1]);
        becomes(Value::Null, || condition(lab, &mixed, "/parents/0", "PartiallyInvalid"));

        outlive(lab, &mixed);
        grpc_service(lab, "grpc", None);
        let header = json!({"type": "RegularExpression", "name": "a", "value": "("});
        let matches = json!({"matches": [{"method": {"service": "Staff"}, "headers": [header]}]});
        let rules = [to(lab, "grpc"), filtered(with(to(lab, "grpc"), matches), &[guard])];
        let calls = route_of_kind(lab, "GRPCRoute", "calls", &["main"], HOST, &rules);
        let wide = route_of_kind(lab, "GRPCRoute", "wide", &["main"], "*.test", &rules[..1]);
        expect_condition(lab, &wide, "/parents/0", "Accepted False HostnameConflict");
        let message =
            expect_condition(lab, &calls, "/parents/0", "Accepted False HostnameConflict");
        assert_has(&message, "HTTPRoute shop/mixed has shop.test");
        assert_has(&call(OWN, "/Shop/List"), "GET /Shop/List HTTP/1.1");
        becomes(1, || {
            lab.cluster().read(&gateway)["status"]["listeners"][0]["attachedRoutes"].clone()
        });

        lab.delete(&mixed);
        expect_condition(lab, &calls, "/parents/0", "Accepted True Accepted");
        becomes(["grpc", "500"], || ["/Shop/List", "/Staff/List"].map(|path| call(OWN, path)));

        let late = route(lab, "late", &["main"], "*.test", &[to(lab, "web")]);
        lab.delete(&wide);
        expect_condition(lab, &late, "/parents/0", "Accepted False HostnameConflict");
    });
}

#[test]
fn filters_change_only_what_they_name() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "main", OWN, &[http()]);
        let replacing = |start: &str| json!({"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": start}});
        let rewrite = |start| json!({"type": "URLRewrite", "urlRewrite": replacing(start)});
        let redirect = json!({"type": "RequestRedirect", "requestRedirect": replacing("/new")});
        let edits = json!({
            "set": [{"name": "X-Set", "value": "$host ${1}"}],
            "add": [{"name": "X-Add", "value": "two"}],
            "remove": ["x-gone", "X-Real-IP"],
        });
        let modifiers = [
            json!({"type": "RequestHeaderModifier", "requestHeaderModifier": edits}),
            json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": edits}),
        ];
        let framing = json!({"set": [{"name": "Content-Length", "value": "0"}]});
        let framing = json!({"type": "RequestHeaderModifier", "requestHeaderModifier": framing});
        let [headers] = lab.service("headers");
        headers.on_request(|call| {
            call.reply(200, &["X-Set: a", "X-Set: b", "X-Add: one", "X-Gone: a"], "")
        });
        let rules = [
            filtered(prefix(lab, "/api", "web"), &[rewrite("/public")]),
            filtered(prefix(lab, "/bare", "web"), &[rewrite("/")]),
            json!({"matches": [{"path": {"value": "/old"}}], "filters": [redirect]}),
            filtered(prefix(lab, "/headers", "headers"), &modifiers),
            filtered(prefix(lab, "/framing", "web"), &[framing]),
        ];
        route(lab, "main", &["main"], HOST, &rules);
        expect([(own("/api"), "web"), (own("/apiary"), "404"), (own("/framing"), "500")]);

        for (sent, received) in [
            ("/api", "/public"),
            ("/api/", "/public/"),
            ("/api/a%2Fb?c=%2F", "/public/a%2Fb?c=%2F"),
            ("/api/a/../b", "/public/b"),
            ("/api/../api/b", "/public/b"),
            ("/api/%2e%2E/api/b", "/public/b"),
            ("/api/..%2Fapi/b", "/public/b"),
            ("/api/%252e%252e/b", "/public/%252e%252e/b"),
            ("/%61pi/a%3Fb%0D%0A", "/public/a%3Fb%0D%0A"),
            ("/bare", "/"),
            ("/bare?a", "/?a"),
            ("/bare/a", "/a"),
        ] {
            assert_eq!(own(sent).send().seen().target(), received, "{sent}");
        }
        expect([(own("/api/../secret"), "404"), (own("/api/..%2fsecret"), "404")]);
        assert_eq!(own("/old/a%2Fb?c").send().redirect(), "302 http://shop.test/new/a%2Fb?c");

        let request = own("/headers").header("X-Set", "a").header("x-set", "b");
        let response = request.header("X-Add", "one").header("X-Gone", "a").send();
        for head in [&headers.requests()[0], &response.head] {
            assert_eq!(head.all("X-Set"), ["$host ${1}"]);
            assert_eq!(head.all("X-Add").join(",").replace(' ', ""), "one,two");
            assert_eq!([head.header("X-Gone"), head.header("X-Real-IP")], [None, None]);
        }
    });
}
