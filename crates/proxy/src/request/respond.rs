//! Gets a response to its client.

use std::cell::Cell;
use std::future::pending;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use http::StatusCode;
use narthex_model::{Answer, Buffering, Exchange, FailureReason, Forward, Response};

use super::client::{Client, Outline};
use super::progress::Progress;
use crate::body::{BodyFilters, Compression, PumpError, Reader, Sink, Source, pipe, pump};
use crate::upstream::{AttemptError, Relay, Upstream};

/// Sockets hold this much anyway, so reading it ahead would gain nothing.
const SMALL_RESPONSE: u64 = 16 << 10;

/// A response that is ready to begin.
pub(super) struct Outgoing<'a, 'p> {
    pub(super) head: Response,
    pub(super) body: Source,
    pub(super) source: ResponseSource<'a, 'p>,
}

/// Who made a response.
pub(super) enum ResponseSource<'a, 'p> {
    Proxy,
    /// It has no relay if it is from the cache.
    Pod {
        forward: &'a Forward,
        relay: Option<Relay<'p>>,
    },
}

impl From<Answer> for Outgoing<'_, '_> {
    fn from(answer: Answer) -> Self {
        Self { head: *answer.head, body: Source::Whole(answer.body), source: ResponseSource::Proxy }
    }
}

/// A response's body, once its head is on its way. It borrows nothing from the routes.
pub(super) struct Transfer<'p> {
    source: Source,
    sink: Sink,
    relay: Option<Relay<'p>>,
    filters: Option<BodyFilters>,
    is_upgrade: bool,
    send_timeout: Duration,
}

/// Runs the response's steps and queues its head. `None` if the client has left.
pub(super) fn respond<'p>(
    exchange: &mut Exchange<'_>,
    Outgoing { head, body, source }: Outgoing<'_, 'p>,
    client: Client,
    is_last: bool,
) -> Option<Transfer<'p>> {
    let (forward, relay) = match source {
        ResponseSource::Proxy => (None, None),
        ResponseSource::Pod { forward, relay } => (Some(forward), relay),
    };
    let brings_body = head.has_body(&exchange.request.method);
    let is_upgrade = head.status == StatusCode::SWITCHING_PROTOCOLS;
    let request_was_broken = forward.is_none() && matches!(head.status.as_u16(), 400 | 408 | 413);
    let read_ahead =
        forward.and_then(|it| read_ahead(&it.buffering, &head, relay.is_none(), exchange));
    exchange.respond(head, forward);
    // By now it may have another status.
    let has_body =
        exchange.response.as_ref().is_some_and(|head| head.has_body(&exchange.request.method));
    if has_body
        && !brings_body
        && let Some(head) = &mut exchange.response
    {
        head.length = Some(0);
    }
    let source = if has_body || is_upgrade { body } else { Source::EMPTY };
    let read_ahead = if has_body { read_ahead } else { None };
    let filters = match (
        exchange.prepare_replacements(),
        exchange.negotiate_compression(Compression::reserve),
    ) {
        (None, None) => read_ahead,
        (replacements, compression) => {
            Some(BodyFilters { replacements, compression, ..read_ahead.unwrap_or_default() })
        }
    };

    let is_finished = source.is_finished() && filters.is_none();
    let delivery = exchange.delivery();
    let outline = Outline {
        has_body,
        is_finished,
        close: request_was_broken || is_last,
        may_be_chunked: !delivery.is_some_and(|delivery| delivery.is_never_chunked),
    };
    let (sink, head_size) = client.start(exchange.response.as_ref()?, outline).ok()?;
    exchange.record.head_bytes_sent = head_size as u64;
    let send_timeout = delivery.and_then(|delivery| delivery.send_timeout);
    let send_timeout = send_timeout.unwrap_or(exchange.settings.client.send_timeout);
    Some(Transfer { source, sink, relay, filters, is_upgrade, send_timeout })
}

