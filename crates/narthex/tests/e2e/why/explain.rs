//! `narthex explain`.

use super::*;

fn explain(lab: &Lab, arguments: &[&str]) -> Ran {
    run_on(lab, &[&["explain"], arguments].concat())
}

#[test]
fn what_is_explained_is_what_the_proxy_does() {
    from_files(|lab| {
        lab.ingress(&["/ Prefix web", "/cart Prefix cart", "/cart/all Exact all"]).apply();
        lab.ingress(&["/v1/(.*) ImplementationSpecific api"])
            .host("api.test")
            .annotations(&[("rewrite-target", "/$1"), ("upstream-vhost", "inner")])
            .apply();
        lab.ingress(&["/old Prefix web"])
            .annotations(&[("permanent-redirect", "https://new.test/")])
            .apply();
        lab.ingress(&["/admin Prefix web"])
            .annotations(&[("whitelist-source-range", "192.0.2.0/24")])
            .apply();
        for (host, target) in [
            (HOST, "/cart/all"),
            (HOST, "/cart/7?a=b"),
            (HOST, "/cartoon"),
            (HOST, "/x/../cart"),
            (HOST, "/old"),
            (HOST, "/admin"),
            ("api.test", "/v1/items?x"),
            ("api.test", "/v2"),
            ("nobody.test", "/"),
        ] {
            let way =
                explain(lab, &["-ojson", "--client-ip", CLIENT, &format!("http://{host}{target}")])
                    .json();
            let response = lab.get(target).host(host).send();
            let outcome = &way["outcome"];
            let Some(service) = response.service() else {
                assert_eq!(outcome["status"], response.status, "{way}");
                continue;
            };
            let seen = response.seen();
            assert_eq!(
                (&way["destination"]["service"], &outcome["target"]),
                (&json!(format!("{service}:80")), &json!(seen.target()))
            );
            assert_eq!(
                way["destination"]["pods"][0]["address"],
                format!("{}:8080", response.pod())
            );
            let told: Vec<(String, String)> =
                serde_json::from_value(outcome["headers"].clone()).unwrap();
            let steady = |fields: Vec<(String, String)>| {
                Vec::from_iter(fields.into_iter().filter(|(name, _)| name != "X-Request-ID"))
            };
            assert_eq!(steady(told), steady(seen.head.fields));
        }
    });
}

#[test]
fn the_rules_that_lost_are_shown_with_their_reasons() {
    from_files(|lab| {
        lab.ingress(&["/ Prefix web", "/cart Prefix cart", "/cart/all Exact all"])
            .name("shop")
            .apply();
        let Ran { status, text } = explain(lab, &["shop.test/cart/7"]);
        assert_has(
            &text,
            &[
                "/cart of Ingress shop/shop (spec.rules[0].http.paths[1]",
                "wins",
                "Lost  /cart/all of",
                "Lost  / of",
            ],
        );
        assert_eq!(status, 0);
    });
}

#[test]
fn headers_and_the_clients_address_steer_it_and_nothing_is_sent() {
    from_files(|lab| {
        let [auth] = lab.service("auth");
        let url = format!("http://{}:8080/check", auth.ip);
        lab.web(&[("whitelist-source-range", "192.0.2.0/24"), ("auth-url", &url)]);
        lab.ingress(&["/ Prefix beta"])
            .annotations(&[("canary", "true"), ("canary-by-header", "X-Beta")])
            .apply();
        assert_has(&explain(lab, &["shop.test"]).text, &["answers 403"]);
        let allowed =
            explain(lab, &["shop.test", "--client-ip=192.0.2.1", "-XPOST", "-H", "X-Beta: always"]);
        assert_has(&allowed.text, &["POST / ", "is not asked here", "shop/beta:80"]);
        assert_eq!(auth.connections(), 0);
        assert_eq!(explain(lab, &["shop.test", "-H", "no header"]).status, 2);
    });
}

#[test]
fn an_albs_conditions_are_followed() {
    from_files(|lab| {
        let condition = r#"[{"field": "http-request-method", "httpRequestMethodConfig": {"values": ["POST"]}}]"#;
        lab.alb(&["/a Exact writer", "/ Prefix reader"], &[("conditions.writer", condition)])
            .apply();
        assert_has(&explain(lab, &["any.test/a"]).text, &["group/site", "Service  reader", "POST"]);
        assert_has(&explain(lab, &["any.test/a", "-XPOST"]).text, &["Service  writer"]);
    });
}

