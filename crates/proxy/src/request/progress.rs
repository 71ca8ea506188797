use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::body::{Activity, PumpError, Reader, Source};

/// What the two directions of an exchange report as they go.
pub(super) struct Progress {
    pub(super) began: Instant,
    activity: Activity,
    pub(super) received: Cell<u64>,
    pub(super) sent: Cell<u64>,
    /// The size of the pod's body and when it ended, where that is not what the client got.
    pub(super) read_ahead: Cell<Option<(u64, Instant)>>,
    /// Why the pod's body ended before its time.
    pub(super) pod_error: Cell<Option<PumpError>>,
}

impl Progress {
    pub(super) fn new(began: Instant) -> Self {
        Self {
            began,
            activity: Activity::since(began.into()),
            received: Cell::new(0),
            sent: Cell::new(0),
            read_ahead: Cell::new(None),
            pod_error: Cell::new(None),
        }
    }

    /// A reader that adds what it reads to `count`.
    pub(super) fn reader<'a>(
        &'a self,
        source: Source,
        timeout: Duration,
        count: &'a Cell<u64>,
    ) -> Reader<'a> {
        Reader {
            source,
            timeout,
            activity: &self.activity,
            max_bytes: None,
            keeps_trailers: true,
            bytes_read: count,
        }
    }
}
