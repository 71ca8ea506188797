//! Which rules a route gets, in which order, and what follows if some cannot be had.

use std::fs;

use super::*;

type Annotations<'a> = &'a [(&'a str, &'a str)];

/// Gives each case a host, and compares what a harmless and an evil request get there.
fn expect(lab: &Lab, cases: &[(Annotations, &str, &str)]) {
    for (at, (annotations, ..)) in cases.iter().enumerate() {
        lab.ingress(&["/ Prefix web"]).host(&format!("{at}.test")).annotations(annotations).apply();
    }
    for (at, (annotations, harmless, evil)) in cases.iter().enumerate() {
        let served =
            ["/", "/?a=evil"].map(|it| lab.get(it).host(&format!("{at}.test")).send().served());
        assert_eq!(served, [*harmless, *evil], "{annotations:?}");
    }
}

#[test]
fn annotations_turn_it_on_as_in_ingress_nginx() {
    from_files(|lab| {
        configure(lab, &[]);
        let on = format!("SecRuleEngine On\n{DENY}");
        let escaped = r#"SecRuleEngine On
            SecRule ARGS \"evil\" \"phase:2,deny,id:107,status:406,msg:\'No, never\'\""#;
        let in_nginx = format!("modsecurity on; modsecurity_rules '{on}';");
        expect(
            lab,
            &[
                (&[ENABLE], "web", "web"),
                (&[ENABLE, (SNIPPET, &on)], "web", "403"),
                (&[ENABLE, (SNIPPET, escaped)], "web", "406"),
                (&[ENABLE, (SNIPPET, &on.replace('\n', "\r\n"))], "web", "403"),
                (&[ENABLE, (SNIPPET, DENY)], "web", "web"),
                (&[ENABLE, (SNIPPET, &format!("{on}\n{STOCK}"))], "web", "web"),
                (&[ENABLE, (SNIPPET, &format!("{STOCK}\n{on}"))], "web", "403"),
                (&[(SNIPPET, &on)], "web", "web"),
                (&[("enable-modsecurity", "false"), (SNIPPET, &on)], "web", "web"),
                (&[("enable-modsecurity", "on"), (SNIPPET, &on)], "503", "503"),
                (&[("configuration-snippet", &in_nginx)], "web", "403"),
                (&[("server-snippet", &in_nginx)], "web", "403"),
                (
                    &[("server-snippet", &in_nginx), ("configuration-snippet", "modsecurity off;")],
                    "web",
                    "web",
                ),
                (
                    &[
                        ENABLE,
                        (SNIPPET, &on),
                        ("configuration-snippet", "if ($args) { expires 1h; }"),
                    ],
                    "web",
                    "403",
                ),
                (&[ENABLE, (SNIPPET, &on), ("rewrite-target", "/other?")], "web", "403"),
                // Between the blocks of one path, the first to speak wins.
                (
                    &[ENABLE, ("configuration-snippet", &format!("modsecurity_rules '{on}';"))],
                    "web",
                    "web",
                ),
            ],
        );
        lab.narthex().line_with("the firewall is not turned on");
    });
}

#[test]
fn a_path_has_its_own_rules_before_those_of_the_config_map() {
    from_files(|lab| {
        let global = r#"SecRuleEngine On
            SecRule ARGS "@contains evil" "id:1,phase:2,deny,status:410""#;
        configure(lab, &[ENABLE, (SNIPPET, global)]);
        expect(
            lab,
            &[
                (&[], "web", "410"),
                (&[("enable-modsecurity", "false")], "web", "web"),
                (&[(SNIPPET, "SecRuleEngine DetectionOnly")], "web", "web"),
                (&[(SNIPPET, "SecRuleRemoveById 1")], "web", "web"),
                (&[(SNIPPET, &DENY.replace("id:1", "id:2"))], "web", "403"),
                (
                    &[(
                        "server-snippet",
                        "location = / { error_page 404 = @a; } location @a { return 200; }",
                    )],
                    "200",
                    "410",
                ),
                (&[(SNIPPET, "SecRule GEO:COUNTRY_CODE x id:3")], "503", "503"),
            ],
        );
        assert_eq!(lab.get("/?a=evil").host("unknown.test").status(), 410);
    });
}

