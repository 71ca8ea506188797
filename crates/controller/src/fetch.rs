//! Fetches the Secrets and ConfigMaps that routes refer to.
//!
//! ingress-nginx's RBAC allows no `get` on them, so each is asked for as a list of one.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client};
use narthex_compile::{FetchRequest, Kind, Object, Update};
use tokio::time::timeout;

use crate::lean::LeanObject;
use crate::replica::{CallError, call};
use crate::scope;

const AT_ONCE: usize = 16;
/// With this many Secrets wanted at the start, reading all TLS Secrets takes fewer calls.
const TOGETHER_FROM: usize = 64;
/// A watch does not say when it has sent all that there is, so such a pause counts as the end.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const FIRST_SECRET_TIMEOUT: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// What was asked for, and the answers that came.
type Fetch = LocalBoxFuture<'static, (Vec<FetchRequest>, Vec<Update>)>;

pub(crate) struct Fetcher {
    client: Client,
    /// The one namespace that is watched, if not all are.
    namespace: Option<String>,
    running: FuturesUnordered<Fetch>,
    asked: BTreeSet<FetchRequest>,
    has_read_all: bool,
}

impl Fetcher {
    pub(crate) fn new(client: Client, namespace: Option<String>) -> Self {
        Self {
            client,
            namespace,
            running: FuturesUnordered::new(),
            asked: BTreeSet::new(),
            has_read_all: false,
        }
    }

    /// Starts on as much of `wanted` as there is room for. Call it again after each answer.
    pub(crate) fn ask(&mut self, wanted: &BTreeSet<FetchRequest>) {
        let secrets =
            || wanted.difference(&self.asked).filter(|wanted| wanted.kind == Kind::Secret);
        if !self.has_read_all && secrets().count() >= TOGETHER_FROM {
            let secrets: Vec<_> = secrets().cloned().collect();
            self.has_read_all = true;
            self.asked.extend(secrets.clone());
            let api = scope::api(&self.client, Kind::Secret, self.namespace.as_deref());
            self.running.push(together(api, secrets).boxed_local());
        }
        let room = AT_ONCE.saturating_sub(self.running.len());
        for wanted in wanted.difference(&self.asked).take(room).cloned().collect::<Vec<_>>() {
            self.asked.insert(wanted.clone());
            self.running.push(one(self.client.clone(), wanted).boxed_local());
        }
    }

    /// The next answers, or `None` if nothing was asked. What stays unanswered stays wanted.
    pub(crate) async fn next(&mut self) -> Option<Vec<Update>> {
        let (asked, answers) = self.running.next().await?;
        for wanted in &asked {
            self.asked.remove(wanted);
        }
        Some(answers)
    }
}

async fn one(client: Client, wanted: FetchRequest) -> (Vec<FetchRequest>, Vec<Update>) {
    match by_name(&client, &wanted).await {
        Ok(found) => (vec![wanted.clone()], vec![Update::Fetched(wanted, found)]),
        Err(error) => {
            tracing::warn!(
                "cannot fetch {:?} {}, and will keep trying: {error}",
                wanted.kind,
                wanted.name
            );
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            (vec![wanted], Vec::new())
        }
    }
}

async fn by_name(client: &Client, request: &FetchRequest) -> Result<Option<Object>, CallError> {
    let FetchRequest { kind, name, .. } = request;
    let api = scope::api::<LeanObject>(client, *kind, Some(name.namespace()));
    let only = ListParams::default().fields(&format!("metadata.name={}", name.name()));
    let found = call(api.list(&only)).await?.items.into_iter().next();
    Ok(found.and_then(|object| scope::decode(*kind, object)).map(Object::from))
}

/// Reads the API server's cache, one Secret at a time. A list would have etcd read for Secrets of all
/// types. Whatever this misses, by failing, by its type or by its age, is then asked for by name.
async fn together(
    api: Api<LeanObject>,
    wanted: Vec<FetchRequest>,
) -> (Vec<FetchRequest>, Vec<Update>) {
    let mut missing: BTreeMap<_, _> = wanted.iter().map(|wanted| (&wanted.name, wanted)).collect();
    let only_tls = WatchParams::default().fields("type=kubernetes.io/tls");
    let Ok(events) = call(api.watch(&only_tls, "0")).await else { return (wanted, Vec::new()) };
    let mut events = pin!(events);
    let mut answers = Vec::new();
    let mut patience = FIRST_SECRET_TIMEOUT;
    while !missing.is_empty()
        && let Ok(Some(Ok(WatchEvent::Added(secret)))) = timeout(patience, events.next()).await
    {
        patience = LONGEST_PAUSE;
        if let Some(wanted) = missing.remove(&Object::name_of(&secret.metadata))
            && secret.metadata.resource_version.as_ref() == Some(&wanted.version)
            && let Some(secret) = scope::decode(Kind::Secret, secret)
        {
            answers.push(Update::Fetched(wanted.clone(), Some(secret.into())));
        }
    }
    (wanted, answers)
}
