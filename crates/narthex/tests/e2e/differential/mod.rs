//! The same snippets and requests go through Debian's nginx and through narthex. The status, the
//! headers, the body and all that the pods received must agree.

mod cache_suite;
mod generate;
mod nginx;

use std::collections::BTreeMap;
use std::env;

use serde::Deserialize;

use self::nginx::Nginx;
use crate::lab::*;

/// They describe one connection, or name the program.
const UNCOMPARED: [&str; 5] =
    ["connection", "content-length", "date", "transfer-encoding", "server"];

/// Cases that share the ConfigMap's snippets.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    #[serde(default)]
    settings: BTreeMap<String, String>,
    cases: Vec<Case>,
}

/// One host.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    configuration: String,
    server: String,
    /// With this, the host has an auth server.
    auth: Option<String>,
    /// Prefixes beside `/`.
    paths: Vec<String>,
    /// Those that [`nginx`] knows how to write.
    annotations: BTreeMap<String, String>,
    /// Each reads `[METHOD] TARGET [| Name: value]…`. The headers `From` and `Body` say how to send it,
    /// and `Copies` how many requests the pods are to get, where some come late.
    requests: Vec<String>,
}

#[test]
fn written_snippets_act_as_in_nginx() {
    with_tools(|lab| {
        let groups: Vec<Group> = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
        assert!(groups.iter().map(|group| group.cases.len()).sum::<usize>() >= 100);
        compare(lab, &groups);
    });
}

#[test]
fn passes_and_caches_act_as_in_nginx() {
    with_tools(|lab| {
        let groups: Vec<Group> = serde_saphyr::from_str(include_str!("proxying.yaml")).unwrap();
        assert!(groups.iter().map(|group| group.cases.len()).sum::<usize>() >= 50);
        compare(lab, &groups);
    });
}

/// `SEEDS=0..100` tries others.
#[test]
fn generated_snippets_act_as_in_nginx() {
    with_tools(|lab| {
        let seeds = env::var("SEEDS").unwrap_or("0..3".into());
        let (first, end) = seeds.split_once("..").unwrap();
        compare(
            lab,
            &Vec::from_iter((first.parse().unwrap()..end.parse().unwrap()).map(generate::group)),
        );
    });
}

