//! Gateway API, with the chart's classes and rights.

use std::env::temp_dir;
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fixtures::*;
use crate::client::{HOST, Identity};
use crate::cluster::{gateway, http_route, ingress, install_gateway_api, secure};
use crate::shell::{equals, fails, sh, shows, until};

/// With two replicas, one of them serves without being the leader.
const VALUES: &str =
    "--set gatewayApi.enabled=true,controller.replicaCount=2,controller.service.type=LoadBalancer";
const ITS_SERVICES: &str = "kubectl get services -A -l gateway.networking.k8s.io/gateway-name=edge";
const MOVES: usize = 3;
/// Kubernetes keeps whole seconds, so only an object that is made this much later is the younger.
const TICK: Duration = Duration::from_secs(1);

pub(super) fn own_address() -> Result<()> {
    install()?;
    let edge = edge("narthex");
    apply(&edge)?;
    apply(&route(&edge))?;
    let find_address = || {
        balance()?;
        sh!("kubectl get gateway edge -o jsonpath={{.status.addresses..value}}")
    };
    let address = until("the Gateway has an address", find_address, |it| !it.is_empty())?;
    sh!("kubectl wait gateway edge --for=condition=Programmed --timeout=2m")?;
    equals(
        &format!("{ITS_SERVICES} -o jsonpath='{{..metadata.namespace}} {{..spec.type}}'"),
        "narthex shop LoadBalancer ClusterIP",
    )?;
    equals(&format!("{ITS_SERVICES} -o jsonpath={{..status.loadBalancer..ip}}"), &address)?;

    is_served_by("route", &address)?;
    shows(&get("https", &address), &format!("client={CLIENT}"))?;
    let shared = shared_address()?;
    shows(&get("http", &shared), "404")?;

    under_mixed_load("a helm upgrade behind a Gateway's Service", &address, || {
        helm(&format!("{VALUES} --set controller.podLabels.release=second"))?;
        settle("narthex", 2)
    })?;

    sh!("kubectl delete gateway edge")?;
    equals(&format!("{ITS_SERVICES} -o name"), "")?;
    fails(&get("http", &address), "curl")?;

    // The Service that leads to narthex's pods also goes with the release.
    apply(&edge)?;
    shows(&format!("{ITS_SERVICES} -o jsonpath={{..spec.type}}"), "LoadBalancer")?;
    uninstall()?;
    equals("kubectl get gatewayclasses -o name", "")?;
    shows("kubectl get crds -o name", "routesettings.narthex.io").map(drop)
}

pub(super) fn move_and_back() -> Result<()> {
    let site = install()?;
    let edge = edge("narthex-shared");
    let route = route(&edge);
    shows(&format!("kubectl create -f - <<'END'\n{site}\nEND"), "created")?;
    let address = address(&format!("ingress/{HOST}"))?;
    is_served_by("ingress", &address)?;

    let there_and_back = || {
        apply(&edge)?;
        sleep(TICK);
        apply(&route)?;
        equals("kubectl get gateway edge -o jsonpath={.status.listeners..attachedRoutes}", "1 1")?;
        equals("kubectl get gateway edge -o jsonpath={.status.addresses..value}", &address)?;
        // Of two equal paths the older one serves, in both directions.
        is_served_by("ingress", &address)?;
        sh!("kubectl delete ingress {HOST}")?;
        is_served_by("route", &address)?;

        sleep(TICK);
        apply(&site)?;
        equals(&status(&format!("ingress/{HOST}")), &address)?;
        is_served_by("route", &address)?;
        sh!("kubectl delete httproute/web gateway/edge")?;
        is_served_by("ingress", &address)
    };
    under_mixed_load("three moves from an Ingress to a route and back", &address, || {
        (0..MOVES).try_for_each(|_| there_and_back())
    })?;
    uninstall()
}

/// Installs narthex, the shop and its certificate. Returns an Ingress for them, yet to be created.
fn install() -> Result<Value> {
    install_gateway_api("kubectl")?;
    // Helm waits until narthex's own Service has an address.
    thread::scope(|scope| {
        let cloud = scope.spawn(shared_address);
        helm(VALUES)?;
        ensure!(matches!(cloud.join(), Ok(Ok(_))), "narthex's Service got no address");
        Ok(())
    })?;
    deploy("web", 2, "8080")?;
    sh!("kubectl expose deployment web --port=80 --target-port=8080")?;

    let identity = Identity::new()?;
    identity.write(&temp_dir())?;
    let mut site = ingress("shop", HOST, "web", &["/".into()]);
    site["metadata"]["annotations"] = json!({"nginx.ingress.kubernetes.io/ssl-redirect": "false"});
    apply(&secure(&mut site, &identity.certificate, &identity.key))?;
    Ok(site)
}

fn shared_address() -> Result<String> {
    address("-n narthex service/narthex")
}

fn edge(class: &str) -> Value {
    let listeners = json!([
        {"name": "http", "protocol": "HTTP", "port": 80, "hostname": HOST},
        {"name": "https", "protocol": "HTTPS", "port": 443, "hostname": HOST, "tls": {"certificateRefs": [{"name": HOST}]}},
    ]);
    gateway("shop", "edge", class, listeners)
}

/// It marks its responses, which is how they are told from those of the Ingress.
fn route(gateway: &Value) -> Value {
    let mut route = http_route(gateway, "web", HOST, "/", "web");
    let mark = json!({"set": [{"name": "served-by", "value": "route"}]});
    route["spec"]["rules"][0]["filters"] =
        json!([{"type": "ResponseHeaderModifier", "responseHeaderModifier": mark}]);
    route
}

/// A command that prints the response with its head. It trusts only the shop's certificate.
fn get(scheme: &str, address: &str) -> String {
    format!(
        "ip netns exec clients curl -sSi --max-time 5 --cacert $TMPDIR/tls.crt --connect-to ::{address}: {scheme}://{HOST}/"
    )
}

/// Waits until ten requests in a row agree, as either replica may get each.
fn is_served_by(kind: &str, address: &str) -> Result<()> {
    let server = |scheme| {
        let response = sh!("{}", get(scheme, address))?;
        ensure!(response.contains("pod=web-"), "{response}");
        Ok(if response.contains("served-by: route") { "route" } else { "ingress" })
    };
    let servers = || ["http", "https"].repeat(5).into_iter().map(server).collect();
    until(&format!("the {kind} serves"), servers, |all: &Vec<_>| all.iter().all(|it| *it == kind))
        .map(drop)
}

fn under_mixed_load(what: &str, address: &str, action: impl FnOnce() -> Result<()>) -> Result<()> {
    let tls = format!("--tls={}", temp_dir().display());
    under_load_with(&["--posts", &tls], what, &format!("{address}:80"), action)
}
