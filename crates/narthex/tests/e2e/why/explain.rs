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
