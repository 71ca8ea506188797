//! The addresses of the hosts that snippets name.

use std::net::SocketAddr;

use narthex_model::{Attempt, Server};

use super::Upstream;

impl Upstream {
    /// Each address that is next to be tried, as often as its weight says, and how many there are
    /// in all.
    pub(super) async fn resolve_servers(
        &self,
        servers: &[Server],
        tried: &[Attempt],
    ) -> (Vec<SocketAddr>, usize) {
        let mut all = Vec::new();
        for server in servers {
            let found = match server.host.trim_matches(['[', ']']).parse() {
                Ok(ip) => vec![ip],
                Err(_) => self.resolve(&server.host).await,
            };
            all.extend(found.into_iter().map(|ip| (SocketAddr::new(ip, server.port), server)));
        }
        let count = all.len();
        let is_untried = |address| tried.iter().all(|attempt| attempt.endpoint != address);
        let has_first_choice =
            all.iter().any(|&(address, it)| !it.is_backup && is_untried(address));
        if has_first_choice {
            all.retain(|(_, server)| !server.is_backup);
        }
        // Round by round, so that a heavy server's turns are spread among the others'.
        let heaviest = all.iter().map(|(_, server)| server.weight).max().unwrap_or_default();
        let round = |round| all.iter().filter(move |(_, server)| server.weight > round);
        ((0..heaviest).flat_map(round).map(|&(address, _)| address).collect(), count)
    }
}
