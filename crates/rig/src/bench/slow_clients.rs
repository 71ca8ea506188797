//! What a client that has stopped sending or reading holds, beside nginx.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::proxies::{self, ORIGIN, Proxy, site};
use crate::client::{HOST, Identity};

const CLIENTS: usize = 400;
const SEND_BUFFERS: &str = "/proc/sys/net/ipv4/tcp_wmem";

pub(super) fn compare(identity: &Identity) -> Result<()> {
    let words = (0..300_000u64).map(|index| format!("{:08x} ", (index * index % 20_011) * 214_013));
    fs::write("long.html", String::from_iter(words))?;
    // Those of loopback would hold a whole response.
    let usual_buffers = fs::read_to_string(SEND_BUFFERS)?;
    fs::write(SEND_BUFFERS, "4096 16384 131072")?;

    let head = format!("HTTP/1.1\r\nHost: {HOST}\r\n");
    let upload = format!("POST /post {head}Content-Length: 900000\r\n\r\n{}", "x".repeat(250_000));
    println!("\n| Memory for each client, in KiB | narthex | nginx | Ratio |\n|---|---|---|---|");
    for (title, tls, request) in [
        ("A paused upload", None, upload),
        ("A stalled download over TLS", Some(identity), format!("GET /long.html {head}\r\n")),
        (
            "A stalled download in gzip",
            None,
            format!("GET /long.html {head}Accept-Encoding: gzip\r\n\r\n"),
        ),
    ] {
        let ours = held_by_each(&narthex(identity)?, tls, &request)?;
        let theirs = held_by_each(&nginx()?, tls, &request)?;
        println!("| {title} | {ours:.0} | {theirs:.0} | {:.2} |", ours / theirs);
    }
    Ok(fs::write(SEND_BUFFERS, usual_buffers)?)
}

fn held_by_each(proxy: &Proxy, tls: Option<&Identity>, request: &str) -> Result<f64> {
    let before = proxy.process.memory_mib()?;
    let mut clients = Vec::from_iter((0..CLIENTS).map(|_| proxy.client(tls)));
    for client in &mut clients {
        client.stall_after(request.as_bytes())?;
    }
    sleep(Duration::from_secs(4));
    Ok((proxy.process.memory_mib()? - before) * 1024.0 / CLIENTS as f64)
}

fn narthex(identity: &Identity) -> Result<Proxy> {
    let mut settings = proxies::settings("one", "settings", 1, false);
    settings["data"]["use-gzip"] = json!("true");
    let objects = [site(identity, &["/".into()]), vec![settings]].concat();
    proxies::from_files("narthex", 1041, objects, "taskset -c 0")
}

/// It has ingress-nginx's defaults for buffers and for gzip.
fn nginx() -> Result<Proxy> {
    let server = format!(
        "server {{
            listen 1042; listen 2042 ssl; ssl_certificate site.pem; ssl_certificate_key site.pem;
            ssl_protocols TLSv1.3; ssl_buffer_size 4k; client_body_buffer_size 8k;
            gzip on; gzip_comp_level 1; gzip_proxied any;
            proxy_http_version 1.1; proxy_buffering off; proxy_buffer_size 4k; proxy_buffers 4 4k;
            location / {{ proxy_pass http://{ORIGIN}:8080; }}
        }}"
    );
    Proxy::start("nginx", 1042, &format!("taskset -c 0 {}", proxies::nginx_line("slow", &server)?))
}
