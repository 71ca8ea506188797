//! From a server's locations to rules in nginx's order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Condition, Encryption, FieldPath, ObjectRef, PathMatch, Profile, Provenance, Reason,
    Reply, ResponseStep, Route, Rule, SetHeader, Step, Subject, Variable, template,
};

use super::assemble::Surroundings;
use super::{Level, Location, LocationPath, Purpose};
use crate::dialects::f5::builder::Builder;
use crate::nginx_lang::snippets::block::{Block, Scope};
use crate::nginx_lang::snippets::directives::for_each_forward;
use crate::nginx_lang::snippets::size::ROUTE_BYTES;
use crate::nginx_routes::acme;
use crate::nginx_routes::headers::overridden;
use crate::nginx_routes::route::answering;
use crate::nginx_routes::server::{Node, flatten, leaf, slash_redirect};
use crate::report::Finding;

const ITEM_BYTES: usize = 128;
const ADDRESS_BYTES: usize = 40;

impl Builder<'_> {
    /// Each location gets a copy of what it inherits, which is paid for before any is made.
    pub(super) fn charge_for_locations(&mut self, scope: &Scope, snippet: &Block, level: &Level) {
        let of_server = ROUTE_BYTES
            + bytes_of(scope, level)
            + snippet.size.inherited
            + snippet.size.for_each_pattern;
        let locations = std::mem::take(&mut self.locations);
        for Location { path, level, .. } in &locations {
            let size = level.snippet.as_ref().map(|it| it.size).unwrap_or_default();
            let each = of_server + bytes_of(&level.scope, level);
            let bytes = each.saturating_mul(1 + size.routes).saturating_add(size.each);
            let owner = std::mem::replace(&mut self.owner.object, path.object.clone());
            self.spend(&path.field, bytes, "Give it fewer paths, or shorter snippets and lists");
            self.owner.object = owner;
        }
        self.locations = locations;
    }

    /// `blank` is the route of the requests that no location takes.
    pub(super) fn rules(&mut self, around: &Surroundings, blank: &Route) -> Vec<Rule> {
        let of_snippet = if around.refusal.is_some() { &[][..] } else { &around.snippet.locations };
        let taken = BTreeSet::from_iter(of_snippet.iter().map(|it| key_of(&it.path)));
        let locations = std::mem::take(&mut self.locations);
        let winners = self.winners(&locations, &taken);
        let mut first = std::mem::take(&mut self.own_rules);
        if around.refusal.is_some() {
            first.clear();
        }
        let guarded = |mut node: Node| {
            Arc::make_mut(&mut node.rule.route)
                .errors
                .splice(..0, around.level.pages_within(&Level::default()));
            node
        };
        let base = around.base(blank);
        let mut nodes =
            Vec::from_iter(of_snippet.iter().map(|it| guarded(base.server_location(it))));
        for location in winners {
            let refusal = self.refusal_of(location, around);
            let Location { path, condition, route, .. } = location;
            let rule = |route| Rule {
                path: path.matcher.clone(),
                condition: condition.clone(),
                route: Arc::new(route),
            };
            if path.purpose == Purpose::Challenge
                || (refusal.is_some() && acme::is_challenge_path(&path.text))
            {
                let route = Route {
                    steps: Vec::new(),
                    open_over_plain_http: Some(acme::is_challenge()),
                    ..route.clone()
                };
                first.push(rule(acme::only_for_challenges(route, StatusCode::SERVICE_UNAVAILABLE)));
            } else if let Some(status) = refusal {
                let node = leaf(rule(answering(route.clone(), status)));
                nodes.push(Node { shuts_out_patterns: path.shuts_out_patterns, ..node });
            } else {
                nodes.push(self.node(location, around));
            }
        }
        let rest = match around.refusal {
            Some(status) => answering(blank.clone(), status),
            None => base.configured(&around.scope, false),
        };
        let rest = leaf(Rule {
            path: PathMatch::Prefix(String::new()),
            condition: None,
            route: Arc::new(rest),
        });
        nodes.push(if around.refusal.is_some() { rest } else { guarded(rest) });
        first.extend(flatten(nodes));
        first
    }

    fn refusal_of(&self, location: &Location, around: &Surroundings) -> Option<StatusCode> {
        if self.rejected.contains(&location.path.object) {
            Some(StatusCode::SERVICE_UNAVAILABLE)
        } else if location.level.is_broken {
            Some(StatusCode::INTERNAL_SERVER_ERROR)
        } else {
            around.refusal
        }
    }

    /// Of those with one path, the first that works keeps it. One of a snippet's may guard, and so stays.
    fn winners<'l>(
        &mut self,
        locations: &'l [Location],
        of_snippet: &BTreeSet<(u8, &str)>,
    ) -> Vec<&'l Location> {
        let mut by_merit = Vec::from_iter(locations.iter().map(|location| &location.path));
        by_merit.sort_by_key(|path| (path.purpose, self.rejected.contains(&path.object)));
        let mut holders = BTreeMap::new();
        for path in by_merit {
            let key = key_of(&path.matcher);
            let holder: &LocationPath = holders.entry(key).or_insert(path);
            let taker = if of_snippet.contains(&key) {
                "a location of the server's snippet".into()
            } else if place_of(holder) != place_of(path) {
                format!("{} of {}", holder.field, holder.object)
            } else {
                continue;
            };
            if path.purpose == Purpose::Written {
                let problem =
                    format!("{taker} has the path {:?} too, and takes its requests", path.text);
                let finding = Finding::new(
                    Reason::RouteConflict,
                    problem,
                    "Remove one of the two, or change its path",
                );
                self.diagnoses
                    .push(finding.about(&Subject::Object(path.object.clone()), &path.field));
            }
        }
        let is_winner = |location: &&Location| {
            let key = key_of(&location.path.matcher);
            !of_snippet.contains(&key)
                && holders.get(&key).map(|it| place_of(it)) == Some(place_of(&location.path))
        };
        locations.iter().filter(is_winner).collect()
    }

    fn node(
        &self,
        Location { path, condition, route, level, own }: &Location,
        around: &Surroundings,
    ) -> Node {
        let no_snippet = Block::default();
        let snippet = level
            .snippet
            .as_deref()
            .or(self.settings.location_snippet.as_deref())
            .unwrap_or(&no_snippet);
        let mut route = Route { access: level.access_within(around.level), ..route.clone() };
        let is_passed = matches!(route.action, Action::Forward(_));

        let mut outer = around.scope.clone();
        if is_passed {
            // F5's templates have directives of these kinds in every such location.
            outer.proxy_headers.clear();
            outer.grpc_headers.clear();
            outer.passes_upgrade = None;
            outer.changes.retain(|change| !change.is_set_for_paths);
        }
        let mut own = own.as_deref().cloned().unwrap_or_default();
        if let Some(cors) = level.cors.as_ref().or(around.level.cors.as_ref()).filter(|_| is_passed)
        {
            own.added_headers.extend_from_slice(cors);
            let is_preflight = Condition::equals(Variable::Method, "OPTIONS");
            let media_type = ResponseStep::Add(SetHeader::new("Content-Type", "text/plain"));
            own.added_headers.push(ResponseStep::When(is_preflight.clone(), vec![media_type]));
            let step =
                Step::When(is_preflight, vec![Step::Reply(Reply::fixed(StatusCode::NO_CONTENT))]);
            route.steps.insert(0, step.by(Provenance::Other("its Policy for CORS")));
        }
        let inheritance = level.inheritance.unwrap_or(around.inheritance);
        let scope = level.scope_within(Some(&own), &snippet.scope, &outer, inheritance);
        if is_passed && scope.passes_upgrade != Some(true) {
            route.last_steps.push(Step::SetHeader(SetHeader::remove("Upgrade")));
        }
        let backend_tls = level.backend_tls.as_ref().or(around.level.backend_tls.as_ref());
        let sign_in = level.sign_in.as_ref().or(around.level.sign_in.as_ref());
        for_each_forward(&mut route.action, &|forward| {
            if forward.encryption == Encryption::Tls && forward.tls.is_none() {
                forward.tls = backend_tls.cloned();
            }
            if let Some((oidc, _)) = sign_in {
                forward.headers =
                    overridden(&forward.headers, identity_headers(oidc.passes_access_token()));
            }
        });

        let base = around.base(&route);
        let mut built = base.route(snippet, &scope);
        built.errors.splice(..0, level.pages_within(around.level));
        let by = Provenance::field_of(path.object.clone(), path.field.clone());
        let is_whole = is_passed && !path.has_choices;
        Node {
            slash_redirect: slash_redirect(&path.matcher, &built, &scope, &by).filter(|_| is_whole),
            nested: base.nested(snippet, &scope),
            shuts_out_patterns: path.shuts_out_patterns,
            rule: Rule {
                path: path.matcher.clone(),
                condition: condition.clone(),
                route: base.with_groups(built, &path.matcher, snippet),
            },
        }
    }
}

