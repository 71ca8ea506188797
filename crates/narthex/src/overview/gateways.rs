//! The Gateways and ListenerSets of the status page.

use std::collections::HashMap;

use narthex_compile::LbAddress;
use narthex_compile::status::{Condition, ListenersStatus, StatusContent};
use narthex_model::ObjectRef;
use serde::{Deserialize, Serialize};

use crate::state::{ServingState, domains, without_credentials};

const LISTENER_CONDITIONS: [&str; 3] =
    [Condition::ACCEPTED, Condition::RESOLVED_REFS, Condition::PROGRAMMED];
/// A Gateway's `ResolvedRefs` repeats those of its listeners.
const GATEWAY_CONDITIONS: [&str; 2] = [Condition::ACCEPTED, Condition::PROGRAMMED];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct GatewayRow {
    /// `Gateway` or `ListenerSet`.
    pub(crate) kind: String,
    pub(crate) object: String,
    pub(crate) shares_address: bool,
    pub(crate) addresses: Vec<String>,
    /// Those of an address of its own.
    pub(crate) ports: Vec<PortRow>,
    pub(crate) listeners: Vec<ListenerRow>,
    /// Why it is not accepted or not programmed.
    pub(crate) problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PortRow {
    pub(crate) port: u16,
    /// The socket of this replica that the port leads to.
    pub(crate) served_on: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListenerRow {
    pub(crate) name: String,
    pub(crate) attached_routes: usize,
    pub(crate) problem: Option<String>,
}

/// Each Gateway and ListenerSet whose name passes the filter.
pub(super) fn rows(state: &ServingState, is_wanted: impl Fn(&str) -> bool) -> Vec<GatewayRow> {
    let addresses = state.compiled.load_balancers().iter();
    let addresses = HashMap::<_, _>::from_iter(
        addresses.filter_map(|address| Some((domains::gateway_at(address)?, address))),
    );
    let mut rows = Vec::new();
    for (object, status) in &state.compiled.custom_statuses {
        if let StatusContent::Listeners(status) = &status.content
            && is_wanted(&object.to_string())
        {
            rows.push(GatewayRow::of(object, status, addresses.get(object).copied()));
        }
    }
    rows.sort_by(|one, other| one.kind.cmp(&other.kind));
    rows
}

impl GatewayRow {
    fn of(object: &ObjectRef, status: &ListenersStatus, address: Option<&LbAddress>) -> Self {
        let ports = address.iter().flat_map(|address| &address.ports);
        let listeners = status.listeners.iter().map(|listener| ListenerRow {
            name: listener.name.clone(),
            attached_routes: listener.attached_routes,
            problem: problem(&listener.conditions, &LISTENER_CONDITIONS),
        });
        Self {
            kind: object.kind.kind.into(),
            object: object.name.to_string(),
            shares_address: status.gateway.as_ref().is_some_and(|it| it.addresses.is_none()),
            addresses: address.map(|address| address.addresses.clone()).unwrap_or_default(),
            ports: ports
                .map(|port| PortRow { port: port.public, served_on: port.bind.to_string() })
                .collect(),
            listeners: listeners.collect(),
            problem: problem(&status.conditions, &GATEWAY_CONDITIONS),
        }
    }
}

/// The first of the wanted conditions that is not met.
fn problem(conditions: &[Condition], wanted: &[&str]) -> Option<String> {
    let unmet = |kind: &&str| conditions.iter().find(|it| it.kind == *kind && !it.is_true);
    let first = wanted.iter().find_map(unmet)?;
    Some(without_credentials(&format!("{}: {}", first.reason, first.message)))
}
