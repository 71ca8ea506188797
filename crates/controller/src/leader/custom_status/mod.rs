//! Writes the status of Gateway API's objects, and of F5's.
//!
//! It looks only at objects whose wanted or written status has changed, so the work follows the
//! change however many routes there are. Each write names the version that it was made from.

mod merge;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use kube::Client;
use kube::api::{DynamicObject, PostParams};
use narthex_compile::status::{Status, StatusContent, Surroundings};
use narthex_model::{Bind, ObjectRef, UnavailablePort};
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until};

use self::merge::Merger;
use super::Inputs;
use super::addresses::Lookup;
use crate::leader_input::{LeaderInput, WrittenConditions};
use crate::replica::{CallError, call};
use crate::scope;
use crate::state::ControllerState;

const CONCURRENT_WRITES: usize = 8;
/// After so many objects that need no write, other tasks get their turn.
const LOOKS_PER_TURN: usize = 128;
/// It keeps a Gateway whose routes pour in from taking every turn.
const REST: Duration = Duration::from_millis(100);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// The objects to look at. Routes go last, so that thousands of them never hold up a Gateway.
#[derive(Default)]
struct Queue {
    due: BTreeSet<(bool, ObjectRef)>,
    /// Each with whether it is due once its rest is over.
    resting: BTreeMap<ObjectRef, (Instant, bool)>,
}

/// What the queue has been told of.
#[derive(Default)]
struct Seen {
    wanted: OrdMap<ObjectRef, Arc<Status>>,
    written: OrdMap<ObjectRef, Arc<WrittenConditions>>,
    open_ports: BTreeSet<Bind>,
    unavailable_ports: Vec<UnavailablePort>,
    lookup: Lookup,
}

pub(super) async fn run(
    state: &ControllerState,
    mut inputs: Inputs,
    mut lookups: Receiver<Lookup>,
) {
    let mut observed = state.observed.subscribe();
    let mut queue = Queue::default();
    let mut seen = Seen::default();
    loop {
        if let Some(input) = inputs.borrow_and_update().as_ref() {
            seen.note_statuses(input, &mut queue);
        }
        {
            let observed = observed.borrow_and_update();
            seen.note_surroundings(
                &observed.open_ports,
                &observed.unavailable_ports,
                &lookups.borrow_and_update(),
                &mut queue,
            );
        }
        queue.wake();

        let mut writes = Vec::new();
        for _ in 0..LOOKS_PER_TURN {
            if writes.len() < CONCURRENT_WRITES
                && let Some((_, object)) = queue.due.pop_first()
            {
                writes.extend(
                    seen.change(&object, &state.gateway_controller_name)
                        .map(|change| (object, change)),
                );
            }
        }
        let calls = writes
            .iter()
            .map(|(object, (written, status))| write(&state.client, object, written, status));
        let outcomes = join_all(calls).await;
        for ((object, _), outcome) in writes.into_iter().zip(outcomes) {
            queue.rest(object, outcome);
        }

        if !queue.due.is_empty() {
            yield_now().await;
            continue;
        }
        let next_waking = queue.resting.values().map(|(until, _)| *until).min();
        tokio::select! {
            Ok(()) = inputs.changed() => {}
            Ok(()) = lookups.changed() => {}
            Ok(()) = observed.changed() => {}
            Some(()) = OptionFuture::from(next_waking.map(sleep_until)) => {}
            else => return,
        }
    }
}

impl Queue {
    fn push(&mut self, object: &ObjectRef) {
        match self.resting.get_mut(object) {
            Some((_, is_due)) => *is_due = true,
            None => drop(self.due.insert((object.kind.kind.ends_with("Route"), object.clone()))),
        }
    }

    fn wake(&mut self) {
        let now = Instant::now();
        let rested = Vec::from_iter(self.resting.extract_if(.., |_, (until, _)| *until <= now));
        for (object, _) in rested.iter().filter(|(_, (_, is_due))| *is_due) {
            self.push(object);
        }
    }

