//! Directives that restate a setting which annotations have too.

use std::sync::Arc;
use std::time::Duration;

use narthex_model::{Action, BackendTls, Forward, Protocol, ResponseStep, Retry, Route};

use super::Place::*;
use super::{ANYWHERE, Call, Entry, LEVELS, MANY, Outcome, Problem, parse};
use crate::keys::Value;
use crate::nginx_lang::buffers::{body_memory, response_head_limit};
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::snippets::block::Change;
use crate::nginx_lang::values::{HeaderName, HttpVersion, OnOff, RetryCases, Size, TlsVersions};

pub(super) const ENTRIES: &[Entry] = &[
    Entry("client_max_body_size", LEVELS, 1..=1, |call| {
        let Size(size) = call.value()?;
        on_route(call, true, move |route| route.max_body = Some(size).filter(|&size| size > 0))
    }),
    Entry("client_body_timeout", LEVELS, 1..=1, |call| {
        let time: Duration = call.value()?;
        on_route(call, false, move |route| route.body_timeout = Some(time))
    }),
    Entry("client_body_buffer_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| forward.buffering.request_memory = body_memory(size))
    }),
    Entry("large_client_header_buffers", &[Http, Server], 2..=2, |call| {
        call.value().map(|buffers| call.block.scope.header_buffers = Some(buffers))
    }),
    Entry("client_header_buffer_size", &[Http, Server], 1..=1, |call| {
        call.value().map(|Size(size)| call.block.scope.first_header_buffer = size.try_into().ok())
    }),
    Entry("underscores_in_headers", &[Http, Server], 1..=1, |call| {
        call.value().map(|OnOff(on)| call.block.scope.allows_underscores = Some(on))
    }),
    Entry("ignore_invalid_headers", &[Http, Server], 1..=1, |call| {
        call.value().map(|OnOff(on)| call.block.scope.drops_invalid_headers = Some(on))
    }),
    Entry("absolute_redirect", LEVELS, 1..=1, |call| {
        call.value().map(|OnOff(on)| call.block.scope.redirects_are_absolute = Some(on))
    }),
    Entry("port_in_redirect", LEVELS, 1..=1, |call| {
        call.value().map(|OnOff(on)| call.block.scope.redirects_name_port = Some(on))
    }),
    Entry("keepalive_timeout", LEVELS, 1..=2, |call| {
        let time: Duration = parse(call.argument(0))?;
        on_route(call, false, move |route| route.keep_alive.idle_timeout = Some(time))
    }),
    Entry("keepalive_requests", LEVELS, 1..=1, |call| {
        let count: u64 = call.value()?;
        on_route(call, false, move |route| route.keep_alive.max_requests = Some(count))
    }),
    Entry("gzip", ANYWHERE, 1..=1, |call| {
        call.value().map(|OnOff(on)| call.block.scope.uses_gzip = Some(on))
    }),
    Entry("gzip_comp_level", LEVELS, 1..=1, |call| {
        call.value().map(|level| call.block.scope.gzip_level = Some(level))
    }),
    Entry("gzip_min_length", LEVELS, 1..=1, |call| {
        call.value().map(|Size(size)| call.block.scope.gzip_min_length = Some(size))
    }),
    Entry("gzip_types", LEVELS, 1..=MANY, |call| {
        call.media_types().map(|types| call.block.scope.gzip_types = Some(types))
    }),
    Entry("access_log", ANYWHERE, 1..=MANY, |call| match call.argument(0) {
        "off" => on_route(call, false, |route| route.logged = false),
        _ => Err(Problem::harmless("a snippet cannot write files, and the ConfigMap sets the log")),
    }),
    Entry("proxy_connect_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.connect = time)
    }),
    Entry("proxy_send_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.send = time)
    }),
    Entry("proxy_read_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.read = time)
    }),
    Entry("grpc_connect_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.connect = time)
    }),
    Entry("grpc_send_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.send = time)
    }),
    Entry("grpc_read_timeout", LEVELS, 1..=1, |call| {
        set(call, |forward, time| forward.timeouts.read = time)
    }),
    Entry("proxy_next_upstream", LEVELS, 1..=MANY, retry_cases),
    Entry("proxy_next_upstream_tries", LEVELS, 1..=1, retry_attempts),
    Entry("proxy_next_upstream_timeout", LEVELS, 1..=1, retry_deadline),
    Entry("grpc_next_upstream", LEVELS, 1..=MANY, retry_cases),
    Entry("grpc_next_upstream_tries", LEVELS, 1..=1, retry_attempts),
    Entry("grpc_next_upstream_timeout", LEVELS, 1..=1, retry_deadline),
    Entry("proxy_buffering", LEVELS, 1..=1, |call| {
        set(call, |forward, OnOff(on)| forward.buffering.response = on)
    }),
    Entry("proxy_request_buffering", LEVELS, 1..=1, |call| {
        set(call, |forward, OnOff(on)| {
            let is_needed = forward.protocol == Protocol::Http10
                || forward.mirror.as_ref().is_some_and(|mirror| mirror.has_body);
            forward.buffering.request = on || is_needed;
        })
    }),
    Entry("proxy_buffer_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| {
            forward.buffering.max_response_head = response_head_limit(size)
        })
    }),
    Entry("proxy_max_temp_file_size", LEVELS, 1..=1, |call| {
        set(call, |forward, Size(size)| forward.buffering.response_disk = size)
    }),
    Entry("proxy_http_version", LEVELS, 1..=1, |call| {
        set(call, |forward, version| {
            let is_old = matches!(version, HttpVersion::Http10);
            forward.protocol = if is_old { Protocol::Http10 } else { Protocol::Http1 };
            forward.buffering.request |= is_old;
        })
    }),
    Entry("proxy_method", LEVELS, 1..=1, |call| {
        let method = call.template(call.argument(0))?;
        on_forward(call, move |forward| forward.method = Some(method.clone()))
    }),
    Entry("proxy_intercept_errors", LEVELS, 1..=1, intercept_errors),
    Entry("grpc_intercept_errors", LEVELS, 1..=1, intercept_errors),
    Entry("proxy_redirect", LEVELS, 1..=2, |call| {
        edit(call, |call, from, to| {
            Ok(ResponseStep::Relocate { from: call.template(from)?, to: call.template(to)? })
        })
    }),
    Entry("proxy_cookie_path", LEVELS, 1..=2, |call| {
        edit(call, |_, from, to| {
            Ok(ResponseStep::CookiePath { from: plain(from)?, to: plain(to)? })
        })
    }),
    Entry("proxy_cookie_domain", LEVELS, 1..=2, |call| {
        edit(call, |_, from, to| {
            Ok(ResponseStep::CookieDomain { from: plain(from)?, to: plain(to)? })
        })
    }),
    Entry("proxy_ssl_name", LEVELS, 1..=1, tls_name),
    Entry("grpc_ssl_name", LEVELS, 1..=1, tls_name),
    Entry("proxy_ssl_server_name", LEVELS, 1..=1, sends_tls_name),
    Entry("grpc_ssl_server_name", LEVELS, 1..=1, sends_tls_name),
    Entry("proxy_ssl_verify", LEVELS, 1..=1, verify),
    Entry("grpc_ssl_verify", LEVELS, 1..=1, verify),
    Entry("proxy_ssl_protocols", LEVELS, 1..=MANY, tls_versions),
    Entry("grpc_ssl_protocols", LEVELS, 1..=MANY, tls_versions),
    Entry("grpc_hide_header", LEVELS, 1..=1, |call| {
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
) -> Outcome {
    call.block.scope.changes.push(Change { is_set_for_paths, apply: Arc::new(apply) });
    Ok(())
}

/// A `proxy_` directive reaches only HTTP backends, and a `grpc_` one only those of gRPC.
fn on_forward(call: &mut Call, apply: impl Fn(&mut Forward) + Send + Sync + 'static) -> Outcome {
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
    if let Action::Forward(forward) = action {
        apply(forward);
        forward.fallback.iter_mut().for_each(|fallback| for_each_forward(fallback, apply));
    }
}

fn set<T: Value + Clone + Send + Sync + 'static>(
    call: &mut Call,
    apply: fn(&mut Forward, T),
) -> Outcome {
    let value: T = call.value()?;
    on_forward(call, move |forward| apply(forward, value.clone()))
}

