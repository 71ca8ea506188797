//! Logs, metrics and traces. Each worker gathers its own, and none can hold up traffic.

pub(crate) mod access_log;
mod failures;
pub(crate) mod meters;
mod spans;
pub(crate) mod usage;

use std::sync::Arc;

use self::access_log::LogBuffer;
use self::failures::FailureLog;
use self::meters::{Meter, Meters};
use self::spans::SpanBuffer;
use self::usage::Tallies;
use crate::snapshot::CurrentSnapshot;

/// What one worker records.
pub(crate) struct Telemetry {
    /// Those of the whole process.
    pub(crate) meters: Arc<Meters>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) access_log: LogBuffer,
    pub(crate) spans: SpanBuffer,
    pub(crate) tallies: Tallies,
    pub(crate) failures: FailureLog,
}

impl Telemetry {
    pub(crate) fn new(
        meters: Arc<Meters>,
        access_log: LogBuffer,
        snapshot: CurrentSnapshot,
    ) -> Self {
        Self {
            meter: meters.for_worker(),
            meters,
            access_log,
            spans: SpanBuffer::default(),
            tallies: Tallies::default(),
            failures: FailureLog::new(snapshot),
        }
    }

    /// Call it once a second.
    pub(crate) fn sweep(&self) {
        self.tallies.add_to(&self.meters.usages);
        self.failures.sweep();
    }
}
