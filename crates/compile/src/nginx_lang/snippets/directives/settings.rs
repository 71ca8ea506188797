//! Directives that restate a setting which annotations have too.

use std::sync::Arc;
use std::time::Duration;

use narthex_model::{Action, BackendTls, BodyLimit, Forward, Protocol, ResponseStep, Retry, Route};

use super::Place::*;
use super::{ANYWHERE, Call, Declaration, DirectiveError, DirectiveResult, LEVELS, MANY, parse};
use crate::keys::Value;
use crate::nginx_lang::buffers::{body_memory, response_head_limit};
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::snippets::block::Change;
use crate::nginx_lang::values::{HeaderName, HttpVersion, OnOff, RetryCases, Size, TlsVersions};

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("client_max_body_size", LEVELS, 1..=1, |call| {
        let Size(size) = call.value()?;
        let limit = BodyLimit::new(size, call.by());
        on_route(call, true, move |route| route.max_body.clone_from(&limit))
    }),
    Declaration("client_body_timeout", LEVELS, 1..=1, |call| {
        let time: Duration = call.value()?;
        on_route(call, false, move |route| route.body_timeout = Some(time))
    }),
    Declaration("client_body_buffer_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| forward.buffering.request_memory = body_memory(size))
    }),
    Declaration("large_client_header_buffers", &[Http, Server], 2..=2, |call| {
        let buffers = call.value()?;
        call.block.scope.header_buffers = Some(buffers);
        Ok(())
    }),
    Declaration("client_header_buffer_size", &[Http, Server], 1..=1, |call| {
        let Size(size) = call.value()?;
        call.block.scope.first_header_buffer = size.try_into().ok();
        Ok(())
    }),
    Declaration("underscores_in_headers", &[Http, Server], 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.allows_underscores = Some(on);
        Ok(())
    }),
    Declaration("ignore_invalid_headers", &[Http, Server], 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.drops_invalid_headers = Some(on);
        Ok(())
    }),
    Declaration("absolute_redirect", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.redirects_are_absolute = Some(on);
        Ok(())
    }),
    Declaration("port_in_redirect", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.redirects_name_port = Some(on);
        Ok(())
    }),
    Declaration("keepalive_timeout", LEVELS, 1..=2, |call| {
        let time: Duration = parse(call.argument(0))?;
        on_route(call, false, move |route| route.keep_alive.idle_timeout = Some(time))
    }),
    Declaration("keepalive_requests", LEVELS, 1..=1, |call| {
        let count: u64 = call.value()?;
        on_route(call, false, move |route| route.keep_alive.max_requests = Some(count))
    }),
    Declaration("gzip", ANYWHERE, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.uses_gzip = Some(on);
        Ok(())
    }),
    Declaration("gzip_comp_level", LEVELS, 1..=1, |call| {
        let level = call.value()?;
        call.block.scope.gzip_level = Some(level);
        Ok(())
    }),
    Declaration("gzip_min_length", LEVELS, 1..=1, |call| {
        let Size(size) = call.value()?;
        call.block.scope.gzip_min_length = Some(size);
        Ok(())
    }),
    Declaration("gzip_types", LEVELS, 1..=MANY, |call| {
        let types = call.media_types()?;
        call.block.scope.gzip_types = Some(types);
        Ok(())
    }),
    Declaration("access_log", ANYWHERE, 1..=MANY, |call| match call.argument(0) {
        "off" => on_route(call, false, |route| route.logged = false),
        _ => Err(DirectiveError::harmless(
            "a snippet cannot write files, and the ConfigMap sets the log",
        )),
    }),
    Declaration("proxy_connect_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.connect = time)
    }),
    Declaration("proxy_send_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.send = time)
    }),
    Declaration("proxy_read_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.read = time)
    }),
    Declaration("grpc_connect_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.connect = time)
    }),
    Declaration("grpc_send_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.send = time)
    }),
    Declaration("grpc_read_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.read = time)
    }),
    Declaration("proxy_next_upstream", LEVELS, 1..=MANY, retry_cases),
    Declaration("proxy_next_upstream_tries", LEVELS, 1..=1, retry_attempts),
    Declaration("proxy_next_upstream_timeout", LEVELS, 1..=1, retry_deadline),
    Declaration("grpc_next_upstream", LEVELS, 1..=MANY, retry_cases),
    Declaration("grpc_next_upstream_tries", LEVELS, 1..=1, retry_attempts),
    Declaration("grpc_next_upstream_timeout", LEVELS, 1..=1, retry_deadline),
    Declaration("proxy_buffering", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.buffers_responses = Some(on);
        on_forward(call, move |forward| forward.buffering.response = on)
    }),
    Declaration("proxy_request_buffering", LEVELS, 1..=1, |call| {
        set(call, |forward, OnOff(on)| forward.buffering.request = on)
    }),
    Declaration("proxy_buffer_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| {
            forward.buffering.max_response_head = response_head_limit(size)
        })
    }),
    Declaration("proxy_max_temp_file_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| forward.buffering.response_disk = size)
    }),
    Declaration("proxy_http_version", LEVELS, 1..=1, |call| {
        set(call, |forward, version| {
            let is_old = matches!(version, HttpVersion::Http10);
            forward.protocol = if is_old { Protocol::Http10 } else { Protocol::Http1 };
        })
    }),
    Declaration("proxy_method", LEVELS, 1..=1, |call| {
        let method = call.template(call.argument(0))?;
        on_forward(call, move |forward| forward.method = Some(method.clone()))
    }),
    Declaration("proxy_intercept_errors", LEVELS, 1..=1, intercept_errors),
    Declaration("grpc_intercept_errors", LEVELS, 1..=1, intercept_errors),
    Declaration("proxy_redirect", LEVELS, 1..=2, |call| {
        let scope = &mut call.block.scope;
        let is_default = call.directive.arguments == ["default"];
        scope.relocates_by_default = Some(is_default || scope.relocates_by_default == Some(true));
        edit(call, |call, from, to| {
            Ok(ResponseStep::Relocate { from: call.template(from)?, to: call.template(to)? })
        })
    }),
    Declaration("proxy_cookie_path", LEVELS, 1..=2, |call| {
        edit(call, |_, from, to| {
            Ok(ResponseStep::CookiePath { from: plain(from)?, to: plain(to)? })
        })
    }),
    Declaration("proxy_cookie_domain", LEVELS, 1..=2, |call| {
        edit(call, |_, from, to| {
            Ok(ResponseStep::CookieDomain { from: plain(from)?, to: plain(to)? })
        })
    }),
    Declaration("proxy_ssl_name", LEVELS, 1..=1, tls_name),
    Declaration("grpc_ssl_name", LEVELS, 1..=1, tls_name),
    Declaration("proxy_ssl_server_name", LEVELS, 1..=1, sends_tls_name),
    Declaration("grpc_ssl_server_name", LEVELS, 1..=1, sends_tls_name),
    Declaration("proxy_ssl_verify", LEVELS, 1..=1, verify),
    Declaration("grpc_ssl_verify", LEVELS, 1..=1, verify),
    Declaration("proxy_ssl_protocols", LEVELS, 1..=MANY, tls_versions),
    Declaration("grpc_ssl_protocols", LEVELS, 1..=MANY, tls_versions),
    Declaration("grpc_hide_header", LEVELS, 1..=1, |call| {
        let HeaderName(name) = call.value()?;
        let step = ResponseStep::Remove(name.into());
        on_forward(call, move |forward| {
            forward.response = extended(&forward.response, vec![step.clone()])
        })
    }),
];

