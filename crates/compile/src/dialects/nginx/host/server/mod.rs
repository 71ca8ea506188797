//! Applies the snippets that reach one host.

mod offers;
mod precedence;
mod routes;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Access, Action, AddressRule, Condition, Diagnosis, ErrorRoute, HeadLimits, ObjectName,
    ObjectRef, Origin, PathMatch, Reason, Reply, Route, Rule, Step, Subject, Variable,
};

use self::offers::ServerSnippets;
use self::precedence::{Node, flatten};
use self::routes::{Base, find_client};
use super::catch_all;
use super::placed::{Placed, Role};
use crate::dialects::nginx::ingress::claims::Claims;
use crate::dialects::nginx::ingress::features::Annotated;
use crate::dialects::nginx::settings::Settings;
use crate::nginx_lang::snippets::block::{Block, ErrorPage, Location, Scope};
use crate::nginx_lang::snippets::script::script;
use crate::report::{Finding, Report};
use crate::shared::Context;

/// nginx's own limit, for the locations in which ingress-nginx sets none.
const DEFAULT_BODY_LIMIT: u64 = 1 << 20;
/// Every connection may hold this much for a head, whichever host it is for.
const MAX_HEAD: usize = 1 << 20;

pub(crate) struct Server<'a> {
    offers: ServerSnippets<'a>,
    /// The scope without any snippet, and with all of them.
    plain: Scope,
    scope: Scope,
    global_pages: Vec<ErrorRoute>,
    settings: &'a Settings,
}

/// The routes that were made for a host's paths so far, from which later ones borrow.
#[derive(Default)]
struct SharedRoutes {
    /// These are keyed by the route without snippets. A prefix is two rules with one route.
    routes: HashMap<*const Route, Arc<Route>>,
    /// These are keyed by Ingress and guards. Such paths have the same guards and response steps
    /// with snippets too.
    alike: HashMap<(*const Annotated, Option<*const Access>), Arc<Route>>,
}

impl<'a> Server<'a> {
    /// `None` if no snippet reaches the host. `owners` come oldest first.
    pub(crate) fn of(
        owners: &[&'a Arc<Claims>],
        context: &Context,
        settings: &'a Settings,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Self> {
        let shared = &settings.snippets;
        if !shared.shape_routes() && !owners.iter().any(|owner| owner.snippets.shape_routes()) {
            return None;
        }
        let offers = ServerSnippets::of(owners, context, diagnoses);
        let plain = scope_of_config_map(settings);
        let http =
            shared.http.as_ref().map_or_else(|| plain.clone(), |http| plain.and(&http.scope));
        let server = Block::join(offers.own.map(|(block, _)| block), shared.server.as_ref());
        let scope = server.map_or_else(|| http.clone(), |server| server.scope.within(&http));
        let has_pages = !settings.values.config.custom_http_errors.0.is_empty();
        let global_pages =
            if has_pages { catch_all::default_route(context, settings).errors } else { Vec::new() };
        Some(Self { offers, plain, scope, global_pages, settings })
    }

    pub(crate) fn snippet_in_force(&self) -> Option<&'a Arc<Block>> {
        self.offers.own.map(|(block, _)| block)
    }

    /// The host's steps that go before `app-root`, and those that go after it.
    pub(crate) fn steps(&self) -> (Vec<Step>, Vec<Step>) {
        let steps = |block: Option<&Arc<Block>>| {
            let statements = match block {
                Some(block) if !self.offers.refuses => &block.script[..],
                _ => &[],
            };
            script(statements, &self.scope, &self.settings.values.config.default_type, &mut |_| {
                None
            })
        };
        let own = find_client(&self.scope, &self.plain)
            .into_iter()
            .chain(steps(self.offers.own.map(|(block, _)| block)));
        (own.collect(), steps(self.settings.snippets.server.as_ref()))
    }

    pub(crate) fn outer_route(&self) -> Route {
        self.base(&self.blank(None, ""), None).configured(&self.scope, false)
    }

    pub(crate) fn head_limits(&self) -> Option<HeadLimits> {
        let limits = |scope: &Scope| {
            let buffers = scope.header_buffers.unwrap_or_default();
            let first = scope.first_header_buffer.unwrap_or_default();
            let size = buffers.size.saturating_mul(buffers.count).saturating_add(first);
            HeadLimits {
                max_line: buffers.size.max(first).min(MAX_HEAD),
                max_size: size.min(MAX_HEAD),
                names: scope.header_names(),
            }
        };
        Some(limits(&self.scope)).filter(|own| *own != limits(&self.plain))
    }

