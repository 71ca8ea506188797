//! Every guard of an ALB, against every way into its group.

use super::*;

const CHALLENGE: &str = "/.well-known/acme-challenge/token";
const VERIFY: &str = r#"[{"port": 443, "mode": "verify", "trustStore": "staff"}]"#;
const JWT: &str = r#"{"jwksEndpoint": "https://keys.test/", "issuer": "us"}"#;
const TLS_1_3: (&str, &str) = ("ssl-policy", "ELBSecurityPolicy-TLS13-1-3-2021-06");

type Annotations<'a> = &'a [(&'a str, &'a str)];

/// What a client without a certificate or a token gets, in this order:
///
/// 1. The guarded member, over HTTPS.
/// 2. Another member, on the same port.
/// 3. The default action there.
/// 4. That member over HTTP.
/// 5. A member on a port of its own.
/// 6. A challenge path that the guarded member names, over HTTP.
fn ways_in(lab: &Lab, older: Annotations, guarded: Annotations) -> String {
    let member = |name, paths: &[&str], annotations: Annotations| {
        let annotations = [&[BOTH_PORTS], annotations].concat();
        lab.alb(paths, &annotations).name(name).host(HOST).tls_secret("tls")
    };
    let other = member("other", &["/other Prefix other"], older);
    other.set("/spec/defaultBackend", lab.backend("default")).apply();
    member("far", &["/far Prefix far"], &[("listen-ports", r#"[{"HTTPS": 8443}]"#)]).apply();
    let paths = ["/own Prefix own", &format!("{CHALLENGE} ImplementationSpecific solver")];
    member("main", &paths, guarded).apply();

    let ways = [
        get(lab, "/own").https(),
        get(lab, "/other").https(),
        get(lab, "/").https(),
        get(lab, "/other"),
        get(lab, "/far").https().port(8443),
        get(lab, CHALLENGE),
    ];
    ways.map(|way| way.try_send().map_or("shut".into(), |response| response.served())).join(" ")
}

fn with_secrets(test: impl FnOnce(&Lab)) {
    alone(|lab| {
        lab.tls_secret("tls", &Certificate::new(HOST));
        for store in ["staff", "guests"] {
            lab.secret(store, json!({"ca.crt": Pki::new().certificate("ca").pem}));
        }
        test(lab);
    });
}

#[test]
fn a_guard_holds_or_refuses_for_all_that_it_covers() {
    const OPEN: &str = "own other default other far solver";
    const GROUP: &str = "503 503 503 503 503 solver";
    const PORTS: &str = "503 503 503 503 far solver";
    const HTTPS: &str = "503 503 503 other far solver";
    const MEMBER: &str = "503 other default other far solver";
    with_secrets(|lab| {
        let lost = VERIFY.replace("staff", "lost");
        for (guard, wanted) in [
            (("wafv2-acl-arn", "none"), OPEN),
            (("security-groups", "sg-1"), GROUP),
            (("frontend-nlb-security-groups", "sg-1"), GROUP),
            (("wafv2-acl-arn", "arn:aws:wafv2:x"), GROUP),
            (("wafv2-acl-name", "edge"), GROUP),
            (("waf-acl-id", "1"), GROUP),
            (("web-acl-id", "1"), GROUP),
            (("security-group-prefix-lists", "pl-1"), PORTS),
            (("inbound-cidrs", "10.242.0.0/24"), OPEN),
            (("inbound-cidrs", "192.0.2.0/24"), "shut shut shut shut far shut"),
            (("inbound-cidrs", "192.0.2.0/33"), PORTS),
            (("mutual-authentication", VERIFY), "shut shut shut other far solver"),
            (("mutual-authentication", &lost), HTTPS),
            (("mutual-authentication", &VERIFY.replace("verify", "verfy")), HTTPS),
            (("mutual-authentication", "[oops"), HTTPS),
            (
                ("mutual-authentication", &VERIFY.replace("443", "8443")),
                "503 other default other 503 solver",
            ),
            (("ssl-policy", "strict"), HTTPS),
            (("ssl-redirect", "443"), "own other default 301 far 301"),
            (("ssl-redirect", "444"), "own other default 503 far solver"),
            (("ssl-redirect", "yes"), "503 other default 503 far solver"),
            (("scheme", "private"), MEMBER),
            (("auth-type", "cognito"), MEMBER),
            (("auth-type", "oidc"), MEMBER),
            (("jwt-validation", JWT), "401 other default other far 401"),
            (("jwt-validation", &JWT.replace("https", "http")), MEMBER),
        ] {
            assert_eq!(ways_in(lab, &[], &[guard]), wanted, "{guard:?}");
        }

        ways_in(lab, &[], &[("security-groups", "sg-1")]);
        let told =
            lab.narthex().line_with("shop/main restricts the whole group by security-groups");
        assert!(told.contains("UnsupportedAnnotation on Ingress shop/far"), "{told}");
        let told = lab.narthex().line_with("it restricts the whole group by security-groups");
        assert!(told.contains("on Ingress shop/main"), "{told}");
    });
}

#[test]
fn no_restriction_is_lost_where_members_disagree() {
    with_secrets(|lab| {
        let clients = |ranges| ("inbound-cidrs", ranges);
        let mutual = |text| ("mutual-authentication", text);
        let guests = VERIFY.replace("staff", "guests");
        let on_port_80 = VERIFY.replace("443", "80");
        let public = ("scheme", "internet-facing");
        let only = |ports| ("listen-ports", ports);
        let rows: [(Annotations, Annotations, &str); 13] = [
            (
                &[clients("10.242.0.0/16")],
                &[clients("10.242.0.0/24")],
                "own other default other far solver",
            ),
            (&[clients("0.0.0.0/0")], &[clients("192.0.2.0/24")], "shut shut shut shut far shut"),
            (&[clients("192.0.2.0/24")], &[clients("0.0.0.0/0")], "shut shut shut shut far shut"),
            (
                &[mutual(r#"[{"port": 443, "mode": "off"}]"#)],
                &[mutual(VERIFY)],
                "503 503 503 other far solver",
            ),
            (
                &[mutual(r#"[{"port": 443, "mode": "passthrough"}]"#)],
                &[mutual(VERIFY)],
                "503 503 503 other far solver",
            ),
            (&[mutual(&guests)], &[mutual(VERIFY)], "shut shut shut other far solver"),
            (
                &[("ssl-policy", "ELBSecurityPolicy-2016-08")],
                &[TLS_1_3],
                "503 503 503 other far solver",
            ),
            (&[public], &[("scheme", "internal")], "503 503 503 503 503 solver"),
            (&[public], &[("scheme", "private")], "503 503 503 503 503 solver"),
            (&[("scheme", "internal")], &[public], "own other default other far solver"),
            (
                &[],
                &[only(r#"[{"HTTPS": 80}]"#), clients("192.0.2.0/24")],
                "default other default shut far shut",
            ),
            (
                &[],
                &[only(r#"[{"HTTPS": 80}]"#), mutual(&on_port_80)],
                "default other default 503 far solver",
            ),
            (&[], &[only("[oops"), clients("10.242.0.0/24")], "503 503 503 503 503 solver"),
        ];
        for (older, newer, wanted) in rows {
            assert_eq!(ways_in(lab, older, newer), wanted, "{older:?} and then {newer:?}");
        }

        ways_in(lab, &[("ssl-policy", "ELBSecurityPolicy-TLS13-1-2-2021-06")], &[TLS_1_3]);
        let fetch = |version| try_curl(&at_balancer(&format!("{version} https://{HOST}/other")));
        assert!(fetch("--tlsv1.3").is_ok() && fetch("--tls-max 1.2").is_err());
    });
}

#[test]
fn a_waiver_lifts_only_its_own_refusal() {
    with_secrets(|lab| {
        lab.flags(&[POOL, "--ignore-unsupported=security-groups@shop/main"]);
        let waived = ("security-groups", "sg-1");
        let rows: [(Annotations, Annotations, &str); 4] = [
            (&[], &[waived], "own other default other far solver"),
            (&[], &[waived, ("inbound-cidrs", "192.0.2.0/24")], "shut shut shut shut far shut"),
            (&[], &[waived, ("waf-acl-id", "1")], "503 503 503 503 503 solver"),
            (&[waived], &[waived], "503 503 503 503 503 solver"),
        ];
        for (older, newer, wanted) in rows {
            assert_eq!(ways_in(lab, older, newer), wanted, "{older:?} and then {newer:?}");
        }
    });
}

#[test]
fn a_refusal_spares_challenge_paths_and_nothing_beside_them() {
    alone(|lab| {
        let firewall = ("waf-acl-id", "1");
        let paths = ["/ Prefix web", &format!("{CHALLENGE} ImplementationSpecific solver")];
        lab.alb(&paths, &[firewall]).name("main").apply();
        let near = "/.well-known/acme-challenge/other";
        let climbing = format!("{CHALLENGE}/../../../admin");
        assert_eq!(served(lab, [CHALLENGE, near, &climbing]), ["solver", "503", "503"]);

        let wider = r#"[{"field": "path-pattern", "pathPatternConfig": {"values": ["/admin"]}}]"#;
        lab.alb(&paths[1..], &[firewall, ("conditions.solver", wider)]).name("main").apply();
        assert_eq!(served(lab, ["/admin"]), ["503"]);

        lab.alb(&["/ Prefix web"], &[firewall]).name("main").apply();
        let label = json!({"acme.cert-manager.io/http01-solver": "true"});
        lab.alb(&paths[1..], &[firewall]).set("/metadata/labels", label).apply();
        assert_eq!(served(lab, [CHALLENGE, "/"]), ["solver", "503"]);
    });
}

#[test]
fn a_member_that_loses_its_class_keeps_its_address_and_its_restrictions() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL]);
        let class = |parameters: Value| {
            let spec = json!({"controller": "ingress.k8s.aws/alb", "parameters": parameters});
            lab.object("networking.k8s.io/v1", "IngressClass", "/staff", json!({"spec": spec}))
        };
        let staff = class(Value::Null);
        lab.alb(&["/other Prefix other"], &[]).apply();
        let guarded = lab.alb(&["/own Prefix own"], &[("inbound-cidrs", "10.242.0.0/24")]);
        let guarded = guarded.set("/spec/ingressClassName", json!("staff")).apply();
        lab.address_of(&guarded);

        lab.delete(&staff);
        becomes(["503", "other"], || served(lab, ["/own", "/other"]));
        assert!(get(lab, "/other").from("10.242.1.1").try_send().is_err());
        let warning = lab.cluster().warning(&guarded, "IngressClassNotFound");
        assert!(
            warning.contains("\"staff\"") && warning.contains("ingress.k8s.aws/alb"),
            "{warning}"
        );

        // Nobody knows what parameters that are gone have restricted.
        class(json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "gone"}));
        becomes(["503", "503"], || served(lab, ["/own", "/other"]));

        let elsewhere = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
        lab.cluster().set_status(&guarded, elsewhere);
        becomes(["404", "other"], || served(lab, ["/own", "/other"]));
    });
}