fn retry_cases(call: &mut Call) -> Outcome {
    set(call, |forward, RetryCases(cases)| {
        forward.retry =
            Retry { attempts: forward.retry.attempts, deadline: forward.retry.deadline, ..cases };
    })
}

fn retry_attempts(call: &mut Call) -> Outcome {
    set(call, |forward, tries: u32| forward.retry.attempts = Some(tries).filter(|&tries| tries > 0))
}

fn retry_deadline(call: &mut Call) -> Outcome {
    set(call, |forward, time: Duration| {
        forward.retry.deadline = Some(time).filter(|time| !time.is_zero())
    })
}

fn intercept_errors(call: &mut Call) -> Outcome {
    set(call, |forward, OnOff(on)| forward.intercepts_errors = on)
}

fn verify(call: &mut Call) -> Outcome {
    match call.value()? {
        OnOff(false) => Ok(()),
        OnOff(true) => {
            Err("only proxy-ssl-secret and proxy-ssl-verify can have pods verified".into())
        }
    }
}

fn tls_versions(call: &mut Call) -> Outcome {
    set(call, |forward, TlsVersions { tls12, tls13, .. }| {
        if let Some(tls) = &mut forward.tls {
            let BackendTls { policy, .. } = Arc::make_mut(tls);
            policy.allows_tls12 = tls12;
            policy.allows_tls13 = tls13;
        }
    })?;
    match call.value::<TlsVersions>()?.gap() {
        Some(gap) => Err(Problem::partial(gap)),
        None => Ok(()),
    }
}

fn tls_name(call: &mut Call) -> Outcome {
    call.template(call.argument(0)).map(|name| call.block.scope.tls_name = Some(name))
}

fn sends_tls_name(call: &mut Call) -> Outcome {
    parse(call.argument(0)).map(|OnOff(on)| call.block.scope.sends_tls_name = Some(on))
}

/// Adds a step that replaces something in a pod's response.
fn edit(call: &mut Call, step: fn(&Call, &str, &str) -> Outcome<ResponseStep>) -> Outcome {
    let step = match call.arguments() {
        [only] if matches!(only.as_str(), "off" | "default") => return Ok(()),
        [from, _] if from.starts_with('~') => {
            return Err(Problem::harmless("it takes no regular expression here"));
        }
        [from, to] => step(call, from, to)?,
        _ => return Err("it needs the old text and the new one".into()),
    };
    on_forward(call, move |forward| {
        forward.response = extended(&forward.response, vec![step.clone()])
    })
}

fn plain(text: &str) -> Outcome<Box<str>> {
    if text.contains('$') {
        Err(Problem::harmless("it takes no variable here"))
    } else {
        Ok(text.into())
    }
}
