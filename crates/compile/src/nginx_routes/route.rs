//! Puts an object's features together into the route of one of its paths.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, BodyLimit, Encryption, ErrorRoute, FailureReason, Forward, KeepAlive, Origin, Protocol,
    Provenance, Rank, Reply, Rewrite, Route, SetHeader, Step, Variable,
};

use super::features::{Features, Guarding, RouteBuilder};
use crate::nginx_routes::{acme, headers};
use crate::report::Acceptance;
use crate::shared::BackendRef;

const DEFAULT_BACKEND_NAME: &str = "upstream-default-backend";
const GLOBAL_PAGES: Provenance = Provenance::ConfigMap("custom-http-errors");

/// The same route, answering every request with 503.
pub(crate) fn refusing(route: Route) -> Route {
    answering(route, StatusCode::SERVICE_UNAVAILABLE)
}

/// The same route, refusing every request with `status`.
pub(crate) fn answering(route: Route, status: StatusCode) -> Route {
    let action = Action::Reply(Reply::error(status, FailureReason::RouteRefused));
    Route {
        firewall: None,
        steps: Vec::new(),
        last_steps: Vec::new(),
        access: None,
        action,
        errors: Vec::new(),
        ..route
    }
}

/// The name that logs, metrics and affinity cookies know a backend by.
pub(crate) fn label(backend: &BackendRef) -> String {
    let port = backend.port.as_ref().map(ToString::to_string).unwrap_or_default();
    format!("{}-{}-{port}", backend.service.namespace(), backend.service.name())
}

impl RouteBuilder<'_, '_> {
    /// Without a backend, the route goes to the controller's default one.
    pub(crate) fn route(
        &self,
        features: &Features,
        path: &str,
        backend: Option<&BackendRef>,
    ) -> Route {
        let mut route = self.unsteered_route(features, path, backend);
        if self.acceptance != Acceptance::Served {
            return route;
        }
        match self.rewrite(path) {
            Ok(rewrite) => {
                if rewrite.is_some()
                    && let Some(prefix) = self.annotations.x_forwarded_prefix.clone()
                    && let Action::Forward(forward) = &mut route.action
                {
                    forward.headers = headers::overridden(
                        &forward.headers,
                        [SetHeader::new("X-Forwarded-Prefix", prefix)],
                    );
                }
                route.steps.extend(self.fixed_redirect().into_iter().chain(rewrite));
                route.last_steps.extend(self.https_redirect(path));
                route
            }
            // The host reports a path that is no regular expression.
            Err(_) => refusing(route),
        }
    }

    /// A route that neither rewrites nor redirects, as one for any host at all must not.
    pub(crate) fn unsteered_route(
        &self,
        features: &Features,
        path: &str,
        backend: Option<&BackendRef>,
    ) -> Route {
        let guarding =
            if self.asks_for_credentials(path) { &features.guarded } else { &features.unguarded };
        let firewall = self.snippets.firewall.as_ref().or(self.settings.snippets.firewall.as_ref());
        let route = Route {
            origin: self.origin(path, backend),
            rank: Rank::default(),
            tracing: features.tracing.clone(),
            client_auth: None,
            open_over_plain_http: None,
            max_body: BodyLimit::new(
                self.annotations.proxy_body_size.0,
                self.by("proxy-body-size"),
            ),
            body_timeout: None,
            firewall: firewall.and_then(|firewall| firewall.built.clone()),
            steps: features.preflight.iter().cloned().collect(),
            last_steps: Vec::new(),
            access: guarding.access.clone(),
            action: self.action(
                Forward { headers: guarding.request_headers.clone(), ..features.forward.clone() },
                backend,
            ),
            errors: self.error_routes(features, guarding),
            response: guarding.response.clone(),
            substitution: None,
            compression: None,
            delivery: None,
            keep_alive: KeepAlive::default(),
            logged: self.annotations.enable_access_log,
        };
        match self.acceptance {
            Acceptance::Served => route,
            _ if acme::is_challenge_path(path) => {
                let route = Route { steps: Vec::new(), errors: Vec::new(), ..route };
                acme::only_for_challenges(route, StatusCode::SERVICE_UNAVAILABLE)
            }
            _ => {
                let statuses = &self.settings.values.config.custom_http_errors.0;
                Route {
                    errors: Vec::from_iter(self.error_pages(
                        features,
                        statuses,
                        None,
                        GLOBAL_PAGES,
                    )),
                    response: self.settings.http.path_response.clone(),
                    ..refusing(route)
                }
            }
        }
    }

    pub(crate) fn asks_for_credentials(&self, path: &str) -> bool {
        let open = &self.settings.values.config.no_auth_locations.0;
        !open.iter().any(|start| path.starts_with(start))
    }

    /// Whether any request reaches a backend.
    pub(crate) fn forwards(&self) -> bool {
        let always_redirects = self.fixed_redirect().is_some()
            || self.annotations.rewrite_target.as_ref().is_some_and(|target| target.is_url());
        self.acceptance == Acceptance::Served && !always_redirects
    }