/// F5's names for what sign-in has found.
fn identity_headers(has_access_token: bool) -> Vec<SetHeader> {
    let found = |name: &str| Variable::Header(format!("{}{name}", Profile::PREFIX).into());
    let mut headers = vec![SetHeader::new("username", found("User"))];
    if has_access_token {
        headers.push(SetHeader::new("Authorization", template!["Bearer ", found("Access-Token")]));
    }
    headers
}

fn key_of(path: &PathMatch) -> (u8, &str) {
    match path {
        PathMatch::Exact(text) => (0, text),
        PathMatch::Prefix(text) => (1, text),
        PathMatch::Pattern(pattern) => (2, pattern.source()),
    }
}

fn place_of(path: &LocationPath) -> (&ObjectRef, &FieldPath) {
    (&path.object, &path.field)
}

fn bytes_of(scope: &Scope, level: &Level) -> usize {
    let addresses: usize = scope.addresses.iter().map(|list| list.rules.len()).sum();
    let items = scope.added_headers.len()
        + scope.hidden_headers.len()
        + scope.passed_headers.len()
        + scope.error_pages.len()
        + scope.rate_limits.len()
        + level.cors.as_ref().map_or(0, |steps| steps.len());
    addresses * ADDRESS_BYTES + items * ITEM_BYTES
}
