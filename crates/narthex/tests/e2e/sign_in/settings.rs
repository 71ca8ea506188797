//! Sign-in beside other settings, and with mistakes in its own.

use super::*;

#[test]
fn a_mistake_refuses_and_is_named() {
    from_files(|lab| {
        for (key, value, words) in [
            ("oidc-issuer", "http://sso.test", "must begin with https://"),
            ("oidc-issuer", "", "is no https URL"),
            ("oidc-secret", "absent", "there is no Secret shop/absent"),
            ("oidc-secret", "edge/client", "is in another namespace"),
            ("oidc-group", "staff", "Write oidc-groups"),
            ("oidc-groups", " ", "Write one or more"),
            ("oidc-email-domains", "*", "not each is a domain"),
            ("oidc-callback-path", "/a/../b", "oidc-callback-path]"),
            ("oidc-parameters", "redirect_uri=https://evil.test", "sets redirect_uri itself"),
            ("nginx.ingress.kubernetes.io/oidc-groups", "staff", "begin with narthex.io/"),
        ] {
            guard(lab, "/", &[(key, value)]);
            assert_eq!(get("/", "").status(), 503, "{key}");
            lab.narthex().line_with(words);
        }
        lab.annotate(&[("narthex.io/oidc-secret", "client")]);
        assert_eq!(lab.get("/").status(), 503, "the issuer is missing");
    });
}

#[test]
fn no_client_supplies_the_headers_where_sign_in_is_not_asked_either() {
    from_files(|lab| {
        lab.settings(json!({
            "allow-snippet-annotations": "true",
            "annotations-risk-level": "Critical",
            "enable-underscores-in-headers": "true",
        }));
        let copy = (
            "configuration-snippet",
            "set $who $http_x_auth_request_user; proxy_set_header X-Who $who;",
        );
        for (path, more) in [
            ("/", &[("satisfy", "any"), ("allowlist-source-range", CLIENT), copy][..]),
            ("/.well-known/acme-challenge", &[]),
        ] {
            guard(lab, path, more);
            let forged = get(path, "")
                .header("X-Auth-Request-User", "root")
                .header("X_Auth_Request_Email", "root");
            let seen = forged.send().seen();
            assert!(seen.head.fields.iter().all(|(_, value)| value != "root"), "{seen:?}");
        }
    });
}

#[test]
fn passthrough_does_not_lead_past_it() {
    from_files(|lab| {
        lab.flags(&["--enable-ssl-passthrough"]);
        let [pod] = lab.service("web");
        guard(lab, "/", &[("ssl-passthrough", "true")]);
        assert!(get("/", "").try_send().is_err());
        assert_eq!(pod.connections(), 0);
        lab.narthex().line_with("[narthex.io/oidc-issuer]: narthex cannot apply this guard");
    });
}