    /// The Service that the annotation `default-backend` names.
    pub(crate) fn fallback_backend(&self) -> Option<BackendRef> {
        Some(BackendRef {
            service: self.name.sibling(self.annotations.default_backend.as_ref()?),
            port: None,
        })
    }

    fn origin(&self, path: &str, backend: Option<&BackendRef>) -> Origin {
        let origin = Origin {
            object: Some(self.kind.object_kind().named(self.name.clone())),
            path: path.to_owned(),
            ..Origin::default()
        };
        let Some(backend @ BackendRef { service, port: Some(port) }) = backend else {
            return Origin { backend: DEFAULT_BACKEND_NAME.to_owned(), ..origin };
        };
        Origin {
            service: service.name().to_owned(),
            port: port.to_string(),
            backend: label(backend),
            ..origin
        }
    }

    pub(crate) fn action(&self, forward: Forward, backend: Option<&BackendRef>) -> Action {
        let Some(backend) = backend else { return self.to_default_backend(forward) };
        let fallback = self.fallback_backend().map(|fallback| {
            let headers = headers::overridden(&forward.headers, error_headers("503".into()));
            Action::Forward(Box::new(Forward {
                backend: self.kind.backend_id(&fallback),
                headers,
                ..forward.clone()
            }))
        });
        Action::Forward(Box::new(Forward {
            backend: self.kind.backend_id(backend),
            fallback,
            ..forward
        }))
    }

    fn to_default_backend(&self, forward: Forward) -> Action {
        let not_found = Action::Reply(Reply::error(StatusCode::NOT_FOUND, FailureReason::NoRoute));
        let Some(backend) = &self.settings.default_backend else { return not_found };
        Action::Forward(Box::new(Forward {
            backend: backend.id(),
            fallback: Some(not_found),
            ..in_plain_http(forward)
        }))
    }

    /// In nginx, a location's own error pages hide those of the whole server.
    fn error_routes(&self, features: &Features, guarding: &Guarding) -> Vec<ErrorRoute> {
        let sign_in = guarding.sign_in.clone();
        let own = &self.annotations.custom_http_errors.0;
        let global = &self.settings.values.config.custom_http_errors.0;
        let (statuses, fallback, by) = if own.is_empty() && sign_in.is_none() {
            (global, None, GLOBAL_PAGES)
        } else {
            (own, self.fallback_backend(), self.by("custom-http-errors"))
        };
        sign_in.into_iter().chain(self.error_pages(features, statuses, fallback, by)).collect()
    }

    fn error_pages(
        &self,
        features: &Features,
        statuses: &[StatusCode],
        fallback: Option<BackendRef>,
        by: Provenance,
    ) -> Option<ErrorRoute> {
        if statuses.is_empty() {
            return None;
        }
        let route = Arc::new(self.error_page_route(features, fallback, by.clone()));
        Some(ErrorRoute { statuses: statuses.to_vec(), route, by })
    }

    fn error_page_route(
        &self,
        features: &Features,
        fallback: Option<BackendRef>,
        by: Provenance,
    ) -> Route {
        use Variable::{CaughtStatus, ClientAddress, PublicAuthority, Target};
        let standard = [
            SetHeader::new("Host", PublicAuthority),
            SetHeader::new("X-Original-URI", Target),
            SetHeader::new("X-Forwarded-For", ClientAddress),
        ];
        let forward = Forward {
            headers: standard.into_iter().chain(error_headers(CaughtStatus.into())).collect(),
            mirrors: Arc::default(),
            sets_cookie: false,
            response: self.settings.http.pod_response.clone(),
            ..in_plain_http(features.forward.clone())
        };
        let action = self.to_default_backend(forward.clone());
        let action = match fallback {
            Some(backend) => Action::Forward(Box::new(Forward {
                backend: self.kind.backend_id(&backend),
                fallback: Some(action),
                ..forward
            })),
            None => action,
        };
        Route {
            steps: vec![Step::By(by, vec![Step::Rewrite(Rewrite::to("/")), Step::DropBody])],
            response: features.annotated.cors.clone().into(),
            ..Route::new(action)
        }
    }
}

fn in_plain_http(forward: Forward) -> Forward {
    Forward { protocol: Protocol::Http1, encryption: Encryption::None, tls: None, ..forward }
}

/// What a backend for errors is told about the request that failed.
fn error_headers(code: narthex_model::Template) -> [SetHeader; 7] {
    use Variable::{Header, Ingress, Namespace, RequestId, Service, ServicePort};
    [
        SetHeader::new("X-Code", code),
        SetHeader::new("X-Format", Header("accept".into())),
        SetHeader::new("X-Namespace", Namespace),
        SetHeader::new("X-Ingress-Name", Ingress),
        SetHeader::new("X-Service-Name", Service),
        SetHeader::new("X-Service-Port", ServicePort),
        SetHeader::new("X-Request-ID", RequestId),
    ]
}
