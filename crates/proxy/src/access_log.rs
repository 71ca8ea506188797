//! The access log. Workers gather lines, and a thread of its own writes them, so that a reader who
//! falls behind costs lines and never stalls traffic.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use narthex_model::{AccessLog, Exchange};

const BATCH_SIZE: usize = 32 << 10;
const QUEUED_BATCHES: usize = 256;

/// The thread that writes to standard output. It ends when every [`Gatherer`] has gone.
pub(crate) struct Writer {
    batches: SyncSender<Vec<u8>>,
    thread: JoinHandle<()>,
}

/// One worker's end of the log.
pub(crate) struct Gatherer {
    lines: RefCell<Vec<u8>>,
    batches: SyncSender<Vec<u8>>,
}

impl Writer {
    pub(crate) fn start() -> io::Result<Self> {
        let (batches, queue) = sync_channel::<Vec<u8>>(QUEUED_BATCHES);
        let thread = thread::Builder::new().name("access-log".into()).spawn(move || {
            for batch in queue {
                // With standard output closed there is nobody to tell.
                let _ = io::stdout().write_all(&batch);
            }
        })?;
        Ok(Self { batches, thread })
    }

    pub(crate) fn gatherer(&self) -> Gatherer {
        Gatherer { lines: RefCell::default(), batches: self.batches.clone() }
    }

    /// The thread, which has finished once all that was queued is written.
    pub(crate) fn close(self) -> JoinHandle<()> {
        self.thread
    }
}

impl Gatherer {
    pub(crate) fn write(&self, log: &AccessLog, exchange: &Exchange) {
        let mut lines = self.lines.borrow_mut();
        log.format.write_escaped(exchange, log.escape, &mut lines);
        lines.push(b'\n');
        if lines.len() >= BATCH_SIZE {
            drop(lines);
            self.flush();
        }
    }

    pub(crate) fn flush(&self) {
        let lines = self.lines.take();
        if !lines.is_empty() {
            // A full queue drops the batch.
            let _ = self.batches.try_send(lines);
        }
    }
}
