//! How badly each route fares, by which the worst come first.

use std::collections::BTreeMap;

use narthex_model::{Backend, State, Symptom};
use serde::{Deserialize, Serialize};

use super::Query;
use crate::state::{ServingState, is_most};

/// So many still fit into a URL.
const MAX_SHARED: usize = 500;

/// From the mildest to the worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trouble {
    #[default]
    None,
    /// It has a diagnosis, and serves.
    Warned,
    /// Some of its requests fail.
    Erring,
    /// It has no pods, or one that fails.
    Failing,
    /// narthex turns all its requests away.
    Refusing,
}

/// What one replica's traffic and checks say of routes, by their IDs in hex.
///
/// Replicas see different traffic. Given the same of this, they put the same rows on a page.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeenTrouble(BTreeMap<String, Trouble>);

/// Judges the pods of routes.
pub(super) struct Judge<'a> {
    state: &'a ServingState,
    by_origin: BTreeMap<u64, Trouble>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(state: &'a ServingState) -> Self {
        let shares = state.meters.iter().flat_map(|meters| meters.error_shares());
        let mut by_origin = BTreeMap::from_iter(shares.map(|(id, share)| {
            (id, if is_most(share) { Trouble::Failing } else { Trouble::Erring })
        }));
        let incidents =
            state.observed.incidents.iter().filter(|it| it.symptom != Symptom::OnlyRoot);
        by_origin.extend(incidents.map(|it| (it.route.origin.id, Trouble::Failing)));
        Self { state, by_origin }
    }

    pub(super) fn of_pods(&self, origin_id: u64, backend: &Backend) -> Trouble {
        let checked = self.state.observed.health.get(&backend.id);
        if checked.is_some_and(|it| it.targets.values().any(|pod| pod.state == State::Unhealthy)) {
            return Trouble::Failing;
        }
        self.by_origin.get(&origin_id).copied().unwrap_or_default()
    }
}

impl SeenTrouble {
    pub(super) fn of(routes: impl Iterator<Item = (u64, Trouble)>) -> Self {
        let mut seen = Self::default();
        seen.add(
            routes.filter(|(_, it)| *it != Trouble::None).map(|(id, it)| (format!("{id:x}"), it)),
        );
        seen
    }

    pub(super) fn given_in(query: &Query) -> Option<Self> {
        serde_json::from_str(query.get("trouble")).ok()
    }

    pub(crate) fn given_to(&self, query: Query) -> Query {
        query.with("trouble", serde_json::to_string(self).unwrap_or_default())
    }

    pub(crate) fn join<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut joined = Self::default();
        joined.add(all.flat_map(|seen| seen.0.clone()));
        joined
    }

    pub(super) fn get(&self, origin_id: u64) -> Trouble {
        self.0.get(&format!("{origin_id:x}")).copied().unwrap_or_default()
    }

    fn add(&mut self, routes: impl Iterator<Item = (String, Trouble)>) {
        let mut routes = Vec::from_iter(routes);
        routes.sort_by(|(id, one), (other_id, other)| other.cmp(one).then(id.cmp(other_id)));
        for (id, trouble) in routes {
            if self.0.len() < MAX_SHARED {
                self.0.entry(id).or_insert(trouble);
            }
        }
    }
}
