//! The client's side: connections, and the servers of each protocol.

mod drain;
mod http1;
mod http2;
mod http3;
mod quic;
mod session;
mod stream;

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

use narthex_model::FailureReason;

pub(crate) use self::drain::Drain;
pub(crate) use self::quic::serve_quic;
pub(crate) use self::session::serve;
pub(crate) use self::stream::relay_udp;
use crate::diagnose::Mismatches;
use crate::io::quic::Steering;
use crate::io::tls::Tls;
use crate::request::Handler;

/// What the connections of one worker share. Each holds a reference to it.
pub(crate) struct Downstream {
    pub(crate) handler: Handler,
    pub(crate) tls: Arc<Tls>,
    pub(crate) mismatches: Arc<Mismatches>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) drain: Drain,
}

impl Downstream {
    /// Tells of a client that there is no room for.
    fn has_room_for(&self, peer: SocketAddr) -> bool {
        let Handler { telemetry, snapshot, .. } = &self.handler;
        let has_room = telemetry.meter.open() < snapshot.get().settings.max_connections;
        if !has_room {
            let detail = &"max-worker-connections is reached";
            telemetry.failures.connection_failed(
                FailureReason::TooManyConnections,
                peer.ip(),
                None,
                detail,
            );
        }
        has_room
    }
}

/// A request's future is large, and `Box::pin` would build it on the stack and then copy it.
#[inline(never)]
fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
