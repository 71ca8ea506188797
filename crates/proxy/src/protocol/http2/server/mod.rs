//! Serves a client's HTTP/2 connection, with a task for each stream.

mod connection;
mod driver;
mod flood;
mod frame;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod hpack;
mod input;
mod output;
mod request;
mod response;
mod stream;
#[cfg(test)]
mod tests;
mod upload;

use std::rc::Rc;
use std::time::{Duration, Instant};

use narthex_model::{ClientLimits, HeadLimits};
use tokio::task::spawn_local;

use self::driver::Service;
use self::input::NewStream;
pub(crate) use self::stream::Stream;
use crate::body::Source;
use crate::client::Client;
use crate::handler::{self, Arrival, Malformed};
use crate::session::Session;
use crate::wire::Wire;

pub(crate) async fn serve(session: Rc<Session>, wire: Wire) {
    driver::serve(session, wire).await;
}

impl Service for Rc<Session> {
    fn handle(&self, new: NewStream) {
        self.requests.update(|count| count + 1);
        let session = self.clone();
        // Spawning copies its future several times, and this one is large.
        spawn_local(handler::boxed(|| serve_stream(session, new)));
    }

    fn wants_close(&self) -> bool {
        self.worker.is_draining() || (self.requests.get() > 0 && self.is_spent())
    }

    fn limits(&self) -> ClientLimits {
        Session::limits(self)
    }

    fn head_limits(&self) -> HeadLimits {
        Session::head_limits(self)
    }

    fn idle_timeout(&self) -> Duration {
        Session::idle_timeout(self)
    }
}

async fn serve_stream(session: Rc<Session>, new: NewStream) {
    // A request that was withdrawn as it was made must cost no pod anything.
    if new.stream.is_reset() {
        return;
    }
    let arrival = Arrival {
        request: new.request.map_err(|status| Malformed::new(status, b"")),
        body: Source::Http2Request(new.stream.clone()),
        head_size: new.head_size,
        began: Instant::now(),
    };
    handler::handle(&session, arrival, Client::Http2(new.stream)).await;
}
