//! The client's side: connections, and the servers of each protocol.

mod drain;
mod http1;
mod http2;
mod session;
mod stream;

use std::pin::Pin;
use std::sync::Arc;

pub(crate) use self::drain::Drain;
pub(crate) use self::session::serve;
pub(crate) use self::stream::relay_udp;
use crate::diagnose::Mismatches;
use crate::io::tls::Tls;
use crate::request::Handler;

/// What the connections of one worker share. Each holds a reference to it.
pub(crate) struct Downstream {
    pub(crate) handler: Handler,
    pub(crate) tls: Arc<Tls>,
    pub(crate) mismatches: Arc<Mismatches>,
    pub(crate) drain: Drain,
}

/// A request's future is large, and `Box::pin` would build it on the stack and then copy it.
#[inline(never)]
fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
