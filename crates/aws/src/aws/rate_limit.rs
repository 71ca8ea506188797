//! Keeps within AWS's token buckets. It sits below the SDK, so pages and retries count too.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use tokio::time::{Instant, sleep_until};

#[derive(Debug)]
pub(super) struct Limit {
    /// How the actions that count begin.
    actions: &'static [&'static str],
    burst: u32,
    per_second: f64,
}

const WRITES: &[&str] =
    &["Add", "Authorize", "Create", "Delete", "Modify", "Remove", "Revoke", "Set"];

pub(super) const ELB: &[Limit] = &[
    Limit { actions: &[""], burst: 40, per_second: 10.0 },
    Limit { actions: &["Register", "Deregister"], burst: 20, per_second: 4.0 },
    Limit { actions: WRITES, burst: 20, per_second: 3.0 },
    Limit { actions: &["CreateLoadBalancer", "SetSubnets"], burst: 10, per_second: 0.2 },
];
pub(super) const EC2: &[Limit] = &[
    Limit { actions: &["Describe"], burst: 50, per_second: 10.0 },
    Limit { actions: WRITES, burst: 50, per_second: 5.0 },
];
pub(super) const ACM: &[Limit] = &[Limit { actions: &[""], burst: 8, per_second: 8.0 }];

#[derive(Debug)]
pub(super) struct RateLimited {
    inner: SharedHttpConnector,
    /// Each limit has the time at which its bucket is full again.
    buckets: Mutex<Vec<(&'static Limit, Instant)>>,
}

pub(super) fn client(limits: &'static [Limit]) -> SharedHttpClient {
    let inner = Connector::builder()
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc));
    RateLimited::client(SharedHttpConnector::new(inner.build()), limits)
}

impl RateLimited {
    pub(super) fn client(inner: SharedHttpConnector, limits: &'static [Limit]) -> SharedHttpClient {
        let buckets = Mutex::new(limits.iter().map(|limit| (limit, Instant::now())).collect());
        let limited = SharedHttpConnector::new(Self { inner, buckets });
        http_client_fn(move |_, _| limited.clone())
    }

    /// Takes a token from each bucket that the action draws on, and returns when it may be sent.
    fn reserve(&self, action: &str) -> Instant {
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        let drawn = buckets
            .iter_mut()
            .filter(|(limit, _)| limit.actions.iter().any(|start| action.starts_with(start)));
        let drawn = Vec::from_iter(drawn);
        let now = Instant::now();
        let refill = |limit: &Limit| Duration::from_secs_f64(1.0 / limit.per_second);
        let waits = drawn.iter().map(|(limit, full)| {
            full.duration_since(now).saturating_sub(refill(limit) * (limit.burst - 1))
        });
        let start = now + waits.max().unwrap_or_default();
        for (limit, full) in drawn {
            *full = start.max(*full) + refill(limit);
        }
        start
    }
}

impl HttpConnector for RateLimited {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let action = form_urlencoded::parse(request.body().bytes().unwrap_or_default())
            .find(|(key, _)| key == "Action");
        let start = self.reserve(&action.unwrap_or_default().1);
        let inner = self.inner.clone();
        HttpConnectorFuture::new(async move {
            sleep_until(start).await;
            inner.call(request).await
        })
    }
}
