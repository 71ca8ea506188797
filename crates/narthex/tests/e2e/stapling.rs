//! OCSP responses in handshakes, from OpenSSL's responder and as OpenSSL's client sees them.

use std::sync::Arc;

use crate::handshakes::s_client;
use crate::lab::*;

const GOOD: &str = "Cert Status: good";
const NONE: &str = "OCSP response: no response sent";

/// Gives a host a certificate with a responder of its own.
fn site(
    lab: &Lab,
    pki: &Arc<Pki>,
    host: &'static str,
    is_revoked: bool,
    signer: &'static str,
) -> Pod {
    let responder = Pod::start("responder");
    let extensions = format!(
        "subjectAltName=DNS:{host}\nauthorityInfoAccess=OCSP;URI:http://{}:8080/",
        responder.ip
    );
    let mut certificate = pki.issue(host, "ca", &extensions);
    certificate.pem += &pki.certificate("ca").pem;
    lab.ingress(&["/ Prefix web"]).host(host).tls(&certificate).apply();
    let pki = pki.clone();
    responder.on_request(move |call| {
        let mut request = Vec::new();
        call.copy_body(&mut request)?;
        call.answer(200, &[], &pki.ocsp_response(&request, host, is_revoked, signer))
    });
    responder
}

fn shows(host: &str, version: &str, text: &str) -> bool {
    s_client(&format!("-status {version} -servername {host}")).contains(text)
}

#[test]
fn a_response_is_fetched_once_and_stapled_if_the_setting_asks_for_that() {
    from_files(|lab| {
        let pki = Arc::new(Pki::new());
        pki.issue("delegate", "ca", "extendedKeyUsage=OCSPSigning");
        let sites = [("direct.test", "ca"), ("delegated.test", "delegate")];
        let responders = sites.map(|(host, signer)| site(lab, &pki, host, false, signer));
        lab.narthex();
        assert!(shows("direct.test", "-tls1_3", NONE));

        lab.settings(json!({"enable-ocsp": "true"}));
        lab.narthex();
        assert_eq!(responders[0].request_count(), 0);
        for (host, _) in sites {
            eventually("it is stapled", || shows(host, "-tls1_3", GOOD));
            assert!(shows(host, "-tls1_2", GOOD));
        }
        assert_eq!(responders.each_ref().map(Pod::request_count), [1, 1]);
    });
}

#[test]
fn only_the_issuers_word_that_a_certificate_is_good_is_stapled() {
    from_files(|lab| {
        lab.settings(json!({"enable-ocsp": "true"}));
        let pki = Arc::new(Pki::new());
        pki.self_signed("forger");
        pki.issue("customer", "ca", "extendedKeyUsage=serverAuth");
        let cases = [
            ("revoked.test", true, "ca", "the certificate is revoked"),
            ("forged.test", false, "forger", "the issuer has not signed"),
            ("customer.test", false, "customer", "the issuer has not signed"),
        ];
        for (host, is_revoked, signer, why) in cases {
            let before = lab.narthex().log().matches(why).count();
            site(lab, &pki, host, is_revoked, signer);
            lab.narthex();
            assert!(shows(host, "-tls1_3", NONE));
            eventually(why, || lab.narthex().log().matches(why).count() > before);
            assert!(shows(host, "-tls1_3", NONE));
        }
    });
}
