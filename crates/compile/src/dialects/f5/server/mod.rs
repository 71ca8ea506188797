//! nginx's `server` and `location` blocks, as Ingresses and VirtualServers both describe them.

mod assemble;
mod level;
mod proxying;
mod rules;

use std::rc::Rc;

use narthex_model::{
    Condition, FieldPath, HostCertificate, ObjectRef, PathMatch, Reason, Route, Step, TlsPolicy,
};

pub(super) use self::assemble::default_server;
pub(super) use self::level::{Guarded, Level, forwarded_proto, hsts};
pub(super) use self::proxying::{Target, replacing_prefix};
use super::builder::Builder;
use super::listeners::WebPort;
use crate::nginx_lang::snippets::block::Scope;
use crate::report::Finding;
use crate::shared::{Referrer, expiry_of, flaw_of};

pub(super) struct Server {
    pub(super) ports: Vec<WebPort>,
    /// `None` if it has no TLS.
    pub(super) certificate: Option<HostCertificate>,
    pub(super) tls_policy: TlsPolicy,
    /// These run before its snippet, and `last_steps` after it.
    pub(super) steps: Vec<Step>,
    pub(super) last_steps: Vec<Step>,
    pub(super) level: Level,
}

#[derive(Clone)]
pub(super) struct Location {
    pub(super) path: LocationPath,
    /// Several locations share a path if conditions or chance decide between them.
    pub(super) condition: Option<Condition>,
    /// It has neither guards nor what snippets do.
    pub(super) route: Route,
    pub(super) level: Rc<Level>,
    /// The directives that it has beside those of its level.
    pub(super) own: Option<Box<Scope>>,
}

#[derive(Clone)]
pub(super) struct LocationPath {
    pub(super) matcher: PathMatch,
    pub(super) shuts_out_patterns: bool,
    /// Matches or splits choose among several locations, so nginx would add no slash to it.
    pub(super) has_choices: bool,
    /// Where it is written.
    pub(super) object: ObjectRef,
    pub(super) field: FieldPath,
    pub(super) text: String,
    pub(super) purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// cert-manager's solver answers there, before any redirect or guard.
    Challenge,
    Written,
    /// It yields to a path that is written.
    Implied,
}

impl Builder<'_> {
    /// The rules of a pattern that is not valid cannot be known, so it stands for its plain start.
    pub(super) fn path(
        &self,
        matcher: Option<PathMatch>,
        text: &str,
        field: &FieldPath,
    ) -> LocationPath {
        let start = || {
            let source = text.trim_start_matches(['~', '*', '^', ' ']);
            PathMatch::Prefix(
                source.split(|c| "\\.+*?()|[]{}^$".contains(c)).next().unwrap_or_default().into(),
            )
        };
        LocationPath {
            matcher: matcher.unwrap_or_else(start),
            shuts_out_patterns: false,
            has_choices: false,
            object: self.owner.object.clone(),
            field: field.clone(),
            text: text.into(),
            purpose: Purpose::Written,
        }
    }

    /// Without a name, it is the wildcard's. The certificate need not cover the host, as in nginx.
    pub(super) fn certificate(
        &mut self,
        secret: Option<&str>,
        field: &FieldPath,
    ) -> HostCertificate {
        const REFUSED: &str = "the host's handshakes are refused";
        let context = self.context;
        let Some(name) = secret.map(|secret| self.name().sibling(secret)) else {
            if self.settings.wildcard_certificate.is_none() {
                let fix = "Name one, or start narthex with --wildcard-tls-secret";
                let finding = Finding::new(Reason::CertificateUnusable, "it names no Secret", fix);
                self.warn(field, finding.so(REFUSED));
            }
            return self
                .settings
                .wildcard_certificate
                .clone()
                .map_or(HostCertificate::Refused, HostCertificate::Own);
        };
        let owner = self.name().clone();
        let secret = match context.secret(Referrer::Confined(&owner), &name) {
            Ok(secret) => secret,
            Err(finding) => {
                self.warn(field, finding.so(REFUSED));
                // Files seldom come with their Secrets.
                return if context.options.is_partial {
                    HostCertificate::Default
                } else {
                    HostCertificate::Refused
                };
            }
        };
        if let Some(flaw) = flaw_of(&name, secret) {
            let kept = "its last valid certificate is served until narthex restarts";
            self.warn(field, flaw.so(if secret.certificate.is_some() { kept } else { REFUSED }));
        }
        let Some(certificate) = &secret.certificate else { return HostCertificate::Refused };
        if let Some(finding) = expiry_of(&name, certificate, context) {
            self.warn(field, finding);
        }
        if !self.site.starts_with('*') && self.site.contains('.') && !certificate.covers(self.site)
        {
            let problem = format!(
                "the certificate is for {:?} and not for {}, so browsers refuse it",
                certificate.names.join(", "),
                self.site
            );
            let fix = format!("Issue one that names {}", self.site);
            self.warn(field, Finding::new(Reason::CertificateHostMismatch, problem, fix));
        }
        HostCertificate::Own(certificate.clone())
    }
}
