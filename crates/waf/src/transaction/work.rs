//! Bounds the time and the memory that one transaction takes.

use std::time::{Duration, Instant};

use crate::pattern::Exhausted;

const BASE_TIME: Duration = Duration::from_secs(2);
/// This is a second for each 4 MiB.
const NANOSECONDS_PER_BYTE: u64 = 240;
const BASE_MEMORY: usize = 64 << 20;
const MEMORY_PER_BYTE: usize = 8;
/// The clock is read each time that about this many bytes were looked at.
pub(super) const STRIDE: usize = 64 << 10;

pub(super) struct Work {
    time_left: Duration,
    /// When the clock was last read.
    checked: Instant,
    unchecked_bytes: usize,
    max_memory: usize,
}

impl Work {
    pub(super) fn new() -> Self {
        Self {
            time_left: BASE_TIME,
            checked: Instant::now(),
            unchecked_bytes: 0,
            max_memory: BASE_MEMORY,
        }
    }

    pub(super) fn allow_for(&mut self, body: usize) {
        self.time_left += Duration::from_nanos(body as u64 * NANOSECONDS_PER_BYTE);
        self.max_memory = self.max_memory.saturating_add(body.saturating_mul(MEMORY_PER_BYTE));
    }

    /// The time between phases is spent waiting, and does not count.
    pub(super) fn resume(&mut self) {
        self.checked = Instant::now();
    }

    #[inline]
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Exhausted> {
        self.unchecked_bytes += bytes;
        if self.unchecked_bytes < STRIDE {
            return Ok(());
        }
        self.unchecked_bytes = 0;
        let since = std::mem::replace(&mut self.checked, Instant::now());
        self.time_left = self.time_left.saturating_sub(self.checked - since);
        if self.time_left.is_zero() { Err(Exhausted) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn hold(&self, memory: usize) -> Result<(), Exhausted> {
        if memory > self.max_memory { Err(Exhausted) } else { Ok(()) }
    }
}
