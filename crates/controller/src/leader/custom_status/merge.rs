//! Puts narthex's part into a status, and leaves what others have written as and where it is.

use std::net::IpAddr;

use jiff::Timestamp;
use narthex_compile::status::{
    Condition, GatewayStatus, ListenerStatus, ListenersStatus, ParentStatus, ResourceState,
    StatusContent, Surroundings,
};
use serde_json::{Value, json};

pub(super) struct Merger<'a> {
    pub(super) controller: &'a str,
    pub(super) generation: i64,
    pub(super) now: Timestamp,
}

/// A list with an entry for each parent and controller.
struct Entries {
    list: &'static str,
    reference: &'static str,
    /// The API server refuses a longer one.
    max: usize,
}

const PARENTS: Entries = Entries { list: "parents", reference: "parentRef", max: 32 };
const ANCESTORS: Entries = Entries { list: "ancestors", reference: "ancestorRef", max: 16 };
/// The API server refuses a status with more, and narthex may run on more nodes.
const MAX_ADDRESSES: usize = 16;

impl Merger<'_> {
    /// `None` if it is too early to say. Without `wanted`, narthex's entries are taken out.
    pub(super) fn merge(
        &self,
        mut status: Value,
        wanted: Option<&StatusContent>,
        surroundings: &Surroundings,
    ) -> Option<Value> {
        if !status.is_object() {
            wanted?;
            status = json!({});
        }
        match wanted {
            Some(StatusContent::Class { conditions, features }) => {
                self.set_conditions(&mut status, conditions);
                status["supportedFeatures"] =
                    features.iter().map(|name| json!({"name": name})).collect();
            }
            Some(StatusContent::Listeners(wanted)) => {
                self.set_listeners(&mut status, &wanted.within(surroundings)?)
            }
            Some(StatusContent::Parents(parents)) => {
                self.set_entries(&mut status, &PARENTS, parents)
            }
            Some(StatusContent::Ancestors(ancestors)) => {
                self.set_entries(&mut status, &ANCESTORS, ancestors)
            }
            Some(StatusContent::State(state)) => set_state(&mut status, state, surroundings)?,
            None => {
                for entries in [PARENTS, ANCESTORS] {
                    if status[entries.list].is_array() {
                        self.set_entries(&mut status, &entries, &[]);
                    }
                }
            }
        }
        Some(status)
    }

    fn set_listeners(&self, status: &mut Value, wanted: &ListenersStatus) {
        self.set_conditions(status, &wanted.conditions);
        let old = take_list(status, "listeners");
        let listener = |wanted: &ListenerStatus| {
            let known = old.iter().find(|old| old["name"] == wanted.name.as_str());
            let mut entry = known.cloned().unwrap_or_else(|| json!({"name": wanted.name}));
            entry["attachedRoutes"] = json!(wanted.attached_routes);
            entry["supportedKinds"] =
                wanted.kinds.iter().map(|it| json!({"group": it.group, "kind": it.kind})).collect();
            self.set_conditions(&mut entry, &wanted.conditions);
            entry
        };
        status["listeners"] = wanted.listeners.iter().map(listener).collect();

        let Some(GatewayStatus { addresses, attached_listener_sets }) = &wanted.gateway else {
            return;
        };
        status["attachedListenerSets"] = json!(attached_listener_sets);
        // An empty list makes external-dns delete the records, so no failed lookup may cause one.
        if let Some(addresses) = addresses {
            status["addresses"] =
                addresses.iter().take(MAX_ADDRESSES).map(|it| address_entry(it)).collect();
        }
    }

    fn set_entries(&self, status: &mut Value, entries: &Entries, wanted: &[ParentStatus]) {
        let mut list = take_list(status, entries.list);
        let mut absent =
            Vec::from_iter(wanted.iter().map(|wanted| (json!(wanted.parent), &wanted.conditions)));
        list.retain_mut(|entry| {
            if entry["controllerName"] != self.controller {
                return true;
            }
            let Some(at) =
                absent.iter().position(|(parent, _)| entry[entries.reference] == *parent)
            else {
                return false;
            };
            self.set_conditions(entry, absent.remove(at).1);
            true
        });
        for (parent, conditions) in absent.into_iter().take(entries.max.saturating_sub(list.len()))
        {
            let mut entry = json!({entries.reference: parent, "controllerName": self.controller});
            self.set_conditions(&mut entry, conditions);
            list.push(entry);
        }
        status[entries.list] = list.into();
    }

    fn set_conditions(&self, owner: &mut Value, wanted: &[Condition]) {
        let mut list = take_list(owner, "conditions");
        let is_unwanted = |kind: &str| {
            Condition::KINDS.contains(&kind) && wanted.iter().all(|it| it.kind != kind)
        };
        list.retain(|old| !old["type"].as_str().is_some_and(is_unwanted));
        for condition in wanted {
            let mut new = json!({
                "type": condition.kind,
                "status": if condition.is_true { "True" } else { "False" },
                "reason": condition.reason,
                "message": condition.message,
                "observedGeneration": self.generation,
                "lastTransitionTime": self.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            });
            match list.iter_mut().find(|old| old["type"] == condition.kind) {
                Some(old) => {
                    if old["status"] == new["status"] {
                        new["lastTransitionTime"] = old["lastTransitionTime"].clone();
                    }
                    *old = new;
                }
                None => list.push(new),
            }
        }
        owner["conditions"] = list.into();
    }
}

/// `None` if it is too early to say.
fn set_state(
    status: &mut Value,
    wanted: &ResourceState,
    surroundings: &Surroundings,
) -> Option<()> {
    status["state"] = json!(wanted.state);
    status["reason"] = json!(wanted.reason);
    status["message"] = json!(wanted.message);
    if let Some(server) = &wanted.referenced_by {
        status["referencedBy"] = json!(server);
    }
    // No failed lookup may empty the list.
    if !wanted.ports.is_empty()
        && let Ok(addresses) = surroundings.shared_addresses.as_ref()?
    {
        let ports = json!(wanted.ports).to_string();
        let endpoint = |address: &String| {
            let key = if address.parse::<IpAddr>().is_ok() { "ip" } else { "hostname" };
            json!({key: address, "ports": ports})
        };
        status["externalEndpoints"] = addresses.iter().map(endpoint).collect();
    }
    Some(())
}

fn address_entry(value: &str) -> Value {
    let kind = if value.parse::<IpAddr>().is_ok() { "IPAddress" } else { "Hostname" };
    json!({"type": kind, "value": value})
}

/// Only objects are kept, so that each can be given a field.
fn take_list(owner: &mut Value, name: &str) -> Vec<Value> {
    match owner.get_mut(name).map(Value::take) {
        Some(Value::Array(items)) => items.into_iter().filter(Value::is_object).collect(),
        _ => Vec::new(),
    }
}
