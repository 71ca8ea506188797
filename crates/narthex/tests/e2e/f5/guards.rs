//! What protects a host is applied, or the host refuses.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;
use crate::sign_in::real_provider::sign_in;

const CHALLENGE: &str = "/.well-known/acme-challenge/token";

/// Applies the Policy `guard`, and the Ingress `main` with TLS, which names it.
fn guard(lab: &Lab, policy: &str) {
    resource(lab, "Policy", "guard", policy);
    let ingress = ingress(lab, &["/ Prefix web"], &[("policies", "guard")]);
    ingress.name("main").tls(&Certificate::new(HOST)).apply();
    lab.narthex();
}

#[test]
fn an_annotation_that_cannot_be_applied_refuses_and_says_why() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        for (key, value, status, reason) in [
            ("basic-auth-secret", "missing", 500, "SecretNotFound"),
            ("basic-auth-secret", "", 503, "InvalidAnnotation"),
            ("policies", "missing", 500, "PolicyNotFound"),
            ("nginx.com/jwt-key", "absent", 500, "SecretNotFound"),
            ("limit-req-rate", "many", 503, "InvalidAnnotation"),
            ("proxy-read-timeout", "soon", 503, "InvalidAnnotation"),
            ("location-snippets", "deny all;", 503, "UnsupportedAnnotation"),
            ("appprotect.f5.com/app-protect-enable", "True", 503, "UnsupportedAnnotation"),
            ("narthex.io/oidc-issuer", ISSUER, 503, "UnsupportedAnnotation"),
        ] {
            let paths = ["/ Prefix web", &format!("{CHALLENGE} Exact solver")];
            ingress(lab, &paths, &[(key, value)]).name("main").apply();
            assert_eq!(lab.served(["/", CHALLENGE]), [&*status.to_string(), "solver"], "{key}");
            let tells = |line: &str| line.contains(reason) && line.contains(key);
            eventually(key, || lab.narthex().log().lines().any(tells));
        }
    });
}

#[test]
fn a_policy_that_cannot_be_applied_refuses_until_it_is_mended_or_waived() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        for policy in [
            "{}",
            "{accessControl: {allow: [10.242.0.1/99]}}",
            "{accessControl: {allow: [10.0.0.0/8], deny: [10.0.0.1]}}",
            "{accessControl: {allow: [10.0.0.0/8]}, ingressClassName: other}",
            "{rateLimit: {rate: 1r/s, key: '${jwt_claim_sub}'}}",
            "{ingressMTLS: {clientCertSecret: missing}}",
            "{apiKey: {clientSecret: missing, suppliedIn: {header: [X-Key]}}}",
            "{jwt: {realm: a, jwksURI: 'http://keys.test/'}}",
            "{waf: {enable: true}}",
        ] {
            guard(lab, policy);
            assert_eq!(lab.get("/").https().status(), 500, "{policy}");
        }
        serve_f5(lab, &["--ignore-unsupported=waf@shop/guard"]);
        assert_eq!(lab.get("/").https().status(), 200);
        guard(lab, "{accessControl: {allow: []}}");
        assert_eq!(lab.get("/").https().status(), 403);
    });
}

#[test]
fn a_broken_minion_or_route_keeps_its_path_and_harms_no_other() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let role = |role| ("mergeable-ingress-type", role);
        let master = ingress(lab, &[], &[role("master")]).set("/spec/rules/0/http", Value::Null);
        let master = master.apply();
        ingress(lab, &["/ Prefix web"], &[role("minion")]).apply();
        ingress(lab, &["/admin Prefix web"], &[role("minion"), ("limit-req-rate", "x")]).apply();
        assert_eq!(lab.served(["/", "/admin"]), ["web", "503"]);

        lab.delete(&master);
        let routes = "[{path: /, action: {return: {body: a}}}, {path: /admin, route: admin}]";
        resource(lab, "VirtualServer", "main", &format!("{{host: {HOST}, routes: {routes}}}"));
        let paths = "[{path: /admin, action: {pass: unknown}}, {path: /else, action: {pass: a}}]";
        resource(
            lab,
            "VirtualServerRoute",
            "admin",
            &format!("{{host: {HOST}, subroutes: {paths}}}"),
        );
        assert_eq!(lab.served(["/", "/admin", "/else"]), ["200", "503", "200"]);
    });
}

