//! The phases of a request:
//!
//! 1. **Route.** The model's router ends in an answer or a backend. It pauses for a firewall, which
//!    reads the body early, and later sees the pod's response.
//! 2. **Read the body**, if the route buffers it.
//! 3. **Forward** it to a pod, unless the route's cache has its response. A failure, or the pod's
//!    response, can lead back to the router.
//! 4. **Respond.** The response's steps run and its head is queued, wherever it came from.
//! 5. **Transfer** the response's body, through its filters.
//! 6. **Log.**

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::{Instant, SystemTime};

use futures_util::future::OptionFuture;
use http::StatusCode;
use narthex_model::{
    Bind, Exchange, Failure, FailureReason, Request, Response, Verdict, after_block, after_failure,
    after_inspection, after_response, route,
};

use super::body::{RequestBody, with_limit_named};
use super::cached::CachedForward;
use super::hints::Hints;
use super::progress::Progress;
use super::respond::{Outgoing, ResponseSource, respond};
use super::{Client, ClientConnection, LiveWorld};
use crate::body::Source;
use crate::cache::ResponseCache;
use crate::diagnose::AuthServers;
use crate::guards::Guards;
use crate::replicas::Replicas;
use crate::snapshot::CurrentSnapshot;
use crate::telemetry::Telemetry;
use crate::upstream::{Relay, Upstream};

/// This status is only ever logged: the client left before it had a response.
const CLIENT_LEFT: u16 = 499;
const MAX_LOGGED_LINE: usize = 1 << 10;
/// No limit on connections or streams covers requests whose clients have left.
const MAX_ORPHANS: usize = 1024;

/// Handles the requests of one worker.
pub(crate) struct Handler {
    pub(crate) snapshot: CurrentSnapshot,
    pub(crate) guards: Arc<Guards>,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) auth_servers: Arc<AuthServers>,
    pub(crate) cache: Arc<ResponseCache>,
    pub(crate) upstream: Rc<Upstream>,
    pub(crate) telemetry: Rc<Telemetry>,
    /// Each request that goes on without its client holds a copy.
    pub(crate) orphans: Rc<()>,
    /// The listeners whose ports for QUIC are open.
    pub(crate) with_http3: RefCell<BTreeSet<Bind>>,
}

/// A request whose head has arrived.
pub(crate) struct Incoming {
    pub(crate) request: Result<Request, Box<Malformed>>,
    pub(crate) body: Source,
    pub(crate) head_size: usize,
    pub(crate) began: Instant,
}

/// A request whose head cannot be used.
pub(crate) struct Malformed {
    failure: Failure,
    first_line: Vec<u8>,
}

/// How the first three phases end.
#[expect(clippy::large_enum_variant, reason = "The large one is the common one.")]
enum Decision<'a, 'p> {
    Respond(Outgoing<'a, 'p>),
    /// The client gets nothing, and the log this status.
    HangUp(StatusCode),
}

