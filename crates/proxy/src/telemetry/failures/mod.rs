//! What becomes of a request or a connection that has failed: a line in the log, a count, and a
//! place among the recent failures.

mod recent;
mod story;
mod throttle;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use narthex_model::{Exchange, FailureReason, ObjectRef};

pub use self::recent::FailureCount;
pub(crate) use self::recent::Failures;
pub use self::story::FailureStory;
use super::meters::Meters;
use crate::snapshot::CurrentSnapshot;

/// One worker's way to tell of what traffic can cause at any rate.
pub(crate) struct FailureLog {
    snapshot: CurrentSnapshot,
    meters: Arc<Meters>,
}

impl FailureLog {
    pub(super) fn new(snapshot: CurrentSnapshot, meters: Arc<Meters>) -> Self {
        Self { snapshot, meters }
    }

    /// Tells of a request that has ended, if anything went wrong on its way. `stderr` is what a
    /// FastCGI application has written there.
    #[inline]
    pub(crate) fn request_ended(&self, exchange: &Exchange, stderr: &[u8]) {
        if has_fault(exchange) || !stderr.is_empty() {
            self.tell(exchange, FailureStory::of_request(exchange, stderr), !stderr.is_empty());
        }
    }

    /// The same for a connection or a session that was passed on unread.
    pub(crate) fn stream_ended(&self, exchange: &Exchange) {
        if has_fault(exchange) {
            self.tell(exchange, FailureStory::of_stream(exchange), false);
        }
    }

    /// Tells of a connection that failed apart from any request. `host` is the name in its handshake.
    #[cold]
    pub(crate) fn connection_failed(
        &self,
        reason: FailureReason,
        client: IpAddr,
        host: Option<&str>,
        detail: &dyn fmt::Display,
    ) {
        let story = FailureStory::of_connection(reason, client, host, detail);
        self.log(&story, reason.meaning());
        self.keep(story);
    }

    /// For a failure that no client sees.
    pub(crate) fn warn(&self, message: fmt::Arguments) {
        if self.may_log(None, None) {
            tracing::warn!("{message}");
        }
    }

    #[cold]
    fn tell(&self, exchange: &Exchange, story: FailureStory, has_stderr: bool) {
        let mut faults = exchange.record.attempts.iter().filter_map(|it| it.fault.as_ref());
        if let Some(reason) = story.reason {
            self.log(&story, reason.meaning());
        } else if has_stderr {
            self.log(&story, "The FastCGI application wrote an error");
        } else if faults.any(|fault| fault.problem.is_some()) {
            self.log(&story, "An attempt failed, and another pod was asked");
        }
        // A pod's own error is in the access log, and is still what someone on call looks for.
        if story.reason.is_some() || story.status.is_some_and(|status| status >= 500) {
            self.keep(story);
        }
    }

    fn keep(&self, story: FailureStory) {
        self.meters.timeline.add_failure(story.time, story.reason);
        self.meters.failures.add(story);
    }

    fn log(&self, story: &FailureStory, message: &str) {
        if self.may_log(story.reason, story.object.as_ref()) {
            story.log(message);
        }
    }

    fn may_log(&self, reason: Option<FailureReason>, object: Option<&ObjectRef>) -> bool {
        self.snapshot.get().settings.logs_failures && self.meters.failures.may_log(reason, object)
    }
}

fn has_fault(Exchange { record, .. }: &Exchange) -> bool {
    record.failure.is_some() || record.attempts.iter().any(|attempt| attempt.fault.is_some())
}
