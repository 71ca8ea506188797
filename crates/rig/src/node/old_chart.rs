//! A release of ingress-nginx. Its image is not at hand, so narthex's plays the old controller too.

use anyhow::{Context, Result};

use super::fixtures::*;
use crate::shell::sh;

pub(super) const AT_OLD: &str = "kubectl -n ingress-nginx";
pub(super) const OLD: &str = "deployment/ingress-nginx-controller";

/// Installs the chart at `$OLD_CHART`, or else the stand-in, and does the work of its Jobs.
pub(super) fn install(flags: &str) -> Result<()> {
    sh!(r#"name=ingress-nginx-controller-admission.ingress-nginx.svc
        openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=old -addext subjectAltName=DNS:$name -keyout $TMPDIR/key -out $TMPDIR/cert
        kubectl create namespace ingress-nginx
        {AT_OLD} create secret generic ingress-nginx-admission --from-file=$TMPDIR/key,$TMPDIR/cert
        helm install ingress-nginx ${{OLD_CHART:-crates/rig/old-chart}} -n ingress-nginx --no-hooks {flags} \
            --set controller.image.repository=$REGISTRY/narthex,controller.image.tag={VERSION},controller.image.digest=
        for webhook in $(kubectl get validatingwebhookconfigurations -o name); do
            kubectl patch $webhook --type=json \
                -p '[{{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "'$(base64 -w0 $TMPDIR/cert)'"}}]'
        done
        {AT_OLD} rollout status {OLD} --timeout=2m"#)
    .map(drop)
}

/// The first commands of one section of the manual, with the packaged chart.
pub(super) fn manual(heading: &str) -> Result<String> {
    let page = std::fs::read_to_string("docs/migration.md")?;
    let section = page.split("\n## ").find(|section| section.starts_with(heading));
    let block = section.and_then(|text| text.split_once("```sh\n")?.1.split_once("```"));
    let (commands, _) = block.context("the manual has no such commands")?;
    Ok(commands.replace("deploy/chart", "$CHART"))
}