impl Handler {
    /// Returns whether the whole response went out.
    pub(crate) async fn handle(
        &self,
        connection: &impl ClientConnection,
        incoming: Incoming,
        client: Client,
    ) -> bool {
        let Incoming { request, body, head_size, began } = incoming;
        let Some(scope) = connection.scope() else { return false };
        let _counted = self.telemetry.meter.request();
        let (request, malformed) = match request {
            Ok(request) => (request, None),
            Err(malformed) => (Request::default(), Some(malformed)),
        };
        let bind = connection.bind();
        let world = LiveWorld::new(self, bind);
        let progress = Progress::new(began);
        let mut exchange = Exchange::new(&scope, connection.facts(), request, &world);
        exchange.record.bytes_received = head_size as u64;

        let decision = match malformed {
            Some(malformed) => {
                let Malformed { failure, first_line } = *malformed;
                exchange.record.malformed_line = Some(first_line);
                Decision::Respond(exchange.reject(failure).into())
            }
            None => {
                let decision = {
                    let mut deciding = pin!(self.decide(&mut exchange, body, &client, &progress));
                    let mut orphan = None;
                    poll_fn(|cx| {
                        if let Poll::Ready(decision) = deciding.as_mut().poll(cx) {
                            return Poll::Ready(Some(decision));
                        }
                        if orphan.is_none() {
                            ready!(client.poll_gone(cx));
                            orphan = self.adopt(&progress);
                        }
                        if orphan.is_some() { Poll::Pending } else { Poll::Ready(None) }
                    })
                    .await
                };
                decision.unwrap_or_else(|| client_left(&mut exchange))
            }
        };
        connection.set_keep_alive(exchange.route.map(|route| route.keep_alive).unwrap_or_default());
        let transfer = match decision {
            Decision::Respond(mut outgoing) => {
                if scope.offers_http3 && self.serves_http3(bind, &exchange) {
                    exchange.offer_http3(&mut outgoing.head.headers);
                }
                respond(&mut exchange, outgoing, client, connection.is_closing())
            }
            Decision::HangUp(status) => {
                exchange.response = Some(Response::new(status));
                None
            }
        };
        let Some(transfer) = transfer else {
            self.log(bind, &mut exchange, &progress);
            return false;
        };
        let mut transfer = pin!(transfer.run(&self.upstream, &progress));
        if let Poll::Ready(is_whole) = poll_fn(|cx| Poll::Ready(transfer.as_mut().poll(cx))).await {
            self.log(bind, &mut exchange, &progress);
            return is_whole;
        }
        // The transfer may go on for days, and must not keep its version of the routes alive.
        if !progress.firewalls.is_empty() && !progress.firewalls.are_watching() {
            progress.firewalls.conclude(&mut exchange, &self.telemetry);
        }
        let kept = Box::new(exchange.log_scope());
        let mut exchange = Box::new(exchange.move_to(&kept, connection.facts(), &world));
        drop(scope);
        let is_whole = transfer.await;
        self.log(bind, &mut exchange, &progress);
        is_whole
    }

    fn serves_http3(&self, bind: Bind, exchange: &Exchange) -> bool {
        let snapshot = self.snapshot.get();
        let listener = snapshot.listeners.get(&bind);
        exchange.connection.tls.is_some()
            && self.with_http3.borrow().contains(&bind)
            && listener.is_some_and(|it| it.serves_http3(exchange.host_name(), exchange.settings))
    }

    /// What a request holds while it goes on without its client. `None` if it is to end.
    #[cold]
    fn adopt(&self, progress: &Progress) -> Option<Rc<()>> {
        let has_room = Rc::strong_count(&self.orphans) <= MAX_ORPHANS;
        if has_room && progress.outlasts_client.get() { Some(self.orphans.clone()) } else { None }
    }

    async fn decide<'a, 'p>(
        &self,
        exchange: &mut Exchange<'a>,
        body: Source,
        client: &Client,
        progress: &'p Progress,
    ) -> Decision<'a, 'p> {
        let hints = Hints::new(client, &exchange.request);
        let on_interim = &|head: &Response| hints.pass_on(head);
        let mut verdict = route(exchange).await;
        let mut body = RequestBody::new(body, progress);
        loop {
            let (forward, to_canary) = match verdict {
                Verdict::Answer(answer) if answer.hangs_up => {
                    return Decision::HangUp(answer.head.status);
                }
                Verdict::Answer(answer) => return Decision::Respond(answer.into()),
                Verdict::Forward { forward, to_canary } => (forward, to_canary),
                Verdict::Inspect(inspection) => {
                    verdict = Box::pin(async {
                        let firewalls = &progress.firewalls;
                        let outcome =
                            firewalls.inspect_request(&inspection, exchange, &mut body).await;
                        after_inspection(exchange, inspection, outcome).await
                    })
                    .await;
                    continue;
                }
            };
            let sent = match body.read(exchange, forward).await {
                Ok(mut payload) => {
                    for mirror in &*forward.mirrors {
                        self.upstream.mirror(mirror, exchange, &mut payload);
                    }
                    progress
                        .outlasts_client
                        .set(exchange.delivery().is_some_and(|it| it.outlasts_client));
                    if let Some(policy) = &forward.cache {
                        let cached =
                            CachedForward { handler: self, policy, forward, to_canary, on_interim };
                        Box::pin(cached.run(exchange, payload)).await
                    } else {
                        let request = forward.request(exchange);
                        let sent = self
                            .upstream
                            .forward(exchange, forward, to_canary, request, payload, on_interim)
                            .await;
                        sent.map(|(head, body, relay)| (head, body, Some(relay)))
                    }
                }
                Err(failure) => Err(failure),
            };
            if let Ok((_, Source::FastCgi(connection), _)) = &sent {
                progress.stderr.set(Some(connection.stderr.clone()));
            }
            verdict = match sent {
                Ok((head, mut body, mut relay)) => {
                    if let Some(next) = after_response(exchange, forward, &head).await {
                        relay.into_iter().for_each(|relay| relay.release(&self.upstream));
                        next
                    } else if !progress.firewalls.is_empty()
                        && let Some(next) =
                            Box::pin(screen(exchange, &head, &mut body, relay.as_mut(), progress))
                                .await
                    {
                        next
                    } else {
                        let source = ResponseSource::Pod { forward, relay };
                        return Decision::Respond(Outgoing { head, body, source });
                    }
                }
                Err(failure) => {
                    let failure = with_limit_named(failure, exchange);
                    Box::pin(after_failure(exchange, failure)).await
                }
            };
        }
    }

