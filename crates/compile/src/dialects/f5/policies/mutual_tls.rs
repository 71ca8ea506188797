//! Certificates of clients, and TLS towards pods.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    BackendTls, CaBundle, ClientAuth, Demand, FailureReason, FieldPath, Reason, Refusal, Reply,
    TlsPolicy, Variable, Verification, field, template,
};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::settings::tls_gap;
use crate::nginx_lang::values::{Ciphers, TlsVersions, VerifyClient};
use crate::objects::f5::{EgressMtls, IngressMtls};
use crate::report::Finding;
use crate::shared::flaw_of;

impl Builder<'_> {
    pub(super) fn clients_policy(&mut self, spec: &IngressMtls) -> Option<Applied> {
        let field = field!(spec.ingressMTLS);
        if !spec.crl_file_name.is_empty() {
            let why = "narthex reads no file for it, and takes the list from the Secret's ca.crl";
            self.unenforceable(&field.child("crlFileName"), "crlFileName", why);
        }
        let authorities =
            self.authorities(&spec.client_cert_secret, &field.child("clientCertSecret"))?;
        let demand =
            match self.value(&field.child("verifyClient"), &spec.verify_client).unwrap_or_default()
            {
                VerifyClient::On => Demand::Valid,
                VerifyClient::Optional => Demand::ValidOrNone,
                VerifyClient::Unverified => Demand::Any,
                VerifyClient::Off => return Some(Applied::Nothing),
            };
        Some(Applied::Clients(ClientAuth {
            authorities,
            max_intermediates: self.depth(spec.verify_depth, &field.child("verifyDepth")),
            demand,
            subject: None,
            covers_plain_http: true,
            refusal: Refusal::Reply(Reply::error(
                StatusCode::BAD_REQUEST,
                FailureReason::ClientCertificateInvalid,
            )),
            by: self.by(&field),
        }))
    }

    pub(super) fn pods_policy(&mut self, spec: &EgressMtls) -> Option<Applied> {
        let field = field!(spec.egressMTLS);
        let mut tls = self.backend_tls(&spec.ciphers, &spec.protocols, &field)?;
        tls.sends_name = spec.server_name;
        tls.name = self.value(&field.child("sslName"), &spec.ssl_name).unwrap_or(tls.name);
        if spec.verify_server {
            tls.verification = Verification::Authorities {
                bundle: self
                    .authorities(&spec.trusted_cert_secret, &field.child("trustedCertSecret"))?,
                max_intermediates: self.depth(spec.verify_depth, &field.child("verifyDepth")),
            };
        }
        if !spec.tls_secret.is_empty() {
            let identity = self.secret(&spec.tls_secret).and_then(|(name, secret)| {
                match flaw_of(&name, secret) {
                    Some(flaw) if secret.certificate.is_none() => Err(flaw),
                    _ => Ok(secret.certificate.clone()),
                }
            });
            tls.identity = self.or_reject(&field.child("tlsSecret"), identity)?;
        }
        Some(Applied::Pods(Arc::new(tls)))
    }

    /// TLS that verifies nothing so far.
    pub(super) fn backend_tls(
        &mut self,
        ciphers: &str,
        versions: &str,
        field: &FieldPath,
    ) -> Option<BackendTls> {
        let list: Ciphers = self.required(
            &field.child("ciphers"),
            if ciphers.is_empty() { "DEFAULT" } else { ciphers },
        )?;
        let versions: Option<TlsVersions> = self.value(&field.child("protocols"), versions);
        if let Some(gap) = list.gap().filter(|_| !list.is_openssls_default()) {
            self.warn(&field.child("ciphers"), tls_gap(Reason::UnsupportedAnnotation, &gap));
        }
        if let Some(gap) = versions.and_then(|it| it.gap()) {
            self.warn(&field.child("protocols"), tls_gap(Reason::UnsupportedAnnotation, gap));
        }
        Some(BackendTls {
            policy: TlsPolicy {
                allows_tls12: versions.is_none_or(|it| it.tls12),
                allows_tls13: versions.is_none_or(|it| it.tls13),
                ciphers: list.0,
                groups: Vec::new(),
                prefers_own_order: false,
            },
            name: template![Variable::Service, ".", Variable::Namespace, ".svc"],
            alt_names: Vec::new(),
            sends_name: false,
            verification: Verification::Off,
            identity: None,
        })
    }

    pub(super) fn authorities(&mut self, secret: &str, field: &FieldPath) -> Option<Arc<CaBundle>> {
        let found = self.secret(secret).and_then(|(name, secret)| {
            let problem =
                format!("Secret {name} has no valid ca.crt, or a ca.crl that is not valid");
            let fix = "Put the authorities' PEM certificates in ca.crt";
            secret
                .authorities
                .clone()
                .ok_or_else(|| Finding::new(Reason::CertificateUnusable, problem, fix))
        });
        self.or_reject(field, found)
    }

    pub(super) fn depth(&mut self, given: Option<i64>, field: &FieldPath) -> usize {
        self.number::<u32>(field, given).unwrap_or(1).max(1) as usize
    }
}
