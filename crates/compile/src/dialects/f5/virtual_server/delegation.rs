//! The paths that a VirtualServer hands to VirtualServerRoutes.

use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use narthex_model::{FieldPath, Reason, field};
use serde::Deserialize;

use super::Delegate;
use super::routes::{Routing, modifier_of};
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::server::Level;
use crate::objects::f5::Route;
use crate::report::Finding;
use crate::shared::selects;

/// A VirtualServerRoute, and each path that it has been handed, with the level of that route.
pub(super) struct Handover<'a> {
    pub(super) delegate: Delegate<'a>,
    paths: Vec<(String, Rc<Level>)>,
}

impl Builder<'_> {
    /// Notes the route's path for each of `delegates` that it names.
    pub(super) fn delegate<'a>(
        &mut self,
        route: &Route,
        field: &FieldPath,
        delegates: &[Delegate<'a>],
        handovers: &mut Vec<Handover<'a>>,
    ) {
        if route.action.is_some() || !route.splits.is_empty() || !route.matches.is_empty() {
            return self.invalid(
                field,
                "it hands its path on, and has an action too",
                "Remove one of the two",
            );
        }
        let selector =
            match route.route_selector.as_ref().map(LabelSelector::deserialize).transpose() {
                Ok(selector) => selector,
                Err(why) => {
                    return self.invalid(
                        &field.child("routeSelector"),
                        why.to_string(),
                        "Write a selector of labels",
                    );
                }
            };
        let named = self.name().resolve(&route.route);
        let chosen = Vec::from_iter(delegates.iter().filter(|(claim, found)| match &selector {
            Some(selector) => selects(selector, &found.labels),
            None => claim.object.name == named,
        }));
        if chosen.is_empty() {
            let (key, which) = if selector.is_some() {
                ("routeSelector", "with these labels".into())
            } else {
                ("route", named.to_string())
            };
            let problem = format!(
                "no VirtualServerRoute {which} has this host and class, so the path is not served"
            );
            self.warn(
                &field.child(key),
                Finding::new(Reason::RouteNotAttached, problem, "Create it, or mend its spec.host"),
            );
        }
        let level = Rc::new(self.route_level(route, field, None));
        for &delegate in chosen {
            let path = (route.path.clone(), level.clone());
            match handovers.iter_mut().find(|it| it.delegate.0 == delegate.0) {
                Some(handover) => handover.paths.push(path),
                None => handovers.push(Handover { delegate, paths: vec![path] }),
            }
        }
    }

    pub(super) fn subroutes(&mut self, Handover { delegate, paths }: &Handover, outer: &Routing) {
        let spec = &delegate.1.spec;
        self.declarations
            .learn("", spec.subroutes.iter().map(|route| route.location_snippets.as_str()));
        let routing = Routing {
            upstreams: self.upstreams_of(spec, outer.has_tls),
            scheme: outer.scheme.clone(),
            ..*outer
        };
        for (index, route) in spec.subroutes.iter().enumerate() {
            let field = field!(spec.subroutes[index]);
            // The narrowest has the policies that were meant for it.
            let within = paths.iter().filter(|(given, _)| lies_within(&route.path, given));
            if let Some((_, parent)) = within.max_by_key(|(given, _)| given.len()) {
                self.add_route(route, &field, Some(parent), &routing);
            } else {
                let given =
                    Vec::from_iter(paths.iter().map(|(given, _)| given.as_str())).join(", ");
                let problem = format!("its VirtualServer has handed it only {given:.80}");
                self.invalid(&field.child("path"), problem, "Keep the path within that");
            }
        }
    }
}

fn lies_within(path: &str, given: &str) -> bool {
    match (modifier_of(path), modifier_of(given)) {
        ((own, path), (modifier @ ("" | "^~"), prefix)) => {
            own == modifier && path.starts_with(prefix)
        }
        (own, given) => own == given,
    }
}
