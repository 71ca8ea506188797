use std::cell::RefCell;
use std::net::SocketAddr;

use foldhash::HashMap;
use narthex_model::{Attempt, Backend, BackendId, Endpoints, Snapshot};

use super::dns::Dns;

/// Chooses endpoints in turn. Each worker keeps its own place in each backend.
#[derive(Default)]
pub(crate) struct Balancer {
    turns: RefCell<HashMap<BackendId, usize>>,
    dns: Dns,
}

impl Balancer {
    /// An endpoint, and how many there are.
    pub(super) async fn choose(
        &self,
        id: &BackendId,
        backend: &Backend,
        tried: &[Attempt],
    ) -> Option<(SocketAddr, usize)> {
        match &backend.endpoints {
            Endpoints::Addresses(addresses) => self.next(id, addresses, tried),
            Endpoints::Dns { name, port } => {
                let found = Box::pin(self.dns.lookup(name)).await;
                let addresses: Vec<_> =
                    found.iter().map(|&ip| SocketAddr::new(ip, *port)).collect();
                self.next(id, &addresses, tried)
            }
        }
    }

    fn next(
        &self,
        id: &BackendId,
        addresses: &[SocketAddr],
        tried: &[Attempt],
    ) -> Option<(SocketAddr, usize)> {
        let count = addresses.len();
        if count < 2 {
            return Some((*addresses.first()?, count));
        }
        let mut turns = self.turns.borrow_mut();
        let turn = match turns.get_mut(id) {
            Some(turn) => turn,
            // A random start keeps workers and replicas from all favouring the first pod.
            None => turns.entry(id.clone()).or_insert(rand::random_range(0..count)),
        };
        // Other requests take turns between two attempts, so the turn alone could repeat a dead pod.
        let is_untried =
            |at: &usize| tried.iter().all(|attempt| attempt.endpoint != addresses[*at]);
        let mut order = (1..=count).map(|step| (*turn + step) % count);
        *turn = order.find(is_untried).unwrap_or((*turn + 1) % count);
        Some((addresses[*turn], count))
    }

    /// Forgets backends that are gone and names that nobody asks for.
    pub(crate) fn sweep(&self, snapshot: &Snapshot) {
        self.turns.borrow_mut().retain(|id, _| snapshot.backends.contains_key(id));
        self.dns.sweep();
    }
}
