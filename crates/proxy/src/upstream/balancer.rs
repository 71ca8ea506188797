use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use narthex_model::{Attempt, Backend, BackendId, Balance, Endpoints, Exchange};

use super::Upstream;
use super::in_service::{EndpointLease, InService};
use crate::io::lock;

/// How fast an endpoint's average forgets.
const DECAY: Duration = Duration::from_secs(10);
/// State that has not been used for this long is dropped.
const MEMORY: Duration = Duration::from_secs(120);
/// A refused connection fails fast, and must not look like a fast pod.
const FAILURE_COST: Duration = Duration::from_secs(1);

/// Chooses endpoints. Each worker keeps its own places and averages.
#[derive(Default)]
pub(crate) struct Balancer {
    turns: RefCell<HashMap<BackendId, Turn>>,
    latencies: RefCell<HashMap<SocketAddr, Latency>>,
}

struct Turn {
    at: usize,
    /// Sweeps since it was last used.
    age: u64,
}

#[derive(Clone, Copy)]
struct Latency {
    seconds: f64,
    at: Instant,
}

pub(crate) struct Chosen {
    pub(crate) address: SocketAddr,
    /// How many endpoints there were to choose from.
    pub(crate) among: usize,
    pub(crate) lease: EndpointLease,
}

impl Upstream {
    pub(crate) async fn choose(
        &self,
        backend: &Backend,
        exchange: &mut Exchange<'_>,
        sets_cookie: bool,
    ) -> Option<Chosen> {
        let restraints = backend.restraints;
        let resolved;
        let (backend, count) = match &backend.endpoints {
            Endpoints::Addresses(_) => (backend, None),
            Endpoints::Assumed => return None,
            Endpoints::Dns { name, port } => {
                let found = Box::pin(self.resolve(name)).await.into_iter();
                resolved =
                    with_addresses(backend, found.map(|ip| SocketAddr::new(ip, *port)).collect());
                (&*resolved, None)
            }
            Endpoints::Servers(servers) => {
                let tried = &exchange.record.attempts;
                let (found, count) = Box::pin(self.resolve_servers(servers, tried)).await;
                resolved = with_addresses(backend, found);
                (&*resolved, Some(count))
            }
        };
        let Self { balancer, shared, .. } = self;
        let mut in_service = if backend.checks.is_some() {
            self.in_service.of(&backend.id, &self.snapshot.get())
        } else {
            None
        };
        if in_service.as_ref().is_some_and(|in_service| in_service.addresses.is_empty()) {
            in_service = Box::pin(self.in_service.once_checked(&backend.id, &self.snapshot)).await;
        }
        let in_service = in_service.as_deref();
        let addresses =
            in_service.map_or(backend.endpoints.addresses(), |in_service| &in_service.addresses);
        let among = count.unwrap_or(addresses.len());
        let restrained =
            restraints.map(|it| (self.standings.of(&backend.id, &shared.standings), it));
        // It stays locked until the choice is counted, so that no other worker passes a limit.
        let mut standings = restrained.as_ref().map(|(standings, _)| lock(standings));
        let usable = standings
            .as_ref()
            .zip(restraints)
            .and_then(|(it, restraints)| it.usable(addresses, &restraints));
        let addresses = usable.as_deref().unwrap_or(addresses);
        let address = backend.bound_endpoint(addresses, exchange, sets_cookie).or_else(|| {
            let tried = &exchange.record.attempts;
            match (addresses, &backend.balance, in_service) {
                ([] | [_], ..) => addresses.first().copied(),
                (_, Balance::Latency, _) => balancer.quicker_of_two(addresses, tried),
                (_, Balance::Random, _) => cheapest(addresses, tried, |_| 0),
                (_, Balance::FewerOfTwo, _) if let Some(standings) = &standings => {
                    cheapest(&two_untried(addresses, tried), tried, |it| standings.in_flight(it))
                }
                (_, Balance::FewestInFlight, _) if let Some(standings) = &standings => {
                    cheapest(addresses, tried, |address| standings.in_flight(address))
                }
                (_, Balance::FewestInFlight, Some(in_service)) => {
                    cheapest(addresses, tried, |address| in_service.load(address, &shared.loads))
                }
                _ => Some(balancer.next_in_turn(&backend.id, addresses, tried, in_service)),
            }
        })?;
        backend.remember(address, exchange);
        let is_counted = matches!(backend.balance, Balance::FewestInFlight);
        let mut lease = in_service
            .map(|in_service| in_service.lease(address, &shared.loads, is_counted))
            .unwrap_or_default();
        if let (Some(standings), Some((shared, restraints))) = (&mut standings, &restrained) {
            lease.hold = Some(Box::new(standings.hold(address, shared, *restraints)));
        }
        Some(Chosen { address, among, lease })
    }
}

