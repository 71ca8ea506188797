use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, net};

use futures_util::FutureExt;
use narthex_model::{Bind, Exchange, Snapshot};
use socket2::Socket;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, oneshot};
use tokio::task::spawn_local;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{Shared, is_shortage, spawn_thread};
use crate::health::Lineups;
use crate::observe::access_log;
use crate::observe::meters::Meter;
use crate::observe::spans::{self, Spans};
use crate::observe::usage::Tallies;
use crate::upstream::{Balancer, Dns, Pool};
use crate::{session, stream};

const TICK: Duration = Duration::from_millis(200);
const TICKS_PER_SWEEP: u64 = 5;
/// Between sweeps. A backend that is down would otherwise flood the log.
const REPORTED_FAILURES: u32 = 10;
/// Out of file descriptors, accepting again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) enum Command {
    Serve(Box<Snapshot>),
    Listen(Bind, Vec<Socket>),
    /// Take no new connection, and end with the last one.
    Retire,
    /// The same, and close each connection as soon as its requests are answered.
    Drain,
}

/// What the tasks of one thread share.
pub(crate) struct Worker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) spans: Spans,
    pub(crate) tallies: Tallies,
    /// How many copies are on their way to mirrors.
    pub(crate) mirrored: Cell<usize>,
    pub(crate) pool: Pool,
    pub(crate) balancer: Balancer,
    pub(crate) lineups: Lineups,
    pub(crate) access_log: access_log::Gatherer,
    dns: Dns,
    snapshot: RefCell<Rc<Snapshot>>,
    draining_since: Cell<Option<Instant>>,
    drain_began: Notify,
    failures: Cell<u32>,
}

pub(super) fn spawn(
    snapshot: Snapshot,
    shared: Arc<Shared>,
    access_log: access_log::Gatherer,
) -> io::Result<(UnboundedSender<Command>, JoinHandle<()>)> {
    let (commands, inbox) = unbounded_channel();
    let thread = spawn_thread("worker", async move || {
        let worker = Rc::new(Worker {
            meter: shared.meters.for_worker(),
            lineups: Lineups::new(shared.standings.subscribe()),
            dns: Dns::new(shared.dns.clone()),
            shared,
            spans: Spans::default(),
            tallies: Tallies::default(),
            mirrored: Cell::new(0),
            pool: Pool::default(),
            balancer: Balancer::default(),
            access_log,
            snapshot: RefCell::new(Rc::new(snapshot)),
            draining_since: Cell::new(None),
            drain_began: Notify::new(),
            failures: Cell::new(0),
        });
        run(&worker, inbox).await;
        worker.access_log.flush();
    })?;
    Ok((commands, thread))
}

async fn run(worker: &Rc<Worker>, mut inbox: UnboundedReceiver<Command>) {
    // Dropping a sender stops its socket.
    let mut accepting = BTreeMap::<Bind, Vec<oneshot::Sender<()>>>::new();
    let mut retired = false;
    let mut ticker = interval(TICK);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut ticks = 0;
    let mut shortages = 0;
    // Every connection and every accepting socket holds a reference.
    while !(retired && Rc::strong_count(worker) == 1 && worker.spans.is_empty()
        || worker.is_overdue())
    {
        tokio::select! {
            command = inbox.recv() => match command {
                Some(Command::Serve(snapshot)) => {
                    accepting.retain(|bind, _| snapshot.listeners.contains_key(bind));
                    worker.snapshot.replace(snapshot.into());
                }
                Some(Command::Listen(bind, sockets)) => {
                    let start = |socket| start_accepting(worker.clone(), bind, socket);
                    accepting.insert(bind, sockets.into_iter().map(start).collect());
                }
                Some(command @ (Command::Retire | Command::Drain)) => {
                    retired = true;
                    accepting.clear();
                    if matches!(command, Command::Drain) {
                        worker.draining_since.set(Some(Instant::now()));
                        worker.drain_began.notify_waiters();
                    }
                }
                None => return,
            },
            _ = ticker.tick() => {
                worker.access_log.flush();
                spans::export(worker);
                if shortages != worker.shared.descriptors.shortages() {
                    shortages = worker.shared.descriptors.shortages();
                    worker.pool.clear();
                }
                ticks += 1;
                if ticks % TICKS_PER_SWEEP == 0 {
                    worker.sweep();
                }
            }
        }
    }
}

