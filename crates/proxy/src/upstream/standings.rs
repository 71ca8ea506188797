//! How busy the endpoints of a backend with restraints are, and which of them have failed of late.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use narthex_model::{BackendId, Restraints};
use tokio::time::Instant;

use crate::io::lock;

type ByBackend = HashMap<BackendId, Arc<Mutex<Standings>>>;

/// Those of the whole process.
#[derive(Default)]
pub(crate) struct SharedStandings(Mutex<ByBackend>);

/// Those that one worker has used in this second. It spares the lock that all backends share.
#[derive(Default)]
pub(super) struct StandingsCache(RefCell<ByBackend>);

/// Of one backend. An endpoint that is idle and well is not in it.
#[derive(Default)]
pub(super) struct Standings(HashMap<SocketAddr, Standing>);

#[derive(Default)]
struct Standing {
    in_flight: u32,
    failures: u32,
    /// When those are forgotten.
    pardon: Option<Instant>,
}

/// A request or a connection that counts against its endpoint until this is dropped.
pub(super) struct Hold {
    standings: Arc<Mutex<Standings>>,
    address: SocketAddr,
    restraints: Restraints,
}

impl SharedStandings {
    /// Called once a second.
    pub(crate) fn sweep(&self) {
        lock(&self.0).retain(|_, shared| {
            let mut standings = lock(shared);
            standings.0.retain(|_, standing| standing.in_flight > 0 || standing.failures() > 0);
            !standings.0.is_empty() || Arc::strong_count(shared) > 1
        });
    }
}

impl StandingsCache {
    pub(super) fn of(&self, id: &BackendId, shared: &SharedStandings) -> Arc<Mutex<Standings>> {
        let mut known = self.0.borrow_mut();
        if let Some(standings) = known.get(id) {
            return standings.clone();
        }
        let standings = lock(&shared.0).entry(id.clone()).or_default().clone();
        known.insert(id.clone(), standings.clone());
        standings
    }

    pub(super) fn sweep(&self) {
        self.0.borrow_mut().clear();
    }
}

impl Standings {
    /// Those of `addresses` that may get a request. `None` stands for all.
    pub(super) fn usable(
        &self,
        addresses: &[SocketAddr],
        restraints: &Restraints,
    ) -> Option<Vec<SocketAddr>> {
        let is_full =
            |it: &Standing| restraints.max_in_flight.is_some_and(|max| it.in_flight >= max.get());
        let is_aside =
            |it: &Standing| restraints.max_failures.is_some_and(|max| it.failures() >= max.get());
        if !self.0.values().any(|standing| is_full(standing) || is_aside(standing)) {
            return None;
        }
        let without = |is_out: &dyn Fn(&Standing) -> bool| {
            let is_in = |address: &SocketAddr| !self.0.get(address).is_some_and(is_out);
            Vec::from_iter(addresses.iter().copied().filter(is_in))
        };
        let usable = without(&|it| is_full(it) || is_aside(it));
        // One request that upsets every pod must not shut out all others.
        Some(if usable.is_empty() { without(&is_full) } else { usable })
    }

    pub(super) fn in_flight(&self, address: SocketAddr) -> usize {
        self.0.get(&address).map_or(0, |standing| standing.in_flight as usize)
    }

    /// `shared` is what holds these.
    pub(super) fn hold(
        &mut self,
        address: SocketAddr,
        shared: &Arc<Mutex<Self>>,
        restraints: Restraints,
    ) -> Hold {
        self.0.entry(address).or_default().in_flight += 1;
        Hold { standings: shared.clone(), address, restraints }
    }
}

impl Standing {
    fn failures(&self) -> u32 {
        if self.pardon.is_some_and(|pardon| Instant::now() < pardon) { self.failures } else { 0 }
    }
}

impl Hold {
    pub(super) fn note_failure(&self) {
        if let Some(standing) = lock(&self.standings).0.get_mut(&self.address) {
            standing.failures = standing.failures().saturating_add(1);
            standing.pardon = Some(Instant::now() + self.restraints.failure_time);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(standing) = lock(&self.standings).0.get_mut(&self.address) {
            standing.in_flight -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;
    use std::time::Duration;

    use super::*;

    const RESTRAINTS: Restraints = Restraints {
        max_in_flight: NonZeroU32::new(1),
        max_failures: NonZeroU32::new(2),
        failure_time: Duration::from_secs(10),
    };

    #[tokio::test(start_paused = true)]
    async fn failures_set_an_endpoint_aside_for_a_time_unless_that_leaves_none() {
        let all = ["10.0.0.1:80", "10.0.0.2:80"].map(|text| text.parse().unwrap());
        let shared = Arc::new(Mutex::new(Standings::default()));
        let hold = |address| lock(&shared).hold(address, &shared, RESTRAINTS);
        let usable = || lock(&shared).usable(&all, &RESTRAINTS);

        hold(all[0]).note_failure();
        assert_eq!(usable(), None);
        hold(all[0]).note_failure();
        assert_eq!(usable(), Some(vec![all[1]]));

        let second = hold(all[1]);
        assert_eq!(usable(), Some(vec![all[0]]));
        let first = hold(all[0]);
        assert_eq!(usable(), Some(Vec::new()));

        drop((first, second));
        tokio::time::advance(RESTRAINTS.failure_time).await;
        assert_eq!(usable(), None);
    }
}
