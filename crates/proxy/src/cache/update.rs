//! Who is fetching which response, so that others need not.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use narthex_model::CacheDigest;
use tokio::sync::watch;
use tokio::time::timeout;

#[derive(Default)]
pub(super) struct Updates(HashMap<CacheDigest, (Instant, watch::Receiver<bool>)>);

/// A request's claim to fetch a response. Dropping it wakes those that wait.
pub(crate) struct Update(watch::Sender<bool>);

/// Another request's claim.
pub(crate) struct Wait {
    is_answered: watch::Receiver<bool>,
    /// After this long the claim is too old to hold.
    left: Duration,
}

impl Updates {
    pub(super) fn begin(&mut self, place: CacheDigest, max_age: Duration) -> Result<Update, Wait> {
        if let Some((began, is_answered)) = self.0.get(&place)
            && is_running(is_answered)
            && let Some(left) = max_age.checked_sub(began.elapsed())
        {
            return Err(Wait { is_answered: is_answered.clone(), left });
        }
        let (sender, is_answered) = watch::channel(false);
        self.0.insert(place, (Instant::now(), is_answered));
        Ok(Update(sender))
    }

    /// Forgets those that have ended, and returns whether any is left.
    pub(super) fn sweep(&mut self) -> bool {
        self.0.retain(|_, (_, is_answered)| is_running(is_answered));
        !self.0.is_empty()
    }
}

fn is_running(is_answered: &watch::Receiver<bool>) -> bool {
    is_answered.has_changed().is_ok()
}

impl Update {
    /// The pod has answered. If that is of no use to the others, they need not take turns.
    pub(crate) fn answered(self) {
        self.0.send_replace(true);
    }
}

impl Wait {
    /// Returns whether the other request has had its answer within the limit.
    pub(crate) async fn at_most(mut self, limit: Duration) -> bool {
        let answered = self.is_answered.wait_for(|is_answered| *is_answered);
        matches!(timeout(limit.min(self.left), answered).await, Ok(Ok(_)))
    }
}
