//! One route of any kind: the listeners that it attaches to, and what it gives each.

mod action;
mod attach;
mod cors;
mod extensions;
mod filters;
mod limits;
mod matches;
mod rule;
mod services;
mod streams;
mod timing;

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{
    Certificate, Diagnosis, FieldPath, ObjectKind, ObjectName, ObjectRef, Origin, Reason, field,
};

pub(super) use self::attach::{hostnames_meet, parent_input};
pub(super) use self::matches::Entry;
pub(super) use self::streams::StreamShare;
use super::backend::BackendUse;
use super::defaults::{AllDefaults, Defaults};
use super::fault::Fault;
use super::parent::{Listener, ListenerId, Parent, Protocol};
use super::route_settings::RuleSettings;
use crate::incremental::Input;
use crate::nginx_routes::features::SignIn;
use crate::objects::gateway::{RouteSpec, RuleSpec};
use crate::report::Finding;
use crate::shared::{Context, is_watched};
use crate::status::{Condition, ParentRef};

/// A route that names at least one of narthex's parents.
pub(super) struct Route {
    pub(super) generation: i64,
    pub(super) fingerprint: Input,
    /// As its author wrote them.
    pub(super) hostnames: Arc<[String]>,
    pub(super) parents: Vec<ParentOutcome>,
    pub(super) attachments: Vec<(ListenerId, Arc<Attachment>)>,
    pub(super) backends: Vec<BackendUse>,
    /// Pairs of a Service that it leads to and a Gateway that it is attached to.
    pub(super) services: Vec<(ObjectName, ObjectName)>,
}

/// How a route has fared with one of its `parentRefs`.
pub(super) struct ParentOutcome {
    pub(super) parent: ParentRef,
    pub(super) listeners: Vec<ListenerId>,
    /// The first is `Accepted`.
    pub(super) conditions: Vec<Condition>,
}

/// A route on one listener.
pub(super) struct Attachment {
    pub(super) route: ObjectRef,
    pub(super) created: i64,
    /// One that is not accepted may still have rules that refuse.
    pub(super) is_accepted: bool,
    /// Those of its own that the listener has names in common with. The empty one is every name.
    pub(super) hostnames: Vec<Arc<str>>,
    pub(super) content: Arc<Content>,
}

/// What a route gives a listener. Its kind decides which list it fills.
#[derive(Default)]
pub(super) struct Content {
    pub(super) entries: Vec<Entry>,
    /// Each with a route that it guards.
    pub(super) sign_ins: Vec<(SignIn, Arc<narthex_model::Route>)>,
    pub(super) shares: Vec<StreamShare>,
}

/// All that a route's rules depend on in a listener. Listeners that agree on it share the rules.
#[derive(PartialEq)]
struct Variant {
    is_shared: bool,
    identity: Option<Arc<Certificate>>,
    protocol: Option<Protocol>,
    port: u16,
}

/// A route, while one variant of it is compiled.
struct RouteCompiler<'a> {
    route: &'a ObjectRef,
    created: i64,
    fingerprint: Input,
    variant: &'a Variant,
    defaults: &'a Defaults,
    context: &'a Context<'a>,
    /// How many bytes all its variants take so far.
    spent: &'a mut usize,
    /// What its rules' RouteSettings have given, by their names.
    known_settings: BTreeMap<Vec<String>, Arc<RuleSettings>>,
    found: Found,
}

/// What compiling a variant has given and noted.
#[derive(Default)]
struct Found {
    content: Content,
    backends: Vec<BackendUse>,
    services: Vec<ObjectName>,
    unresolved: Vec<Fault>,
    /// The rules that are invalid, by their index.
    invalid: BTreeMap<usize, Fault>,
    warnings: Vec<(FieldPath, Finding)>,
}

/// A compiled variant.
struct Outcome {
    variant: Variant,
    content: Arc<Content>,
    found: Found,
    conditions: Vec<Condition>,
}

