//! Logs, metrics and traces. Each worker gathers its own, and none can hold up traffic.

pub(crate) mod access_log;
pub(crate) mod failures;
pub(crate) mod firewall;
pub(crate) mod meters;
mod spans;
pub(crate) mod timeline;
pub(crate) mod usage;

use std::cell::Cell;
use std::sync::Arc;
use std::time::SystemTime;

use self::access_log::LogBuffer;
use self::failures::FailureLog;
use self::meters::{Meter, Meters};
use self::spans::SpanBuffer;
use self::timeline::Latencies;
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
    pub(crate) latencies: Latencies,
    pub(crate) failures: FailureLog,
    /// How many of the meter's requests are in the timeline.
    charted_requests: Cell<u64>,
}

impl Telemetry {
    pub(crate) fn new(
        meters: Arc<Meters>,
        access_log: LogBuffer,
        snapshot: CurrentSnapshot,
    ) -> Self {
        Self {
            meter: meters.for_worker(),
            failures: FailureLog::new(snapshot, meters.clone()),
            meters,
            access_log,
            spans: SpanBuffer::default(),
            tallies: Tallies::default(),
            latencies: Latencies::default(),
            charted_requests: Cell::new(0),
        }
    }

    /// Call it once a second.
    pub(crate) fn sweep(&self) {
        self.tallies.add_to(&self.meters.usages);
        let requests = self.meter.requests();
        let new_requests = requests - self.charted_requests.replace(requests);
        self.meters.timeline.add_traffic(SystemTime::now(), new_requests, &self.latencies);
    }
}
