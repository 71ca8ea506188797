//! Keeps a copy of the objects up to date.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use futures_util::StreamExt;
use futures_util::stream::{LocalBoxStream, select_all};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{self as core, Namespace, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use kube::api::DynamicObject;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use narthex_compile::{IngressClassParams, Kind, Object, Update};
use narthex_controller::parts::{Change, Gated, Watched, api_resource, changes, changes_of_crd};
use narthex_model::{ObjectKind, ObjectName, Subject};
use tokio::sync::watch::{Receiver, Sender};

use super::{Node, Objects};
use crate::metadata::Metadata;
use crate::options::Options;
use crate::quic::ServerIds;
use crate::resources::{Binding, binding_resource};

pub(crate) struct Reflector {
    objects: RefCell<Objects>,
    /// These two signal the changes that bear on stacks and on targets.
    stacks: Sender<()>,
    targets: Sender<()>,
    is_loaded: Sender<bool>,
}

/// An object as the parser takes it, and what else is kept of it.
type Item<T> = (Object, T);

struct PodFacts {
    gated: Option<Gated>,
    has_ready_containers: bool,
    server_ids: Option<ServerIds>,
}

enum WatchEvent {
    Plain(Kind, Change<Item<()>>),
    WithMetadata(Kind, Change<Item<Metadata>>),
    Node(Change<Item<Node>>),
    Pod(Change<Item<PodFacts>>),
    Binding(Change<Box<Binding>>),
}

impl Reflector {
    pub(crate) fn new(options: &Options) -> Self {
        let objects = RefCell::new(Objects::new(options));
        Self {
            objects,
            stacks: Sender::default(),
            targets: Sender::default(),
            is_loaded: Sender::default(),
        }
    }

    /// The result must never be held across an await.
    pub(crate) fn objects(&self) -> Ref<'_, Objects> {
        self.objects.borrow()
    }

    pub(crate) fn stack_changes(&self) -> Receiver<()> {
        self.stacks.subscribe()
    }

    pub(crate) fn target_changes(&self) -> Receiver<()> {
        self.targets.subscribe()
    }

    pub(crate) fn is_loaded(&self) -> bool {
        *self.is_loaded.borrow()
    }

    /// Returns once every kind has been listed to its end.
    pub(crate) async fn loaded(&self) {
        let _ = self.is_loaded.subscribe().wait_for(|is_loaded| *is_loaded).await;
    }

    pub(crate) async fn follow(&self, client: &Client, namespace: Option<&str>) {
        let watches = watches(client, namespace);
        let mut unlisted = BTreeSet::from_iter(0..watches.len());
        let numbered =
            watches.into_iter().enumerate().map(|(at, watch)| watch.map(move |event| (at, event)));
        let mut all = select_all(numbered);
        while let Some((at, event)) = all.next().await {
            if event.ends_loading() {
                unlisted.remove(&at);
            } else if matches!(event, WatchEvent::Binding(Change::Unavailable { .. }))
                && unlisted.contains(&at)
            {
                tracing::warn!(
                    "waiting until TargetGroupBindings can be listed. Is their CRD installed?"
                );
            }
            let is_for_stacks = !matches!(
                event,
                WatchEvent::Node(_)
                    | WatchEvent::Pod(_)
                    | WatchEvent::Plain(Kind::EndpointSlice, _)
            );
            if self.objects.borrow_mut().apply(event) {
                self.stacks.send_if_modified(|()| is_for_stacks);
                self.targets.send_replace(());
            }
            self.is_loaded.send_if_modified(|was| {
                std::mem::replace(was, unlisted.is_empty()) != unlisted.is_empty()
            });
        }
    }
}

impl WatchEvent {
    fn ends_loading(&self) -> bool {
        matches!(
            self,
            // An Ingress that needs missing parameters is left as it is, so their absence loses
            // nothing.
            Self::Plain(Kind::IngressClassParams, Change::Unavailable { .. })
                | Self::Plain(_, Change::List(_))
                | Self::WithMetadata(_, Change::List(_))
                | Self::Node(Change::List(_))
                | Self::Pod(Change::List(_))
                | Self::Binding(Change::List(_))
        )
    }
}

impl Objects {
    /// Returns whether anything has changed.
    fn apply(&mut self, event: WatchEvent) -> bool {
        let Self { parsed, meta, bindings, nodes, gated, unready, server_ids } = self;
        let (update, has_changed) = match event {
            WatchEvent::Plain(kind, change) => (to_update(kind, &change), false),
            WatchEvent::WithMetadata(kind, change) => {
                let key = if kind == Kind::Ingress { Subject::ingress } else { Subject::service };
                let is_listed =
                    |subject: &Subject| subject.is(ObjectKind::INGRESS) == (kind == Kind::Ingress);
                (
                    to_update(kind, &change),
                    keep(meta, &change, key, is_listed, |item| Some(item.1.clone())),
                )
            }
            WatchEvent::Node(change) => (
                to_update(Kind::Node, &change),
                keep(nodes, &change, |it| it, |_| true, |item| Some(item.1.clone())),
            ),
            WatchEvent::Pod(change) => {
                let if_unready = |item: &Item<PodFacts>| {
                    if item.1.has_ready_containers { None } else { Some(()) }
                };
                let has_changed =
                    keep(gated, &change, |it| it, |_| true, |item| item.1.gated.clone())
                        | keep(unready, &change, |it| it, |_| true, if_unready)
                        | keep(
                            server_ids,
                            &change,
                            |it| it,
                            |_| true,
                            |item| item.1.server_ids.clone(),
                        );
                (to_update(Kind::Pod, &change), has_changed)
            }
            WatchEvent::Binding(change) => {
                (None, keep(bindings, &change, |it| it, |_| true, |it| Some(Binding::clone(it))))
            }
        };
        update.is_some_and(|update| parsed.apply(update)) | has_changed
    }
}

