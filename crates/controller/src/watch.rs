//! Watches that never give up, and never pass on half a list.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use narthex_compile::Object;
use narthex_model::ObjectName;
use serde::de::DeserializeOwned;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// Errors further apart than this belong to different outages.
const CALM: Duration = Duration::from_secs(60);
/// A connection that died in silence is noticed when its watch should have ended.
const WATCH_SECONDS: u32 = 120;
/// The API server itself gives up on a request after 60 seconds.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);

pub enum Change<T> {
    Put(ObjectName, T),
    Delete(ObjectName),
    List(Vec<(ObjectName, T)>),
    /// RBAC does not allow the list, or its CRD is not installed. The watch goes on asking.
    Unavailable,
}

pub trait Watched:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static> Watched
    for K
{
}

/// Decodes objects one by one, so that a bad one counts as absent and stops nothing.
pub(crate) fn guarded<K: Watched, T>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
    trim: impl Fn(K) -> T,
) -> impl Stream<Item = Change<T>> {
    changes(api, config, move |DeserializeGuard(decoded)| {
        let decoded = decoded.inspect_err(|invalid| {
            let name = Object::name_of(&invalid.metadata);
            tracing::error!("{} {name} cannot be decoded and is left out: {invalid}", K::kind(&()));
        });
        decoded.ok().map(&trim)
    })
}

/// Each object is cut down by `trim` as it arrives, so a list is never held whole.
pub fn changes<K: Watched, T>(
    api: Api<K>,
    config: watcher::Config,
    trim: impl Fn(K) -> Option<T>,
) -> impl Stream<Item = Change<T>> {
    let start =
        move || watcher::watcher(api.clone(), config.clone().timeout(WATCH_SECONDS)).boxed();
    stream::unfold(
        (start(), start, trim, Backoff::default()),
        async |(mut events, start, trim, mut backoff)| {
            // While a list is under way.
            let mut list = None::<Vec<_>>;
            let change = loop {
                backoff.wait().await;
                // kube notices a silent watch, but would wait for ever for a page of a list.
                let patience = if list.is_some() { PAGE_TIMEOUT } else { Duration::MAX };
                let Ok(event) = tokio::time::timeout(patience, events.next()).await else {
                    tracing::warn!(
                        "a list of {} got no answer, and is asked for again",
                        K::plural(&())
                    );
                    events = start();
                    list = None;
                    continue;
                };
                match event? {
                    Ok(Event::Init) => list = Some(Vec::new()),
                    Ok(Event::InitApply(object)) => {
                        let name = Object::name_of(object.meta());
                        list.get_or_insert_default()
                            .extend(trim(object).map(|trimmed| (name, trimmed)));
                    }
                    Ok(Event::InitDone) => break Change::List(list.unwrap_or_default()),
                    Ok(Event::Apply(object)) => {
                        let name = Object::name_of(object.meta());
                        break match trim(object) {
                            Some(trimmed) => Change::Put(name, trimmed),
                            None => Change::Delete(name),
                        };
                    }
                    Ok(Event::Delete(object)) => {
                        break Change::Delete(Object::name_of(object.meta()));
                    }
                    Err(error) => {
                        let is_absent =
                            list_status(&error) == Some(404) && K::group(&()).ends_with(".aws");
                        if backoff.note_failure() && !is_absent {
                            report::<K>(&error);
                        }
                        if is_absent || list_status(&error) == Some(403) {
                            break Change::Unavailable;
                        }
                        // kube would ask for the same version again, whatever is wrong with it.
                        if let watcher::Error::WatchError(status)
                        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) = &error
                            && status.code != 429
                        {
                            events = start();
                            list = None;
                        }
                    }
                }
            };
            Some((change, (events, start, trim, backoff)))
        },
    )
}

/// The whole current set, after each change to it.
pub(crate) fn mirror<T: Clone>(
    changes: impl Stream<Item = Change<T>>,
) -> impl Stream<Item = BTreeMap<ObjectName, T>> {
    changes.scan(BTreeMap::new(), |objects, change| {
        match change {
            Change::Put(name, object) => drop(objects.insert(name, object)),
            Change::Delete(name) => drop(objects.remove(&name)),
            Change::List(list) => *objects = list.into_iter().collect(),
            Change::Unavailable => objects.clear(),
        }
        std::future::ready(Some(objects.clone()))
    })
}

fn list_status(error: &watcher::Error) -> Option<u16> {
    match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

fn report<K: Watched>(error: &watcher::Error) {
    let plural = K::plural(&());
    let group = K::group(&());
    match error {
        watcher::Error::WatchError(status) if status.code == 410 => {
            tracing::debug!("the watch on {plural} fell behind, so they are listed again");
        }
        _ if list_status(error) == Some(403) => tracing::error!(
            "narthex may not list {plural}. Give its role the rule \
             {{apiGroups: [{group:?}], resources: [{plural}], verbs: [list, watch]}}"
        ),
        _ => tracing::warn!("cannot watch {plural}, and will keep trying: {error}"),
    }
}

#[derive(Default)]
struct Backoff {
    last_failure: Option<Instant>,
    pause: Duration,
    is_due: bool,
}

impl Backoff {
    /// Whether this begins an outage.
    fn note_failure(&mut self) -> bool {
        let previous = self.last_failure.replace(Instant::now());
        let is_first = previous.is_none_or(|at| at.elapsed() > CALM);
        self.pause = if is_first { FIRST_PAUSE } else { (self.pause * 2).min(MAX_PAUSE) };
        self.is_due = true;
        is_first
    }

    async fn wait(&mut self) {
        if std::mem::take(&mut self.is_due) {
            tokio::time::sleep(self.pause).await;
        }
    }
}
