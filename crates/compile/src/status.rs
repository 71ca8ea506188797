//! What the status of custom resources is to say.

use std::borrow::Cow;
use std::collections::BTreeSet;

use narthex_model::{Bind, ObjectKind, UnavailablePort};
use serde::Serialize;

/// narthex's part of one object's status.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// That of the object that it was worked out from.
    pub generation: i64,
    pub content: StatusContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatusContent {
    Class {
        conditions: Vec<Condition>,
        features: &'static [&'static str],
    },
    /// Of a Gateway or a ListenerSet.
    Listeners(Box<ListenersStatus>),
    /// Of a route.
    Parents(Vec<ParentStatus>),
    /// Of a policy.
    Ancestors(Vec<ParentStatus>),
    /// Of one of F5's resources.
    State(Box<ResourceState>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceState {
    pub state: &'static str,
    pub reason: &'static str,
    pub message: String,
    /// It has its host or its listener, if only to refuse there.
    pub is_served: bool,
    /// The VirtualServer that a VirtualServerRoute is a part of.
    pub referenced_by: Option<String>,
    /// The ports to show beside narthex's addresses. Without any, it shows no address.
    pub ports: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub kind: &'static str,
    pub is_true: bool,
    pub reason: &'static str,
    pub message: Cow<'static, str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListenersStatus {
    pub conditions: Vec<Condition>,
    pub listeners: Vec<ListenerStatus>,
    /// `None` for a ListenerSet.
    pub gateway: Option<GatewayStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GatewayStatus {
    /// `None` stands for narthex's own, which only the controller can look up.
    pub addresses: Option<Vec<String>>,
    pub attached_listener_sets: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListenerStatus {
    pub name: String,
    pub kinds: Vec<&'static ObjectKind>,
    pub attached_routes: usize,
    pub conditions: Vec<Condition>,
    /// The sockets that must be open before it counts as programmed.
    pub(crate) binds: Vec<Bind>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ParentStatus {
    pub parent: ParentRef,
    pub conditions: Vec<Condition>,
}

/// As the route has written it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentRef {
    pub group: &'static str,
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
}

/// What compiling cannot know.
pub struct Surroundings<'a> {
    pub open_ports: &'a BTreeSet<Bind>,
    pub unavailable_ports: &'a [UnavailablePort],
    /// narthex's own addresses, or why it has none. `None` until they have been looked up.
    pub shared_addresses: Option<Result<Vec<String>, String>>,
}

impl Condition {
    pub const ACCEPTED: &str = "Accepted";
    pub const PROGRAMMED: &str = "Programmed";
    pub const RESOLVED_REFS: &str = "ResolvedRefs";
    pub const CONFLICTED: &str = "Conflicted";
    pub const PARTIALLY_INVALID: &str = "PartiallyInvalid";
    pub const OVERLAPPING_TLS: &str = "OverlappingTLSConfig";
    pub const INSECURE_FRONTEND: &str = "InsecureFrontendValidationMode";
    /// The kinds that narthex writes. It leaves any other alone.
    pub const KINDS: [&str; 7] = [
        Self::ACCEPTED,
        Self::PROGRAMMED,
        Self::RESOLVED_REFS,
        Self::CONFLICTED,
        Self::PARTIALLY_INVALID,
        Self::OVERLAPPING_TLS,
        Self::INSECURE_FRONTEND,
    ];

    /// All is well, for which the reason has the condition's own name.
    pub(crate) fn met(kind: &'static str) -> Self {
        Self { kind, is_true: true, reason: kind, message: "".into() }
    }

    pub(crate) fn unmet(
        kind: &'static str,
        reason: &'static str,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { kind, is_true: false, reason, message: message.into() }
    }
}

impl ListenersStatus {
    /// The status once ports and addresses are taken into account. `None` while one is still on
    /// its way, as a status that said so would only have to be taken back.
    pub fn within(&self, surroundings: &Surroundings) -> Option<Self> {
        let mut status = self.clone();
        let mut has_lost_a_port = false;
        for listener in &mut status.listeners {
            let mut unavailable = surroundings.unavailable_ports.iter();
            if let Some(port) = unavailable.find(|port| listener.binds.contains(&port.bind)) {
                let message =
                    format!("{} cannot be opened: {}. Choose another port.", port.bind, port.error);
                for kind in [Condition::ACCEPTED, Condition::PROGRAMMED] {
                    fail(
                        &mut listener.conditions,
                        Condition::unmet(kind, "PortUnavailable", message.clone()),
                    );
                }
                has_lost_a_port = true;
            } else if !listener.binds.iter().all(|bind| surroundings.open_ports.contains(bind)) {
                return None;
            }
        }
        if has_lost_a_port && !status.listeners.iter().any(ListenerStatus::is_programmed) {
            let message = "No listener's port can be opened. Their conditions say why.";
            fail(
                &mut status.conditions,
                Condition::unmet(Condition::PROGRAMMED, "Invalid", message),
            );
        }
        if let Some(GatewayStatus { addresses: addresses @ None, .. }) = &mut status.gateway {
            match surroundings.shared_addresses.clone()? {
                Ok(found) => *addresses = Some(found),
                Err(why) => fail(
                    &mut status.conditions,
                    Condition::unmet(Condition::PROGRAMMED, "AddressNotAssigned", why),
                ),
            }
        }
        Some(status)
    }
}

impl ListenerStatus {
    pub(crate) fn is_programmed(&self) -> bool {
        self.conditions.iter().any(|it| it.kind == Condition::PROGRAMMED && it.is_true)
    }
}

/// Replaces the condition of its kind, unless that has failed for an earlier reason.
fn fail(conditions: &mut [Condition], failed: Condition) {
    if let Some(old) = conditions.iter_mut().find(|old| old.kind == failed.kind && old.is_true) {
        *old = failed;
    }
}
