//! From an object's annotations to the parts that its routes share.

mod access;
mod annotated;
mod auth_server;
mod balance;
mod cors;
mod fastcgi;
mod redirects;
pub(crate) mod sign_in;
mod tls;
mod tls_gaps;
mod upstream;

use std::sync::Arc;

use narthex_model::{
    Access, ErrorRoute, Forward, Guard, ObjectKind, ObjectName, Profile, Provenance, Reason,
    ResponseStep, SetHeader, Step, Tracing,
};

pub(crate) use self::annotated::Annotated;
pub(crate) use self::balance::Balancing;
pub(crate) use self::redirects::{in_host, www_counterpart, www_redirect};
pub(crate) use self::sign_in::SignIn;
use crate::keys::Names;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::values::{Reference, Satisfy};
use crate::nginx_routes::headers::{self, Values};
use crate::nginx_routes::owner::OwnerKind;
use crate::nginx_routes::settings::Settings;
use crate::nginx_routes::snippets::Snippets;
use crate::objects::{ConfigMap, Secret};
use crate::report::{Acceptance, Finding, Report};
use crate::shared::{Context, Referrer};

/// One object, as its features are built.
pub(crate) struct RouteBuilder<'a, 'r> {
    pub(crate) kind: OwnerKind,
    pub(crate) name: &'a ObjectName,
    pub(crate) annotations: &'a Annotations,
    pub(crate) snippets: &'a Snippets,
    pub(crate) names: &'a Names,
    pub(crate) settings: &'a Settings,
    pub(crate) context: &'a Context<'a>,
    pub(crate) report: &'a mut Report<'r>,
    pub(crate) acceptance: Acceptance,
}

pub(crate) struct Features {
    pub(crate) tracing: Option<Arc<Tracing>>,
    /// The step that answers CORS preflights.
    pub(crate) preflight: Option<Step>,
    /// The guards of paths that ask for credentials, and of those that never do.
    pub(crate) guarded: Guarding,
    pub(crate) unguarded: Guarding,
    /// How requests are forwarded. Each route puts its own backend in.
    pub(crate) forward: Forward,
    pub(crate) annotated: Annotated,
    pub(crate) sign_in: Option<SignIn>,
}

/// A route's guards, and all that follows from them.
#[derive(Clone)]
pub(crate) struct Guarding {
    pub(crate) access: Option<Arc<Access>>,
    pub(crate) sign_in: Option<ErrorRoute>,
    pub(crate) request_headers: Arc<[SetHeader]>,
    pub(crate) response: Arc<[ResponseStep]>,
}

