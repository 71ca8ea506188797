//! The proxies, each set up for the same job: one worker on the first core, no log, and the
//! headers that ingress-nginx adds. Clients and the origin share the second core.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::client::{Client, HOST, Identity};
use crate::cluster::{NODE, ingress, object, secure, service};
use crate::process::Process;
use crate::shell::until;

pub(super) const ORIGIN: &str = "10.245.0.1";
const GRPC_ORIGIN: &str = "10.245.0.10";
pub(super) const GRPC_PATH: &str = "/echo.Echo/Say";
pub(super) const TRAEFIK: &str =
    "traefik --global.checknewversion=false --global.sendanonymoususage=false";
const TLS_OFFSET: u16 = 1000;

pub(super) struct Proxy {
    pub(super) name: &'static str,
    pub(super) process: Process,
    port: u16,
}

impl Proxy {
    pub(super) fn start(name: &'static str, port: u16, line: &str) -> Result<Self> {
        let proxy = Self::spawn(name, port, line)?;
        let status = || proxy.client(None).get(HOST, "/small").map(|response| response.status);
        until(&format!("{name} serves"), status, |status| *status == 200)?;
        Ok(proxy)
    }

    pub(super) fn spawn(name: &'static str, port: u16, line: &str) -> Result<Self> {
        Ok(Self { name, port, process: Process::start(&port.to_string(), line)? })
    }

    pub(super) fn port(&self, is_tls: bool) -> u16 {
        self.port + if is_tls { TLS_OFFSET } else { 0 }
    }

    /// A controller's, for its health and its metrics.
    pub(super) fn admin_port(&self) -> u16 {
        self.port + 2 * TLS_OFFSET
    }

    pub(super) fn client(&self, tls: Option<&Identity>) -> Client {
        Client::new((NODE, self.port(tls.is_some())).into(), tls)
    }
}

/// One serves some files, takes `/post`, and at `/who` says which of its addresses was asked. The
/// other speaks gRPC.
pub(super) fn origins(identity: &Identity) -> Result<[Process; 2]> {
    fs::write("form", "x".repeat(2 << 10))?;
    fs::write("message", [&[0, 0, 0, 0, 100][..], &[b'x'; 100]].concat())?;
    fs::write(
        "page.html",
        String::from_iter((0..1_500).map(|row| format!("<p>{}</p>\n", row * row))),
    )?;
    fs::write("small", "x".repeat(1 << 10))?;
    fs::write("large", "x".repeat(1 << 20))?;
    fs::write("site.pem", format!("{}{}", identity.certificate, identity.key))?;
    let listen = String::from_iter(
        (1..10).map(|last| format!("listen 10.245.0.{last}:8080 backlog=4096; ")),
    );
    let server = format!(
        "sendfile on; open_file_cache max=8; server {{ {listen} root .; log_not_found off;
        location /who {{ return 200 $server_addr; }} location /post {{ return 200 done; }}
        location /new {{ return 200 $request_id; }} }}"
    );
    Ok([
        Process::start("origin", &format!("taskset -c 1 {}", nginx_line("origin", &server)?))?,
        Process::start("grpc", &format!("taskset -c 1 rig grpc-pod {GRPC_ORIGIN}:8080"))?,
    ])
}

pub(super) fn settings(namespace: &str, name: &str, workers: u8, logs: bool) -> Value {
    let data = json!({
        "worker-processes": workers.to_string(), "disable-access-log": (!logs).to_string(),
        "ssl-redirect": "false", "keep-alive-requests": "100000000", "upstream-keepalive-requests": "100000000",
    });
    object("v1", "ConfigMap", namespace, name, json!({"data": data}))
}

pub(super) fn site(identity: &Identity, paths: &[String]) -> Vec<Value> {
    let mut web = ingress("one", HOST, "web", paths);
    let secret = secure(&mut web, &identity.certificate, &identity.key);
    let mut grpc = ingress("one", HOST, "grpc", &[GRPC_PATH.into()]);
    grpc["metadata"]["name"] = json!("grpc");
    let mut all = vec![web, secret, annotate(grpc, &[("backend-protocol", "GRPC")])];
    all.extend(service("one", "web", &[ORIGIN]));
    all.extend(service("one", "grpc", &[GRPC_ORIGIN]));
    all
}

pub(super) fn annotate(mut ingress: Value, annotations: &[(&str, &str)]) -> Value {
    for (name, value) in annotations {
        ingress["metadata"]["annotations"][format!("nginx.ingress.kubernetes.io/{name}")] =
            json!(value);
    }
    ingress
}

/// Gives its first path a pattern, a rewrite, CORS and an allow list.
pub(super) fn with_features(mut ingress: Value) -> Value {
    let path = &mut ingress["spec"]["rules"][0]["http"]["paths"][0];
    path["path"] = json!("/(.*)");
    path["pathType"] = json!("ImplementationSpecific");
    let annotations = [
        ("rewrite-target", "/$1"),
        ("enable-cors", "true"),
        ("allowlist-source-range", "192.0.2.0/24, 198.51.100.0/24, 10.0.0.0/8"),
    ];
    annotate(ingress, &annotations)
}

pub(super) fn narthex(
    name: &'static str,
    port: u16,
    mut objects: Vec<Value>,
    workers: u8,
) -> Result<Proxy> {
    objects.push(settings("one", "settings", workers, false));
    from_files(name, port, objects, "taskset -c 0")
}

/// The objects include the ConfigMap `one/settings`. narthex is started through `launcher`.
pub(super) fn from_files(
    name: &'static str,
    port: u16,
    objects: Vec<Value>,
    launcher: &str,
) -> Result<Proxy> {
    with_flags(name, port, objects, launcher, "")
}

