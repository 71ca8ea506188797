//! The ways in which people adopt narthex, with real pods, a real kubelet and a real kube-proxy.

mod balancers;
mod cert_manager;
mod fixtures;
mod gateways;
mod install;
mod metrics_api;
mod moving;
mod old_chart;
mod status;
mod stories;
mod swap;
mod upgrades;

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::shell::sh;

type Scenario = fn() -> Result<()>;

const SCENARIOS: [(&str, Scenario); 16] = [
    ("install-host-ports", install::host_ports),
    ("install-plain", install::plain),
    ("install-host-network", install::host_network),
    ("stories", stories::all),
    ("status", status::of_three_replicas),
    ("rollouts", upgrades::under_load),
    ("upload", upgrades::upload),
    ("swap-image", swap::image),
    ("swap-shadow", swap::shadow),
    ("upgrade-cloud", moving::cloud),
    ("upgrade-company", moving::company),
    ("upgrade-home-lab", moving::home_lab),
    ("cert-manager", cert_manager::issues),
    ("balancers", balancers::two_groups_and_an_nlb),
    ("gateway-own-address", gateways::own_address),
    ("gateway-move", gateways::move_and_back),
];

/// Deletes namespaces and all that is outside them, so that no scenario depends on an earlier one.
const CLEAN: &str = "
kubectl delete validatingwebhookconfigurations,mutatingwebhookconfigurations,ingressclasses,crds --all
kubectl delete clusterroles,clusterrolebindings -l 'app.kubernetes.io/name in (narthex, ingress-nginx)'
kubectl delete apiservice v1beta1.metrics.k8s.io --ignore-not-found
# A namespace with a pod in it would wait for half of that pod's grace period.
kubectl delete deployments,daemonsets,jobs -A --all
kubectl delete pods -A --all --now
kubectl delete namespace shop narthex ingress-nginx edge --ignore-not-found
";

pub(crate) fn run(names: &[String]) -> Result<()> {
    ensure!(
        sh!("hostname")? == "kube-node",
        "this deletes what it finds, so it runs only under scripts/node-tests"
    );
    let chosen = Vec::from_iter(
        SCENARIOS
            .iter()
            .filter(|(name, _)| names.is_empty() || names.iter().any(|part| name.contains(part))),
    );
    ensure!(!chosen.is_empty(), "no scenario has such a name");
    fixtures::connect_clients()?;
    let mut failed = Vec::new();
    for (name, scenario) in chosen {
        sh!(
            "{CLEAN} kubectl create namespace shop; kubectl config set-context --current --namespace shop"
        )?;
        let began = Instant::now();
        match scenario() {
            Ok(()) => println!("ok {name}, in {:.0?}", began.elapsed()),
            Err(error) => {
                let logs = "kubectl get pods -A -o wide; kubectl get events -A --field-selector type=Warning | tail; \
                    for space in narthex ingress-nginx; do kubectl -n $space logs -l app.kubernetes.io/name --tail=-1 | grep -v HTTP/ | tail -n 20 || true; done";
                println!("FAILED {name}: {error:#}\n{}", sh!("{logs} || true").unwrap_or_default());
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {failed:?}");
    Ok(())
}