impl<'a> RouteBuilder<'a, '_> {
    pub(crate) fn features(&mut self, sign_in: Option<SignIn>) -> Features {
        let annotations = self.annotations;
        let (preflight, cors) = self.cors();
        let mut annotated = Annotated {
            cors,
            custom_headers: self.custom_headers(),
            auth_cookies: Vec::new(),
            firewall: self.snippets.firewall.clone(),
            has_addresses: self.has_own_addresses(),
            has_error_pages: !annotations.custom_http_errors.0.is_empty(),
            any_guard_suffices: annotations.satisfy.map(|how| how == Satisfy::Any),
            redirects_are_relative: annotations.relative_redirects,
            redirects_name_port: annotations.use_port_in_redirects,
        };
        let own = [&annotated.custom_headers[..], &annotated.cors].concat();
        self.report_global_limit();
        let reserved_headers = sign_in.as_ref().map(|_| Profile::PREFIX);
        let unguarded = Guarding {
            access: self.access(Vec::new(), reserved_headers),
            sign_in: None,
            request_headers: self.request_headers(),
            response: extended(&self.settings.http.path_response, own),
        };
        let tracing = self.tracing();
        let forward = self.forward();
        let guarded = self.guarded(&unguarded, sign_in.clone(), &forward, &mut annotated);
        Features { tracing, preflight, guarded, unguarded, forward, annotated, sign_in }
    }

    fn tracing(&mut self) -> Option<Arc<Tracing>> {
        let annotations = self.annotations;
        if !annotations.enable_opentelemetry {
            return None;
        }
        if self.settings.proxy.collector.is_none()
            && !self.settings.values.annotations.enable_opentelemetry
        {
            let fix = "Set otlp-collector-host in the ConfigMap";
            self.warn("enable-opentelemetry", "no collector is set", fix);
        }
        Some(Arc::new(Tracing {
            operation: annotations.opentelemetry_operation_name.clone(),
            trusts_client: annotations.opentelemetry_trust_incoming_span,
        }))
    }

    fn guarded(
        &mut self,
        unguarded: &Guarding,
        sign_in: Option<SignIn>,
        forward: &Forward,
        annotated: &mut Annotated,
    ) -> Guarding {
        let password = self.password_guard();
        let server = self.auth_server(&annotated.cors, forward);
        if password.is_none() && server.is_none() && sign_in.is_none() {
            return unguarded.clone();
        }
        let server = server.unwrap_or_default();
        annotated.auth_cookies.clone_from(&server.cookies);
        let spent = password.as_ref().map(|_| SetHeader::remove("Authorization"));
        let reserved_headers = sign_in.as_ref().map(|_| Profile::PREFIX);
        let mut credentials = Vec::from_iter(password.into_iter().chain(server.guard));
        if let Some(SignIn { oidc, by }) = sign_in {
            // Its redirect is final, so it waits for guards that would be enough. Otherwise it
            // comes first, and an auth server is told who the user is.
            let is_last = self.annotations.satisfy == Some(Satisfy::Any);
            credentials
                .insert(if is_last { credentials.len() } else { 0 }, Guard::SignIn(oidc, by));
        }
        Guarding {
            access: self.access(credentials, reserved_headers),
            sign_in: server.sign_in,
            request_headers: headers::overridden(
                &unguarded.request_headers,
                spent.into_iter().chain(server.headers),
            ),
            response: extended(&unguarded.response, server.cookies),
        }
    }

    fn custom_headers(&mut self) -> Vec<ResponseStep> {
        const KEY: &str = "custom-headers";
        let Some(reference) = &self.annotations.custom_headers else { return Vec::new() };
        let name = self.in_full(reference);
        let allowed = &self.settings.values.config.global_allowed_response_headers.0;
        let is_allowed =
            |header: &str| allowed.iter().any(|name| name.eq_ignore_ascii_case(header));
        // ingress-nginx lets it name any namespace. A message must not tell what is there.
        let is_fit = |data: &ConfigMap| {
            data.iter().all(|(name, value)| {
                is_allowed(name) && headers::entry(name, value, Values::Literal).is_ok()
            })
        };
        let by =
            if self.kind == OwnerKind::Ingress { Referrer::Unconfined } else { self.referrer() };
        if self.kind == OwnerKind::Ingress
            && self.context.may_read(self.referrer(), ObjectKind::CONFIG_MAP, &name).is_err()
            && !self.context.config_map(Referrer::Unconfined, &name).is_ok_and(is_fit)
        {
            let problem =
                format!("ConfigMap {name} is absent, or sets a header that is not allowed");
            // Whoever checks files can see for themselves which of the two it is.
            let may_exist = self.context.options.is_partial
                && self.context.config_map(Referrer::Unconfined, &name).is_err();
            let reason =
                if may_exist { Reason::ConfigMapNotFound } else { Reason::InvalidAnnotation };
            let finding = Finding::new(
                reason,
                problem,
                "Copy it to this namespace, and name the copy, to learn more",
            );
            self.refuse(KEY, finding.unless_configured(self.context.options.assumes_settings));
            return Vec::new();
        }
        let headers = self
            .config_map_named(KEY, by, &name)
            .map(|data| self.header_map(KEY, data, Values::Literal));
        let headers = headers.unwrap_or_default();
        if let Some(header) = headers.iter().find(|header| !is_allowed(&header.name)) {
            let problem = format!("ConfigMap {name} sets {}, which is not allowed", header.name);
            let fix = "Add it to global-allowed-response-headers";
            let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
            self.refuse(KEY, finding.unless_configured(self.context.options.assumes_settings));
        }
        headers.into_iter().map(ResponseStep::Set).collect()
    }

    fn header_map(&mut self, key: &str, data: &ConfigMap, values: Values) -> Vec<SetHeader> {
        let entries = data.iter().map(|(name, value)| headers::entry(name, value, values));
        entries.collect::<Result<_, _>>().unwrap_or_else(|problem| {
            self.refuse(
                key,
                Finding::new(
                    Reason::InvalidAnnotation,
                    problem,
                    "Mend that entry of the ConfigMap",
                ),
            );
            Vec::new()
        })
    }

    fn secret(&self, reference: &Reference) -> Result<(ObjectName, &'a Secret), Finding> {
        let name = self.in_full(reference);
        let secret = self.context.secret(self.referrer(), &name)?;
        Ok((name, secret))
    }

    fn config_map(&mut self, key: &str, reference: &Reference) -> Option<&'a ConfigMap> {
        self.config_map_named(key, self.referrer(), &self.in_full(reference))
    }

    fn config_map_named(
        &mut self,
        key: &str,
        by: Referrer,
        name: &ObjectName,
    ) -> Option<&'a ConfigMap> {
        self.context.config_map(by, name).map_err(|finding| self.refuse(key, finding)).ok()
    }

    /// Where the value of this annotation is from.
    pub(crate) fn by(&self, key: &'static str) -> Provenance {
        if self.annotations.given.contains(&key) {
            let object = self.kind.object_kind().named(self.name.clone());
            Provenance::field_of(object, self.kind.field(key, self.context.options))
        } else if self.settings.values.annotations.given.contains(&key) {
            Provenance::ConfigMap(key)
        } else {
            Provenance::Default(key)
        }
    }

    pub(crate) fn in_full(&self, reference: &Reference) -> ObjectName {
        ObjectName::new(
            reference.namespace.as_deref().unwrap_or(self.name.namespace()),
            &reference.name,
        )
    }

    fn referrer(&self) -> Referrer<'a> {
        if self.kind == OwnerKind::RouteSettings {
            Referrer::Granted(self.kind.object_kind(), self.name)
        } else if self.settings.values.config.allow_cross_namespace_resources {
            Referrer::Unconfined
        } else {
            Referrer::Confined(self.name)
        }
    }

    pub(crate) fn refuse(&mut self, key: &str, finding: Finding) {
        self.note(key, finding.so(self.kind.refusal()), Acceptance::Refusing);
    }

    pub(crate) fn warn(&mut self, key: &str, why: &str, fix: &str) {
        let finding = Finding::new(Reason::InvalidAnnotation, why, fix).so("this has no effect");
        self.note(key, finding, Acceptance::Served);
    }

    pub(crate) fn note(&mut self, key: &str, finding: Finding, acceptance: Acceptance) {
        self.acceptance = self.acceptance.max(acceptance);
        self.report.add(
            self.kind.field(key, self.context.options),
            finding.refusing(acceptance != Acceptance::Served),
        );
    }
}
