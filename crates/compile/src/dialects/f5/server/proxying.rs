//! The route of a location that passes its requests to an upstream, or answers them.

use std::cmp::Reverse;

use http::StatusCode;
use narthex_model::{
    Action, BackendId, BodyLimit, Case, Condition, Encryption, FailureReason, FieldPath, Forward,
    KeepAlive, Origin, Pattern, Protocol, Provenance, Rank, Reply, Retry, Route, SetHeader, Step,
    Template, Timeouts, Variable,
};

use super::LocationPath;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::Annotations;
use crate::dialects::f5::settings::Settings;
use crate::nginx_lang::buffers::{body_memory, response_head_limit};
use crate::nginx_lang::rewrites::Replacement;
use crate::nginx_lang::values::Text;
use crate::nginx_routes::server::{nginx_forward, rank_of};
use crate::shared::BackendRef;

/// An upstream, and how it is spoken to.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) id: BackendId,
    pub(crate) service: BackendRef,
    /// Its name in logs and metrics, which is F5's.
    pub(crate) label: String,
    pub(crate) is_tls: bool,
    pub(crate) is_grpc: bool,
    pub(crate) body_limit_by: Provenance,
}

impl Settings {
    /// A route with nothing but what the ConfigMap gives every one.
    pub(crate) fn route(&self, action: Action) -> Route {
        let client = &self.proxy.client;
        Route {
            tracing: self.tracing.clone(),
            max_body: BodyLimit::new(1 << 20, Provenance::Default("client_max_body_size")),
            keep_alive: KeepAlive {
                idle_timeout: Some(client.idle_timeout),
                max_requests: Some(client.max_requests),
            },
            ..Route::new(action)
        }
    }
}

impl Builder<'_> {
    /// `field` is where the action is written.
    pub(crate) fn route(&self, action: Action, path: &LocationPath, field: &FieldPath) -> Route {
        Route {
            origin: Origin {
                object: Some(self.owner.object.clone()),
                path: path.text.clone(),
                field: field.clone(),
                id: self.owner.fingerprint.route_id(field),
                ..Origin::default()
            },
            rank: Rank {
                path: rank_of(&path.matcher),
                is_working: true,
                created: Reverse(self.owner.created),
                spans_hosts: false,
            },
            ..self.settings.route(action)
        }
    }

    pub(crate) fn passing_route(
        &self,
        forward: Forward,
        target: &Target,
        tuning: &Annotations,
        path: &LocationPath,
        field: &FieldPath,
    ) -> Route {
        let route = self.route(Action::Forward(Box::new(forward)), path, field);
        let BackendRef { service, port } = &target.service;
        Route {
            origin: Origin {
                service: service.name().into(),
                port: port.as_ref().map(ToString::to_string).unwrap_or_default(),
                backend: target.label.clone(),
                ..route.origin.clone()
            },
            max_body: BodyLimit::new(tuning.client_max_body_size.0, target.body_limit_by.clone()),
            ..route
        }
    }

    /// `scheme` is what pods are told that the client has used.
    pub(crate) fn forward(
        &self,
        target: &Target,
        tuning: &Annotations,
        scheme: Template,
    ) -> Forward {
        use Variable::{ClientAddress, ForwardedChain, Host, PublicPort};
        let mut headers = vec![
            SetHeader::new("Host", Host),
            SetHeader::new("X-Real-IP", ClientAddress),
            // CGI programs would take it for their outgoing proxy ("httpoxy").
            SetHeader::remove("Proxy"),
        ];
        if !self.settings.config.disable_forwarded_headers {
            headers.extend([
                SetHeader::new("X-Forwarded-For", ForwardedChain(Box::new(ClientAddress))),
                SetHeader::new("X-Forwarded-Host", Host),
                SetHeader::new("X-Forwarded-Port", PublicPort),
                SetHeader::new("X-Forwarded-Proto", scheme),
            ]);
        }
        let mut forward = Forward {
            backend: target.id.clone(),
            fallback: Some(Action::Reply(Reply::error(
                StatusCode::BAD_GATEWAY,
                FailureReason::NoEndpoints,
            ))),
            protocol: if target.is_grpc { Protocol::Http2 } else { Protocol::Http1 },
            encryption: if target.is_tls { Encryption::Tls } else { Encryption::None },
            headers: headers.into(),
            sets_cookie: true,
            timeouts: Timeouts {
                connect: tuning.proxy_connect_timeout,
                send: tuning.proxy_send_timeout,
                read: tuning.proxy_read_timeout,
            },
            retry: Retry {
                attempts: Some(tuning.proxy_next_upstream_tries).filter(|tries| *tries > 0),
                deadline: Some(tuning.proxy_next_upstream_timeout).filter(|time| !time.is_zero()),
                ..tuning.proxy_next_upstream.0.clone()
            },
            ..nginx_forward(target.is_grpc, &self.settings.http)
        };
        let buffering = &mut forward.buffering;
        buffering.request_memory = body_memory(tuning.client_body_buffer_size.0);
        buffering.max_response_head = response_head_limit(tuning.proxy_buffer_size.0);
        buffering.response &= tuning.proxy_buffering;
        buffering.response_disk = tuning.proxy_max_temp_file_size.0;
        forward
    }

    /// nginx's `rewrite PATTERN TARGET break`.
    pub(crate) fn rewrite(
        &mut self,
        source: &str,
        case: Case,
        target: &Text,
        field: &FieldPath,
    ) -> Option<Step> {
        let matches = Condition::Matches(Variable::Path.into(), self.pattern(field, source, case)?);
        Some(
            Step::When(matches, vec![Step::Rewrite(Replacement::of(target).rewrite())])
                .by(self.by(field)),
        )
    }
}

/// The pattern and the target that do what a path in `proxy_pass` does.
pub(crate) fn replacing_prefix(prefix: &str, target: &Text) -> (String, Text) {
    let template = target.template.then(Variable::Capture(1));
    (
        format!("(?s)^{}(.*)", Pattern::escape(prefix)),
        Text { text: format!("{}$1", target.text), template },
    )
}
