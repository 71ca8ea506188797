//! Certificates of clients and of pods, and the choice of versions and ciphers.

use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion, version};

use crate::lab::*;

const LEAF: &str = "basicConstraints=CA:FALSE";
const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign";
const TRUST: (&str, &str) = ("auth-tls-secret", "shop/ca");

fn serve_tls(lab: &Lab, annotations: &[(&str, &str)]) {
    lab.ingress(&["/ Prefix web"])
        .name("main")
        .tls(&Certificate::new(HOST))
        .annotations(annotations)
        .apply();
    lab.narthex();
}

fn status(arguments: &str) -> String {
    let arguments =
        format!("-o /dev/null -w %{{http_code}}%{{redirect_url}} https://{HOST}/ {arguments}");
    try_curl(arguments.trim()).unwrap_or("no handshake".into())
}

fn trusting(lab: &Lab) -> Pki {
    let pki = Pki::new();
    lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem}));
    pki
}

#[test]
fn a_client_needs_a_certificate_from_the_authority() {
    from_files(|lab| {
        let pki = trusting(lab);
        pki.issue("ann", "ca", LEAF);
        pki.issue("version-1", "ca", "");
        pki.self_signed("stranger");
        serve_tls(lab, &[TRUST, ("auth-tls-pass-certificate-to-upstream", "true")]);
        for version in ["--tls-max 1.2", "--tlsv1.3"] {
            let statuses = ["ann", "version-1", "ca", "stranger"]
                .map(|name| status(&format!("{version} {}", pki.present(name))));
            assert_eq!(statuses, ["200", "200", "200", "400"], "{version}");
        }
        assert_eq!(status(""), "400");
        let seen =
            curl(&format!("{} -H ssl-client-verify:forged https://{HOST}/", pki.present("ann")));
        for line in [
            "ssl-client-verify: SUCCESS",
            "ssl-client-subject-dn: CN=ann",
            "ssl-client-cert: -----BEGIN%20",
        ] {
            assert!(seen.contains(line) && !seen.contains("forged"), "{seen}");
        }
    });
}

#[test]
fn a_handshake_for_another_host_does_not_get_past_the_check() {
    from_files(|lab| {
        trusting(lab);
        lab.ingress(&["/ Prefix web"]).host("open.test").apply();
        serve_tls(lab, &[TRUST]);
        let mut connection = lab.get("/").https().host("open.test").connect();
        assert_eq!(connection.send(&Request::new("/")).status, 421);
    });
}

#[test]
fn the_check_of_clients_can_be_loosened_and_narrowed() {
    from_files(|lab| {
        let pki = trusting(lab);
        pki.issue("ann", "ca", LEAF);
        pki.issue("team", "ca", AUTHORITY);
        pki.issue("unit", "team", AUTHORITY);
        pki.issue("bob", "unit", LEAF);
        let all = || {
            [String::new(), pki.present("ann"), pki.present("bob")].map(|client| status(&client))
        };
        serve_tls(lab, &[TRUST, ("auth-tls-verify-client", "optional")]);
        assert_eq!(all(), ["200", "200", "400"]);
        serve_tls(lab, &[TRUST, ("auth-tls-verify-depth", "2"), ("auth-tls-match-cn", "CN=bob")]);
        assert_eq!(all()[1..], ["403", "200"]);
        serve_tls(lab, &[TRUST, ("auth-tls-error-page", "https://help.test/")]);
        assert_eq!(all()[..2], ["302https://help.test/", "200"]);
    });
}

#[test]
fn a_revoked_certificate_is_refused() {
    from_files(|lab| {
        let pki = Pki::new();
        pki.issue("ann", "ca", LEAF);
        pki.issue("bob", "ca", LEAF);
        lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem, "ca.crl": pki.revoke("bob")}));
        serve_tls(lab, &[TRUST]);
        assert_eq!(["ann", "bob"].map(|name| status(&pki.present(name))), ["200", "400"]);

        let other = Pki::new();
        other.issue("stranger", "ca", "authorityKeyIdentifier=keyid");
        serve_tls(lab, &[TRUST, ("auth-tls-verify-client", "optional_no_ca")]);
        let clients = [other.present("stranger"), pki.present("bob")];
        assert_eq!(clients.map(|client| status(&client)), ["200", "400"]);
    });
}

#[test]
fn only_a_standing_authority_vouches_for_others() {
    from_files(|lab| {
        let pki = Pki::new();
        let listed = [
            pki.certificate("ca"),
            pki.issue("team", "ca", AUTHORITY),
            pki.issue("ann", "ca", LEAF),
        ];
        pki.issue("of-team", "team", LEAF);
        pki.issue("of-ann", "ann", LEAF);
        let listed = listed.map(|certificate| certificate.pem).concat();
        lab.secret("ca", json!({"ca.crt": listed, "ca.crl": pki.revoke("team")}));
        serve_tls(lab, &[TRUST]);
        assert_eq!(
            ["ann", "of-team", "of-ann"].map(|name| status(&pki.present(name))),
            ["200", "400", "400"]
        );
    });
}

#[test]
fn a_rejected_ingress_does_not_loosen_its_host() {
    from_files(|lab| {
        trusting(lab);
        let loose = [TRUST, ("auth-tls-verify-client", "off"), ("limit-rps", "many")];
        lab.ingress(&["/old Prefix web"]).annotations(&loose).apply();
        serve_tls(lab, &[TRUST]);
        assert_eq!(status(""), "400");
    });
}

