//! Client certificates, and TLS towards pods.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    BackendTls, CaBundle, CertificateField, ClientAuth, Demand, Encoding, Hop, Reason, Refusal,
    Reply, SetHeader, SubjectDemand, TlsPolicy, Variable, Verification,
};
use rustls::CipherSuite;

use super::RouteBuilder;
use crate::nginx_lang::values::{ErrorPage, Reference, VerifyClient, VerifyPod};
use crate::objects::{Ingress, Secret};
use crate::report::{Acceptance, Finding};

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

impl<'a> RouteBuilder<'a, '_> {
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
        let refusal = match &annotations.auth_tls_error_page {
            Some(ErrorPage::Url(url)) => {
                Refusal::Reply(Reply::redirect(StatusCode::FOUND, url.clone()))
            }
            Some(ErrorPage::Path(path)) => Refusal::Page(Hop::Get(path.clone())),
            Some(ErrorPage::Named(name)) => Refusal::Page(Hop::Named(name.clone())),
            None => Refusal::Reply(Reply::page(StatusCode::BAD_REQUEST)),
        };
        let max_intermediates = annotations.auth_tls_verify_depth.max(1) as usize;
        let field = Variable::ClientCertificate;
        let subject = annotations.auth_tls_match_cn.as_ref().map(|pattern| {
            let default_type = &self.settings.values.config.default_type;
            let refusal =
                Reply::text(StatusCode::FORBIDDEN, default_type, "client certificate unauthorized");
            SubjectDemand { pattern: pattern.0.clone(), refusal }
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
            })
        });
        Clients { auth, headers }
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
            verification: match annotations.proxy_ssl_verify {
                VerifyPod::On => Verification::Authorities {
                    bundle: authorities,
                    max_intermediates: annotations.proxy_ssl_verify_depth.max(1) as usize,
                },
                VerifyPod::Off => Verification::Off,
            },
            identity: secret.certificate.clone(),
        }))
    }

    fn authorities(&self, reference: &Reference) -> Result<(Arc<CaBundle>, &'a Secret), Finding> {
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