#[test]
fn only_a_solver_of_the_hosts_own_namespace_passes_its_guards() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        guard(lab, "{accessControl: {allow: [192.0.2.1]}}");
        lab.service::<1>("edge/solver");
        let solver = |name| {
            let paths = [&format!("{CHALLENGE} Exact solver"), "/open Prefix solver"];
            let labels = json!({"acme.cert-manager.io/http01-solver": "true"});
            ingress(lab, &paths, &[]).name(name).set("/metadata/labels", labels).apply();
            lab.served([CHALLENGE, "/open"])
        };
        assert_eq!(solver("edge/solver"), ["301", "301"]);
        assert_eq!(solver("solver"), ["solver", "301"]);
        assert_eq!(lab.get("/open").https().status(), 403);
    });
}

#[test]
fn a_client_needs_a_certificate_and_a_pod_is_verified() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let pki = Pki::new();
        pki.issue("ann", "ca", "basicConstraints=CA:FALSE");
        pki.self_signed("stranger");
        lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem}));
        guard(lab, "{ingressMTLS: {clientCertSecret: ca}}");
        let status = |client: &str| {
            let line = format!("-o /dev/null -w %{{http_code}} https://{HOST}/ {client}");
            try_curl(line.trim()).unwrap()
        };
        let clients = [&pki.present("ann"), &pki.present("stranger"), ""];
        assert_eq!(clients.map(status), ["200", "400", "400"]);

        let own = pki.issue("pod", "ca", "subjectAltName=DNS:pod.test");
        lab.service::<1>("web")[0].use_tls(own.server_config_for("pod.test"));
        let annotations = [("policies", "guard"), ("ssl-services", "web")];
        ingress(lab, &["/ Prefix web"], &annotations).name("main").apply();
        lab.secret("stranger", json!({"ca.crt": pki.certificate("stranger").pem}));
        for (authority, status) in [("ca", 200), ("stranger", 502)] {
            let fields = "verifyServer: true, serverName: true, sslName: pod.test";
            let policy = format!("{{egressMTLS: {{{fields}, trustedCertSecret: {authority}}}}}");
            resource(lab, "Policy", "guard", &policy);
            assert_eq!(lab.get("/").status(), status);
        }
    });
}

#[test]
fn a_request_needs_a_token_that_the_secrets_keys_have_signed() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let [key, other] =
            [(); 2].map(|()| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": "1", "x": x, "y": y}]});
        lab.secret("keys", json!({"jwk": keys.to_string()}));
        let token = |key, claims| jwt(key, &json!({"alg": "ES256", "kid": "1"}), &claims);
        let good = token(&key, json!({"sub": "ann"}));

        guard(lab, "{jwt: {secret: keys, realm: Shop}}");
        let status = |token: &String| {
            lab.get("/").https().header("Authorization", &format!("Bearer {token}")).status()
        };
        let tokens = [&good, &token(&other, json!({})), &token(&key, json!({"exp": 1}))];
        assert_eq!(tokens.map(status), [200, 401, 401]);
        let refusal = lab.get("/").https().send();
        assert_eq!(refusal.header("WWW-Authenticate"), Some("Bearer realm=\"Shop\""));

        let annotations = [
            ("nginx.com/jwt-key", "keys"),
            ("nginx.com/jwt-token", "$cookie_token"),
            ("nginx.com/jwt-login-url", "https://login.test/"),
        ];
        ingress(lab, &["/ Prefix web"], &annotations).name("main").apply();
        assert_eq!(lab.get("/").send().redirect(), "302 https://login.test/");
        assert_eq!(lab.get("/").header("Cookie", &format!("token={good}")).status(), 200);
    });
}

#[test]
fn a_user_signs_in_at_a_real_provider() {
    with_tools(|lab| {
        serve_f5(lab, &[]);
        let _provider = Provider::start("RS256", 600);
        lab.secret("client", json!({"client-secret": "s3cr:t+"}));
        let policy = format!(
            "{{oidc: {{clientID: shop, clientSecret: client, redirectURI: /oauth2/callback, \
             authEndpoint: '{ISSUER}/auth', tokenEndpoint: '{ISSUER}/token', jwksURI: '{ISSUER}/jwks'}}}}"
        );
        guard(lab, &policy);
        let forged = lab.get("/").https().header("username", "root");
        assert_eq!(forged.status(), 302);
        let seen = forged.header("Cookie", &sign_in(lab, "ann")).send().seen();
        assert_eq!(seen.head.all("username"), ["ann"]);
    });
}