fn on_route(
    call: &mut Call,
    is_set_for_paths: bool,
    apply: impl Fn(&mut Route) + Send + Sync + 'static,
) -> DirectiveResult {
    call.block.scope.changes.push(Change { is_set_for_paths, apply: Arc::new(apply) });
    Ok(())
}

/// A `proxy_` directive reaches only HTTP backends, and a `grpc_` one only those of gRPC.
fn on_forward(
    call: &mut Call,
    apply: impl Fn(&mut Forward) + Send + Sync + 'static,
) -> DirectiveResult {
    let name = call.directive.name.as_str();
    let protocols: &[_] = match name.split('_').next() {
        Some("proxy") => &[Protocol::Http1, Protocol::Http10],
        Some("grpc") => &[Protocol::Http2],
        _ => &[Protocol::Http1, Protocol::Http10, Protocol::Http2, Protocol::FastCgi],
    };
    let is_left_to_outer_levels = [
        "proxy_method",
        "_intercept_errors",
        "grpc_next_upstream",
        "grpc_hide_header",
        "grpc_ssl_",
    ]
    .iter()
    .any(|part| name.contains(part));
    on_route(call, !is_left_to_outer_levels, move |route| {
        for_each_forward(&mut route.action, &|forward| {
            if protocols.contains(&forward.protocol) {
                apply(forward);
            }
        });
    })
}

