use super::*;

#[test]
fn what_cannot_be_honoured_is_named_with_its_line() {
    for (directive, why) in [
        ("SecRule ARGS x deny", "no id"),
        ("SecRule GEO:COUNTRY_CODE x id:1", "no variable \"GEO\""),
        ("SecRule IP:count x id:1", "keeps no collection"),
        ("SecAction id:1,setvar:ip.count=+1", "keeps no collection"),
        ("SecRule XML:/a/b x id:1", "XPath"),
        ("SecRule FILES \"@inspectFile /bin/true\" id:1", "no operator @inspectFile"),
        ("SecAction id:1,exec:/bin/true", "runs no programs"),
        ("SecAction id:1,t:lowercased", "no transformation"),
        ("SecRule ARGS \"@rx (\" id:1", "cannot be used"),
        ("SecRule ARGS \"@rx %{tx.a}\" id:1", "macro"),
        ("SecRule ARGS \"@pmFromFile https://a.test/etc/nginx/modsecurity/a\" id:1", "is outside"),
        ("SecRule ARGS x id:1,chain", "no SecRule follows"),
        ("SecRule ARGS \"x id:1", "not closed"),
        ("Include /etc/nginx/modsecurity/../../passwd", "is outside"),
        ("Include /etc/nginx/modsecurity/own.conf", "is absent"),
        ("SecRemoteRules key https://a.test/", "fetches no rules"),
        ("SecAction id:1 SecAction id:1", "an earlier rule has the id 1"),
        ("SecRuleEngine Yes", "none of On"),
        ("SecRuleEngin On", "unknown"),
    ] {
        let block =
            Library::default().snippet(&format!("# First\n\n{directive}\nSecAuditEngine On"));
        let [fault] = block.faults() else { panic!("{directive}: {:?}", block.faults()) };
        assert!(fault.line == 3 && fault.problem.contains(why), "{directive}: {fault:?}");
    }
}

#[test]
fn no_link_of_a_broken_chain_stands_alone() {
    let library = Library::default();
    let links =
        ["SecRule ARGS . id:1,deny,chain", "SecRule ARGS . id:2,chain", "SecRule ARGS . id:3"];
    for broken in links {
        let text = links.join("\n").replace(broken, &broken.replace("ARGS", "ENV"));
        let block = library.snippet(&format!("{text}\nSecAction id:4"));
        let mut transaction = Transaction::new(library.rule_set(&[block]), &request("/?a=1", ""));
        transaction.inspect_request_head().unwrap();
        assert_eq!(Vec::from_iter(transaction.matches().iter().map(|it| it.rule)), [4], "{text}");
    }
}

#[test]
fn rules_may_block_if_they_say_so_or_cannot_be_read() {
    let stock = "Include /etc/nginx/modsecurity/modsecurity.conf
        Include /etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf";
    let library = Library::default();
    for (rules, may_block) in [
        ("secruleengine \"on\"", true),
        ("SecRuleEngine On\nSecRuleEngine DetectionOnly", false),
        ("# SecRuleEngine On\nSecAuditEngine On", false),
        (stock, false),
        (&format!("{stock}\nSecRuleEngine On"), true),
        (&format!("{stock}\nInclude /own.conf"), true),
        ("Include /etc/nginx/owasp-modsecurity-crs/rules/../../own.conf", true),
        ("SecRuleEngine DetectionOnly\nInclude /own.conf", false),
        ("SecRemoteRules key https://rules.test/", true),
        ("SecRule ARGS \"x\" \"id:1,log,msg:'an Include attempt'\"", false),
        ("SecRule ARGS \"#\" \\\n \"id:1,\\\n ctl:ruleEngine=On\"", true),
        ("SecRule ENV x id:1,ctl:ruleEngine=On", true),
        ("SecRule ARGS \"x\nSecRuleEngine On", true),
    ] {
        assert_eq!(library.rule_set(&[library.snippet(rules)]).may_block(), may_block, "{rules}");
    }
}

#[test]
fn a_short_snippet_cannot_take_much_memory() {
    let rules =
        String::from_iter((1..200).map(|id| format!("SecRule ARGS [a-z]{{9{id:03}}} id:{id}\n")));
    let block = Library::default().snippet(&rules);
    assert!(block.size() < 20 << 20 && block.faults()[0].problem.contains("more than 16 MiB"));
}
