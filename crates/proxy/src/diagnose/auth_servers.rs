//! The auth servers and sign-in providers that have failed of late.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use narthex_model::{AuthIncident, Origin, Provenance};
use tokio::time::Instant;

use super::incidents::{MAX_INCIDENTS, MAX_LIFE, MIN_LIFE};
use crate::io::lock;

/// By the setting that names each.
#[derive(Default)]
pub(crate) struct AuthServers {
    failing: Mutex<HashMap<Provenance, Failing>>,
    /// While all is well, a request takes no lock.
    is_any_failing: AtomicBool,
}

struct Failing {
    incident: AuthIncident,
    seen: Instant,
    has_answered_since: bool,
}

impl AuthServers {
    pub(crate) fn note_failure(&self, by: &Provenance, origin: Option<&Origin>, problem: &str) {
        let mut failing = lock(&self.failing);
        if let Some(known) = failing.get_mut(by) {
            // It keeps its first words, or each new way to fail would be logged as a new diagnosis.
            known.seen = Instant::now();
            known.has_answered_since = false;
        } else if failing.len() < MAX_INCIDENTS {
            let origin = origin.cloned().unwrap_or_default();
            let incident = AuthIncident { by: by.clone(), origin, problem: problem.to_owned() };
            failing.insert(
                by.clone(),
                Failing { incident, seen: Instant::now(), has_answered_since: false },
            );
            self.is_any_failing.store(true, Relaxed);
        }
    }

    pub(crate) fn note_answer(&self, by: &Provenance) {
        if self.is_any_failing.load(Relaxed)
            && let Some(known) = lock(&self.failing).get_mut(by)
        {
            known.has_answered_since = true;
        }
    }

    /// Closes the incidents that are over, and gives the rest.
    pub(crate) fn current(&self, is_current: impl Fn(&Origin) -> bool) -> Vec<AuthIncident> {
        let mut failing = lock(&self.failing);
        failing.retain(|_, Failing { incident, seen, has_answered_since }| {
            let life = if *has_answered_since { MIN_LIFE } else { MAX_LIFE };
            seen.elapsed() < life && (incident.origin.id == 0 || is_current(&incident.origin))
        });
        self.is_any_failing.store(!failing.is_empty(), Relaxed);
        failing.values().map(|failing| failing.incident.clone()).collect()
    }
}
