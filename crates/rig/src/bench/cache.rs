//! Hits in the response cache of narthex, and in nginx's.

use anyhow::{Result, ensure};
use serde_json::json;

use super::loads::{Load, Requests};
use super::proxies::{self, Proxy, annotate, settings, site};
use crate::client::{HOST, Identity};

const ZONE: &str = "proxy_cache_path cache keys_zone=pages:1m max_size=100m;";
const CACHE: &str = "proxy_cache pages; proxy_cache_valid 200 1h;";
const LOADS: [(&str, Load); 4] = [
    ("HTTP/1.1, 1 KiB", Load::Http1 { path: "/small", connections: 32 }),
    (
        "A browser's GET over HTTP/2, 1 KiB",
        Load::Tls { path: "/small", connections: 8, streams: 8, requests: Requests::BrowserGet },
    ),
    ("HTTP/1.1, 1 MiB", Load::Http1 { path: "/large", connections: 8 }),
    (
        "A browser's GET over HTTP/2, 1 MiB",
        Load::Tls { path: "/large", connections: 4, streams: 2, requests: Requests::BrowserGet },
    ),
];

pub(super) fn compare(identity: &Identity, rounds: usize) -> Result<()> {
    let all = [narthex(identity, 1041, "taskset -c 0")?, nginx(1042)?];
    for proxy in &all {
        // This path's answer is new each time that the origin is asked.
        let mut client = proxy.client(None);
        let [first, second] = [client.get(HOST, "/new")?, client.get(HOST, "/new")?];
        ensure!(first.body == second.body, "{} caches nothing", proxy.name);
    }
    println!("\n| CPU for a hit, in µs | narthex | nginx | Ratio |\n|---|---|---|---|");
    for (title, load) in LOADS {
        let costs = load.costs(&all, rounds)?;
        println!("| {title} | {:.1} | {:.1} | {:.2} |", costs[0], costs[1], costs[0] / costs[1]);
    }
    Ok(())
}

/// Runs a narthex with a cache through `launcher`, under the loads.
pub(super) fn train(identity: &Identity, launcher: &str) -> Result<()> {
    let proxy = narthex(identity, 1001, launcher)?;
    for (_, load) in LOADS {
        load.run(&proxy)?;
    }
    proxy.process.stop()
}

fn narthex(identity: &Identity, port: u16, launcher: &str) -> Result<Proxy> {
    let mut config_map = settings("one", "settings", 1, false);
    config_map["data"]["http-snippet"] = json!(format!("{ZONE} {CACHE}"));
    let mut objects = site(identity, &["/".into()]);
    objects[0] = annotate(objects[0].take(), &[("proxy-buffering", "on")]);
    objects.push(config_map);
    proxies::from_files("narthex", port, objects, launcher)
}

fn nginx(port: u16) -> Result<Proxy> {
    let server = proxies::nginx_server(port).replace("proxy_buffering off;", "");
    let line = proxies::nginx_line("cache", &format!("{ZONE} {CACHE} {server}"))?;
    Proxy::start("nginx", port, &format!("taskset -c 0 {line}"))
}
