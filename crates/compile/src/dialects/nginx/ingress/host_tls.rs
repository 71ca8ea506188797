//! What an Ingress asks of the handshakes of its hosts.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    CaBundle, CertificateField, ClientAuth, Demand, Encoding, FailureReason, Hop, Refusal, Reply,
    SetHeader, SubjectDemand, Variable,
};
use rustls::CipherSuite;

use crate::nginx_lang::values::{ErrorPage, VerifyClient};
use crate::nginx_routes::features::RouteBuilder;
use crate::objects::Ingress;
use crate::report::Acceptance;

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
    pub(crate) auth: Option<Arc<ClientAuth>>,
    pub(crate) headers: Vec<SetHeader>,
}

impl RouteBuilder<'_, '_> {
    pub(crate) fn host_tls(&mut self, ingress: &Ingress) -> HostTls {
        let annotations = self.annotations;
        if annotations.ssl_passthrough && !self.context.options.enable_ssl_passthrough {
            self.warn(
                "ssl-passthrough",
                "passthrough is turned off",
                "Start narthex with --enable-ssl-passthrough",
            );
        }
        let found =
            annotations.auth_tls_secret.as_ref().map(|reference| self.authorities(reference));
        let clients = match found {
            None => None,
            Some(Ok((authorities, _))) => Some(self.clients(authorities)),
            // Neither a canary nor an Ingress without rules speaks for a whole host.
            Some(Err(finding)) if annotations.canary || ingress.rules.is_empty() => {
                self.refuse("auth-tls-secret", finding);
                None
            }
            Some(Err(finding)) => {
                let finding = finding.so("every request to this Ingress's hosts gets 403");
                self.note("auth-tls-secret", finding.refusing(true), Acceptance::Served);
                None
            }
        };
        HostTls {
            ciphers: annotations.ssl_ciphers.clone().map(|ciphers| ciphers.0),
            prefers_own_order: annotations.ssl_prefer_server_ciphers,
            passthrough: annotations.ssl_passthrough,
            is_shut: self.is_given(ingress, "auth-tls-secret") && clients.is_none(),
            clients,
        }
    }

    fn clients(&self, authorities: Arc<CaBundle>) -> Clients {
        let annotations = self.annotations;
        let demand = match annotations.auth_tls_verify_client {
            VerifyClient::On => Some(Demand::Valid),
            VerifyClient::Optional => Some(Demand::ValidOrNone),
            VerifyClient::Unverified => Some(Demand::Any),
            // A subject can be matched only in a certificate that is asked for.
            VerifyClient::Off if annotations.auth_tls_match_cn.is_some() => {
                Some(Demand::ValidOrNone)
            }
            VerifyClient::Off => None,
        };
        const REASON: FailureReason = FailureReason::ClientCertificateInvalid;
        let refusal = match &annotations.auth_tls_error_page {
            Some(ErrorPage::Url(url)) => {
                Refusal::Reply(Reply::redirect(StatusCode::FOUND, url.clone()))
            }
            Some(ErrorPage::Path(path)) => Refusal::Page(Hop::Get(path.clone())),
            Some(ErrorPage::Named(name)) => Refusal::Page(Hop::Named(name.clone())),
            None => Refusal::Reply(Reply::error(StatusCode::BAD_REQUEST, REASON)),
        };
        let max_intermediates = annotations.auth_tls_verify_depth.max(1) as usize;
        let field = Variable::ClientCertificate;
        let subject = annotations.auth_tls_match_cn.as_ref().map(|pattern| {
            let default_type = &self.settings.values.config.default_type;
            let refusal = Reply::error(StatusCode::FORBIDDEN, REASON)
                .with_text(default_type.as_str(), "client certificate unauthorized");
            SubjectDemand { pattern: pattern.0.clone(), refusal, by: self.by("auth-tls-match-cn") }
        });
        let pem = Variable::Encoded(Encoding::Component, Box::new(field(CertificateField::Pem)));
        let headers = vec![
            // It is removed if it is not passed, so that a client cannot supply it.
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
        let covers_plain_http = !self.context.options.exempts("auth-tls-secret", Some(self.name));
        let auth = demand.map(|demand| {
            Arc::new(ClientAuth {
                authorities,
                max_intermediates,
                demand,
                subject,
                covers_plain_http,
                refusal,
                by: self.by("auth-tls-secret"),
            })
        });
        Clients { auth, headers }
    }
}
