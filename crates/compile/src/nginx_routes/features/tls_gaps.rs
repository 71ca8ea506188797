//! Annotations about TLS that are applied, and turn away peers that their author may expect.

use narthex_model::Reason;

use super::RouteBuilder;
use crate::nginx_lang::values::{Reference, VerifyClient, VerifyPod};
use crate::report::{Acceptance, Finding};

const CIPHERS: &str = "Name only ECDHE ciphers with AES-GCM or ChaCha20";
const VERSIONS: &str = "Name only TLSv1.2 and TLSv1.3";

impl RouteBuilder<'_, '_> {
    pub(crate) fn report_tls_gaps(&mut self) {
        let annotations = self.annotations;
        if let Some(gap) = annotations.ssl_ciphers.as_ref().and_then(|ciphers| ciphers.gap()) {
            self.report_gap("ssl-ciphers", &gap, "clients", CIPHERS);
        }
        if let Some(secret) = &annotations.auth_tls_secret
            && !matches!(annotations.auth_tls_verify_client, VerifyClient::Off)
        {
            self.report_missing_root("auth-tls-secret", secret);
        }
        let Some(secret) = &annotations.proxy_ssl_secret else { return };
        if annotations.proxy_ssl_verify != VerifyPod::Off {
            self.report_missing_root("proxy-ssl-secret", secret);
        }
        if let Some(gap) = annotations.proxy_ssl_protocols.gap() {
            self.report_gap("proxy-ssl-protocols", gap, "pods", VERSIONS);
        }
        if let Some(gap) = annotations.proxy_ssl_ciphers.gap()
            && !annotations.proxy_ssl_ciphers.is_openssls_default()
        {
            self.report_gap("proxy-ssl-ciphers", &gap, "pods", CIPHERS);
        }
    }

    fn report_missing_root(&mut self, key: &str, reference: &Reference) {
        let Ok((name, secret)) = self.secret(reference) else { return };
        if secret.authorities.as_ref().is_some_and(|authorities| !authorities.has_root()) {
            let problem =
                format!("ca.crt of Secret {name} has no root, so no certificate verifies");
            let fix = "Add the self-signed certificate that its authorities lead to";
            self.note(
                key,
                Finding::new(Reason::CertificateUnusable, problem, fix),
                Acceptance::Served,
            );
        }
    }

    fn report_gap(&mut self, key: &str, gap: &str, peers: &str, fix: &str) {
        let problem = format!("{gap}, so handshakes fail with {peers} that have nothing else");
        self.note(
            key,
            Finding::new(Reason::UnsupportedAnnotation, problem, fix),
            Acceptance::Served,
        );
    }
}
