//! Finds the listeners that a route's `parentRefs` select, and that take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{Diagnosis, FieldPath, ObjectKind, ObjectRef, Reason, field};

use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::parent::{Listener, Parent};
use crate::incremental::Input;
use crate::objects::gateway::{Reference, RouteSpec};
use crate::report::{Finding, create_or_choose};
use crate::shared::{Context, is_watched};
use crate::status::ParentRef;

const NOT_SERVED: &str = "the route is not served there";

/// The listeners that take a route, each with the route's hostnames that count there.
type Taking<'a> = Vec<(&'a Listener, Vec<Arc<str>>)>;

/// One of a route's `parentRefs` that is narthex's.
pub(super) struct FoundParent<'a> {
    pub(super) reference: ParentRef,
    pub(super) parent: &'a Parent,
    pub(super) listeners: Result<Taking<'a>, Fault>,
}

/// What a route reads of a Gateway or a ListenerSet.
pub(crate) fn parent_input(parent: &ObjectRef) -> Input {
    Input::of(("parent", parent))
}

/// Whether some name is covered by both. The empty hostname covers every name.
pub(crate) fn hostnames_meet(one: &str, other: &str) -> bool {
    let covers = |wide: &str, narrow: &str| {
        wide.is_empty() || wide.strip_prefix('*').is_some_and(|suffix| narrow.ends_with(suffix))
    };
    one == other || covers(one, other) || covers(other, one)
}

pub(super) fn parents_of<'a>(
    route: &ObjectRef,
    spec: &RouteSpec,
    parents: &'a BTreeMap<ObjectRef, Arc<Parent>>,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<FoundParent<'a>> {
    let mut found = Vec::new();
    for (index, reference) in spec.parent_refs.iter().enumerate() {
        let kinds = [ObjectKind::GATEWAY, ObjectKind::LISTENER_SET];
        let Some(kind) = kinds.into_iter().find(|kind| reference.is(kind, ObjectKind::GATEWAY))
        else {
            continue;
        };
        let object = kind.named(reference.target(&route.name));
        let field = field!(spec.parentRefs[index]);
        context.reads.note(parent_input(&object));
        let Some(parent) = parents.get(&object) else {
            diagnoses
                .extend(absence(route, &object, field, context).map(|fault| fault.about(route)));
            continue;
        };
        let listeners = listeners(route, spec, reference, parent, field, context);
        diagnoses.extend(listeners.as_ref().err().map(|fault| fault.about(route)));
        let Reference { namespace, name, section_name, port, .. } = reference.clone();
        let reference =
            ParentRef { group: kind.group, kind: kind.kind, namespace, name, section_name, port };
        found.push(FoundParent { reference, parent, listeners });
    }
    if spec.use_default_gateways.as_deref().is_some_and(|scope| scope != "None") {
        let finding = Finding::new(
            Reason::RouteNotAttached,
            "narthex has no default Gateways",
            "Name a Gateway in spec.parentRefs",
        );
        diagnoses.push(Fault::new("", field!(spec.useDefaultGateways), finding).about(route));
    }
    found
}

/// No controller writes a status for a parent that does not exist, so only a diagnosis tells.
fn absence(
    route: &ObjectRef,
    parent: &ObjectRef,
    field: FieldPath,
    context: &Context,
) -> Option<Fault> {
    let Context { options, store, reads } = context;
    let namespace = parent.name.namespace();
    if options.is_partial || !is_watched(namespace, context) {
        return None;
    }
    let is_gateway = parent.kind == ObjectKind::GATEWAY;
    let exists = if is_gateway {
        store.gateways.get(&parent.name, reads).is_some()
    } else {
        store.listener_sets.get(&parent.name, reads).is_some()
    };
    if exists {
        return None;
    }
    let known = if namespace != route.name.namespace() {
        // What another namespace holds is not the route's author's to learn.
        Vec::new()
    } else if is_gateway {
        Vec::from_iter(store.gateways.names_in(namespace, reads))
    } else {
        Vec::from_iter(store.listener_sets.names_in(namespace, reads))
    };
    let fix = create_or_choose(parent.name.name(), known.into_iter());
    let finding = Finding::new(Reason::RouteNotAttached, format!("there is no {parent}"), fix);
    Some(Fault::new("", field, finding).so(NOT_SERVED))
}

fn listeners<'a>(
    route: &ObjectRef,
    spec: &RouteSpec,
    reference: &Reference,
    parent: &'a Parent,
    field: FieldPath,
    context: &Context,
) -> Result<Taking<'a>, Fault> {
    let object = &parent.object;
    let fault = |reason, problem: String, fix: String| {
        Err(Fault::new(reason, field.clone(), Finding::new(Reason::RouteNotAttached, problem, fix))
            .so(NOT_SERVED))
    };
    let mut listeners = Vec::from_iter(parent.listeners.iter().filter(|listener| {
        reference.section_name.as_ref().is_none_or(|name| **name == *listener.id.name)
            && reference.port.is_none_or(|port| port == i32::from(listener.port))
    }));
    if listeners.is_empty() {
        let all = parent
            .listeners
            .iter()
            .map(|listener| format!("{} (port {})", listener.id.name, listener.port));
        let fix = match Vec::from_iter(all).join(", ") {
            names if names.is_empty() => "Mend what its status names".into(),
            names => format!("Name one of its listeners: {names}"),
        };
        return fault("NoMatchingParent", format!("{object} has no such listener"), fix);
    }

    listeners.retain(|listener| listener.kinds.contains(&route.kind));
    if listeners.is_empty() {
        let problem = format!("no such listener of {object} takes a {}", route.kind.kind);
        return fault(
            "NotAllowedByListeners",
            problem,
            "Name one whose protocol and allowedRoutes.kinds fit".into(),
        );
    }
    let namespace = route.name.namespace();
    listeners.retain(|listener| listener.namespaces.has(namespace, context));
    if listeners.is_empty() {
        let problem =
            format!("no such listener of {object} takes routes from the namespace {namespace}");
        return fault(
            "NotAllowedByListeners",
            problem,
            "Have its allowedRoutes.namespaces select this one".into(),
        );
    }

    let taking = listeners.iter().map(|listener| (*listener, hostnames_on(listener, spec)));
    let taking = Vec::from_iter(taking.filter(|(_, hostnames)| !hostnames.is_empty()));
    if taking.is_empty() {
        let names = Vec::from_iter(listeners.iter().map(|listener| &*listener.hostname)).join(", ");
        let problem = format!("none of spec.hostnames is among the names of {object}");
        return fault(
            "NoMatchingListenerHostname",
            problem,
            format!("Write a hostname within {names}"),
        );
    }
    Ok(taking)
}

fn hostnames_on(listener: &Listener, spec: &RouteSpec) -> Vec<Arc<str>> {
    if spec.hostnames.is_empty() {
        return vec!["".into()];
    }
    let all = spec.hostnames.iter().map(|hostname| Arc::from(hostname.to_ascii_lowercase()));
    let mut hostnames =
        Vec::from_iter(all.filter(|hostname| hostnames_meet(hostname, &listener.hostname)));
    hostnames.sort();
    hostnames.dedup();
    hostnames
}
