//! Leader election that follows client-go's rules, so that one Lease can be shared with the
//! controller that is being replaced.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{self as api, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::Api;
use kube::api::PostParams;
use narthex_model::ObjectName;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::replica::{CallError, Replica, call};

const MIN_TTL: Duration = Duration::from_secs(1);
const MAX_TTL: Duration = Duration::from_secs(86_400);
const MAX_RETRY: Duration = Duration::from_secs(2);
/// Shutting down does not wait long for an API server that is gone.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Lease {
    api: Api<api::Lease>,
    name: String,
    identity: String,
    ttl: Duration,
    /// The record last seen, and since when. Expiry is judged by our clock, never the holder's.
    observed: Option<(LeaseSpec, Instant)>,
    /// When the last successful claim was begun.
    claimed: Option<Instant>,
    is_failing: bool,
}

impl Lease {
    pub fn new(replica: &Replica, name: &ObjectName, ttl: Duration) -> Self {
        Self {
            api: Api::namespaced(replica.client.clone(), name.namespace()),
            name: name.name().into(),
            identity: replica.pod.name().to_owned(),
            ttl: ttl.clamp(MIN_TTL, MAX_TTL),
            observed: None,
            claimed: None,
            is_failing: false,
        }
    }

    pub async fn acquire(&mut self) {
        while self.try_claim().await != Some(true) {
            sleep(self.retry_pause()).await;
        }
    }

    /// Renews, and returns when that fails: well before anyone else may take over.
    pub async fn hold(&mut self) {
        while let Some(claimed) = self.claimed {
            let deadline = claimed + self.ttl / 2;
            let renewal = async {
                sleep(self.ttl / 4).await;
                loop {
                    match self.try_claim().await {
                        Some(is_ours) => return is_ours,
                        None => sleep(self.retry_pause() / 2).await,
                    }
                }
            };
            if timeout_at(deadline, renewal).await != Ok(true) {
                self.claimed = None;
            }
        }
    }

