use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

/// Tells connections to close as soon as their requests are answered.
#[derive(Default)]
pub(crate) struct Drain {
    since: Cell<Option<Instant>>,
    began: Notify,
}

impl Drain {
    pub(crate) fn begin(&self) {
        self.since.set(Some(Instant::now()));
        self.began.notify_waiters();
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.since.get().is_some()
    }

    /// Returns once it has begun.
    pub(super) async fn beginning(&self) {
        if !self.has_begun() {
            self.began.notified().await;
        }
    }

    pub(crate) fn has_lasted(&self, limit: Duration) -> bool {
        self.since.get().is_some_and(|since| since.elapsed() >= limit)
    }
}
