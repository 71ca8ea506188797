//! One request, from its head to its line in the log.

use std::cell::Cell;
use std::future::poll_fn;
use std::time::{Duration, Instant, SystemTime};

use http::StatusCode;
use narthex_model::{Answer, Exchange, Request, Response, Verdict};

use crate::body::{Activity, PumpError, Reader, Sink, Source, pump};
use crate::client::{Client, Outline};
use crate::runtime::Worker;
use crate::session::Session;
use crate::upstream::{self, Relay};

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
}

/// A response that is ready to begin.
struct Outcome<'a> {
    head: Response,
    body: Source,
    relay: Option<Relay<'a>>,
}

/// Returns whether the whole response went out.
pub(crate) async fn handle(session: &Session, arrival: Arrival, mut client: Client) -> bool {
    let Arrival { request, body, head_size, began } = arrival;
    let worker = &*session.worker;
    let snapshot = worker.snapshot();
    let Some(listener) = snapshot.listeners.get(&session.bind) else { return false };
    let (request, malformed) = match request {
        Ok(request) => (request, None),
        Err(malformed) => (Request::default(), Some(malformed)),
    };
    let mut exchange = Exchange::new(&snapshot, listener, &session.facts, request, rand::random());
    let progress =
        Progress { activity: Activity::since(began), received: Cell::new(0), sent: Cell::new(0) };

    let outcome = match malformed {
        Some(Malformed { status, first_line }) => {
            exchange.record.malformed_line = Some(first_line);
            Some(Answer::page(status, &exchange).into())
        }
        None => tokio::select! {
            biased;
            outcome = decide(worker, &mut exchange, body, &progress) => Some(outcome),
            () = poll_fn(|cx| client.poll_gone(cx)) => None,
        },
    };
    let delivered = match outcome {
        Some(outcome) => deliver(worker, &mut exchange, outcome, client, &progress).await,
        None => {
            exchange.response = StatusCode::from_u16(CLIENT_LEFT).ok().map(Response::new);
            false
        }
    };

    if let Some(log) = &snapshot.settings.access_log
        && exchange.route.is_none_or(|route| route.logged)
    {
        let record = &mut exchange.record;
        record.finished = Some(SystemTime::now());
        record.duration = began.elapsed();
        record.bytes_received = head_size as u64 + progress.received.get();
        record.body_bytes_sent = progress.sent.get();
        if let Some(attempt) = record.attempts.last_mut() {
            attempt.duration = attempt.began.elapsed();
            attempt.body_bytes = attempt.answered_after.map_or(0, |_| progress.sent.get());
        }
        worker.access_log.write(log, &exchange);
    }
    delivered
}

async fn decide<'a>(
    worker: &Worker,
    exchange: &mut Exchange<'_>,
    body: Source,
    progress: &'a Progress,
) -> Outcome<'a> {
    let forward = match narthex_model::route(exchange) {
        Verdict::Answer(answer) => return answer.into(),
        Verdict::Forward(forward) => forward,
    };
    let body = Reader {
        source: body,
        timeout: exchange.snapshot.settings.client.body_timeout,
        activity: &progress.activity,
        max_bytes: exchange.route.and_then(|route| route.max_body),
        bytes_read: &progress.received,
    };
    match upstream::forward(worker, exchange, forward, body).await {
        Ok((head, body, relay)) => Outcome { head, body, relay: Some(relay) },
        Err(status) => Answer::page(status, exchange).into(),
    }
}

async fn deliver(
    worker: &Worker,
    exchange: &mut Exchange<'_>,
    Outcome { head, body, relay }: Outcome<'_>,
    client: Client,
    progress: &Progress,
) -> bool {
    let has_body = head.has_body(&exchange.request.method);
    let is_upgrade = head.status == StatusCode::SWITCHING_PROTOCOLS;
    let request_was_broken = relay.is_none() && matches!(head.status.as_u16(), 400 | 408 | 413);
    let source = if has_body || is_upgrade { body } else { Source::EMPTY };
    let close = request_was_broken || worker.is_draining();
    let outline = Outline { has_body, is_finished: source.is_finished(), close };
    let Ok((sink, head_size)) = client.start(exchange.respond(head), outline) else { return false };
    exchange.record.head_bytes_sent = head_size as u64;

    let send_timeout = exchange.snapshot.settings.client.send_timeout;
    let timeout = relay.as_ref().map_or(send_timeout, |relay| relay.timeouts.read);
    let body = progress.reader(source, timeout, &progress.sent);
    let Some(mut relay) = relay else { return pump(body, sink, send_timeout).await.is_ok() };
    if is_upgrade {
        return Box::pin(tunnel(body, sink, &relay, send_timeout, progress)).await;
    }
    let moved = tokio::select! {
        biased;
        () = relay.upload_broken() => return false,
        moved = pump(body, sink, send_timeout) => moved,
    };
    match &moved {
        Ok(()) => relay.release(worker),
        Err(error @ (PumpError::Read(_) | PumpError::ReadTimeout)) => {
            worker.report_failure(exchange, error);
        }
        Err(_) => {}
    }
    moved.is_ok()
}

/// Copies bytes both ways until either side closes.
async fn tunnel(
    from_pod: Reader<'_>,
    to_client: Sink,
    relay: &Relay<'_>,
    send_timeout: Duration,
    progress: &Progress,
) -> bool {
    let (Source::Http1(pod), Sink::Http1(client)) = (&from_pod.source, &to_client) else {
        return false;
    };
    pod.upgrade();
    client.upgrade();
    let from_client = Source::Http1(client.clone());
    let from_client = progress.reader(from_client, from_pod.timeout, &progress.received);
    let to_pod = Sink::Http1(pod.clone());
    tokio::select! {
        biased;
        moved = pump(from_pod, to_client, send_timeout) => moved.is_ok(),
        moved = pump(from_client, to_pod, relay.timeouts.send) => moved.is_ok(),
    }
}

impl Progress {
    fn reader<'a>(&'a self, source: Source, timeout: Duration, count: &'a Cell<u64>) -> Reader<'a> {
        Reader { source, timeout, activity: &self.activity, max_bytes: None, bytes_read: count }
    }
}

impl Malformed {
    pub(crate) fn new(status: StatusCode, input: &[u8]) -> Self {
        let line = input.iter().take_while(|byte| !matches!(byte, b'\r' | b'\n'));
        Self { status, first_line: line.take(LOGGED_LINE_LIMIT).copied().collect() }
    }
}

impl From<Answer> for Outcome<'_> {
    fn from(Answer { head, body }: Answer) -> Self {
        Self { head, body: Source::Whole(body), relay: None }
    }
}
