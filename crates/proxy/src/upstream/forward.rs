//! Sends a request to a backend, and again to other endpoints if that fails.

use std::pin::pin;
use std::rc::Rc;
use std::time::Instant;

use http::{Method, StatusCode};
use narthex_model::{
    Attempt, AttemptFault, Backend, Balance, BodyLength, Exchange, Failure, FailureReason, Forward,
    Protocol, Request, Response, Retry,
};

use super::attempt::{AttemptContext, AttemptError, Relay};
use super::connection::{PoolKey, Security};
use super::deadline::Deadline;
use super::tally::Sent;
use super::{Chosen, Payload, Upstream};
use crate::body::Source;

/// How often a request is sent again that pods have turned away unread.
const MAX_UNPROCESSED: u8 = 3;

impl Upstream {
    /// Returns the pod's head and body, or the failure that the proxy has to answer with.
    pub(crate) async fn forward<'a>(
        self: &Rc<Self>,
        exchange: &mut Exchange<'_>,
        forward: &Forward,
        to_canary: bool,
        mut request: Request,
        mut payload: Payload<'a>,
        on_interim: &dyn Fn(&Response),
    ) -> Result<(Response, Source, Relay<'a>), Failure> {
        if let Payload::Spooled(spool) = &payload {
            request.body = BodyLength::Known(spool.size());
        }
        let rewinder =
            if forward.protocol == Protocol::Http2 { payload.keep_start() } else { None };
        let security = Security::of(forward, exchange);
        let retry = &forward.retry;
        let may_resend = retry.non_idempotent || is_idempotent(&request.method);
        let mut tries = 0;
        let mut may_reuse = true;
        let mut unprocessed = 0;
        let mut last_failure = None;
        let mut first_began = None;
        loop {
            // The newest endpoints, as a retry often follows a pod's removal.
            let (chosen, is_by_latency) = {
                let snapshot = self.snapshot.get();
                let own = forward.servers(exchange);
                let main =
                    match own.or_else(|| snapshot.backends.get(forward.destination(exchange))) {
                        Some(main) => main,
                        None if first_began.is_none() => {
                            exchange.stand_in(&snapshot, to_canary).ok_or_else(no_endpoints)?
                        }
                        None => return Err(last_failure.unwrap_or_else(no_endpoints)),
                    };
                let backend = match &main.canary {
                    Some(canary) if to_canary => &canary.backend,
                    _ => main,
                };
                let chosen = self.choose(backend, exchange, forward.sets_cookie).await;
                if chosen.is_none() && last_failure.is_none() {
                    return Err(none_chosen(backend, own.is_some()));
                }
                (chosen, matches!(backend.balance, Balance::Latency))
            };
            let Some(Chosen { address, among, lease }) = chosen else {
                return Err(last_failure.unwrap_or_else(no_endpoints));
            };
            let target =
                PoolKey { address, protocol: forward.protocol, security: security.clone() };
            let began = Instant::now();
            let connection = if may_reuse { self.pool.take(&target, began.into()) } else { None };
            let was_idle = connection.as_ref().is_some_and(|connection| connection.was_idle());

            let first_began = *first_began.get_or_insert(began);
            let record = exchange.record.attempts.push_mut(Attempt::new(address, began));
            let timeouts = forward.timeouts;
            let max_head = forward.buffering.max_response_head;
            let attempt = AttemptContext {
                upstream: self,
                target,
                request: &request,
                timeouts,
                max_head,
                may_share: may_reuse,
                on_interim,
            };
            let mut deadline = Deadline::of(forward.deadlines, first_began, began);
            let outcome = {
                // It is pinned here, as `select!` would move all of it twice.
                let run = pin!(attempt.run(connection, &mut payload, record));
                tokio::select! {
                    biased;
                    outcome = run => outcome,
                    () = lease.cut() => Err(AttemptError::Drained),
                    () = deadline.passed() => Err(AttemptError::Timeout),
                }
            };
            if outcome.is_err() {
                record.duration = began.elapsed();
            }
            // That is how a pod ends a connection in good order, so it is no failure and no try.
            if matches!(outcome, Err(AttemptError::Unprocessed(_)))
                && unprocessed < MAX_UNPROCESSED
                && payload.rewind(rewinder.as_ref())
            {
                unprocessed += 1;
                exchange.record.attempts.pop();
                continue;
            }
            if is_by_latency && !matches!(outcome, Err(AttemptError::Request(_))) {
                self.balancer.observe(record);
            }

            let error = outcome.as_ref().err();
            // The pod may have closed an idle connection just as it was taken. That is not its fault,
            // so it does not count, and the next attempt takes no such risk.
            let was_stale = was_idle && matches!(outcome, Err(AttemptError::Broken(_)));
            if was_stale {
                may_reuse = false;
            } else {
                self.tally(
                    exchange,
                    Sent { forward, to_canary, request: &request, security: &security },
                    error,
                );
                tries += 1;
                if lease.hold.is_some()
                    && is_pods_fault(retry, outcome.as_ref().map(|(head, ..)| head.status))
                {
                    lease.note_failure();
                }
            }
            let pod_saw_nothing = matches!(
                outcome,
                Err(AttemptError::Connect(_)
                    | AttemptError::ConnectTimeout
                    | AttemptError::Unprocessed(_))
            );
            let again = calls_for_retry(retry, outcome.as_ref().map(|(head, ..)| head.status))
                && (pod_saw_nothing || may_resend && (was_stale || !retry.only_unsent))
                && payload.can_be_sent()
                && tries < retry.attempts.map_or(among, |attempts| attempts as usize)
                && retry.deadline.is_none_or(|deadline| first_began.elapsed() < deadline)
                && forward
                    .deadlines
                    .request
                    .is_none_or(|time| first_began.elapsed() + retry.pause < time);
            let is_server_error =
                outcome.as_ref().is_ok_and(|(head, ..)| head.status.is_server_error());
            if is_server_error || (error.is_some() && !(was_stale && again)) {
                self.note_fault(exchange, forward, error);
            }
            let failure = match outcome {
                Ok((head, body, relay)) if !again => {
                    return Ok((head, body, relay.until(lease, deadline)));
                }
                Ok((head, ..)) => FailureReason::BackendError.with(head.status),
                Err(AttemptError::Request(failure)) => return Err(*failure),
                Err(error) => error.failure(),
            };
            if let Some(record) = exchange.record.attempts.last_mut() {
                record.status = Some(failure.status);
            }
            if !again {
                return Err(failure);
            }
            last_failure = Some(failure);
            if !retry.pause.is_zero() && !was_stale {
                Box::pin(tokio::time::sleep(retry.pause)).await;
            }
        }
    }

    /// Notes on the last attempt what has gone wrong, while its pod still has a name.
    #[cold]
    fn note_fault(&self, exchange: &mut Exchange, forward: &Forward, error: Option<&AttemptError>) {
        let backend = forward.destination(exchange);
        let Some(attempt) = exchange.record.attempts.last_mut() else { return };
        if matches!(error, Some(AttemptError::Request(_))) {
            return;
        }
        let snapshot = self.snapshot.get();
        let mut backends =
            snapshot.backends.get(backend).into_iter().flat_map(|it| it.with_canary());
        let pod = backends.find_map(|backend| backend.name_of(attempt.endpoint)).map(Into::into);
        attempt.fault =
            Some(Box::new(AttemptFault { pod, problem: error.map(ToString::to_string) }));
    }
}

