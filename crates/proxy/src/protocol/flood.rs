//! Tells a flood of frames that do no work from the few that every client sends.

use tokio::time::Instant;

/// So many are allowed at once, and again for each second.
const FRAMES_PER_SECOND: u64 = 1000;
/// A client may answer a frame of data with a PING, and with an update of each of two windows.
const FRAMES_PER_TRANSFER: u64 = 3;

/// How many more idle frames a client may send: resets, PINGs, SETTINGS, empty frames and the like.
pub(super) struct FloodBudget {
    left: u64,
    refilled: Instant,
}

pub(super) struct Flood;

impl FloodBudget {
    pub(super) fn new() -> Self {
        Self { left: FRAMES_PER_SECOND, refilled: Instant::now() }
    }

    /// Takes note of a frame that moved a request or a response on.
    pub(super) fn earn(&mut self) {
        self.left = self.left.saturating_add(FRAMES_PER_TRANSFER);
    }

    pub(super) fn spend(&mut self) -> Result<(), Flood> {
        if self.left == 0 {
            let now = Instant::now();
            if (now - self.refilled).as_secs() == 0 {
                return Err(Flood);
            }
            self.left = FRAMES_PER_SECOND;
            self.refilled = now;
        }
        self.left -= 1;
        Ok(())
    }
}
