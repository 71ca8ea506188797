//! RouteSettings.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::thread;

use super::*;

/// ann:secret
const ANN: &str = "Basic YW5uOnNlY3JldA==";

/// A rule for `/NAME` with RouteSettings of that name.
fn rule_with(lab: &Lab, name: &str, service: &str, keys: Value) -> Value {
    filtered(prefix(lab, &format!("/{name}"), service), &[settings(lab, name, keys)])
}

#[test]
fn their_guards_hold_for_the_rules_that_name_them() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "apart", OWN, &[http()]);
        shared_gateway(lab, "main", &[http()]);
        lab.secret("users", json!({"auth": "ann:{PLAIN}secret"}));
        let [auth] = lab.service("auth");
        auth.on_request(|call| {
            let status = if call.head.header("Cookie").is_some() { 200 } else { 401 };
            call.reply(status, &["X-User: ann"], "")
        });
        let asked = json!({"auth-url": format!("http://{}:8080/", auth.ip), "auth-response-headers": "X-User"});
        let redirect =
            json!({"type": "RequestRedirect", "requestRedirect": {"hostname": "else.test"}});
        let rules = [
            to(lab, "web"),
            rule_with(lab, "basic", "web", json!({"auth-type": "basic", "auth-secret": "users"})),
            rule_with(lab, "asked", "web", asked),
            rule_with(lab, "listed", "web", json!({"allowlist-source-range": CLIENT})),
            rule_with(
                lab,
                "limited",
                "web",
                json!({"limit-rpm": "1", "limit-burst-multiplier": "1"}),
            ),
            filtered(prefix(lab, "/both", "web"), &[extension("basic"), extension("listed")]),
            json!({"matches": [{"path": {"value": "/moved"}}], "filters": [redirect, extension("basic")]}),
        ];
        route(lab, "main", &["main", "apart"], HOST, &rules);
        for at in [own, shared] {
            let as_ann = |target| at(target).header("Authorization", ANN);
            expect([
                (at("/").from(STRANGER), "web"),
                (at("/basic"), "401"),
                (at("/x/../basic"), "401"),
                (at("//%62asic/"), "401"),
                (as_ann("/basic"), "web"),
                (at("/asked"), "401"),
                (at("/asked").header("Cookie", "a"), "web"),
                (at("/listed").from(STRANGER), "403"),
                (at("/listed"), "web"),
                (at("/both"), "401"),
                (as_ann("/both").from(STRANGER), "403"),
                (as_ann("/both"), "web"),
                (at("/moved"), "401"),
                (as_ann("/moved"), "302"),
            ]);
            let forging = at("/asked").header("Cookie", "a").header("X-User", "root");
            assert_eq!(forging.send().seen().head.all("X-User"), ["ann"]);
        }
        let statuses = [(); 4].map(|()| own("/limited").status());
        assert_eq!([statuses[0], statuses[3], own("/").status()], [200, 503, 200]);

        lab.secret("users", json!({"auth": "bob:{PLAIN}secret"}));
        expect([(own("/basic").header("Authorization", ANN), "401")]);
    });
}

#[test]
fn they_rewrite_balance_and_choose_a_protocol() {
    with_gateways(&[], |lab| {
        lab.settings(
            json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}),
        );
        own_gateway(lab, "main", OWN, &[http()]);
        let [good, sick] = lab.service("pair");
        sick.answer_checks(503);
        lab.service_of("empty", &[]);
        lab.service::<1>("spare");
        grpc_service(lab, "grpc", None);
        let php = Pod::next_ip();
        let listener = TcpListener::bind((&*php, 8080)).unwrap();
        thread::spawn(move || listener.incoming().flatten().for_each(crate::fastcgi::respond));
        lab.service_of("php", &[&php]);

        let rewrite = settings(lab, "rewrite", json!({"rewrite-target": "/v2/$1"}));
        let snippet = "more_set_headers \"X-Snippet: yes\"; if ($arg_stop) { return 418; }";
        let snippet = settings(lab, "snippet", json!({"configuration-snippet": snippet}));
        let tag = |name: &str| {
            let set = json!({"set": [{"name": name, "value": "yes"}]});
            json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": set})
        };
        let weighted = json!({
            "matches": [{"path": {"value": "/weighted"}}],
            "filters": [snippet, tag("X-Rule")],
            "backendRefs": [filtered(backend(lab, "web"), &[tag("X-Backend")]), backend(lab, "spare")],
        });
        let checks = json!({"health-check-path": "/ready", "health-check-interval": "1s"});
        let fallback = settings(lab, "fallback", json!({"default-backend": "spare"}));
        let rehost = json!({"type": "URLRewrite", "urlRewrite": {"hostname": "inner.test"}});
        let rules = [
            prefix(lab, "/plain", "pair"),
            filtered(pattern(lab, "/api/(.*)", "web"), &[rewrite]),
            weighted,
            rule_with(
                lab,
                "sticky",
                "pair",
                json!({"affinity": "cookie", "session-cookie-name": "pod"}),
            ),
            rule_with(lab, "checked", "pair", checks),
            filtered(prefix(lab, "/fallback", "empty"), &[fallback, rehost]),
            rule_with(lab, "php", "php", json!({"backend-protocol": "FCGI"})),
            rule_with(lab, "grpc", "grpc", json!({"backend-protocol": "GRPC"})),
        ];
        route(lab, "main", &["main"], HOST, &rules);
        expect([
            (own("/weighted?stop=1"), "418"),
            (own("/fallback"), "spare"),
            (own("/php"), "201"),
        ]);
        assert_eq!(own("/api/a/b?c").send().seen().target(), "/v2/a/b?c");
        assert_eq!(own("/fallback").send().seen().header("Host"), Some("inner.test"));
        assert_eq!(call(OWN, "/grpc"), "grpc");

        let tags = |_| {
            let response = own("/weighted").send();
            let has = |name| response.header(name) == Some("yes");
            (response.served(), ["X-Snippet", "X-Rule", "X-Backend"].map(has))
        };
        let expected = [("spare".into(), [true, true, false]), ("web".into(), [true; 3])];
        assert_eq!(BTreeSet::from_iter((0..64).map(tags)), expected.into());

        let first = own("/sticky").send();
        let again = own("/sticky").header("Cookie", first.cookie("pod").unwrap());
        assert_eq!(again.pods(), [first.pod()].into());
        becomes(ips([&good]), || own("/checked").pods());
        assert_eq!(own("/plain").pods(), ips([&good, &sick]));
        assert_eq!(own("/plain").send().cookie("pod"), None);
    });
}

