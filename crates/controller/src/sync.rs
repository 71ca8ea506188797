//! Feeds the compiler from the cluster.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures_util::stream::{LocalBoxStream, select_all};
use futures_util::{FutureExt, Stream, StreamExt};
use kube::Client;
use kube::runtime::watcher::Config;
use narthex_compile::{Admission, ApiObject, Compiled, Compiler, Kind, Object, Options, Update};
use tokio::sync::mpsc::Receiver;
use tokio::sync::oneshot;
use tokio::sync::watch::Sender;
use tokio::time::{MissedTickBehavior, interval};

use crate::fetch::Fetcher;
use crate::gateway_watches::GatewayWatches;
use crate::leader_input::{LeaderInput, ObjectStatus, StatusEntry, gates};
use crate::lean::MetadataOnly;
use crate::scope::{self, Scope, scopes};
use crate::watch::{Change, Watch};

/// Changes that are waiting are compiled together, and none waits for a later one.
const BATCH: usize = 1024;
/// How soon an expiry is noticed.
const CLOCK_INTERVAL: Duration = Duration::from_secs(5);

/// An Ingress, and where its verdict goes.
pub(crate) type Question = (Object, oneshot::Sender<Admission>);

type Item = (Object, Option<StatusEntry>);
type Changes = LocalBoxStream<'static, Change<Item>>;

pub(crate) async fn run(
    client: &Client,
    options: Options,
    mut questions: Receiver<Question>,
    mut published: tokio::sync::watch::Receiver<Vec<String>>,
    routes: Sender<Option<Compiled>>,
    inputs: Sender<Option<LeaderInput>>,
) {
    let mut unlisted = scopes(&options);
    let watch = |scope: Scope| {
        changes_of(&scope, client, options.serve_f5).map(move |change| (scope.clone(), change))
    };
    let mut changes = select_all(unlisted.iter().cloned().map(watch));
    let mut gateway_watches = GatewayWatches::default();
    let mut has_listed_any = false;
    let mut fetcher = Fetcher::new(client.clone(), options.watch_namespace.clone());
    let mut compiler = Compiler::new(options.clone());
    let mut statuses = ObjectStatus::default();
    let mut serving = None;
    let mut clock = interval(CLOCK_INTERVAL);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = clock.tick() => compiler.apply(Update::Time(SystemTime::now())),
            Some(answers) = fetcher.next() => for answer in answers {
                compiler.apply(answer);
            },
            Ok(()) = published.changed() => compiler.apply(Update::Published(published.borrow_and_update().clone())),
            Some((ingress, reply)) = questions.recv(), if serving.is_some() => {
                // The caller may have given up.
                let _ = reply.send(compiler.admit(&ingress));
                continue;
            }
            Some(first) = changes.next() => for (scope, change) in with_waiting(first, &mut changes).await {
                if calls_for_gateways(&change, &options) {
                    changes.extend(gateway_watches.begin(&options).into_iter().map(watch));
                }
                match change {
                    Change::Unavailable { is_absent } => {
                        // A start with ingress-nginx's role must not wait for Gateway API.
                        let is_certain = is_absent || (scope.kind == Kind::GatewayClass && has_listed_any);
                        if !gateway_watches.note_listed(&scope) && !is_lasting_refusal(&scope, &unlisted, is_certain) {
                            continue;
                        }
                        unlisted.remove(&scope);
                    }
                    Change::List(_) => {
                        has_listed_any = true;
                        unlisted.remove(&scope);
                        gateway_watches.note_listed(&scope);
                    }
                    _ => {}
                }
                for update in gateway_watches.pass(scope.kind, to_update(scope, change, &mut statuses)) {
                    compiler.apply(update);
                }
            },
            else => return,
        }
        if !unlisted.is_empty() || (gateway_watches.is_loading() && serving.is_none()) {
            continue;
        }
        let compiled = compiler.compile();
        fetcher.ask(&compiler.wanted());
        // Ready means loaded. After that, one slow fetch holds up nothing else.
        if let Some(compiled) = compiled
            && (serving.is_some() || compiler.is_complete())
        {
            routes.send_replace(Some(compiled.clone()));
            serving = if compiled.snapshot.is_some() { Some(compiled) } else { None };
        }
        let is_complete = compiler.is_complete() && !gateway_watches.is_loading();
        let input = |compiled| LeaderInput { compiled, is_complete, statuses: statuses.clone() };
        inputs.send_replace(serving.clone().map(input));
    }
}

