//! Moving from ingress-nginx. Its image is not at hand, so narthex's plays the old controller too.

use anyhow::{Context, Result, ensure};

use super::fixtures::*;
use crate::shell::{equals, fails, sh, shows};

const AT_OLD: &str = "kubectl -n ingress-nginx";
const OLD: &str = "deployment/ingress-nginx-controller";
const CHARTS: &str = "export CHART=deploy/chart OLD_CHART=crates/rig/old-chart";

/// Gives the address that the shop is served at.
fn install_old() -> Result<String> {
    sh!("{CHARTS}; name=ingress-nginx-controller-admission.ingress-nginx.svc
        openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=old -addext subjectAltName=DNS:$name -keyout $TMPDIR/key -out $TMPDIR/crt
        helm install ingress-nginx $OLD_CHART -n ingress-nginx --create-namespace --set image=narthex:{VERSION} --set-file key=$TMPDIR/key,cert=$TMPDIR/crt
        {AT_OLD} rollout status {OLD} --timeout=2m")?;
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

pub(super) fn takeover() -> Result<()> {
    let address = install_old()?;
    let version = || sh!("kubectl get ingress web -o jsonpath={{.metadata.resourceVersion}}");
    let is_served_by = |name: &str| {
        let pod = sh!(
            "{AT_OLD} get pods -l app.kubernetes.io/name={name} --sort-by=.metadata.creationTimestamp -o jsonpath={{.items[-1].status.podIP}}"
        )?;
        shows(&format!("{CURL} -H 'Host: shop.test' {address}"), &format!("peer={pod} ")).map(drop)
    };
    let before = version()?;

    sh!("kubectl create ingress walled --class=nginx --rule='walled.test/*=web:80' \
        --annotation nginx.ingress.kubernetes.io/auth-type=basic --annotation nginx.ingress.kubernetes.io/auth-secret=absent")?;
    ensure!(
        manual("Run beside the old controller").is_err(),
        "the check let an Ingress that refuses pass"
    );
    shows(&format!("{AT_OLD} logs job/narthex-check"), "shop/walled")?;
    equals(&format!("{AT_OLD} get deployment narthex --ignore-not-found"), "")?;
    sh!("kubectl delete ingress walled; {AT_OLD} delete job narthex-check --cascade=foreground")?;

    // This restarts the old controller, whose pod spec has no pause for kube-proxy.
    manual("Prepare the old release")?;
    settle("ingress-nginx", 1)?;
    under_load("the takeover, the rollback and the removal", &address, || {
        manual("Run beside the old controller")?;
        shows(
            &format!(
                "curl -sS -H 'Host: shop.test' $({AT_OLD} get service narthex -o jsonpath={{.spec.clusterIP}})"
            ),
            "pod=web-",
        )?;
        equals(
            &format!("{AT_OLD} get leases -o name"),
            "lease.coordination.k8s.io/ingress-nginx-leader",
        )?;
        for (step, server) in [
            ("Take over", "narthex"),
            ("Roll back", "ingress-nginx"),
            ("Take over", "narthex"),
            ("Remove the old release", "narthex"),
            ("Adopt what is left", "narthex"),
        ] {
            manual(step)?;
            is_served_by(server)?;
        }
        settle("ingress-nginx", 1)
    })?;
    ensure!(version()? == before, "the Ingress was written to");
    sh!("kubectl create ingress later --class=nginx --rule='later.test/*=web:80'")?;
    equals(&status("ingress/later"), address.trim_end_matches(":80"))?;
    denies_a_duplicate()
}

/// Runs the commands of one section of the manual.
fn manual(heading: &str) -> Result<()> {
    let page = std::fs::read_to_string("docs/migration.md")?;
    let section = page.split("\n### ").find(|section| section.starts_with(heading));
    let commands = section
        .and_then(|text| text.split_once("```sh\n")?.1.split_once("```"))
        .context("no such section")?
        .0;
    sh!("{CHARTS}\n{commands}").map(drop)
}