#[test]
fn settings_that_cannot_be_applied_give_500_and_harm_no_other_rule() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "main", OWN, &[http()]);
        lab.secret("edge/users", json!({"auth": "ann:{PLAIN}secret"}));
        lab.settings(
            json!({"annotations-risk-level": "Medium", "allow-cross-namespace-resources": "true"}),
        );
        route(lab, "open", &["main"], HOST, &[to(lab, "web")]);
        let cases = [
            (
                "whole",
                json!({"auth-tls-secret": "shop/ca"}),
                "Set spec.tls.frontend in the Gateway",
            ),
            ("unusable", json!({"allowlist-source-range": "office"}), "allowlist-source-range"),
            ("userless", json!({"auth-type": "basic", "auth-secret": "no-such"}), "auth-secret"),
            (
                "pasted",
                json!({"nginx.ingress.kubernetes.io/auth-type": "basic"}),
                "Write only auth-type",
            ),
            ("risky", json!({"auth-url": "http://auth.test/"}), "annotations-risk-level: High"),
            ("snippet", json!({"configuration-snippet": "deny all;"}), "allow-snippet-annotations"),
        ];
        for (name, keys, fix) in cases {
            let rules =
                [rule_with(lab, name, "web", keys), prefix(lab, &format!("/{name}/open"), "web")];
            let broken = route(lab, name, &["main"], HOST, &rules);
            let message =
                expect_condition(lab, &broken, "/parents/0", "ResolvedRefs False InvalidSettings");
            assert_has(&message, fix);
            expect([(own(&format!("/{name}")), "500"), (own(&format!("/{name}/open")), "web")]);
        }

        let rule = filtered(prefix(lab, "/later", "web"), &[extension("later")]);
        let later = route(lab, "later", &["main"], HOST, &[rule]);
        let message =
            expect_condition(lab, &later, "/parents/0", "ResolvedRefs False BackendNotFound");
        assert_has(&message, "there is no RouteSettings shop/later");
        expect([(own("/later"), "500"), (own("/"), "web")]);
        settings(lab, "later", json!({"auth-type": "basic", "auth-secret": "edge/users"}));
        let message =
            expect_condition(lab, &later, "/parents/0", "ResolvedRefs False RefNotPermitted");
        assert_has(&message, "kind: RouteSettings, namespace: shop");
        let as_ann = own("/later").header("Authorization", ANN);
        expect([(as_ann.clone(), "500")]);
        let granted = grant(lab, "narthex.io", "RouteSettings", "Secret");
        expect([(own("/later"), "401"), (as_ann.clone(), "web")]);
        lab.delete(&granted);
        expect([(as_ann, "500"), (own("/"), "web")]);
    });
}

#[test]
fn they_give_sign_in_and_a_global_limit() {
    with_gateways(&[], |lab| {
        let _provider = Provider::start("RS256", 600);
        lab.tls_secret("tls", &Certificate::new(HOST));
        own_gateway(lab, "apart", OWN, &[https("tls")]);
        shared_gateway(lab, "main", &[https("tls")]);
        lab.secret("client", json!({"clientID": "shop", "clientSecret": "s3cr:t+"}));
        let sign_in =
            json!({"oidc-issuer": ISSUER, "oidc-secret": "client", "oidc-groups": "staff"});
        let limit = json!({"global-rate-limit": "2", "global-rate-limit-window": "1000h"});
        let rules =
            [rule_with(lab, "cart", "web", sign_in), rule_with(lab, "limited", "web", limit)];
        route(lab, "main", &["main", "apart"], HOST, &rules);
        // This would take the callback, if that did not come first.
        lab.ingress(&["/oauth2 Prefix other"]).apply();
        lab.narthex();
        for address in [OWN, NODE] {
            expect([(Request::new("/cart").https().address(address), "302")]);
            let jar = lab.file(address);
            let browse = |arguments: &str| {
                let flags =
                    format!("-L -b {0} -c {0} --connect-to {HOST}::{address}:", jar.display());
                let output =
                    try_curl(&format!("{flags} -w \\n%{{url_effective}} {arguments}")).unwrap();
                output
                    .rsplit_once('\n')
                    .map(|(page, url)| (page.to_owned(), url.to_owned()))
                    .unwrap()
            };
            let (_, form) = browse("https://shop.test/cart");
            let (_, consent) = browse(&format!("-d prompt=login&login=ann&password=x {form}"));
            assert_has(
                &browse(&format!("-d prompt=consent {consent}")).0,
                "X-Auth-Request-User: ann",
            );
        }
        let limited = [own, shared, own].map(|at| outcome(&at("/limited").https()));
        assert_eq!(limited, ["web", "web", "429"]);
    });
}
