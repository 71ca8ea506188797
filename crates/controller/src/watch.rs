//! Watches that never give up, and never pass on half a list.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use backon::ExponentialBuilder;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use kube::api::{ApiResource, DynamicObject};
use kube::core::DeserializeGuard;
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, Config, Event, ExponentialBackoff};
use kube::{Api, Resource};
use narthex_compile::{Kind, Object};
use narthex_model::ObjectName;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// Errors further apart than this belong to different outages.
const OUTAGE_GAP: Duration = Duration::from_secs(60);
/// A connection that died in silence is noticed when its watch should have ended.
const WATCH_SECONDS: u32 = 120;
/// The API server itself gives up on a request after 60 seconds.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);

pub enum Change<T> {
    Put(ObjectName, T),
    Delete(ObjectName),
    List(Vec<(ObjectName, T)>),
    /// RBAC does not allow the list, or its CRD is absent. The watch goes on asking.
    Unavailable {
        is_absent: bool,
    },
}

pub trait Watched: Resource + Clone + DeserializeOwned + Debug + Send + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watched for K {}

/// One watch, with what it needs to start afresh.
pub(crate) struct Watch<K> {
    /// One for each version to try, the newest first.
    apis: Vec<Api<K>>,
    version: usize,
    config: Config,
    /// It takes the place of `config` once there has been a list.
    later_config: Option<Config>,
    resource: ApiResource,
    is_crd: bool,
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    backoff: ExponentialBackoff,
    last_failure: Option<Instant>,
    /// The pause that is due before the next call.
    pause: Option<Duration>,
}

