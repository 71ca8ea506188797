//! How requests are sent to pods.

use std::sync::Arc;

use narthex_model::{
    BackendId, Buffering, Call, Consequence, Deadlines, Encryption, Forward, Mirror, Protocol,
    Reason, ResponseStep, Retry, SetHeader, Throttle, Timeouts,
};

use super::{RouteBuilder, in_host};
use crate::nginx_lang::buffers::{body_memory, response_head_limit};
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_lang::values::{BackendProtocol, ConnectionHeader, HttpVersion, Pair};
use crate::nginx_routes::headers;
use crate::nginx_routes::settings::NGINX_TIMEOUTS;
use crate::report::{Acceptance, Finding};

impl RouteBuilder<'_, '_> {
    pub(crate) fn forward(&mut self) -> Forward {
        let annotations = self.annotations;
        let config = &self.settings.values.config;
        let http = if annotations.proxy_http_version == HttpVersion::Http10 {
            Protocol::Http10
        } else {
            Protocol::Http1
        };
        let (protocol, encryption) = match annotations.backend_protocol {
            BackendProtocol::Http => (http, Encryption::None),
            BackendProtocol::Https => (http, Encryption::Tls),
            BackendProtocol::Auto => (http, Encryption::LikeClient),
            BackendProtocol::Grpc => (Protocol::Http2, Encryption::None),
            BackendProtocol::Grpcs => (Protocol::Http2, Encryption::Tls),
            BackendProtocol::FastCgi => (Protocol::FastCgi, Encryption::None),
        };
        // nginx's `proxy_` settings do not reach its other modules.
        let is_http = protocol == http;
        let intercepts = |codes: &[_], is_disabled: bool| !codes.is_empty() && !is_disabled;
        let mirror = self.mirror();
        let mut tls = self.backend_tls();
        match &mut tls {
            // `proxy-ssl-protocols` leaves TLS 1.3 out by default, and many gRPC servers have no other.
            Some(tls) if annotations.backend_protocol == BackendProtocol::Grpcs => {
                Arc::make_mut(tls).policy.allows_tls13 = true;
            }
            _ if !is_http => tls = None,
            _ => {}
        }
        Forward {
            backend: BackendId::new(""),
            pass: None,
            fallback: None,
            protocol,
            encryption,
            tls,
            server_name: None,
            method: None,
            headers: Arc::default(),
            passes_headers: true,
            added_headers: Arc::default(),
            path: None,
            parameters: if protocol == Protocol::FastCgi {
                self.fastcgi_parameters()
            } else {
                Arc::default()
            },
            sets_cookie: annotations.affinity.is_some(),
            buffering: self.buffering(protocol, mirror.as_ref()),
            mirrors: extended(&Arc::default(), Vec::from_iter(mirror)),
            cache: None,
            deadlines: Deadlines::default(),
            timeouts: if protocol == Protocol::FastCgi { NGINX_TIMEOUTS } else { self.timeouts() },
            retry: if is_http {
                self.retry()
            } else {
                Retry { attempts: Some(3), on_error: true, on_timeout: true, ..Retry::default() }
            },
            redirect_header: Some("x-accel-redirect"),
            intercepts_errors: is_http
                && (intercepts(
                    &config.custom_http_errors.0,
                    config.disable_proxy_intercept_errors,
                ) || intercepts(
                    &annotations.custom_http_errors.0,
                    annotations.disable_proxy_intercept_errors,
                )),
            response: extended(
                &self.settings.http.pod_response,
                if is_http { self.response_edits() } else { Vec::new() },
            ),
        }
    }

    pub(crate) fn request_headers(&self) -> Arc<[SetHeader]> {
        let annotations = self.annotations;
        if annotations.backend_protocol == BackendProtocol::FastCgi {
            return Arc::new([SetHeader::remove("Proxy")]);
        }
        let host = annotations.upstream_vhost.clone().map(|host| SetHeader::new("Host", host));
        let connection = annotations.connection_proxy_header.map(|value| {
            SetHeader::new(
                "Connection",
                if value == ConnectionHeader::Close { "close" } else { "keep-alive" },
            )
        });
        headers::overridden(&self.settings.request_headers, host.into_iter().chain(connection))
    }

    fn timeouts(&self) -> Timeouts {
        let annotations = self.annotations;
        Timeouts {
            connect: annotations.proxy_connect_timeout.0,
            send: annotations.proxy_send_timeout.0,
            read: annotations.proxy_read_timeout.0,
        }
    }

