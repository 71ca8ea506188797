//! Takes a request and its response through the firewalls of its routes. Mostly there is one.

mod response;
mod running;

use std::cell::RefCell;
use std::rc::Rc;

use http::StatusCode;
use narthex_model::{Block, BodyLength, Exchange, Failure, FailureReason, Inspection, Response};
use narthex_waf::Transaction;
use tokio::task::spawn_local;

use self::running::{Running, no_memory};
use super::body::RequestBody;
use crate::body::{Reservation, Spool};
use crate::telemetry::Telemetry;

/// A request's body is in memory with what was parsed from it.
const MEMORY_PER_BYTE: usize = 3;

/// The transactions of one exchange.
#[derive(Default)]
pub(super) struct Firewalls(RefCell<Vec<Rc<Running>>>);

impl Firewalls {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub(super) async fn inspect_request(
        &self,
        Inspection { firewall, includes_body, .. }: &Inspection<'_>,
        exchange: &Exchange<'_>,
        body: &mut RequestBody<'_>,
    ) -> Result<(), Block> {
        let known = self.0.borrow().iter().find(|running| running.is_of(firewall)).cloned();
        let running = match known {
            Some(running) => running,
            None => {
                let running = Rc::new(Running::new(firewall, exchange));
                self.0.borrow_mut().push(running.clone());
                running.run(0, |transaction, _| Ok(transaction.inspect_request_head())).await?;
                running
            }
        };
        if *includes_body { inspect_body(&running, exchange, body).await } else { Ok(()) }
    }

    /// Whether a response's body has yet to be judged.
    pub(super) fn are_watching(&self) -> bool {
        self.0.borrow().iter().any(|running| running.is_watching.get())
    }

    /// Runs the last phase, and tells the logs and the meters.
    #[cold]
    pub(super) fn conclude(&self, exchange: &mut Exchange, telemetry: &Rc<Telemetry>) {
        for running in self.0.take() {
            if let Some(failure) = running.late_failure.take() {
                exchange.fail(failure);
            }
            if let Some(head) = &exchange.response {
                running.with(|transaction| show_response(transaction, head));
            }
            let object = exchange.origin.and_then(|origin| origin.object.clone());
            let telemetry = telemetry.clone();
            if running.with(|transaction| transaction.is_light(0)) == Some(true) {
                running.with(|transaction| {
                    transaction.finish();
                    telemetry.firewall_finished(transaction, object);
                });
                continue;
            }
            spawn_local(async move {
                let finish = |transaction: &mut Transaction, _: &mut _| {
                    transaction.finish();
                    Ok(Ok(()))
                };
                let _ = running.run(0, finish).await;
                running.with(|transaction| telemetry.firewall_finished(transaction, object));
            });
        }
    }
}

async fn inspect_body(
    running: &Running,
    exchange: &Exchange<'_>,
    body: &mut RequestBody<'_>,
) -> Result<(), Block> {
    let wanted = running.with(|it| Some((it.request_body_limit()?, it.rejects_large_request())));
    // A firewall that only detects must not hold up a body that would be passed on as it comes.
    let wanted = wanted.flatten().filter(|_| running.blocks() || is_buffered(exchange));
    let Some((limit, rejects)) = wanted else {
        return inspect_bytes(running, None, 0, false).await;
    };
    let max_bytes = if rejects { Some(limit as u64) } else { None };
    let is_over_limit =
        matches!(exchange.request.body, BodyLength::Known(size) if size > limit as u64);
    if rejects && is_over_limit {
        return inspect_bytes(running, None, 0, true).await;
    }
    match body.spool(exchange, max_bytes).await {
        Ok(spool) => {
            let size = spool.as_ref().map_or(0, Spool::size);
            let is_cut = size > limit as u64;
            inspect_bytes(running, spool, size.min(limit as u64) as usize, is_cut).await
        }
        // A refusal that names no setting is for the firewall's limit, and not the route's.
        Err(Failure { reason: FailureReason::BodyTooLarge, by: None, .. }) => {
            inspect_bytes(running, None, 0, true).await
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Runs phase 2 on the first `size` bytes.
async fn inspect_bytes(
    running: &Running,
    spool: Option<Spool>,
    size: usize,
    is_cut: bool,
) -> Result<(), Block> {
    // Reading a file blocks, however small it is.
    let weight = if matches!(spool, Some(Spool::Disk { .. })) { usize::MAX } else { size };
    let phase = move |transaction: &mut Transaction, memory: &mut Vec<Reservation>| {
        let Some(spool) = spool else {
            return Ok(transaction.inspect_request_body(Vec::new(), is_cut));
        };
        memory.push(Reservation::new(size.saturating_mul(MEMORY_PER_BYTE)).ok_or_else(no_memory)?);
        let body = spool.read_start(size).map_err(|error| {
            FailureReason::CannotBuffer.with(StatusCode::INTERNAL_SERVER_ERROR).with_detail(error)
        })?;
        Ok(transaction.inspect_request_body(body, is_cut))
    };
    running.run(weight, phase).await
}

fn is_buffered(exchange: &Exchange) -> bool {
    let Some(route) = exchange.route else { return false };
    let forwards = route.action.forwards(&route.origin);
    !forwards.is_empty() && forwards.iter().all(|(_, forward)| forward.buffering.request)
}

fn show_response(transaction: &mut Transaction, head: &Response) {
    let mut digits = itoa::Buffer::new();
    let length =
        head.length.map(|length| (&b"Content-Length"[..], digits.format(length).as_bytes()));
    transaction.set_response(head.status.as_u16(), head.headers.iter().chain(length));
}
