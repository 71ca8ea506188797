//! The work that the compiler learns from, when it builds what ships.
//!
//! Code that this never runs is compiled to be small and not quick, so it goes well beyond the
//! benchmarks' loads: starts, routes of many kinds, refusals, the firewall, the cache, logs and scrapes.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::loads::{Load, Requests, all_beside_peers, wrk};
use super::proxies::{self, ORIGIN, Proxy, annotate, controller, settings, site, with_features};
use super::{cache, firewall, http3, scale};
use crate::client::{Client, HOST, Identity};
use crate::cluster::{Cluster, GATEWAY_API, NODE, gateway, http_route, ingress, object, service};
use crate::shell::ensure_isolated;

const NAMESPACE: &str = "one";
const INGRESSES: usize = 1_000;
const ROUTES: usize = 1_000;
const STARTS: usize = 4;
const REQUESTS_OF_A_KIND: usize = 2_000;
/// It has the features that most Ingresses have.
const FEATURED_HOST: &str = "featured.test";
/// A host for each, and its annotations.
const KINDS: [(&str, &[(&str, &str)]); 5] = [
    ("sticky.test", &[("affinity", "cookie")]),
    ("hashed.test", &[("upstream-hash-by", "$request_uri"), ("limit-rps", "1000000")]),
    ("buffered.test", &[("proxy-buffering", "on"), ("load-balance", "ewma")]),
    ("streamed.test", &[("proxy-request-buffering", "off"), ("x-forwarded-prefix", "/shop")]),
    ("guarded.test", &[("auth-url", "http://10.245.0.3:8080/who")]),
];
/// Requests that differ from those of the load tools, and the status that each gets.
const ODD_REQUESTS: [(&str, u16); 6] = [
    ("GET /small?page=2&q=a%20b HTTP/1.1\r\nHost: HOST:80\r\nCookie: a=1; b=2\r\n\r\n", 200),
    ("GET /a/../%73mall HTTP/1.1\r\nhost:HOST\r\nX_Legacy:  1\r\nConnection: close\r\n\r\n", 200),
    ("GET /page.html HTTP/1.1\r\nHost: HOST\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n", 200),
    (
        "POST /post HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        200,
    ),
    ("GET /absent HTTP/1.1\r\nHost: HOST\r\nX-Request-ID: 1\r\n\r\n", 404),
    ("GET / HTTP/1.1\r\nHost: unknown.test\r\n\r\n", 404),
];

/// Runs the `narthex` on `PATH`, which writes its counts to the folder as it ends.
pub(crate) fn run(profiles: &Path) -> Result<()> {
    ensure_isolated()?;
    let counted =
        format!("env LLVM_PROFILE_FILE={}/%p.profraw", profiles.canonicalize()?.display());
    let folder = tempfile::tempdir()?;
    let identity = &Identity::new()?;
    std::env::set_current_dir(&folder)?;
    let _origins = proxies::origins(identity)?;
    let cluster = Cluster::start(identity, Path::new("etcd"))?;
    scale::fill(&cluster, "many", INGRESSES, false)?;
    cluster.apply(&[crate::cluster::namespace(NAMESPACE)])?;
    cluster.apply(&sites(identity))?;

    let start = |namespace, flags| {
        let line = format!("{counted} {}", controller(1001, namespace, flags));
        Proxy::start("narthex", 1001, &format!("{line} --post-shutdown-grace-period=0"))
    };
    for _ in 0..STARTS {
        start("many", "--configmap=many/one")?.process.stop()?;
    }
    for flags in ["--configmap=one/quiet", "--configmap=one/loud --enable-metrics"] {
        let proxy = start(NAMESPACE, flags)?;
        send_traffic(&proxy, identity)?;
        proxy.process.stop()?;
    }
    let proxy = proxies::from_files("narthex", 1001, routes(), &counted)?;
    Load::Http1 { path: "/small", connections: 16 }.run(&proxy)?;
    proxy.process.stop()?;
    cache::train(identity, &counted)?;
    http3::train(identity, &counted)?;
    firewall::train(identity, &counted)
}

fn sites(identity: &Identity) -> Vec<Value> {
    let mut loud = settings(NAMESPACE, "loud", 2, true);
    loud["data"]["use-gzip"] = json!("true");
    loud["data"]["use-forwarded-headers"] = json!("true");
    let paths = ["/", "/api", "/api/v2", "/static"].map(String::from);
    let mut all = site(identity, &paths);
    all.extend([settings(NAMESPACE, "quiet", 1, false), loud]);
    all.extend(service(NAMESPACE, "pair", &[ORIGIN, "10.245.0.2"]));
    all.push(with_features(ingress(NAMESPACE, FEATURED_HOST, "pair", &paths[..1])));
    for (host, annotations) in KINDS {
        all.push(annotate(ingress(NAMESPACE, host, "pair", &paths), annotations));
    }
    all
}

fn routes() -> Vec<Value> {
    let shared = json!({"data": {"share-address": "true"}});
    let shared = object("v1", "ConfigMap", NAMESPACE, "shared", shared);
    let parameters =
        json!({"group": "", "kind": "ConfigMap", "namespace": NAMESPACE, "name": "shared"});
    let spec = json!({"controllerName": "narthex.io/gateway", "parametersRef": parameters});
    let class = object(GATEWAY_API, "GatewayClass", "", "shared", json!({"spec": spec}));
    let listeners = json!([{"name": "http", "protocol": "HTTP", "port": 80}]);
    let gateway = gateway(NAMESPACE, "edge", "shared", listeners);
    let mut all = vec![shared, class, http_route(&gateway, "main", HOST, "/", "web")];
    for index in 0..ROUTES {
        let host = if index % 2 == 0 { HOST.into() } else { format!("h{index}.test") };
        let name = format!("r{index}");
        all.push(http_route(&gateway, &name, &host, &format!("/{name}"), "web"));
    }
    all.extend([gateway, settings(NAMESPACE, "settings", 1, false)]);
    all.extend(service(NAMESPACE, "web", &[ORIGIN]));
    all
}

fn send_traffic(proxy: &Proxy, identity: &Identity) -> Result<()> {
    for (_, load) in all_beside_peers(identity) {
        load.run(proxy)?;
    }
    for path in ["/small?page=2", "/page.html"] {
        Load::Tls { path, connections: 16, streams: 4, requests: Requests::BrowserGet }
            .run(proxy)?;
    }
    let address = (NODE, proxy.port(false)).into();
    let hosts = KINDS.map(|(host, _)| host).into_iter().chain([FEATURED_HOST]);
    let mut client = proxy.client(None);
    for (host, (request, status)) in hosts.zip(ODD_REQUESTS) {
        wrk(address, host, "/small", 8)?;
        let request = request.replace("HOST", host);
        for _ in 0..REQUESTS_OF_A_KIND {
            let response = client.send(request.as_bytes())?;
            ensure!(response.status == status, "{request:?} got {}", response.status);
        }
    }
    let mut prometheus = Client::new((NODE, proxy.admin_port()).into(), None);
    for _ in 0..50 {
        ensure!(prometheus.get(HOST, "/metrics")?.status == 200);
    }
    Ok(())
}
