//! Reads the Core Rule Set's regression tests, and sends them as its own runner, go-ftw, would.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use socket2::{Domain, Socket, Type};

use crate::lab::*;

pub(super) struct Case {
    /// Such as `920100-2`.
    pub(super) name: String,
    pub(super) request: Vec<u8>,
    pub(super) output: Output,
    /// Each has an address of its own, by which the audit log tells them apart.
    pub(super) client: Ipv4Addr,
}

#[derive(Deserialize)]
struct File {
    rule_id: u64,
    #[serde(default)]
    tests: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    test_id: u64,
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
struct Stage {
    input: Input,
    output: Output,
}

#[derive(Deserialize)]
struct Input {
    method: Option<String>,
    uri: Option<String>,
    version: Option<String>,
    headers: Option<BTreeMap<String, Option<String>>>,
    data: Option<String>,
    encoded_request: Option<String>,
    autocomplete_headers: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Output {
    pub(super) status: Option<u16>,
    #[serde(default)]
    pub(super) expect_error: bool,
    #[serde(default)]
    pub(super) log: Log,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Log {
    pub(super) expect_ids: Vec<u64>,
    pub(super) no_expect_ids: Vec<u64>,
    pub(super) match_regex: Option<String>,
    pub(super) no_match_regex: Option<String>,
}

pub(super) fn cases() -> Vec<Case> {
    let entries = fs::read_dir(format!("{}/tests", core_rules())).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let file = serde_saphyr::from_str::<Option<File>>(&fs::read_to_string(&path).unwrap());
        let Some(File { rule_id, tests }) =
            file.unwrap_or_else(|error| panic!("{path:?}: {error}"))
        else {
            continue;
        };
        for Test { test_id, stages } in tests {
            for Stage { input, output } in stages {
                let client =
                    Ipv4Addr::from(u32::from(Ipv4Addr::new(10, 250, 0, 1)) + cases.len() as u32);
                cases.push(Case {
                    name: format!("{rule_id}-{test_id}"),
                    request: input.bytes(),
                    output,
                    client,
                });
            }
        }
    }
    cases
}

/// Has a pod answer as the tests' own backend does.
pub(super) fn serve_as_backend(pod: &Pod) {
    pod.on_request(|call| {
        let mut body = Vec::new();
        call.copy_body(&mut body)?;
        let wanted = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let text = if call.head.target() == "/reflect" { wanted["body"].as_str() } else { None };
        call.answer(200, &["Content-Type: text/plain"], text.unwrap_or_default().as_bytes())
    });
}

impl Case {
    /// The status, unless the server has closed the connection or waits for more.
    pub(super) fn send(&self, address: &str) -> Option<u16> {
        let exchange = || {
            let mut socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            socket.bind(&SocketAddr::from((self.client, 0)).into())?;
            socket.connect(&SocketAddr::new(address.parse().unwrap(), 80).into())?;
            socket.set_read_timeout(Some(Duration::from_secs(10)))?;
            socket.write_all(&self.request)?;
            let mut start = [0; 12];
            socket.read_exact(&mut start)?;
            io::Result::Ok(start)
        };
        str::from_utf8(&exchange().ok()?[9..]).ok()?.parse().ok()
    }
}

impl Input {
    fn bytes(self) -> Vec<u8> {
        if let Some(encoded) = self.encoded_request {
            return BASE64_STANDARD.decode(String::from_iter(encoded.split_whitespace())).unwrap();
        }
        let method = self.method.unwrap_or("GET".into());
        let headers = self.headers.into_iter().flatten();
        let mut headers =
            Vec::from_iter(headers.map(|(name, value)| (name, value.unwrap_or_default())));
        let mut data = with_repeats(&self.data.unwrap_or_default());
        let completes = self.autocomplete_headers != Some(false);
        let mut complete = |name: &str, value: Option<String>| {
            let own = headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
            let own = own.map(|(_, value)| value.clone());
            let added = if completes && own.is_none() { value } else { None };
            headers.extend(added.clone().map(|value| (name.into(), value)));
            own.or(added).unwrap_or_default()
        };
        let form = "application/x-www-form-urlencoded";
        let content_type =
            complete("Content-Type", if data.is_empty() { None } else { Some(form.into()) });
        if completes && content_type == form && !data.contains(['%', '+']) {
            data = form_encoded(&data);
        } else if content_type.contains("multipart/form-data;") {
            data = data.replace('\n', "\r\n");
        }
        let has_body = !data.is_empty() || ["POST", "PUT", "PATCH", "DELETE"].contains(&&*method);
        complete("Content-Length", if has_body { Some(data.len().to_string()) } else { None });
        complete("Connection", Some("close".into()));
        let headers =
            String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let uri = self.uri.unwrap_or("/".into());
        let version = self.version.unwrap_or("HTTP/1.1".into());
        format!("{method} {uri} {version}\r\n{headers}\r\n{data}").into()
    }
}

/// Expands the one template that the tests use, `{{ "1" | repeat 152 }}`.
fn with_repeats(data: &str) -> String {
    let expanded = || {
        let (before, rest) = data.split_once("{{ \"")?;
        let (text, rest) = rest.split_once("\" | repeat ")?;
        let (count, after) = rest.split_once(" }}")?;
        Some([before, &text.repeat(count.parse().ok()?), &with_repeats(after)].concat())
    };
    expanded().unwrap_or(data.into())
}

fn form_encoded(data: &str) -> String {
    let escaped = |text: &str| {
        String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())).replace('*', "%2A")
    };
    let pair = |pair: &str| Vec::from_iter(pair.splitn(2, '=').map(escaped)).join("=");
    Vec::from_iter(data.split('&').map(pair)).join("&")
}
