//! One request, from its head to its line in the log.

mod deliver;
mod hints;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use http::StatusCode;
use narthex_model::{
    Answer, Exchange, Forward, Request, Response, Verdict, after_failure, after_response, route,
};

use self::hints::Hints;
use crate::body::{Activity, PumpError, Reader, Source};
use crate::client::Client;
use crate::runtime::Worker;
use crate::session::Session;
use crate::upstream::{self, Relay};
use crate::world::Surroundings;

/// Only ever logged: the client left before it had a response.
const CLIENT_LEFT: u16 = 499;
const LOGGED_LINE_LIMIT: usize = 1 << 10;

pub(crate) struct Arrival {
    pub(crate) request: Result<Request, Malformed>,
    pub(crate) body: Source,
    pub(crate) head_size: usize,
    pub(crate) began: Instant,
}

/// A request whose head cannot be used.
pub(crate) struct Malformed {
    status: StatusCode,
    first_line: Vec<u8>,
}

/// What the two directions of an exchange report as they go.
struct Progress {
    activity: Activity,
    received: Cell<u64>,
    sent: Cell<u64>,
    /// The size of the pod's body and when it ended, where that is not what the client got.
    read_ahead: Cell<Option<(u64, Instant)>>,
    /// Why the pod's body ended before its time.
    pod_error: Cell<Option<PumpError>>,
}

/// A response that is ready to begin.
struct Outcome<'a, 'p> {
    head: Response,
    body: Source,
    from: Option<(&'a Forward, Relay<'p>)>,
}

/// Returns whether the whole response went out.
pub(crate) async fn handle(session: &Session, arrival: Arrival, client: Client) -> bool {
    let Arrival { request, body, head_size, began } = arrival;
    let worker = &session.worker;
    let Some(scope) = session.http_scope() else { return false };
    let _counted = worker.meter.request();
    let (request, malformed) = match request {
        Ok(request) => (request, None),
        Err(malformed) => (Request::default(), Some(malformed)),
    };
    let world = Surroundings::new(worker, session.bind);
    let progress = Progress {
        activity: Activity::since(began),
        received: Cell::new(0),
        sent: Cell::new(0),
        read_ahead: Cell::new(None),
        pod_error: Cell::new(None),
    };
    let mut exchange = Exchange::new(&scope, &session.facts, request, &world);

    let outcome = match malformed {
        Some(Malformed { status, first_line }) => {
            exchange.record.malformed_line = Some(first_line);
            Ok(Answer::page(status, &exchange).into())
        }
        None => tokio::select! {
            biased;
            outcome = decide(worker, &mut exchange, body, &client, &progress) => outcome,
            () = poll_fn(|cx| client.poll_gone(cx)) => Err(StatusCode::from_u16(CLIENT_LEFT).unwrap_or_default()),
        },
    };
    session.keep_alive.set(exchange.route.map(|route| route.keep_alive).unwrap_or_default());
    exchange.record.bytes_received = head_size as u64;
    let transfer = match outcome {
        Ok(outcome) => deliver::start(session, &mut exchange, outcome, client),
        Err(status) => {
            exchange.response = Some(Response::new(status));
            None
        }
    };
    let Some(transfer) = transfer else {
        report(session, &mut exchange, began, &progress);
        return false;
    };
    let mut transfer = pin!(transfer.run(worker, &progress));
    if let Poll::Ready(delivered) = poll_fn(|cx| Poll::Ready(transfer.as_mut().poll(cx))).await {
        report(session, &mut exchange, began, &progress);
        return delivered;
    }
    // It may go on for days, and must not keep its version of the routes alive.
    let kept = Box::new(exchange.log_scope());
    let mut exchange = Box::new(exchange.move_to(&kept, &session.facts, &world));
    drop(scope);
    let delivered = transfer.await;
    report(session, &mut exchange, began, &progress);
    delivered
}

/// The error is the status to log for a request that is to get no response.
async fn decide<'a, 'p>(
    worker: &Rc<Worker>,
    exchange: &mut Exchange<'a>,
    body: Source,
    client: &Client,
    progress: &'p Progress,
) -> Result<Outcome<'a, 'p>, StatusCode> {
    let hints = Hints::new(client, &exchange.request);
    let on_interim = &|head: &Response| hints.pass_on(head);
    let mut verdict = route(exchange).await;
    let timeout = exchange.route.and_then(|route| route.body_timeout);
    let timeout = timeout.unwrap_or(exchange.settings.client.body_timeout);
    let mut body = Some(Reader {
        max_bytes: exchange.route.and_then(|route| route.max_body),
        keeps_trailers: false,
        ..progress.reader(body, timeout, &progress.received)
    });
    loop {
        let (forward, to_canary) = match verdict {
            Verdict::Answer(answer) if answer.hangs_up => return Err(answer.head.status),
            Verdict::Answer(answer) => return Ok(answer.into()),
            Verdict::Forward { forward, to_canary } => (forward, to_canary),
        };
        let sent = upstream::forward(worker, exchange, forward, to_canary, body.take(), on_interim);
        verdict = match sent.await {
            Ok((head, body, relay)) => match after_response(exchange, forward, &head).await {
                None => return Ok(Outcome { head, body, from: Some((forward, relay)) }),
                Some(next) => {
                    relay.release(worker);
                    next
                }
            },
            Err(status) => after_failure(exchange, status).await,
        };
    }
}

/// To the log, the meters and the trace, as far as each is on.
fn report(session: &Session, exchange: &mut Exchange, began: Instant, progress: &Progress) {
    let worker = &session.worker;
    if let Some(error) = progress.pod_error.take() {
        worker.report_failure(exchange, &error);
    }
    exchange.record.bytes_received += progress.received.get();
    let log = exchange.settings.access_log.as_ref().filter(|_| exchange.is_logged());
    if log.is_none() && !worker.meter.has_series() && exchange.span.is_none() {
        return;
    }
    let now = Instant::now();
    let record = &mut exchange.record;
    record.finished = Some(SystemTime::now());
    record.duration = now - began;
    record.body_bytes_sent = progress.sent.get();
    if let Some(attempt) = record.attempts.last_mut() {
        let (size, ended) = progress.read_ahead.get().unwrap_or((progress.sent.get(), now));
        attempt.duration = ended - attempt.began;
        attempt.body_bytes = attempt.answered_after.map_or(0, |_| size);
    }
    log.into_iter().for_each(|log| worker.access_log.write(log, exchange));
    if let Some(listener) = worker.snapshot().listeners.get(&session.bind) {
        worker.meter.observe(exchange, &listener.hosts);
    }
    worker.spans.record(exchange, &worker.shared.meters);
}

impl Progress {
    fn reader<'a>(&'a self, source: Source, timeout: Duration, count: &'a Cell<u64>) -> Reader<'a> {
        Reader {
            source,
            timeout,
            activity: &self.activity,
            max_bytes: None,
            keeps_trailers: true,
            bytes_read: count,
        }
    }
}

impl Malformed {
    pub(crate) fn new(status: StatusCode, input: &[u8]) -> Self {
        let line = input.iter().take_while(|byte| !matches!(byte, b'\r' | b'\n'));
        Self { status, first_line: line.take(LOGGED_LINE_LIMIT).copied().collect() }
    }
}

impl From<Answer> for Outcome<'_, '_> {
    fn from(answer: Answer) -> Self {
        Self { head: *answer.head, body: Source::Whole(answer.body), from: None }
    }
}

/// A request's future is large, and `Box::pin` would build it on the stack and then copy it.
#[inline]
pub(crate) fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