    /// Writes to the log, the meters and the trace, as far as each is on.
    fn log(&self, bind: Bind, exchange: &mut Exchange, progress: &Progress) {
        let Telemetry { meters, meter, access_log, spans, failures, .. } = &*self.telemetry;
        if !progress.firewalls.is_empty() {
            progress.firewalls.conclude(exchange, &self.telemetry);
        }
        if let Some(failure) = progress.failure.take() {
            exchange.fail(*failure);
        }
        match progress.stderr.take() {
            Some(stderr) => failures.request_ended(exchange, &stderr.borrow()),
            None => failures.request_ended(exchange, &[]),
        }
        let log = &exchange.settings.access_log;
        let is_logged = log.is_some() && exchange.is_logged();
        if !is_logged && !meter.has_series() && exchange.span.is_none() {
            return;
        }
        let now = Instant::now();
        let record = &mut exchange.record;
        record.finished = Some(SystemTime::now());
        record.duration = now - progress.began;
        record.bytes_received += progress.received.get();
        record.body_bytes_sent = progress.sent.get();
        if let Some(attempt) = record.attempts.last_mut() {
            let (size, ended) = progress.read_ahead.get().unwrap_or((progress.sent.get(), now));
            attempt.duration = ended - attempt.began;
            attempt.body_bytes = if attempt.answered_after.is_some() { size } else { 0 };
        }
        if is_logged && let Some(log) = log {
            access_log.write(log, exchange);
        }
        if let Some(listener) = self.snapshot.get().listeners.get(&bind) {
            meter.observe(exchange, listener);
        }
        spans.record(exchange, meters);
    }
}

/// What becomes of a request if a firewall keeps this response from its client.
async fn screen<'a>(
    exchange: &mut Exchange<'a>,
    head: &Response,
    body: &mut Source,
    relay: Option<&mut Relay<'_>>,
    progress: &Progress,
) -> Option<Verdict<'a>> {
    if exchange.is_at_error_page() {
        return None;
    }
    let block = tokio::select! {
        biased;
        outcome = progress.firewalls.inspect_response(&exchange.request.method, head, body) => outcome.err()?,
        Some(error) = OptionFuture::from(relay.map(Relay::broken)) => {
            FailureReason::ResponseCutShort.with(StatusCode::BAD_GATEWAY).with_detail(error).into()
        }
    };
    Some(after_block(exchange, block).await)
}

#[cold]
fn client_left<'a, 'p>(exchange: &mut Exchange) -> Decision<'a, 'p> {
    let status = StatusCode::from_u16(CLIENT_LEFT).unwrap_or_default();
    exchange.fail(FailureReason::ClientLeft.with(status));
    Decision::HangUp(status)
}

impl Malformed {
    pub(crate) fn new(failure: Failure, input: &[u8]) -> Box<Self> {
        let line = input.iter().take_while(|byte| !matches!(byte, b'\r' | b'\n'));
        Box::new(Self { failure, first_line: line.take(MAX_LOGGED_LINE).copied().collect() })
    }
}
