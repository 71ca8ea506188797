//! The phase in which a route's cache answers a request, or has its pod fill it.

mod background;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use http::StatusCode;
use narthex_model::{
    CachePolicy, CacheQuery, CacheStatus, Exchange, Failure, FailureReason, Forward, Portion,
    Request, Response,
};

use super::Handler;
use crate::body::Source;
use crate::cache::{Fill, Found, Stored, Update};
use crate::upstream::{Payload, Relay};

/// A response, with its way from the pod unless the cache has given it.
pub(super) type Answered<'p> = Result<(Response, Source, Option<Relay<'p>>), Failure>;

/// One request's way through the cache.
pub(super) struct CachedForward<'a> {
    pub(super) handler: &'a Handler,
    pub(super) policy: &'a Arc<CachePolicy>,
    pub(super) forward: &'a Forward,
    pub(super) to_canary: bool,
    pub(super) on_interim: &'a dyn Fn(&Response),
}

impl CachedForward<'_> {
    pub(super) async fn run<'p>(
        self,
        exchange: &mut Exchange<'_>,
        payload: Payload<'p>,
    ) -> Answered<'p> {
        let Some(query) = self.policy.query(self.forward, self.to_canary, exchange) else {
            return Box::pin(self.pass_on(exchange, payload)).await;
        };
        let found = if !query.is_bypassed {
            self.look_up(&query, exchange).await
        } else if query.is_only_lookup {
            Found::Unwanted
        } else {
            Found::Missing(None)
        };
        if let Found::Fresh(stored) = &found {
            return serve(stored, CacheStatus::Hit, exchange);
        }
        // It is boxed apart, so that a hit does not pay for its size.
        Box::pin(self.without_hit(&query, found, exchange, payload)).await
    }

    /// Waits for another request that is fetching the response, if the policy asks for that.
    async fn look_up(&self, query: &CacheQuery<'_>, exchange: &Exchange<'_>) -> Found {
        let headers = &exchange.request.headers;
        let mut lock = self.policy.lock;
        let mut first_wait = None;
        loop {
            let age = lock.map(|lock| lock.age);
            match (self.handler.cache.look_up(query, headers, self.policy.min_uses, age), lock) {
                (Found::Locked(wait), Some(limits)) => {
                    let waited = first_wait.get_or_insert_with(Instant::now).elapsed();
                    let Some(left) = limits.timeout.checked_sub(waited) else {
                        return Found::Unwanted;
                    };
                    if Box::pin(wait.at_most(left)).await {
                        lock = None;
                    }
                }
                (found, _) => return found,
            }
        }
    }

    async fn without_hit<'p>(
        &self,
        query: &CacheQuery<'_>,
        found: Found,
        exchange: &mut Exchange<'_>,
        payload: Payload<'p>,
    ) -> Answered<'p> {
        exchange.record.cache_status = Some(match found {
            _ if query.is_bypassed => CacheStatus::Bypass,
            Found::Expired(..) => CacheStatus::Expired,
            _ => CacheStatus::Miss,
        });
        match found {
            Found::Expired(old, update) if !query.is_only_lookup => {
                self.refresh(query, old, update, exchange, payload).await
            }
            Found::Missing(update) => {
                let request = self.policy.whole_request(self.forward, exchange);
                let may_ask_again = matches!(payload, Payload::Empty);
                let answer = self.ask(exchange, request, payload).await?;
                self.keep(query, answer, update, may_ask_again, exchange).await
            }
            _ => self.pass_on(exchange, payload).await,
        }
    }

    async fn refresh<'p>(
        &self,
        query: &CacheQuery<'_>,
        old: Arc<Stored>,
        mut update: Option<Update>,
        exchange: &mut Exchange<'_>,
        payload: Payload<'p>,
    ) -> Answered<'p> {
        let policy = self.policy;
        let freshness = &old.terms.freshness;
        let mut request = policy.whole_request(self.forward, exchange);
        let is_conditional = policy.revalidates && add_validators(&old.head, &mut request);
        let has_no_body = matches!(payload, Payload::Empty);
        if policy.allows_while_updating(freshness, SystemTime::now()) {
            if update.is_none() {
                return serve(&old, CacheStatus::Updating, exchange);
            }
            if has_no_body
                && policy.can_update_alone(exchange)
                && let Some(update) = update.take()
            {
                self.update_in_background(query, &old, request, update, exchange).await;
                return serve(&old, CacheStatus::Stale, exchange);
            }
        }
        match self.ask(exchange, request, payload).await {
            Err(failure) if policy.allows_for(&failure, freshness, SystemTime::now()) => {
                serve(&old, CacheStatus::Stale, exchange)
            }
            Err(failure) => Err(failure),
            Ok((head, ..)) if policy.stale_on.on_status.contains(&head.status) => {
                serve(&old, CacheStatus::Stale, exchange)
            }
            Ok((head, _, relay)) if is_conditional && head.status == StatusCode::NOT_MODIFIED => {
                relay.release(&self.handler.upstream);
                if let Some(freshness) = policy.renewal(&old.head, &head.headers, SystemTime::now())
                {
                    self.handler.cache.renew(query.zone, &old, freshness);
                }
                serve(&old, CacheStatus::Revalidated, exchange)
            }
            Ok(answer) => self.keep(query, answer, update, has_no_body, exchange).await,
        }
    }

    /// Stores a pod's whole response if that may be, and gives the client the part that it wants.
    async fn keep<'p>(
        &self,
        query: &CacheQuery<'_>,
        (mut head, body, mut relay): (Response, Source, Relay<'p>),
        update: Option<Update>,
        may_ask_again: bool,
        exchange: &mut Exchange<'_>,
    ) -> Answered<'p> {
        let Some(mut fill) = self.begin_fill(query, &head, exchange) else {
            update.into_iter().for_each(Update::answered);
            let has_ranges = head.headers.has_token("accept-ranges", "bytes");
            let mut narrowed = head.clone();
            return match exchange.select_portion(&mut narrowed)? {
                Portion::Nothing => Ok((narrowed, Source::EMPTY, Some(relay))),
                Portion::Range(_) if has_ranges && may_ask_again => {
                    self.handler.cache.pass_ranges(query);
                    drop((body, relay));
                    self.pass_on(exchange, Payload::Empty).await
                }
                Portion::All | Portion::Range(_) => Ok((head, body, Some(relay))),
            };
        };
        fill.update = update;
        match exchange.select_portion(&mut head) {
            Ok(Portion::All) => Ok((head, body.teed(fill), Some(relay))),
            Ok(Portion::Range(range)) => {
                let cut_short = FailureReason::ResponseCutShort.with(StatusCode::BAD_GATEWAY);
                let whole = tokio::select! {
                    biased;
                    read = fill.read(body, relay.timeouts.read) => read.map_err(|why| why.to_string()),
                    error = relay.broken() => Err(error.to_string()),
                };
                let whole = whole.map_err(|why| cut_short.with_detail(why))?;
                relay.release(&self.handler.upstream);
                Ok((head, Source::Whole(part_of(&whole, range)), None))
            }
            portion => {
                self.fill_in_background(fill, body, relay.detached()).await;
                portion.map(|_| (head, Source::EMPTY, None))
            }
        }
    }

    fn begin_fill(
        &self,
        query: &CacheQuery,
        head: &Response,
        exchange: &mut Exchange,
    ) -> Option<Fill> {
        let terms = self.policy.terms(head, &query.key, SystemTime::now())?;
        if !self.forward.lets_cache(head) || self.policy.skips(head, exchange) {
            return None;
        }
        self.handler.cache.fill(query.zone, query.key, &exchange.request.headers, head, terms)
    }

    async fn pass_on<'p>(&self, exchange: &mut Exchange<'_>, payload: Payload<'p>) -> Answered<'p> {
        let request = self.forward.request(exchange);
        let (head, body, relay) = self.ask(exchange, request, payload).await?;
        Ok((head, body, Some(relay)))
    }

    async fn ask<'p>(
        &self,
        exchange: &mut Exchange<'_>,
        request: Request,
        payload: Payload<'p>,
    ) -> Result<(Response, Source, Relay<'p>), Failure> {
        let Self { handler, forward, to_canary, on_interim, .. } = *self;
        let sent =
            handler.upstream.forward(exchange, forward, to_canary, request, payload, on_interim);
        Box::pin(sent).await
    }
}

fn serve<'p>(stored: &Stored, status: CacheStatus, exchange: &mut Exchange) -> Answered<'p> {
    exchange.record.cache_status = Some(status);
    let mut head = stored.head.clone();
    let body = match exchange.select_portion(&mut head)? {
        Portion::All => Source::Whole(stored.body.clone()),
        Portion::Nothing => Source::EMPTY,
        Portion::Range(range) => Source::Whole(part_of(&stored.body, range)),
    };
    Ok((head, body, None))
}

fn part_of(body: &Bytes, range: Range<u64>) -> Bytes {
    let offset = |at: u64| at.min(body.len() as u64) as usize;
    body.slice(offset(range.start)..offset(range.end))
}

/// Has the request ask whether the stored response still holds, and returns whether it can.
fn add_validators(stored: &Response, request: &mut Request) -> bool {
    let mut has_any = false;
    for (own, condition) in [("last-modified", "If-Modified-Since"), ("etag", "If-None-Match")] {
        if let Some(value) = stored.headers.get(own).filter(|_| stored.status == StatusCode::OK) {
            request.headers.set(condition, value);
            has_any = true;
        }
    }
    has_any
}
