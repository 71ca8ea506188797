//! ModSecurity's rules on real traffic. The language itself is tested in its own crate.

mod bodies;
mod core_rules;
mod loading;
mod modsecurity;
mod regression;
mod telling;

use crate::lab::*;

const ENABLE: (&str, &str) = ("enable-modsecurity", "true");
const CORE: (&str, &str) = ("enable-owasp-core-rules", "true");
const SNIPPET: &str = "modsecurity-snippet";
const STOCK: &str = "Include /etc/nginx/modsecurity/modsecurity.conf";
const DENY: &str = r#"SecRule ARGS "@contains evil" "id:1,phase:2,deny""#;
const INJECTION: &str = "/?id=1%27%20or%201=1--";

/// Allows snippets, beside these keys of the ConfigMap.
fn configure(lab: &Lab, more: &[(&str, &str)]) {
    let mut data =
        json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"});
    for (key, value) in more {
        data[key] = json!(value);
    }
    lab.settings(data);
}

/// Has the Ingress `main` block by these rules.
fn enforce(lab: &Lab, rules: &str, more: &[(&str, &str)]) {
    let rules = format!("{rules}\nSecRuleEngine On");
    lab.annotate(&[&[ENABLE, (SNIPPET, &rules)], more].concat());
}

fn use_core_rules(lab: &Lab) -> String {
    let flag = format!("--modsecurity-root={}", core_rules());
    lab.flags(&[&flag]);
    flag
}

/// The `transaction` of each whole line of the audit log.
fn audited(lab: &Lab) -> Vec<Value> {
    let log = lab.narthex().log();
    let lines = log
        .split_inclusive('\n')
        .filter(|line| line.starts_with("{\"transaction\"") && line.ends_with('\n'));
    lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["transaction"].take()).collect()
}

fn rule_ids(transaction: &Value) -> Vec<u64> {
    let messages = transaction["messages"].as_array().unwrap().iter();
    messages.map(|it| it["details"]["ruleId"].as_str().unwrap().parse().unwrap()).collect()
}
