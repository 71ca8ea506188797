//! Client certificates, and TLS towards pods.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Authorities, BackendTls, CertificateField, ClientAuth, Condition, Demand, Encoding, Reason,
    Reply, SetHeader, Step, TlsPolicy, Variable,
};
use rustls::CipherSuite;

use super::Builder;
use crate::nginx::tables::{Reference, Standing, VerifyClient};
use crate::objects::Secret;
use crate::report::Finding;

/// What an Ingress asks of the TLS of its whole hosts.
#[derive(Default)]
pub(crate) struct HostTls {
    pub(crate) ciphers: Option<Vec<CipherSuite>>,
    pub(crate) prefers_own_order: Option<bool>,
    pub(crate) passthrough: bool,
    pub(crate) clients: Option<Clients>,
    /// It asks for client certificates and cannot check them.
    pub(crate) is_shut: bool,
}

pub(crate) struct Clients {
    pub(crate) auth: Option<ClientAuth>,
    pub(crate) steps: Vec<Step>,
    pub(crate) headers: Vec<SetHeader>,
}

impl<'a> Builder<'a, '_> {
    /// `is_asked_for` tells of an `auth-tls-secret` whose value could not even be read.
    pub(crate) fn host_tls(&mut self, is_asked_for: bool) -> HostTls {
        let annotations = self.annotations;
        if annotations.ssl_passthrough && !self.context.options.enable_ssl_passthrough {
            self.warn(
                "ssl-passthrough",
                "passthrough is turned off",
                "Start narthex with --enable-ssl-passthrough",
            );
        }
        let clients = annotations.auth_tls_secret.as_ref().and_then(|reference| {
            let found =
                self.authorities(reference).map(|(authorities, _)| self.clients(authorities));
            let report = |finding: Finding| {
                finding.so("every request to this Ingress's hosts gets 403").refusing(true)
            };
            found
                .map_err(|finding| self.note("auth-tls-secret", report(finding), Standing::Served))
                .ok()
        });
        HostTls {
            ciphers: annotations.ssl_ciphers.clone().map(|ciphers| ciphers.0),
            prefers_own_order: annotations.ssl_prefer_server_ciphers,
            passthrough: annotations.ssl_passthrough,
            is_shut: is_asked_for && clients.is_none(),
            clients,
        }
    }

    fn clients(&self, authorities: Arc<Authorities>) -> Clients {
        let annotations = self.annotations;
        let demand = match annotations.auth_tls_verify_client {
            VerifyClient::On => Some(Demand::Valid),
            VerifyClient::Optional => Some(Demand::ValidOrNone),
            VerifyClient::Unverified => Some(Demand::Any),
            VerifyClient::Off => None,
        };
        let refusal = match &annotations.auth_tls_error_page {
            Some(page) => Reply::redirect(StatusCode::FOUND, page.0.template.clone()),
            None => Reply::page(StatusCode::BAD_REQUEST),
        };
        let max_intermediates = annotations.auth_tls_verify_depth.max(1) as usize;
        let field = Variable::ClientCertificate;
        let mismatch = annotations.auth_tls_match_cn.as_ref().map(|pattern| {
            let matches =
                Condition::Matches(field(CertificateField::Subject).into(), pattern.0.clone());
            let default_type = &self.settings.values.config.default_type;
            let reply =
                Reply::text(StatusCode::FORBIDDEN, default_type, "client certificate unauthorized");
            Step::When(!matches, vec![Step::Reply(reply)])
        });
        let pem = Variable::Encoded(Encoding::Component, Box::new(field(CertificateField::Pem)));
        let headers = vec![
            // Removed if it is not passed, so that a client cannot supply it.
            SetHeader::new(
                "ssl-client-cert",
                if annotations.auth_tls_pass_certificate_to_upstream {
                    pem
                } else {
                    Variable::Unset
                },
            ),
            SetHeader::new("ssl-client-verify", Variable::ClientVerdict),
            SetHeader::new("ssl-client-subject-dn", field(CertificateField::Subject)),
            SetHeader::new("ssl-client-issuer-dn", field(CertificateField::Issuer)),
        ];
        let auth =
            demand.map(|demand| ClientAuth { authorities, max_intermediates, demand, refusal });
        Clients { auth, steps: mismatch.into_iter().collect(), headers }
    }

    pub(super) fn backend_tls(&mut self) -> Option<Arc<BackendTls>> {
        let annotations = self.annotations;
        let found = self.authorities(annotations.proxy_ssl_secret.as_ref()?);
        let (authorities, secret) =
            found.map_err(|finding| self.refuse("proxy-ssl-secret", finding)).ok()?;
        let versions = annotations.proxy_ssl_protocols;
        Some(Arc::new(BackendTls {
            policy: TlsPolicy {
                allows_tls12: versions.tls12,
                allows_tls13: versions.tls13,
                ciphers: annotations.proxy_ssl_ciphers.0.clone(),
                groups: Vec::new(),
                prefers_own_order: false,
            },
            name: annotations.proxy_ssl_name.clone(),
            sends_name: annotations.proxy_ssl_server_name.0,
            authorities: annotations.proxy_ssl_verify.0.then_some(authorities),
            max_intermediates: annotations.proxy_ssl_verify_depth.max(1) as usize,
            identity: secret.certificate.clone(),
        }))
    }

    fn authorities(
        &self,
        reference: &Reference,
    ) -> Result<(Arc<Authorities>, &'a Secret), Finding> {
        if reference.namespace.is_none() {
            let fix = format!("Write {}", self.in_full(reference));
            return Err(Finding::new(
                Reason::InvalidAnnotation,
                "the Secret's namespace is not given",
                fix,
            ));
        }
        let (name, secret) = self.secret(reference)?;
        let problem = format!("Secret {name} has no valid ca.crt, or a ca.crl that is not valid");
        let unusable = || {
            Finding::new(
                Reason::CertificateUnusable,
                problem,
                "Put the authorities' PEM certificates in ca.crt",
            )
        };
        Ok((secret.authorities.clone().ok_or_else(unusable)?, secret))
    }
}