fn with_addresses(backend: &Backend, addresses: Vec<SocketAddr>) -> Box<Backend> {
    let endpoints = Endpoints::Addresses(addresses);
    Box::new(Backend::new(backend.id.clone(), endpoints, backend.balance.clone()))
}

/// Two different ones of at least two addresses. An untried one is among them if there is any.
fn two_untried(addresses: &[SocketAddr], tried: &[Attempt]) -> [SocketAddr; 2] {
    let first = rand::random_range(0..addresses.len());
    let second = (first + rand::random_range(1..addresses.len())) % addresses.len();
    let onward = addresses[first..].iter().chain(addresses);
    let untried = onward.copied().find(|&address| is_untried(address, tried));
    [untried.unwrap_or(addresses[first]), addresses[second]]
}

/// Chance decides between equals.
fn cheapest(
    addresses: &[SocketAddr],
    tried: &[Attempt],
    cost: impl Fn(SocketAddr) -> usize,
) -> Option<SocketAddr> {
    let rank =
        |&address: &SocketAddr| (!is_untried(address, tried), cost(address), rand::random::<u32>());
    addresses.iter().copied().min_by_key(rank)
}

impl Balancer {
    fn next_in_turn(
        &self,
        id: &BackendId,
        addresses: &[SocketAddr],
        tried: &[Attempt],
        in_service: Option<&InService>,
    ) -> SocketAddr {
        let count = addresses.len();
        let mut turns = self.turns.borrow_mut();
        let turn = match turns.get_mut(id) {
            Some(turn) => turn,
            // A random start keeps workers and replicas from all favouring the first pod.
            None => {
                turns.entry(id.clone()).or_insert(Turn { at: rand::random_range(0..count), age: 0 })
            }
        };
        // Other requests take turns between two attempts, so the turn alone could repeat a dead pod.
        let mut order = (1..=count).map(|step| (turn.at + step) % count);
        let is_warm = |address| {
            in_service.is_none_or(|in_service| rand::random_bool(in_service.warmth(address)))
        };
        let at = order
            .find(|&at| is_untried(addresses[at], tried) && is_warm(&addresses[at]))
            .unwrap_or((turn.at + 1) % count);
        *turn = Turn { at, age: 0 };
        addresses[at]
    }

    fn quicker_of_two(&self, addresses: &[SocketAddr], tried: &[Attempt]) -> Option<SocketAddr> {
        let latencies = self.latencies.borrow();
        let now = Instant::now();
        let cost = |address: &SocketAddr| {
            latencies.get(address).map_or(0.0, |known| known.seconds * known.weight(now))
        };
        let pair = two_untried(addresses, tried);
        let untried = pair.into_iter().filter(|&address| is_untried(address, tried));
        untried.min_by(|a, b| cost(a).total_cmp(&cost(b))).or(Some(pair[0]))
    }

    /// Notes how long an endpoint took to answer, or to fail.
    pub(super) fn observe(&self, attempt: &Attempt) {
        let took =
            attempt.answered_after.unwrap_or(attempt.duration.max(FAILURE_COST)).as_secs_f64();
        let now = Instant::now();
        let mut latencies = self.latencies.borrow_mut();
        let seconds = latencies.get(&attempt.endpoint).map_or(took, |known| {
            let weight = known.weight(now);
            known.seconds * weight + took * (1.0 - weight)
        });
        latencies.insert(attempt.endpoint, Latency { seconds, at: now });
    }

    /// Called once a second.
    pub(crate) fn sweep(&self) {
        self.turns.borrow_mut().retain(|_, turn| {
            turn.age += 1;
            turn.age < MEMORY.as_secs()
        });
        self.latencies.borrow_mut().retain(|_, latency| latency.at.elapsed() < MEMORY);
    }
}

impl Latency {
    /// How much it still counts.
    fn weight(self, now: Instant) -> f64 {
        (-(now - self.at).div_duration_f64(DECAY)).exp()
    }
}

fn is_untried(address: SocketAddr, tried: &[Attempt]) -> bool {
    tried.iter().all(|attempt| attempt.endpoint != address)
}
