//! Paths, conditions, actions and transforms.

use super::*;

fn action(lab: &Lab, json: Value) -> Request {
    let annotations = [("actions.act", &*json.to_string()), BOTH_PORTS];
    lab.alb(&["/ Prefix act:use-annotation"], &annotations).name("main").apply();
    get(lab, "/a%20b/c?x=1")
}

#[test]
fn an_entry_tries_exact_paths_then_prefixes_then_globs() {
    alone(|lab| {
        let paths = [
            "/a/*.p?g ImplementationSpecific glob",
            "/ ImplementationSpecific root",
            "/a/b/ Prefix short",
            "/a/b/c Prefix long",
            "/a/b/c Exact exact",
        ];
        lab.alb(&paths, &[]).apply();
        assert_eq!(
            served(lab, ["/a/b/c", "/a/b/c/d", "/a/b", "/a/b/x.png", "/a/x/y.png"]),
            ["exact", "long", "short", "short", "glob"]
        );
        assert_eq!(
            served(lab, ["/", "/A/b", "/a/bc", "/x/../a/%62"]),
            ["root", "404", "404", "short"]
        );
        let miss = get(lab, "/x").send();
        assert_eq!((miss.text(), miss.header("Server")), ("", Some("awselb/2.0")));
    });
}

#[test]
fn paths_can_be_regular_expressions_and_hosts_globs() {
    alone(|lab| {
        lab.alb(&[r"/^/v\d+/.+$ ImplementationSpecific web"], &[("use-regex-path-match", "true")])
            .host("*.shop.test")
            .apply();
        let status = |host, target| get(lab, target).host(host).status();
        assert_eq!(
            [
                status("A.b.shop.test:80", "/v2/x"),
                status("a.shop.test", "/v/x"),
                status(HOST, "/v2/x")
            ],
            [200, 404, 404]
        );
    });
}

#[test]
fn each_condition_narrows_a_rule_or_adds_to_its_hosts_and_paths() {
    alone(|lab| {
        let with = |condition: Value| {
            lab.alb(&["/a Exact web"], &[("conditions.web", &json!([condition]).to_string())])
                .name("main")
                .host(HOST)
                .apply();
            get(lab, "/a")
        };
        let request =
            with(json!({"field": "host-header", "hostHeaderConfig": {"values": ["*.Other.test"]}}));
        assert_eq!(
            [HOST, "a.other.test", "other.test"].map(|host| request.clone().host(host).status()),
            [200, 200, 404]
        );
        let _ = with(json!({"Field": "path-pattern", "PathPatternConfig": {"Values": ["/b/*"]}}));
        assert_eq!(served(lab, ["/a", "/b/c", "/c"]), ["web", "web", "404"]);
        let request = with(
            json!({"field": "http-header", "httpHeaderConfig": {"httpHeaderName": "X-Plan", "regexValues": ["^go+ld$"]}}),
        );
        assert_eq!(
            [request.status(), request.header("x-plan", "tin").header("X-Plan", "GOOLD").status()],
            [404, 200]
        );
        let request = with(
            json!({"field": "http-request-method", "httpRequestMethodConfig": {"values": ["PUT", "POST"]}}),
        );
        assert_eq!([request.status(), request.method("PUT").status()], [404, 200]);
        let _ = with(
            json!({"field": "query-string", "queryStringConfig": {"values": [{"key": "v", "value": "a b"}, {"value": "any*"}]}}),
        );
        assert_eq!(
            served(lab, ["/a?x=1&V=A%20b", "/a?k=anything", "/a?w=a%20b"]),
            ["web", "web", "404"]
        );
        let request =
            with(json!({"field": "source-ip", "sourceIPConfig": {"values": ["10.242.7.0/24"]}}));
        assert_eq!(
            [
                request.clone().header("X-Forwarded-For", "10.242.7.7").status(),
                request.from("10.242.7.7").status()
            ],
            [404, 200]
        );
        assert_eq!(with(json!({"field": "source-iq"})).status(), 503);
    });
}

#[test]
fn actions_answer_and_redirect() {
    alone(|lab| {
        let config = json!({"statusCode": "418", "contentType": "application/json", "messageBody": "{\"$host\": 1}"});
        let fixed =
            action(lab, json!({"type": "fixed-response", "fixedResponseConfig": config})).send();
        assert_eq!(
            (fixed.status, fixed.header("Content-Type"), fixed.text()),
            (418, Some("application/json"), "{\"$host\": 1}")
        );

        let redirect =
            |config: Value| action(lab, json!({"type": "redirect", "redirectConfig": config}));
        let moved = redirect(
            json!({"statusCode": "HTTP_302", "host": "m.#{host}", "path": "/new/#{path}", "query": "#{query}&from=#{port}"}),
        );
        assert_eq!(moved.send().redirect(), "302 http://m.shop.test:80/new/a%20b/c?x=1&from=80");
        assert_eq!(
            moved.https().send().redirect(),
            "302 https://m.shop.test:443/new/a%20b/c?x=1&from=443"
        );
        let downgrade = redirect(
            json!({"statusCode": "HTTP_301", "protocol": "HTTP", "port": "81", "query": ""}),
        );
        assert_eq!(
            [downgrade.send().redirect(), downgrade.https().send().redirect()],
            ["301 http://shop.test:81/a%20b/c", "503 "]
        );
        assert_eq!(
            action(lab, json!({"type": "forward", "targetGroupARN": "arn:aws:x"})).status(),
            503
        );
    });
}

