//! The OWASP Core Rule Set, by its own tests and beside libmodsecurity.

use std::collections::{BTreeSet, HashMap};

use narthex_model::{Case as LetterCase, Pattern};

use super::modsecurity::{self, Nginx};
use super::regression::{Case, Log, cases, serve_as_backend};
use super::*;

/// What the rule set's manual asks for, to run its tests.
const FOR_TESTS: &str = r#"
Include /etc/nginx/modsecurity/modsecurity.conf
SecAuditEngine On
SecAuditLogParts AHZ
SecAction "id:900005,phase:1,nolog,pass,setvar:tx.blocking_paranoia_level=4,setvar:tx.crs_validate_utf8_encoding=1,\
    setvar:tx.arg_name_length=100,setvar:tx.arg_length=400,setvar:tx.total_arg_length=64000,setvar:tx.max_num_args=255,\
    setvar:tx.max_file_size=64100,setvar:tx.combined_file_sizes=65535"
Include /etc/nginx/owasp-modsecurity-crs/crs-setup.conf
Include /etc/nginx/owasp-modsecurity-crs/rules/*.conf
"#;

/// Has every name lead to a backend of the tests', through these rules.
fn serve_all(lab: &Lab, rules: &str, more: &[(&str, &str)]) -> Pod {
    use_core_rules(lab);
    let own = [
        ENABLE,
        (SNIPPET, rules),
        ("client-body-timeout", "1"),
        ("client-header-timeout", "1"),
        ("disable-access-log", "true"),
    ];
    configure(lab, &[&own, more].concat());
    let [pod] = lab.service("web");
    serve_as_backend(&pod);
    lab.ingress(&["/ Prefix web"]).host("").apply();
    lab.narthex();
    pod
}

#[test]
fn its_own_tests_pass() {
    with_tools(|lab| {
        serve_all(lab, FOR_TESTS, &[("ignore-invalid-headers", "false")]);
        let cases = cases();
        assert_eq!(BTreeSet::from_iter(cases.iter().map(|case| &case.name)).len(), 4131);
        let statuses = Vec::from_iter(cases.iter().map(|case| case.send(NODE)));
        lab.get("/last").send();
        lab.narthex().signal(rustix::process::Signal::INT);
        lab.narthex().wait();
        let by_client = |it: Value| (it["client_ip"].as_str().unwrap().to_owned(), it);
        let transactions = HashMap::<_, _>::from_iter(audited(lab).into_iter().map(by_client));

        let mut report = String::new();
        for (case, status) in cases.iter().zip(statuses) {
            let transaction = transactions.get(&case.client.to_string());
            if passes(case, status, transaction) {
                continue;
            }
            let kind = if transaction.is_none() { "is refused as invalid HTTP" } else { "fails" };
            let status = status.map_or("no status".into(), |status| status.to_string());
            report += &format!("{} {kind}, with {status}\n", case.name);
        }
        insta::assert_snapshot!("regression", report);
    });
}

fn passes(Case { output, .. }: &Case, status: Option<u16>, transaction: Option<&Value>) -> bool {
    let Log { expect_ids, no_expect_ids, match_regex, no_match_regex } = &output.log;
    let ids = transaction.map(rule_ids).unwrap_or_default();
    let messages = transaction.into_iter().flat_map(|it| it["messages"].as_array().unwrap());
    let log = String::from_iter(messages.map(|it| {
        let [id, data] = ["ruleId", "data"].map(|key| it["details"][key].as_str().unwrap());
        let data = data.replace('\n', "\\x0a");
        format!("[id \"{id}\"] [msg \"{}\"] [data \"{data}\"]\n", it["message"].as_str().unwrap())
    }));
    let is_found = |source: &String| {
        Pattern::new(source, LetterCase::Sensitive).unwrap().is_match(log.as_bytes()).unwrap()
    };
    output.expect_error == status.is_none()
        && output.status.is_none_or(|expected| status == Some(expected))
        && expect_ids.iter().all(|id| ids.contains(id))
        && !no_expect_ids.iter().any(|id| ids.contains(id))
        && match_regex.iter().all(is_found)
        && !no_match_regex.iter().any(is_found)
}

#[test]
fn at_its_defaults_the_verdicts_on_attacks_are_libmodsecuritys() {
    with_tools(|lab| {
        let _nginx = beside_nginx(lab);
        let mut blocked = 0;
        let mut report = String::new();
        for case in cases() {
            let [own, theirs] = [NODE, modsecurity::ADDRESS].map(|address| case.send(address));
            blocked += usize::from(theirs == Some(403));
            // nginx has sent its 200 by the time that libmodsecurity objects to a response's body.
            let is_about_response = case.request.starts_with(b"POST /reflect ");
            if (own == Some(200)) != (theirs == Some(200)) && !is_about_response {
                report += &format!("{}: narthex {own:?}, nginx {theirs:?}\n", case.name);
            }
        }
        assert!(blocked > 2000, "{blocked}");
        insta::assert_snapshot!("verdicts", report);
    });
}

#[test]
fn at_its_defaults_the_false_alarms_are_libmodsecuritys() {
    with_tools(|lab| {
        let _nginx = beside_nginx(lab);
        let mut alarms = 0;
        let requests = ordinary_requests();
        for request in &requests {
            let own = request.status();
            let theirs = request.clone().address(modsecurity::ADDRESS).status();
            assert_eq!(own, theirs, "{}", String::from_utf8_lossy(&request.bytes()));
            alarms += usize::from(own != 200);
        }
        // Some of the texts do look like attacks, and most do not.
        assert!(alarms > 0 && alarms < requests.len() / 4, "{alarms} of {}", requests.len());
    });
}

fn beside_nginx(lab: &Lab) -> Nginx {
    let rules = format!("{STOCK}\nSecRuleEngine On\nSecAuditEngine Off");
    Nginx::start(&serve_all(lab, &rules, &[("enable-owasp-modsecurity-crs", "true")]))
}

/// Each text in each place where applications take one.
fn ordinary_requests() -> Vec<Request> {
    let mut requests = Vec::new();
    for text in include_str!("ordinary.txt").lines() {
        let encoded = String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        let browser = |target: &str| {
            Request::new(target)
                .header(
                    "User-Agent",
                    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
                )
                .header("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8")
        };
        let post = |content_type: &str, body: String| {
            browser("/api/notes").header("Content-Type", content_type).body(body)
        };
        let part = |parameters: &str| {
            format!("--b1\r\nContent-Disposition: form-data; {parameters}\r\n\r\n{text}\r\n")
        };
        let parts = part("name=\"note\"") + &part("name=\"file\"; filename=\"notes.txt\"");
        let in_xml = text.replace('&', "&amp;").replace('<', "&lt;");
        requests.extend([
            browser(&format!("/search?q={encoded}&page=2")),
            browser("/").header("Cookie", &format!("theme=dark; last={encoded}")),
            browser("/").header("Referer", &format!("https://shop.test/search?q={encoded}")),
            post("application/x-www-form-urlencoded", format!("note={encoded}&send=1")),
            post("application/json", json!({"notes": [{"id": 7, "text": text}]}).to_string()),
            post(
                "application/xml",
                format!("<?xml version=\"1.0\"?><note id=\"7\">{in_xml}</note>"),
            ),
            post("multipart/form-data; boundary=b1", parts + "--b1--\r\n"),
        ]);
    }
    requests
}
