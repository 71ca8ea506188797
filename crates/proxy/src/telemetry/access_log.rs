//! The access log. Workers gather lines, and a thread of its own writes them, so that a reader who
//! falls behind costs lines and never stalls traffic.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::net::{ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use narthex_model::{AccessLog, Destination, Exchange};
use tokio::time::{Instant, sleep};

use super::meters::Meters;

const BATCH_SIZE: usize = 32 << 10;
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// At shutdown, a reader that takes nothing for this long is given up on.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// The facility `local7` and the severity `info`.
const SYSLOG_PRIORITY: u8 = 190;

struct Batch {
    destination: Arc<Destination>,
    lines: Vec<u8>,
    count: u64,
}

/// The way to the writer. It is limited by bytes, as a batch can be of any size.
#[derive(Clone)]
struct Queue {
    batches: Sender<Batch>,
    bytes: Arc<AtomicUsize>,
    meters: Arc<Meters>,
}

/// The thread that writes. It ends when every [`LogBuffer`] has gone.
pub(crate) struct Writer {
    queue: Queue,
    thread: JoinHandle<()>,
}

/// One worker's end of the log.
pub(crate) struct LogBuffer {
    batch: RefCell<Option<Batch>>,
    queue: Queue,
}

impl Writer {
    pub(crate) fn start(meters: Arc<Meters>) -> io::Result<Self> {
        let (batches, queued) = channel::<Batch>();
        let bytes = Arc::new(AtomicUsize::new(0));
        let queue = Queue { batches, bytes: bytes.clone(), meters: meters.clone() };
        let thread = thread::Builder::new().name("access-log".into()).spawn(move || {
            let mut is_failing = false;
            for batch in queued {
                let outcome = batch.write();
                bytes.fetch_sub(batch.lines.len(), Relaxed);
                if let Err(error) = &outcome {
                    meters.dropped_log_lines.fetch_add(batch.count, Relaxed);
                    if !is_failing {
                        let place = &batch.destination;
                        tracing::error!("cannot write the access log to {place:?}: {error}");
                    }
                }
                is_failing = outcome.is_err();
            }
        })?;
        Ok(Self { queue, thread })
    }

    pub(crate) fn buffer(&self) -> LogBuffer {
        LogBuffer { batch: RefCell::default(), queue: self.queue.clone() }
    }

    /// Waits until all that is queued is written, for as long as the reader keeps taking it.
    pub(crate) async fn close(self) {
        let Self { queue: Queue { batches, bytes, .. }, thread } = self;
        drop(batches);
        let mut left = bytes.load(Relaxed);
        let mut last_progress = Instant::now();
        while !thread.is_finished() && last_progress.elapsed() < FLUSH_TIMEOUT {
            sleep(Duration::from_millis(20)).await;
            if bytes.load(Relaxed) < left {
                left = bytes.load(Relaxed);
                last_progress = Instant::now();
            }
        }
    }
}

impl Queue {
    fn push(&self, mut batch: Batch) {
        let grow = |bytes| Some(bytes + batch.lines.len()).filter(|all| *all <= MAX_QUEUED_BYTES);
        if self.bytes.fetch_update(Relaxed, Relaxed, grow).is_err() {
            self.meters.dropped_log_lines.fetch_add(batch.count, Relaxed);
            return;
        }
        batch.lines.shrink_to_fit();
        // The writer outlasts every sender.
        let _ = self.batches.send(batch);
    }
}

impl Batch {
    fn write(&self) -> io::Result<()> {
        match &*self.destination {
            Destination::StandardOutput => io::stdout().write_all(&self.lines),
            // Opened each time, so that it can be rotated without a signal.
            Destination::File(path) => {
                File::options().create(true).append(true).open(path)?.write_all(&self.lines)
            }
            Destination::Syslog { host, port, tag } => {
                let server = (host.as_str(), *port)
                    .to_socket_addrs()?
                    .next()
                    .ok_or(io::ErrorKind::NotFound)?;
                let socket =
                    UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
                let time = jiff::Zoned::now().strftime("%b %e %H:%M:%S");
                let own = rustix::system::uname();
                let start = format!(
                    "<{SYSLOG_PRIORITY}>{time} {} {tag}: ",
                    own.nodename().to_string_lossy()
                );
                let mut lines =
                    self.lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
                lines.try_for_each(|line| {
                    socket.send_to(&[start.as_bytes(), line].concat(), server).map(drop)
                })
            }
        }
    }
}

impl LogBuffer {
    pub(crate) fn write(&self, log: &AccessLog, exchange: &Exchange) {
        self.add(&log.destination, |out| log.format.write_escaped(exchange, log.escape, out));
    }

    /// Adds a line for standard output, wherever the access log goes.
    pub(crate) fn print(&self, line: &str) {
        self.add(&Arc::new(Destination::StandardOutput), |out| out.extend(line.as_bytes()));
    }

    fn add(&self, destination: &Arc<Destination>, write: impl FnOnce(&mut Vec<u8>)) {
        let mut slot = self.batch.borrow_mut();
        self.send(slot.take_if(|batch| batch.destination != *destination));
        let batch = slot.get_or_insert_with(|| Batch {
            destination: destination.clone(),
            lines: Vec::with_capacity(2 * BATCH_SIZE),
            count: 0,
        });
        write(&mut batch.lines);
        batch.lines.push(b'\n');
        batch.count += 1;
        self.send(slot.take_if(|batch| batch.lines.len() >= BATCH_SIZE));
    }

    pub(crate) fn flush(&self) {
        self.send(self.batch.take());
    }

    fn send(&self, batch: Option<Batch>) {
        if let Some(batch) = batch {
            self.queue.push(batch);
        }
    }
}
