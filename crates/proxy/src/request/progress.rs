use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use http::StatusCode;
use narthex_model::{Failure, FailureReason};

use super::firewall::Firewalls;
use crate::body::{Activity, Reader, Source};

/// What the two directions of an exchange report as they go.
pub(super) struct Progress {
    pub(super) began: Instant,
    activity: Activity,
    pub(super) received: Cell<u64>,
    pub(super) sent: Cell<u64>,
    /// The size of the pod's body and when it ended, where that is not what the client got.
    pub(super) read_ahead: Cell<Option<(u64, Instant)>>,
    /// Why the response ended before its time.
    pub(super) failure: Cell<Option<Box<Failure>>>,
    /// What a FastCGI application writes to its standard error.
    pub(super) stderr: Cell<Option<Rc<RefCell<Vec<u8>>>>>,
    pub(super) firewalls: Firewalls,
    /// The pod's response is awaited even if the client leaves.
    pub(super) outlasts_client: Cell<bool>,
}

impl Progress {
    pub(super) fn new(began: Instant) -> Self {
        Self {
            began,
            activity: Activity::since(began.into()),
            received: Cell::new(0),
            sent: Cell::new(0),
            read_ahead: Cell::new(None),
            failure: Cell::new(None),
            stderr: Cell::new(None),
            firewalls: Firewalls::default(),
            outlasts_client: Cell::new(false),
        }
    }

    /// The response has begun, so no client gets the status. The first cause stands.
    #[cold]
    pub(super) fn cut_short(&self, reason: FailureReason, detail: &dyn std::fmt::Display) {
        let failure = || Box::new(reason.with(StatusCode::BAD_GATEWAY).with_detail(detail));
        self.failure.set(Some(self.failure.take().unwrap_or_else(failure)));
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
