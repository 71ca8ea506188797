//! Redirects, and more names for a host.

use crate::lab::*;

#[test]
fn annotations_redirect() {
    from_files(|lab| {
        let cases: [(&[_], _, _); 12] = [
            (
                &[("permanent-redirect", "$scheme://new.test$request_uri")],
                "/a%0d%0a?b=1",
                "301 http://new.test/a%0d%0a?b=1",
            ),
            (
                &[("temporal-redirect", "https://new.${host}$uri")],
                "/a?b",
                "302 https://new.shop.test/a",
            ),
            (
                &[("permanent-redirect", "$request_uri/")],
                "//a.test",
                "301 http://shop.test//a.test/",
            ),
            (&[("permanent-redirect", "https://new.test/")], "/a", "301 https://new.test/"),
            (
                &[("permanent-redirect", "https://new.test/"), ("permanent-redirect-code", "308")],
                "/a",
                "308 https://new.test/",
            ),
            (&[("temporal-redirect", "https://new.test/")], "/a", "302 https://new.test/"),
            (
                &[("temporal-redirect", "https://new.test/"), ("temporal-redirect-code", "307")],
                "/a",
                "307 https://new.test/",
            ),
            (&[("app-root", "/app")], "/", "302 http://shop.test/app"),
            (&[("permanent-redirect", "/new"), ("relative-redirects", "true")], "/a", "301 /new"),
            (&[("force-ssl-redirect", "true")], "/a/", "308 https://shop.test/a"),
            (
                &[("force-ssl-redirect", "true"), ("preserve-trailing-slash", "true")],
                "/a/",
                "308 https://shop.test/a/",
            ),
            (
                &[("force-ssl-redirect", "true"), ("use-port-in-redirects", "true")],
                "/a",
                "308 https://shop.test:443/a",
            ),
        ];
        for (annotations, target, wanted) in cases {
            lab.annotate(annotations);
            assert_eq!(lab.get(target).send().redirect(), wanted, "{annotations:?}");
        }
    });
}

#[test]
fn a_host_has_aliases_and_a_www_counterpart() {
    from_files(|lab| {
        lab.web(&[("server-alias", "store.test, market.test"), ("from-to-www-redirect", "true")]);
        assert_eq!(lab.get("/").host("market.test").send().served(), "web");
        assert_eq!(
            lab.get("/a?b").host("www.shop.test").send().redirect(),
            "308 http://shop.test:80/a?b"
        );
    });
}

#[test]
fn an_alias_does_not_take_over_another_ingresss_host() {
    from_files(|lab| {
        lab.web(&[("server-alias", "*.wild.test")]);
        lab.ingress(&["/ Prefix owner"]).host("*.wild.test").apply();
        assert_eq!(lab.get("/").host("a.wild.test").send().served(), "owner");
    });
}

#[test]
fn a_rewrite_is_told_to_the_pod_and_to_the_log() {
    from_files(|lab| {
        let annotations = [
            ("rewrite-target", "/$1"),
            ("x-forwarded-prefix", "/app"),
            ("enable-rewrite-log", "true"),
        ];
        lab.ingress(&["/app/(?!admin)(.*) ImplementationSpecific web"])
            .annotations(&annotations)
            .apply();
        let seen = lab.get("/app/cart").send().seen();
        assert_eq!((seen.target(), seen.header("X-Forwarded-Prefix")), ("/cart", Some("/app")));
        assert_eq!(lab.get("/app/admin").status(), 404);
        assert!(lab.narthex().line_with("\"/cart\"").contains("/app/cart"));
    });
}
