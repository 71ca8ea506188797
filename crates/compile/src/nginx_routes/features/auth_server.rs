//! External authentication.

use std::sync::Arc;

use http::{Method, StatusCode};
use narthex_model::{
    Action, AuthCache, Call, Encoding, ErrorRoute, ExternalAuth, Forward, Guard, Provenance, Reply,
    ResponseStep, Route, SetHeader, Template, Variable, template,
};

use super::{RouteBuilder, in_host};
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::headers::{is_framing, on_success};
use crate::nginx_lang::values::Text;
use crate::nginx_routes::headers::{self, Values};
use crate::nginx_routes::settings::NGINX_TIMEOUTS;

#[derive(Default)]
pub(crate) struct AuthServer {
    pub(crate) guard: Option<Guard>,
    pub(crate) sign_in: Option<ErrorRoute>,
    /// The headers of its response that the pod gets.
    pub(crate) headers: Vec<SetHeader>,
    pub(crate) cookies: Vec<ResponseStep>,
}

impl RouteBuilder<'_, '_> {
    pub(crate) fn auth_server(
        &mut self,
        cors: &[ResponseStep],
        forward: &Forward,
    ) -> Option<AuthServer> {
        let own = self.annotations;
        let is_own = own.auth_url.is_some() || !own.enable_global_auth;
        let (auth, snippets) = if is_own {
            (own, self.snippets)
        } else {
            (&self.settings.values.global_auth, &self.settings.snippets)
        };
        let url = &auth.auth_url.as_ref()?.0;
        let call = Call {
            url: url.template.clone(),
            method: Some(auth.auth_method.clone().unwrap_or(Method::GET)),
            headers: self.auth_request_headers(auth),
            timeouts: NGINX_TIMEOUTS,
            max_requests: auth.auth_keepalive_requests,
            idle_timeout: auth.auth_keepalive_timeout.0,
        };
        let cache = auth.auth_cache_key.clone().map(|key| AuthCache {
            scope: format!("{} {} {}", self.kind.object_kind().kind, self.name, url.text),
            key,
            lifetimes: auth.auth_cache_duration.0.clone(),
        });
        let cookies = ResponseStep::CopyFromAuth("Set-Cookie".into());
        let sign_in = auth.auth_signin.as_ref().map(|page| {
            let location = sign_in_location(page, &auth.auth_signin_redirect_param, own);
            let response = cors.iter().cloned().chain([cookies.clone()]).collect();
            let route = Route {
                response,
                ..Route::new(Action::Reply(Reply::redirect(StatusCode::FOUND, location)))
            };
            ErrorRoute {
                statuses: vec![StatusCode::UNAUTHORIZED],
                route: Arc::new(route),
                by: if is_own {
                    self.by("auth-signin")
                } else {
                    Provenance::ConfigMap("global-auth-signin")
                },
            }
        });
        let mut guard = ExternalAuth {
            steps: Vec::new(),
            source: Arc::default(),
            call,
            cache,
            assignments: Vec::new(),
            by: if is_own { self.by("auth-url") } else { Provenance::ConfigMap("global-auth-url") },
        };
        if let Some(snippet) = &snippets.auth {
            snippet.shape_auth(&mut guard, forward, &self.settings.values.config.default_type);
        }
        let passed_on =
            |name: &String| SetHeader::new(name, Variable::AuthHeader(name.as_str().into()));
        Some(AuthServer {
            guard: Some(Guard::External(Box::new(guard))),
            sign_in,
            headers: auth
                .auth_response_headers
                .0
                .iter()
                .filter(|name| !is_framing(name))
                .map(passed_on)
                .collect(),
            cookies: vec![if auth.auth_always_set_cookie {
                cookies
            } else {
                on_success(vec![cookies])
            }],
        })
    }

    fn auth_request_headers(&mut self, auth: &Annotations) -> Vec<SetHeader> {
        use Variable::{ClientAddress, Header, Method, PublicScheme, RequestId, Scheme, Target};
        const KEY: &str = "auth-proxy-set-headers";
        let mut standard = vec![
            SetHeader::remove("X-Forwarded-Proto"),
            SetHeader::new("X-Request-ID", RequestId),
            SetHeader::new(
                "X-Original-URL",
                template![Scheme, "://", Header("host".into()), Target],
            ),
            SetHeader::new("X-Original-Method", Method),
            SetHeader::new("X-Sent-From", "nginx-ingress-controller"),
            SetHeader::new("X-Real-IP", ClientAddress),
            SetHeader::new("X-Forwarded-For", headers::forwarded_for(&self.settings.values.config)),
            SetHeader::new("X-Auth-Request-Redirect", auth.auth_request_redirect.clone()),
        ];
        if auth.auth_method.is_some() {
            standard.extend([
                SetHeader::new("X-Original-URI", Target),
                SetHeader::new("X-Scheme", PublicScheme),
            ]);
        }
        let data = auth
            .auth_proxy_set_headers
            .as_ref()
            .and_then(|reference| self.config_map(KEY, reference));
        let more = data
            .map(|data| self.header_map(KEY, data, Values::Templates(self.names)))
            .unwrap_or_default();
        headers::overridden(&standard.into(), more).to_vec()
    }
}

/// The page's URL, with the way back added unless it has one.
fn sign_in_location(page: &Text, parameter: &str, annotations: &Annotations) -> Template {
    use Variable::{Encoded, Header, PublicScheme, Target};
    let url = in_host(page, annotations);
    let query = page.text.split_once('?').map_or("", |(_, query)| query);
    let has_way_back = |pair: &str| {
        pair.split_once('=').is_some_and(|(name, value)| name == parameter && !value.is_empty())
    };
    if query.split('&').any(has_way_back) {
        return url;
    }
    let start = format!("{}{parameter}=", if query.is_empty() { '?' } else { '&' });
    let target = Encoded(Encoding::Component, Box::new(Target));
    url.then(template![start.as_str(), PublicScheme, "://", Header("host".into()), target])
}
