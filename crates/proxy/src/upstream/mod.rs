//! Sends a request to a backend: choosing an endpoint, connecting, and trying again.

mod attempt;
mod balancer;
mod dns;
mod link;
mod payload;
mod pool;

use std::time::Instant;

use http::{Method, StatusCode};
use narthex_model::{Attempt, Exchange, Forward, Response, Retry};

pub(crate) use self::attempt::Relay;
use self::attempt::{Failure, Try};
pub(crate) use self::balancer::Balancer;
use self::link::Target;
use self::payload::Payload;
pub(crate) use self::pool::Pool;
use crate::body::{Reader, Source};
use crate::runtime::Worker;

/// Returns the pod's head and body, or the status that the proxy has to answer with.
pub(crate) async fn forward<'a>(
    worker: &Worker,
    exchange: &mut Exchange<'_>,
    forward: &Forward,
    body: Reader<'a>,
) -> Result<(Response, Source, Relay<'a>), StatusCode> {
    let mut request = forward.request(exchange);
    let mut payload = Payload::prepare(body, &mut request, forward).await?;
    let retry = &forward.retry;
    let may_resend = retry.non_idempotent || is_idempotent(&request.method);
    let (mut tries, mut may_reuse) = (0, true);
    let mut last_status = StatusCode::SERVICE_UNAVAILABLE;
    loop {
        let attempts = &mut exchange.record.attempts;
        // The newest endpoints, as a retry often follows a pod's removal.
        let snapshot = worker.snapshot();
        let backend = snapshot.backends.get(&forward.backend).ok_or(last_status)?;
        let choice = worker.balancer.choose(&forward.backend, backend, attempts).await;
        let (address, endpoints) = choice.ok_or(last_status)?;
        let target = Target { address, protocol: forward.protocol, tls: forward.tls };
        let link = may_reuse.then(|| worker.pool.take(&target)).flatten();
        let was_pooled = link.is_some();

        let began = Instant::now();
        let first_began = attempts.first().map_or(began, |first| first.began);
        let record = attempts.push_mut(Attempt::new(address, began));
        let attempt = Try { worker, target, request: &request, timeouts: forward.timeouts };
        let outcome = attempt.run(link, &mut payload, record).await;

        // The pod may have closed an idle connection just as it was taken. That is not its fault,
        // so it does not count, and the next attempt takes no such risk.
        if was_pooled && matches!(outcome, Err(Failure::Broken(_))) {
            may_reuse = false;
        } else {
            tries += 1;
        }
        let pod_saw_nothing = matches!(outcome, Err(Failure::Connect(_) | Failure::ConnectTimeout));
        let again = calls_for_retry(retry, outcome.as_ref().map(|(head, ..)| head.status))
            && (may_resend || pod_saw_nothing)
            && payload.can_be_sent()
            && tries < retry.attempts.map_or(endpoints, |attempts| attempts as usize)
            && retry.deadline.is_none_or(|deadline| first_began.elapsed() < deadline);
        match outcome {
            Ok((mut head, body, relay)) if !again => {
                let is_hidden =
                    |name: &[u8], hidden: &str| name.eq_ignore_ascii_case(hidden.as_bytes());
                head.headers.retain(|name| !forward.hidden.iter().any(|h| is_hidden(name, h)));
                return Ok((head, body, relay));
            }
            Ok((head, ..)) => last_status = head.status,
            Err(Failure::Request(status)) => return Err(status),
            Err(failure) => {
                last_status = failure.status();
                record.status = Some(last_status);
                record.duration = began.elapsed();
                worker.report_failure(exchange, &failure);
            }
        }
        if !again {
            return Err(last_status);
        }
    }
}

fn calls_for_retry(retry: &Retry, outcome: Result<StatusCode, &Failure>) -> bool {
    match outcome {
        Ok(status) => retry.on_status.contains(&status),
        Err(Failure::Connect(_) | Failure::Broken(_)) => retry.on_error,
        Err(Failure::ConnectTimeout | Failure::Timeout) => retry.on_timeout,
        Err(Failure::Malformed(_)) => retry.on_malformed,
        Err(Failure::Request(_)) => false,
    }
}

fn is_idempotent(method: &Method) -> bool {
    !matches!(method.as_str(), "POST" | "PATCH" | "LOCK")
}