#[test]
fn a_host_is_served_with_a_version_1_or_an_authoritys_certificate() {
    from_files(|lab| {
        let pki = Pki::new();
        for certificate in [pki.issue(HOST, "ca", ""), pki.self_signed(HOST)] {
            lab.ingress(&["/ Prefix web"]).name("main").tls(&certificate).apply();
            assert_eq!(lab.get("/").https().send().certificate, Some(certificate.der));
        }
    });
}

#[test]
fn versions_and_ciphers_follow_the_settings_and_the_host() {
    from_files(|lab| {
        const AES: &str = "ECDHE-ECDSA-AES256-GCM-SHA384";
        const CHACHA: &str = "ECDHE-ECDSA-CHACHA20-POLY1305";
        let offering = |ciphers| status(&format!("--tls-max 1.2 --ciphers {ciphers}"));
        serve_tls(lab, &[("ssl-ciphers", AES)]);
        assert_eq!([AES, CHACHA].map(offering), ["200", "no handshake"]);

        for (prefer, chosen) in [("true", AES), ("false", CHACHA)] {
            serve_tls(
                lab,
                &[
                    ("ssl-ciphers", &format!("{AES}:{CHACHA}")),
                    ("ssl-prefer-server-ciphers", prefer),
                ],
            );
            let trace = try_curl(&format!(
                "-v --stderr - --tls-max 1.2 --ciphers {CHACHA}:{AES} https://{HOST}/"
            ))
            .unwrap();
            assert!(trace.contains(chosen), "{trace}");
        }

        lab.settings(json!({"ssl-protocols": "TLSv1.3"}));
        lab.narthex();
        assert_eq!(["--tls-max 1.2", "--tlsv1.3"].map(status), ["no handshake", "200"]);
    });
}

#[test]
fn a_handshake_for_an_unknown_name_can_be_refused() {
    from_files(|lab| {
        lab.settings(json!({"ssl-reject-handshake": "true"}));
        serve_tls(lab, &[]);
        assert_eq!(
            [HOST, "other.test"].map(|host| lab.get("/").https().host(host).try_send().is_ok()),
            [true, false]
        );
    });
}

/// A pod's TLS, which takes certificates that rustls's own checks would not.
fn pod_tls(
    certificate: &Certificate,
    version: &'static SupportedProtocolVersion,
    clients: Option<&Certificate>,
) -> Arc<ServerConfig> {
    let provider = Arc::new(default_provider());
    let key = provider.key_provider.load_private_key(certificate.key()).unwrap();
    let own = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.der.clone()], key));
    let verifier = clients.map_or(WebPkiClientVerifier::no_client_auth(), |authority| {
        let mut roots = RootCertStore::empty();
        roots.add(authority.der.clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]);
    Arc::new(builder.unwrap().with_client_cert_verifier(verifier).with_cert_resolver(Arc::new(own)))
}

#[test]
fn pods_are_verified_and_shown_a_certificate() {
    from_files(|lab| {
        let pki = Pki::new();
        let ca = pki.certificate("ca");
        let own = pki.issue("narthex", "ca", LEAF);
        lab.secret("ca", json!({"ca.crt": ca.pem}));
        lab.secret("pair", json!({"ca.crt": ca.pem, "tls.crt": own.pem, "tls.key": own.key_pem}));
        let good = pki.issue("web.internal", "ca", "subjectAltName=DNS:web.internal");
        let status = |tls, more: &[(&str, &str)]| {
            lab.service::<1>("web")[0].use_tls(tls);
            let verify = [
                ("backend-protocol", "HTTPS"),
                ("proxy-ssl-secret", "shop/ca"),
                ("proxy-ssl-verify", "on"),
                ("proxy-ssl-verify-depth", "1"),
                ("proxy-ssl-name", "web.internal"),
                ("proxy-ssl-server-name", "on"),
            ];
            lab.annotate(&[&verify, more].concat());
            lab.get("/").status()
        };
        let plain = |certificate: &Certificate| pod_tls(certificate, &version::TLS12, None);
        assert_eq!(status(plain(&good), &[]), 200);
        assert_eq!(status(plain(&pki.issue("web.internal", "ca", "")), &[]), 200);
        assert_eq!(status(plain(&good), &[("proxy-ssl-name", "other.internal")]), 502);
        assert_eq!(
            status(plain(&good), &[("proxy-ssl-ciphers", "ECDHE-RSA-AES128-GCM-SHA256")]),
            502
        );
        let stranger = Certificate::new("web.internal");
        assert_eq!(status(plain(&stranger), &[]), 502);
        assert_eq!(status(plain(&stranger), &[("proxy-ssl-verify", "off")]), 200);

        let modern = || pod_tls(&good, &version::TLS13, None);
        assert_eq!(status(modern(), &[]), 502);
        assert_eq!(status(modern(), &[("proxy-ssl-protocols", "TLSv1.3")]), 200);

        let mutual = || pod_tls(&good, &version::TLS12, Some(&ca));
        assert_eq!(status(mutual(), &[]), 502);
        assert_eq!(status(mutual(), &[("proxy-ssl-secret", "shop/pair")]), 200);
    });
}
