//! WAF, Shield, mutual TLS and sign-in.

use narthex_compile::spec::Protection;

use super::*;
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Attachment, Secret};

const ACL: Annotation = ("wafv2-acl-arn", "arn:aws:wafv2:eu-west-1:1:regional/webacl/a/b");
const PROVIDER: &str = r#"{"issuer": "https://id.test", "authorizationEndpoint": "https://id.test/a",
    "tokenEndpoint": "https://id.test/t", "userInfoEndpoint": "https://id.test/u", "secretName": "client"}"#;
const SIGN_IN: [Annotation; 3] = [CERTIFICATE, ("auth-type", "oidc"), ("auth-idp-oidc", PROVIDER)];

impl Lab {
    fn client(&mut self, version: &str) -> &mut Self {
        let data = [("clientID", "shop\n"), ("clientSecret", "hunter2\n")];
        let data = data.map(|(key, value)| (key.into(), value.into())).into();
        let secret = Secret { version: version.into(), data };
        self.lookups.secrets.insert(ObjectName::new("shop", "client"), Ok(secret));
        self
    }
}

#[test]
fn a_protection_comes_before_the_first_listener_and_goes_only_when_told_to() {
    for (key, on, off, detached) in [
        (ACL.0, ACL.1, "none", "take the web ACL"),
        ("waf-acl-id", "abc", "none", "take the web ACL"),
        ("web-acl-id", "abc", "none", "take the web ACL"),
        ("shield-advanced-protection", "true", "false", "delete Shield's"),
    ] {
        let mut lab = Lab::new();
        let pass = lab.ingress("a", &["/a"], &[(key, on)]).pass();
        assert!(pass.position("protect load balancer") < pass.position("create listener"));
        assert_eq!(lab.pass().steps, [""; 0]);
        assert_eq!(lab.ingress("a", &["/a"], &[]).pass().steps, [""; 0]);
        lab.found.protections.values_mut().for_each(|it| it.own_id = Some("ours".into()));
        assert!(lab.ingress("a", &["/a"], &[(key, off)]).pass().has(detached), "{key}");
        assert_eq!(lab.pass().steps, [""; 0]);
    }
}

#[test]
fn a_protection_of_shield_that_another_made_stays() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[]).pass();
    let foreign = Attachment { value: Some(Protection::ON.into()), ..Attachment::default() };
    lab.found.protections.insert(Protection::Shield, foreign);
    let off = ("shield-advanced-protection", "false");
    assert_eq!(lab.ingress("a", &["/a"], &[off]).pass().steps, [""; 0]);
}

#[test]
fn the_newer_waf_is_attached_before_the_older_goes() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[("waf-acl-id", "abc")]).pass();
    let pass = lab.ingress("a", &["/a"], &[("waf-acl-id", "none"), ACL]).pass();
    assert!(pass.position("protect") < pass.position("take the web ACL"));
}

#[test]
fn a_protection_that_cannot_be_applied_holds_its_member() {
    let mut lab = Lab::with_flags(&["--enable-wafv2=false"]);
    lab.ingress("a", &["/a"], &[ACL]).pass().assert_holds("a", Reason::UnsupportedAnnotation);
    assert!(lab.ingress("a", &["/a"], &[(ACL.0, "none")]).pass().has("create listener"));

    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[]).pass();
    let denied = PartialDiagnosis::new(Reason::ProvisioningFailed, "AWS said no", "Allow it");
    lab.lookups.unread.insert(Protection::Waf, denied);
    lab.ingress("a", &["/a", "/new"], &[ACL]).pass().assert_holds("a", Reason::ProvisioningFailed);
}

#[test]
fn no_member_takes_away_the_firewall_that_another_asks_for() {
    let mut lab = Lab::new();
    lab.ingress("b", &["/b"], &[ACL]).pass();
    let pass = lab.ingress("a", &["/a"], &[(ACL.0, "none")]).pass();
    pass.assert_holds("a", Reason::InvalidAnnotation);
}

#[test]
fn mutual_tls_is_there_from_the_start_and_goes_only_when_told_to() {
    let mode = |text| [CERTIFICATE, ("mutual-authentication", text)];
    let mut lab = Lab::new();
    lab.lookups.trust_stores.insert("staff".into(), Ok("arn:staff".into()));
    let verify = mode(r#"[{"port": 443, "mode": "verify", "trustStore": "staff"}]"#);
    let pass = lab.ingress("a", &["/a"], &verify).pass();
    assert_eq!(pass.position("create listener"), pass.position(r#"clients by "arn:staff""#));
    assert_eq!(lab.ingress("a", &["/a"], &[CERTIFICATE]).pass().steps, [""; 0]);
    let pass = lab.ingress("a", &["/a"], &mode(r#"[{"port": 443, "mode": "off"}]"#)).pass();
    assert!(pass.has("change listener") && !pass.steps[0].contains("clients"));
}

#[test]
fn a_new_client_secret_is_sent_once_and_then_noted() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &SIGN_IN).pass().assert_holds("a", Reason::SecretNotFound);
    let pass = lab.client("1").pass();
    pass.position(r#"sign in at "https://id.test", then forward"#);
    assert!(!pass.steps.concat().contains("hunter2") && lab.pass().steps.is_empty());
    let pass = lab.client("2").pass();
    assert!(pass.position("change rule") < pass.position("client-secret-version"));
    assert_eq!(lab.pass().steps, [""; 0]);
}

#[test]
fn a_path_that_needs_sign_in_or_a_token_is_not_served_over_plain_http() {
    let ports = ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
    let token =
        ("jwt-validation", r#"{"jwksEndpoint": "https://id.test/k", "issuer": "https://id.test"}"#);
    let pool = r#"{"userPoolARN": "arn:pool", "userPoolClientID": "c", "userPoolDomain": "d"}"#;
    let cognito = [CERTIFICATE, ("auth-type", "cognito"), ("auth-idp-cognito", pool)];
    for guard in [&SIGN_IN[..], &cognito, &[CERTIFICATE, token]] {
        let mut lab = Lab::new();
        let pass = lab.client("1").ingress("a", &["/a"], &[guard, &[ports]].concat()).pass();
        assert_eq!(pass.position("of listener 80"), pass.position("answer 403"));
        assert_eq!(pass.position("of listener 443"), pass.position(", then forward"));
    }
}
