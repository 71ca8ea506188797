//! The audit log's line for a transaction, in the JSON that libmodsecurity writes.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::act::{HIDDEN, is_secret_name};
use super::{Match, Transaction};
use crate::rule::Variable::{self, *};
use crate::rule::to_number;
use crate::settings::{AuditEngine, Engine};

/// A line has no more of each body.
const MAX_BODY: usize = 64 << 10;

impl Transaction {
    /// Whether the settings ask for a line.
    pub fn is_audited(&self) -> bool {
        let relevant = self.rules.settings.audit.relevant_status.as_ref();
        match self.audit_engine {
            _ if self.engine == Engine::Off => false,
            AuditEngine::Off => false,
            AuditEngine::On => true,
            AuditEngine::RelevantOnly => {
                let status = self.store.get(ResponseStatus);
                self.matches.iter().any(|found| found.is_audited)
                    || relevant.is_some_and(|pattern| pattern.is_match(status).unwrap_or(true))
            }
        }
    }

    /// It has no line break. `server` names the machine.
    pub fn audit_line(&self, server: &str) -> String {
        let version = self.text(RequestProtocol).trim_start_matches("HTTP/").parse::<f64>();
        let mut request = json!({
            "method": self.text(RequestMethod),
            "http_version": version.unwrap_or_default(),
            "uri": self.text(RequestUriRaw),
        });
        let mut response = json!({ "http_code": self.number(ResponseStatus) });
        let parts = self.audit_parts;
        if parts.has(b'B') {
            request["headers"] = self.headers(RequestHeaders);
        }
        if parts.has(b'C') {
            request["body"] = self.text(RequestBody).into();
        }
        if parts.has(b'E') {
            response["body"] = self.text(ResponseBody).into();
        }
        if parts.has(b'F') {
            response["headers"] = self.headers(ResponseHeaders);
        }
        let mut transaction = json!({
            "client_ip": self.text(RemoteAddr),
            "time_stamp": self.timestamp().strftime("%a %b %e %H:%M:%S %Y").to_string(),
            "server_id": server,
            "client_port": self.number(RemotePort),
            "host_ip": self.text(ServerAddr),
            "host_port": self.number(ServerPort),
            "unique_id": self.text(UniqueId),
            "request": request,
            "response": response,
        });
        if parts.has(b'H') {
            transaction["producer"] = json!({
                "modsecurity": concat!("narthex ", env!("CARGO_PKG_VERSION")),
                "connector": "narthex",
                "secrules_engine": if self.blocks() { "Enabled" } else { "DetectionOnly" },
                "components": self.rules.settings.components,
            });
            transaction["messages"] = self.matches.iter().map(message).collect();
        }
        json!({ "transaction": transaction }).to_string()
    }

    /// What the logs know it by.
    pub fn id(&self) -> Cow<'_, str> {
        self.text(UniqueId)
    }

    fn text(&self, variable: Variable) -> Cow<'_, str> {
        let text = self.store.get(variable);
        String::from_utf8_lossy(&text[..text.len().min(MAX_BODY)])
    }

    fn number(&self, variable: Variable) -> i64 {
        to_number(self.store.get(variable))
    }

    fn headers(&self, variable: Variable) -> Value {
        let mut headers = Map::new();
        for (name, value) in self.store.pairs(variable) {
            let value =
                if is_secret_name(name) { HIDDEN.into() } else { String::from_utf8_lossy(value) };
            match headers.entry(String::from_utf8_lossy(name)).or_insert(Value::Null) {
                Value::String(earlier) => earlier.extend([", ", &value]),
                absent => *absent = value.into(),
            }
        }
        headers.into()
    }
}

fn message(found: &Match) -> Value {
    json!({
        "message": found.message,
        "details": {
            "match": found.description,
            "reference": "",
            "ruleId": found.rule.to_string(),
            "file": found.file.as_deref().unwrap_or("snippet"),
            "lineNumber": found.line.to_string(),
            "data": found.data,
            "severity": found.severity.to_string(),
            "ver": found.version,
            "rev": found.revision,
            "tags": found.tags,
            "maturity": found.maturity.to_string(),
            "accuracy": found.accuracy.to_string(),
        },
    })
}
