//! The proxies, each set up for the same job: one worker on the first core, no log, and the
//! headers that ingress-nginx adds. Clients and the origin share the second core.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, HOST, Identity};
use crate::cluster::{NODE, ingress, object, secure, service};
use crate::process::Process;
use crate::shell::until;

pub(super) const ORIGIN: &str = "10.245.0.1";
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

    pub(super) fn client(&self, tls: Option<&Identity>) -> Client {
        Client::new((NODE, self.port(tls.is_some())).into(), tls)
    }
}

/// It serves `/small` and `/large`, and at `/who` says which of its addresses was asked.
pub(super) fn origin(identity: &Identity) -> Result<Process> {
    fs::write("small", "x".repeat(1 << 10))?;
    fs::write("large", "x".repeat(1 << 20))?;
    fs::write("site.pem", format!("{}{}", identity.certificate, identity.key))?;
    let listen = String::from_iter(
        (1..10).map(|last| format!("listen 10.245.0.{last}:8080 backlog=4096; ")),
    );
    let server = format!(
        "sendfile on; open_file_cache max=8; server {{ {listen} root .; location /who {{ return 200 $server_addr; }} }}"
    );
    Process::start("origin", &format!("taskset -c 1 {}", nginx_line("origin", &server)?))
}

pub(super) fn settings(namespace: &str, name: &str, workers: u8, logs: bool) -> Value {
    let data = json!({
        "worker-processes": workers.to_string(), "disable-access-log": (!logs).to_string(),
        "ssl-redirect": "false", "keep-alive-requests": "100000000", "upstream-keepalive-requests": "100000000",
    });
    object("v1", "ConfigMap", namespace, name, json!({"data": data}))
}

pub(super) fn site(identity: &Identity, paths: &[String]) -> Vec<Value> {
    let mut ingress = ingress("one", HOST, "web", paths);
    let secret = secure(&mut ingress, &identity.certificate, &identity.key);
    [ingress, secret].into_iter().chain(service("one", "web", &[ORIGIN])).collect()
}

pub(super) fn narthex(
    name: &'static str,
    port: u16,
    mut objects: Vec<Value>,
    workers: u8,
) -> Result<Proxy> {
    objects.push(settings("one", "settings", workers, false));
    fs::write(
        format!("{port}.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )?;
    Proxy::start(
        name,
        port,
        &format!(
            "taskset -c 0 narthex serve -f {port}.json --listen={NODE} --configmap=one/settings {}",
            ports(port)
        ),
    )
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
    let server = format!(
        "upstream origin {{ server {ORIGIN}:8080; keepalive 320; keepalive_requests 100000000; }}
        server {{
            listen {port}; listen {} ssl http2;
            ssl_certificate site.pem; ssl_certificate_key site.pem; ssl_protocols TLSv1.3;
            proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host $http_host; {}
            location / {{ proxy_pass http://origin; }}
            location /large {{ proxy_pass http://origin; proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 8 64k; }}
        }}",
        port + TLS_OFFSET,
        headers(["$request_id", "$remote_addr", "$http_host", "$server_port", "$scheme"], |name, value| format!("proxy_set_header {name} {value};")),
    );
    Proxy::start("nginx", port, &format!("taskset -c 0 {}", nginx_line("proxy", &server)?))
}

pub(super) fn haproxy(port: u16) -> Result<Proxy> {
    let config = format!(
        "global\n nbthread 1\n tune.pipesize 262144\n maxconn 4000
        listen proxy\n mode http\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n http-reuse always\n option splice-response
        bind :{port}\n bind :{} ssl crt site.pem alpn h2,http/1.1\n {} server origin {ORIGIN}:8080\n",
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
            },
            "services": {"web": {"loadBalancer": {"servers": [{"url": format!("http://{ORIGIN}:8080")}]}}},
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

fn nginx_line(name: &str, server: &str) -> Result<String> {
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