impl Transfer<'_> {
    /// Returns whether the whole response went out.
    pub(super) async fn run(self, upstream: &Upstream, progress: &Progress) -> bool {
        let Self { source, mut sink, relay, filters, is_upgrade, send_timeout } = self;
        let read_timeout = relay.as_ref().map_or(send_timeout, |relay| relay.timeouts.read);
        let body = progress.reader(source, read_timeout, &progress.sent);
        match (filters, &relay) {
            (_, Some(relay)) if is_upgrade => {
                Box::pin(tunnel(body, &mut sink, relay, send_timeout, progress)).await
            }
            (None, _) => {
                let transfer = pin!(pump(body, &mut sink, send_timeout));
                read_out(upstream, progress, relay, transfer).await
            }
            (Some(filters), _) => {
                Box::pin(async {
                    let (inlet, outlet) = pipe(filters);
                    let size = Cell::new(0);
                    let fill = async {
                        let filled = pin!(inlet.fill(Reader { bytes_read: &size, ..body }));
                        read_out(upstream, progress, relay, filled).await;
                        progress.read_ahead.set(Some((size.get(), Instant::now())));
                        pending().await
                    };
                    // The inlet watches the time, and passes its failure on through the pipe.
                    let outlet = progress.reader(outlet, Duration::MAX, &progress.sent);
                    tokio::select! {
                        biased;
                        never = fill => never,
                        moved = pump(outlet, &mut sink, send_timeout) => is_whole(moved, progress),
                    }
                })
                .await
            }
        }
    }
}

/// A body that `is_in_memory` is read already, and may only have to be slowed down.
fn read_ahead(
    buffering: &Buffering,
    head: &Response,
    is_in_memory: bool,
    exchange: &Exchange,
) -> Option<BodyFilters> {
    if !buffering.reads_ahead(head) {
        return None;
    }
    let throttle = exchange.throttle(buffering, head);
    let is_large = !is_in_memory && head.length.is_none_or(|length| length > SMALL_RESPONSE);
    if throttle.is_none() && !is_large {
        return None;
    }
    let disk = if is_in_memory { 0 } else { buffering.response_disk };
    Some(BodyFilters { disk, throttle, ..BodyFilters::default() })
}

/// Runs the transfer of a response's body, beside what is left of the request's. After that, the
/// connection to the pod is free.
async fn read_out(
    upstream: &Upstream,
    progress: &Progress,
    relay: Option<Relay<'_>>,
    transfer: Pin<&mut impl Future<Output = Result<(), PumpError>>>,
) -> bool {
    let Some(mut relay) = relay else { return is_whole(transfer.await, progress) };
    let moved = tokio::select! {
        biased;
        error = relay.broken() => {
            let reason = match &error {
                AttemptError::Request(failure) => failure.reason,
                _ => FailureReason::ResponseCutShort,
            };
            progress.cut_short(reason, &error);
            return false;
        }
        moved = transfer => moved,
    };
    if moved.is_ok() {
        relay.release(upstream);
    }
    is_whole(moved, progress)
}

/// Notes why a transfer has failed. A client that just leaves has every right to.
fn is_whole(moved: Result<(), PumpError>, progress: &Progress) -> bool {
    match &moved {
        Ok(()) | Err(PumpError::Write(_)) => {}
        Err(error @ PumpError::WriteTimeout) => {
            progress.cut_short(FailureReason::SendTimeout, error)
        }
        Err(error) => progress.cut_short(FailureReason::ResponseCutShort, error),
    }
    moved.is_ok()
}

/// Copies bytes both ways until either side closes.
async fn tunnel(
    from_pod: Reader<'_>,
    to_client: &mut Sink,
    relay: &Relay<'_>,
    client_timeout: Duration,
    progress: &Progress,
) -> bool {
    let (Source::Http1(pod), Sink::Http1(client)) = (&from_pod.source, &*to_client) else {
        return false;
    };
    pod.upgrade();
    client.upgrade();
    let from_client =
        progress.reader(Source::Http1(client.clone()), from_pod.timeout, &progress.received);
    let to_pod = &mut Sink::Http1(pod.clone());
    tokio::select! {
        biased;
        moved = pump(from_pod, to_client, client_timeout) => moved.is_ok(),
        moved = pump(from_client, to_pod, relay.timeouts.send) => moved.is_ok(),
        () = relay.lease.cut() => false,
    }
}
