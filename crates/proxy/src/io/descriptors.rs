//! Keeps new clients from taking the file descriptors that the requests of others need.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

/// Clients get this much of the limit. Their pods need as much again, and the rest is for
/// listeners, idle connections and files.
const CLIENTS_PERCENT: u64 = 40;

/// The count of the whole process.
#[derive(Default)]
pub(crate) struct Descriptors {
    clients: Arc<AtomicU64>,
    shortages: AtomicU64,
}

/// Counts a client's connection until it is dropped.
pub(crate) struct ClientSlot(Arc<AtomicU64>);

impl Descriptors {
    /// The limit is read each time, as an operator can change it under a running process.
    pub(crate) fn has_room_for_client(&self) -> bool {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        self.clients.load(Relaxed) < limit.saturating_mul(CLIENTS_PERCENT) / 100
    }

    pub(crate) fn count_client(&self) -> ClientSlot {
        self.clients.fetch_add(1, Relaxed);
        ClientSlot(self.clients.clone())
    }

    /// Has every worker close its idle connections to pods.
    pub(crate) fn note_shortage(&self) {
        self.shortages.fetch_add(1, Relaxed);
    }

    pub(crate) fn shortages(&self) -> u64 {
        self.shortages.load(Relaxed)
    }
}

impl Drop for ClientSlot {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

pub(crate) fn is_shortage(error: &std::io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
