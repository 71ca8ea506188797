//! Which rule takes a request. The golden cases of `compile` cover the finer points of precedence.

use crate::lab::*;

#[test]
fn exact_paths_win_and_then_the_longest_prefix() {
    from_files(|lab| {
        lab.ingress(&["/shop Prefix wide", "/shop/cart Prefix deep", "/shop Exact exact"]).apply();
        let served =
            lab.served(["/shop", "/shop/", "/shop/cart/1", "/shop/carts", "/shopping", "/SHOP"]);
        assert_eq!(served, ["exact", "wide", "deep", "wide", "404", "404"]);
    });
}

#[test]
fn rules_see_the_normalised_path_and_pods_the_raw_one() {
    from_files(|lab| {
        lab.ingress(&["/admin Prefix admin", "/ Prefix rest"]).apply();
        for target in ["//admin", "/%61dmin", "/x/../admin", "/x/..%2Fadmin", "/admin/é?q=\"{|}\"%"]
        {
            let response = lab.get(target).send();
            assert_eq!((response.service(), response.seen().target()), (Some("admin"), target));
        }
        assert_eq!(lab.served(["/../x", "/a%00", "/a%zz"]), ["400"; 3]);
    });
}

#[test]
fn a_path_with_a_final_slash_redirects_its_bare_form() {
    from_files(|lab| {
        lab.ingress(&["/docs/ Prefix web", "/ Prefix rest"]).apply();
        let response = lab.get("/docs?x=1").host("shop.test:8080").send();
        assert_eq!(response.redirect(), "301 http://shop.test/docs/?x=1");
    });
}

#[test]
fn hosts_are_exact_then_one_label_then_any() {
    from_files(|lab| {
        lab.ingress(&["/a Prefix named"]).host("www.shop.test").apply();
        lab.ingress(&["/ Prefix wild"]).host("*.shop.test").apply();
        lab.ingress(&["/ Prefix any"]).host("").apply();
        let hosts = ["WWW.shop.test.:80", "x.shop.test", "x.y.shop.test", "shop.test"];
        assert_eq!(
            hosts.map(|host| lab.get("/a").host(host).send().served()),
            ["named", "wild", "any", "any"]
        );
        assert_eq!(lab.get("/b").host("www.shop.test").status(), 404);
        assert_eq!(lab.get("/healthz").host("other.test").send().served(), "200");
    });
}

#[test]
fn default_backends_take_what_no_rule_does() {
    from_files(|lab| {
        lab.flags(&["--default-backend-service=shop/global"]);
        lab.service::<1>("global");
        lab.ingress(&["/a Prefix a"]).set("/spec/defaultBackend", lab.backend("own")).apply();
        assert_eq!(lab.served(["/a", "/b"]), ["a", "own"]);
        assert_eq!(lab.get("/").host("other.test").send().served(), "global");
        lab.endpoints("global", &[]);
        assert_eq!(lab.get("/").host("other.test").send().served(), "404");
    });
}

#[test]
fn a_rewrite_replaces_the_path_and_makes_the_whole_host_regex() {
    from_files(|lab| {
        let paths = ["/api(/|$)(?!admin)(.*) ImplementationSpecific api"];
        lab.ingress(&paths).annotations(&[("rewrite-target", "/$2")]).apply();
        lab.ingress(&["/plain Exact plain"]).apply();
        lab.ingress(&["/old/(.*) Prefix api"])
            .annotations(&[("rewrite-target", "https://new.test/$1")])
            .apply();
        for (target, sent) in [
            ("/api", "/"),
            ("/API/Users?x=%2f", "/Users?x=%2f"),
            ("/api/a%20b%2Fc%0d", "/a%20b/c%0D"),
        ] {
            assert_eq!(lab.get(target).send().seen().target(), sent);
        }
        assert_eq!(lab.served(["/PLAINer", "/api/admin"]), ["plain", "404"]);
        assert_eq!(lab.get("/old/a?b=1").send().redirect(), "302 https://new.test/a?b=1");
        assert_eq!(lab.get("/old/a%0d%0aX-Evil:1").send().header("X-Evil"), None);
    });
}

#[test]
fn a_broken_ingress_refuses_its_own_paths_and_no_others() {
    from_files(|lab| {
        lab.ingress(&["/ Prefix rest"]).apply();
        lab.ingress(&["/admin(x Prefix admin", "/ok Prefix ok"])
            .annotations(&[("use-regex", "true")])
            .apply();
        let guard = [("modsecurity-snippet", "SecRuleEngine On")];
        lab.ingress(&["/guarded Prefix admin"]).name("guarded").annotations(&guard).apply();
        assert_eq!(lab.served(["/", "/ok", "/admin", "/guarded/x"]), ["rest", "ok", "503", "503"]);
        lab.narthex().line_with("InvalidPath on Ingress shop/ingress-2");
    });
}

#[test]
fn the_operator_may_let_an_unsupported_guard_be_skipped() {
    from_files(|lab| {
        lab.flags(&["--ignore-unsupported=modsecurity-snippet@shop/skipped"]);
        let guard = [("modsecurity-snippet", "SecRuleEngine On")];
        lab.ingress(&["/a Prefix web"]).name("skipped").annotations(&guard).apply();
        lab.ingress(&["/b Prefix web"]).annotations(&guard).apply();
        assert_eq!(lab.served(["/a", "/b"]), ["web", "503"]);
    });
}
