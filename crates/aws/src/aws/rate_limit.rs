//! Keeps within AWS's token buckets. It sits below the SDK, so pages and retries count too.

use std::sync::{Mutex, PoisonError};

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use tokio::time::{Instant, sleep_until};

use crate::throttle::Limit;

#[derive(Debug)]
pub(super) struct RateLimited {
    inner: SharedHttpConnector,
    /// Each limit has the time at which its bucket is full again.
    buckets: Mutex<Vec<(Limit, Instant)>>,
}

pub(super) fn client(limits: Vec<Limit>) -> SharedHttpClient {
    let inner = Connector::builder()
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc));
    RateLimited::client(SharedHttpConnector::new(inner.build()), limits)
}

impl RateLimited {
    pub(super) fn client(inner: SharedHttpConnector, limits: Vec<Limit>) -> SharedHttpClient {
        let buckets = Mutex::new(limits.into_iter().map(|limit| (limit, Instant::now())).collect());
        let limited = SharedHttpConnector::new(Self { inner, buckets });
        http_client_fn(move |_, _| limited.clone())
    }

    /// Takes a token from each bucket that the action draws on, and returns when it may be sent.
    fn reserve(&self, action: &str) -> Instant {
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        let drawn = buckets.iter_mut().filter(|(limit, _)| limit.actions.is_match(action));
        let drawn = Vec::from_iter(drawn);
        let now = Instant::now();

        let waits = drawn.iter().map(|(limit, full)| {
            full.duration_since(now).saturating_sub(limit.refill * (limit.burst - 1))
        });
        let start = now + waits.max().unwrap_or_default();
        for (limit, full) in drawn {
            *full = start.max(*full) + limit.refill;
        }
        start
    }
}

impl HttpConnector for RateLimited {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let start = self.reserve(&action(&request));
        let inner = self.inner.clone();
        HttpConnectorFuture::new(async move {
            sleep_until(start).await;
            inner.call(request).await
        })
    }
}

/// Each of AWS's protocols names the action in another place.
fn action(request: &HttpRequest) -> String {
    if let Some((_, name)) =
        request.headers().get("x-amz-target").and_then(|it| it.rsplit_once('.'))
    {
        return name.into();
    } else if request.uri().contains("/hostedzone") {
        let is_read = request.method() == "GET";
        return if is_read { "ListHostedZones" } else { "ChangeResourceRecordSets" }.into();
    }
    let mut fields = form_urlencoded::parse(request.body().bytes().unwrap_or_default());
    fields.find(|(key, _)| key == "Action").unwrap_or_default().1.into()
}
