use std::cell::Cell;
use std::fmt::{self, Display};

use narthex_model::{Exchange, Origin};

use crate::snapshot::CurrentSnapshot;

/// A backend that is down would otherwise flood the log.
const MAX_LINES_PER_SECOND: u32 = 10;

/// One worker's warnings about what traffic can cause at any rate.
pub(crate) struct FailureLog {
    snapshot: CurrentSnapshot,
    count: Cell<u32>,
}

impl FailureLog {
    pub(super) fn new(snapshot: CurrentSnapshot) -> Self {
        Self { snapshot, count: Cell::new(0) }
    }

    pub(crate) fn warn(&self, message: fmt::Arguments) {
        if self.snapshot.get().settings.logs_failures {
            self.count.update(|count| count.saturating_add(1));
            if self.count.get() <= MAX_LINES_PER_SECOND {
                tracing::warn!("{message}");
            }
        }
    }

    /// Logs why the exchange's last attempt failed.
    pub(crate) fn attempt_failed(&self, exchange: &Exchange, why: &dyn Display) {
        if let (Some(origin), Some(attempt)) = (exchange.origin, exchange.record.attempts.last()) {
            let Origin { backend, .. } = origin;
            let endpoint = attempt.endpoint;
            match origin.route() {
                Some(route) => {
                    self.warn(format_args!("backend {backend} at {endpoint}, for {route}: {why}"))
                }
                None => self.warn(format_args!("backend {backend} at {endpoint}: {why}")),
            }
        }
    }

    pub(super) fn sweep(&self) {
        if let unreported @ 1.. = self.count.take().saturating_sub(MAX_LINES_PER_SECOND) {
            tracing::warn!("{unreported} more failures in the last second");
        }
    }
}