    pub(crate) fn named_routes(&self) -> BTreeMap<Box<str>, Route> {
        let named = self
            .blocks()
            .flat_map(|(block, owner)| block.named.iter().map(move |named| (named, owner)));
        let route = |((name, block), owner): (&(Box<str>, Block), _)| {
            let blank = self.blank(owner, &format!("@{name}"));
            (name.clone(), self.base(&blank, None).route(block, &block.scope.within(&self.scope)))
        };
        named.rev().map(route).collect()
    }

    /// Puts the snippets' locations among the host's own rules.
    pub(crate) fn rules(&self, placed: Vec<Placed>, diagnoses: &mut Vec<Diagnosis>) -> Vec<Rule> {
        const REFUSED: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
        if self.offers.refuses {
            return placed.into_iter().map(|placed| placed.refused(REFUSED)).collect();
        }
        let own = self.blocks().flat_map(|(block, owner)| {
            block.locations.iter().map(move |location| (location, owner))
        });
        let of_others = Vec::from_iter(self.offers.others.iter().flat_map(|&(block, owner)| {
            let guarding = block.locations.iter().filter(|location| location.guards);
            guarding.map(move |location| (location, Some(owner)))
        }));
        // In nginx such locations are not there, and so hide no challenge.
        let puts_challenges_first =
            !of_others.is_empty() || own.clone().any(|(location, _)| location.block.refuses);
        let locations = Vec::from_iter(own.chain(of_others));
        let taken: BTreeSet<_> =
            locations.iter().filter_map(|(location, _)| static_key(&location.path)).collect();
        let (challenges, placed): (Vec<_>, Vec<_>) =
            placed.into_iter().partition(|placed| puts_challenges_first && placed.is_challenge());
        let placed = placed.into_iter().filter(|placed| !is_displaced(placed, &taken, diagnoses));

        let mut made = SharedRoutes::default();
        let mut path = |placed: Placed| match placed.role {
            Role::Path(path) if self.offers.skips_guard_of(path.owner) => {
                leaf(placed.refused(REFUSED))
            }
            _ => self.path(placed, &mut made),
        };
        let location = |(location, owner): (&Location, _)| {
            self.location(location, self.base(&self.blank(owner, ""), None), &self.scope)
        };
        // The patterns of the ConfigMap's snippet are the last to be tried.
        let (first, last): (Vec<_>, Vec<_>) =
            locations.iter().copied().partition(|(_, owner)| owner.is_some());
        let mut nodes = Vec::from_iter(challenges.into_iter().map(&mut path));
        nodes.extend(first.into_iter().map(location));
        nodes.extend(placed.map(&mut path));
        nodes.extend(last.into_iter().map(location));
        flatten(nodes)
    }

    /// The server snippets, each with its Ingress if it has one.
    fn blocks(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&'a Arc<Block>, Option<&'a ObjectName>)> + Clone + use<'a>
    {
        let own = self.offers.own.map(|(block, owner)| (block, Some(owner)));
        own.into_iter().chain(self.settings.snippets.server.as_ref().map(|block| (block, None)))
    }

