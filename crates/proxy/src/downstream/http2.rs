//! Serves a client's HTTP/2 connection, with a task for each stream.

use std::rc::Rc;
use std::time::{Duration, Instant};

use narthex_model::{ClientLimits, FailureReason, HeadLimits};
use tokio::task::spawn_local;

use super::boxed;
use super::session::Session;
use crate::body::Source;
use crate::protocol::http2::{NewStream, Service};
use crate::request::{Client, Incoming, Malformed};

impl Service for Rc<Session> {
    fn handle(&self, new: NewStream) {
        self.requests.update(|count| count + 1);
        let session = self.clone();
        // Spawning copies its future several times, and this one is large.
        spawn_local(boxed(|| serve_stream(session, new)));
    }

    fn wants_close(&self) -> bool {
        self.downstream.drain.has_begun() || (self.requests.get() > 0 && self.is_spent())
    }

    fn note_failure(&self, reason: FailureReason, detail: &str) {
        self.fail(reason, None, &detail);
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
    let incoming = Incoming {
        request: new.request.map_err(|failure| Malformed::new(failure, b"")),
        body: Source::Http2Request(new.stream.clone()),
        head_size: new.head_size,
        began: Instant::now(),
    };
    session.downstream.handler.handle(&*session, incoming, Client::Http2(new.stream)).await;
}
