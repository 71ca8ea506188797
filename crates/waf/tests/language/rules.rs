use super::*;

#[test]
fn each_variable_has_its_part_of_the_request() {
    for (variable, value) in [
        ("ARGS.b", "x y"),
        ("ARGS_COMBINED_SIZE", "6"),
        ("ARGS_GET_NAMES", "a"),
        ("AUTH_TYPE", "Basic"),
        ("QUERY_STRING", "a=1&B=x+y"),
        ("REMOTE_ADDR", "192.0.2.1"),
        ("REMOTE_USER", "ann"),
        ("REQUEST_BASENAME", "c d"),
        ("REQUEST_COOKIES.id", "a=b"),
        ("REQUEST_FILENAME", "/a/c d"),
        ("REQUEST_HEADERS:host", "shop.test:80"),
        ("REQUEST_LINE", "POST /a/c%20d?a=1&B=x+y HTTP/1.1"),
        ("REQUEST_URI", "/a/c d?a=1&B=x+y"),
        ("SERVER_NAME", "shop.test"),
        ("TIME_HOUR", "07"),
        ("rule.id", "1"),
    ] {
        let rule = format!("SecAction \"id:1,msg:'%{{{variable}}}'\"");
        assert_eq!(get(&[&rule], "/a/c%20d?a=1&B=x+y"), format!("200 {value}"), "{variable}");
    }
}

#[test]
fn each_operator_takes_one_value_and_not_another() {
    for (operator, yes, no) in [
        ("^a.c$", "abc", "ABC"),
        ("!@rx ^(?!admin)", "admin", "user"),
        ("@pm one tw|6f|", "a+TWO", "three"),
        ("@beginsWith ab", "abc", "cab"),
        ("@endsWith ab", "cab", "abc"),
        ("@containsWord or", "a+or+b", "word"),
        ("@streq %{SERVER_NAME}", "shop.test", "shop.test2"),
        ("@within GET HEAD", "HEAD", "PUT"),
        ("@eq 0", "none", "1"),
        ("@gt -2", "-1x", "-2"),
        ("@ipMatch 10.0.0.0/8, ::1", "::ffff:10.1.1.1", "11.0.0.1"),
        ("@detectSQLi", "1'+or+'1'='1", "O'Neill"),
        ("@detectXSS", "<script>", "a<3"),
        ("@validateByteRange 48-57, 65", "1B", "1A"),
        ("@validateUrlEncoding", "%25g", "%2541"),
        ("@validateUtf8Encoding", "%c0%af", "%c3%a9"),
    ] {
        let rule = format!("SecRule ARGS:a \"{operator}\" id:1,deny");
        let outcomes = [yes, no].map(|value| get(&[&rule], &format!("/?a={value}")));
        assert_eq!(outcomes, ["403 1", "200"], "{operator}");
    }
}

#[test]
fn targets_are_chosen_counted_and_excluded() {
    let matched = |targets: &str, operator: &str| {
        let rules = format!(
            "SecRule {targets} \"{operator}\" \"id:1,nolog,setvar:'tx.all=%{{tx.all}} %{{MATCHED_VAR_NAME}}'\"
            SecAction \"id:2,msg:'seen%{{tx.all}}'\""
        );
        get(&[&rules], "/?a=1&ab=1&C=1").replace("200 seen", "")
    };
    assert_eq!(matched("ARGS|!ARGS:c", "1"), " ARGS:a ARGS:ab");
    assert_eq!(matched("ARGS:/^(ab|c)$/|REQUEST_METHOD", "."), " ARGS:ab ARGS:C REQUEST_METHOD");
    assert_eq!(matched("ARGS_NAMES|!ARGS_NAMES:'/b/'|!ARGS:a", "a"), " ARGS_NAMES:a");
    assert_eq!(matched("&ARGS|!ARGS:a", "@eq 2"), " ARGS");
    assert_eq!(matched("&ARGS:none", "@eq 0"), " ARGS");
    assert_eq!(matched("ARGS:none", "!@rx a"), "");
}

#[test]
fn a_chain_acts_only_if_all_its_links_match() {
    let rules = r#"
        SecRule ARGS "^(\w+)-(\w+)$" "id:1,deny,status:418,capture,msg:'%{TX.2}',chain"
            SecRule MATCHED_VARS "@beginsWith x" "t:lowercase,chain"
            SecRule TX:1 "!@streq %{tx.2}""#;
    let outcomes = ["/?a=X1-b", "/?a=y-b", "/?a=x-x"].map(|target| get(&[rules], target));
    assert_eq!(outcomes, ["418 b", "200", "200"]);
}