    fn base<'b>(&'b self, route: &'b Route, annotated: Option<&'b Annotated>) -> Base<'b> {
        // Those of a path have its CORS headers.
        let has_them = annotated.is_some_and(|annotated| !annotated.has_error_pages);
        let global_pages = if has_them { &route.errors } else { &self.global_pages };
        Base { route, annotated, global_pages, server: &self.scope, settings: self.settings }
    }

    /// nginx would look for a file there, and find none.
    fn blank(&self, owner: Option<&ObjectName>, path: &str) -> Route {
        Route {
            origin: Origin {
                object: owner.cloned().map(ObjectRef::ingress),
                path: path.into(),
                ..Origin::default()
            },
            max_body: Some(DEFAULT_BODY_LIMIT),
            ..Route::new(Action::Reply(Reply::page(StatusCode::NOT_FOUND)))
        }
    }

    fn path(&self, Placed { rule, role }: Placed, made: &mut SharedRoutes) -> Node {
        let defaults = Annotated::default();
        let (annotated, own) = match role {
            Role::Path(path) | Role::Slash(path) if !path.owner.refuses => {
                (&path.owner.annotated, path.owner.snippets.location.as_ref())
            }
            Role::Default => (&defaults, None),
            _ => return leaf(rule),
        };
        let block = Block::join(own, self.settings.snippets.location.as_ref()).unwrap_or_default();
        let base = self.base(&rule.route, Some(annotated));
        let scope = base.scope_of_path(annotated, &block.scope);
        if let Role::Slash(_) = role {
            let route = Route { steps: rule.route.steps.clone(), ..base.configured(&scope, false) };
            return leaf(Rule { route: Arc::new(route), ..rule });
        }
        let make = || {
            let mut route = base.route(&block, &scope);
            let kind = (std::ptr::from_ref(annotated), rule.route.access.as_ref().map(Arc::as_ptr));
            if let Some(alike) = made.alike.get(&kind) {
                route.access.clone_from(&alike.access);
                route.response.clone_from(&alike.response);
            }
            let route = self.with_groups(route, &rule.path, &block);
            made.alike.insert(kind, route.clone());
            route
        };
        let route = match role {
            // The claim keeps this route alive, so no other can come to have its address.
            Role::Path(path) => {
                made.routes.entry(Arc::as_ptr(&path.claim.route)).or_insert_with(make).clone()
            }
            _ => self.with_groups(base.route(&block, &scope), &rule.path, &block),
        };

        // A nested location inherits the guards, but neither the steps nor the backend.
        let Route { origin, action, .. } =
            self.blank(rule.route.origin.object.as_ref().map(|object| &object.name), "");
        let inner = Route { origin, action, steps: Vec::new(), ..Route::clone(&rule.route) };
        let nested = block
            .locations
            .iter()
            .map(|location| self.location(location, Base { route: &inner, ..base }, &scope));
        Node { nested: nested.collect(), ..leaf(Rule { route, ..rule }) }
    }

    fn location(
        &self,
        Location { path, shuts_out_patterns, block, .. }: &Location,
        base: Base,
        outer: &Scope,
    ) -> Node {
        let scope = block.scope.within(outer);
        let mut route = base.route(block, &scope);
        route.origin.path =
            static_key(path).map_or_else(|| "~".into(), |(_, text)| text.to_owned());
        let locations = if block.refuses { &[][..] } else { &block.locations };
        let nested = locations.iter().map(|inner| self.location(inner, base, &scope));
        let rule = Rule {
            path: path.clone(),
            condition: None,
            route: self.with_groups(route, path, block),
        };
        Node { rule, shuts_out_patterns: *shuts_out_patterns, nested: nested.collect() }
    }

    /// Lets snippets read the groups of the location's pattern, at the cost of a second match.
    fn with_groups(&self, mut route: Route, path: &PathMatch, block: &Block) -> Arc<Route> {
        let may_be_read =
            !block.script.is_empty() || !block.scope.is_empty() || self.blocks().next().is_some();
        if may_be_read && let PathMatch::Pattern(pattern) = path {
            route.steps.insert(
                0,
                Step::When(Condition::Matches(Variable::Path.into(), pattern.clone()), Vec::new()),
            );
        }
        Arc::new(route)
    }
}

fn leaf(rule: Rule) -> Node {
    Node { rule, shuts_out_patterns: false, nested: Vec::new() }
}

/// Whether it is exact, and its text.
fn static_key(path: &PathMatch) -> Option<(bool, &str)> {
    match path {
        PathMatch::Exact(text) => Some((true, text)),
        PathMatch::Prefix(text) => Some((false, text)),
        PathMatch::Pattern(_) => None,
    }
}

/// nginx would not load a location that is there twice. Here the snippet's stays, as it may guard.
fn is_displaced(
    Placed { rule, role }: &Placed,
    taken: &BTreeSet<(bool, &str)>,
    diagnoses: &mut Vec<Diagnosis>,
) -> bool {
    let Some(key @ (_, text)) = static_key(&rule.path) else { return false };
    match role {
        Role::Slash(_) => taken.contains(&key) || taken.contains(&(false, text)),
        Role::Path(path) if path.is_written() && taken.contains(&key) => {
            let problem =
                format!("a server snippet has a location for {text:?} too, and takes its requests");
            let finding = Finding::new(
                Reason::RouteConflict,
                problem,
                "Move that location's directives to configuration-snippet",
            );
            Report::new(Subject::ingress(path.owner.name().clone()), diagnoses)
                .add(path.claim.place.field(), finding);
            true
        }
        _ => taken.contains(&key),
    }
}

/// The ConfigMap's keys, as the directives that ingress-nginx makes of them.
fn scope_of_config_map(settings: &Settings) -> Scope {
    let config = &settings.values.config;
    let trust = &settings.proxy.trust;
    let trusts = !trust.proxies.is_empty();
    Scope {
        addresses: config.block_cidrs.0.iter().copied().map(AddressRule::Deny).collect(),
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
