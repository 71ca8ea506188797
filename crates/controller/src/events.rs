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
use narthex_model::{Diagnosis, FieldPath, ObjectKind, ObjectRef, Reason, Subject};
use serde_json::json;
use tokio::sync::watch::Receiver;

use crate::leader_input::LeaderInput;
use crate::replica::{CallError, Replica, call};
use crate::state::ControllerState;

const TICK: Duration = Duration::from_millis(500);
const WRITES_PER_TICK: usize = 10;
/// Objects that are applied together arrive apart. What mends itself this soon is no news.
const SETTLE: Duration = Duration::from_secs(2);
/// The API server forgets an Event after an hour.
const REFRESH: Duration = Duration::from_secs(30 * 60);
/// The pause after a failure, or after a change of wording.
const RETRY: Duration = Duration::from_secs(15);
const NAME_STEM_LENGTH: usize = 200;

/// A problem keeps one Event however its wording changes, and whichever replica writes it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// The object with its uid. `None` is the controller's own pod.
    object: Option<(ObjectRef, String)>,
    reason: Reason,
    field: FieldPath,
}

struct Open {
    message: String,
    due: Instant,
}

/// The Events that are to exist.
pub struct Messages(HashMap<Key, String>);

/// `news` gives the messages whenever they may have changed.
pub async fn run(replica: &Replica, mut news: impl FnMut() -> Option<Messages>) {
    let mut open = HashMap::<Key, Open>::new();
    loop {
        let now = Instant::now();
        if let Some(Messages(current)) = news() {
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
            let outcome = write(replica, key, &open.message).await;
            open.due = now + if outcome.is_ok() { REFRESH } else { RETRY };
            if let Err(error) = outcome {
                tracing::warn!("cannot write a {} Event: {error}", key.reason);
            }
        }))
        .await;
        tokio::time::sleep(TICK).await;
    }
}

impl Messages {
    /// A diagnosis is left out if its object has no `uid`.
    pub fn of<'a>(
        diagnoses: impl IntoIterator<Item = &'a Diagnosis>,
        uid: impl Fn(&Subject) -> Option<String>,
    ) -> Self {
        let keyed = |diagnosis: &Diagnosis| {
            let (object, message) = match &diagnosis.subject {
                Subject::Object(object) if object.kind == ObjectKind::CONFIG_MAP => {
                    (None, format!("{object}, {}", diagnosis.message()))
                }
                Subject::Controller => (None, diagnosis.message()),
                Subject::Object(object) => {
                    (Some((object.clone(), uid(&diagnosis.subject)?)), diagnosis.message())
                }
            };
            Some((
                Key { object, reason: diagnosis.reason, field: diagnosis.field.clone() },
                message,
            ))
        };
        let mut messages = HashMap::<Key, String>::new();
        for (key, message) in diagnoses.into_iter().filter_map(keyed) {
            // One field can have several problems.
            messages
                .entry(key)
                .and_modify(|all| *all += &format!("\n{message}"))
                .or_insert(message);
        }
        Self(messages)
    }
}

/// Every replica reports what it has seen itself.
pub(crate) async fn report_observed(
    state: &ControllerState,
    inputs: Receiver<Option<LeaderInput>>,
) {
    let mut observed = state.observed.subscribe();
    let news = || {
        if !observed.has_changed().ok()? {
            return None;
        }
        let input = inputs.borrow();
        let statuses = &input.as_ref()?.statuses;
        Some(Messages::of(&observed.borrow_and_update().diagnoses, |subject| statuses.uid(subject)))
    };
    run(&state.replica(), news).await;
}

async fn write(
    Replica { client, pod: own }: &Replica,
    key: &Key,
    message: &str,
) -> Result<(), CallError> {
    let (api_version, kind, name, uid) = match &key.object {
        Some((ObjectRef { kind, name }, uid)) => {
            (kind.api_version(), kind.kind, name, Some(uid.clone()))
        }
        None => {
            let pods = Api::<Pod>::namespaced(client.clone(), own.namespace());
            let pod = call(pods.get_opt(own.name())).await?;
            ("v1".into(), "Pod", own, pod.and_then(|pod| pod.metadata.uid))
        }
    };
    let stem: String = name.name().chars().take(NAME_STEM_LENGTH).collect();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
    let event_name = format!("{}.{hash:016x}", stem.trim_end_matches(['.', '-']));
    let namespace = Some(name.namespace()).filter(|namespace| !namespace.is_empty());
    let now = Time(Timestamp::now());
    let event = Event {
        metadata: ObjectMeta { name: Some(event_name.clone()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(api_version),
            kind: Some(kind.into()),
            namespace: namespace.map(Into::into),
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
    // The API server takes an Event about a GatewayClass, which has no namespace, only in this one.
    let events = Api::<Event>::namespaced(client.clone(), namespace.unwrap_or("default"));
    match call(events.create(&PostParams::default(), &event)).await {
        Err(error) if error.has_code(409) => {
            let patch = Patch::Merge(json!({"message": message, "lastTimestamp": now}));
            call(events.patch(&event_name, &PatchParams::default(), &patch)).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}
