//! The locations of one route.

use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::{Case, Condition, FieldPath, PathMatch, Template};

use super::upstreams::Named;
use crate::dialects::f5::builder::{Builder, unescaped};
use crate::dialects::f5::keys::NO_APP_PROTECT;
use crate::dialects::f5::server::{Level, Location, LocationPath};
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_lang::snippets::size::ROUTE_BYTES;
use crate::nginx_routes::server::blank;
use crate::objects::f5::{self, Route, Split};

/// What the routes of one object have in common.
pub(super) struct Routing {
    pub(super) upstreams: BTreeMap<String, Named>,
    /// What pods are told that the client has used.
    pub(super) scheme: Template,
    pub(super) has_tls: bool,
}

/// An action, the requests that take it, and where it is written.
type Choice<'a> = (Vec<Condition>, &'a f5::Action, FieldPath);

impl Builder<'_> {
    /// A subroute comes with the level of the route that has handed it its path.
    pub(super) fn add_route(
        &mut self,
        route: &Route,
        field: &FieldPath,
        parent: Option<&Level>,
        routing: &Routing,
    ) {
        let has_choices = !route.matches.is_empty() || !route.splits.is_empty();
        let path = LocationPath { has_choices, ..self.route_path(&route.path, field) };
        let level = Rc::new(self.route_level(route, field, parent));
        let mut choices = Vec::new();
        for (index, case) in route.matches.iter().enumerate() {
            let field = field.child("matches").index(index);
            let conditions = self.conditions(&case.conditions, &field.child("conditions"));
            choices.extend(self.choices(&conditions, case.action.as_ref(), &case.splits, &field));
        }
        choices.extend(self.choices(&[], route.action.as_ref(), &route.splits, field));

        let first = self.locations.len();
        for (conditions, action, field) in choices {
            if self.spend(&field, ROUTE_BYTES, "Give it fewer routes")
                && let Some((route, own)) = self.action(action, &path, &field, &level, routing)
            {
                let condition =
                    if conditions.is_empty() { None } else { Some(Condition::All(conditions)) };
                self.locations.push(Location {
                    path: path.clone(),
                    condition,
                    route,
                    level: level.clone(),
                    own: Some(Box::new(own)),
                });
            }
        }
        // Its requests must not fall through to a wider route.
        if self.is_rejected() {
            self.locations.truncate(first);
            let route = self.route(blank(None, "").action, &path, field);
            self.locations.push(Location { path, condition: None, route, level, own: None });
        }
    }

    pub(super) fn route_level(
        &mut self,
        route: &Route,
        field: &FieldPath,
        parent: Option<&Level>,
    ) -> Level {
        if !route.dos.is_empty() {
            self.unenforceable(&field.child("dos"), "dos", NO_APP_PROTECT);
        }
        let mut level = match parent {
            Some(parent) if route.policies.is_empty() => parent.clone(),
            _ => self.with_policies(
                &self.named_policies(&route.policies, &field.child("policies")),
                None,
            ),
        };
        level.scope.error_pages = match parent {
            Some(parent) if route.error_pages.is_empty() => parent.scope.error_pages.clone(),
            _ => self.route_error_pages(&route.error_pages, &field.child("errorPages")),
        };
        let key = "location-snippets";
        let snippet =
            self.snippet(&field.child(key), key, &route.location_snippets, Place::Location);
        level.snippet = snippet.or_else(|| parent?.snippet.clone());
        let inheritance = self.value(&field.child("add-header-inherit"), &route.add_header_inherit);
        level.inheritance = inheritance.or_else(|| parent?.inheritance);
        level
    }

    fn route_path(&mut self, text: &str, field: &FieldPath) -> LocationPath {
        let own_field = field.child("path");
        let (modifier, rest) = modifier_of(text);
        let matcher = match modifier {
            "~" => {
                self.pattern(&own_field, &unescaped(rest), Case::Sensitive).map(PathMatch::Pattern)
            }
            "~*" => self
                .pattern(&own_field, &unescaped(rest), Case::Insensitive)
                .map(PathMatch::Pattern),
            _ if !rest.starts_with('/') => {
                self.invalid(
                    &own_field,
                    format!("{text:.80?} is no path"),
                    "Begin it with /, =, ^~, ~ or ~*",
                );
                Some(PathMatch::Exact(rest.into()))
            }
            "=" => Some(PathMatch::Exact(rest.into())),
            _ => Some(PathMatch::Prefix(rest.into())),
        };
        LocationPath { shuts_out_patterns: modifier == "^~", ..self.path(matcher, text, field) }
    }

    /// Each split takes its part of what the earlier ones have left.
    fn choices<'s>(
        &mut self,
        conditions: &[Condition],
        action: Option<&'s f5::Action>,
        splits: &'s [Split],
        field: &FieldPath,
    ) -> Vec<Choice<'s>> {
        let weights = Vec::from_iter(
            splits.iter().map(|split| u32::try_from(split.weight).unwrap_or(u32::MAX)),
        );
        match action {
            Some(action) if splits.is_empty() => {
                return vec![(conditions.into(), action, field.child("action"))];
            }
            None if weights.iter().copied().map(u64::from).sum::<u64>() == 100 => {}
            None if !splits.is_empty() => {
                self.invalid(
                    &field.child("splits"),
                    "the weights do not add up to 100",
                    "Change them so that they do",
                );
                return Vec::new();
            }
            _ => {
                self.invalid(
                    field,
                    "it has both an action and splits, or neither",
                    "Give it one of them",
                );
                return Vec::new();
            }
        }
        let mut total = 100;
        let mut choices = Vec::new();
        for (index, (split, weight)) in
            splits.iter().zip(weights).enumerate().filter(|(_, (_, weight))| *weight > 0)
        {
            let mut conditions = conditions.to_vec();
            if weight < total {
                conditions.push(Condition::Chance { weight, total });
            }
            total -= weight;
            choices.push((
                conditions,
                &split.action,
                field.child("splits").index(index).child("action"),
            ));
        }
        choices
    }
}

/// nginx's modifier of a location, and the rest.
pub(super) fn modifier_of(path: &str) -> (&str, &str) {
    let modifier = ["~*", "~", "^~", "="]
        .into_iter()
        .find(|start| path.starts_with(start))
        .unwrap_or_default();
    (modifier, path[modifier.len()..].trim_start())
}