    fn rest(&mut self, object: ObjectRef, outcome: Result<(), CallError>) {
        let rest = match outcome {
            // After a conflict the watch brings the newer version, or word that there is none.
            Err(error) if !error.has_code(409) && !error.has_code(404) => {
                tracing::warn!("cannot write the status of {object}: {error}");
                (Instant::now() + REST_AFTER_FAILURE, true)
            }
            _ => (Instant::now() + REST, false),
        };
        self.resting.insert(object, rest);
    }
}

impl Seen {
    fn note_statuses(&mut self, input: &LeaderInput, queue: &mut Queue) {
        let wanted = &input.compiled.custom_statuses;
        let written = &input.statuses.custom;
        for object in self.wanted.diff(wanted).map(key).chain(self.written.diff(written).map(key)) {
            queue.push(object);
        }
        self.wanted = wanted.clone();
        self.written = written.clone();
    }

    fn note_surroundings(
        &mut self,
        open: &BTreeSet<Bind>,
        unavailable: &[UnavailablePort],
        lookup: &Lookup,
        queue: &mut Queue,
    ) {
        if self.open_ports == *open
            && self.unavailable_ports == unavailable
            && self.lookup == *lookup
        {
            return;
        }
        self.open_ports.clone_from(open);
        self.unavailable_ports = unavailable.to_vec();
        self.lookup.clone_from(lookup);
        for (object, status) in &self.wanted {
            if matches!(status.content, StatusContent::Listeners(_) | StatusContent::State(_)) {
                queue.push(object);
            }
        }
    }

    /// The status to write, if the written one is not what it should be.
    fn change(
        &self,
        object: &ObjectRef,
        controller: &str,
    ) -> Option<(Arc<WrittenConditions>, Value)> {
        let written = self.written.get(object)?;
        let wanted = self.wanted.get(object);
        // The compiler has yet to get to the newest version.
        if wanted.is_some_and(|wanted| wanted.generation != written.generation) {
            return None;
        }
        let current: Value = serde_json::from_str(&written.status).ok()?;
        let surroundings = Surroundings {
            open_ports: &self.open_ports,
            unavailable_ports: &self.unavailable_ports,
            shared_addresses: self.lookup.outcome(),
        };
        let merger =
            Merger { controller, generation: written.generation, now: jiff::Timestamp::now() };
        let merged =
            merger.merge(current.clone(), wanted.map(|wanted| &wanted.content), &surroundings)?;
        if merged == current { None } else { Some((written.clone(), merged)) }
    }
}

fn key<'a, V>(item: DiffItem<'a, 'a, ObjectRef, V>) -> &'a ObjectRef {
    match item {
        DiffItem::Add(key, _)
        | DiffItem::Remove(key, _)
        | DiffItem::Update { new: (key, _), .. } => key,
    }
}

/// Of an update to the status of a custom resource, the API server takes nothing but the status.
async fn write(
    client: &Client,
    object: &ObjectRef,
    written: &WrittenConditions,
    status: &Value,
) -> Result<(), CallError> {
    let name = &object.name;
    let resource = scope::api_resource_in(written.kind, &written.api_version);
    let namespace = Some(name.namespace()).filter(|namespace| !namespace.is_empty());
    let api = scope::api_for::<DynamicObject>(client, &resource, namespace);
    let mut update = DynamicObject::new(name.name(), &resource).data(json!({"status": status}));
    update.metadata.resource_version = Some(written.resource_version.to_string());
    let params = PostParams::default();
    match call(api.replace_status(name.name(), &params, &update)).await {
        // Before version 1.2, the experimental CRD had this list in another form.
        Err(error) if error.has_code(422) && status.get("supportedFeatures").is_some() => {
            update.data["status"]["supportedFeatures"] = Value::Null;
            call(api.replace_status(name.name(), &params, &update)).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}
