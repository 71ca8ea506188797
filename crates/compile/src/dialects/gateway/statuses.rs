//! The statuses of Gateways, ListenerSets and routes, from all that has been built.

use narthex_model::{ObjectKind, ObjectRef, Reason, field};

use super::conflicts::Conflicts;
use super::fault::{Fault, condition};
use super::parent::{Address, Gateway, Listener, Parent};
use super::route::{ParentOutcome, Route};
use super::state::State;
use crate::report::Finding;
use crate::status::{
    Condition, GatewayStatus, ListenerStatus, ListenersStatus, ParentStatus, Status, StatusContent,
};

const NOT_VALID: &str = "ListenersNotValid";

impl State {
    pub(super) fn route_status(&self, object: &ObjectRef, route: &Route) -> Status {
        let parent_status = |outcome: &ParentOutcome| {
            let mut conditions = outcome.conditions.clone();
            let displacements =
                outcome.listeners.iter().map(|id| self.attached.get(id)?.displaced.get(object));
            // One listener that takes it is enough.
            if let Some([fault, ..]) = displacements.collect::<Option<Vec<_>>>().as_deref() {
                conditions.retain(|condition| condition.kind == Condition::RESOLVED_REFS);
                conditions.insert(0, fault.fails(Condition::ACCEPTED));
            }
            ParentStatus { parent: outcome.parent.clone(), conditions }
        };
        Status {
            generation: route.generation,
            content: StatusContent::Parents(route.parents.iter().map(parent_status).collect()),
        }
    }

    /// `None` if it is no Gateway or ListenerSet of narthex's.
    pub(super) fn parent_status(&self, object: &ObjectRef) -> Option<Status> {
        let parent = self.parents.get(object)?;
        let gateway = self.gateways.get(&parent.gateway)?;
        let conflicts = &self.ports.get(&parent.address)?.conflicts;
        let listeners = Vec::from_iter(
            parent.listeners.iter().map(|it| self.listener_status(parent, it, conflicts)),
        );
        let accepted = accepted(parent, conflicts);
        let unserved = self.why_unserved(gateway);
        let is_gateway = object.kind == ObjectKind::GATEWAY;
        let programmed = match &unserved {
            _ if !accepted.is_true && is_gateway => {
                Condition::unmet(Condition::PROGRAMMED, "Invalid", accepted.message.clone())
            }
            _ if !accepted.is_true => Condition { kind: Condition::PROGRAMMED, ..accepted.clone() },
            Some(fault) if is_gateway => fault.fails(Condition::PROGRAMMED),
            Some(_) => Condition::unmet(
                Condition::PROGRAMMED,
                "ParentNotProgrammed",
                "Its Gateway's status says what to change.",
            ),
            None if self.has_usable_listener(gateway, parent, conflicts) => {
                Condition::met(Condition::PROGRAMMED)
            }
            None => Condition::unmet(
                Condition::PROGRAMMED,
                "Invalid",
                "No listener is served. Their conditions say what to change.",
            ),
        };
        let mut status =
            ListenersStatus { conditions: vec![accepted, programmed], listeners, gateway: None };
        if is_gateway {
            status.conditions.push(resolved_refs(gateway));
            status.conditions.extend(insecurity(gateway));
            status.gateway = Some(GatewayStatus {
                addresses: self.addresses_of(gateway),
                attached_listener_sets: gateway
                    .sets
                    .iter()
                    .filter(|set| is_accepted(set, conflicts))
                    .count(),
            });
        }
        Some(Status {
            generation: parent.generation,
            content: StatusContent::Listeners(Box::new(status)),
        })
    }

    /// `None` stands for narthex's own.
    fn addresses_of(&self, gateway: &Gateway) -> Option<Vec<String>> {
        let Address::Own(name) = &gateway.own.address else { return None };
        Some(match self.placement.of(name) {
            Some((placed, _)) => placed.addresses.clone(),
            None => gateway.kept_addresses.clone(),
        })
    }

    /// A Gateway also counts the listeners of its ListenerSets.
    fn has_usable_listener(
        &self,
        gateway: &Gateway,
        parent: &Parent,
        conflicts: &Conflicts,
    ) -> bool {
        let has_one = |parent: &Parent| parent.listeners.iter().any(|it| is_served(it, conflicts));
        has_one(parent)
            || (parent.object.kind == ObjectKind::GATEWAY
                && gateway.sets.iter().any(|set| has_one(set)))
    }

    /// Why a Gateway that is accepted has no address, or not the one that it asks for.
    fn why_unserved(&self, gateway: &Gateway) -> Option<Fault> {
        let fault = |reason, field, problem: &str, fix: &str| {
            Some(Fault::new(reason, field, Finding::new(Reason::InvalidGateway, problem, fix)))
        };
        match &gateway.own.address {
            Address::Own(name) => self.placement.of(name)?.1.cloned(),
            Address::Shared if self.defaults.as_ref()?.shared.is_none() => fault(
                "Pending",
                field!(spec.gatewayClassName),
                "narthex's own ports are closed, as it cannot use its ConfigMap",
                "Mend what its log names",
            ),
            Address::Shared => {
                let index = gateway.requested.iter().position(Option::is_some)?;
                fault(
                    "AddressNotUsable",
                    field!(spec.addresses[index]),
                    "its class gives it narthex's own address",
                    "Remove it, or use another class",
                )
            }
        }
    }

