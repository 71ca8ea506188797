//! The ways to install narthex.

use anyhow::{Result, ensure};

use super::fixtures::*;
use crate::shell::{equals, fails, sh, shows};

pub(super) fn host_ports() -> Result<()> {
    helm(&format!("{NO_BALANCER} --set controller.hostPort.enabled=true"))?;
    shop()?;
    equals(&status("ingress/web"), NODE)?;
    let answer = serves_shop(NODE)?;
    ensure!(answer.contains(&format!("client={CLIENT}")), "the client's address is lost: {answer}");
    serves_shop(&format!("https://{NODE}"))?;
    denies_a_duplicate()?;
    fails("kubectl -n narthex exec deployment/narthex -- /bin/sh", "no such file")?;
    shows(
        "kubectl -n narthex exec deployment/narthex -- /narthex check --probe",
        "1 will behave the same",
    )?;
    sh!("kubectl -n narthex port-forward deployment/narthex 10246 >/dev/null & trap \"kill $!\" EXIT
        curl -sS --retry 10 --retry-connrefused localhost:10246/api/status | grep shop.test")?;
    uninstall()
}

pub(super) fn plain() -> Result<()> {
    sh!(
        "kubectl apply -f $ARTIFACTS/install.yaml; kubectl -n narthex rollout status deployment/narthex --timeout=2m"
    )?;
    shop()?;
    serves_shop(&address("ingress/web")?)?;
    denies_a_duplicate()?;
    sh!("kubectl -n narthex delete deployment narthex --cascade=foreground; kubectl delete -f $ARTIFACTS/install.yaml --ignore-not-found").map(drop)
}

/// Low ports in the host's network, with the rights for one namespace only.
pub(super) fn host_network() -> Result<()> {
    shop()?;
    helm(&format!(
        "{NO_BALANCER} --set controller.kind=DaemonSet,controller.hostNetwork=true,controller.shutdownGracePeriodSeconds=0 \
        --set controller.scope.enabled=true,controller.scope.namespace=shop,tcp.99=shop/web:80"
    ))?;
    serves_shop(&address("ingress/web")?)?;
    serves_shop(&format!("{NODE}:99"))?;
    uninstall()
}
