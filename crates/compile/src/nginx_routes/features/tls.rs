//! TLS towards pods, and the authorities that a Secret holds.

use std::sync::Arc;

use narthex_model::{BackendTls, CaBundle, Reason, TlsPolicy, Verification};

use super::RouteBuilder;
use crate::nginx_lang::values::{Reference, VerifyPod};
use crate::objects::Secret;
use crate::report::Finding;

impl<'a> RouteBuilder<'a, '_> {
    pub(crate) fn backend_tls(&mut self) -> Option<Arc<BackendTls>> {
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
            alt_names: Vec::new(),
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

    pub(crate) fn authorities(
        &self,
        reference: &Reference,
    ) -> Result<(Arc<CaBundle>, &'a Secret), Finding> {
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
