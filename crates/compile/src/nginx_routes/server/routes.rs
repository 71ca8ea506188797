//! Makes the route of one location from what annotations gave it, its snippet and its scope.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Access, Action, Condition, ErrorRoute, FailureReason, Forward, Guard, LocalAuth, Mirror,
    Protocol, Provenance, Reply, ResponseStep, Route, Step, Trust, Variable,
};

use super::{HttpDefaults, hidden_headers, parts, passes};
use crate::nginx_lang::headers::extended;
use crate::nginx_lang::snippets::block::{Block, ErrorPage, Scope, Statement};
use crate::nginx_lang::snippets::directives::for_each_forward;
use crate::nginx_lang::snippets::script::{redirect, script};
use crate::nginx_routes::features::Annotated;
use crate::nginx_routes::route::refusing;

const REAL_IP: Provenance = Provenance::Other("set_real_ip_from and real_ip_header in a snippet");

/// A location before any snippet is applied.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    pub(crate) route: &'a Route,
    /// This is there only for an Ingress's path and the locations in it.
    pub(crate) annotated: Option<&'a Annotated>,
    /// How the path around a nested location forwards, which a pass in that inherits.
    pub(crate) inherited_action: Option<&'a Action>,
    /// The pages for `custom-http-errors` in the ConfigMap.
    pub(crate) global_pages: &'a [ErrorRoute],
    pub(crate) server: &'a Scope,
    pub(crate) http: &'a HttpDefaults,
    /// A snippet on an outer level may read the groups of a location's pattern.
    pub(crate) keeps_groups: bool,
}

impl<'a> Base<'a> {
    /// One that owes nothing to ingress-nginx's annotations or ConfigMap.
    pub(crate) fn plain(route: &'a Route, server: &'a Scope, http: &'a HttpDefaults) -> Self {
        Self {
            route,
            annotated: None,
            inherited_action: None,
            global_pages: &[],
            server,
            http,
            keeps_groups: false,
        }
    }

    /// The scope of an Ingress's path: its annotations as directives, and then its snippets.
    pub(crate) fn scope_of_path(&self, annotated: &Annotated, snippet: &Scope) -> Scope {
        let guards = || self.route.access.iter().flat_map(|access| &access.guards);
        let addresses = guards().filter_map(|guard| {
            if let Guard::Addresses(rules) = guard { Some(rules) } else { None }
        });
        let has_auth_server = guards().any(|guard| matches!(guard, Guard::External(_)));
        let is_sign_in = |error: &&ErrorRoute| matches!(&error.route.action, Action::Reply(reply) if reply.status().is_redirection());
        let pages = |signs_in: bool| {
            let own = self.route.errors.iter().filter(|error| {
                is_sign_in(error) == signs_in && (signs_in || annotated.has_error_pages)
            });
            own.map(|error| ErrorPage::Ready(self.within_server(error, signs_in))).collect()
        };
        let before = Scope {
            addresses: if annotated.has_addresses {
                addresses.flatten().cloned().collect()
            } else {
                Vec::new()
            },
            added_headers: if has_auth_server {
                annotated.auth_cookies.clone()
            } else {
                Vec::new()
            },
            firewall: annotated.firewall.as_ref().map(|own| own.scope.clone()).unwrap_or_default(),
            error_pages: pages(true),
            any_guard_suffices: annotated.any_guard_suffices,
            redirects_are_absolute: if annotated.redirects_are_relative {
                Some(false)
            } else {
                None
            },
            redirects_name_port: Some(annotated.redirects_name_port),
            relocates_by_default: Some(false),
            ..Scope::default()
        };
        let after = Scope {
            response_edits: annotated.custom_headers.clone(),
            error_pages: pages(false),
            ..Scope::default()
        };

        // ingress-nginx has directives of these kinds in every path's location.
        let mut outer =
            Scope { proxy_headers: Vec::new(), grpc_headers: Vec::new(), ..self.server.clone() };
        if has_auth_server {
            outer.asks_auth_server = None;
        }
        if outer.asks_auth_server != Some(true) {
            outer.auth_values.clear();
        }
        if guards().any(|guard| matches!(guard, Guard::Basic { .. })) {
            outer.asks_for_password = None;
        }
        let forwards = self.route.action.forwards(&self.route.origin);
        if forwards.iter().any(|(_, forward)| forward.buffering.throttle.is_some()) {
            outer.rate = None;
        }
        let limits = self.route.access.as_ref().and_then(|access| access.limits.as_ref());
        if limits.is_some_and(|own| !own.rates.is_empty()) {
            outer.rate_limits.clear();
        }
        if limits.is_some_and(|own| own.max_in_flight.is_some()) {
            outer.connection_limits.clear();
        }
        outer.changes.retain(|change| !change.is_set_for_paths);
        before.and(snippet).and(&after).within(&outer)
    }

