//! Threads and listening sockets. It builds the other layers, and none of them imports it.

mod accept;
mod export;
mod sockets;
mod worker;

use std::collections::BTreeSet;
use std::mem;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use narthex_model::{Bind, Observed, Origin, Snapshot, UnavailablePort};
use socket2::Socket;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use self::worker::Command;
use crate::Error;
use crate::body::{Reservation, TempFile};
use crate::cache::ResponseCache;
use crate::diagnose::{AuthServers, Checker, IncidentTracker, Mismatches};
use crate::guards::Guards;
use crate::io::Descriptors;
use crate::io::quic::Steering;
use crate::io::tls::Tls;
use crate::replicas::Replicas;
use crate::telemetry::access_log;
use crate::telemetry::meters::Meters;
use crate::upstream::{SharedUpstream, may_reach};

const MAX_WORKERS_BY_DEFAULT: usize = 8;
const TURNS_PER_SWEEP: u64 = 60;

/// With whether it is for QUIC.
type Port = (Bind, bool);

/// What all workers share. It outlives every snapshot.
#[derive(Clone)]
struct Shared {
    guards: Arc<Guards>,
    replicas: Arc<Replicas>,
    steering: Arc<Steering>,
    cache: Arc<ResponseCache>,
    upstream: Arc<SharedUpstream>,
    descriptors: Arc<Descriptors>,
    mismatches: Arc<Mismatches>,
    auth_servers: Arc<AuthServers>,
    meters: Arc<Meters>,
    release_memory: fn(),
}

/// Owns the workers. It opens no port before it is given its first snapshot.
pub struct Proxy {
    shared: Shared,
    latest: Option<watch::Sender<Snapshot>>,
    access_log: access_log::Writer,
    checker: Checker,
    incidents: IncidentTracker,
    unavailable_ports: Vec<UnavailablePort>,
    turns: u64,
    /// How many lines of the access log had been dropped when that was last reported.
    reported_drops: u64,
    workers: Vec<WorkerHandle>,
    /// Workers that take no new connection, and end with their last one.
    retired: Vec<WorkerHandle>,
    /// Asking the cgroup reads files, so it is asked once.
    cores: usize,
}

struct WorkerHandle {
    commands: UnboundedSender<Command>,
    thread: JoinHandle<()>,
    listening: BTreeSet<Port>,
    /// Connections wait in these until the worker has the snapshot that they belong to.
    opened: Vec<(Port, Vec<Socket>)>,
}

impl Proxy {
    /// Each worker calls `release_memory` once a second, for the allocator to give back what is free.
    pub fn new(meters: Arc<Meters>, release_memory: fn()) -> Result<Self, Error> {
        let descriptors = Arc::new(Descriptors::default());
        let shared = Shared {
            guards: Arc::new(Guards::new()),
            replicas: Arc::new(Replicas::new()),
            steering: Arc::default(),
            cache: Arc::default(),
            upstream: Arc::new(SharedUpstream::new(Arc::new(Tls::new()?), descriptors.clone())),
            descriptors,
            mismatches: Arc::default(),
            auth_servers: Arc::default(),
            meters: meters.clone(),
            release_memory,
        };
        Ok(Self {
            checker: Checker::start(shared.upstream.clone()).map_err(Error::Thread)?,
            incidents: IncidentTracker::default(),
            unavailable_ports: Vec::new(),
            turns: 0,
            reported_drops: 0,
            shared,
            latest: None,
            access_log: access_log::Writer::start(meters).map_err(Error::Thread)?,
            workers: Vec::new(),
            retired: Vec::new(),
            cores: thread::available_parallelism().map_or(1, NonZeroUsize::get),
        })
    }

    /// Serves this snapshot from each connection's next request on. No connection is closed.
    ///
    /// A port that cannot be opened is an error, but the rest is served all the same.
    pub fn serve(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        self.shared.guards.geo.refresh(snapshot.settings.geo.as_ref());
        TempFile::set_limit(snapshot.settings.max_spooled_bytes);
        self.shared
            .cache
            .set_limit(snapshot.settings.max_cached_bytes.min(Reservation::limit() as u64));
        self.retired.retain(|worker| !worker.thread.is_finished());
        // Whoever sees any of the snapshot served finds its new ports open. What fails is tried again below.
        let ports = BTreeSet::from_iter(snapshot.binds());
        for &port in &ports {
            let _ = self.listen(port, snapshot);
        }
        match &self.latest {
            Some(latest) => drop(latest.send_replace(snapshot.clone())),
            None => self.latest = Some(watch::Sender::new(snapshot.clone())),
        }
        for worker in self.workers.iter().chain(&self.retired) {
            worker.send(Command::Serve(ports.clone()));
        }
        for worker in &mut self.workers {
            worker.listening.retain(|port| ports.contains(port));
        }
        self.maintain()
    }

