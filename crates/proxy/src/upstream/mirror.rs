//! Sends copies of requests, whose responses nobody waits for.

use std::rc::Rc;

use narthex_model::{Endpoints, Exchange, Forward, Mirror, Url};
use rand::seq::IndexedRandom;
use tokio::task::spawn_local;

use super::Upstream;
use super::connection::Security;
use super::payload::Payload;
use super::subrequest::OutboundRequest;
use crate::body::{Source, Spool};

/// A worker has so many. A slow mirror must not use up the memory and sockets of real traffic.
const MAX_MIRRORED: usize = 256;

/// A copy that counts against [`MAX_MIRRORED`] from when it is planned until it is answered.
struct MirroredRequest {
    outbound: OutboundRequest,
    security: Security,
    place: Place,
}

struct Place(Rc<Upstream>);

impl Upstream {
    pub(super) fn mirror(
        self: &Rc<Self>,
        mirror: &Mirror,
        exchange: &Exchange,
        payload: &mut Payload,
    ) {
        if self.mirrored.get() >= MAX_MIRRORED {
            return;
        }
        let Some((outbound, security)) = self.copy_for(mirror, exchange) else { return };
        self.mirrored.update(|count| count + 1);
        let copy = MirroredRequest { outbound, security, place: Place(self.clone()) };
        match (mirror, payload) {
            (Mirror::Url { has_body: false, .. }, _)
            | (_, Payload::Empty | Payload::Streamed(None)) => {
                copy.send(None);
            }
            (_, Payload::Spooled(spool)) => copy.send(Some(spool.clone())),
            (_, Payload::Streamed(Some(reader))) => {
                let source = std::mem::replace(&mut reader.source, Source::EMPTY);
                reader.source = source.teed(|body| copy.send(Some(body)));
            }
        }
    }

    fn copy_for(
        &self,
        mirror: &Mirror,
        exchange: &Exchange,
    ) -> Option<(OutboundRequest, Security)> {
        match mirror {
            Mirror::Url { call, .. } => {
                let copy = call.prepare(exchange)?;
                let security = Security::Unverified { name: Some(copy.url.host.as_str().into()) };
                Some((OutboundRequest::of(copy.call, copy.url, copy.request), security))
            }
            Mirror::Backend { forward, count, total } => {
                if rand::random_range(0..*total.max(&1)) >= *count {
                    return None;
                }
                Some((self.copy_for_backend(forward, exchange)?, Security::of(forward, exchange)))
            }
        }
    }

    fn copy_for_backend(&self, forward: &Forward, exchange: &Exchange) -> Option<OutboundRequest> {
        let snapshot = self.snapshot.get();
        let (host, port) = match &snapshot.backends.get(&forward.backend)?.endpoints {
            Endpoints::Dns { name, port } => (name.trim_end_matches('.').to_owned(), *port),
            endpoints => {
                let address = endpoints.addresses().choose(&mut rand::rng())?;
                (address.ip().to_string(), address.port())
            }
        };
        let mut request = forward.request(exchange);
        // Nobody would speak to the mirror in the new protocol.
        request.headers.remove("upgrade");
        request.headers.remove("connection");
        Some(OutboundRequest {
            url: Url { tls: forward.uses_tls(exchange), host, port, target: String::new() },
            is_operators: false,
            protocol: forward.protocol,
            request,
            body: None,
            timeouts: forward.timeouts,
            max_requests: snapshot.settings.pool.max_requests,
            idle_timeout: snapshot.settings.pool.idle_timeout,
        })
    }
}

impl MirroredRequest {
    fn send(self, body: Option<Spool>) {
        let Self { outbound, security, place } = self;
        spawn_local(async move {
            let upstream = &place.0;
            if let Err(why) =
                upstream.send_with(OutboundRequest { body, ..outbound }, security).await
            {
                upstream.telemetry.failures.warn(format_args!("a mirror got no copy, as {why}"));
            }
            drop(place);
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.mirrored.update(|count| count - 1);
    }
}