    /// `scope` is the block's own, with all that it inherits.
    pub(crate) fn route(&self, block: &Block, scope: &Scope) -> Route {
        if block.refuses {
            return refusing(self.route.clone());
        }
        let has_cors = self.annotated.is_some_and(|annotated| !annotated.cors.is_empty())
            && !self.route.steps.is_empty();
        let (preflight, steering) = self.route.steps.split_at(usize::from(has_cors));
        let not_found =
            vec![Step::Reply(Reply::error(StatusCode::NOT_FOUND, FailureReason::NoRoute))];
        let internal =
            scope.internal.clone().map(|by| Step::When(!Condition::IsInternal, not_found).by(by));

        // nginx runs none of a location's script for the methods that `limit_except` takes.
        let exception = block.exception.iter().map(|(is_taken, own, by)| {
            let adopt = Step::Adopt(Arc::new(self.configured(&own.within(scope), has_cors)));
            Step::When(is_taken.clone(), [&[adopt], &self.route.steps[..], &[Step::Stop]].concat())
                .by(by.clone())
        });

        // The last `if` that holds takes over, also from the one that ingress-nginx makes for CORS.
        let ifs_matter = has_cors || block.script.iter().any(Statement::has_settings);
        let mut of_plain_if = None;
        let mut adopt = |own: &Scope| {
            let make = || Arc::new(self.configured(&own.within(scope), false));
            if !ifs_matter {
                None
            } else if own.is_empty() {
                Some(of_plain_if.get_or_insert_with(make).clone())
            } else {
                Some(make())
            }
        };
        let script = script(&block.script, scope, &self.http.default_type, &mut adopt);
        let steps =
            internal.into_iter().chain(exception).chain(preflight.iter().cloned()).chain(script);
        Route {
            steps: steps.chain(steering.iter().cloned()).collect(),
            ..self.configured(scope, has_cors)
        }
    }

    /// The route with all but its steps.
    pub(crate) fn configured(&self, scope: &Scope, with_cors: bool) -> Route {
        let Ok(firewall) = scope.firewall.build(&self.http.rule_library) else {
            return refusing(self.route.clone());
        };
        let hsts = self.annotated.map_or(&[][..], |_| &self.http.path_response);
        let cors = match self.annotated {
            Some(annotated) if with_cors => &annotated.cors[..],
            _ => &[],
        };
        let expiry = scope.expiry.as_deref().unwrap_or_default();
        let is_empty = Condition::StatusIn(vec![StatusCode::NO_CONTENT]);
        let untyped =
            &[ResponseStep::When(is_empty, vec![ResponseStep::Remove("Content-Type".into())])];
        let charset = parts::charset(scope);
        let response: Arc<[_]> = [
            hsts,
            &scope.response_edits,
            cors,
            untyped,
            expiry,
            &scope.added_headers,
            charset.as_slice(),
        ]
        .concat()
        .into();
        let mut route = Route {
            firewall,
            steps: Vec::new(),
            last_steps: self.last_steps(scope),
            access: self.access(scope),
            errors: scope
                .error_pages
                .iter()
                .flat_map(|page| self.error_routes(page, scope, &response))
                .collect(),
            action: self.action(scope),
            substitution: parts::substitution(scope),
            compression: parts::compression(scope, self.http),
            delivery: parts::delivery(scope),
            response,
            ..self.route.clone()
        };
        for_each_forward(&mut route.action, &|forward| self.shape_forward(forward, scope));
        for change in &scope.changes {
            (change.apply)(&mut route);
        }
        for_each_forward(&mut route.action, &|forward| {
            // These have to know a body's length first, whatever the directives say.
            forward.buffering.request |= forward.protocol == Protocol::Http10
                || forward.mirrors.iter().any(Mirror::needs_buffering);
            if let Some(own) = &scope.pass {
                passes::complete(forward, own, scope);
            }
        });
        route
    }

    fn last_steps(&self, scope: &Scope) -> Vec<Step> {
        // nginx looks again only if it has found no other address on the server's level.
        let is_peer = Condition::Same(Variable::ClientAddress.into(), Variable::PeerAddress.into());
        let find_client =
            find_client(scope, self.server).map(|step| Step::When(is_peer, vec![step]).by(REAL_IP));
        let mut staying: Vec<_> =
            self.route.last_steps.iter().cloned().chain(find_client).collect();
        if scope.passes_body == Some(false) {
            staying.push(Step::DropBody);
        }
        let mut steps = scope.request_edits.clone();
        if !staying.is_empty() {
            steps.push(Step::When(!Condition::RoutesAgain, staying));
        }
        steps.shrink_to_fit();
        steps
    }

