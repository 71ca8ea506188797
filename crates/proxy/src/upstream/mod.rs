//! The pod's side: choosing an endpoint, connecting, and trying again.

mod attempt;
mod balancer;
mod connection;
mod deadline;
mod detached;
mod dns;
mod forward;
pub(crate) mod grpc;
mod in_service;
mod mirror;
mod multiplexed;
mod ocsp;
mod payload;
mod pool;
mod servers;
mod standings;
mod subrequest;
mod tally;

use std::cell::Cell;
use std::fmt;
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::rc::Rc;
use std::sync::Arc;

use narthex_model::{HealthByBackend, OffLimits};
use tokio::sync::watch;

pub(crate) use self::attempt::{AttemptError, Relay};
use self::balancer::Balancer;
pub(crate) use self::balancer::Chosen;
pub(crate) use self::connection::{PoolKey, Security, TlsIdentity, UpstreamConnection};
pub(crate) use self::detached::Detached;
use self::dns::{Dns, DnsCache};
pub(crate) use self::in_service::EndpointLease;
use self::in_service::{InServiceCache, Loads};
pub(crate) use self::payload::{Payload, client_failure};
use self::pool::Pool;
use self::standings::{SharedStandings, StandingsCache};
pub(crate) use self::subrequest::{Lookup, OutboundRequest};
use crate::io::Descriptors;
use crate::io::tls::Tls;
use crate::snapshot::CurrentSnapshot;
use crate::telemetry::Telemetry;

/// What the workers share on their way to pods. It outlives every snapshot.
pub(crate) struct SharedUpstream {
    pub(crate) tls: Arc<Tls>,
    /// What health checks have found.
    pub(crate) health: watch::Sender<HealthByBackend>,
    pub(crate) loads: Loads,
    pub(crate) standings: SharedStandings,
    descriptors: Arc<Descriptors>,
    dns: Arc<DnsCache>,
}

/// One worker's way to pods.
pub(crate) struct Upstream {
    pub(crate) shared: Arc<SharedUpstream>,
    snapshot: CurrentSnapshot,
    telemetry: Rc<Telemetry>,
    pool: Pool,
    balancer: Balancer,
    standings: StandingsCache,
    dns: Dns,
    in_service: InServiceCache,
    /// How much work is going on after its request.
    detached: Cell<usize>,
    /// How many shortages of descriptors there had been when the pool was last emptied.
    shortages: Cell<u64>,
}

impl SharedUpstream {
    pub(crate) fn new(tls: Arc<Tls>, descriptors: Arc<Descriptors>) -> Self {
        Self {
            tls,
            health: watch::Sender::default(),
            loads: Loads::default(),
            standings: SharedStandings::default(),
            descriptors,
            dns: Arc::new(DnsCache::new()),
        }
    }
}

impl Upstream {
    pub(crate) fn new(
        shared: Arc<SharedUpstream>,
        snapshot: CurrentSnapshot,
        telemetry: Rc<Telemetry>,
    ) -> Self {
        Self {
            snapshot,
            telemetry,
            pool: Pool::default(),
            balancer: Balancer::default(),
            standings: StandingsCache::default(),
            dns: Dns::new(shared.dns.clone()),
            in_service: InServiceCache::new(shared.health.subscribe()),
            detached: Cell::new(0),
            shortages: Cell::new(shared.descriptors.shortages()),
            shared,
        }
    }

    /// Fails for an address that no manifest may lead to.
    pub(crate) fn may_reach(&self, address: SocketAddr) -> io::Result<()> {
        may_reach(&self.snapshot.get().settings.off_limits, address)
    }

    /// For a failure that no client sees.
    pub(crate) fn warn(&self, message: fmt::Arguments) {
        self.telemetry.failures.warn(message);
    }

    /// Closes the idle connections if any worker has lacked a descriptor since the last call.
    pub(crate) fn relieve_shortage(&self) {
        let shortages = self.shared.descriptors.shortages();
        if self.shortages.replace(shortages) != shortages {
            self.pool.clear();
        }
    }

    /// Call it once a second.
    pub(crate) fn sweep(&self) {
        self.pool.sweep();
        self.balancer.sweep();
        self.standings.sweep();
        self.in_service.sweep(&self.snapshot.get());
    }

    /// Resolves a name from a manifest. Loopback is the proxy's own machine, so it is left out.
    async fn resolve(&self, name: &str) -> Vec<IpAddr> {
        let mut found = self.resolve_any(name).await;
        found.retain(|&ip| !OffLimits::is_own_machine(ip));
        found
    }

    async fn resolve_any(&self, name: &str) -> Vec<IpAddr> {
        let found = self.dns.lookup(name).await;
        let takes_ipv6 = self.snapshot.get().settings.resolves_ipv6;
        found.iter().copied().filter(|address| takes_ipv6 || address.is_ipv4()).collect()
    }
}

/// Fails for an address that no manifest may lead to.
pub(crate) fn may_reach(rule: &OffLimits, address: SocketAddr) -> io::Result<()> {
    match rule.forbids(address, |ip| UdpSocket::bind((ip, 0)).is_ok()) {
        Some(why) => Err(io::Error::new(io::ErrorKind::PermissionDenied, why)),
        None => Ok(()),
    }
}
