//! narthex's image in ingress-nginx's pod, and narthex in its shadow.

use anyhow::{Result, ensure};

use super::fixtures::*;
use super::old_chart::{self, AT_OLD, OLD};
use crate::shell::{equals, fails, sh, shows};

/// Gives the address that the shop is served at.
fn install_old() -> Result<String> {
    old_chart::install("")?;
    shop()?;
    let address = address("ingress/web")?;
    serves_shop(&address)?;
    Ok(format!("{address}:80"))
}

pub(super) fn image() -> Result<()> {
    let address = install_old()?;
    denies_a_duplicate()?;
    sh!("narthex check")?;
    let log = sh!("{AT_OLD} logs {OLD}")?;
    ensure!(!log.contains("ERROR") && !log.contains("forbidden"), "{log}");

    sh!("{AT_OLD} rollout restart {OLD}; {AT_OLD} rollout status {OLD} --timeout=2m")?;
    settle("ingress-nginx", 1)?;
    equals(&format!("{AT_OLD} get events --field-selector reason=FailedPreStopHook -o name"), "")?;
    serves_shop(&address)?;

    under_load("a rollout with an unusable ConfigMap", &address, || {
        sh!(
            r#"{AT_OLD} patch configmap ingress-nginx-controller -p '{{"data": {{"block-cidrs": "nonsense"}}}}'; {AT_OLD} rollout restart {OLD}"#
        )?;
        fails(&format!("{AT_OLD} rollout status {OLD} --timeout=35s"), "timed out")?;
        shows(&format!("{AT_OLD} logs $({AT_OLD} get pods -o name --sort-by=.metadata.creationTimestamp | tail -n 1)"), "block-cidrs").map(drop)
    })
}

pub(super) fn shadow() -> Result<()> {
    install_old()?;
    let version = || sh!("kubectl get ingress web -o jsonpath={{.metadata.resourceVersion}}");
    let before = version()?;
    let install = old_chart::manual("Try it in the shadow")?;

    sh!("kubectl create ingress walled --class=nginx --rule='walled.test/*=web:80' \
        --annotation nginx.ingress.kubernetes.io/auth-type=basic --annotation nginx.ingress.kubernetes.io/auth-secret=absent")?;
    ensure!(sh!("{install}").is_err(), "the check let an Ingress that refuses pass");
    shows(&format!("{AT_OLD} logs job/narthex-check"), "shop/walled")?;
    equals(&format!("{AT_OLD} get deployment narthex --ignore-not-found"), "")?;
    sh!("kubectl delete ingress walled; {AT_OLD} delete job narthex-check --cascade=foreground")?;

    sh!("{install}")?;
    let address = sh!("{AT_OLD} get service narthex -o jsonpath={{.spec.clusterIP}}")?;
    shows(&format!("curl -sS -H 'Host: shop.test' {address}"), "pod=web-")?;
    equals(
        &format!("{AT_OLD} get leases -o name"),
        "lease.coordination.k8s.io/ingress-nginx-leader",
    )?;
    ensure!(version()? == before, "the Ingress was written to");
    Ok(())
}