fn to_update<T>(kind: Kind, change: &Change<Item<T>>) -> Option<Update> {
    Some(match change {
        Change::Put(_, (object, _)) => Update::Put(object.clone()),
        Change::Delete(name) => Update::Delete(kind, name.clone()),
        Change::List(items) => {
            Update::List(kind, None, items.iter().map(|(_, item)| item.0.clone()).collect())
        }
        Change::Unavailable { .. } => return None,
    })
}

/// `is_listed` tells the keys that a list replaces. Returns whether the map may have changed.
fn keep<T, K: Ord, V: Clone + PartialEq>(
    map: &mut BTreeMap<K, V>,
    change: &Change<T>,
    key: fn(ObjectName) -> K,
    is_listed: impl Fn(&K) -> bool,
    value: impl Fn(&T) -> Option<V>,
) -> bool {
    match change {
        Change::Put(name, item) => match value(item) {
            Some(new) => map.insert(key(name.clone()), new.clone()) != Some(new),
            None => map.remove(&key(name.clone())).is_some(),
        },
        Change::Delete(name) => map.remove(&key(name.clone())).is_some(),
        Change::List(items) => {
            map.retain(|key, _| !is_listed(key));
            map.extend(
                items.iter().filter_map(|(name, item)| Some((key(name.clone()), value(item)?))),
            );
            true
        }
        Change::Unavailable { .. } => false,
    }
}

/// An object that cannot be decoded fails its list. Were it left out, its resources would look
/// unwanted.
fn watches(client: &Client, namespace: Option<&str>) -> Vec<LocalBoxStream<'static, WatchEvent>> {
    fn watch<K: Watched<DynamicType = ()>, T: 'static>(
        api: Api<K>,
        trim: fn(K) -> Option<T>,
        event: impl Fn(Change<T>) -> WatchEvent + 'static,
    ) -> LocalBoxStream<'static, WatchEvent> {
        changes(api, Config::default(), trim).map(event).boxed_local()
    }
    fn scoped<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        client: &Client,
        namespace: Option<&str>,
    ) -> Api<K> {
        namespace
            .map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name))
    }
    fn plain<K: Into<Object>>(object: K) -> Option<Item<()>> {
        Some((object.into(), ()))
    }
    let of = |kind| move |change| WatchEvent::Plain(kind, change);
    let bindings = match namespace {
        Some(name) => Api::namespaced_with(client.clone(), name, &binding_resource()),
        None => Api::all_with(client.clone(), &binding_resource()),
    };
    let params = api_resource(Kind::IngressClassParams);
    let trim_params = |DynamicObject { metadata, data, .. }| {
        plain(IngressClassParams { metadata, spec: data["spec"].clone() })
    };
    vec![
        watch(scoped(client, namespace), ingress, |change| {
            WatchEvent::WithMetadata(Kind::Ingress, change)
        }),
        watch(scoped(client, namespace), service, |change| {
            WatchEvent::WithMetadata(Kind::Service, change)
        }),
        watch(scoped(client, namespace), pod, WatchEvent::Pod),
        changes_of_crd(bindings, binding_resource(), |it| Some(Box::new(it.into())))
            .map(WatchEvent::Binding)
            .boxed_local(),
        watch(scoped(client, namespace), plain::<EndpointSlice>, of(Kind::EndpointSlice)),
        watch(Api::all(client.clone()), node, WatchEvent::Node),
        watch(Api::all(client.clone()), plain::<IngressClass>, of(Kind::IngressClass)),
        watch(Api::all(client.clone()), plain::<Namespace>, of(Kind::Namespace)),
        changes_of_crd(Api::all_with(client.clone(), &params), params, trim_params)
            .map(of(Kind::IngressClassParams))
            .boxed_local(),
    ]
}

fn ingress(ingress: Ingress) -> Option<Item<Metadata>> {
    let entries = ingress.status.clone().and_then(|status| status.load_balancer?.ingress);
    let addresses = entries.into_iter().flatten().filter_map(|entry| entry.hostname.or(entry.ip));
    let meta = Metadata::of(&ingress.metadata, Some(addresses.collect()));
    Some((ingress.into(), meta))
}

fn service(service: Service) -> Option<Item<Metadata>> {
    let entries = service.status.clone().and_then(|status| status.load_balancer?.ingress);
    let addresses = entries.into_iter().flatten().filter_map(|entry| entry.hostname.or(entry.ip));
    let has_status =
        service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer"));
    let addresses = if has_status { Some(addresses.collect()) } else { None };
    let meta = Metadata::of(&service.metadata, addresses);
    Some((service.into(), meta))
}

fn node(node: core::Node) -> Option<Item<Node>> {
    let provider = node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref());
    let instance = provider.and_then(|id| id.rsplit('/').next()).filter(|id| id.starts_with("i-"));
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let own = Node {
        is_unknown: conditions.any(|it| it.type_ == "Ready" && it.status == "Unknown"),
        instance: instance.map(Into::into),
        labels: node.metadata.labels.clone().unwrap_or_default(),
    };
    Some((node.into(), own))
}

/// Nothing is kept of a pod that has ready containers, no gate and no server ID, as most do.
fn pod(pod: Pod) -> Option<Item<PodFacts>> {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let has_ready_containers =
        conditions.any(|it| it.type_ == "ContainersReady" && it.status == "True");
    let server_ids = ServerIds::of(&pod);
    if has_ready_containers && server_ids.is_none() && pod.spec.as_ref()?.readiness_gates.is_none()
    {
        return None;
    }
    let facts = PodFacts { gated: Gated::of(&pod), has_ready_containers, server_ids };
    Some((pod.into(), facts))
}
