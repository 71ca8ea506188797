//! What a firewall's owner is told: reasons, metrics, the audit log, `explain` and `check`.

use std::process::Command;

use super::*;

fn narthex(lab: &Lab, arguments: &[&str]) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_narthex")).args(arguments).arg(lab.source()).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn a_block_has_a_reason_a_count_and_an_audit_line_without_credentials() {
    in_cluster(|lab| {
        lab.flags(&[&use_core_rules(lab), "--enable-metrics"]);
        configure(lab, &[]);
        enforce(lab, STOCK, &[CORE, ("modsecurity-transaction-id", "id-$req_id")]);
        let request =
            lab.get(INJECTION).header("X-Request-ID", "r1").header("Authorization", "Bearer t0ken");
        assert_eq!(request.header("Cookie", "session=t0ken' or 1=1--").status(), 403);

        let line = lab.narthex().line_with("firewall_blocked");
        assert!(line.contains("rule 949110, after 942100") && line.contains("shop/main"), "{line}");
        eventually("it is audited", || !audited(lab).is_empty());
        let [transaction] = &audited(lab)[..] else { panic!("{:?}", audited(lab)) };
        assert_eq!(rule_ids(transaction), [942100, 949110, 980170]);
        for (pointer, value) in [
            ("/unique_id", json!("id-r1")),
            ("/client_ip", json!(CLIENT)),
            ("/request/uri", json!(INJECTION)),
            ("/request/http_version", json!(1.1)),
            ("/request/headers/Host", json!(HOST)),
            ("/response/http_code", json!(403)),
            ("/producer/secrules_engine", json!("Enabled")),
            ("/producer/components/0", json!("OWASP_CRS/4.22.0")),
            ("/messages/0/details/severity", json!("2")),
        ] {
            assert_eq!(transaction.pointer(pointer), Some(&value), "{pointer}");
        }
        assert!(!lab.narthex().log().contains("t0ken"));

        let metrics = lab.get("/metrics").port(10254).send();
        for start in [
            "narthex_firewall_matches_total{rule=\"942100\"",
            "narthex_failures_total{reason=\"firewall_blocked\"",
        ] {
            let line = metrics.text().lines().find(|line| line.starts_with(start)).expect(start);
            assert!(line.ends_with("namespace=\"shop\",name=\"main\"} 1"), "{line}");
        }
    });
}

#[test]
fn explain_gives_an_exclusion_that_lets_that_request_pass_and_no_other() {
    with_tools(|lab| {
        let root = use_core_rules(lab);
        configure(lab, &[]);
        let json = r#"{"post": {"html": "<script>alert(1)</script>"}}"#;
        let cases = [
            ("/find?q=1%27%20or%201=1--", None, "/find?other=1%27%20or%201=1--"),
            ("/caf%C3%A9%20x?a%22b=;cat%20/etc/passwd", None, "/cafe?a=;cat%20/etc/passwd"),
            ("/posts", Some(json), "/posts?html=<script>alert(1)</script>"),
        ];
        let mut rules = STOCK.to_owned();
        for (target, body, _) in cases {
            enforce(lab, &rules, &[CORE]);
            let url = format!("http://{HOST}{target}");
            let mut arguments = vec!["explain", &url, &root, "--configmap=edge/settings"];
            arguments.extend(
                body.into_iter().flat_map(|it| ["-HContent-Type: application/json", "-d", it]),
            );
            let text = narthex(lab, &arguments);
            assert!(
                text.contains("Rule 949110 matches") && text.contains("firewall_blocked"),
                "{text}"
            );
            let exclusion = text.lines().find_map(|line| Some(&line[line.find("SecRule ")?..]));
            rules = format!("{}\n{rules}", exclusion.expect(&text));
        }
        enforce(lab, &rules, &[CORE]);
        for (target, body, other) in cases {
            let request = match body {
                Some(body) => lab.get(target).header("Content-Type", "application/json").body(body),
                None => lab.get(target),
            };
            assert_eq!(
                [request.status(), lab.get(other).status()],
                [200, 403],
                "{target}\n{rules}"
            );
        }
    });
}

#[test]
fn check_finds_a_bad_rule_and_does_not_miss_files_that_only_the_image_has() {
    from_files(|lab| {
        configure(lab, &[]);
        let check = || {
            let report = narthex(lab, &["check", "-ojson", "--configmap=edge/settings"]);
            let findings = serde_json::from_str::<Value>(&report).unwrap()["findings"].take();
            let is_about_rules = |it: &&Value| it["reason"].as_str().unwrap().contains("Firewall");
            let findings = findings.as_array().unwrap().iter().filter(is_about_rules);
            Vec::from_iter(
                findings.map(|it| format!("{} {}", it["severity"], it["reason"]).replace('"', "")),
            )
        };
        enforce(lab, DENY, &[CORE]);
        assert_eq!(check(), ["note FirewallRulesNotFound"]);
        let text = narthex(lab, &["explain", HOST, "--configmap=edge/settings"]);
        assert!(text.contains("rules are not loaded here"), "{text}");
        enforce(lab, "SecRule ARGS \"@rx (\" id:1", &[]);
        assert_eq!(check(), ["error InvalidFirewallRule"]);
    });
}
