//! The locations of an Ingress's paths.

use std::rc::Rc;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Balance, Case, ErrorRoute, FieldPath, Forward, PathMatch, Reason, Route, Step,
    Template, Variable, field,
};

use super::{Read, annotation};
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::{Annotations, PathRegex};
use crate::dialects::f5::server::{
    Level, Location, LocationPath, Purpose, Target, replacing_prefix,
};
use crate::dialects::f5::upstream::Health;
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::rewrites::Replacement;
use crate::nginx_lang::snippets::block::{ErrorPage, Scope};
use crate::nginx_routes::acme;
use crate::nginx_routes::headers::overridden;
use crate::objects::{Ingress, IngressBackend, Path, PathKind};
use crate::report::Finding;
use crate::shared::BackendRef;

/// What paths have from the Ingress that owns their host, which may be their own.
pub(super) struct Inherited<'a> {
    pub(super) master: &'a Read,
    pub(super) has_tls: bool,
    /// What pods are told that the client has used.
    pub(super) scheme: Template,
    pub(super) error_backend: Option<Forward>,
}

impl Builder<'_> {
    pub(super) fn paths(
        &mut self,
        ingress: &Ingress,
        read: &Read,
        mut level: Level,
        inherited: &Inherited,
    ) {
        if let Some(limits) = self.rate_limit(read) {
            level.scope.rate_status = Some(limits.rate_status);
            level.scope.rate_limits.push(limits);
        }
        level.scope.error_pages = self.error_pages(read, inherited);
        let level = Rc::new(level);
        let site = self.site;
        for (rule, paths) in ingress.rules.iter().enumerate().filter(|(_, rule)| rule.host == site)
        {
            for (index, written) in paths.paths.iter().enumerate() {
                let field = field!(spec.rules[rule].http.paths[index]);
                let path = self.written_path(written, &read.annotations, &field);
                self.add_path(
                    path,
                    &written.backend,
                    &field.child("backend"),
                    read,
                    &level,
                    inherited,
                );
            }
        }
        if let Some(backend) =
            ingress.default_backend.as_ref().filter(|_| read.annotations.role.is_none())
        {
            let field = field!(spec.defaultBackend);
            let path = self.path(Some(PathMatch::Prefix("/".into())), "/", &field);
            self.add_path(
                LocationPath { purpose: Purpose::Implied, ..path },
                backend,
                &field,
                read,
                &level,
                inherited,
            );
        }
    }

    /// Lets cert-manager's Ingress answer its challenges on a host that another has.
    pub(crate) fn solver(&mut self, ingress: &Ingress) {
        let read = self.read_ingress(ingress, None);
        let inherited = Inherited {
            master: &read,
            has_tls: false,
            scheme: Variable::Scheme.into(),
            error_backend: None,
        };
        let first = self.locations.len();
        self.paths(ingress, &read, Level::default(), &inherited);
        let added = self.locations.split_off(first).into_iter();
        for mut location in added.filter(|it| acme::is_challenge_path(&it.path.text)) {
            location.path.purpose = Purpose::Challenge;
            self.locations.push(location);
        }
    }

    /// How `spec.defaultBackend` is asked for the pages of errors.
    pub(super) fn error_backend(
        &mut self,
        ingress: &Ingress,
        read: &Read,
        has_tls: bool,
    ) -> Option<Forward> {
        let target = self.target(
            ingress.default_backend.as_ref()?,
            &field!(spec.defaultBackend),
            read,
            has_tls,
        )?;
        Some(self.forward(&target, &read.annotations, Variable::Scheme.into()))
    }

    fn error_pages(&self, read: &Read, inherited: &Inherited) -> Vec<ErrorPage> {
        let Some(forward) = &inherited.error_backend else { return Vec::new() };
        let mut lists =
            [read, inherited.master].into_iter().map(|it| &it.annotations.custom_http_errors.0);
        let statuses = lists.find(|statuses| !statuses.is_empty()).into_iter().flatten();
        let by = self.by(&annotation("custom-http-errors"));
        let page = |status: &StatusCode| {
            let steps = vec![Step::By(by.clone(), vec![Step::SetStatus(*status), Step::DropBody])];
            let route = Route { steps, ..Route::new(Action::Forward(Box::new(forward.clone()))) };
            ErrorPage::Ready(ErrorRoute {
                statuses: vec![*status],
                route: Arc::new(route),
                by: by.clone(),
            })
        };
        statuses.map(page).collect()
    }

    fn written_path(
        &mut self,
        written: &Path,
        own: &Annotations,
        field: &FieldPath,
    ) -> LocationPath {
        let text = if written.path.is_empty() { "/" } else { &written.path };
        let matcher = match (own.path_regex, case_of(own)) {
            (_, Some(case)) => self
                .pattern(&field.child("path"), &format!("^{text}"), case)
                .map(PathMatch::Pattern),
            (None, _) if written.kind != PathKind::Exact => Some(PathMatch::Prefix(text.into())),
            _ => Some(PathMatch::Exact(text.into())),
        };
        self.path(matcher, text, field)
    }

    fn add_path(
        &mut self,
        path: LocationPath,
        backend: &IngressBackend,
        field: &FieldPath,
        read: &Read,
        level: &Rc<Level>,
        inherited: &Inherited,
    ) {
        let own = &read.annotations;
        let Some(target) = self.target(backend, field, read, inherited.has_tls) else {
            let problem = "only a Service can be a backend, so this one is skipped";
            return self.warn(
                field,
                Finding::new(
                    Reason::UnsupportedBackend,
                    problem,
                    "Name a Service and its port under service",
                ),
            );
        };
        let service = target.service.service.name();
        let mut forward = self.forward(&target, own, inherited.scheme.clone());
        let headers =
            [inherited.master, read].into_iter().flat_map(|it| &it.annotations.proxy_set_headers.0);
        forward.headers = overridden(&forward.headers, headers.cloned());
        forward.intercepts_errors =
            !level.scope.error_pages.is_empty() && path.purpose != Purpose::Implied;
        let relocation = read.relocation.clone().or_else(|| inherited.master.relocation.clone());
        forward.response = extended(&forward.response, relocation.into_iter().collect());
        let steps = self.rewriting(&path, service, own).into_iter().collect();
        let route = Route { steps, ..self.passing_route(forward, &target, own, &path, field) };
        let takes_websockets = own.websocket_services.0.iter().any(|name| name == service);
        let own = if takes_websockets {
            Some(Box::new(Scope { passes_upgrade: Some(true), ..Scope::default() }))
        } else {
            None
        };
        self.locations.push(Location { path, condition: None, route, level: level.clone(), own });
    }

    fn target(
        &mut self,
        backend: &IngressBackend,
        field: &FieldPath,
        read: &Read,
        has_tls: bool,
    ) -> Option<Target> {
        let IngressBackend::Service { name, port } = backend else { return None };
        let Read { annotations: own, plus, .. } = read;
        let service = BackendRef { service: self.name().sibling(name), port: Some(port.clone()) };
        let mut upstream = self.upstream(service.clone(), &field.child("service"), own);
        if let Some(cookie) =
            own.sticky_cookie_services.0.get(name).or(plus.sticky_cookie_services.0.get(name))
        {
            upstream.balance = Balance::Cookie(cookie.clone());
        }
        let like_probe = if plus.health_checks { Some(Health::LikeReadinessProbe) } else { None };
        upstream.health = read.health.clone().map(Health::Given).or(like_probe);

        let asks_for_grpc = own.grpc_services.0.contains(name);
        let is_grpc = asks_for_grpc && has_tls && self.settings.config.http2;
        if asks_for_grpc && !is_grpc {
            let problem = "gRPC takes HTTP/2 and a host with TLS, so the Service is sent HTTP/1";
            let fix = "Set http2: \"true\" in F5's ConfigMap, and list the host in spec.tls";
            let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
            self.warn(
                &annotation("grpc-services"),
                finding.unless_configured(has_tls && self.lacks_config_map()),
            );
        }
        let owner = self.name();
        Some(Target {
            label: format!("{}-{}-{}-{name}-{port}", owner.namespace(), owner.name(), self.site),
            id: self.register(&format!("{name}:{port}"), upstream),
            service,
            is_tls: own.ssl_services.0.contains(name),
            is_grpc,
            body_limit_by: self.setting(own, "client-max-body-size"),
        })
    }

    fn rewriting(&mut self, path: &LocationPath, service: &str, own: &Annotations) -> Option<Step> {
        if let Some(target) = own.rewrites.0.get(service) {
            let field = annotation("rewrites");
            if matches!(path.matcher, PathMatch::Pattern(_)) {
                self.invalid(
                    &field,
                    "a pattern has no prefix to replace",
                    "Write nginx.org/rewrite-target instead",
                );
                return None;
            }
            let (source, target) = replacing_prefix(&path.text, target);
            return self.rewrite(&source, Case::Sensitive, &target, &field);
        }
        let target = own.rewrite_target.as_ref()?;
        let field = annotation("rewrite-target");
        if !target.text.starts_with('/') || target.text.starts_with("//") {
            self.invalid(&field, "it is no path", "Begin it with one slash");
            return None;
        }
        match case_of(own) {
            Some(case) => self.rewrite(&format!("^{}", path.text), case, target, &field),
            None => Some(Step::Rewrite(Replacement::of(target).rewrite()).by(self.by(&field))),
        }
    }
}

/// `None` unless its paths are patterns.
fn case_of(own: &Annotations) -> Option<Case> {
    match own.path_regex? {
        PathRegex::Sensitive => Some(Case::Sensitive),
        PathRegex::Insensitive => Some(Case::Insensitive),
        PathRegex::Exact => None,
    }
}
