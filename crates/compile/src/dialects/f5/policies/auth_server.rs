//! An auth server in the cluster, and the paths on which it signs users in.

use std::rc::Rc;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, BackendTls, Condition, ErrorRoute, FieldPath, Forward, Hop, LocalCall, PathMatch,
    Provenance, Reply, Route, Rule, SetHeader, Step, Variable, Verification, field,
};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::server::{Guarded, Level, Location, LocationPath, Purpose, Target};
use crate::keys::RequestTarget;
use crate::nginx_lang::snippets::block::{Block, Scope};
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_lang::values::RootPath;
use crate::nginx_routes::headers::overridden;
use crate::nginx_routes::server::Base;
use crate::objects::Port;
use crate::objects::f5::ExternalAuth;
use crate::shared::BackendRef;

impl Builder<'_> {
    pub(super) fn auth_server_policy(&mut self, spec: &ExternalAuth) -> Option<Applied> {
        let field = field!(spec.externalAuth);
        let uri = self.value(&field.child("authURI"), &spec.auth_uri);
        let uri = uri.map_or("/".into(), |RequestTarget(uri)| uri);
        self.declarations.learn("", [spec.auth_snippets.as_str()]);
        let snippet = self.snippet(
            &field.child("authSnippets"),
            "authSnippets",
            &spec.auth_snippets,
            Place::Location,
        );
        let (target, forward) = self.auth_forward(spec, &field)?;

        // Only this Policy has this path, so no other object can answer in its place.
        let path = format!("/_external_auth/{}", self.name());
        let asking = Forward { path: Some(uri.as_str().into()), ..forward.clone() };
        let route =
            Route { max_body: None, ..self.settings.route(Action::Forward(Box::new(asking))) };
        let block = snippet.clone().unwrap_or_default();
        let route = Arc::new(self.alone(&route, &block));
        self.own_rules.push(Rule {
            path: PathMatch::Exact(path.clone()),
            condition: Some(Condition::IsInternal),
            route,
        });

        let by = self.by(&field);
        let sign_in = self.value(&field.child("authSigninURI"), &spec.auth_signin_uri);
        let page = sign_in.map(|RootPath(path)| {
            let steps = vec![Step::Reroute(Some(Hop::Get(path))).by(by.clone())];
            let route = Route {
                steps,
                ..Route::new(Action::Reply(Reply::fixed(StatusCode::UNAUTHORIZED)))
            };
            ErrorRoute {
                statuses: vec![StatusCode::UNAUTHORIZED],
                route: Arc::new(route),
                by: by.clone(),
            }
        });
        if page.is_some() {
            self.add_sign_in_paths(spec, &target, forward, block, &field);
        }
        Some(Applied::AuthServer(Guarded {
            guard: LocalCall { path: path.into(), namespace: None, by },
            page,
        }))
    }

    fn auth_forward(
        &mut self,
        spec: &ExternalAuth,
        field: &FieldPath,
    ) -> Option<(Target, Forward)> {
        let tuning = &self.settings.annotations;
        let port = spec.auth_service_ports.first().copied().map(Port::Number);
        let service = BackendRef { service: self.name().resolve(&spec.auth_service_name), port };
        let mut upstream = self.upstream(service.clone(), &field.child("authServiceName"), tuning);
        upstream.if_empty = "the requests that need its answer get 500";
        let target = Target {
            id: self.register("auth", upstream),
            label: format!("exauth_{}_{}", self.name().namespace(), self.name().name()),
            service,
            is_tls: spec.ssl_enabled,
            is_grpc: false,
            body_limit_by: Provenance::Default("client_max_body_size"),
        };
        let mut forward = self.forward(&target, tuning, Variable::Scheme.into());
        forward.headers =
            overridden(&forward.headers, [SetHeader::new("X-Scheme", Variable::Scheme)]);
        if spec.ssl_enabled && spec.ssl_verify {
            let verification = match spec.trusted_cert_secret.as_str() {
                "" => Verification::System,
                secret => Verification::Authorities {
                    bundle: self.authorities(secret, &field.child("trustedCertSecret"))?,
                    max_intermediates: self
                        .depth(spec.ssl_verify_depth, &field.child("sslVerifyDepth")),
                },
            };
            let service = &target.service.service;
            let name = match spec.sni_name.as_str() {
                "" => format!("{}.{}.svc", service.name(), service.namespace()),
                given => given.into(),
            };
            let plain = self.backend_tls("", "", field)?;
            forward.tls = Some(Arc::new(BackendTls {
                name: name.as_str().into(),
                sends_name: true,
                verification,
                ..plain
            }));
        }
        Some((target, forward))
    }

    /// The route with its snippet, and with nothing that a server would add.
    fn alone(&self, route: &Route, snippet: &Block) -> Route {
        let base = Base::plain(route, &snippet.scope, &self.settings.http);
        base.route(snippet, &snippet.scope)
    }

    fn add_sign_in_paths(
        &mut self,
        spec: &ExternalAuth,
        target: &Target,
        mut forward: Forward,
        snippet: Arc<Block>,
        field: &FieldPath,
    ) {
        let field = field.child("authSigninRedirectBasePath");
        let prefix = self.value(&field, &spec.auth_signin_redirect_base_path);
        let prefix = prefix.map_or("/oauth2".into(), |RequestTarget(path)| path);
        let path = self.path(Some(PathMatch::Prefix(prefix.clone())), &prefix, &field);
        let path = LocationPath { purpose: Purpose::Implied, ..path };
        forward.headers = overridden(
            &forward.headers,
            [SetHeader::new("X-Auth-Request-Redirect", Variable::Target)],
        );
        let route = self.passing_route(forward, target, &self.settings.annotations, &path, &field);
        let scope = Scope { asks_auth_server: Some(false), ..Scope::default() };
        let level = Rc::new(Level { scope, snippet: Some(snippet), ..Level::default() });
        self.locations.push(Location { path, condition: None, route, level, own: None });
    }
}
