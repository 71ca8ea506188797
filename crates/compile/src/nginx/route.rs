//! From an Ingress's annotations to the route of one of its paths.

use http::StatusCode;
use narthex_model::{
    Action, Case, Condition, Forward, ObjectName, Origin, Pattern, Protocol, Reply, Retry, Route,
    Step, Timeouts, Variable, template,
};

use super::Settings;
use super::tables::{Annotations, BackendProtocol, RewriteTarget};
use crate::ingress::BackendRef;

const DEFAULT_BACKEND_NAME: &str = "upstream-default-backend";

/// Makes the routes of one Ingress, or with `ingress: None`, the one that no Ingress claims.
pub(super) struct Routes<'a> {
    pub(super) ingress: Option<&'a ObjectName>,
    pub(super) annotations: &'a Annotations,
    pub(super) settings: &'a Settings,
    pub(super) refuses: bool,
}

/// The same route, answering every request with 503.
pub(super) fn refusing(route: Route) -> Route {
    let action = Action::Reply(Reply::page(StatusCode::SERVICE_UNAVAILABLE));
    Route { steps: Vec::new(), action, ..route }
}

impl Routes<'_> {
    /// Without a backend, the route goes to the controller's default one.
    pub(super) fn route(&self, path: &str, backend: Option<&BackendRef>) -> Route {
        let route = self.without_steps(path, backend);
        match self.rewrite(path) {
            Ok(rewrite) if !self.refuses => Route {
                steps: rewrite.into_iter().chain(self.https_redirect(path)).collect(),
                ..route
            },
            // The host reports a path that is no regular expression.
            _ => refusing(route),
        }
    }

    /// For any host at all, so it neither rewrites nor redirects.
    pub(super) fn catch_all(&self, backend: Option<&BackendRef>) -> Route {
        let route = self.without_steps("/", backend);
        if self.refuses { refusing(route) } else { route }
    }

    /// Whether any request reaches a backend.
    pub(super) fn forwards(&self) -> bool {
        !self.refuses
    }

    pub(super) fn needs_regex(&self, path: &str) -> bool {
        self.annotations.use_regex || self.rewrite_target(path).is_some()
    }

    fn without_steps(&self, path: &str, backend: Option<&BackendRef>) -> Route {
        Route {
            origin: self.origin(path, backend),
            max_body: Some(self.annotations.proxy_body_size.0).filter(|&size| size > 0),
            steps: Vec::new(),
            action: self.action(backend),
            response: self.settings.response_steps.clone(),
            logged: self.annotations.enable_access_log,
        }
    }

    fn origin(&self, path: &str, backend: Option<&BackendRef>) -> Origin {
        let origin =
            Origin { object: self.ingress.cloned(), path: path.to_owned(), ..Origin::default() };
        let Some(BackendRef { service, port: Some(port) }) = backend else {
            return Origin { backend: DEFAULT_BACKEND_NAME.to_owned(), ..origin };
        };
        let backend = format!("{}-{}-{port}", service.namespace(), service.name());
        Origin { service: service.name().to_owned(), port: port.to_string(), backend, ..origin }
    }

    fn rewrite_target(&self, path: &str) -> Option<&RewriteTarget> {
        self.annotations.rewrite_target.as_ref().filter(|target| target.text != path)
    }

    fn rewrite(&self, path: &str) -> Result<Option<Step>, narthex_model::PatternError> {
        let Some(target) = self.rewrite_target(path) else { return Ok(None) };
        let step = if target.is_redirect() {
            let query = [Variable::QueryMark.into(), Variable::Query.into()];
            let location = target.template.parts().iter().cloned().chain(query).collect();
            Step::Reply(Reply::redirect(StatusCode::FOUND, location))
        } else {
            Step::SetPath(target.template.clone())
        };
        let matches =
            Condition::Matches(Variable::Path.into(), Pattern::new(path, Case::Insensitive)?);
        Ok(Some(Step::When(matches, vec![step])))
    }

    fn https_redirect(&self, path: &str) -> Option<Step> {
        let (annotations, config) = (self.annotations, &self.settings.config);
        let condition =
            if config.no_tls_redirect_locations.0.iter().any(|start| path.starts_with(start)) {
                return None;
            } else if annotations.force_ssl_redirect {
                Condition::PlainHttp
            } else if annotations.ssl_redirect {
                Condition::All(vec![Condition::PlainHttp, Condition::HasCertificate])
            } else {
                return None;
            };
        let target = match annotations.preserve_trailing_slash {
            true => Variable::Target,
            false => Variable::TargetWithoutFinalSlash,
        };
        let location = template!["https://", Variable::PublicHost, target];
        let redirect = Reply::redirect(config.http_redirect_code.0, location);
        Some(Step::When(condition, vec![Step::Reply(redirect)]))
    }

    fn action(&self, backend: Option<&BackendRef>) -> Action {
        let not_found = Action::Reply(Reply::page(StatusCode::NOT_FOUND));
        let forward = match (backend, &self.settings.default_backend) {
            (Some(backend), _) => self.forward(backend, self.annotations.backend_protocol),
            (None, Some(default)) => Forward {
                fallback: Some(not_found),
                ..self.forward(default, BackendProtocol::Http)
            },
            (None, None) => return not_found,
        };
        Action::Forward(Box::new(forward))
    }

    fn forward(&self, backend: &BackendRef, protocol: BackendProtocol) -> Forward {
        let annotations = self.annotations;
        let is_grpc = matches!(protocol, BackendProtocol::Grpc | BackendProtocol::Grpcs);
        Forward {
            backend: backend.id(),
            fallback: None,
            protocol: if is_grpc { Protocol::Http2 } else { Protocol::Http1 },
            tls: matches!(protocol, BackendProtocol::Https | BackendProtocol::Grpcs),
            headers: self.settings.request_headers.clone(),
            hidden: self.settings.hidden_headers.clone(),
            buffer_request: annotations.proxy_request_buffering.0 && !is_grpc,
            timeouts: Timeouts {
                connect: annotations.proxy_connect_timeout.0,
                send: annotations.proxy_send_timeout.0,
                read: annotations.proxy_read_timeout.0,
            },
            retry: if is_grpc { grpc_retry() } else { self.retry() },
        }
    }

    fn retry(&self) -> Retry {
        let annotations = self.annotations;
        let cases = &annotations.proxy_next_upstream.0;
        Retry {
            attempts: Some(annotations.proxy_next_upstream_tries).filter(|&tries| tries > 0),
            deadline: Some(annotations.proxy_next_upstream_timeout.0)
                .filter(|time| !time.is_zero()),
            non_idempotent: cases.non_idempotent || self.settings.config.retry_non_idempotent,
            ..cases.clone()
        }
    }
}

/// The annotations on retries do not reach gRPC backends.
fn grpc_retry() -> Retry {
    Retry { attempts: Some(3), on_error: true, on_timeout: true, ..Retry::default() }
}