    fn retry(&self) -> Retry {
        let annotations = self.annotations;
        let cases = &annotations.proxy_next_upstream.0;
        Retry {
            attempts: Some(annotations.proxy_next_upstream_tries).filter(|&tries| tries > 0),
            deadline: Some(annotations.proxy_next_upstream_timeout.0)
                .filter(|time| !time.is_zero()),
            non_idempotent: cases.non_idempotent
                || self.settings.values.config.retry_non_idempotent,
            ..cases.clone()
        }
    }

    fn buffering(&mut self, protocol: Protocol, mirror: Option<&Mirror>) -> Buffering {
        let annotations = self.annotations;
        let (request, response) = match protocol {
            Protocol::Http1 => {
                (annotations.proxy_request_buffering.0, annotations.proxy_buffering.0)
            }
            // These have to be told a body's length first.
            Protocol::Http10 => (true, annotations.proxy_buffering.0),
            Protocol::FastCgi => (true, true),
            Protocol::Http2 => (false, false),
        };
        if !response && annotations.limit_rate != self.settings.values.annotations.limit_rate {
            self.warn(
                "limit-rate",
                "responses are not buffered",
                "Set proxy-buffering: \"on\" too",
            );
        }
        self.warn_of_unbuffered_directives(response);
        let kib = |count: u32| u64::from(count) << 10;
        Buffering {
            request: request || mirror.is_some_and(Mirror::needs_buffering),
            request_memory: body_memory(annotations.client_body_buffer_size.0),
            max_response_head: response_head_limit(annotations.proxy_buffer_size.0),
            response,
            response_header: if protocol == Protocol::Http2 {
                None
            } else {
                Some("x-accel-buffering")
            },
            rate_header: Some("x-accel-limit-rate"),
            response_disk: annotations.proxy_max_temp_file_size.0,
            throttle: match annotations.limit_rate {
                0 => None,
                rate => Some(Throttle {
                    bytes_per_second: kib(rate),
                    after: kib(annotations.limit_rate_after),
                }),
            },
        }
    }

    /// nginx neither caches nor slows down a response that it does not buffer, and says nothing.
    fn warn_of_unbuffered_directives(&mut self, is_buffered: bool) {
        let Some(Block { scope, .. }) = self.snippets.location.as_deref() else { return };
        let name = match (&scope.cache_zone, &scope.rate) {
            _ if scope.buffers_responses.unwrap_or(is_buffered) => return,
            (Some(Some(_)), _) => "proxy_cache",
            (_, Some(_)) => "limit_rate",
            _ => return,
        };
        let problem = format!("responses are not buffered, so {name} has no effect");
        let fix = "Set proxy-buffering: \"on\" too";
        let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
        let finding = finding.with_consequence(Consequence::Warns);
        self.note("configuration-snippet", finding, Acceptance::Served);
    }

    fn response_edits(&self) -> Vec<ResponseStep> {
        let annotations = self.annotations;
        let relocation = annotations
            .proxy_redirect_from
            .0
            .as_ref()
            .zip(annotations.proxy_redirect_to.0.as_ref());
        let edits = [
            relocation.map(|(from, to)| ResponseStep::Relocate {
                from: from.template.clone(),
                to: in_host(to, annotations),
            }),
            annotations
                .proxy_cookie_domain
                .0
                .clone()
                .map(|Pair(from, to)| ResponseStep::CookieDomain { from, to }),
            annotations
                .proxy_cookie_path
                .0
                .clone()
                .map(|Pair(from, to)| ResponseStep::CookiePath { from, to }),
        ];
        edits.into_iter().flatten().collect()
    }

    fn mirror(&self) -> Option<Mirror> {
        let annotations = self.annotations;
        let pool = &self.settings.proxy.pool;
        let call = Call {
            url: annotations.mirror_target.as_ref()?.0.template.clone(),
            method: None,
            headers: annotations
                .mirror_host
                .clone()
                .map(|host| SetHeader::new("Host", host))
                .into_iter()
                .collect(),
            timeouts: NGINX_TIMEOUTS,
            max_requests: pool.max_requests,
            idle_timeout: pool.idle_timeout,
        };
        Some(Mirror::Url { call, has_body: annotations.mirror_request_body.0 })
    }
}
