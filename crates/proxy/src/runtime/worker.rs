//! One worker's thread. It builds the layers, obeys the proxy, and does their upkeep.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;
use std::thread::JoinHandle;
use std::time::Duration;

use narthex_model::Snapshot;
use socket2::Socket;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval};

use super::export::SpanExporter;
use super::{Port, Shared, accept};
use crate::downstream::{Downstream, Drain};
use crate::io::spawn_thread;
use crate::request::Handler;
use crate::snapshot::CurrentSnapshot;
use crate::telemetry::Telemetry;
use crate::telemetry::access_log::LogBuffer;
use crate::upstream::Upstream;

const TICK: Duration = Duration::from_millis(200);
const TICKS_PER_SWEEP: u64 = 5;

pub(super) enum Command {
    /// There is a new snapshot, which has these ports.
    Serve(BTreeSet<Port>),
    Listen(Port, Vec<Socket>),
    /// Take no new connection, and end with the last one.
    Retire,
    /// The same, and close each connection as soon as its requests are answered.
    Drain,
}

pub(super) fn spawn(
    news: watch::Receiver<Snapshot>,
    shared: Shared,
    access_log: LogBuffer,
) -> io::Result<(UnboundedSender<Command>, JoinHandle<()>)> {
    let (commands, inbox) = unbounded_channel();
    let thread = spawn_thread("worker", async move || {
        let snapshot = CurrentSnapshot::new(news);
        let telemetry =
            Rc::new(Telemetry::new(shared.meters.clone(), access_log, snapshot.clone()));
        let upstream = Upstream::new(shared.upstream.clone(), snapshot.clone(), telemetry.clone());
        let handler = Handler {
            snapshot,
            guards: shared.guards.clone(),
            replicas: shared.replicas.clone(),
            auth_servers: shared.auth_servers.clone(),
            cache: shared.cache.clone(),
            upstream: Rc::new(upstream),
            telemetry: telemetry.clone(),
            orphans: Rc::default(),
            with_http3: RefCell::default(),
        };
        let downstream = Rc::new(Downstream {
            handler,
            tls: shared.upstream.tls.clone(),
            mismatches: shared.mismatches.clone(),
            steering: shared.steering.clone(),
            drain: Drain::default(),
        });
        run(&downstream, &shared, inbox).await;
        telemetry.access_log.flush();
    })?;
    Ok((commands, thread))
}

async fn run(downstream: &Rc<Downstream>, shared: &Shared, mut inbox: UnboundedReceiver<Command>) {
    let Handler { snapshot, upstream, telemetry, .. } = &downstream.handler;
    let mut accepting = BTreeMap::new();
    let mut exporter = SpanExporter::default();
    let mut is_retired = false;
    let mut ticker = interval(TICK);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut ticks = 0;
    loop {
        tokio::select! {
            command = inbox.recv() => match command {
                Some(Command::Serve(ports)) => {
                    accepting.retain(|port, _| ports.contains(port));
                    snapshot.catch_up();
                }
                Some(Command::Listen(port, sockets)) => {
                    let start = |socket| {
                        accept::start(downstream.clone(), shared.descriptors.clone(), port, socket)
                    };
                    accepting.insert(port, Vec::from_iter(sockets.into_iter().map(start)));
                }
                Some(command @ (Command::Retire | Command::Drain)) => {
                    is_retired = true;
                    accepting.clear();
                    if matches!(command, Command::Drain) {
                        downstream.drain.begin();
                    }
                }
                None => return,
            },
            _ = ticker.tick() => {
                telemetry.access_log.flush();
                exporter.export(downstream);
                upstream.relieve_shortage();
                upstream.fetch_staples();
                ticks += 1;
                if ticks % TICKS_PER_SWEEP == 0 {
                    telemetry.sweep();
                    upstream.sweep();
                    (shared.release_memory)();
                }
            }
        }
        // Each connection, socket and export holds the one layer, and all detached work the other.
        let is_idle = Rc::strong_count(downstream) == 1
            && Rc::strong_count(upstream) == 1
            && telemetry.spans.is_empty();
        let is_overdue = downstream.drain.has_lasted(snapshot.get().settings.drain_timeout);
        if (is_retired && is_idle) || is_overdue {
            return;
        }
    }
}
