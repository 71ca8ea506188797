//! `narthex`: serves a cluster's Ingresses.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use narthex_controller::Controller;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::metrics::{self, Metrics};
use crate::serving::{DiagnosisLog, Server, Signals, Stop, Watchers};
use crate::state::ServingState;
use crate::{admin, status};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) routing: narthex_compile::Options,

    #[command(flatten)]
    pub(crate) cluster: narthex_controller::Options,

    #[command(flatten)]
    metrics: metrics::Options,
    #[command(flatten)]
    status: status::Options,

    /// The port of the health check
    #[arg(long, value_name = "PORT", default_value_t = 10254, help_heading = "Process")]
    healthz_port: u16,

    /// The address of the health check, instead of all
    #[arg(long, value_name = "ADDRESS", help_heading = "Process")]
    healthz_host: Option<IpAddr>,

    /// How long to go on taking connections after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 0, help_heading = "Process")]
    shutdown_grace_period: u32,

    /// How long to wait before exiting, once the last request is answered
    #[arg(long, value_name = "SECONDS", default_value_t = 10, help_heading = "Process")]
    post_shutdown_grace_period: u32,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { mut routing, cluster, metrics, status, healthz_port, healthz_host, .. } =
        arguments;
    routing.check()?;
    let mut signals = Signals::listen()?;
    let controller = Controller::new(cluster).await?;
    routing.admin_ports = [healthz_port].into_iter().chain(controller.webhook_port()).collect();
    let (states, state) = watch::channel(None);
    status.start(&mut routing, state.clone());
    let metrics = Arc::new(Metrics::new(
        metrics,
        routing.controller_class.clone(),
        controller.vitals(),
        state,
    ));
    let health = admin::start(
        healthz_host,
        healthz_port,
        routing.health_check_path.clone(),
        metrics.clone(),
    )
    .with_context(|| format!("cannot listen on port {healthz_port} (--healthz-port)"))?;

    let (publish, mut routes) = watch::channel(None);
    let resign = Notify::new();
    let observations = controller.observer();
    let mut controller = pin!(controller.run(routing, publish, resign.notified()));
    tracing::info!("narthex {} is loading the cluster's objects", env!("CARGO_PKG_VERSION"));
    let mut journal = DiagnosisLog::default();
    let mut server = loop {
        tokio::select! {
            _ = routes.changed() => {}
            () = &mut controller => bail!("the watches ended"),
            _ = signals.next() => return Ok(()),
        }
        let compiled = routes.borrow_and_update().clone().context("the watches ended")?;
        states.send_replace(Some(ServingState::without_traffic(&compiled)));
        if compiled.snapshot.is_some() {
            metrics.note_load(&compiled, true);
            break Server::start(&compiled, metrics.meters.clone(), journal)?;
        }
        // Staying unready stalls a rollout, and the old pods go on serving.
        journal.update(compiled.diagnoses());
    };
    // Load balancers can be served while Ingresses still wait for a usable ConfigMap.
    let mut readiness = routes.clone();
    let become_ready = async {
        let ready = readiness.wait_for(|routes| routes.as_ref().is_some_and(|it| it.is_ready()));
        health.set(ready.await.is_ok());
        std::future::pending().await
    };

    let watchers = Watchers { states, observations, metrics: Some(metrics) };
    let grace = |stop, seconds: u32| {
        sleep(Duration::from_secs(if stop == Stop::Terminate { seconds.into() } else { 0 }))
    };
    let stop = tokio::select! {
        () = server.follow(routes, watchers) => bail!("the routes ended"),
        () = &mut controller => bail!("the watches ended"),
        stop = async {
            let stop = tokio::select! {
                stop = signals.next() => stop,
                never = become_ready => never,
            };
            health.set(false);
            grace(stop, arguments.shutdown_grace_period).await;
            stop
        } => stop,
    };
    resign.notify_one();
    tokio::join!(controller, server.drain(&mut signals));
    grace(stop, arguments.post_shutdown_grace_period).await;
    Ok(())
}
