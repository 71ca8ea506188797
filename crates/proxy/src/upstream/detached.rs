//! Work that goes on after its request, and that no client waits for.

use std::net::SocketAddr;
use std::rc::Rc;

use narthex_model::{Endpoints, Exchange, Forward, Request, Url};
use rand::seq::IndexedRandom;
use tokio::task::spawn_local;

use super::Upstream;
use super::connection::Security;
use super::subrequest::{Lookup, OutboundRequest};

/// A worker has so many. A slow mirror must not use up the memory and sockets of real traffic.
const MAX_DETACHED: usize = 256;

/// Counts against [`MAX_DETACHED`] from when work is planned until it is done.
pub(crate) struct Place(Rc<Upstream>);

/// A request that needs its exchange no more.
pub(crate) struct Detached {
    pub(super) outbound: OutboundRequest,
    pub(super) security: Security,
}

impl Upstream {
    pub(crate) fn take_place(self: &Rc<Self>) -> Option<Place> {
        if self.detached.get() >= MAX_DETACHED {
            return None;
        }
        self.detached.update(|count| count + 1);
        Some(Place(self.clone()))
    }

    /// The request for the endpoint that the balancer picks now.
    pub(crate) async fn detach(
        &self,
        exchange: &mut Exchange<'_>,
        forward: &Forward,
        to_canary: bool,
        request: Request,
    ) -> Option<Detached> {
        let main = match forward.servers(exchange) {
            Some(servers) => servers.clone(),
            None => self.snapshot.get().backends.get(forward.destination(exchange))?.clone(),
        };
        let backend = main.canary.as_ref().filter(|_| to_canary).map_or(&*main, |it| &it.backend);
        let address = self.choose(backend, exchange, false).await?.address;
        Some(self.detach_for(host_and_port(address), exchange, forward, request))
    }

    /// The same for any endpoint, without waiting for a name server.
    pub(super) fn detach_at_once(
        &self,
        exchange: &Exchange,
        forward: &Forward,
    ) -> Option<Detached> {
        let snapshot = self.snapshot.get();
        let backend = forward.servers(exchange);
        let backend = backend.or_else(|| snapshot.backends.get(forward.destination(exchange)))?;
        let endpoint = match &backend.endpoints {
            Endpoints::Dns { name, port } => (name.clone(), *port),
            Endpoints::Servers(servers) => {
                let weight = |it: &narthex_model::Server| if it.is_backup { 0 } else { it.weight };
                let server = servers.choose_weighted(&mut rand::rng(), weight).ok()?;
                (server.host.clone(), server.port)
            }
            endpoints => host_and_port(*endpoints.addresses().choose(&mut rand::rng())?),
        };
        let mut request = forward.request(exchange);
        // Nobody would speak to the pod in the new protocol.
        request.headers.remove("upgrade");
        request.headers.remove("connection");
        Some(self.detach_for(endpoint, exchange, forward, request))
    }

    fn detach_for(
        &self,
        (host, port): (String, u16),
        exchange: &Exchange,
        forward: &Forward,
        request: Request,
    ) -> Detached {
        let pool = self.snapshot.get().settings.pool;
        let outbound = OutboundRequest {
            url: Url { tls: forward.uses_tls(exchange), host, port, target: String::new() },
            lookup: Lookup::AsBackend,
            protocol: forward.protocol,
            request,
            body: None,
            timeouts: forward.timeouts,
            max_requests: pool.max_requests,
            idle_timeout: pool.idle_timeout,
        };
        Detached { outbound, security: Security::of(forward, exchange) }
    }
}

fn host_and_port(address: SocketAddr) -> (String, u16) {
    (address.ip().to_string(), address.port())
}

impl Place {
    pub(crate) fn spawn(self, work: impl AsyncFnOnce(&Upstream) + 'static) {
        spawn_local(async move {
            work(&self.0).await;
            drop(self);
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.detached.update(|count| count - 1);
    }
}