fn no_endpoints() -> Failure {
    FailureReason::NoEndpoints.with(StatusCode::SERVICE_UNAVAILABLE)
}

#[cold]
fn none_chosen(backend: &Backend, is_of_snippet: bool) -> Failure {
    let failure = FailureReason::BackendUnreachable.with(StatusCode::BAD_GATEWAY);
    let limit = backend.restraints.and_then(|it| it.max_in_flight);
    match limit.filter(|_| !backend.endpoints.addresses().is_empty()) {
        Some(limit) => {
            failure.with_detail(format_args!("every pod is at its max-conns of {limit}"))
        }
        None if is_of_snippet => {
            failure.with_detail(format_args!("{} has no address that may be used", backend.id))
        }
        None => no_endpoints(),
    }
}

fn calls_for_retry(retry: &Retry, outcome: Result<StatusCode, &AttemptError>) -> bool {
    match outcome {
        Ok(status) => retry.on_status.contains(&status),
        Err(AttemptError::Connect(_) | AttemptError::Broken(_) | AttemptError::Unprocessed(_)) => {
            retry.on_error
        }
        Err(AttemptError::ConnectTimeout | AttemptError::Timeout) => retry.on_timeout,
        Err(AttemptError::Malformed(_)) => retry.on_malformed,
        Err(AttemptError::Request(_) | AttemptError::Drained | AttemptError::NoDescriptor) => false,
    }
}

/// What nginx counts for `max_fails`.
fn is_pods_fault(retry: &Retry, outcome: Result<StatusCode, &AttemptError>) -> bool {
    match outcome {
        Ok(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => false,
        Ok(status) => retry.on_status.contains(&status),
        Err(AttemptError::Request(_) | AttemptError::Drained | AttemptError::Unprocessed(_)) => {
            false
        }
        Err(_) => true,
    }
}

fn is_idempotent(method: &Method) -> bool {
    !matches!(method.as_str(), "POST" | "PATCH" | "LOCK")
}
