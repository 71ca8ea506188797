//! ALBs and an NLB that narthex serves itself.

use anyhow::{Result, ensure};
use serde_json::json;

use super::fixtures::*;
use crate::shell::{equals, fails, sh, shows};

pub(super) fn two_groups_and_an_nlb() -> Result<()> {
    let flags = format!("{NODE_PORTS} --set controller.replicaCount=2");
    helm(&flags)?;
    for (group, clients) in [("open", "0.0.0.0/0".to_owned()), ("walled", format!("{CLIENT}/32"))] {
        deploy(group, 1, "8080")?;
        let annotations = [
            "scheme=internet-facing",
            "target-type=ip",
            &format!("group.name={group}"),
            &format!("inbound-cidrs={clients}"),
        ]
        .map(|pair| format!("--annotation alb.ingress.kubernetes.io/{pair}"));
        sh!(
            "kubectl expose deployment {group} --port=80 --target-port=8080
            kubectl create ingress {group} --class=alb --rule='/*={group}:80' {}",
            annotations.join(" ")
        )?;
    }
    apply(&json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "nlb", "annotations": {
            "service.beta.kubernetes.io/aws-load-balancer-scheme": "internet-facing",
            "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip",
        }},
        "spec": {"type": "LoadBalancer", "loadBalancerClass": "service.k8s.aws/nlb", "selector": {"app": "open"}, "ports": [{"port": 80, "targetPort": 8080}]},
    }))?;
    let open = address("ingress/open")?;
    let walled = address("ingress/walled")?;
    let nlb = address("service/nlb")?;

    let replicas = sh!(
        "kubectl -n narthex get pods -o jsonpath={{..status.podIP}} | xargs -n1 | sort | xargs"
    )?;
    for (address, app) in [(&open, "open"), (&walled, "walled"), (&nlb, "open")] {
        let peers = format!(
            "for _ in $(seq 30); do {CURL} {address} | grep pod={app}- | grep -oP 'peer=\\K\\S+'; done | sort -u | xargs"
        );
        equals(&peers, &replicas)?;
    }
    shows(&format!("{CURL} --interface {OTHER_CLIENT} {open}"), &format!("client={OTHER_CLIENT}"))?;
    for _ in 0..10 {
        ensure!(
            sh!("{CURL} --interface {OTHER_CLIENT} {walled}").is_err(),
            "a client outside inbound-cidrs got in"
        );
    }

    // A new pod's gate opens only by narthex's health check.
    sh!("kubectl label namespace shop elbv2.k8s.aws/pod-readiness-gate-inject=enabled
        kubectl rollout restart deployment/walled; kubectl rollout status deployment/walled --timeout=2m")?;
    shows("kubectl get pods -l app=walled -o jsonpath={..readinessGates}", "target-health")?;

    under_load("a helm upgrade behind an ALB's Service", &format!("{open}:80"), || {
        helm(&format!("{flags} --set controller.podLabels.release=second"))?;
        settle("narthex", 2)
    })?;
    equals(&status("ingress/open"), &open)?;
    uninstall()?;
    fails(&format!("{CURL} {open}"), "curl")?;
    shows("kubectl get crds -o name", "ingressclassparams.elbv2.k8s.aws").map(drop)
}
