//! narthex answers as F5's controller did, for the objects and requests of `recorded.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{USERS, ingress, serve_f5};
use crate::differential::request;
use crate::lab::*;

const SERVICES: [&str; 4] = ["web", "api", "auth", "edge/far"];
/// They describe one connection, name the program or the pod, or instruct the pod.
const UNCOMPARED: [&str; 8] = [
    "connection",
    "content-length",
    "date",
    "server",
    "transfer-encoding",
    "x-pod",
    "x-send",
    "x-service",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    about: String,
    #[serde(default)]
    settings: BTreeMap<String, String>,
    objects: Vec<Written>,
    /// By the request, which goes over TLS if it begins with `TLS `.
    answers: BTreeMap<String, String>,
}

/// An Ingress, unless it has a kind.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    kind: Option<String>,
    name: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    #[serde(default)]
    paths: Vec<String>,
    #[serde(default)]
    spec: BTreeMap<String, Value>,
}

#[test]
fn the_answers_are_those_of_f5s_controller() {
    from_files(|lab| {
        let cases: Vec<Case> = serde_saphyr::from_str(include_str!("recorded.yaml")).unwrap();
        assert!(cases.len() >= 40);
        let pods = prepare(lab);
        let mut differences = Vec::new();
        for case in cases {
            lab.config_map("edge/f5", json!(case.settings));
            let objects = Vec::from_iter(case.objects.iter().map(|it| it.apply(lab)));
            lab.narthex();
            for (line, theirs) in &case.answers {
                let ours = answer(line, &pods);
                if ours != *theirs {
                    differences.push(format!(
                        "{}: {line}\n  F5:      {theirs}\n  narthex: {ours}",
                        case.about
                    ));
                }
            }
            objects.iter().for_each(|object| lab.delete(object));
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    });
}

/// Makes what every case may name. A pod answers with the status and the headers that it is asked for.
fn prepare(lab: &Lab) -> [Pod; 4] {
    serve_f5(lab, &["--enable-snippets"]);
    lab.tls_secret("tls", &Certificate::new(HOST));
    for (name, kind, data) in [
        ("users", "htpasswd", json!({"htpasswd": USERS})),
        ("keys", "apikey", json!({"ann": "key-of-ann", "bob": "key-of-bob"})),
    ] {
        let fields = json!({"type": format!("nginx.org/{kind}"), "stringData": data});
        lab.object("v1", "Secret", name, fields);
    }
    lab.service_of("empty", &[]);
    SERVICES.map(|name| {
        let [pod] = lab.service(name);
        pod.on_request(move |call| {
            let head = call.head.clone();
            let wish = head.header(if name == "auth" { "X-Auth" } else { "X-Status" });
            let status = wish.map_or(200, |status| status.parse().unwrap());
            call.reply(status, &head.all("X-Send"), "")
        });
        pod
    })
}

impl Written {
    fn apply(&self, lab: &Lab) -> Value {
        let name = self.name.as_deref().unwrap_or("main");
        if let Some(kind) = &self.kind {
            let fields = json!({"metadata": {"labels": self.labels}, "spec": self.spec});
            return lab.object("k8s.nginx.org/v1", kind, name, fields);
        }
        let paths = Vec::from_iter(self.paths.iter().map(String::as_str));
        let annotations = Vec::from_iter(self.annotations.iter().map(|(a, b)| (&**a, &**b)));
        let mut ingress = ingress(lab, &paths, &annotations).name(name);
        if paths.is_empty() {
            ingress = ingress.set("/spec/rules/0/http", Value::Null);
        }
        for (key, value) in &self.spec {
            ingress = ingress.set(&format!("/spec/{key}"), value.clone());
        }
        ingress.apply()
    }
}

/// The status, the headers and any body but an error page, and then what each pod has got.
fn answer(line: &str, pods: &[Pod; 4]) -> String {
    let over_tls = line.strip_prefix("TLS ");
    let request = request(over_tls.unwrap_or(line));
    let request = if over_tls.is_some() { request.https() } else { request };
    let earlier = pods.each_ref().map(Pod::request_count);
    let Ok(response) = request.try_send() else { return "no response".into() };

    let mut facts = vec![response.status.to_string()];
    let is_page = response.text().starts_with("<html>");
    let fields = fields_of(&response.head).into_iter();
    facts.extend(fields.filter(|field| !(is_page && field == "content-type: text/html")));
    if !is_page && !response.body.is_empty() {
        facts.push(format!("body {}", response.text()));
    }
    let mut text = facts.join(" | ");
    let usual = usual_fields(line, over_tls.is_some());
    for ((pod, earlier), service) in pods.iter().zip(earlier).zip(SERVICES) {
        let is_clients = |head: &Head| head.header("User-Agent") != Some("narthex-diagnosis");
        for head in pod.requests_from(earlier).into_iter().filter(is_clients) {
            text += &format!(" <- {service} {} {}", head.word(0), head.target());
            let is_usual =
                |field: &String| usual.iter().any(|(a, b)| *field == format!("{a}: {b}"));
            let others = fields_of(&head).into_iter().filter(|field| !is_usual(field));
            let absent = usual.keys().filter(|name| head.header(name).is_none());
            text.extend(others.map(|field| format!(" | {field}")));
            text.extend(absent.map(|name| format!(" | no {name}")));
        }
    }
    text
}

fn fields_of(head: &Head) -> Vec<String> {
    let fields = head.fields.iter().map(|(name, value)| (name.to_ascii_lowercase(), value));
    let compared = fields.filter(|(name, _)| !UNCOMPARED.contains(&name.as_str()));
    let mut fields = Vec::from_iter(compared.map(|(name, value)| format!("{name}: {value}")));
    fields.sort();
    fields
}

/// What a pod gets if nothing is configured, which an answer leaves out.
fn usual_fields(line: &str, is_tls: bool) -> BTreeMap<String, &str> {
    let sent = Vec::from_iter(line.split(" | ").filter_map(|field| field.split_once(": ")));
    let wish = |name| sent.iter().find(|(own, _)| *own == name).map(|(_, value)| *value);
    let host = wish("Host").and_then(|host| host.split(':').next()).unwrap_or(HOST);
    let client = wish("From").unwrap_or(CLIENT);
    let added = [
        ("Host", host),
        ("X-Forwarded-For", client),
        ("X-Forwarded-Host", host),
        ("X-Forwarded-Port", if is_tls { "443" } else { "80" }),
        ("X-Forwarded-Proto", if is_tls { "https" } else { "http" }),
        ("X-Real-IP", client),
        ("X-Request-ID", "1"),
    ];
    let passed = sent.iter().filter(|(name, _)| !["Body", "Connection", "From"].contains(name));
    passed.chain(&added).map(|(name, value)| (name.to_ascii_lowercase(), *value)).collect()
}
