//! Sends a request to a backend, and again to other endpoints if that fails.

use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Instant;

use http::{Method, StatusCode};
use narthex_model::{
    Attempt, Balance, BodyLength, Exchange, Forward, Request, Response, Retry, RouteEndpoint,
    Symptom,
};

use super::attempt::{AttemptContext, Failure, Relay};
use super::connection::{PoolKey, Security};
use super::deadline::Deadline;
use super::{Chosen, Payload, Upstream};
use crate::body::Source;
use crate::telemetry::usage::{FailureHint, SuspectAttempt};

impl Upstream {
    /// Returns the pod's head and body, or the status that the proxy has to answer with.
    pub(crate) async fn forward<'a>(
        self: &Rc<Self>,
        exchange: &mut Exchange<'_>,
        forward: &Forward,
        to_canary: bool,
        mut payload: Payload<'a>,
        on_interim: &dyn Fn(&Response),
    ) -> Result<(Response, Source, Relay<'a>), StatusCode> {
        let mut request = forward.request(exchange);
        if let Payload::Spooled(spool) = &payload {
            request.body = BodyLength::Known(spool.size());
        }
        for mirror in &*forward.mirrors {
            self.mirror(mirror, exchange, &mut payload);
        }
        let security = Security::of(forward, exchange);
        let retry = &forward.retry;
        let may_resend = retry.non_idempotent || is_idempotent(&request.method);
        let mut tries = 0;
        let mut may_reuse = true;
        let mut last_status = StatusCode::SERVICE_UNAVAILABLE;
        let mut first_began = None;
        loop {
            // The newest endpoints, as a retry often follows a pod's removal.
            let (chosen, is_by_latency) = {
                let snapshot = self.snapshot.get();
                let main = match snapshot.backends.get(&forward.backend) {
                    Some(main) => main,
                    None if first_began.is_none() => {
                        exchange.stand_in(&snapshot, to_canary).ok_or(last_status)?
                    }
                    None => return Err(last_status),
                };
                let backend = match &main.canary {
                    Some(canary) if to_canary => &canary.backend,
                    _ => main,
                };
                let chosen = self.choose(backend, exchange, forward.sets_cookie).await;
                (chosen, matches!(backend.balance, Balance::Latency))
            };
            let Chosen { address, among, lease } = chosen.ok_or(last_status)?;
            let target =
                PoolKey { address, protocol: forward.protocol, security: security.clone() };
            let began = Instant::now();
            let connection = if may_reuse { self.pool.take(&target, began.into()) } else { None };
            let was_pooled = connection.is_some();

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
                on_interim,
            };
            let mut deadline = Deadline::of(forward.deadlines, first_began, began);
            let outcome = tokio::select! {
                biased;
                outcome = attempt.run(connection, &mut payload, record) => outcome,
                () = lease.cut() => Err(Failure::Drained),
                () = deadline.passed() => Err(Failure::Timeout),
            };
            if outcome.is_err() {
                record.duration = began.elapsed();
            }
            if is_by_latency && !matches!(outcome, Err(Failure::Request(_))) {
                self.balancer.observe(record);
            }

            let failure = outcome.as_ref().err();
            self.tally(exchange, forward, &request, failure, was_pooled);
            // The pod may have closed an idle connection just as it was taken. That is not its fault,
            // so it does not count, and the next attempt takes no such risk.
            let was_stale = was_pooled && matches!(outcome, Err(Failure::Broken(_)));
            if was_stale {
                may_reuse = false;
            } else {
                tries += 1;
            }
            let pod_saw_nothing =
                matches!(outcome, Err(Failure::Connect(_) | Failure::ConnectTimeout));
            let again = calls_for_retry(retry, outcome.as_ref().map(|(head, ..)| head.status))
                && (pod_saw_nothing || may_resend && (was_stale || !retry.only_unsent))
                && payload.can_be_sent()
                && tries < retry.attempts.map_or(among, |attempts| attempts as usize)
                && retry.deadline.is_none_or(|deadline| first_began.elapsed() < deadline)
                && forward
                    .deadlines
                    .request
                    .is_none_or(|time| first_began.elapsed() + retry.pause < time);
            match outcome {
                Ok((head, body, relay)) if !again => {
                    return Ok((head, body, relay.until(lease, deadline)));
                }
                Ok((head, ..)) => last_status = head.status,
                Err(Failure::Request(status)) => return Err(status),
                Err(failure) => {
                    last_status = failure.status();
                    if let Some(record) = exchange.record.attempts.last_mut() {
                        record.status = Some(last_status);
                    }
                    self.telemetry.failures.attempt_failed(exchange, &failure);
                }
            }
            if !again {
                return Err(last_status);
            }
            if !retry.pause.is_zero() && !was_stale {
                Box::pin(tokio::time::sleep(retry.pause)).await;
            }
        }
    }

    /// Counts the last attempt, and passes on any hint that it gives.
    fn tally(
        &self,
        exchange: &Exchange,
        forward: &Forward,
        request: &Request,
        failure: Option<&Failure>,
        was_pooled: bool,
    ) {
        let (Some(origin), Some(attempt)) = (exchange.origin, exchange.record.attempts.last())
        else {
            return;
        };
        if origin.id == 0 {
            return;
        }
        let prefix =
            || if request.target == exchange.request.target { origin.prefix() } else { None };
        let hint = match failure {
            None => attempt
                .status
                .filter(|&status| {
                    status == StatusCode::BAD_REQUEST
                        || (status == StatusCode::NOT_FOUND && prefix().is_some())
                })
                .map(|_| FailureHint::Declined),
            Some(Failure::Request(_) | Failure::Drained | Failure::NoDescriptor) => return,
            Some(Failure::Broken(_)) if was_pooled => return,
            Some(Failure::Connect(error)) => Some(match error.kind() {
                ErrorKind::ConnectionRefused => FailureHint::Certain(Symptom::Refused),
                // A closer look would go where the request was not allowed to.
                ErrorKind::PermissionDenied => return,
                ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
                    FailureHint::Certain(Symptom::Unreachable)
                }
                _ => FailureHint::Garbled,
            }),
            Some(Failure::ConnectTimeout) => Some(FailureHint::Certain(Symptom::Unreachable)),
            Some(Failure::Timeout) => {
                Some(FailureHint::Certain(Symptom::Silent(forward.longest_silence())))
            }
            Some(Failure::Broken(_) | Failure::Malformed(_)) => Some(FailureHint::Garbled),
        };
        self.telemetry.tallies.record(origin, attempt, hint, |hint| {
            let target = RouteEndpoint {
                origin: origin.clone(),
                backend: forward.backend.clone(),
                endpoint: attempt.endpoint,
                protocol: forward.protocol,
                tls: forward.uses_tls(exchange),
                host: String::from_utf8_lossy(request.headers.get("host").unwrap_or_default())
                    .into(),
                prefix: prefix().map(Into::into),
            };
            SuspectAttempt { target, hint }
        });
    }
}

fn calls_for_retry(retry: &Retry, outcome: Result<StatusCode, &Failure>) -> bool {
    match outcome {
        Ok(status) => retry.on_status.contains(&status),
        Err(Failure::Connect(_) | Failure::Broken(_)) => retry.on_error,
        Err(Failure::ConnectTimeout | Failure::Timeout) => retry.on_timeout,
        Err(Failure::Malformed(_)) => retry.on_malformed,
        Err(Failure::Request(_) | Failure::Drained | Failure::NoDescriptor) => false,
    }
}

fn is_idempotent(method: &Method) -> bool {
    !matches!(method.as_str(), "POST" | "PATCH" | "LOCK")
}
