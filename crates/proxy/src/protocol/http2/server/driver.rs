//! The task of one connection: it reads frames, starts requests, flushes, and keeps the time.

use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use narthex_model::{ClientLimits, FailureReason, HeadLimits};
use tokio::time::{Instant, Sleep, sleep};

use super::connection::Connection;
use super::frame::{self, ErrorCode, Frame, MAX_STREAM_ID};
use super::input::{Input, NewStream, SHUTDOWN_PING};
use crate::io::Wire;

/// How long a client without streams gets to acknowledge a GOAWAY, or to begin its next request.
const MIN_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// After so many new streams the task yields, so that those which were reset at once can end.
const MAX_STREAMS_PER_TURN: usize = 128;

/// What a connection asks of the proxy around it.
pub(crate) trait Service {
    /// Starts a task for the request.
    fn handle(&self, new: NewStream);

    /// Whether the client should take its next requests to a new connection.
    fn wants_close(&self) -> bool;

    /// Hears of a stream or of the connection, when that is ended for what the client has done.
    fn note_failure(&self, _: FailureReason, _detail: &str) {}

    fn limits(&self) -> ClientLimits;

    fn head_limits(&self) -> HeadLimits;

    fn idle_timeout(&self) -> Duration;
}

struct Driver<S> {
    service: S,
    limits: ClientLimits,
    connection: Rc<Connection>,
    input: Input,
    /// When the last stream ended and the last frame went out.
    idle_since: Option<Instant>,
    /// When the client began a preface, a frame or a header block that it has not finished.
    incomplete_since: Option<Instant>,
    /// When the client was told that the connection will close.
    closing_since: Option<Instant>,
    /// Since when an otherwise idle client has sent nothing and left some of a response unread.
    unread_since: Option<Instant>,
    timer: Pin<Box<Sleep>>,
}

enum Ending {
    /// The client has left, or has stopped reading.
    Gone,
    Finished,
    Error(ErrorCode),
}

/// Serves the connection to its end. The wire may hold the start of the client's preface.
pub(crate) async fn serve(service: impl Service, wire: Wire) {
    let limits = service.limits();
    let connection = Rc::new(Connection::new(wire));
    let output = &connection.output;
    let mut driver = Driver {
        input: Input::new(connection.clone(), service.head_limits(), limits.max_streams),
        service,
        limits,
        connection: connection.clone(),
        idle_since: None,
        incomplete_since: None,
        closing_since: None,
        unread_since: None,
        timer: Box::pin(sleep(limits.head_timeout)),
    };
    let ending = poll_fn(|cx| output.in_task(cx, |cx| driver.poll(cx))).await;
    for stream in connection.streams() {
        stream.fail();
    }
    match ending {
        Ending::Gone => return,
        Ending::Finished => driver.stop_accepting(),
        Ending::Error(code) => {
            let detail = format!("its connection was ended with the error {code:?}");
            driver.service.note_failure(FailureReason::Http2ProtocolError, &detail);
            output.queue_go_away(driver.input.last_accepted, code);
        }
    }
    // Updates of windows keep coming for as long as the client reads.
    Box::pin(output.wire.close(true, limits.send_timeout)).await;
}

impl<S: Service> Driver<S> {
    fn poll(&mut self, cx: &mut Context) -> Poll<Ending> {
        loop {
            let read = self.read(cx);
            for _ in 0..std::mem::take(&mut self.input.malformed_requests) {
                let detail = "its stream of HTTP/2 was reset";
                self.service.note_failure(FailureReason::MalformedRequest, detail);
            }
            if let Err(ending) = read {
                return Poll::Ready(ending);
            }
            if self.closing_since.is_none() && self.service.wants_close() {
                self.begin_closing();
            }
            if self.closing_since.is_some() && self.input.has_seen_shutdown {
                self.stop_accepting();
            }
            let output = &self.connection.output;
            let was_backed_up = output.is_backed_up();
            match output.poll_flush(cx) {
                Poll::Ready(Ok(())) if was_backed_up => continue,
                Poll::Ready(Ok(())) => self.connection.give_turns(),
                Poll::Ready(Err(_)) => return Poll::Ready(Ending::Gone),
                Poll::Pending => {}
            }
            let has_work = self.connection.has_streams() || self.connection.next_reset().is_some();
            if !has_work && !self.input.accepts_streams {
                return Poll::Ready(Ending::Finished);
            }
            if has_work || output.stalled_since().is_some() {
                self.idle_since = None;
            } else {
                self.idle_since.get_or_insert_with(Instant::now);
            }
            if self.poll_timer(cx).is_pending() {
                return Poll::Pending;
            }
            if let Err(ending) = self.on_timer(Instant::now()) {
                return Poll::Ready(ending);
            }
        }
    }

