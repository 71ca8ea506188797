//! ModSecurity's language, by what its reference manual says.
#![allow(clippy::unwrap_used)]

mod bodies;
mod faults;
mod rules;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use narthex_waf::{Library, Request, RuleSet, Transaction};

/// Each text is a block of its own. The engine is on, unless one of them says otherwise.
fn rule_set(blocks: &[&str]) -> Arc<RuleSet> {
    let library = Library::default();
    let blocks = blocks.iter().chain(&["SecRuleEngine On"]).map(|text| library.snippet(text));
    let blocks = Vec::from_iter(blocks);
    for block in &blocks {
        assert_eq!(block.faults(), []);
    }
    library.rule_set(&blocks)
}

fn request<'a>(target: &'a str, content_type: &'a str) -> Request<'a> {
    Request {
        id: b"id".into(),
        time: UNIX_EPOCH + Duration::from_secs(86_400 + 7 * 3600),
        client: ([192, 0, 2, 1], 1000).into(),
        server: ([192, 0, 2, 2], 80).into(),
        method: "POST",
        target: target.as_bytes(),
        protocol: "HTTP/1.1",
        headers: vec![
            (b"Host", b"shop.test:80"),
            (b"Cookie", b"theme=dark; id=a=b"),
            (b"Authorization", b"Basic YW5uOnB3"),
            (b"Content-Type", content_type.as_bytes()),
        ],
    }
}

/// The status, and the message of each rule that has matched or else its id.
fn outcome(blocks: &[&str], request: &Request, body: &[u8]) -> (u16, Vec<String>) {
    let mut transaction = Transaction::new(rule_set(blocks), request);
    let verdict = transaction.inspect_request_head().and_then(|()| {
        let is_read = transaction.request_body_limit().is_some();
        transaction.inspect_request_body(if is_read { body.into() } else { Vec::new() }, false)
    });
    let matches = transaction.matches().iter().map(|found| {
        if found.message.is_empty() { found.rule.to_string() } else { found.message.clone() }
    });
    (verdict.err().map_or(200, |it| it.status), matches.collect())
}

/// Such as `403 1 2`.
fn get(blocks: &[&str], target: &str) -> String {
    let (status, matches) = outcome(blocks, &request(target, ""), b"");
    [vec![status.to_string()], matches].concat().join(" ")
}
