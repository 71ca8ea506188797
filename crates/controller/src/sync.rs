//! Feeds the compiler from the cluster.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use futures_util::stream::{LocalBoxStream, select_all};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Pod, Secret};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::IngressClass;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use narthex_compile::{Compiled, Compiler, Kind, Object, Options, Update};

use tokio::sync::mpsc::Receiver;
use tokio::sync::watch::Sender;
use tokio::time::{MissedTickBehavior, interval};

use crate::class_params::ClassParams;
use crate::fetch::Fetcher;
use crate::view::{Fact, LeaderInput, ObjectStatus, gates};
use crate::watch::{self, Change, Watched};
use crate::webhook::Question;

/// Changes that are waiting are compiled together, and none waits for a later one.
const BATCH: usize = 1024;
/// How soon an expiry is noticed.
const CLOCK_INTERVAL: Duration = Duration::from_secs(5);

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    /// Loading goes on without it if it is forbidden.
    pub(crate) is_optional: bool,
}

type Item = (Object, Option<Fact>);
type Changes = LocalBoxStream<'static, Change<Item>>;

pub(crate) async fn run(
    client: &Client,
    options: Options,
    mut questions: Receiver<Question>,
    mut published: tokio::sync::watch::Receiver<Vec<String>>,
    routes: Sender<Option<Compiled>>,
    views: Sender<Option<LeaderInput>>,
) {
    let mut unlisted = scopes(&options);
    let watches = unlisted.iter().cloned().map(|scope| {
        changes_of(&scope, client, &options).map(move |change| (scope.clone(), change))
    });
    let mut changes = select_all(watches).ready_chunks(BATCH);
    let mut fetcher = Fetcher::new(client.clone(), options.watch_namespace.clone());
    let mut compiler = Compiler::new(options);
    let mut facts = ObjectStatus::default();
    let mut serving = None;
    let mut clock = interval(CLOCK_INTERVAL);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = clock.tick() => compiler.apply(Update::Time(SystemTime::now())),
            Some(answers) = fetcher.next() => answers.into_iter().for_each(|answer| compiler.apply(answer)),
            Ok(()) = published.changed() => compiler.apply(Update::Published(published.borrow_and_update().clone())),
            Some((ingress, reply)) = questions.recv(), if serving.is_some() => {
                // The caller may have given up.
                let _ = reply.send(compiler.admit(&ingress));
                continue;
            }
            Some(batch) = changes.next() => for (scope, change) in batch {
                match change {
                    // A refusal after a list is a passing fault, and no reason to change routes.
                    Change::Unavailable if !(scope.is_optional && unlisted.remove(&scope)) => continue,
                    Change::List(_) => drop(unlisted.remove(&scope)),
                    _ => {}
                }
                compiler.apply(to_update(scope, change, &mut facts));
            },
            else => return,
        }
        if !unlisted.is_empty() {
            continue;
        }
        let compiled = compiler.compile();
        fetcher.ask(&compiler.wanted());
        // Ready means loaded. After that, one slow fetch holds up nothing else.
        if let Some(compiled) = compiled.filter(|_| serving.is_some() || compiler.is_complete()) {
            routes.send_replace(Some(compiled.clone()));
            serving = compiled.snapshot.is_some().then_some(compiled);
        }
        views.send_replace(
            serving.clone().map(|compiled| LeaderInput { compiled, facts: facts.clone() }),
        );
    }
}