/// `None` if there is no such route, or if none of its parents is narthex's.
pub(super) fn read(
    object: &ObjectRef,
    parents: &BTreeMap<ObjectRef, Arc<Parent>>,
    defaults: &AllDefaults,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Route> {
    let stored = context.store.route(object, context.reads)?;
    let spec = &stored.spec;
    if !is_watched(object.name.namespace(), context) {
        return None;
    }
    let fingerprint = Input::of((object, spec));
    let mut route = Route {
        generation: stored.generation,
        hostnames: spec.hostnames.iter().cloned().collect(),
        fingerprint,
        parents: Vec::new(),
        attachments: Vec::new(),
        backends: Vec::new(),
        services: Vec::new(),
    };
    let found_parents = attach::parents_of(object, spec, parents, context, diagnoses);
    if found_parents.is_empty() {
        return None;
    }
    if let Some(fault) = limits::overlong(object.kind, spec) {
        diagnoses.push(fault.about(object));
        route.parents.extend(found_parents.into_iter().map(|found| ParentOutcome {
            parent: found.reference,
            listeners: Vec::new(),
            conditions: vec![fault.fails(Condition::ACCEPTED)],
        }));
        return Some(route);
    }

    let mut spent = 0;
    let mut outcomes = Vec::<Outcome>::new();
    let mut outcome_for = |parent: &Parent, listener: Option<&Listener>| {
        let defaults = defaults.at(&parent.address).unwrap_or(&defaults.own);
        let variant = Variant::of(spec, parent, listener, defaults);
        let known = outcomes.iter().position(|outcome| outcome.variant == variant);
        known.unwrap_or_else(|| {
            let compiler = RouteCompiler {
                route: object,
                created: stored.created,
                fingerprint,
                variant: &variant,
                defaults,
                context,
                spent: &mut spent,
                known_settings: BTreeMap::new(),
                found: Found::default(),
            };
            let found = compiler.compile(spec);
            outcomes.push(Outcome::new(variant, found, spec));
            outcomes.len() - 1
        })
    };
    let mut placed = Vec::new();
    for found in found_parents {
        let listeners = found.listeners.iter().flatten();
        let listeners =
            Vec::from_iter(listeners.map(|(it, _)| outcome_for(found.parent, Some(it))));
        let first = listeners.first().copied().unwrap_or_else(|| outcome_for(found.parent, None));
        placed.push((found, first, listeners));
    }

    for (found, first, indexes) in placed {
        let mut conditions = outcomes[first].conditions.clone();
        let listeners = found.listeners.unwrap_or_else(|fault| {
            conditions.retain(|condition| condition.kind == Condition::RESOLVED_REFS);
            conditions.insert(0, fault.fails(Condition::ACCEPTED));
            Vec::new()
        });
        let ids = Vec::from_iter(listeners.iter().map(|(listener, _)| listener.id.clone()));
        for ((listener, hostnames), index) in listeners.into_iter().zip(indexes) {
            route.attach(
                object,
                stored.created,
                found.parent,
                listener,
                hostnames,
                &outcomes[index],
            );
        }
        route.parents.push(ParentOutcome { parent: found.reference, listeners: ids, conditions });
    }
    for Outcome { found, .. } in outcomes {
        diagnoses.extend(
            found.invalid.values().chain(&found.unresolved).map(|fault| fault.about(object)),
        );
        let warnings =
            found.warnings.into_iter().map(|(field, finding)| Fault::new("", field, finding));
        diagnoses.extend(warnings.map(|fault| fault.about(object)));
    }
    route.services.sort();
    route.services.dedup();
    // Most of these lists have one entry and room for four, and there can be thousands of routes.
    route.parents.shrink_to_fit();
    route.attachments.shrink_to_fit();
    route.backends.shrink_to_fit();
    route.services.shrink_to_fit();
    Some(route)
}

impl Route {
    fn attach(
        &mut self,
        object: &ObjectRef,
        created: i64,
        parent: &Parent,
        listener: &Listener,
        hostnames: Vec<Arc<str>>,
        outcome: &Outcome,
    ) {
        // Two of its `parentRefs` may select the same listener.
        if self.attachments.iter().any(|(id, _)| *id == listener.id) {
            return;
        }
        let attachment = Attachment {
            route: object.clone(),
            created,
            is_accepted: outcome.conditions.first().is_some_and(|accepted| accepted.is_true),
            hostnames,
            content: outcome.content.clone(),
        };
        self.attachments.push((listener.id.clone(), Arc::new(attachment)));
        for used in &outcome.found.backends {
            if !self.backends.iter().any(|known| known.id == used.id) {
                self.backends.push(used.clone());
            }
        }
        let services = outcome.found.services.iter();
        self.services.extend(services.map(|service| (service.clone(), parent.gateway.clone())));
    }
}

impl Variant {
    fn of(
        spec: &RouteSpec,
        parent: &Parent,
        listener: Option<&Listener>,
        defaults: &Defaults,
    ) -> Self {
        let mut filters = spec.rules.iter().flatten().flat_map(RuleSpec::all_filters);
        let redirects = filters.any(|filter| filter.request_redirect.is_some());
        // Only a redirect names the listener's scheme and port, and only a stream may stay encrypted.
        let telling =
            listener.filter(|it| redirects || matches!(it.protocol, Some(Protocol::Tls { .. })));
        Self {
            is_shared: defaults.is_shared,
            identity: parent.identity.clone(),
            protocol: telling.and_then(|listener| listener.protocol),
            port: telling.map_or(0, |listener| listener.port),
        }
    }
}

impl Outcome {
    fn new(variant: Variant, mut found: Found, spec: &RouteSpec) -> Self {
        let rule_count = spec.rules.as_ref().map_or(1, |rules| rules.len());
        let resolved = super::fault::condition(Condition::RESOLVED_REFS, found.unresolved.first());
        let conditions = match found.invalid.values().next() {
            None => vec![Condition::met(Condition::ACCEPTED), resolved],
            Some(fault) if found.invalid.len() == rule_count => {
                vec![fault.fails(Condition::ACCEPTED), resolved]
            }
            Some(fault) => {
                let indexes =
                    Vec::from_iter(found.invalid.keys().map(ToString::to_string)).join(", ");
                let message = format!("Dropped Rule {indexes}. {}", fault.message());
                let partial = Condition::unmet(Condition::PARTIALLY_INVALID, fault.reason, message);
                vec![
                    Condition::met(Condition::ACCEPTED),
                    resolved,
                    Condition { is_true: true, ..partial },
                ]
            }
        };
        let mut content = std::mem::take(&mut found.content);
        content.entries.shrink_to_fit();
        Self { variant, content: Arc::new(content), found, conditions }
    }
}

impl RouteCompiler<'_> {
    fn compile(mut self, spec: &RouteSpec) -> Found {
        let for_everything = [RuleSpec::default()];
        let rules = match &spec.rules {
            Some(rules) => rules,
            None if self.route.kind == ObjectKind::HTTP_ROUTE => &for_everything[..],
            None => &[],
        };
        for (index, rule) in rules.iter().enumerate() {
            if [ObjectKind::HTTP_ROUTE, ObjectKind::GRPC_ROUTE].contains(&self.route.kind) {
                self.rule(index, rule);
            } else {
                self.stream_rule(index, rule);
            }
        }
        self.found
    }

    fn is_grpc(&self) -> bool {
        self.route.kind == ObjectKind::GRPC_ROUTE
    }

    /// The origin of the part of the route at `field`, without a backend.
    fn origin(&self, field: FieldPath, path: &str) -> Origin {
        Origin {
            object: Some(self.route.clone()),
            path: path.into(),
            id: self.fingerprint.route_id(&field),
            field,
            ..Origin::default()
        }
    }
}

fn rule_field(index: usize) -> FieldPath {
    field!(spec.rules[index])
}

/// A value that narthex does not know, or that is not valid.
fn unsupported(field: FieldPath, problem: impl Into<String>, fix: impl Into<String>) -> Fault {
    Fault::new("UnsupportedValue", field, Finding::new(Reason::InvalidRoute, problem, fix))
}
