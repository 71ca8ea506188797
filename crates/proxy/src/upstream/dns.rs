//! Resolves names as `/etc/resolv.conf` says. A name keeps its addresses until a name server denies
//! them, so an outage of DNS is none of the traffic.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::fast::RandomState;
use hickory_resolver::TokioResolver;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::system_conf::read_system_conf;
use lru::LruCache;
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout};

use crate::io::lock;

/// Variables in a URL let clients make up names. Beyond this, the least recently used is forgotten.
const MAX_NAMES: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();
const MIN_TTL: Duration = Duration::from_secs(1);
/// How long a request waits for a new answer before it takes the expired one.
const REFRESH_TIMEOUT: Duration = Duration::from_millis(200);
/// Addresses that expired longer ago than this may be someone else's by now, and are worth a longer wait.
const OLD_AGE: Duration = Duration::from_secs(30);
const OLD_REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

/// What name servers have answered. All workers share it.
pub(crate) struct DnsCache(Mutex<LruCache<String, Entry, RandomState>>);

#[derive(Default)]
struct Entry {
    answer: Option<Answer>,
    /// Closed once the lookup that was last begun has ended.
    refresh: Option<watch::Receiver<()>>,
}

#[derive(Clone)]
struct Answer {
    addresses: Arc<[IpAddr]>,
    expires: Instant,
    /// The query that gave the addresses. Only its own denial takes them away.
    query: Option<Arc<(Name, RecordType)>>,
}

/// One worker's way to the name servers.
#[derive(Clone)]
pub(crate) struct Dns {
    cache: Arc<DnsCache>,
    resolver: Rc<OnceCell<Option<Resolver>>>,
}

struct Resolver {
    client: TokioResolver,
    search_domains: Vec<Name>,
    ndots: usize,
}

impl DnsCache {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::with_hasher(MAX_NAMES, RandomState::default())))
    }
}

impl Dns {
    pub(crate) fn new(cache: Arc<DnsCache>) -> Self {
        Self { cache, resolver: Rc::default() }
    }

    /// The search domains apply unless the name ends in a dot.
    pub(crate) async fn lookup(&self, name: &str) -> Arc<[IpAddr]> {
        let (mut refresh, limit) = {
            let mut cache = lock(&self.cache.0);
            let entry = cache.get_or_insert_mut_ref(name, Entry::default);
            let limit = match &entry.answer {
                Some(answer) if answer.expires > Instant::now() => return answer.addresses.clone(),
                Some(answer) if answer.addresses.is_empty() => Duration::MAX,
                Some(answer) if answer.expires.elapsed() > OLD_AGE => OLD_REFRESH_TIMEOUT,
                // The request that began the lookup waits for it, and that one is enough.
                Some(answer) if entry.is_refreshing() => return answer.addresses.clone(),
                Some(_) => REFRESH_TIMEOUT,
                None => Duration::MAX,
            };
            (self.refresh(name, entry), limit)
        };
        let _ended = timeout(limit, refresh.changed()).await;
        let mut cache = lock(&self.cache.0);
        let answer = cache.get(name).and_then(|entry| entry.answer.as_ref());
        answer.map(|answer| answer.addresses.clone()).unwrap_or_default()
    }

    /// Begins a lookup, unless some worker has one under way.
    fn refresh(&self, name: &str, entry: &mut Entry) -> watch::Receiver<()> {
        if let Some(refresh) = &entry.refresh
            && entry.is_refreshing()
        {
            return refresh.clone();
        }
        let (running, refresh) = watch::channel(());
        entry.refresh = Some(refresh.clone());
        let dns = self.clone();
        let name = name.to_owned();
        let last = entry.answer.clone();
        spawn_local(async move {
            let answer = match dns.resolver.get_or_init(Resolver::of_system) {
                Some(resolver) => resolver.resolve(&name, last).await,
                None => Answer::none(),
            };
            lock(&dns.cache.0).put(name, Entry { answer: Some(answer), refresh: None });
            drop(running);
        });
        refresh
    }
}

impl Entry {
    fn is_refreshing(&self) -> bool {
        self.refresh.as_ref().is_some_and(|refresh| refresh.has_changed().is_ok())
    }
}

impl Answer {
    fn none() -> Self {
        Self { addresses: Arc::default(), expires: Instant::now() + MIN_TTL, query: None }
    }
}

impl Resolver {
    fn of_system() -> Option<Self> {
        Self::read().inspect_err(|why| tracing::error!("cannot read /etc/resolv.conf: {why}")).ok()
    }

    fn read() -> Result<Self, Box<dyn std::error::Error>> {
        let (config, mut options) = read_system_conf()?;
        // Answers are kept here, for all workers.
        options.cache_size = 0;
        let search_domains = config.domain().into_iter().chain(config.search()).cloned().collect();
        let ndots = options.ndots;
        let builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
        Ok(Self { client: builder.with_options(options).build()?, search_domains, ndots })
    }

    /// The resolver's own search reports only its last query's outcome, in which a failure of the
    /// name that matters would look like a denial. So the search is done here.
    async fn resolve(&self, name: &str, last: Option<Answer>) -> Answer {
        if let Ok(address) = name.parse() {
            return Answer { addresses: [address].into(), ..Answer::none() };
        }
        let mut why = "it has no address".to_owned();
        for candidate in self.candidates(name) {
            for kind in [RecordType::A, RecordType::AAAA] {
                let query = Some(Arc::new((candidate.clone(), kind)));
                let error = match self.client.lookup(candidate.clone(), kind).await {
                    Ok(found) => {
                        let records = found.answers().iter();
                        let mut all = Vec::from_iter(records.filter_map(|it| it.data.ip_addr()));
                        if all.is_empty() {
                            continue;
                        }
                        all.sort_unstable();
                        let expires = Answer::none().expires.max(found.valid_until().into());
                        return Answer { addresses: all.into(), expires, query };
                    }
                    Err(error) if error.is_no_records_found() => continue,
                    Err(error) => error,
                };
                if let Some(last) = &last
                    && last.query == query
                {
                    tracing::warn!("cannot resolve {name}, so it keeps its addresses: {error}");
                    return Answer { expires: Instant::now() + MIN_TTL, ..last.clone() };
                }
                why = error.to_string();
            }
        }
        tracing::warn!("cannot resolve {name}: {why}");
        Answer::none()
    }

    /// The full names that it may stand for, in the order of resolv.conf(5).
    fn candidates(&self, text: &str) -> Vec<Name> {
        let Ok(mut name) = Name::from_utf8(text) else { return Vec::new() };
        if name.is_fqdn() {
            return vec![name];
        }
        let mut all = Vec::new();
        for domain in &self.search_domains {
            all.extend(name.clone().append_domain(domain).ok().filter(|full| !all.contains(full)));
        }
        name.set_fqdn(true);
        let comes_first = text.matches('.').count() >= self.ndots || name.is_localhost();
        all.insert(if comes_first { 0 } else { all.len() }, name);
        all
    }
}