    pub(crate) fn access(&self, scope: &Scope) -> Option<Arc<Access>> {
        let mut access = self.route.access.as_deref().cloned().unwrap_or_default();
        scope.drop_guards_that_are_off(&mut access);
        access.guards.retain(|guard| !matches!(guard, Guard::Addresses(_)));
        let assignments = scope.auth_values.clone();
        match &scope.auth_location {
            // An auth server's response is the last, as the pod gets headers of that.
            Some(call) if scope.asks_auth_server == Some(true) => {
                let at =
                    access.guards.partition_point(|guard| !matches!(guard, Guard::External(_)));
                let auth = LocalAuth { call: call.clone(), assignments };
                access.guards.insert(at, Guard::Local(Box::new(auth)));
            }
            _ => {
                for guard in &mut access.guards {
                    if let Guard::External(auth) = guard {
                        auth.assignments.extend_from_slice(&assignments);
                    }
                }
            }
        }
        if !scope.addresses.is_empty() {
            access.guards.insert(0, Guard::Addresses(scope.addresses.clone()));
        }
        access.any_suffices = scope.any_guard_suffices.unwrap_or_default();
        access.more_limits = [&scope.rate_limits[..], &scope.connection_limits].concat();
        for limits in access.limits.iter_mut().chain(&mut access.more_limits) {
            limits.rate_status = scope.rate_status.unwrap_or(self.http.rate_status);
            limits.in_flight_status =
                scope.connection_status.unwrap_or(self.http.connection_status);
        }
        if access.is_empty() { None } else { Some(Arc::new(access)) }
    }

    fn error_routes(
        &self,
        page: &ErrorPage,
        scope: &Scope,
        response: &Arc<[ResponseStep]>,
    ) -> Vec<ErrorRoute> {
        match page {
            ErrorPage::Global => {
                self.global_pages.iter().map(|error| self.within_server(error, false)).collect()
            }
            ErrorPage::Ready(error) => vec![error.clone()],
            ErrorPage::Redirect { statuses, status, url, by } => {
                let steps = vec![Step::By(by.clone(), redirect(*status, url, scope))];
                let response = response.clone();
                let route =
                    Route { steps, response, ..Route::new(Action::Reply(Reply::fixed(*status))) };
                vec![ErrorRoute {
                    statuses: statuses.clone(),
                    route: Arc::new(route),
                    by: by.clone(),
                }]
            }
        }
    }

    /// The pages that annotations ask for are locations of the server. That for signing in has an
    /// `add_header` of its own.
    fn within_server(&self, error: &ErrorRoute, signs_in: bool) -> ErrorRoute {
        let added = if signs_in { &[][..] } else { &self.server.added_headers };
        let response =
            [&self.server.response_edits[..], &error.route.response, added].concat().into();
        ErrorRoute {
            route: Arc::new(Route { response, ..Route::clone(&error.route) }),
            ..error.clone()
        }
    }

    fn shape_forward(&self, forward: &mut Forward, scope: &Scope) {
        let has_body = scope.mirrors_body != Some(false);
        let mirrors = scope.mirrors.iter().flatten().cloned();
        let mirrors = mirrors.map(|call| Mirror::Local { call, has_body });
        forward.mirrors = extended(&forward.mirrors, mirrors.collect());
        let headers = match forward.protocol {
            Protocol::FastCgi => return,
            Protocol::Http2 => &scope.grpc_headers,
            Protocol::Http1 | Protocol::Http10 => {
                let edits = forward
                    .response
                    .iter()
                    .filter(|step| !matches!(step, ResponseStep::Remove(_)))
                    .cloned();
                let hidden = hidden_headers(
                    self.http.names_server,
                    &scope.hidden_headers,
                    &scope.passed_headers,
                );
                forward.response =
                    hidden.into_iter().chain(edits).chain(parts::cookie_flags(scope)).collect();
                forward.cache = parts::cache(scope, self.http);
                let is_heeded = |name: &&str| !scope.ignored_headers.contains(name);
                forward.redirect_header = forward.redirect_header.filter(is_heeded);
                let buffering = &mut forward.buffering;
                buffering.response_header = buffering.response_header.filter(is_heeded);
                buffering.rate_header = buffering.rate_header.filter(is_heeded);
                &scope.proxy_headers
            }
        };
        forward.headers = extended(&forward.headers, headers.clone());
        match &mut forward.tls {
            Some(tls) if scope.tls_name.is_some() || scope.sends_tls_name.is_some() => {
                let tls = Arc::make_mut(tls);
                tls.name = scope.tls_name.clone().unwrap_or_else(|| tls.name.clone());
                tls.sends_name = scope.sends_tls_name.unwrap_or(tls.sends_name);
            }
            None if scope.sends_tls_name == Some(true) => {
                forward.server_name =
                    scope.tls_name.clone().or(Some(Variable::PassAuthority.into()));
            }
            _ => {}
        }
    }
}

/// `None` if the scope says no more about the client's address than the outer one.
pub(crate) fn find_client(scope: &Scope, outer: &Scope) -> Option<Step> {
    let rules = |scope: &Scope| {
        (scope.trusted_proxies.clone(), scope.address_header.clone(), scope.is_address_recursive)
    };
    let (proxies, header, is_recursive) = Some(rules(scope)).filter(|own| *own != rules(outer))?;
    let address_header = header.unwrap_or(Some("X-Real-IP".into()));
    let takes_one_hop = is_recursive != Some(true);
    let trust = Trust { proxies, address_header, takes_one_hop, ..Trust::default() };
    Some(Step::FindClient(Arc::new(trust)).by(REAL_IP))
}