fn start_accepting(worker: Rc<Worker>, bind: Bind, socket: Socket) -> oneshot::Sender<()> {
    let (stop, stopped) = oneshot::channel();
    spawn_local(async move {
        let outcome = if bind.is_udp {
            tokio::select! {
                outcome = stream::relay_udp(&worker, bind, socket.into()) => outcome,
                _ = stopped => Ok(()),
            }
        } else {
            accept(&worker, bind, socket.into(), stopped).await
        };
        if let Err(error) = outcome {
            tracing::error!("cannot accept on {bind}: {error}");
        }
    });
    stop
}

async fn accept(
    worker: &Rc<Worker>,
    bind: Bind,
    socket: net::TcpListener,
    mut stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let descriptors = &worker.shared.descriptors;
    let serve = |stream: TcpStream, peer: SocketAddr| {
        let slot = descriptors.count_client();
        spawn_local(session::run(worker.clone(), bind, stream, peer).map(|()| drop(slot)));
    };
    let socket = TcpListener::from_std(socket)?;
    let accept = async || {
        if !descriptors.has_room_for_client() {
            return Err(io::Error::other(
                "the remaining file descriptors are kept for open connections",
            ));
        }
        socket.accept().await
    };
    loop {
        let accepted = tokio::select! {
            biased;
            _ = &mut stopped => break,
            accepted = accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) => serve(stream, peer),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if is_shortage(&error) {
                    descriptors.note_shortage();
                }
                worker.warn(format_args!("cannot accept on {bind}: {error}"));
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    // Closing the socket would reset the connections that wait in its queue.
    let socket = socket.into_std()?;
    while let Ok((stream, peer)) = socket.accept() {
        stream.set_nonblocking(true)?;
        serve(TcpStream::from_std(stream)?, peer);
    }
    Ok(())
}

impl Worker {
    pub(crate) fn snapshot(&self) -> Rc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining_since.get().is_some()
    }

    /// Returns once the worker is draining.
    pub(crate) async fn draining(&self) {
        if !self.is_draining() {
            self.drain_began.notified().await;
        }
    }

    /// For a name from a manifest. Loopback is the proxy's own machine, so it is left out.
    pub(crate) async fn resolve(&self, name: &str) -> Vec<IpAddr> {
        let mut found = self.resolve_any(name).await;
        found.retain(|ip| !ip.to_canonical().is_loopback() && !ip.to_canonical().is_unspecified());
        found
    }

    pub(crate) async fn resolve_any(&self, name: &str) -> Vec<IpAddr> {
        let found = self.dns.lookup(name).await;
        let takes_ipv6 = self.snapshot().settings.resolves_ipv6;
        found.iter().copied().filter(|address| takes_ipv6 || address.is_ipv4()).collect()
    }

    pub(crate) fn may_reach(&self, address: SocketAddr) -> io::Result<()> {
        super::may_reach(&self.snapshot().settings.off_limits, address)
    }

    /// Logs why the exchange's last attempt failed.
    pub(crate) fn report_failure(&self, exchange: &Exchange, why: &dyn Display) {
        if let (Some(origin), Some(attempt)) = (exchange.origin, exchange.record.attempts.last()) {
            self.warn(format_args!("backend {} at {}: {why}", origin.backend, attempt.endpoint));
        }
    }

    /// For what traffic can cause at any rate.
    pub(crate) fn warn(&self, message: fmt::Arguments) {
        if self.snapshot().settings.logs_failures {
            self.failures.update(|count| count.saturating_add(1));
            if self.failures.get() <= REPORTED_FAILURES {
                tracing::warn!("{message}");
            }
        }
    }

    fn is_overdue(&self) -> bool {
        let limit = || self.snapshot().settings.drain_timeout;
        self.draining_since.get().is_some_and(|since| since.elapsed() >= limit())
    }

    fn sweep(&self) {
        self.tallies.add_to(&self.shared.meters.usages);
        self.pool.sweep();
        self.balancer.sweep();
        self.lineups.sweep(&self.snapshot());
        if let unreported @ 1.. = self.failures.take().saturating_sub(REPORTED_FAILURES) {
            tracing::warn!("{unreported} more failures in the last second");
        }
    }
}
