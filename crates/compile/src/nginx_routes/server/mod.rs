//! Lays snippets over the routes that annotations gave.

mod defaults;
mod locations;
mod parts;
mod passes;
mod precedence;
mod routes;

use std::collections::HashMap;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Access, Action, BodyLimit, ErrorRoute, FailureReason, ObjectName, ObjectRef, Origin,
    Provenance, Reply, Route, Rule,
};

pub(crate) use self::defaults::{HttpDefaults, hidden_headers};
pub(crate) use self::locations::{rank_of, slash_redirect};
pub(crate) use self::passes::nginx_forward;
pub(crate) use self::precedence::{Node, flatten, leaf, static_key};
pub(crate) use self::routes::{Base, find_client};
use super::default_route::default_route;
use super::features::Annotated;
use super::settings::Settings;
use crate::nginx_lang::snippets::block::{Block, ErrorPage, Location, Scope};
use crate::shared::Context;

/// nginx's own limit, for the locations in which ingress-nginx sets none.
const DEFAULT_BODY_LIMIT: u64 = 1 << 20;
/// What the locations of one server inherit.
pub(crate) struct ServerScope<'a> {
    /// The scope without any snippet, and with all of them.
    pub(crate) plain: Scope,
    pub(crate) scope: Scope,
    has_server_snippet: bool,
    global_pages: Vec<ErrorRoute>,
    settings: &'a Settings,
}

/// The routes that were made for a host's paths so far, from which later ones borrow.
#[derive(Default)]
pub(crate) struct SharedRoutes {
    /// These are keyed by the route without snippets. A prefix is two rules with one route.
    routes: HashMap<*const Route, Arc<Route>>,
    /// These are keyed by Ingress and guards. Such paths have the same guards and response steps
    /// with snippets too.
    alike: HashMap<(*const Annotated, Option<*const Access>), Arc<Route>>,
}

impl<'a> ServerScope<'a> {
    /// `own` is the server snippet beside the ConfigMap's.
    pub(crate) fn new(own: Option<&Arc<Block>>, context: &Context, settings: &'a Settings) -> Self {
        let shared = &settings.snippets;
        let plain = scope_of_config_map(settings);
        let http =
            shared.http.as_ref().map_or_else(|| plain.clone(), |http| plain.and(&http.scope));
        let server = Block::join(own, shared.server.as_ref());
        let has_server_snippet = server.is_some();
        let scope = server.map_or_else(|| http.clone(), |server| server.scope.within(&http));
        let has_pages = !settings.values.config.custom_http_errors.0.is_empty();
        let global_pages =
            if has_pages { default_route(context, settings).errors } else { Vec::new() };
        Self { plain, scope, has_server_snippet, global_pages, settings }
    }

    pub(crate) fn base<'b>(
        &'b self,
        route: &'b Route,
        annotated: Option<&'b Annotated>,
    ) -> Base<'b> {
        // Those of a path have its CORS headers.
        let has_them = annotated.is_some_and(|annotated| !annotated.has_error_pages);
        let global_pages = if has_them { &route.errors } else { &self.global_pages };
        Base {
            route,
            annotated,
            inherited_action: None,
            global_pages,
            server: &self.scope,
            http: &self.settings.http,
            keeps_groups: self.has_server_snippet,
        }
    }

    /// A path's rule with its `own` snippet and the ConfigMap's. Rules that were made from the same
    /// `original` route share the result.
    pub(crate) fn path(
        &self,
        rule: Rule,
        annotated: &Annotated,
        own: Option<&Arc<Block>>,
        original: Option<&Arc<Route>>,
        made: &mut SharedRoutes,
    ) -> Node {
        let block = Block::join(own, self.settings.snippets.location.as_ref()).unwrap_or_default();
        let base = self.base(&rule.route, Some(annotated));
        let scope = base.scope_of_path(annotated, &block.scope);
        let make = || {
            let mut route = base.route(&block, &scope);
            let kind = (std::ptr::from_ref(annotated), rule.route.access.as_ref().map(Arc::as_ptr));
            if let Some(alike) = made.alike.get(&kind) {
                route.access.clone_from(&alike.access);
                route.response.clone_from(&alike.response);
            }
            let route = base.with_groups(route, &rule.path, &block);
            made.alike.insert(kind, route.clone());
            route
        };
        let route = match original {
            Some(original) => made.routes.entry(Arc::as_ptr(original)).or_insert_with(make).clone(),
            None => base.with_groups(base.route(&block, &scope), &rule.path, &block),
        };
        let nested = base.nested(&block, &scope);
        Node { nested, ..leaf(Rule { route, ..rule }) }
    }

    /// The same for the redirect that adds a path's final slash, which runs none of their script.
    pub(crate) fn slash_redirect(
        &self,
        rule: Rule,
        annotated: &Annotated,
        own: Option<&Arc<Block>>,
    ) -> Node {
        let block = Block::join(own, self.settings.snippets.location.as_ref()).unwrap_or_default();
        let base = self.base(&rule.route, Some(annotated));
        let scope = base.scope_of_path(annotated, &block.scope);
        let route = Route { steps: rule.route.steps.clone(), ..base.configured(&scope, false) };
        leaf(Rule { route: Arc::new(route), ..rule })
    }

    pub(crate) fn server_location(&self, location: &Location, owner: Option<&ObjectName>) -> Node {
        self.base(&blank(owner, ""), None).server_location(location)
    }
}

/// nginx would look for a file there, and find none.
pub(crate) fn blank(owner: Option<&ObjectName>, path: &str) -> Route {
    Route {
        origin: Origin {
            object: owner.cloned().map(ObjectRef::ingress),
            path: path.into(),
            ..Origin::default()
        },
        max_body: BodyLimit::new(DEFAULT_BODY_LIMIT, Provenance::Default("client_max_body_size")),
        ..Route::new(Action::Reply(Reply::error(StatusCode::NOT_FOUND, FailureReason::NoRoute)))
    }
}

/// The ConfigMap's keys, as the directives that ingress-nginx makes of them.
fn scope_of_config_map(settings: &Settings) -> Scope {
    let config = &settings.values.config;
    let trust = &settings.proxy.trust;
    let trusts = !trust.proxies.is_empty();
    Scope {
        addresses: settings.blocked_addresses().into_iter().collect(),
        firewall: settings.snippets.firewall_scope(),
        trusted_proxies: trust.proxies.clone(),
        address_header: if trusts { Some(trust.address_header.clone()) } else { None },
        is_address_recursive: Some(trusts),
        error_pages: vec![ErrorPage::Global],
        hidden_headers: config.hide_headers.0.iter().map(|name| name.as_str().into()).collect(),
        passed_headers: if config.allow_backend_server_header {
            vec!["Server".into()]
        } else {
            Vec::new()
        },
        redirects_are_absolute: Some(!settings.values.annotations.relative_redirects),
        header_buffers: Some(config.large_client_header_buffers),
        allows_underscores: Some(config.enable_underscores_in_headers),
        drops_invalid_headers: Some(config.ignore_invalid_headers),
        ..Scope::default()
    }
}