#[test]
fn skips_and_allowances_pass_over_rules() {
    let rules = r#"
        SecRule ARGS:skip . id:1,skip:1
        SecRule ARGS:after . id:2,skipAfter:END
        SecRule ARGS:phase . id:3,allow:phase
        SecRule ARGS:allow . id:4,allow
        SecRule ARGS:off . id:5,ctl:ruleEngine=Off
        SecAction id:6
        SecMarker END
        SecAction id:7
        SecAction id:8,phase:2,deny"#;
    let outcome = |query| get(&[rules], &format!("/?{query}"));
    assert_eq!(outcome("skip=1&after=1"), "403 1 6 7 8");
    assert_eq!(outcome("after=1&allow=1"), "403 2 7 8");
    assert_eq!(outcome("phase=1"), "403 3 8");
    assert_eq!([outcome("allow=1"), outcome("off=1")], ["200 4", "200 5"]);
    assert_eq!(get(&["SecRuleEngine DetectionOnly", rules], "/?allow=1"), "200 4 6 7 8");
}

#[test]
fn rules_are_removed_and_updated_from_any_block() {
    let rules = r#"SecRule ARGS "evil" "id:10,phase:2,deny,tag:sqli,msg:'Bad'""#;
    for (own, expected) in [
        ("", "403 Bad"),
        ("SecRuleRemoveById 1 5-15", "200"),
        ("SecRuleRemoveByTag sqli", "200"),
        ("SecRuleRemoveByMsg Bad", "200"),
        ("SecRuleUpdateTargetById 10 !ARGS:a", "200"),
        ("SecRuleUpdateTargetByTag sqli !ARGS:b", "403 Bad"),
        ("SecRuleUpdateTargetById 10 !ARGS:a|QUERY_STRING", "403 Bad"),
        ("SecRuleUpdateActionById 10 status:406", "406 Bad"),
        ("SecRuleUpdateActionById 10 pass,nolog", "200"),
        ("SecAction id:1,nolog,ctl:ruleRemoveById=10", "200"),
        ("SecAction id:1,nolog,ctl:ruleRemoveTargetByTag=sqli;ARGS:A", "200"),
        ("SecAction id:1,nolog,ctl:ruleRemoveTargetById=10;ARGS:b", "403 Bad"),
    ] {
        assert_eq!(get(&[own, rules], "/?a=evil"), expected, "{own}");
    }
}

#[test]
fn block_does_what_the_last_defaults_of_its_phase_say() {
    let rule = "SecRule ARGS evil id:1,phase:2,block";
    let deny = "SecDefaultAction phase:2,deny,status:402,nolog,t:lowercase";
    assert_eq!(get(&[rule], "/?a=evil"), "200 1");
    assert_eq!(get(&[rule, deny], "/?a=EVIL"), "402");
    assert_eq!(get(&[&format!("{rule},t:none"), deny], "/?a=EVIL"), "200");
    assert_eq!(get(&[rule, deny, "SecDefaultAction phase:2,log,pass"], "/?a=evil"), "200 1");
}

#[test]
fn directives_are_read_as_people_write_them() {
    for text in [
        "secrule args \"evil\" \"id:'1', DENY\" # Why\r\n",
        "\u{feff}# SecRule ARGS . \\\n  \"id:2,deny\"\nSecRule ARGS \\  \n 'evil' \"id:1,\\\n   deny\"",
        "SecAuditEngine Off SecRuleRemoveById 7 8 SecRule ARGS evil id:1,deny SecDebugLogLevel 0",
        r#"SecAction "id:2,nolog,setvar:tx.a='b, evil'" SecRule ARGS "@within %{tx.a}" id:1,deny"#,
    ] {
        assert_eq!(get(&[text], "/?a=evil"), "403 1", "{text}");
    }
}

#[test]
fn rules_that_would_fill_the_memory_stop_their_request() {
    let doubling = "SecRule ARGS . id:1,setvar:tx.a=x%{tx.a}%{tx.a}";
    let target = format!("/?{}", "a=1&".repeat(64));
    assert_eq!(get(&[doubling], &target), "403");
    assert_eq!(get(&["SecRuleEngine DetectionOnly", doubling], &target), "200");
}
