//! Feeds the compiler from the cluster.

use std::collections::BTreeSet;

use futures_util::StreamExt;
use futures_util::stream::{LocalBoxStream, select_all};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use narthex_compile::{Compiled, Compiler, Kind, Object, Update};
use narthex_model::ObjectName;
use tokio::sync::watch::Sender;

use crate::fetch::Fetcher;
use crate::leader::Address;
use crate::watch::{self, Change, Watched};

/// Changes that are waiting are compiled together, and none waits for a later one.
const BATCH: usize = 1024;

/// What the leader works from.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) compiled: Compiled,
    pub(crate) ingresses: Ingresses,
}

type Ingresses = imbl::HashMap<ObjectName, IngressState>;

/// What compiling has no use for.
#[derive(Clone)]
pub(crate) struct IngressState {
    pub(crate) uid: String,
    pub(crate) addresses: Vec<Address>,
}

type Item = (Object, Option<IngressState>);
type Changes = LocalBoxStream<'static, (Kind, Change<Item>)>;

pub(crate) async fn run(
    client: &Client,
    mut compiler: Compiler,
    routes: Sender<Option<Compiled>>,
    views: Sender<Option<View>>,
) {
    let mut changes =
        select_all(Kind::ALL.map(|kind| changes_of(kind, client))).ready_chunks(BATCH);
    let mut fetcher = Fetcher::new(client.clone());
    let mut unlisted = BTreeSet::from(Kind::ALL);
    let mut ingresses = Ingresses::new();
    let mut latest = None;
    loop {
        tokio::select! {
            Some(batch) = changes.next() => for (kind, change) in batch {
                let Some(update) = to_update(kind, change, &mut ingresses) else { continue };
                if matches!(update, Update::List(..) | Update::Forbidden(_)) {
                    unlisted.remove(&kind);
                }
                compiler.apply(update);
            },
            Some(answers) = fetcher.next() => answers.into_iter().for_each(|answer| compiler.apply(answer)),
            else => return,
        }
        if !unlisted.is_empty() {
            continue;
        }
        let compiled = compiler.compile();
        fetcher.ask(&compiler.wanted());
        // Ready means loaded. After that, one slow fetch holds up nothing else.
        if let Some(compiled) = compiled.filter(|_| latest.is_some() || compiler.is_complete()) {
            routes.send_replace(Some(compiled.clone()));
            latest = Some(compiled);
        }
        views.send_replace(
            latest.clone().map(|compiled| View { compiled, ingresses: ingresses.clone() }),
        );
    }
}

fn to_update(kind: Kind, change: Change<Item>, ingresses: &mut Ingresses) -> Option<Update> {
    if kind == Kind::Ingress {
        match &change {
            Change::Delete(name) => drop(ingresses.remove(name)),
            Change::List(_) => ingresses.clear(),
            Change::Put(..) | Change::Forbidden => {}
        }
    }
    let mut split = |name, (object, state): Item| {
        ingresses.extend(state.map(|state| (name, state)));
        object
    };
    match change {
        Change::Put(name, item) => Some(Update::Put(split(name, item))),
        Change::Delete(name) => Some(Update::Delete(kind, name)),
        Change::List(items) => Some(Update::List(
            kind,
            items.into_iter().map(|(name, item)| split(name, item)).collect(),
        )),
        // Roles from before IngressClasses have no rule for them. Every other kind is needed.
        Change::Forbidden => (kind == Kind::IngressClass).then_some(Update::Forbidden(kind)),
    }
}

fn changes_of(kind: Kind, client: &Client) -> Changes {
    let client = client.clone();
    match kind {
        Kind::Ingress => whole(kind, client, |ingress: &Ingress| {
            let uid = ingress.metadata.uid.clone().unwrap_or_default();
            Some(IngressState { uid, addresses: Address::of_ingress(ingress) })
        }),
        Kind::IngressClass => whole::<IngressClass>(kind, client, |_| None),
        Kind::Service => whole::<Service>(kind, client, |_| None),
        Kind::EndpointSlice => whole::<EndpointSlice>(kind, client, |_| None),
        Kind::Secret => metadata::<Secret>(kind, client),
        Kind::ConfigMap => metadata::<ConfigMap>(kind, client),
    }
}

fn whole<K: Watched + Into<Object>>(
    kind: Kind,
    client: Client,
    state: fn(&K) -> Option<IngressState>,
) -> Changes {
    let trim = move |object: K| {
        let state = state(&object);
        (object.into(), state)
    };
    let changes = watch::guarded(Api::all(client), Config::default(), trim);
    changes.map(move |change| (kind, change)).boxed_local()
}

fn metadata<K: Watched>(kind: Kind, client: Client) -> Changes {
    let trim =
        move |object: PartialObjectMeta<K>| Some((Object::unfetched(kind, &object.metadata), None));
    let changes = watch::changes(Api::all(client), Config::default(), trim);
    changes.map(move |change| (kind, change)).boxed_local()
}