    fn listener_status(
        &self,
        parent: &Parent,
        listener: &Listener,
        conflicts: &Conflicts,
    ) -> ListenerStatus {
        let conflict = conflicts.faults.get(&listener.id);
        let refusal = conflict.or(listener.refusal.as_ref());
        let invalid =
            |fault: &Fault| Condition::unmet(Condition::PROGRAMMED, "Invalid", fault.message());
        let programmed =
            match (conflict, parent.refusal.as_ref().or(refusal), listener.unresolved.last()) {
                (Some(conflict), ..) => conflict.fails(Condition::PROGRAMMED),
                (None, Some(fault), _) => invalid(fault),
                (None, None, Some(fault)) if !listener.is_usable => invalid(fault),
                _ => Condition::met(Condition::PROGRAMMED),
            };
        let binds = match (&parent.address, parent.port_of(listener)) {
            (Address::Own(name), Some(port)) if programmed.is_true => {
                let ports =
                    self.placement.of(name).into_iter().flat_map(|(address, _)| &address.ports);
                ports
                    .filter(|it| (it.public, it.bind.is_udp) == (port.number, port.is_udp))
                    .map(|it| it.bind)
                    .collect()
            }
            _ => Vec::new(),
        };
        let mut conditions = vec![
            condition(Condition::ACCEPTED, refusal),
            programmed,
            condition(Condition::RESOLVED_REFS, listener.unresolved.first()),
            match conflict {
                Some(fault) => Condition { is_true: true, ..fault.fails(Condition::CONFLICTED) },
                None => Condition::unmet(Condition::CONFLICTED, "NoConflicts", ""),
            },
        ];
        if conflicts.overlapping.contains(&listener.id) {
            let message = "Another listener on this port covers some of the same names. \
                A client that uses one connection for both gets 421, and has to open another.";
            conditions.push(Condition {
                kind: Condition::OVERLAPPING_TLS,
                is_true: true,
                reason: "OverlappingHostnames",
                message: message.into(),
            });
        }
        ListenerStatus {
            name: listener.id.name.to_string(),
            kinds: listener.kinds.clone(),
            attached_routes: self.attached.get(&listener.id).map_or(0, |attached| attached.count()),
            conditions,
            binds,
        }
    }
}

fn is_valid(listener: &Listener, conflicts: &Conflicts) -> bool {
    listener.refusal.is_none() && !conflicts.faults.contains_key(&listener.id)
}

fn is_served(listener: &Listener, conflicts: &Conflicts) -> bool {
    listener.is_usable && is_valid(listener, conflicts)
}

/// A Gateway needs a listener that is valid. A ListenerSet is nothing but its listeners, and needs
/// one that is served.
fn is_accepted(parent: &Parent, conflicts: &Conflicts) -> bool {
    let counts = if parent.object.kind == ObjectKind::GATEWAY { is_valid } else { is_served };
    parent.refusal.is_none() && parent.listeners.iter().any(|listener| counts(listener, conflicts))
}

fn accepted(parent: &Parent, conflicts: &Conflicts) -> Condition {
    if let Some(fault) = &parent.refusal {
        return fault.fails(Condition::ACCEPTED);
    }
    let is_true = is_accepted(parent, conflicts);
    let failing =
        parent.listeners.iter().filter(|listener| !is_true || !is_valid(listener, conflicts));
    let names = Vec::from_iter(failing.map(|listener| &*listener.id.name));
    if is_true && names.is_empty() {
        return Condition::met(Condition::ACCEPTED);
    }
    let message = format!(
        "These listeners are not valid, and their conditions say what to change: {}.",
        names.join(", ")
    );
    Condition { kind: Condition::ACCEPTED, is_true, reason: NOT_VALID, message: message.into() }
}

fn resolved_refs(gateway: &Gateway) -> Condition {
    let of_listeners =
        gateway.own.listeners.iter().find_map(|listener| listener.unresolved.first());
    match (&gateway.identity_fault, of_listeners) {
        (Some(fault), _) => fault.fails(Condition::RESOLVED_REFS),
        (None, Some(fault)) => {
            Condition::unmet(Condition::RESOLVED_REFS, "ListenersNotResolved", fault.message())
        }
        (None, None) => Condition::met(Condition::RESOLVED_REFS),
    }
}

fn insecurity(gateway: &Gateway) -> Option<Condition> {
    if !gateway.is_insecure {
        return None;
    }
    let message = "spec.tls.frontend lets in clients without a valid certificate. Write mode: AllowValidOnly to keep them out.";
    Some(Condition {
        kind: Condition::INSECURE_FRONTEND,
        is_true: true,
        reason: "ConfigurationChanged",
        message: message.into(),
    })
}
