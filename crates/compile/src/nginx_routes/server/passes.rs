//! The action of a location that has `proxy_pass` or `grpc_pass`.

use std::sync::Arc;

use narthex_model::{
    Action, BackendId, Buffering, Deadlines, Encryption, Forward, Part, Protocol, ResponseStep,
    Retry, SetHeader, Variable,
};

use super::HttpDefaults;
use super::routes::Base;
use crate::nginx_lang::buffers::response_head_limit;
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::snippets::block::{OwnPass, Scope};
use crate::nginx_lang::snippets::directives::for_each_forward;
use crate::nginx_lang::snippets::script::redirect_base_of;
use crate::nginx_routes::settings::NGINX_TIMEOUTS;

impl Base<'_> {
    /// The location's action, before its directives change how that forwards.
    pub(super) fn action(&self, scope: &Scope) -> Action {
        let Some(own) = &scope.pass else {
            let mut action = self.route.action.clone();
            for_each_forward(&mut action, &|forward| {
                forward.pass.clone_from(&scope.backend_naming)
            });
            return action;
        };
        let mut action = match self.inherited_action.unwrap_or(&self.route.action) {
            Action::Reply(_) => Action::Forward(Box::new(nginx_forward(own.is_grpc, self.http))),
            inherited => inherited.clone(),
        };
        for_each_forward(&mut action, &|forward| {
            if !is_of_module(forward, own.is_grpc) {
                *forward = Forward {
                    backend: forward.backend.clone(),
                    fallback: forward.fallback.take(),
                    headers: protective(&forward.headers),
                    mirrors: forward.mirrors.clone(),
                    sets_cookie: forward.sets_cookie,
                    ..nginx_forward(own.is_grpc, self.http)
                };
            }
            forward.pass = Some(own.pass.clone());
        });
        action
    }
}

/// What a location with these directives inherits of the action around it. `None` if that is all.
pub(super) fn with_headers_hidden(action: &Action, own: &Scope) -> Option<Action> {
    if own.proxy_headers.is_empty() && own.grpc_headers.is_empty() {
        return None;
    }
    let mut action = action.clone();
    for_each_forward(&mut action, &|forward| {
        let is_grpc = forward.protocol == Protocol::Http2;
        let hiding = if is_grpc { &own.grpc_headers } else { &own.proxy_headers };
        if !hiding.is_empty() {
            forward.headers = protective(&forward.headers);
        }
    });
    Some(action)
}

/// Adds nginx's defaults for what no directive has set.
pub(super) fn complete(forward: &mut Forward, own: &OwnPass, scope: &Scope) {
    if !forward.headers.iter().any(|header| header.name.eq_ignore_ascii_case("host")) {
        let host = SetHeader::new("Host", Variable::PassAuthority);
        forward.headers = [host].into_iter().chain(forward.headers.iter().cloned()).collect();
    }
    if let Some((from, to)) = own.relocation.clone()
        && !own.is_grpc
        && scope.relocates_by_default != Some(false)
    {
        forward.response = extended(&forward.response, vec![ResponseStep::Relocate { from, to }]);
    }
    let in_host = |step: &ResponseStep| match step {
        ResponseStep::Relocate { from, to } if matches!(to.parts().first(), Some(Part::Text(start)) if start.starts_with('/')) => {
            ResponseStep::Relocate {
                from: from.clone(),
                to: redirect_base_of(scope).then(to.clone()),
            }
        }
        other => other.clone(),
    };
    forward.response = forward.response.iter().map(in_host).collect();
}

fn is_of_module(forward: &Forward, is_grpc: bool) -> bool {
    match forward.protocol {
        Protocol::Http10 | Protocol::Http1 => !is_grpc,
        Protocol::Http2 => is_grpc,
        Protocol::FastCgi => false,
    }
}

/// The headers that belong to a guard. nginx would drop these too, and let a client forge them.
fn protective(headers: &[SetHeader]) -> Arc<[SetHeader]> {
    let protects = |header: &&SetHeader| {
        matches!(header.value.parts(), [] | [Part::Variable(Variable::AuthHeader(_))])
    };
    headers.iter().filter(protects).cloned().collect()
}

/// How nginx forwards where nothing has been set.
pub(crate) fn nginx_forward(is_grpc: bool, http: &HttpDefaults) -> Forward {
    Forward {
        backend: BackendId::new(""),
        pass: None,
        fallback: None,
        protocol: if is_grpc { Protocol::Http2 } else { Protocol::Http10 },
        encryption: Encryption::None,
        tls: None,
        server_name: None,
        method: None,
        headers: Arc::new([SetHeader::remove("Proxy")]),
        passes_headers: true,
        added_headers: Arc::default(),
        path: None,
        parameters: Arc::default(),
        sets_cookie: false,
        mirrors: Arc::default(),
        cache: None,
        buffering: Buffering {
            request: !is_grpc,
            request_memory: http.body_memory,
            max_response_head: response_head_limit(4 << 10),
            response: !is_grpc,
            response_header: if is_grpc { None } else { Some("x-accel-buffering") },
            rate_header: Some("x-accel-limit-rate"),
            response_disk: 1 << 30,
            throttle: None,
        },
        timeouts: NGINX_TIMEOUTS,
        deadlines: Deadlines::default(),
        retry: Retry { on_error: true, on_timeout: true, ..Retry::default() },
        redirect_header: Some("x-accel-redirect"),
        intercepts_errors: !is_grpc && http.intercepts_errors,
        response: http.pod_response.clone(),
    }
}
