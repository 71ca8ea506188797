//! The paths that a VirtualServer hands to VirtualServerRoutes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use narthex_model::{FieldPath, ObjectRef, Reason, field};
use serde::Deserialize;

use super::Delegate;
use super::routes::{Routing, modifier_of};
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::server::Level;
use crate::objects::f5::{Route, ServerSpec};
use crate::report::Finding;
use crate::shared::selects;

impl Builder<'_> {
    /// Adds those that it takes to `used`.
    pub(super) fn delegate(
        &mut self,
        route: &Route,
        field: &FieldPath,
        delegates: &[Delegate],
        routing: &Routing,
        used: &mut Vec<ObjectRef>,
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
        let level = self.route_level(route, field, None);
        for (claim, found) in chosen {
            if !used.contains(&claim.object) {
                used.push(claim.object.clone());
                self.within(claim, |builder| {
                    builder.subroutes(&found.spec, &route.path, &level, routing)
                });
            }
        }
    }

    fn subroutes(&mut self, spec: &ServerSpec, given: &str, parent: &Level, outer: &Routing) {
        self.declarations
            .learn("", spec.subroutes.iter().map(|route| route.location_snippets.as_str()));
        let routing = Routing {
            upstreams: self.upstreams_of(spec, outer.has_tls),
            scheme: outer.scheme.clone(),
            ..*outer
        };
        for (index, route) in spec.subroutes.iter().enumerate() {
            let field = field!(spec.subroutes[index]);
            if lies_within(&route.path, given) {
                self.add_route(route, &field, Some(parent), &routing);
            } else {
                let problem = format!("its VirtualServer has handed it only {given:.80?}");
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
