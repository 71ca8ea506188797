//! The fuzz targets, on every cut of a few inputs.

pub mod targets;

#[test]
fn no_cut_upsets_the_parser_of_rules() {
    let text = r#"# é
SecRule &ARGS:'/é|[[:alpha:]-]\x{bf}/'|!XML:/* "!@rx \Qa\E{1,\0(é" \
    "id:'1',setvar:'tx.é%{tx.a}=+%{',ctl:ruleRemoveTargetById=1-2;ARGS:é,msg:'a\'',chain"
SecRule TX:é "@pm |4é| a|41|" "skip:99999999999,t:length,redirect:'%{RULE.id}" Include é*"#;
    (0..=text.len()).for_each(|at| targets::rules(&text.as_bytes()[..at]));
    (0..=text.len()).for_each(|at| targets::rules(&text.as_bytes()[at..]));
}

#[test]
fn no_cut_upsets_the_parser_of_a_body() {
    for body in [
        "\0a=%u00e9%e9&#x3c;\\u00&=0x4&&é=/*'",
        "\x01{\"é\": [1e5, {\"\": null}, \"\\ud83d\\ude00\"]}",
        "\x02\u{feff}<?xml version='1.0' encoding='latin1'?><a b='&lt;'><![CDATA[é]]>&#60;<c/></a>",
        "\x03--b\r\nContent-Disposition: form-data; name='a\\''; filename*=a'';\r\n b\n\r\né--b\r\n--b--\r\n",
        "\x04; boundary = \"b\"\n--b\n\n--b--",
    ] {
        (0..=body.len()).for_each(|at| targets::bodies(&body.as_bytes()[..at]));
    }
}