fn compare(lab: &Lab, groups: &[Group]) {
    let pods = ["web", "auth"].map(|name| lab.service::<1>(name)[0].clone());
    let [web, auth] = &pods;
    Dns::start().set("other.test", &auth.ip);
    web.on_request(|call| {
        let status = call.head.header("X-Status").map_or(200, |status| status.parse().unwrap());
        let media_type = format!(
            "Content-Type: {}",
            call.head.header("X-Type").unwrap_or("text/html; charset=utf-8")
        );
        let head = call.head.clone();
        let more =
            if head.header("X-Send").is_some() { head.all("X-Send") } else { vec!["X-Plain: 1"] };
        let is_current =
            head.header("X-Current").is_some() && head.header("If-None-Match").is_some();
        let status = if is_current { 304 } else { status };
        let fixed = [
            "X-Powered-By: pod",
            "X-Debug-Id: 7",
            "ETag: \"v1\"",
            "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT",
        ];
        let personal = ["Cache-Control: private", "Set-Cookie: sid=1; Path=/app"];
        let personal = if head.target().starts_with("/static") { &[][..] } else { &personal };
        let body = if matches!(status, 204 | 304) {
            ""
        } else {
            "<head></head><a href=\"/a\">Old</a><a href=\"/b\">old</a>"
        };
        call.reply(status, &[&fixed[..], personal, &[&media_type], &more].concat(), body)
    });
    auth.on_request(|call| {
        let status = call.head.header("X-Auth").map_or(200, |status| status.parse().unwrap());
        call.reply(status, &["X-User: ann", "Set-Cookie: token=t1; Path=/"], "")
    });

    let mut differences = Vec::new();
    for group in groups {
        let mut settings =
            json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"});
        group.settings.iter().for_each(|(key, value)| settings[key] = json!(value));
        lab.settings(settings);
        let hosts =
            || group.cases.iter().enumerate().map(|(at, case)| (format!("case-{at}.test"), case));
        let ingresses: Vec<_> =
            hosts().map(|(host, case)| apply(lab, &host, case, &auth.ip)).collect();
        let _nginx = Nginx::start(&group.settings, hosts(), &format!("{}:8080", web.ip), &auth.ip);
        let log = lab.narthex().log();
        assert!(!log.contains("Unsupported") && !log.contains("Invalid"), "{log}");
        for (host, case) in hosts() {
            for line in &case.requests {
                let [theirs, ours] = [nginx::ADDRESS, NODE].map(|address| {
                    observe(request(line).host(&host).address(address), line, &pods)
                });
                let only = |one: &[String], other: &[String]| {
                    let count =
                        |lines: &[String], line| lines.iter().filter(|own| *own == line).count();
                    Vec::from_iter(
                        one.iter().filter(|&line| count(one, line) > count(other, line)).cloned(),
                    )
                };
                if theirs != ours {
                    let only_theirs = only(&theirs, &ours);
                    let only_ours = only(&ours, &theirs);
                    differences.push(format!(
                        "{:?}\n{case:?}\n  {line}\n  nginx:   {only_theirs:?}\n  narthex: {only_ours:?}",
                        group.settings
                    ));
                    break;
                }
            }
        }
        ingresses.iter().for_each(|ingress| lab.delete(ingress));
    }
    assert!(
        differences.is_empty(),
        "{} cases differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
}

fn apply(lab: &Lab, host: &str, case: &Case, auth: &str) -> Value {
    let paths: Vec<_> = case
        .paths
        .iter()
        .map(String::as_str)
        .chain(["/"])
        .map(|path| format!("{path} Prefix web"))
        .collect();
    let url = format!("http://{auth}:8080/check");
    let mut annotations =
        vec![("configuration-snippet", &*case.configuration), ("server-snippet", &case.server)];
    annotations.extend(
        case.auth.iter().flat_map(|snippet| [("auth-url", &*url), ("auth-snippet", snippet)]),
    );
    annotations.extend(case.annotations.iter().map(|(key, value)| (&**key, &**value)));
    lab.ingress(&Vec::from_iter(paths.iter().map(String::as_str)))
        .host(host)
        .annotations(&annotations)
        .apply()
}

pub(crate) fn request(line: &str) -> Request {
    let mut parts = line.split(" | ");
    let start = parts.next().unwrap();
    let (method, target) = start.split_once(' ').unwrap_or(("GET", start));
    let request = parts.fold(
        Request::new(target).header("X-Request-ID", "1"),
        |request, header| match header.split_once(": ").unwrap() {
            ("From", address) => request.from(address),
            ("Host", host) => request.host(host),
            ("Body", size) => request.body("x".repeat(size.parse().unwrap())),

            (name, value) => request.header(name, value),
        },
    );
    request.method(method)
}

/// All that the client and the pods saw, a line for each fact.
fn observe(request: Request, line: &str, pods: &[Pod; 2]) -> Vec<String> {
    let earlier = pods.each_ref().map(Pod::request_count);
    let Ok(response) = request.try_send() else { return vec!["no response".into()] };
    if let Some((_, copies)) = line.split_once("Copies: ") {
        let wanted = earlier.iter().sum::<usize>() + copies.parse::<usize>().unwrap();
        eventually(line, || pods.iter().map(Pod::request_count).sum::<usize>() >= wanted);
    }
    let date = |name| httpdate::parse_http_date(response.header(name)?).ok();
    let mut facts = vec![response.status.to_string(), format!("body {}", response.text())];
    for (name, value) in &response.head.fields {
        let lifetime = date("Expires").zip(date("Date")).map(|(end, now)| {
            end.duration_since(now).map_or_else(
                |past| -past.duration().as_secs().cast_signed(),
                |left| left.as_secs().cast_signed(),
            )
        });
        match (name.to_ascii_lowercase().as_str(), lifetime) {
            (name, _) if UNCOMPARED.contains(&name) => {}
            // The two may answer in different seconds.
            ("expires", Some(seconds)) if seconds.abs() < 1_000_000 => {
                facts.push(format!("expires in {} min", (seconds + 30).div_euclid(60)))
            }
            (name, _) => facts.push(format!("{name}: {value}")),
        }
    }
    for (pod, earlier) in pods.iter().zip(earlier) {
        let is_clients = |head: &Head| head.header("User-Agent") != Some("narthex-diagnosis");
        for head in pod.requests_from(earlier).into_iter().filter(is_clients) {
            facts.push(format!("{} got {}", pod.ip, head.line));
            let fields = head
                .fields
                .iter()
                .filter(|(name, value)| (name.as_str(), value.as_str()) != ("Connection", "close"));
            facts.extend(fields.map(|(name, value)| {
                format!("{} got {}: {value:.200}", pod.ip, name.to_ascii_lowercase())
            }));
        }
    }
    facts.sort();
    facts
}
