//! The moment by which a pod's whole response must have come.

use std::future::pending;
use std::pin::Pin;
use std::time::Instant;

use narthex_model::Deadlines;
use tokio::time::{Sleep, sleep_until};

/// Most routes have none, and then it costs no timer.
#[derive(Default)]
pub(super) struct Deadline(Option<Pin<Box<Sleep>>>);

impl Deadline {
    /// For an attempt that begins at `began`, of a request whose first began at `first_began`.
    pub(super) fn of(deadlines: Deadlines, first_began: Instant, began: Instant) -> Self {
        let of_request = deadlines.request.and_then(|time| first_began.checked_add(time));
        let of_attempt = deadlines.attempt.and_then(|time| began.checked_add(time));
        let earliest = of_request.into_iter().chain(of_attempt).min();
        Self(earliest.map(|moment| Box::pin(sleep_until(moment.into()))))
    }

    pub(super) async fn passed(&mut self) {
        match &mut self.0 {
            Some(timer) => timer.await,
            None => pending().await,
        }
    }
}
