//! The controller. Every replica watches and answers the webhook; the holder of the Lease writes.

mod admin;
mod apply;
mod held;
mod probes;
mod shared_state;
mod stacks;
mod survey;
mod targets;
mod webhooks;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context as _;
use futures_util::future::OptionFuture;
use narthex_controller::parts::{Lease, Messages, Replica, bind, serve_mutations, write_events};
use narthex_model::ObjectName;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use self::shared_state::SharedState;
pub(crate) use self::survey::Survey;
use crate::aws::{Aws, Failure};
use crate::cluster::Reflector;
use crate::metrics::Metrics;
use crate::options::Options;

const LEASE_TTL: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const MAX_RETRY: Duration = Duration::from_secs(300);

/// What the controller and `plan` work with.
pub(crate) struct Provisioner {
    pub(crate) options: Options,
    pub(crate) replica: Replica,
    pub(crate) reflector: Reflector,
    pub(crate) aws: Aws,
    metrics: Metrics,
}

impl Provisioner {
    pub(crate) async fn new(options: Options) -> anyhow::Result<Self> {
        let replica =
            Replica::new(options.kubeconfig.as_deref()).await.map_err(|error| match error {
                narthex_controller::Error::NoCluster(cause) => {
                    anyhow::Error::new(cause).context("found no cluster. Pass --kubeconfig")
                }
                other => other.into(),
            })?;
        let metrics = Metrics::new()?;
        Ok(Self {
            replica,
            reflector: Reflector::new(&options),
            aws: Aws::new(&options, &metrics).await?,
            metrics,
            options,
        })
    }

    pub(crate) async fn follow(&self) {
        self.reflector.follow(&self.replica.client, self.options.watch_namespace.as_deref()).await;
    }

    pub(crate) async fn find_vpc(&self) -> Result<(), Failure> {
        let instance =
            self.reflector.objects().nodes.values().find_map(|node| node.instance.clone());
        self.aws
            .find_vpc(&self.options, instance)
            .await
            .map_err(|failure| failure.during("find the VPC"))
    }

    pub(crate) async fn run(&self) -> anyhow::Result<()> {
        let Self { options, replica, reflector, .. } = self;
        let probes = bind(&options.health_probe_bind_addr)
            .await
            .context("cannot listen on --health-probe-bind-addr")?;
        let mut webhook = None;
        if let Some(name) = &options.webhook_name {
            let listener = bind(&format!(":{}", options.webhook_bind_port))
                .await
                .context("cannot listen on --webhook-bind-port")?;
            let gates = |pod: &_, labels: &_| match options.enable_pod_readiness_gate_inject {
                true => reflector.objects().gates(pod, labels),
                false => BTreeSet::new(),
            };
            let patch = |path: &_, object: &_| webhooks::patch(options, path, object);
            webhook = Some(serve_mutations(replica.clone(), name, listener, gates, patch));
        }
        let namespace =
            options.leader_election_namespace.as_deref().unwrap_or(replica.pod.namespace());
        let mut lease = Lease::new(
            replica,
            &ObjectName::new(namespace, &options.leader_election_id),
            LEASE_TTL,
        );
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // Any step may be the last, so there is nothing to finish first.
        tokio::select! {
            () = self.follow() => {}
            () = admin::serve_probes(probes, || reflector.is_loaded()) => {}
            () = self.serve_metrics() => {}
            Some(()) = OptionFuture::from(webhook) => {}
            outcome = self.campaign(&mut lease) => outcome?,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        lease.release().await;
        Ok(())
    }

    /// On the node's network the port may well be taken, which is no reason to stop provisioning.
    async fn serve_metrics(&self) {
        let address = &self.options.metrics_bind_addr;
        if address != "0" {
            match bind(address).await {
                Ok(listener) => {
                    admin::serve_metrics(listener, || self.metrics.text(&self.reflector.objects()))
                        .await
                }
                Err(error) => tracing::error!(
                    "cannot serve metrics on --metrics-bind-addr={address}: {error}"
                ),
            }
        }
        std::future::pending().await
    }

    async fn campaign(&self, lease: &mut Lease) -> anyhow::Result<()> {
        self.reflector.loaded().await;
        let mut backoff = Backoff::default();
        while let Err(failure) = self.find_vpc().await {
            tracing::error!("{failure}");
            sleep(backoff.next()).await;
        }
        let prober = probes::PodProber::new()?;
        if !self.options.enable_leader_election {
            self.lead(&prober).await;
        }
        loop {
            self.metrics.set_leading(&self.options.leader_election_id, false);
            tracing::info!("waiting for the Lease {}", self.options.leader_election_id);
            lease.acquire().await;
            tokio::select! {
                () = self.lead(&prober) => {}
                () = lease.hold() => tracing::warn!("lost the Lease, and stopped writing"),
            }
        }
    }

    async fn lead(&self, prober: &probes::PodProber) {
        tracing::info!("provisioning for the cluster {}", self.options.cluster_name);
        self.metrics.set_leading(&self.options.leader_election_id, true);
        let shared = SharedState::default();
        let messages = || {
            Some(Messages::of(&shared.take_changed_diagnoses()?, |subject| {
                self.reflector.objects().uid(subject)
            }))
        };
        tokio::join!(
            Box::pin(stacks::run(self, &shared)),
            Box::pin(targets::run(self, &shared)),
            prober.run(&shared, self.options.targetgroupbinding_requeue_duration),
            write_events(&self.replica, messages),
        );
    }
}

/// The pauses between attempts. Each is twice the last.
#[derive(Clone, Copy, Default)]
struct Backoff {
    failures: u32,
}

impl Backoff {
    /// For about two minutes, a call that is merely early is not reported.
    const QUIET_FAILURES: u32 = 8;

    fn next(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures - 1)).min(MAX_RETRY)
    }

    fn should_report(self, failure: &Failure) -> bool {
        !failure.is_early() || self.failures >= Self::QUIET_FAILURES
    }
}