    /// Acts on all that the client has sent.
    fn read(&mut self, cx: &mut Context) -> Result<(), Ending> {
        let output = &self.connection.output;
        let mut started = 0;
        while !output.is_backed_up() {
            let next = self.input.next(&mut output.wire.inbox()).map_err(Ending::Error)?;
            if let Some(new) = next {
                self.service.handle(new);
                self.idle_since = None;
                self.incomplete_since = None;
                started += 1;
                if started == MAX_STREAMS_PER_TURN {
                    cx.waker().wake_by_ref();
                    break;
                }
                continue;
            }
            match output.wire.poll_fill(cx) {
                Poll::Ready(Ok(1..)) => {
                    self.input.head_limits = self.service.head_limits();
                    self.unread_since = None;
                }
                Poll::Ready(_) => return Err(Ending::Gone),
                Poll::Pending => break,
            }
        }
        let is_incomplete = self.input.is_incomplete() || !output.wire.inbox().is_empty();
        if is_incomplete && !self.connection.has_streams() {
            self.incomplete_since.get_or_insert_with(Instant::now);
        } else {
            self.incomplete_since = None;
        }
        Ok(())
    }

    /// Streams that are on their way are still served, until the client answers the PING
    /// (RFC 9113, section 6.8).
    fn begin_closing(&mut self) {
        let output = &self.connection.output;
        output.queue_go_away(MAX_STREAM_ID, ErrorCode::NoError);
        output.queue(&Frame { kind: frame::PING, flags: 0, stream: 0, payload: &SHUTDOWN_PING });
        self.closing_since = Some(Instant::now());
        self.input.has_seen_shutdown = false;
        self.idle_since = None;
    }

    fn stop_accepting(&mut self) {
        if std::mem::take(&mut self.input.accepts_streams) {
            self.connection.output.queue_go_away(self.input.last_accepted, ErrorCode::NoError);
        }
    }

    /// The timer is moved only to an earlier time. If it comes too soon, nothing is found due.
    fn poll_timer(&mut self, cx: &mut Context) -> Poll<()> {
        let deadlines = [
            self.connection.next_reset(),
            self.send_deadline(),
            self.head_deadline(),
            self.closing_deadline(),
            self.idle_deadline(),
        ];
        let Some(next) = deadlines.into_iter().flatten().min() else { return Poll::Pending };
        if self.timer.is_elapsed() || next < self.timer.deadline() {
            self.timer.as_mut().reset(next);
        }
        self.timer.as_mut().poll(cx)
    }

    fn on_timer(&mut self, now: Instant) -> Result<(), Ending> {
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        self.connection.send_due_resets(now);
        if is_due(self.send_deadline()) {
            return Err(Ending::Gone);
        }
        if is_due(self.head_deadline()) {
            self.service.note_failure(FailureReason::HeadTimeout, "");
            return Err(Ending::Finished);
        }
        if is_due(self.closing_deadline()) {
            self.stop_accepting();
        }
        if is_due(self.idle_deadline()) {
            if self.closing_since.is_some() {
                return Err(Ending::Finished);
            } else if self.is_still_reading(now) {
                self.idle_since = None;
            } else {
                self.begin_closing();
            }
        }
        Ok(())
    }

    /// The kernel can hold megabytes of a response long after its stream has ended here.
    fn is_still_reading(&mut self, now: Instant) -> bool {
        !self.connection.output.wire.is_all_sent()
            && now - *self.unread_since.get_or_insert(now) < self.limits.send_timeout
    }

    fn send_deadline(&self) -> Option<Instant> {
        self.connection.output.stalled_since()?.checked_add(self.limits.send_timeout)
    }

    fn head_deadline(&self) -> Option<Instant> {
        self.incomplete_since?.checked_add(self.limits.head_timeout)
    }

    /// A client that ignores the PING cannot keep the connection for ever.
    fn closing_deadline(&self) -> Option<Instant> {
        if !self.input.accepts_streams {
            return None;
        }
        self.closing_since?.checked_add(self.limits.send_timeout)
    }

    fn idle_deadline(&self) -> Option<Instant> {
        let since = self.idle_since?;
        match self.closing_since {
            Some(_) => since.checked_add(MIN_IDLE_TIMEOUT),
            None => since.checked_add(self.service.idle_timeout().max(MIN_IDLE_TIMEOUT)),
        }
    }
}