pub(super) fn with_flags(
    name: &'static str,
    port: u16,
    objects: Vec<Value>,
    launcher: &str,
    more: &str,
) -> Result<Proxy> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    fs::write(format!("{port}.json"), list.to_string())?;
    let flags = format!("-f {port}.json --listen={NODE} --configmap=one/settings {}", ports(port));
    let rules = core_rules()?;
    Proxy::start(
        name,
        port,
        &format!("{launcher} narthex serve {flags} {more} --modsecurity-root={rules}"),
    )
}

pub(super) fn core_rules() -> Result<String> {
    std::env::var("CORE_RULES").context("CORE_RULES must name the folder of the Core Rule Set")
}

/// The command line of a controller for one namespace.
pub(super) fn controller(port: u16, namespace: &str, flags: &str) -> String {
    format!(
        "narthex --kubeconfig=kubeconfig --shadow --watch-namespace={namespace} --healthz-port={} {} {flags}",
        port + 2 * TLS_OFFSET,
        ports(port)
    )
}

fn ports(port: u16) -> String {
    format!("--http-port={port} --https-port={} --status-port=0", port + TLS_OFFSET)
}

pub(super) fn nginx(port: u16) -> Result<Proxy> {
    Proxy::start(
        "nginx",
        port,
        &format!("taskset -c 0 {}", nginx_line("proxy", &nginx_server(port))?),
    )
}

pub(super) fn nginx_server(port: u16) -> String {
    let [for_http, for_grpc] = ["proxy", "grpc"].map(|module| {
        let values = ["$request_id", "$remote_addr", "$http_host", "$server_port", "$scheme"];
        headers(values, |name, value| format!("{module}_set_header {name} {value};"))
    });
    format!(
        "upstream origin {{ server {ORIGIN}:8080; keepalive 320; keepalive_requests 100000000; }}
        upstream grpc {{ server {GRPC_ORIGIN}:8080; keepalive 320; keepalive_requests 100000000; }}
        server {{
            listen {port}; listen {} ssl http2;
            ssl_certificate site.pem; ssl_certificate_key site.pem; ssl_protocols TLSv1.3;
            proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host $http_host; {for_http}
            location {GRPC_PATH} {{ grpc_pass grpc://grpc; {for_grpc} }}
            location / {{ proxy_pass http://origin; }}
            location /large {{ proxy_pass http://origin; proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 8 64k; }}
        }}",
        port + TLS_OFFSET,
    )
}

pub(super) fn haproxy(port: u16) -> Result<Proxy> {
    let config = format!(
        "global\n nbthread 1\n tune.pipesize 262144\n maxconn 4000
        listen proxy\n mode http\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n http-reuse always\n option splice-response
        bind :{port}\n bind :{} ssl crt site.pem alpn h2,http/1.1\n {} server origin {ORIGIN}:8080
        use_backend grpc if {{ path {GRPC_PATH} }}
        backend grpc\n mode http\n timeout connect 5s\n timeout server 60s\n http-reuse always
        server grpc {GRPC_ORIGIN}:8080 proto h2\n",
        port + TLS_OFFSET,
        headers(["uuid", "src", "hdr(host)", "dst_port", "ssl_fc,iif(https,http)"], |name, value| format!("http-request set-header {name} %[{value}]\n")),
    );
    fs::write("haproxy.cfg", config)?;
    Proxy::start("HAProxy", port, "taskset -c 0 haproxy -db -f haproxy.cfg")
}

/// It adds its own forwarding headers, and no request ID.
pub(super) fn traefik(port: u16) -> Result<Proxy> {
    let config = json!({
        "http": {
            "routers": {
                "plain": {"rule": "PathPrefix(`/`)", "service": "web"},
                "secure": {"rule": "PathPrefix(`/`)", "service": "web", "tls": {}},
                "grpc": {"rule": format!("Path(`{GRPC_PATH}`)"), "service": "grpc", "tls": {}},
            },
            "services": {
                "web": {"loadBalancer": {"servers": [{"url": format!("http://{ORIGIN}:8080")}]}},
                "grpc": {"loadBalancer": {"servers": [{"url": format!("h2c://{GRPC_ORIGIN}:8080")}]}},
            },
        },
        "tls": {"certificates": [{"certFile": "site.pem", "keyFile": "site.pem"}]},
    });
    fs::write("routes.yaml", config.to_string())?;
    let entry_points =
        format!("--entrypoints.a.address=:{port} --entrypoints.b.address=:{}", port + TLS_OFFSET);
    Proxy::start(
        "Traefik",
        port,
        &format!("taskset -c 0 {TRAEFIK} --providers.file.filename=routes.yaml {entry_points}"),
    )
}

fn headers(
    [id, client, host, port, scheme]: [&str; 5],
    set: impl Fn(&str, &str) -> String,
) -> String {
    let all = [
        ("X-Request-ID", id),
        ("X-Real-IP", client),
        ("X-Forwarded-For", client),
        ("X-Forwarded-Host", host),
        ("X-Forwarded-Port", port),
        ("X-Forwarded-Proto", scheme),
        ("X-Forwarded-Scheme", scheme),
        ("X-Scheme", scheme),
    ];
    all.iter().map(|(name, value)| set(name, value)).collect()
}

pub(super) fn nginx_line(name: &str, server: &str) -> Result<String> {
    let temporary = String::from_iter(
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .; ")),
    );
    let config = format!(
        "daemon off; master_process off; user root; pid {name}.pid; events {{ worker_connections 8192; }}
        http {{ access_log off; keepalive_requests 100000000; tcp_nodelay on; {temporary} {server} }}"
    );
    fs::write(format!("{name}.conf"), config)?;
    Ok(format!("nginx -e stderr -p $PWD -c {name}.conf"))
}