    /// Lets the next leader start at once.
    pub async fn release(self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if let Some(spec) = lease.spec.as_mut().filter(|spec| self.is_holder(spec)) {
                spec.holder_identity = Some(String::new());
                spec.lease_duration_seconds = Some(1);
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if self.claimed.is_some() && !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(())))
        {
            tracing::warn!("cannot release Lease {}, so it has to expire", self.name);
        }
    }

    /// Whether the Lease is ours, or `None` if that is not known.
    async fn try_claim(&mut self) -> Option<bool> {
        let began = Instant::now();
        let outcome = self.claim().await;
        match &outcome {
            Ok(true) => self.claimed = Some(began),
            // Another replica wrote first.
            Err(error) if error.has_code(409) => {}
            Err(error) if !self.is_failing => {
                tracing::warn!("cannot claim Lease {}, and will keep trying: {error}", self.name);
            }
            _ => {}
        }
        self.is_failing = outcome.is_err();
        outcome.ok()
    }

    async fn claim(&mut self) -> Result<bool, CallError> {
        let params = PostParams::default();
        let Some(mut lease) = call(self.api.get_opt(&self.name)).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            let lease = api::Lease { metadata, spec: Some(self.claiming(LeaseSpec::default())) };
            return call(self.api.create(&params, &lease)).await.map(|_| true);
        };
        let spec = lease.spec.take().unwrap_or_default();
        if !self.is_holder(&spec) && !self.has_lapsed(&spec) {
            return Ok(false);
        }
        lease.spec = Some(self.claiming(spec));
        // It carries the version that was read, so of two claims one fails.
        call(self.api.replace(&self.name, &params, &lease)).await.map(|_| true)
    }

    fn claiming(&self, mut spec: LeaseSpec) -> LeaseSpec {
        let now = Some(MicroTime(Timestamp::now()));
        if !self.is_holder(&spec) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        let lease_duration_seconds = Some(self.ttl.as_secs_f64().ceil() as i32);
        LeaseSpec { renew_time: now, lease_duration_seconds, ..spec }
    }

    fn is_holder(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }

    fn has_lapsed(&mut self, spec: &LeaseSpec) -> bool {
        self.observed.take_if(|(seen, _)| seen != spec);
        let (_, since) = self.observed.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let seconds = spec.lease_duration_seconds.unwrap_or_default().unsigned_abs();
        spec.holder_identity.as_ref().is_none_or(String::is_empty)
            || since.elapsed() > Duration::from_secs(seconds.into())
    }

    fn retry_pause(&self) -> Duration {
        (self.ttl / 4).min(MAX_RETRY)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::{Arc, Mutex};

    use http::{Method, Request, Response};
    use kube::client::Body;
    use serde_json::{Value, json};

    use super::*;

    const TTL: Duration = Duration::from_secs(30);

    /// An API server that holds one Lease.
    #[derive(Clone, Default)]
    struct Server(Arc<Mutex<Stored>>);

    #[derive(Default)]
    struct Stored {
        lease: Value,
        version: u64,
        /// It takes requests and never answers.
        is_frozen: bool,
    }

    impl Server {
        fn replica(&self, pod: &str) -> Lease {
            let server = self.clone();
            let service = tower::service_fn(move |request| server.clone().answer(request));
            let client = kube::Client::new(service, "edge");
            let replica = Replica { client, pod: ObjectName::new("edge", pod) };
            Lease::new(&replica, &ObjectName::new("edge", "leader"), TTL)
        }

        fn spec(&self) -> Value {
            self.0.lock().unwrap().lease["spec"].clone()
        }

        async fn answer(self, request: Request<Body>) -> Result<Response<Body>, Infallible> {
            if self.0.lock().unwrap().is_frozen {
                return std::future::pending().await;
            }
            let is_read = request.method() == Method::GET;
            let body = request.into_body().collect_bytes().await.unwrap();
            let mut stored = self.0.lock().unwrap();
            let failure =
                |code, reason| (code, json!({"status": "Failure", "code": code, "reason": reason}));
            let (code, answer) = match serde_json::from_slice::<Value>(&body) {
                _ if is_read && stored.lease.is_null() => failure(404, "NotFound"),
                _ if is_read => (200, stored.lease.clone()),
                Ok(new)
                    if new["metadata"]["resourceVersion"]
                        == stored.lease["metadata"]["resourceVersion"] =>
                {
                    stored.version += 1;
                    stored.lease = new;
                    stored.lease["metadata"]["resourceVersion"] = json!(stored.version.to_string());
                    // The wall clock is not paused, and two renewals could show the same time.
                    let renewed = Timestamp::from_second(stored.version as i64).unwrap();
                    stored.lease["spec"]["renewTime"] = json!(MicroTime(renewed));
                    (200, stored.lease.clone())
                }
                _ => failure(409, "Conflict"),
            };
            Ok(Response::builder()
                .status(code)
                .body(answer.to_string().into_bytes().into())
                .unwrap())
        }
    }

    async fn time_of(work: impl Future<Output = ()>) -> Duration {
        let start = Instant::now();
        work.await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_that_renews_keeps_the_lease() {
        let server = Server::default();
        let mut first = server.replica("first");
        let mut second = server.replica("second");
        assert_eq!(time_of(first.acquire()).await, Duration::ZERO);
        tokio::select! {
            () = first.hold() => panic!("the holder gave up"),
            () = second.acquire() => panic!("the Lease changed hands"),
            () = sleep(TTL * 10 + Duration::from_secs(1)) => {}
        }
        assert_eq!(server.spec()["holderIdentity"], "first");
        assert_eq!(
            server.0.lock().unwrap().version,
            41,
            "one claim, and four renewals in each TTL"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_holder_is_replaced_only_after_its_whole_ttl() {
        let server = Server::default();
        server.replica("first").acquire().await;
        assert_eq!(time_of(server.replica("second").acquire()).await, TTL + MAX_RETRY);
        assert_eq!(server.spec()["holderIdentity"], "second");
        assert_eq!(server.spec()["leaseTransitions"], 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_that_cannot_renew_stops_leading_after_half_its_ttl() {
        let server = Server::default();
        let mut lease = server.replica("first");
        lease.acquire().await;
        server.0.lock().unwrap().is_frozen = true;
        assert_eq!(time_of(lease.hold()).await, TTL / 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_released_lease_is_taken_at_once_and_a_release_never_hangs() {
        let server = Server::default();
        let mut first = server.replica("first");
        first.acquire().await;
        first.release().await;
        let mut second = server.replica("second");
        assert_eq!(time_of(second.acquire()).await, Duration::ZERO);
        server.0.lock().unwrap().is_frozen = true;
        assert_eq!(time_of(second.release()).await, RELEASE_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn of_two_claims_at_one_moment_only_one_succeeds() {
        let server = Server::default();
        let mut first = server.replica("first");
        let mut second = server.replica("second");
        let claims = <[_; 2]>::from(tokio::join!(first.try_claim(), second.try_claim()));
        assert_eq!(claims.iter().filter(|claim| **claim == Some(true)).count(), 1);
    }
}