/// Decodes objects one by one, so that a bad one counts as absent and stops nothing.
pub(crate) fn guarded<K: Watched<DynamicType = ()>, T>(
    api: Api<DeserializeGuard<K>>,
    config: Config,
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

/// Watches a kind that every cluster has.
pub fn changes<K: Watched<DynamicType = ()>, T>(
    api: Api<K>,
    config: Config,
    trim: impl Fn(K) -> Option<T>,
) -> impl Stream<Item = Change<T>> {
    Watch::new(vec![api], config, ApiResource::erase::<K>(&()), false).changes(trim)
}

/// Watches a custom resource, whose CRD may be installed only later.
pub fn changes_of_crd<T>(
    api: Api<DynamicObject>,
    resource: ApiResource,
    trim: impl Fn(DynamicObject) -> Option<T>,
) -> impl Stream<Item = Change<T>> {
    Watch::new(vec![api], Config::default(), resource, true).changes(trim)
}

impl<K: Watched> Watch<K> {
    pub(crate) fn new(
        apis: Vec<Api<K>>,
        config: Config,
        resource: ApiResource,
        is_crd: bool,
    ) -> Self {
        let config = config.timeout(WATCH_SECONDS);
        // kube's default waits up to a minute, and routes would lag behind for that long.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(MAX_PAUSE)
            .without_max_times();
        let mut watch = Self {
            events: stream::empty().boxed(),
            apis,
            version: 0,
            config,
            later_config: None,
            resource,
            is_crd,
            backoff: backoff.into(),
            last_failure: None,
            pause: None,
        };
        watch.restart();
        watch
    }

    /// Takes the first list from the API server's cache, in one piece. For a list of metadata, etcd
    /// would be read for every object whole. Later lists must not be older than what was seen.
    pub(crate) fn first_from_cache(mut self) -> Self {
        let first = Config { page_size: None, ..self.config.clone() }.any_semantic();
        self.later_config = Some(std::mem::replace(&mut self.config, first));
        self.restart();
        self
    }

    /// Each object is cut down by `trim` as it arrives, so a list is never held whole.
    pub(crate) fn changes<T>(self, trim: impl Fn(K) -> Option<T>) -> impl Stream<Item = Change<T>> {
        stream::unfold((self, trim), async |(mut watch, trim)| {
            let change = watch.next(&trim).await?;
            Some((change, (watch, trim)))
        })
    }

    async fn next<T>(&mut self, trim: &impl Fn(K) -> Option<T>) -> Option<Change<T>> {
        // It holds the objects so far while a list is under way.
        let mut list = None::<Vec<_>>;
        loop {
            if let Some(pause) = self.pause.take() {
                sleep(pause).await;
            }
            // kube notices a silent watch, but would wait for ever for a page of a list.
            let limit = if list.is_some() { PAGE_TIMEOUT } else { Duration::MAX };
            let Ok(event) = timeout(limit, self.events.next()).await else {
                let plural = &self.resource.plural;
                tracing::warn!("a list of {plural} got no answer, and is asked for again");
                self.restart();
                list = None;
                continue;
            };
            match event? {
                Ok(Event::Init) => list = Some(Vec::new()),
                Ok(Event::InitApply(object)) => {
                    let name = Object::name_of(object.meta());
                    if let Some(trimmed) = trim(object) {
                        list.get_or_insert_default().push((name, trimmed));
                    }
                }
                Ok(Event::InitDone) => {
                    if let Some(config) = self.later_config.take() {
                        self.config = config;
                    }
                    return Some(Change::List(list.unwrap_or_default()));
                }
                Ok(Event::Apply(object)) => {
                    let name = Object::name_of(object.meta());
                    return Some(match trim(object) {
                        Some(trimmed) => Change::Put(name, trimmed),
                        None => Change::Delete(name),
                    });
                }
                Ok(Event::Delete(object)) => {
                    return Some(Change::Delete(Object::name_of(object.meta())));
                }
                Err(error) => {
                    let is_absent = self.is_crd && list_status(&error) == Some(404);
                    if is_absent {
                        // An older CRD may have the kind in an older version.
                        self.version = (self.version + 1) % self.apis.len();
                        self.restart();
                        list = None;
                        if self.version > 0 {
                            continue;
                        }
                    }
                    if self.back_off() && !is_absent {
                        report(&self.resource, &error);
                    }
                    if is_absent || list_status(&error) == Some(403) {
                        return Some(Change::Unavailable { is_absent });
                    }
                    // kube would ask for the same version again, whatever is wrong with it.
                    if let watcher::Error::WatchError(status)
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status)) = &error
                        && status.code != 429
                    {
                        self.restart();
                        list = None;
                    }
                }
            }
        }
    }

    fn restart(&mut self) {
        if let Some(api) = self.apis.get(self.version) {
            self.events = watcher::watcher(api.clone(), self.config.clone()).boxed();
        }
    }

    /// Delays the next call, and returns whether this failure begins an outage. kube's
    /// `StreamBackoff` would start from the first pause at each `Init`, which precedes every list.
    fn back_off(&mut self) -> bool {
        let previous = self.last_failure.replace(Instant::now());
        let is_first = previous.is_none_or(|at| at.elapsed() > OUTAGE_GAP);
        if is_first {
            self.backoff.reset();
        }
        self.pause = self.backoff.next();
        is_first
    }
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
            Change::Unavailable { .. } => objects.clear(),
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

fn report(ApiResource { plural, group, .. }: &ApiResource, error: &watcher::Error) {
    match error {
        watcher::Error::WatchError(status) if status.code == 410 => {
            tracing::debug!("the watch on {plural} fell behind, so they are listed again");
        }
        // ingress-nginx's role has no rule for them, and is enough for Ingresses.
        _ if list_status(error) == Some(403) && plural == Kind::GatewayClass.info().plural => {
            tracing::info!("narthex may not list {plural}, so it serves no Gateway API");
        }
        _ if list_status(error) == Some(403) => tracing::error!(
            "narthex may not list {plural}. Give its role the rule \
             {{apiGroups: [{group:?}], resources: [{plural}], verbs: [list, watch]}}"
        ),
        _ => tracing::warn!("cannot watch {plural}, and will keep trying: {error}"),
    }
}
