//! The ListenerSets of a Gateway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{Diagnosis, ObjectKind, ObjectName, Reason, field};

use super::listener::ListenerReader;
use super::{AllowedNamespaces, Parent};
use crate::dialects::gateway::fault::Fault;
use crate::incremental::{Input, Reads};
use crate::objects::gateway::GatewaySpec;
use crate::report::Finding;
use crate::shared::{Context, is_watched};

/// Which ListenerSets name each Gateway, so that a change to one rebuilds no other Gateway.
#[derive(Default)]
pub(crate) struct SetIndex {
    gateways: BTreeMap<ObjectName, ObjectName>,
    sets: BTreeMap<ObjectName, BTreeSet<ObjectName>>,
}

impl SetIndex {
    /// Notes which Gateway a ListenerSet names, and returns what that makes out of date.
    pub(crate) fn set(&mut self, set: ObjectName, gateway: Option<ObjectName>) -> Vec<Input> {
        let mut changed = Vec::new();
        if let Some(old) = self.gateways.remove(&set) {
            let siblings = self.sets.entry(old.clone()).or_default();
            siblings.remove(&set);
            if siblings.is_empty() {
                self.sets.remove(&old);
            }
            changed.push(sets_input(&old));
        }
        if let Some(new) = gateway {
            changed.push(sets_input(&new));
            self.sets.entry(new.clone()).or_default().insert(set.clone());
            self.gateways.insert(set, new);
        }
        changed
    }

    fn of(&self, gateway: &ObjectName, reads: &Reads) -> impl Iterator<Item = &ObjectName> {
        reads.note(sets_input(gateway));
        self.sets.get(gateway).into_iter().flatten()
    }
}

fn sets_input(gateway: &ObjectName) -> Input {
    Input::of(("listener sets", gateway))
}

/// `None` if there is no such ListenerSet, or if it names no Gateway.
pub(crate) fn gateway_of_set(name: &ObjectName, context: &Context) -> Option<ObjectName> {
    let parent = &context.store.listener_sets.get_existing(name, context.reads)?.spec.parent_ref;
    if parent.is(ObjectKind::GATEWAY, ObjectKind::GATEWAY) && is_watched(name.namespace(), context)
    {
        Some(parent.target(name))
    } else {
        None
    }
}

/// In their order of precedence.
pub(super) fn read(
    gateway: &Parent,
    spec: &GatewaySpec,
    index: &SetIndex,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Arc<Parent>> {
    let stored = |name| Some((name, context.store.listener_sets.get(name, context.reads)?));
    let mut children = Vec::from_iter(index.of(&gateway.gateway, context.reads).filter_map(stored));
    children.sort_by_key(|(name, set)| (set.created, *name));

    let allowed =
        AllowedNamespaces::of(&spec.allowed_listeners.namespaces, "None", &gateway.gateway);
    let mut sets = Vec::new();
    for (name, set) in children {
        let object = ObjectKind::LISTENER_SET.named(name.clone());
        let refusal = set_refusal(name, gateway, &allowed, context);
        diagnoses.extend(refusal.iter().map(|fault| fault.about(&object)));
        let reader = ListenerReader {
            owner: &object,
            gateway: &gateway.object,
            tls: &spec.tls.frontend,
            address: &gateway.address,
            context,
        };
        let is_allowed = refusal.as_ref().is_none_or(|fault| fault.reason != "NotAllowed");
        sets.push(Arc::new(Parent {
            listeners: if is_allowed {
                reader.read_all(&set.spec.listeners, diagnoses)
            } else {
                Vec::new()
            },
            object,
            generation: set.generation,
            created: set.created,
            gateway: gateway.gateway.clone(),
            address: gateway.address.clone(),
            identity: gateway.identity.clone(),
            refusal,
        }));
    }
    sets
}

fn set_refusal(
    set: &ObjectName,
    gateway: &Parent,
    allowed: &AllowedNamespaces,
    context: &Context,
) -> Option<Fault> {
    let name = &gateway.gateway;
    let (reason, problem, fix) = if !allowed.has(set.namespace(), context) {
        let problem =
            format!("Gateway {name} takes no ListenerSet from the namespace {}", set.namespace());
        ("NotAllowed", problem, "Have its spec.allowedListeners.namespaces select this one")
    } else if gateway.refusal.is_some() {
        (
            "ParentNotAccepted",
            format!("Gateway {name} is not accepted"),
            "Mend what its status names",
        )
    } else {
        return None;
    };
    let finding = Finding::new(Reason::InvalidGateway, problem, fix);
    Some(Fault::new(reason, field!(spec.parentRef), finding).so("these listeners are not served"))
}
