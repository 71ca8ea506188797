//! Shows diagnoses as Warning Events.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use narthex_model::{Diagnosis, ObjectName, Reason, Subject};
use serde_json::json;
use tokio::sync::watch::Receiver;

use super::Views;
use super::addresses::Lookup;
use crate::sync::View;
use crate::{CallError, Controller, call};

const TICK: Duration = Duration::from_millis(500);
const WRITES_PER_TICK: usize = 10;
/// Objects that are applied together arrive apart. What mends itself this soon is no news.
const SETTLE: Duration = Duration::from_secs(2);
/// The API server forgets an Event after an hour.
const REFRESH: Duration = Duration::from_secs(30 * 60);
/// After a failure, or a change of wording.
const RETRY: Duration = Duration::from_secs(15);
const NAME_STEM_LENGTH: usize = 200;

/// A problem keeps one Event however its wording changes, and whichever replica leads.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// `None` is the controller's own pod.
    ingress: Option<(ObjectName, String)>,
    reason: Reason,
    field: String,
}

struct Open {
    message: String,
    due: Instant,
}

pub(super) async fn run(controller: &Controller, mut views: Views, mut lookups: Receiver<Lookup>) {
    let mut open = HashMap::<Key, Open>::new();
    views.mark_changed();
    loop {
        let now = Instant::now();
        if views.has_changed().unwrap_or(false) || lookups.has_changed().unwrap_or(false) {
            let (view, lookup) =
                (views.borrow_and_update().clone(), lookups.borrow_and_update().clone());
            let current = view.map(|view| messages(&view, &lookup)).unwrap_or_default();
            let carry_over = |(key, message): (Key, String)| {
                let due = match open.get(&key) {
                    Some(known) if known.message == message => known.due,
                    Some(reworded) => reworded.due.min(now + RETRY),
                    None => now + SETTLE,
                };
                (key, Open { message, due })
            };
            open = current.into_iter().map(carry_over).collect();
        }
        let due = open.iter_mut().filter(|(_, open)| open.due <= now).take(WRITES_PER_TICK);
        join_all(due.map(async |(key, open)| {
            let outcome = write(controller, key, &open.message).await;
            open.due = now + if outcome.is_ok() { REFRESH } else { RETRY };
            if let Err(error) = outcome {
                tracing::warn!("cannot write a {} Event: {error}", key.reason);
            }
        }))
        .await;
        tokio::time::sleep(TICK).await;
    }
}

fn messages(view: &View, lookup: &Lookup) -> HashMap<Key, String> {
    let served = || view.ingresses.keys().filter(|name| view.compiled.serves(name));
    let unpublished =
        lookup.problem.iter().flat_map(|problem| std::iter::repeat(problem).zip(served()));
    let unpublished: Vec<_> = unpublished
        .map(|(problem, name)| Diagnosis {
            subject: Subject::Ingress(name.clone()),
            reason: Reason::NoAddressToPublish,
            field: "status.loadBalancer".into(),
            problem: problem.clone(),
            fix: Lookup::FIX.into(),
        })
        .collect();
    let keyed = |diagnosis: &Diagnosis| {
        let (ingress, message) = match &diagnosis.subject {
            Subject::Ingress(name) => {
                (Some((name.clone(), view.ingresses.get(name)?.uid.clone())), diagnosis.message())
            }
            Subject::ConfigMap(name) => {
                (None, format!("ConfigMap {name}, {}", diagnosis.message()))
            }
            Subject::Controller => (None, diagnosis.message()),
        };
        Some((Key { ingress, reason: diagnosis.reason, field: diagnosis.field.clone() }, message))
    };
    let mut messages = HashMap::<Key, String>::new();
    for (key, message) in
        view.compiled.diagnoses().into_iter().chain(&unpublished).filter_map(keyed)
    {
        // One field can have several problems.
        messages.entry(key).and_modify(|all| *all += &format!("\n{message}")).or_insert(message);
    }
    messages
}

async fn write(controller: &Controller, key: &Key, message: &str) -> Result<(), CallError> {
    let client = &controller.client;
    let (api_version, kind, name, uid) = match &key.ingress {
        Some((name, uid)) => ("networking.k8s.io/v1", "Ingress", name, Some(uid.clone())),
        None => {
            let pods = Api::<Pod>::namespaced(client.clone(), controller.pod.namespace());
            let pod = call(pods.get_opt(controller.pod.name())).await?;
            ("v1", "Pod", &controller.pod, pod.and_then(|pod| pod.metadata.uid))
        }
    };
    let stem: String = name.name().chars().take(NAME_STEM_LENGTH).collect();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
    let event_name = format!("{}.{hash:016x}", stem.trim_end_matches(['.', '-']));
    let now = Time(Timestamp::now());
    let event = Event {
        metadata: ObjectMeta { name: Some(event_name.clone()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(api_version.into()),
            kind: Some(kind.into()),
            namespace: Some(name.namespace().into()),
            name: Some(name.name().into()),
            uid,
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(key.reason.to_string()),
        message: Some(message.into()),
        source: Some(EventSource { component: Some("narthex".into()), host: None }),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now.clone()),
        count: Some(1),
        ..Event::default()
    };
    let events = Api::<Event>::namespaced(client.clone(), name.namespace());
    match call(events.create(&PostParams::default(), &event)).await {
        Err(error) if error.has_code(409) => {
            let patch = Patch::Merge(json!({"message": message, "lastTimestamp": now}));
            call(events.patch(&event_name, &PatchParams::default(), &patch)).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}