#[test]
fn the_url_may_stand_anywhere() {
    from_files(|lab| {
        lab.annotate(&[("permanent-redirect", "https://new.test/")]);
        let folder = lab.file("").display().to_string();
        for line in [
            "explain http://shop.test/ -f FILES",
            "explain -f FILES http://shop.test/",
            "explain -f FILES FILES shop.test/cart -X POST",
            "explain -f FILES http://shop.test/ -f FILES",
            "-f FILES explain http://shop.test/",
        ] {
            let ran =
                run(line.split(' ').map(|word| if word == "FILES" { &folder } else { word }), "");
            assert!(ran.text.contains("https://new.test/"), "{line}: {}", ran.text);
        }
        let ran = run(["explain", "-f", &folder, &folder], "");
        assert_eq!(ran.status, 2);
        assert_has(&ran.text, &["name the request's URL"]);
    });
}

#[test]
fn each_step_names_the_annotation_or_directive_behind_it() {
    from_files(|lab| {
        lab.settings(json!({
            "allow-snippet-annotations": "true",
            "annotations-risk-level": "Critical",
            "denylist-source-range": "198.51.100.0/24",
        }));
        let snippet = "set $a 1;\nif ($http_x_old) {\n  return 410;\n}";
        let annotations = [
            ("rewrite-target", "/new"),
            ("allowlist-source-range", "192.0.2.0/24,198.51.100.0/24"),
            ("limit-rps", "5"),
            ("configuration-snippet", snippet),
        ];
        lab.ingress(&["/ Prefix web"])
            .name("main")
            .tls(&Certificate::new(HOST))
            .annotations(&annotations)
            .apply();
        let explain = |more: &[&str]| {
            run_on(lab, &[&["explain", "--configmap=edge/settings"], more].concat()).text
        };
        let of_main =
            |key: &str| format!("nginx.ingress.kubernetes.io/{key} of Ingress shop/main)");
        assert_has(
            &explain(&["https://shop.test/a"]),
            &[
                &format!("(set on line 1 of {}", of_main("configuration-snippet")),
                &format!("The URI becomes /new ({}", of_main("rewrite-target")),
                &of_main("limit-rps"),
                &format!(
                    "203.0.113.1 is not among those that are allowed ({}",
                    of_main("allowlist-source-range")
                ),
                "answers 403, for the reason client_not_allowed",
            ],
        );
        for (arguments, expected) in [
            (["-Hx-old: 1", "https://shop.test/"], "answered with 410 (return on line 3 of"),
            (
                ["--client-ip=198.51.100.7", "https://shop.test/"],
                "(denylist-source-range of the ConfigMap)",
            ),
            (
                ["-HContent-Length: 9999999", "https://shop.test/"],
                "(the default of proxy-body-size)",
            ),
            (["-XGET", "http://shop.test/"], "answered with 308 (the default of ssl-redirect)"),
        ] {
            assert_has(&explain(&arguments), &[expected]);
        }
    });
}

#[test]
fn a_canary_is_explained_by_what_has_decided() {
    from_files(|lab| {
        lab.web(&[]);
        let annotations = [
            ("canary", "true"),
            ("canary-by-header", "x-next"),
            ("canary-by-cookie", "next"),
            ("canary-weight", "30"),
        ];
        lab.ingress(&["/ Prefix next"]).name("trial").annotations(&annotations).apply();
        for (header, expected, key) in [
            ("X-Next: never", "does not get it, as the header x-next is never", "canary-by-header"),
            ("X-Next: always", "takes it, as the header x-next is always", "canary-by-header"),
            (
                "Cookie: next=never",
                "does not get it, as the cookie next is never",
                "canary-by-cookie",
            ),
            (
                "X-Other: 1",
                "takes 30 in 100 requests by chance. The rest are followed here",
                "canary-weight",
            ),
        ] {
            let text = run_on(lab, &["explain", "-H", header, "http://shop.test/"]).text;
            assert_has(
                &text,
                &[&format!("{expected} (nginx.ingress.kubernetes.io/{key} of Ingress shop/trial)")],
            );
            assert_eq!(text.contains("by chance"), key == "canary-weight", "{text}");
        }
    });
}

#[test]
fn it_names_sign_in_and_a_global_limit_without_asking_anyone() {
    from_files(|lab| {
        lab.secret("client", json!({"client-id": "shop", "client-secret": "s3cret"}));
        lab.annotate(&[
            ("narthex.io/oidc-issuer", "https://sso.test"),
            ("narthex.io/oidc-secret", "client"),
            ("global-rate-limit", "100"),
            ("global-rate-limit-window", "1m"),
        ]);
        let text = run_on(lab, &["explain", "https://shop.test/"]).text;
        assert_has(
            &text,
            &[
                "at most 100 in 60s on all replicas",
                "global-rate-limit",
                "goes to the provider",
                "oidc-issuer",
                "302",
            ],
        );

        let checked = run_on(lab, &["check", "-o", "json"]);
        assert_eq!(
            (checked.status, &checked.json()["findings"][0]["reason"]),
            (0, &json!("DormantLimit"))
        );
    });
}