    /// Call it now and then. It tries again what has failed, and reads databases that have changed.
    pub fn maintain(&mut self) -> Result<(), Error> {
        let Some(news) = self.latest.as_ref().map(watch::Sender::subscribe) else { return Ok(()) };
        let snapshot = news.borrow().clone();
        self.shared.guards.geo.refresh(snapshot.settings.geo.as_ref());
        self.checker.follow(&snapshot);
        // The workers that there are get their sockets, even if no more can be started.
        let resized = self.resize(&news);
        // Every port is tried, whichever fails.
        let outcomes: Vec<_> = snapshot.binds().map(|port| self.listen(port, &snapshot)).collect();
        self.workers.iter_mut().for_each(WorkerHandle::hand_over_sockets);
        self.unavailable_ports.clear();
        for outcome in &outcomes {
            if let Err(Error::Listen(bind, error)) = outcome {
                self.unavailable_ports.push(UnavailablePort { bind: *bind, error: error.kind() });
            }
        }
        let shared = self.shared.replicas.follow(&snapshot.sharing).map_err(Error::Thread);
        resized.and(shared).and(outcomes.into_iter().collect())
    }

    /// Call it once a second, as it also follows up on what traffic has shown. `is_current` tells
    /// whether a route is still as it was.
    pub fn observe(&mut self, is_current: impl Fn(&Origin) -> bool) -> Observed {
        let Some(latest) = &self.latest else { return Observed::default() };
        let snapshot = &*latest.borrow();
        let Shared { cache, upstream, mismatches, auth_servers, meters, .. } = &self.shared;
        meters.failures.sweep();
        cache.sweep();
        self.turns += 1;
        if self.turns.is_multiple_of(TURNS_PER_SWEEP) {
            upstream.loads.sweep();
            upstream.standings.sweep();
            meters.usages.sweep();
            report_memory_shortage();
        }
        let drops = meters.dropped_log_lines() - self.reported_drops;
        if drops > 0 && (self.reported_drops == 0 || self.turns.is_multiple_of(TURNS_PER_SWEEP)) {
            tracing::warn!(
                "dropped {drops} lines of the access log, which is not read as fast as it is written"
            );
            self.reported_drops += drops;
        }
        self.incidents.update(&meters.usages, snapshot, |target| {
            may_reach(&snapshot.settings.off_limits, target.endpoint).ok()?;
            self.checker.inspect(target)
        });
        self.incidents.retain(&is_current);
        let health = upstream.health.borrow().clone();
        Observed {
            health,
            incidents: self.incidents.incidents(),
            auth_incidents: auth_servers.current(is_current),
            mismatches: mismatches.current(snapshot),
            unavailable_ports: self.unavailable_ports.clone(),
            sharing: self.shared.replicas.observe(),
            ..Observed::default()
        }
    }

    /// Stops accepting, and waits until requests have finished or their time is up.
    pub async fn drain(mut self) {
        let workers = mem::take(&mut self.workers).into_iter().chain(self.retired);
        let workers: Vec<_> = workers.inspect(|worker| worker.send(Command::Drain)).collect();
        until(|| workers.iter().all(|worker| worker.thread.is_finished())).await;
        self.shared.meters.failures.sweep();
        self.access_log.close().await;
    }

    fn resize(&mut self, news: &watch::Receiver<Snapshot>) -> Result<(), Error> {
        let by_default = self.cores.min(MAX_WORKERS_BY_DEFAULT);
        let wanted = news.borrow().settings.workers.map_or(by_default, NonZeroUsize::get);
        while self.workers.len() < wanted {
            let shared = self.shared.clone();
            let log = self.access_log.buffer();
            let (commands, thread) =
                worker::spawn(news.clone(), shared, log).map_err(Error::Thread)?;
            self.workers.push(WorkerHandle {
                commands,
                thread,
                listening: BTreeSet::new(),
                opened: Vec::new(),
            });
        }
        for worker in self.workers.drain(wanted..) {
            worker.send(Command::Retire);
            self.retired.push(worker);
        }
        Ok(())
    }

    fn listen(&mut self, port @ (bind, _): Port, snapshot: &Snapshot) -> Result<(), Error> {
        if self.workers.iter().all(|worker| worker.listening.contains(&port)) {
            return Ok(());
        }
        let failed = |error| Error::Listen(bind, error);
        let is_pooled = bind.address.is_some_and(|address| snapshot.is_pooled(address));
        let overlaps = |(own, _): &Port| {
            (own.port, own.is_udp) == (bind.port, bind.is_udp)
                && own.address.zip(bind.address).is_none_or(|(own, other)| own == other)
        };
        if !self.workers.iter().any(|worker| worker.listening.iter().any(overlaps)) {
            sockets::ensure_free(bind, is_pooled).map_err(failed)?;
        }
        for worker in self.workers.iter_mut().filter(|worker| !worker.listening.contains(&port)) {
            worker.opened.push((port, sockets::open(bind, is_pooled).map_err(failed)?));
            worker.listening.insert(port);
        }
        Ok(())
    }
}

impl WorkerHandle {
    fn hand_over_sockets(&mut self) {
        for (port, sockets) in mem::take(&mut self.opened) {
            self.send(Command::Listen(port, sockets));
        }
    }

    fn send(&self, command: Command) {
        // A worker that has ended needs no orders.
        let _ = self.commands.send(command);
    }
}

fn report_memory_shortage() {
    if let count @ 1.. = Reservation::take_refusals() {
        let limit = Reservation::limit() >> 20;
        tracing::warn!(
            "bodies have used up their {limit} MiB, a quarter of narthex's memory, so in the last minute \
             {count} went uncompressed or to disk. Raise its memory limit if that goes on"
        );
    }
}

async fn until(done: impl Fn() -> bool) {
    while !done() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
