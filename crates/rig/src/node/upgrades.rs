//! Rollouts, scaling and a large upload, none of which may fail a request.

use anyhow::{Result, ensure};

use super::fixtures::{self, *};
use super::metrics_api;
use crate::shell::sh;

pub(super) fn under_load() -> Result<()> {
    let scaled = "--set controller.autoscaling.enabled=true,controller.autoscaling.maxReplicas=3 \
        --set controller.autoscaling.targetMemoryUtilizationPercentage=null \
        --set controller.autoscaling.behavior.scaleDown.stabilizationWindowSeconds=0";
    metrics_api::start()?;
    helm(&format!("{NODE_PORTS} {scaled}"))?;
    shop()?;
    serves_shop(NODE_PORT)?;

    fixtures::under_load("three restarts of the backend", NODE_PORT, || {
        (0..3).try_for_each(|_| {
            sh!("kubectl rollout restart deployment/web; kubectl rollout status deployment/web --timeout=2m")?;
            settle("shop", 2)
        })
    })?;
    fixtures::under_load("scaling to three replicas", NODE_PORT, || {
        metrics_api::report(400);
        settle("narthex", 3)
    })?;
    fixtures::under_load("a helm upgrade", NODE_PORT, || {
        helm(&format!("{NODE_PORTS} {scaled} --set controller.metrics.enabled=true"))?;
        sh!("kubectl -n narthex rollout status deployment/narthex --timeout=2m")?;
        settle("narthex", 3)
    })?;
    fixtures::under_load("scaling to one replica", NODE_PORT, || {
        metrics_api::report(1);
        settle("narthex", 1)
    })?;
    uninstall()
}

pub(super) fn upload() -> Result<()> {
    helm(&format!(
        "{NODE_PORTS} --set controller.resources.limits.memory=256Mi,controller.config.proxy-body-size=0"
    ))?;
    shop()?;
    serves_shop(NODE_PORT)?;
    let answer = sh!(
        "truncate -s 5G $TMPDIR/upload; {CURL} --max-time 600 -H 'Host: shop.test' -T $TMPDIR/upload {NODE_PORT}"
    )?;
    ensure!(answer.contains(&format!("bytes={} ", 5u64 << 30)), "{answer}");
    ensure!(
        sh!("kubectl -n narthex get pods -o jsonpath={{..restartCount}}")? == "0",
        "narthex was restarted"
    );
    uninstall()
}