#[test]
fn a_rule_that_cannot_be_honoured_refuses_its_route_unless_the_engine_only_detects() {
    from_files(|lab| {
        configure(lab, &[]);
        let lua = format!("{DENY}\nSecRuleScript /etc/nginx/modsecurity/a.lua id:2\nSecRuleEngine");
        expect(
            lab,
            &[
                (&[ENABLE, (SNIPPET, &format!("{lua} On"))], "503", "503"),
                (&[ENABLE, (SNIPPET, &format!("{lua} DetectionOnly"))], "web", "web"),
                (&[ENABLE, CORE, (SNIPPET, "SecRuleEngine On")], "503", "503"),
                (&[ENABLE, CORE], "web", "web"),
                (&[ENABLE, (SNIPPET, "Include /etc/nginx/custom/rules.conf")], "503", "503"),
                (
                    &[
                        ENABLE,
                        (SNIPPET, "SecRuleEngine On"),
                        ("configuration-snippet", "modsecurity_rules 'Sec x';"),
                    ],
                    "503",
                    "503",
                ),
            ],
        );
        let line = lab.narthex().line_with("gets 503. Mend or remove it. With");
        assert!(
            line.contains("InvalidFirewallRule")
                && line.contains("line 2")
                && line.contains("no Lua"),
            "{line}"
        );
        lab.narthex().line_with("no Lua, so only the other rules hold");
        lab.narthex().line_with("nginx-modsecurity.conf is absent, so every request");

        lab.flags(&["--ignore-unsupported=modsecurity-snippet"]);
        assert_eq!(["/", "/?a=evil"].map(|it| lab.get(it).host("0.test").status()), [200, 403]);
    });
}

#[test]
fn rules_read_the_rule_folders_and_write_nothing() {
    from_files(|lab| {
        configure(lab, &[]);
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("modsecurity");
        fs::create_dir(&folder).unwrap();
        let own = "\u{feff}SecRuleEngine On\r\nSecRule ARGS \"@pmFromFile words.data\" \\\r\n \"id:1,phase:2,deny\"\r\n";
        fs::write(folder.join("modsecurity.conf"), own).unwrap();
        fs::write(folder.join("words.data"), "# Words\r\nEVIL\r\n").unwrap();
        fs::write(root.path().join("secret"), "evil").unwrap();
        lab.flags(&[&format!("--modsecurity-root={}", root.path().display())]);
        let log = root.path().join("log");
        let logging = format!(
            "{STOCK}\nSecAuditEngine On\nSecAuditLog {0}\nSecDebugLog {0}\nSecDebugLogLevel 3",
            log.display()
        );
        let reading =
            |path: &str| format!("SecRuleEngine On\nSecRule ARGS \"@pmFromFile {path}\" id:1,deny");
        expect(
            lab,
            &[
                (&[ENABLE], "web", "403"),
                (&[ENABLE, (SNIPPET, "Include /etc/nginx/modsecurity/*.conf")], "web", "403"),
                (&[ENABLE, (SNIPPET, &logging)], "web", "403"),
                (&[ENABLE, (SNIPPET, &reading("/etc/nginx/modsecurity/words.data"))], "web", "403"),
                (&[ENABLE, (SNIPPET, &reading("/etc/nginx/modsecurity/../secret"))], "503", "503"),
                (
                    &[ENABLE, (SNIPPET, &reading(&format!("{}/secret", root.path().display())))],
                    "503",
                    "503",
                ),
            ],
        );
        lab.narthex().line_with("{\"transaction\"");
        lab.narthex().line_with("rule 1 matched \"ARGS:a\"");
        assert!(!log.exists());
    });
}

#[test]
fn a_canary_with_rules_that_its_main_ingress_lacks_gets_no_traffic() {
    from_files(|lab| {
        configure(lab, &[]);
        let on = format!("SecRuleEngine On\n{DENY}");
        let canary = [("canary", "true"), ("canary-weight", "100"), ENABLE, (SNIPPET, &on)];
        lab.ingress(&["/ Prefix beta"]).annotations(&canary).apply();
        lab.annotate(&[]);
        assert_eq!(lab.served(["/", "/?a=evil"]), ["web", "web"]);
        lab.annotate(&canary[2..]);
        assert_eq!(lab.served(["/", "/?a=evil"]), ["beta", "403"]);
    });
}

#[test]
fn a_block_may_redirect_hang_up_or_get_an_error_page() {
    from_files(|lab| {
        configure(lab, &[]);
        lab.service::<1>("pages");
        let rules = format!(
            r#"{DENY}
            SecRule ARGS:to "." "id:2,redirect:https://a.test/%{{MATCHED_VAR}}"
            SecRule ARGS:quit "." "id:3,deny,status:444""#
        );
        enforce(lab, &rules, &[("custom-http-errors", "403"), ("default-backend", "pages")]);
        let page = lab.get("/?a=evil").body("a=evil").send();
        assert_eq!((page.service(), page.seen().body.len()), (Some("pages"), 0));
        let redirected = lab.get("/?to=b%0d%0aX-Own:1").send();
        assert_eq!((redirected.status, redirected.header("X-Own")), (302, None));
        assert!(redirected.redirect().starts_with("302 https://a.test/b"));
        assert!(lab.get("/?quit=1").try_send().is_err());
    });
}
