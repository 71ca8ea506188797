//! Upgrading a release of ingress-nginx where it stands, and rolling that back.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::fixtures::*;
use super::old_chart::{self, AT_OLD, OLD};
use crate::shell::{equals, fails, sh, shows};

const VALUES: &str = "crates/narthex/tests/values";
/// Neither a load balancer nor external-dns would notice a move that leaves this as it was.
const STATE: &str = "kubectl -n ingress-nginx get services -l app.kubernetes.io/component!=peers -o json | jq -c '.items[] | [.metadata.uid, .spec, .status]'
    kubectl get ingress web -o jsonpath='{.metadata.resourceVersion} {.status}'";

/// One of the values files.
struct Sample {
    name: &'static str,
    class: &'static str,
    /// With the default backend's.
    pods: usize,
    has_webhook: bool,
}

pub(super) fn cloud() -> Result<()> {
    there_and_back(&Sample { name: "cloud", class: "nginx", pods: 2, has_webhook: true })
}

pub(super) fn company() -> Result<()> {
    there_and_back(&Sample { name: "company", class: "public", pods: 4, has_webhook: false })
}

pub(super) fn home_lab() -> Result<()> {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }))?;
    there_and_back(&Sample { name: "home-lab", class: "external", pods: 1, has_webhook: true })
}

fn there_and_back(sample: &Sample) -> Result<()> {
    let Sample { name, class, .. } = sample;
    // The old pod spec has no pause in which kube-proxy could hear that a pod is stopping.
    let values = format!(
        "-f {VALUES}/{name}.yaml --set controller.extraArgs.shutdown-grace-period=5 \
         --set defaultBackend.image.repository=error-pages,defaultBackend.image.tag={VERSION}"
    );
    old_chart::install(&values)?;
    deploy("web", 2, "8080")?;
    sh!("kubectl expose deployment web --port=80 --target-port=8080")?;
    let ingress = |name: &str, host: &str| {
        format!("kubectl create ingress {name} --class={class} --rule='{host}/*=web:80'")
    };
    shows(&ingress("web", "shop.test"), "created")?;
    let address = address("ingress/web")?;
    serves_shop(&address)?;
    let before = sh!("{STATE}")?;

    let upgrade = || {
        let labels = sh!(
            r#"{AT_OLD} get {OLD} -o json | jq -r '.spec.template.metadata.labels | to_entries | map("\(.key)=\(.value)") | join(",")'"#
        )?;
        sh!("{}", manual_upgrade(&values)?)?;
        settle("ingress-nginx", sample.pods)?;
        shows(&format!("crates/rig/old-chart/stop-pod ingress-nginx {labels}"), "cannot get")?;
        anyhow::Ok(())
    };
    let roll_back = || {
        sh!("helm rollback ingress-nginx 1 -n ingress-nginx --wait")?;
        settle("ingress-nginx", sample.pods)
    };
    let is_unchanged_under = |chart: &str| {
        let charts = format!(
            r"{AT_OLD} get pods -o jsonpath='{{..labels.helm\.sh/chart}}' | xargs -n1 | sed 's/-[0-9].*//' | sort -u"
        );
        equals(&charts, chart)?;
        let after = sh!("{STATE}")?;
        ensure!(after == before, "this was\n{before}\nand now is\n{after}");
        if sample.has_webhook {
            let twin = ingress("twin", "shop.test");
            fails(&format!("{twin} --dry-run=server"), "denied the request")?;
        }
        Ok(())
    };
    under_load(
        "a stopped upgrade, an upgrade, a rollback and an upgrade",
        &format!("{address}:80"),
        || {
            let other_class = "--set controller.ingressClassResource.name=other";
            let stopped = sh!("{}", manual_upgrade(&format!("{values} {other_class}"))?);
            let error = stopped.err().context("the gate let an Ingress be lost")?.to_string();
            ensure!(error.contains("shop/web"), "{error}");
            sh!("{AT_OLD} delete job ingress-nginx-check --cascade=foreground")?;
            is_unchanged_under("ingress-nginx")?;
            upgrade()?;
            is_unchanged_under("narthex")?;
            roll_back()?;
            is_unchanged_under("ingress-nginx")?;
            upgrade()?;
            is_unchanged_under("narthex")
        },
    )?;
    sh!("{}", ingress("later", "later.test"))?;
    equals(&status("ingress/later"), &address)
}

/// The manual's command, with these flags in place of its values.
fn manual_upgrade(values: &str) -> Result<String> {
    Ok(old_chart::manual("Upgrade")?.replace("-f values.yaml", values))
}