#[test]
fn the_old_way_to_redirect_to_https_does_not_loop() {
    alone(|lab| {
        let redirect = r#"{"Type": "redirect", "RedirectConfig": {"Protocol": "HTTPS", "Port": "443", "StatusCode": "HTTP_301"}}"#;
        let paths = [
            "/* ImplementationSpecific ssl-redirect:use-annotation",
            "/* ImplementationSpecific web",
        ];
        lab.alb(&paths, &[BOTH_PORTS, ("actions.ssl-redirect", redirect)]).apply();
        assert_eq!(
            [get(lab, "/").send().served(), get(lab, "/").https().send().served()],
            ["301", "web"]
        );
        lab.narthex().line_with("CertificateUnusable");
        assert!(!lab.narthex().log().contains("RouteConflict"));
    });
}

#[test]
fn a_share_keeps_its_weight_and_with_a_cookie_its_clients() {
    alone(|lab| {
        let _ = lab.service::<1>("a");
        let _ = lab.service::<1>("b");
        let _ = lab.service::<0>("empty");
        let split = |shares: &[(&str, u32)], is_sticky| {
            let groups = Value::from_iter(shares.iter().map(
                |(name, weight)| json!({"serviceName": name, "servicePort": 80, "weight": weight}),
            ));
            let stickiness = json!({"enabled": is_sticky, "durationSeconds": 60});
            action(
                lab,
                json!({"type": "forward", "forwardConfig": {"targetGroups": groups, "targetGroupStickinessConfig": stickiness}}),
            )
        };
        let outcomes = |request: &Request| {
            std::collections::BTreeSet::from_iter((0..40).map(|_| request.send().served()))
        };
        assert_eq!(
            outcomes(&split(&[("a", 1), ("b", 0), ("empty", 1)], false)),
            ["503".into(), "a".into()].into()
        );
        let request = split(&[("a", 1), ("b", 1)], true);
        let first = request.send();
        for name in ["AWSALBTG", "AWSALBTGCORS"] {
            assert_eq!(
                outcomes(&request.clone().header("Cookie", first.cookie(name).unwrap())),
                [first.served()].into()
            );
        }
    });
}

#[test]
fn what_is_missing_is_named_in_the_answer_and_the_rest_goes_to_the_default_backend() {
    alone(|lab| {
        let ingress = lab.alb(&["/a Prefix no-service", "/b Prefix nothing:use-annotation"], &[]);
        ingress.set("/spec/defaultBackend", lab.backend("rest")).apply();
        let texts = ["/a", "/b"].map(|target| get(lab, target).send().text().to_owned());
        assert_eq!(texts, ["Backend service does not exist", "Backend action does not exist"]);
        assert_eq!(served(lab, ["/c"]), ["rest"]);
    });
}

#[test]
fn transforms_rewrite_the_url_and_the_host() {
    alone(|lab| {
        let seen = |kind: &str, config: &str, regex: &str, replace: &str, target: &str| {
            let transform = json!([{"type": kind, config: {"rewrites": [{"regex": regex, "replace": replace}]}}]);
            annotate(lab, &[("transforms.web", &transform.to_string())]);
            get(lab, target).send()
        };
        let url = |regex, replace, target| {
            seen("url-rewrite", "urlRewriteConfig", regex, replace, target)
        };
        for (regex, replace, target, wanted) in [
            ("^/api/(.+)$", "/$1", "/api/a%20b?x=1", "/a%20b?x=1"),
            ("^/api/(.+)$", "/$1", "/other/../x", "/other/../x"),
            ("^/api/(.+)$", "/public/${1}s", "/api/%2e%2e/api/key", "/public/keys"),
            ("/v1/", "/v2/", "/a/v1/b", "/a/v2/b"),
            ("^/item/(.+)$", "/item?id=$1", "/item/7?x=1", "/item?id=7&x=1"),
            (r"^/s\?q=(.*)$", "/search/$1", "/s?q=tea", "/search/tea"),
        ] {
            assert_eq!(url(regex, replace, target).seen().target(), wanted);
        }
        assert_eq!(url("^/a(.*)$", "$1", "/ab").status, 500);
        let host = seen(
            "host-header-rewrite",
            "hostHeaderRewriteConfig",
            r"^(.+)\.test$",
            "$1.internal",
            "/",
        );
        assert_eq!(host.seen().header("Host"), Some("shop.internal"));
    });
}

#[test]
fn rewrite_target_is_ignored_and_its_diagnosis_prints_a_transform_that_works() {
    alone(|lab| {
        let ingress = |more: &[_]| lab.alb(&["/blue Prefix blue"], more).name("main");
        ingress(&[]).annotations(&[("rewrite-target", "/")]).apply();
        assert_eq!(get(lab, "/blue/x").send().seen().target(), "/blue/x");
        let line = lab.narthex().line_with("alb.ingress.kubernetes.io/transforms.blue: '");
        ingress(&[("transforms.blue", line.split('\'').nth_back(1).unwrap())]).apply();
        assert_eq!(get(lab, "/blue/x").send().seen().target(), "/");
    });
}

#[test]
fn no_escape_takes_a_path_past_its_rule() {
    alone(|lab| {
        lab.alb(
            &["/^/admin/.*$ ImplementationSpecific admin"],
            &[("use-regex-path-match", "true")],
        )
        .apply();
        lab.alb(&["/ Prefix web"], &[("group.order", "1")]).apply();
        let targets =
            ["/admin/a%0Ab", "/admin/..%2Fx", "/admin/x%2f%2e%2E/../y", "/a%2Fb?x=/..%2F"];
        assert_eq!(served(lab, targets), ["admin", "400", "400", "web"]);
    });
}