pub(crate) fn scopes(options: &Options) -> BTreeSet<Scope> {
    let own = Kind::ALL.into_iter().filter_map(|kind| match kind {
        Kind::Namespace if options.watch_namespace_selector.is_some() => {
            Some(Scope { kind, namespace: None, is_optional: false })
        }
        Kind::Namespace | Kind::Node | Kind::Pod | Kind::IngressClassParams
            if !options.serves_alb() =>
        {
            None
        }
        // Taking their absence for granted would delete the Services of load balancers.
        Kind::IngressClass if options.serves_alb() && !options.is_dry_run => {
            Some(Scope { kind, namespace: None, is_optional: false })
        }
        // Roles from before IngressClasses, and those for one namespace, have no rule for them.
        Kind::IngressClass | Kind::Namespace | Kind::Node | Kind::IngressClassParams => {
            Some(Scope { kind, namespace: None, is_optional: true })
        }
        Kind::Pod => {
            Some(Scope { kind, namespace: options.watch_namespace.clone(), is_optional: true })
        }
        _ => Some(Scope { kind, namespace: options.watch_namespace.clone(), is_optional: false }),
    });
    let elsewhere = options
        .named_scopes()
        .filter(|(_, named)| options.watch_namespace.as_ref().is_some_and(|own| own != named));
    own.chain(elsewhere.map(|(kind, namespace)| Scope {
        kind,
        namespace: Some(namespace.into()),
        is_optional: true,
    }))
    .collect()
}

fn to_update(
    Scope { kind, namespace, .. }: Scope,
    change: Change<Item>,
    facts: &mut ObjectStatus,
) -> Update {
    facts.forget(kind, namespace.as_deref(), &change);
    let mut split = |name, (object, fact): Item| {
        if let Some(fact) = fact {
            facts.learn(name, fact);
        }
        object
    };
    match change {
        Change::Put(name, item) => Update::Put(split(name, item)),
        Change::Delete(name) => Update::Delete(kind, name),
        Change::List(items) => Update::List(
            kind,
            namespace,
            items.into_iter().map(|(name, item)| split(name, item)).collect(),
        ),
        Change::Unavailable => Update::Forbidden(kind),
    }
}

fn changes_of(scope: &Scope, client: &Client, options: &Options) -> Changes {
    let client = client.clone();
    let all = Config::default();
    match scope.kind {
        Kind::Ingress => whole(scope.api(client), all, Fact::of_ingress),
        Kind::Service => whole(scope.api(client), all, Fact::of_service),
        Kind::Node => whole::<Node>(Api::all(client), all, |_| None),
        Kind::Pod => {
            let trim = |DeserializeGuard(pod): DeserializeGuard<Pod>| {
                let pod = pod.ok().filter(|pod| gates(pod).next().is_some())?;
                let fact = Fact::of_pod(&pod);
                Some((pod.into(), fact))
            };
            watch::changes(scope.api(client), all, trim).boxed_local()
        }
        Kind::IngressClassParams => {
            let trim = |ClassParams(params)| Some((params.into(), None));
            watch::changes(Api::all(client), all, trim).boxed_local()
        }
        Kind::EndpointSlice => whole::<EndpointSlice>(scope.api(client), all, |_| None),
        Kind::Secret => metadata::<Secret>(scope.kind, scope.api(client)),
        Kind::ConfigMap => metadata::<ConfigMap>(scope.kind, scope.api(client)),
        Kind::IngressClass => whole::<IngressClass>(Api::all(client), all, Fact::of_class),
        Kind::Namespace => {
            let selected =
                all.labels(options.watch_namespace_selector.as_deref().unwrap_or_default());
            whole::<Namespace>(Api::all(client), selected, |_| None)
        }
    }
}

fn whole<K: Watched + Into<Object>>(
    api: Api<DeserializeGuard<K>>,
    config: Config,
    fact: fn(&K) -> Option<Fact>,
) -> Changes {
    let trim = move |object: K| {
        let fact = fact(&object);
        (object.into(), fact)
    };
    watch::guarded(api, config, trim).boxed_local()
}

fn metadata<K: Watched>(kind: Kind, api: Api<PartialObjectMeta<K>>) -> Changes {
    let trim =
        move |object: PartialObjectMeta<K>| Some((Object::unfetched(kind, &object.metadata), None));
    watch::changes(api, Config::default(), trim).boxed_local()
}

impl Scope {
    pub(crate) fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        client: Client,
    ) -> Api<K> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }
}
