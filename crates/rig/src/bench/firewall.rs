//! The OWASP Core Rule Set in narthex, and in nginx with libmodsecurity.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::loads::{Load, Requests};
use super::proxies::{self, ORIGIN, Proxy, annotate, core_rules, settings};
use crate::client::{HOST, Identity};
use crate::cluster::{ingress, secure, service};

const INGRESSES: usize = 1_000;
const ATTACK: &str = "/small?id=1%27%20or%201=1--";
const SNIPPET: &str = "Include /etc/nginx/modsecurity/modsecurity.conf\nSecRuleEngine On";
const LOADS: [(&str, &str, Requests); 2] = [
    ("A browser's GET", "/small?page=2&q=blue+running+shoes", Requests::BrowserGet),
    ("A POST of 5 KB of JSON", "/post", Requests::BrowserJson),
];

pub(super) fn compare(identity: &Identity, rounds: usize) -> Result<()> {
    write_order()?;
    let start = |name, port, hosts, is_on| {
        proxies::from_files(name, port, sites(identity, hosts, is_on), "taskset -c 0")
    };
    let all = [start("narthex", 1031, 1, true)?, nginx(1032)?, start("without", 1033, 1, false)?];
    for proxy in &all[..2] {
        ensure!(proxy.client(None).get(HOST, ATTACK)?.status == 403, "{} let it pass", proxy.name);
    }
    println!(
        "\n| CPU for a request, in µs | narthex | nginx with libmodsecurity | Ratio | narthex without rules |"
    );
    println!("|---|---|---|---|---|");
    for (title, path, requests) in LOADS {
        let costs = load(path, requests).costs(&all, rounds)?;
        let ratio = costs[0] / costs[1];
        println!("| {title} | {:.0} | {:.0} | {ratio:.3} | {:.0} |", costs[0], costs[1], costs[2]);
    }
    drop(all);

    println!("\n| 1,000 Ingresses | Memory, MiB |\n|---|---|");
    for (title, is_on) in
        [("Without the firewall", false), ("Each with the rule set and a snippet of its own", true)]
    {
        let proxy = start("narthex", 1034, INGRESSES, is_on)?;
        for (_, path, requests) in LOADS {
            load(path, requests).run(&proxy)?;
        }
        sleep(Duration::from_secs(2));
        println!("| {title} | {:.0} |", proxy.process.memory_mib()?);
    }
    Ok(())
}

/// Runs a narthex with the rule set through `launcher`, under the loads and under attack.
pub(super) fn train(identity: &Identity, launcher: &str) -> Result<()> {
    write_order()?;
    let proxy = proxies::from_files("narthex", 1001, sites(identity, 20, true), launcher)?;
    for (_, path, requests) in LOADS {
        load(path, requests).run(&proxy)?;
    }
    load("/page.html", Requests::BrowserGet).run(&proxy)?;
    let mut client = proxy.client(None);
    for _ in 0..200 {
        ensure!(client.get(HOST, ATTACK)?.status == 403);
    }
    proxy.process.stop()
}

fn load(path: &str, requests: Requests) -> Load<'_> {
    Load::Tls { path, connections: 2, streams: 1, requests }
}

/// About 5 KB in 200 values, of the kinds that an API takes.
fn write_order() -> Result<()> {
    let colours = ["Forest green", "Navy", "Off-white", "Burnt orange", "Slate grey"];
    let item = |at: usize| {
        json!({
            "id": format!("{:08x}-5c1e-4d7a-9b3f-{:012x}", at * 0x9e37_79b9 % (1 << 32), at * 7919),
            "name": format!("{} running shoes, size {}", colours[at % colours.len()], 36 + at % 11),
            "quantity": 1 + at % 3,
            "price": 49.95 + at as f64,
            "gift": at.is_multiple_of(4),
            "added": format!("2026-03-{:02}T10:{:02}:00Z", 1 + at % 28, at),
        })
    };
    let order = json!({
        "customer": {"name": "Zoë O'Neill", "email": "zoe@example.com", "phone": "+44 20 7946 0958"},
        "address": {"street": "221B Baker Street", "city": "London", "postcode": "NW1 6XE"},
        "note": "Please leave it with the neighbour (flat 2) if we're out. Thanks!",
        "items": Vec::from_iter((0..31).map(item)),
    });
    Ok(fs::write("order.json", order.to_string())?)
}

fn sites(identity: &Identity, hosts: usize, is_on: bool) -> Vec<Value> {
    let mut config_map = settings("one", "settings", 1, false);
    config_map["data"]["allow-snippet-annotations"] = json!("true");
    config_map["data"]["annotations-risk-level"] = json!("Critical");
    let mut all = vec![config_map];
    all.extend(service("one", "web", &[ORIGIN]));
    for at in 0..hosts {
        let host = if at == 0 { HOST.into() } else { format!("h{at}.test") };
        let mut site = ingress("one", &host, "web", &["/".into()]);
        if at == 0 {
            all.push(secure(&mut site, &identity.certificate, &identity.key));
        }
        // No two have the same rules, so none can share another's.
        let own = format!(
            "{SNIPPET}\nSecRule REQUEST_URI \"@beginsWith /team-{at}/\" \"id:1,phase:1,pass,nolog,ctl:ruleRemoveById=942100\"
            SecRuleUpdateTargetByTag attack-sqli \"!REQUEST_COOKIES:team{at}\""
        );
        let snippet = if hosts == 1 { SNIPPET } else { &own };
        let firewall = [
            ("enable-modsecurity", "true"),
            ("enable-owasp-core-rules", "true"),
            ("modsecurity-snippet", snippet),
        ];
        all.push(annotate(site, if is_on { &firewall } else { &[] }));
    }
    all
}

fn nginx(port: u16) -> Result<Proxy> {
    let rules = format!("{}/libmodsecurity/all.conf", core_rules()?);
    let server =
        format!("modsecurity on; modsecurity_rules_file {rules}; {}", proxies::nginx_server(port));
    let line = proxies::nginx_line("firewall", &server)?;
    Proxy::start("nginx", port, &format!("taskset -c 0 modsecurity-{line}"))
}
