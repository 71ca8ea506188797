//! The locations that snippets declare, and the redirect that nginx adds to some.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Condition, Encoding, Origin, PathMatch, PathRank, Provenance, Rank, Reply, Route, Rule, Step,
    Variable, template,
};

use super::{Base, Node, blank, passes, static_key};
use crate::nginx_lang::snippets::block::{Block, Location, Scope};
use crate::nginx_lang::snippets::script::redirect_base_of;

impl Base<'_> {
    /// A location of a server snippet.
    pub(crate) fn server_location(&self, location: &Location) -> Node {
        let rank = Rank { path: rank_of(&location.path), spans_hosts: true, ..Rank::default() };
        let route = Route { rank, ..self.route.clone() };
        Base { route: &route, ..*self }.location(location, self.server)
    }

    /// The locations in a path's snippet. They inherit its guards, but neither its steps nor its backend.
    pub(crate) fn nested(&self, block: &Block, scope: &Scope) -> Vec<Node> {
        if block.locations.is_empty() {
            return Vec::new();
        }
        let Route { origin, action, .. } = blank(None, "");
        let origin = Origin { object: self.route.origin.object.clone(), ..origin };
        let inner = Route { origin, action, steps: Vec::new(), ..self.route.clone() };
        let within = Base { route: &inner, inherited_action: Some(&self.route.action), ..*self };
        block.locations.iter().map(|location| within.location(location, scope)).collect()
    }

    /// Lets snippets read the groups of the location's pattern, at the cost of a second match.
    pub(crate) fn with_groups(
        &self,
        mut route: Route,
        path: &PathMatch,
        block: &Block,
    ) -> Arc<Route> {
        let may_be_read = !block.script.is_empty() || !block.scope.is_empty() || self.keeps_groups;
        if may_be_read && let PathMatch::Pattern(pattern) = path {
            let matches = Condition::Matches(Variable::Path.into(), pattern.clone());
            route.steps.insert(0, Step::When(matches, Vec::new()));
        }
        Arc::new(route)
    }

    fn location(
        &self,
        Location { path, shuts_out_patterns, block, .. }: &Location,
        outer: &Scope,
    ) -> Node {
        let scope = block.scope.of_location(outer);
        let hidden =
            self.inherited_action.and_then(|it| passes::with_headers_hidden(it, &block.scope));
        let base = Base { inherited_action: hidden.as_ref().or(self.inherited_action), ..*self };
        let mut route = base.route(block, &scope);
        route.origin.path =
            static_key(path).map_or_else(|| "~".into(), |(_, text)| text.to_owned());
        let locations = if block.refuses { &[][..] } else { &block.locations };
        let nested = locations.iter().map(|inner| base.location(inner, &scope));
        let pass = scope.pass.as_ref().filter(|_| !block.refuses);
        let slash_redirect =
            pass.and_then(|own| slash_redirect(path, &route, &scope, &own.pass.by));
        let route = base.with_groups(route, path, block);
        Node {
            rule: Rule { path: path.clone(), condition: None, route },
            shuts_out_patterns: *shuts_out_patterns,
            slash_redirect,
            nested: nested.collect(),
        }
    }
}

pub(crate) fn rank_of(location: &PathMatch) -> PathRank {
    match location {
        PathMatch::Exact(_) => PathRank::Exact,
        PathMatch::Prefix(prefix) => PathRank::of_prefix(prefix),
        PathMatch::Pattern(_) => PathRank::Overriding,
    }
}

/// nginx answers `/docs` with a redirect if the location `/docs/` passes its requests on.
pub(crate) fn slash_redirect(
    path: &PathMatch,
    route: &Route,
    scope: &Scope,
    by: &Provenance,
) -> Option<Rule> {
    use Variable::{Encoded, Path, Query, QueryMark};
    let bare = static_key(path)?.1.strip_suffix('/').filter(|bare| !bare.is_empty())?;
    if scope.internal.is_some() {
        return None;
    }
    let target = template![Encoded(Encoding::Path, Box::new(Path)), "/", QueryMark, Query];
    let reply =
        Reply::redirect(StatusCode::MOVED_PERMANENTLY, redirect_base_of(scope).then(target));
    let steps = vec![Step::Reply(reply).by(by.clone())];
    let route = Arc::new(Route { steps, ..route.clone() });
    Some(Rule { path: PathMatch::Exact(bare.into()), condition: None, route })
}
