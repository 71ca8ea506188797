//! cert-manager's own controllers and solver get a certificate from Pebble, by HTTP-01.

use anyhow::Result;
use serde_json::json;

use super::fixtures::*;
use crate::shell::{equals, sh, shows};

/// Both cert-manager and Pebble find narthex under this name, in the cluster's DNS.
const HOST: &str = "narthex.narthex.svc.cluster.local";

pub(super) fn issues() -> Result<()> {
    helm(NODE_PORTS)?;
    shop()?;
    let started = sh!(
        "cd $TMPDIR
        kubectl create -f $CERT_MANAGER_CRDS >&2
        kubectl wait --for=condition=Established crd --all >&2
        openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=pebble -addext subjectAltName=IP:127.0.0.1 -keyout pebble.key -out pebble.crt
        echo '{}' >pebble.json
        PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 PEBBLE_AUTHZREUSE=0 pebble -config pebble.json &>pebble.log &
        echo -n \"$! \"
        controller -solver-image acmesolver:{VERSION} &>cert-manager.log &
        echo $!",
        json!({"pebble": {
            "listenAddress": "127.0.0.1:14000",
            "managementListenAddress": "127.0.0.1:15000",
            "certificate": "pebble.crt",
            "privateKey": "pebble.key",
            "httpPort": 80,
            "tlsPort": 443,
        }})
    )?;
    let outcome = issue_and_renew();
    if outcome.is_err() {
        println!("{}", sh!("tail -n 20 $TMPDIR/pebble.log $TMPDIR/cert-manager.log")?);
    }
    sh!("kill {started}")?;
    outcome?;
    uninstall()
}

fn issue_and_renew() -> Result<()> {
    apply(&json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Issuer",
        "metadata": {"name": "pebble"},
        "spec": {"acme": {
            "server": "https://127.0.0.1:14000/dir",
            "caBundle": sh!("base64 -w0 $TMPDIR/pebble.crt")?,
            "privateKeySecretRef": {"name": "account"},
            "solvers": [{"http01": {"ingress": {"ingressClassName": "nginx"}}}],
        }},
    }))?;
    // The challenge has to get past a redirect to HTTPS, and a list that neither of the two is on.
    sh!("kubectl create ingress guarded --class=nginx --rule='{HOST}/*=web:80,tls=issued' \
        --annotation cert-manager.io/issuer=pebble \
        --annotation nginx.ingress.kubernetes.io/allowlist-source-range={CLIENT}/32")?;
    shows(
        "curl -sS --cacert $TMPDIR/pebble.crt https://127.0.0.1:15000/roots/0 | tee $TMPDIR/root.crt",
        "BEGIN",
    )?;
    let first = served_serial()?;

    sh!("kubectl delete secret issued")?;
    equals("kubectl get certificate issued -o jsonpath={.status.revision}", "2")?;
    let second = served_serial()?;
    anyhow::ensure!(first != second, "the certificate {first} was not replaced");
    equals("kubectl get ingresses,pods -l acme.cert-manager.io/http01-solver -o name", "")
}

/// Waits until the Secret's certificate is served, with a chain that leads to Pebble's root.
fn served_serial() -> Result<String> {
    let of_secret = "kubectl get secret issued -o 'jsonpath={.data.tls\\.crt}' | base64 -d | openssl x509 -noout -serial";
    let serial = shows(of_secret, "serial=")?;
    let served = format!(
        "openssl s_client -connect {HOST}:443 -CAfile $TMPDIR/root.crt -verify_return_error -verify_hostname {HOST} \
         </dev/null | openssl x509 -noout -serial"
    );
    equals(&served, &serial)?;
    Ok(serial)
}
