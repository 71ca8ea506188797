//! `narthex`: serves a cluster's Ingresses.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use narthex_controller::Controller;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::admin::{Metrics, health, status};
use crate::flags::ControllerFlags;
use crate::rule_files::with_rule_files;
use crate::serving::{DiagnosisLog, Server, Signals, Stop, Subscribers};
use crate::state::ServingState;

pub(crate) async fn run(flags: ControllerFlags) -> anyhow::Result<()> {
    let ControllerFlags {
        mut routing, cluster, metrics, status, healthz_port, healthz_host, ..
    } = flags;
    routing.check()?;
    let mut signals = Signals::listen()?;
    let controller = Controller::new(cluster).await?;
    routing.admin_ports = [healthz_port].into_iter().chain(controller.webhook_port()).collect();
    let (states, state) = watch::channel(None);
    status::start(&status, &mut routing, state.clone());
    let metrics = Arc::new(Metrics::new(
        metrics,
        routing.controller_class.clone(),
        controller.metrics(),
        state,
    ));
    let readiness = health::start(
        healthz_host,
        healthz_port,
        routing.health_check_path.clone(),
        metrics.clone(),
    )
    .with_context(|| format!("cannot listen on port {healthz_port} (--healthz-port)"))?;

    let (publish, mut routes) = watch::channel(None);
    let resign = Notify::new();
    let observations = controller.observer();
    let mut controller = pin!(controller.run(with_rule_files(routing), publish, resign.notified()));
    tracing::info!("narthex {} is loading the cluster's objects", env!("CARGO_PKG_VERSION"));
    let mut diagnosis_log = DiagnosisLog::default();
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
            break Server::start(&compiled, metrics.meters.clone(), diagnosis_log)?;
        }
        // Staying unready stalls a rollout, and the old pods go on serving.
        diagnosis_log.update(compiled.diagnoses());
    };
    // Load balancers can be served while Ingresses still wait for a usable ConfigMap.
    let mut latest = routes.clone();
    let become_ready = async {
        let ready = latest.wait_for(|routes| routes.as_ref().is_some_and(|it| it.is_ready()));
        readiness.set(ready.await.is_ok());
        std::future::pending().await
    };

    let subscribers =
        Subscribers { states, observations, metrics: Some(metrics), ..Subscribers::default() };
    let grace = |stop, seconds: u32| {
        sleep(Duration::from_secs(if stop == Stop::Terminate { seconds.into() } else { 0 }))
    };
    let stop = tokio::select! {
        () = server.follow(routes, subscribers) => bail!("the routes ended"),
        () = &mut controller => bail!("the watches ended"),
        stop = async {
            let stop = tokio::select! {
                stop = signals.next() => stop,
                never = become_ready => never,
            };
            readiness.set(false);
            grace(stop, flags.shutdown_grace_period).await;
            stop
        } => stop,
    };
    resign.notify_one();
    tokio::join!(controller, server.drain(&mut signals));
    grace(stop, flags.post_shutdown_grace_period).await;
    Ok(())
}
