//! Fetches the Secrets and ConfigMaps that routes refer to.
//!
//! ingress-nginx's RBAC allows no `get` on them, so each is asked for as a list of one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client};
use narthex_compile::{FetchRequest, Kind, Object, Update};

use crate::replica::{CallError, call};
use crate::scope;

const AT_ONCE: usize = 16;
/// With this many Secrets wanted at the start, paging through all TLS Secrets takes fewer calls.
const PAGED_FROM: usize = 64;
const PAGE_SIZE: u32 = 250;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// What was asked for, and the answers that came.
type Fetch = LocalBoxFuture<'static, (Vec<FetchRequest>, Vec<Update>)>;

pub(crate) struct Fetcher {
    client: Client,
    /// The one namespace that is watched, if not all are.
    namespace: Option<String>,
    running: FuturesUnordered<Fetch>,
    asked: BTreeSet<FetchRequest>,
    has_paged: bool,
}

impl Fetcher {
    pub(crate) fn new(client: Client, namespace: Option<String>) -> Self {
        Self {
            client,
            namespace,
            running: FuturesUnordered::new(),
            asked: BTreeSet::new(),
            has_paged: false,
        }
    }

    /// Starts on as much of `wanted` as there is room for. Call it again after each answer.
    pub(crate) fn ask(&mut self, wanted: &BTreeSet<FetchRequest>) {
        let secrets =
            || wanted.difference(&self.asked).filter(|wanted| wanted.kind == Kind::Secret);
        if !self.has_paged && secrets().count() >= PAGED_FROM {
            let secrets: Vec<_> = secrets().cloned().collect();
            self.has_paged = true;
            self.asked.extend(secrets.clone());
            let api = scope::api(&self.client, Kind::Secret, self.namespace.as_deref());
            self.running.push(in_pages(api, secrets).boxed_local());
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
    let api = scope::api::<DynamicObject>(client, *kind, Some(name.namespace()));
    let only = ListParams::default().fields(&format!("metadata.name={}", name.name()));
    let found = call(api.list(&only)).await?.items.into_iter().next();
    Ok(found.and_then(|object| scope::decode(*kind, object)).map(Object::from))
}

async fn in_pages(
    api: Api<DynamicObject>,
    wanted: Vec<FetchRequest>,
) -> (Vec<FetchRequest>, Vec<Update>) {
    let by_name: BTreeMap<_, _> = wanted.iter().map(|wanted| (&wanted.name, wanted)).collect();
    let mut page = ListParams::default().fields("type=kubernetes.io/tls").limit(PAGE_SIZE);
    let mut answers = Vec::new();
    // Whatever this misses, by failing or by its type, is then asked for by name.
    while let Ok(list) = call(api.list(&page)).await {
        answers.extend(list.items.into_iter().filter_map(|secret| {
            let wanted = *by_name.get(&Object::name_of(&secret.metadata))?;
            Some(Update::Fetched(wanted.clone(), Some(scope::decode(Kind::Secret, secret)?.into())))
        }));
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            break;
        }
    }
    (wanted, answers)
}
