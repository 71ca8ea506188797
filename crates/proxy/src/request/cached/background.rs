//! Fills the cache while no client waits for that.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use http::StatusCode;
use narthex_model::{
    CacheKey, CachePolicy, CacheQuery, CacheZone, Exchange, Forward, Headers, Request,
};
use tokio::time::timeout;

use super::CachedForward;
use crate::body::Source;
use crate::cache::{Fill, ResponseCache, Stored, Update};
use crate::upstream::{Detached, Relay, Upstream};

/// A body that trickles would otherwise hold its place for ever.
const MAX_FILL_TIME: Duration = Duration::from_secs(60);

/// The update of an expired response.
struct Refresh {
    cache: Arc<ResponseCache>,
    policy: Arc<CachePolicy>,
    forward: Forward,
    zone: CacheZone,
    key: CacheKey,
    request_headers: Headers,
    old: Arc<Stored>,
    update: Update,
}

impl CachedForward<'_> {
    pub(super) async fn update_in_background(
        &self,
        query: &CacheQuery<'_>,
        old: &Arc<Stored>,
        request: Request,
        update: Update,
        exchange: &mut Exchange<'_>,
    ) {
        let upstream = &self.handler.upstream;
        let Some(place) = upstream.take_place() else { return };
        let request = upstream.detach(exchange, self.forward, self.to_canary, request).await;
        let Some(request) = request else { return };
        let refresh = Refresh {
            cache: self.handler.cache.clone(),
            policy: self.policy.clone(),
            forward: self.forward.clone(),
            zone: query.zone.clone(),
            key: query.key,
            request_headers: exchange.request.headers.clone(),
            old: old.clone(),
            update,
        };
        place.spawn(async move |upstream| {
            if let Err(why) = refresh.run(request, upstream).await {
                upstream.warn(format_args!("a cached response was not updated, as {why}"));
            }
        });
    }

    /// A body that has arrived with its head is stored before the client has its answer.
    pub(super) async fn fill_in_background(&self, fill: Fill, body: Source, relay: Relay<'static>) {
        let upstream = self.handler.upstream.clone();
        let mut filling = Box::pin(async move { read_into(fill, body, relay, &upstream).await });
        if poll_fn(|cx| Poll::Ready(filling.as_mut().poll(cx).is_pending())).await
            && let Some(place) = self.handler.upstream.take_place()
        {
            place.spawn(async move |_| filling.await);
        }
    }
}

impl Refresh {
    async fn run(self, request: Detached, upstream: &Upstream) -> Result<(), String> {
        let Self { cache, policy, forward, zone, key, request_headers, old, update } = self;
        let (head, body, relay) = upstream.begin_detached(request).await?;
        let now = SystemTime::now();
        if policy.stale_on.on_status.contains(&head.status) {
            return Err(format!("its pod answered {}", head.status.as_u16()));
        }
        if head.status == StatusCode::NOT_MODIFIED
            && let Some(freshness) = policy.renewal(&old.head, &head.headers, now)
        {
            relay.release(upstream);
            cache.renew(&zone, &old, freshness);
            return Ok(());
        }
        let terms = policy.terms(&head, &key, now).filter(|_| forward.lets_cache(&head));
        match terms.and_then(|terms| cache.fill(&zone, key, &request_headers, &head, terms)) {
            Some(mut fill) => {
                fill.update = Some(update);
                read_into(fill, body, relay, upstream).await;
            }
            None if head.status.is_server_error() => {}
            // The old one would be served for ever, in place of a response that cannot be stored.
            None => cache.remove(&zone, &old),
        }
        Ok(())
    }
}

async fn read_into(fill: Fill, body: Source, relay: Relay<'_>, upstream: &Upstream) {
    if let Ok(Ok(_)) = timeout(MAX_FILL_TIME, fill.read(body, relay.timeouts.read)).await {
        relay.release(upstream);
    }
}