pub(crate) fn for_each_forward(action: &mut Action, apply: &dyn Fn(&mut Forward)) {
    match action {
        Action::Forward(forward) => {
            apply(forward);
            if let Some(fallback) = &mut forward.fallback {
                for_each_forward(fallback, apply);
            }
        }
        Action::Split(split) => {
            for share in &mut split.shares {
                for_each_forward(&mut share.action, apply);
            }
        }
        Action::Reply(_) => {}
    }
}

fn set<T: Value + Clone + Send + Sync + 'static>(
    call: &mut Call,
    apply: fn(&mut Forward, T),
) -> DirectiveResult {
    let value: T = call.value()?;
    on_forward(call, move |forward| apply(forward, value.clone()))
}

fn retry_cases(call: &mut Call) -> DirectiveResult {
    set(call, |forward, RetryCases(cases)| {
        forward.retry =
            Retry { attempts: forward.retry.attempts, deadline: forward.retry.deadline, ..cases };
    })
}

fn retry_attempts(call: &mut Call) -> DirectiveResult {
    set(call, |forward, tries: u32| forward.retry.attempts = Some(tries).filter(|&tries| tries > 0))
}

fn retry_deadline(call: &mut Call) -> DirectiveResult {
    set(call, |forward, time: Duration| {
        forward.retry.deadline = Some(time).filter(|time| !time.is_zero())
    })
}

fn intercept_errors(call: &mut Call) -> DirectiveResult {
    set(call, |forward, OnOff(on)| forward.intercepts_errors = on)
}

fn verify(call: &mut Call) -> DirectiveResult {
    match call.value()? {
        OnOff(false) => Ok(()),
        OnOff(true) => {
            Err("only proxy-ssl-secret and proxy-ssl-verify can have pods verified".into())
        }
    }
}

fn tls_versions(call: &mut Call) -> DirectiveResult {
    set(call, |forward, TlsVersions { tls12, tls13, .. }| {
        if let Some(tls) = &mut forward.tls {
            let BackendTls { policy, .. } = Arc::make_mut(tls);
            policy.allows_tls12 = tls12;
            policy.allows_tls13 = tls13;
        }
    })?;
    match call.value::<TlsVersions>()?.gap() {
        Some(gap) => Err(DirectiveError::partial(gap)),
        None => Ok(()),
    }
}

fn tls_name(call: &mut Call) -> DirectiveResult {
    let name = call.template(call.argument(0))?;
    call.block.scope.tls_name = Some(name);
    Ok(())
}

fn sends_tls_name(call: &mut Call) -> DirectiveResult {
    let OnOff(on) = parse(call.argument(0))?;
    call.block.scope.sends_tls_name = Some(on);
    Ok(())
}

/// Adds a step that replaces something in a pod's response.
fn edit(
    call: &mut Call,
    step: fn(&Call, &str, &str) -> DirectiveResult<ResponseStep>,
) -> DirectiveResult {
    let step = match call.arguments() {
        [only] if matches!(only.as_str(), "off" | "default") => return Ok(()),
        [from, _] if from.starts_with('~') => {
            return Err(DirectiveError::harmless("it takes no regular expression here"));
        }
        [from, to] => step(call, from, to)?,
        _ => return Err("it needs the old text and the new one".into()),
    };
    on_forward(call, move |forward| {
        forward.response = extended(&forward.response, vec![step.clone()])
    })
}

fn plain(text: &str) -> DirectiveResult<Box<str>> {
    if text.contains('$') {
        Err(DirectiveError::harmless("it takes no variable here"))
    } else {
        Ok(text.into())
    }
}
