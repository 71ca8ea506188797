use std::cell::{OnceCell, RefCell};
use std::net::IpAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use hickory_resolver::TokioResolver;
use hickory_resolver::config::LookupIpStrategy;
use tokio::task::spawn_local;
use tokio::time::timeout;

/// Variables in a URL let clients make up names.
const MOST_NAMES: usize = 4096;
const SHORTEST_TTL: Duration = Duration::from_secs(1);
/// How long a request waits for a new answer before it takes the expired one.
const PATIENCE: Duration = Duration::from_millis(200);
/// How long an expired answer is kept for that.
const GRACE: Duration = Duration::from_secs(30);

/// Resolves names as `/etc/resolv.conf` says. A slow name server holds up only a new name.
#[derive(Clone, Default)]
pub(crate) struct Dns(Rc<Shared>);

#[derive(Default)]
struct Shared {
    resolver: OnceCell<Option<TokioResolver>>,
    answers: RefCell<HashMap<String, Answer>>,
}

struct Answer {
    addresses: Rc<[IpAddr]>,
    expires: Instant,
    refreshing: bool,
}

impl Dns {
    pub(crate) async fn lookup(&self, name: &str) -> Rc<[IpAddr]> {
        let known = self.0.answers.borrow_mut().get_mut(name).map(|answer| {
            let is_due = answer.expires <= Instant::now() && !answer.refreshing;
            answer.refreshing |= is_due;
            (answer.addresses.clone(), is_due)
        });
        match known {
            None => self.refresh(name).await,
            Some((addresses, false)) => addresses,
            Some((expired, true)) => {
                let (dns, name) = (self.clone(), name.to_owned());
                let refresh = spawn_local(async move { dns.refresh(&name).await });
                timeout(PATIENCE, refresh).await.ok().and_then(Result::ok).unwrap_or(expired)
            }
        }
    }

    async fn refresh(&self, name: &str) -> Rc<[IpAddr]> {
        let Some(resolver) = self.0.resolver.get_or_init(system_resolver) else { return [].into() };
        let found = resolver.lookup_ip(name).await;
        let soonest = Instant::now() + SHORTEST_TTL;
        let mut answers = self.0.answers.borrow_mut();
        let (addresses, expires) = match found {
            Ok(found) => {
                // Loopback is the proxy's own machine, with its admin ports.
                let is_remote =
                    |ip: &IpAddr| !ip.to_canonical().is_loopback() && !ip.is_unspecified();
                let mut addresses: Vec<_> = found.iter().filter(is_remote).collect();
                addresses.sort_unstable();
                (addresses.into(), found.valid_until().max(soonest))
            }
            Err(error) => {
                tracing::warn!("cannot resolve {name}: {error}");
                // A name server that is down does not mean that the name is gone.
                let last = answers.get(name).filter(|_| !error.is_no_records_found());
                (last.map_or_else(|| [].into(), |last| last.addresses.clone()), soonest)
            }
        };
        let answer = Answer { addresses: Rc::clone(&addresses), expires, refreshing: false };
        if answers.len() < MOST_NAMES || answers.contains_key(name) {
            answers.insert(name.to_owned(), answer);
        }
        addresses
    }

    pub(crate) fn sweep(&self) {
        let is_live = |answer: &Answer| answer.refreshing || answer.expires.elapsed() < GRACE;
        self.0.answers.borrow_mut().retain(|_, answer| is_live(answer));
    }
}

fn system_resolver() -> Option<TokioResolver> {
    let resolver = TokioResolver::builder_tokio().and_then(|mut builder| {
        builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4thenIpv6;
        builder.build()
    });
    resolver.inspect_err(|error| tracing::error!("cannot read /etc/resolv.conf: {error}")).ok()
}
