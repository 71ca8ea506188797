//! The access log. Workers gather lines, and a thread of its own writes them, so that a reader who
//! falls behind costs lines and never stalls traffic.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::net::{ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use narthex_model::{AccessLog, Destination, Exchange};

const BATCH_SIZE: usize = 32 << 10;
const QUEUED_BATCHES: usize = 256;
/// The facility `local7` and the severity `info`.
const SYSLOG_PRIORITY: u8 = 190;

struct Batch {
    destination: Arc<Destination>,
    lines: Vec<u8>,
}

/// The thread that writes. It ends when every [`Gatherer`] has gone.
pub(crate) struct Writer {
    batches: SyncSender<Batch>,
    thread: JoinHandle<()>,
}

/// One worker's end of the log.
pub(crate) struct Gatherer {
    batch: RefCell<Option<Batch>>,
    batches: SyncSender<Batch>,
}

impl Writer {
    pub(crate) fn start() -> io::Result<Self> {
        let (batches, queue) = sync_channel::<Batch>(QUEUED_BATCHES);
        let thread = thread::Builder::new().name("access-log".into()).spawn(move || {
            let mut is_failing = false;
            for batch in queue {
                let outcome = batch.write();
                if let (Err(error), false) = (&outcome, is_failing) {
                    tracing::error!(
                        "cannot write the access log to {:?}: {error}",
                        batch.destination
                    );
                }
                is_failing = outcome.is_err();
            }
        })?;
        Ok(Self { batches, thread })
    }

    pub(crate) fn gatherer(&self) -> Gatherer {
        Gatherer { batch: RefCell::default(), batches: self.batches.clone() }
    }

    /// The thread, which has finished once all that was queued is written.
    pub(crate) fn close(self) -> JoinHandle<()> {
        self.thread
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
                let (time, own) =
                    (jiff::Zoned::now().strftime("%b %e %H:%M:%S"), rustix::system::uname());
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

impl Gatherer {
    pub(crate) fn write(&self, log: &AccessLog, exchange: &Exchange) {
        let mut slot = self.batch.borrow_mut();
        self.send(slot.take_if(|batch| batch.destination != log.destination));
        let batch = slot.get_or_insert_with(|| Batch {
            destination: log.destination.clone(),
            lines: Vec::new(),
        });
        log.format.write_escaped(exchange, log.escape, &mut batch.lines);
        batch.lines.push(b'\n');
        self.send(slot.take_if(|batch| batch.lines.len() >= BATCH_SIZE));
    }

    pub(crate) fn flush(&self) {
        self.send(self.batch.take());
    }

    fn send(&self, batch: Option<Batch>) {
        // A full queue drops the batch.
        batch.map(|batch| self.batches.try_send(batch));
    }
}
