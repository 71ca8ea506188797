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

use crate::{CallError, Replica, call};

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
