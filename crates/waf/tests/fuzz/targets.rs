//! What the fuzzers run. None of it may panic, whatever the input.

use std::sync::{Arc, LazyLock};
use std::time::UNIX_EPOCH;

use narthex_waf::{Library, RECOMMENDED, Request, RuleSet, Transaction, try_request};

const CONTENT_TYPES: [&str; 4] = [
    "application/x-www-form-urlencoded",
    "application/json",
    "application/xml",
    "multipart/form-data; boundary=b",
];
/// They take each value through libinjection and all the decoders.
const RULES: &str = r#"
SecRuleEngine On
SecRule ARGS|ARGS_NAMES|FILES|XML:/*|XML://@*|MULTIPART_PART_HEADERS|REQUEST_BODY "@detectSQLi" \
    "id:1,phase:2,capture,multiMatch,t:utf8toUnicode,t:urlDecodeUni,t:htmlEntityDecode,t:jsDecode,t:cssDecode,\
    t:escapeSeqDecode,t:sqlHexDecode,t:replaceComments,t:cmdLine,t:normalizePathWin,t:base64Decode"
SecRule ARGS|XML:/*|REQUEST_BODY "@detectXSS" "id:2,phase:2,multiMatch,t:removeComments,t:base64DecodeExt"
"#;

fn request<'a>(target: &'a [u8], content_type: &'a [u8]) -> Request<'a> {
    Request {
        id: b"1".into(),
        time: UNIX_EPOCH,
        client: ([192, 0, 2, 1], 1).into(),
        server: ([192, 0, 2, 2], 80).into(),
        method: "POST",
        target,
        protocol: "HTTP/1.1",
        headers: vec![
            (b"Host", b"a.test"),
            (b"Cookie", b"a=1; b"),
            (b"Content-Type", content_type),
        ],
    }
}

fn run(rules: &Arc<RuleSet>, request: &Request, body: &[u8]) {
    let mut transaction = Transaction::new(rules.clone(), request);
    let _ = transaction.inspect_request_head();
    let _ = transaction.inspect_request_body(body.into(), false);
    transaction.set_response(200, request.headers.iter().copied());
    let _ = transaction.inspect_response_head();
    let _ = transaction.inspect_response_body(body.into(), false);
    transaction.finish();
    assert!(!transaction.audit_line("").contains('\n'));
}

/// Compiles the input as a snippet, and runs what comes of it.
pub fn rules(input: &[u8]) {
    let library = Library::default();
    let rules = library.rule_set(&[library.snippet(&String::from_utf8_lossy(input))]);
    let request = request(b"/a/%2e./b?a=1&b=%27+or+1", CONTENT_TYPES[0].as_bytes());
    run(&rules, &request, b"c=%u0041<&c");
    try_request(&rules, &request, Some(b"a=1"));
}

/// The first byte chooses the parser. For one choice, the first line is the multipart parameters.
pub fn bodies(input: &[u8]) {
    static RULE_SET: LazyLock<Arc<RuleSet>> = LazyLock::new(|| {
        let library = Library::default();
        library.rule_set(&[library.snippet(RULES), library.file(RECOMMENDED)])
    });
    let Some((choice, body)) = input.split_first() else { return };
    match CONTENT_TYPES.get(usize::from(choice % 5)) {
        Some(content_type) => run(&RULE_SET, &request(b"/", content_type.as_bytes()), body),
        None => {
            let (line, body) =
                body.split_at(body.iter().take_while(|byte| **byte != b'\n').count());
            run(&RULE_SET, &request(line, &[b"multipart/form-data", line].concat()), body);
        }
    }
}
