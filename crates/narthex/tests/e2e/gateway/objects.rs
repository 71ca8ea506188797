//! Short ways to write Gateway API's objects.

use std::net::TcpListener;
use std::thread;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::lab::*;

pub(super) const GROUP: &str = "gateway.networking.k8s.io";
pub(super) const V1: &str = "gateway.networking.k8s.io/v1";
pub(super) const CONTROLLER: &str = "narthex.io/gateway";

pub(super) fn object(lab: &Lab, kind: &str, name: &str, spec: Value) -> Value {
    lab.object(V1, kind, name, json!({"spec": spec}))
}

/// The classes `own` and `shared`.
pub(super) fn classes(lab: &Lab) -> [Value; 2] {
    lab.config_map("edge/shared", json!({"share-address": "true"}));
    let map = json!({"group": "", "kind": "ConfigMap", "namespace": "edge", "name": "shared"});
    let shared = json!({"controllerName": CONTROLLER, "parametersRef": map});
    [
        object(lab, "GatewayClass", "/own", json!({"controllerName": CONTROLLER})),
        object(lab, "GatewayClass", "/shared", shared),
    ]
}

pub(super) fn shared_gateway(lab: &Lab, name: &str, listeners: &[Value]) -> Value {
    object(lab, "Gateway", name, json!({"gatewayClassName": "shared", "listeners": listeners}))
}

pub(super) fn own_gateway(lab: &Lab, name: &str, address: &str, listeners: &[Value]) -> Value {
    let addresses = json!([{"value": address}]);
    let spec = json!({"gatewayClassName": "own", "addresses": addresses, "listeners": listeners});
    object(lab, "Gateway", name, spec)
}

/// The listener `http`.
pub(super) fn http() -> Value {
    json!({"name": "http", "protocol": "HTTP", "port": 80})
}

/// The listener `https`, with the certificate in this Secret.
pub(super) fn https(secret: &str) -> Value {
    let tls = json!({"certificateRefs": [{"name": secret}]});
    json!({"name": "https", "protocol": "HTTPS", "port": 443, "tls": tls})
}

/// The object with these fields added or replaced.
pub(super) fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// An HTTPRoute of these Gateways. An empty host stands for none.
pub(super) fn route(
    lab: &Lab,
    name: &str,
    gateways: &[&str],
    host: &str,
    rules: &[Value],
) -> Value {
    route_of_kind(lab, "HTTPRoute", name, gateways, host, rules)
}

pub(super) fn route_of_kind(
    lab: &Lab,
    kind: &str,
    name: &str,
    gateways: &[&str],
    host: &str,
    rules: &[Value],
) -> Value {
    let parents = Value::from_iter(gateways.iter().map(|gateway| parent(gateway)));
    let mut spec = json!({"parentRefs": parents, "rules": rules});
    if !host.is_empty() {
        spec["hostnames"] = json!([host]);
    }
    object(lab, kind, name, spec)
}

/// `GATEWAY[#LISTENER]`, in the namespace `shop`.
fn parent(text: &str) -> Value {
    match text.split_once('#') {
        Some((name, listener)) => {
            json!({"namespace": "shop", "name": name, "sectionName": listener})
        }
        None => json!({"namespace": "shop", "name": text}),
    }
}

/// A Service that has not been made gets one pod, unless its name begins with `no-`.
pub(super) fn backend(lab: &Lab, service: &str) -> Value {
    lab.backend(service);
    json!({"name": service, "port": 80})
}

/// A rule for all requests, or all connections.
pub(super) fn to(lab: &Lab, service: &str) -> Value {
    json!({"backendRefs": [backend(lab, service)]})
}

pub(super) fn prefix(lab: &Lab, path: &str, service: &str) -> Value {
    with(to(lab, service), json!({"matches": [{"path": {"value": path}}]}))
}

pub(super) fn pattern(lab: &Lab, source: &str, service: &str) -> Value {
    let path = json!({"type": "RegularExpression", "value": source});
    with(to(lab, service), json!({"matches": [{"path": path}]}))
}

/// The rule, or the backend, with these filters.
pub(super) fn filtered(rule: Value, filters: &[Value]) -> Value {
    with(rule, json!({"filters": filters}))
}

pub(super) fn extension(name: &str) -> Value {
    let reference = json!({"group": "narthex.io", "kind": "RouteSettings", "name": name});
    json!({"type": "ExtensionRef", "extensionRef": reference})
}

/// Applies RouteSettings, and gives the filter that names them.
pub(super) fn settings(lab: &Lab, name: &str, keys: Value) -> Value {
    lab.object("narthex.io/v1alpha1", "RouteSettings", name, json!({"spec": {"settings": keys}}));
    extension(name)
}

pub(super) fn mirror(backend: Value) -> Value {
    json!({"type": "RequestMirror", "requestMirror": {"backendRef": backend}})
}

/// Lets objects of a kind in `shop` use those of a kind in `edge`.
pub(super) fn grant(lab: &Lab, group: &str, from: &str, to: &str) -> Value {
    let spec = json!({
        "from": [{"group": group, "kind": from, "namespace": "shop"}],
        "to": [{"group": "", "kind": to}],
    });
    let name = format!("edge/{from}-{to}").to_lowercase();
    lab.object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", &name, json!({"spec": spec}))
}

/// A Service whose one pod speaks only HTTP/2, and answers each call with the Service's name.
pub(super) fn grpc_service(lab: &Lab, name: &'static str, certificate: Option<&Certificate>) {
    let ip = Pod::next_ip();
    let listener = TcpListener::bind((&*ip, 8080)).unwrap();
    let tls = certificate.map(|certificate| TlsAcceptor::from(certificate.server_config("h2")));
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls = tls.clone();
            socket.set_nonblocking(true).unwrap();
            thread::spawn(move || {
                block_on(async {
                    let socket = tokio::net::TcpStream::from_std(socket).ok()?;
                    match tls {
                        Some(tls) => answer_calls(tls.accept(socket).await.ok()?, name).await,
                        None => answer_calls(socket, name).await,
                    }
                })
            });
        }
    });
    lab.service_of(name, &[&ip]);
}

async fn answer_calls(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    name: &'static str,
) -> Option<()> {
    let mut connection = h2::server::handshake(stream).await.ok()?;
    loop {
        let (_, mut respond) = connection.accept().await?.ok()?;
        let mut body = respond.send_response(http::Response::new(()), false).ok()?;
        body.send_data(Bytes::from_static(name.as_bytes()), true).ok()?;
    }
}

/// The Service that answers a gRPC call without TLS, or else the status.
pub(super) fn call(address: &str, path: &str) -> String {
    let arguments = format!(
        "--http2-prior-knowledge -H content-type:application/grpc -w \\n%{{http_code}} \
         --connect-to ::{address}: http://{HOST}{path}"
    );
    let output = try_curl(&arguments).unwrap_or_default();
    match output.rsplit_once('\n') {
        Some((service, "200")) => service.into(),
        Some((_, status)) => status.into(),
        None => super::CLOSED.into(),
    }
}
