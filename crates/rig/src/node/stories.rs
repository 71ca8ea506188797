//! The five stories, from their own manifests.

use anyhow::{Result, ensure};

use super::fixtures::*;
use crate::shell::{equals, sh, shows};

const STORIES: &str = "crates/narthex/tests/stories";

pub(super) fn all() -> Result<()> {
    helm(NODE_PORTS)?;
    protocol_mismatch()?;
    hidden_pod()?;
    nothing_happens()?;
    groups_and_nlb()?;
    uninstall()?;
    empty_status()
}

fn protocol_mismatch() -> Result<()> {
    deploy("shop", 3, "80")?;
    sh!("kubectl apply -f {STORIES}/1-*")?;
    warning("shop", "SecretNotFound", "shop-tls")?;
    sh!("cd $TMPDIR; openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=shop -addext subjectAltName=DNS:shop.example.com -keyout key -out crt
        kubectl create secret tls shop-tls --cert=crt --key=key")?;
    let get = format!(
        "ip netns exec clients curl -sS --cacert $TMPDIR/crt --connect-to ::{NODE}:30443 https://shop.example.com/"
    );
    shows(&get, "502")?;
    warning("shop", "BackendProtocolMismatch", "backend-protocol: HTTP")?;
    sh!("kubectl annotate ingress shop nginx.ingress.kubernetes.io/backend-protocol-")?;
    shows(&get, "pod=shop-").map(drop)
}

fn hidden_pod() -> Result<()> {
    deploy("by-pod", 2, "80")?;
    deploy("by-node", 2, "80")?;
    sh!("kubectl apply -f {STORIES}/2-*")?;
    let statuses = |app| {
        let address = address(&format!("ingress/{app}"))?;
        anyhow::Ok(format!(
            "for _ in $(seq 30); do {CURL} -o /dev/null -w '%{{http_code}}\\n' {address}; done | sort -u | xargs"
        ))
    };
    let sicken = |app, index| {
        sh!(
            "pod=$(kubectl get pods -l app={app} -o jsonpath={{.items[{index}].status.podIP}}); curl -sS -o /dev/null $pod/sicken; echo $pod"
        )
    };
    let by_pod = statuses("by-pod")?;
    let by_node = statuses("by-node")?;
    equals(&by_pod, "200")?;
    equals(&by_node, "200")?;

    let sick = sicken("by-pod", 0)?;
    let hidden = sicken("by-node", 0)?;
    warning("by-pod", "TargetUnhealthy", &sick)?;
    equals(&by_pod, "200")?;
    warning("by-node", "UnhealthyPodBehindNodePort", &hidden)?;
    // narthex keeps its connections to the node, and kube-proxy chooses a pod for each anew.
    let burst = format!(
        "{CURL} -Z --parallel-immediate -o /dev/null -w '%{{http_code}}\\n' {}/[1-40]",
        address("ingress/by-node")?
    );
    shows(&burst, "403")?;
    sicken("by-node", 1)?;
    warning("by-node", "TargetUnhealthy", NODE).map(drop)
}

fn nothing_happens() -> Result<()> {
    deploy("hello", 1, "8080")?;
    sh!(
        "(narthex check -o json -f {STORIES}/3-* || true) | jq -r '.findings[].replacement // empty' | kubectl apply -f -"
    )?;
    warning("hello", "ServiceNotFound", "shop/hello")?;
    sh!("kubectl expose deployment hello --port=80")?;
    shows(&format!("{CURL} {NODE_PORT}"), "502")?;
    warning("hello", "BackendRefusedConnection", "targetPort")?;
    sh!(
        r#"kubectl patch service hello -p '{{"spec": {{"ports": [{{"port": 80, "targetPort": 8080}}]}}}}'"#
    )?;
    shows(&format!("{CURL} {NODE_PORT}"), "pod=hello-").map(drop)
}

fn groups_and_nlb() -> Result<()> {
    ["blue", "green", "red"].iter().try_for_each(|app| deploy(app, 1, "8080 --only-root"))?;
    deploy("echo", 1, "8080")?;
    sh!("kubectl apply -f {STORIES}/4-*")?;
    let alone = address("ingress/first")?;
    let shared = address("ingress/second")?;
    ensure!(alone != shared, "two groups have one address");
    shows(&format!("{CURL} {}", address("service/echo-nlb")?), "pod=echo-")?;
    shows(&format!("{CURL} {alone}/blue"), "pod=blue-")?;
    warning("first", "BackendPathNotFound", "transforms.blue")?;

    sh!("kubectl annotate ingress first alb.ingress.kubernetes.io/group.name=site")?;
    equals(&status("ingress/first"), &shared)?;
    ["green", "echo"].iter().try_for_each(|app| {
        shows(&format!("{CURL} {shared}/{app}"), &format!("pod={app}-")).map(drop)
    })
}

fn empty_status() -> Result<()> {
    sh!("kubectl create namespace edge
        kubectl create clusterrolebinding edge --clusterrole=cluster-admin --serviceaccount=edge:default
        kubectl label clusterrolebinding edge app.kubernetes.io/name=narthex")?;
    let start = |edit: &str| {
        let manifest = format!(
            "sed -e 's|image: narthex|image: '$REGISTRY'/narthex:{VERSION}|' -e '{edit}' {STORIES}/5-*"
        );
        shows(
            &format!(
                "kubectl -n edge delete pod controller --ignore-not-found; {manifest} | kubectl apply -f -"
            ),
            "created",
        )
    };
    start("")?;
    warning("hello", "NoAddressToPublish", "--publish-status-address")?;
    start("s/--publish-service=.*/--publish-status-address=192.0.2.1/")?;
    equals(&status("ingress/hello"), "192.0.2.1")
}
