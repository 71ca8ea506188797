//! Stands in for metrics-server, and says that each of narthex's pods uses what it is told to say.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::Result;
use bytes::Bytes;
use http::Response;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use super::fixtures::apply;
use crate::shell::sh;

const VERSION: &str = "metrics.k8s.io/v1beta1";

static MILLICORES: AtomicU32 = AtomicU32::new(1);

pub(super) fn report(millicores: u32) {
    MILLICORES.store(millicores, Relaxed);
}

pub(super) fn start() -> Result<()> {
    let socket = TcpListener::bind("127.0.0.1:0")?;
    let service =
        json!({"namespace": "shop", "name": "metrics", "port": socket.local_addr()?.port()});
    std::thread::spawn(|| serve(socket));
    sh!("kubectl create service externalname metrics --external-name=localhost")?;
    apply(&json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"},
        "spec": {
            "group": "metrics.k8s.io", "version": "v1beta1", "service": service,
            "insecureSkipTLSVerify": true, "groupPriorityMinimum": 100, "versionPriority": 100,
        },
    }))
}

#[tokio::main(flavor = "current_thread")]
async fn serve(socket: TcpListener) -> Result<()> {
    let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let builder = ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let config = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.into()], made.signing_key.into())?;
    socket.set_nonblocking(true)?;
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let socket = tokio::net::TcpListener::from_std(socket)?;
    loop {
        let Ok(stream) = acceptor.accept(socket.accept().await?.0).await else { continue };
        let service = service_fn(async |request| answer(request.uri().path()));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

fn answer(path: &str) -> Result<Response<Full<Bytes>>> {
    let body = match path.rsplit('/').next() {
        Some("v1beta1") => {
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": VERSION, "resources": [
                {"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]},
            ]})
        }
        Some("pods") => {
            let names = sh!("kubectl -n narthex get pods -o jsonpath={{.items[*].metadata.name}}")?;
            let usage = json!({"cpu": format!("{}m", MILLICORES.load(Relaxed))});
            let items = names.split_whitespace().map(|name| json!({
                "metadata": {"namespace": "narthex", "name": name}, "timestamp": jiff::Timestamp::now().to_string(), "window": "1s",
                "containers": [{"name": "controller", "usage": usage}],
            }));
            json!({"kind": "PodMetricsList", "apiVersion": VERSION, "items": Value::from_iter(items)})
        }
        _ => return Ok(Response::builder().status(404).body(Full::default())?),
    };
    Ok(Response::builder()
        .header("Content-Type", "application/json")
        .body(body.to_string().into())?)
}