/// A change, and those that have reached this machine behind it.
async fn with_waiting<T>(first: T, changes: &mut (impl Stream<Item = T> + Unpin)) -> Vec<T> {
    let mut batch = vec![first];
    let mut idle_turns = 0;
    // A connection's task hands over one chunk at a time, and only once it has had a turn.
    // Without those turns a burst would be compiled change by change, and fall behind.
    while batch.len() < BATCH && idle_turns < 3 {
        match changes.next().now_or_never().flatten() {
            Some(change) => {
                batch.push(change);
                idle_turns = 0;
            }
            None => {
                tokio::task::yield_now().await;
                idle_turns += 1;
            }
        }
    }
    batch
}

/// Whether to do without a kind that cannot be listed. A refusal after a list is a passing fault,
/// and no reason to change routes. One before the required kinds are listed may only mean that the
/// role is not in force yet, so the next one decides.
fn is_lasting_refusal(scope: &Scope, unlisted: &BTreeSet<Scope>, is_certain: bool) -> bool {
    unlisted.contains(scope) && (is_certain || unlisted.iter().all(|other| other.is_optional))
}

/// Whether it shows a GatewayClass of ours, or a Service that must go if its Gateway has gone.
fn calls_for_gateways(change: &Change<Item>, options: &Options) -> bool {
    let calls = |(object, entry): &Item| {
        object.is_gateway_class_of(&options.gateway_controller_name)
            || matches!(entry, Some(StatusEntry::LbService(made)) if made.infrastructure.is_some()
                && Some(object.name.namespace()) == options.own_namespace.as_deref())
    };
    match change {
        Change::Put(_, item) => calls(item),
        Change::List(items) => items.iter().any(|(_, item)| calls(item)),
        Change::Delete(_) | Change::Unavailable { .. } => false,
    }
}

fn to_update(
    Scope { kind, namespace, .. }: Scope,
    change: Change<Item>,
    statuses: &mut ObjectStatus,
) -> Update {
    statuses.forget(kind, namespace.as_deref(), &change);
    let mut split = |name, (object, entry): Item| {
        if let Some(entry) = entry {
            statuses.learn(name, entry);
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
        Change::Unavailable { is_absent: true } if kind.of_custom_resource().is_some() => {
            Update::List(kind, namespace, Vec::new())
        }
        Change::Unavailable { .. } => Update::Forbidden(kind),
    }
}

fn changes_of(scope: &Scope, client: &Client, keeps_all_pods: bool) -> Changes {
    let kind = scope.kind;
    let info = kind.info();
    let resource = scope::api_resource(kind);
    let config = Config { label_selector: scope.label_selector.clone(), ..Config::default() };
    if info.is_fetched_on_demand {
        let trim =
            move |object: MetadataOnly| Some((Object::unfetched(kind, &object.metadata), None));
        let watch = Watch::new(scope.apis(client), config, resource, info.is_crd);
        watch.first_from_cache().changes(trim).boxed_local()
    } else {
        let trim = move |object| {
            let conditions = StatusEntry::of_custom_resource(kind, &object);
            let (object, entry) = trim(scope::decode(kind, object)?, keeps_all_pods)?;
            Some((object, entry.or(conditions)))
        };
        Watch::new(scope.apis(client), config, resource, info.is_crd).changes(trim).boxed_local()
    }
}

fn trim(object: ApiObject, keeps_all_pods: bool) -> Option<Item> {
    // A cluster has many pods, and load balancers need only those with readiness gates.
    if !keeps_all_pods && matches!(&object, ApiObject::Pod(pod) if gates(pod).next().is_none()) {
        return None;
    }
    let entry = StatusEntry::of(&object);
    Some((object.into(), entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(kind: Kind, is_optional: bool) -> Scope {
        Scope { kind, namespace: None, label_selector: None, is_optional }
    }

    #[test]
    fn a_refusal_counts_only_between_the_required_lists_and_its_own() {
        let classes = scope(Kind::IngressClass, true);
        let ingresses = scope(Kind::Ingress, false);
        let mut unlisted = BTreeSet::from([classes.clone(), ingresses.clone()]);
        assert!(!is_lasting_refusal(&classes, &unlisted, false));
        assert!(!is_lasting_refusal(&ingresses, &unlisted, false));
        unlisted.remove(&ingresses);
        assert!(is_lasting_refusal(&classes, &unlisted, false));
        unlisted.remove(&classes);
        assert!(!is_lasting_refusal(&classes, &unlisted, false));
    }
}
