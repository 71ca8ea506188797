//! `narthex status`, through a real kubelet's port forwarding.

use anyhow::{Result, ensure};

use super::fixtures::*;
use crate::shell::{equals, fails, sh, shows};

/// Has no right but those that the manual names.
const ON_CALL: &str = "kubectl -n narthex create serviceaccount on-call
    kubectl -n narthex create role on-call --verb=list --resource=pods
    kubectl -n narthex create rolebinding on-call --role=on-call --serviceaccount=narthex:on-call
    kubectl config view --minify --flatten >$TMPDIR/on-call
    token=$(kubectl -n narthex create token on-call)
    export KUBECONFIG=$TMPDIR/on-call
    kubectl config set-credentials on-call --token=$token
    kubectl config set-context --current --user=on-call --namespace=narthex";
const FORWARDING: &str =
    "kubectl -n narthex create role forward --verb=create,get --resource=pods/portforward
    kubectl -n narthex create rolebinding forward --role=forward --serviceaccount=narthex:on-call";
const STATUS: &str = "KUBECONFIG=$TMPDIR/on-call kubectl narthex status";

pub(super) fn of_three_replicas() -> Result<()> {
    helm(&format!("{NODE_PORTS} --set controller.replicaCount=3"))?;
    shop()?;
    sh!("kubectl expose deployment web --name=wrong --port=80 --target-port=9")?;
    shows("kubectl create ingress wrong --class=nginx --rule='wrong.test/*=wrong:80'", "created")?;
    sh!("{ON_CALL}")?;
    fails(STATUS, "you may not get and create pods/portforward")?;
    sh!("{FORWARDING}")?;
    shows(STATUS, "3 of 3 answer")?;

    let replica = |index: usize, field: &str| {
        sh!("kubectl -n narthex get pods -o jsonpath={{.items[{index}].{field}}}")
    };
    let ask = |index: usize, id: &str| {
        let address = replica(index, "status.podIP")?;
        anyhow::Ok(format!("curl -sS -H 'Host: wrong.test' -H 'X-Request-ID: {id}' {address}/cart"))
    };
    let name = replica(1, "metadata.name")?;
    shows(&ask(1, "needle")?, "502")?;
    shows(&format!("{STATUS} needle"), &format!("request needle, replica {name}"))?;
    let all =
        shows(STATUS, &format!("BackendRefusedConnection on Ingress shop/wrong, seen by {name}"))?;
    ensure!(all.contains("(web-") && all.contains("it refuses connections"), "{all}");

    let asks = [ask(0, "followed-0")?, ask(1, "followed-1")?, ask(2, "followed-2")?].join("; ");
    sh!("KUBECONFIG=$TMPDIR/on-call narthex status --follow -o json >$TMPDIR/failures 2>$TMPDIR/news &
        trap \"kill $!\" EXIT
        timeout 30 bash -c 'until grep -q following $TMPDIR/news; do sleep 0.2; done'
        {asks}
        timeout 30 bash -c 'until [ $(wc -l <$TMPDIR/failures) = 3 ]; do sleep 0.2; done'")?;
    equals("jq -r .replica $TMPDIR/failures | sort -u | wc -l", "3")?;

    sh!("KUBECONFIG=$TMPDIR/on-call narthex status --open --port=9000 >/dev/null & trap \"kill $!\" EXIT
        curl -sS --retry 10 --retry-connrefused 127.0.0.1:9000 -o $TMPDIR/page
        grep -q '3 replicas' $TMPDIR/page && grep -q followed-2 $TMPDIR/page")?;

    let container =
        replica(1, "status.containerStatuses[0].containerID")?.replace("containerd://", "");
    sh!("ctr -n k8s.io tasks kill --signal SIGSTOP {container}")?;
    let frozen = fails(STATUS, &format!("{name}  does not answer"));
    sh!("ctr -n k8s.io tasks kill --signal SIGCONT {container}")?;
    frozen?;
    shows(STATUS, "3 of 3 answer")?;
    uninstall()
}
