//! What surrounds narthex: applications, clients outside the cluster, and a cloud.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{equals, sh, shows, until};

pub(super) const NODE: &str = "10.250.0.1";
pub(super) const CLIENT: &str = "10.251.0.2";
pub(super) const OTHER_CLIENT: &str = "10.251.0.3";
pub(super) const CURL: &str = "ip netns exec clients curl -sSk --max-time 5";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Where [`NODE_PORTS`] puts HTTP.
pub(super) const NODE_PORT: &str = "10.250.0.1:30080";
pub(super) const NODE_PORTS: &str = "--set alb.enabled=true,controller.service.type=NodePort \
    --set controller.service.nodePorts.http=30080,controller.service.nodePorts.https=30443";
pub(super) const NO_BALANCER: &str = "--set controller.service.type=ClusterIP";

/// Gives clients a network of their own, as kube-proxy treats the node's own traffic differently.
pub(super) fn connect_clients() -> Result<()> {
    sh!("ip netns add clients
        ip link add outside type veth peer name eth0 netns clients
        ip address add 10.251.0.1/24 dev outside
        ip link set outside up
        for address in {CLIENT} {OTHER_CLIENT}; do ip -n clients address add $address/24 dev eth0; done
        ip -n clients link set eth0 up
        ip -n clients route add default via 10.251.0.1")
    .map(drop)
}

pub(super) fn helm(flags: &str) -> Result<()> {
    sh!("helm upgrade --install narthex $CHART -n narthex --create-namespace --wait --timeout 3m {flags}").map(drop)
}

/// Removes the release. It also shows that the chart's roles were enough, and that nothing is left.
pub(super) fn uninstall() -> Result<()> {
    let log = sh!("kubectl -n narthex logs -l app.kubernetes.io/name=narthex --tail=-1")?;
    let complaint = log.lines().find(|line| line.contains("ERROR") || line.contains("forbidden"));
    ensure!(complaint.is_none(), "{complaint:?}");
    sh!("helm uninstall narthex -n narthex --wait")?;
    equals(
        "kubectl -n narthex get pods,services,secrets,validatingwebhookconfigurations,mutatingwebhookconfigurations -o name",
        "",
    )?;
    equals("kubectl get ingresses,services -o jsonpath={..finalizers}", "")
}

pub(super) fn apply(object: &Value) -> Result<()> {
    sh!("kubectl apply -f - <<'END'\n{object}\nEND").map(drop)
}

/// Starts pods with the label `app`, and no readiness probe. `arguments` are those of `rig pod`.
pub(super) fn deploy(app: &str, replicas: u8, arguments: &str) -> Result<()> {
    sh!("kubectl create deployment {app} --image=rig:{VERSION} --replicas={replicas} -- /rig pod {arguments}
        kubectl rollout status deployment/{app} --timeout=2m")
    .map(drop)
}

/// Creates the Deployment, Service and Ingress `web`, for `shop.test`.
pub(super) fn shop() -> Result<()> {
    deploy("web", 2, "8080")?;
    sh!("kubectl expose deployment web --port=80 --target-port=8080")?;
    shows("kubectl create ingress web --class=nginx --rule='shop.test/*=web:80'", "created")
        .map(drop)
}

pub(super) fn serves_shop(address: &str) -> Result<String> {
    shows(&format!("{CURL} -H 'Host: shop.test' {address}"), "pod=web-")
}

pub(super) fn denies_a_duplicate() -> Result<()> {
    crate::shell::fails(
        "kubectl create ingress twin --class=nginx --rule='shop.test/*=web:80' --dry-run=server",
        "denied the request",
    )
}

pub(super) fn warning(ingress: &str, reason: &str, text: &str) -> Result<String> {
    shows(
        &format!(
            "kubectl get events --field-selector involvedObject.name={ingress},reason={reason} -o jsonpath={{..message}}"
        ),
        text,
    )
}

pub(super) fn status(object: &str) -> String {
    format!("kubectl get {object} -o jsonpath={{.status.loadBalancer..ip}}")
}

/// Waits for an object's address, and meanwhile does a cloud's work.
pub(super) fn address(object: &str) -> Result<String> {
    until(
        &format!("{object} has an address"),
        || balance().and_then(|()| sh!("{}", status(object))),
        |address| !address.is_empty(),
    )
}

/// Gives each LoadBalancer an address, which kube-proxy then serves.
pub(super) fn balance() -> Result<()> {
    let services: Value = serde_json::from_str(&sh!("kubectl get services -A -o json")?)?;
    for service in services["items"].as_array().into_iter().flatten() {
        let Value::Object(spec) = &service["spec"] else { continue };
        if spec["type"] == "LoadBalancer"
            && !spec.contains_key("loadBalancerClass")
            && service["status"]["loadBalancer"]["ingress"].is_null()
        {
            let address =
                spec["clusterIP"].as_str().context("no ClusterIP")?.replace("10.96.", "10.252.");
            let change = json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}});
            let [namespace, name] = ["namespace", "name"].map(|key| &service["metadata"][key]);
            sh!(
                "kubectl -n {namespace} patch service {name} --subresource=status --type=merge -p '{change}'"
            )?;
        }
    }
    Ok(())
}

/// Does something while clients send requests, and fails if any of those does.
pub(super) fn under_load(
    what: &str,
    address: &str,
    action: impl FnOnce() -> Result<()>,
) -> Result<()> {
    under_load_with(&[], what, address, action)
}

/// The same, with flags for `rig load`.
pub(super) fn under_load_with(
    flags: &[&str],
    what: &str,
    address: &str,
    action: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut load = Command::new("ip");
    load.args(["netns", "exec", "clients", "rig", "load", address, "shop.test"]).args(flags);
    let load = load.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let outcome = action();
    let output = load.wait_with_output()?;
    println!("  {what}: {}", String::from_utf8_lossy(&output.stdout).trim());
    outcome.with_context(|| what.to_owned())?;
    ensure!(output.status.success(), "requests failed during {what}");
    Ok(())
}

/// Waits until just so many pods are left, also of those that are stopping.
pub(super) fn settle(namespace: &str, pods: usize) -> Result<()> {
    let states =
        format!("kubectl -n {namespace} get pods -o jsonpath={{..containerStatuses..ready}}");
    equals(&states, &vec!["true"; pods].join(" "))
}
