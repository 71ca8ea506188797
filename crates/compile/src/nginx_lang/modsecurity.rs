//! Whether ModSecurity's rules would block requests, or merely log them. narthex runs none.

/// The files that come with ingress-nginx. Neither turns blocking on.
const STOCK_FILES: [&str; 2] = [
    "/etc/nginx/modsecurity/modsecurity.conf",
    "/etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf",
];
/// The rule set that the second of them loads, and whose files people also name one by one.
const STOCK_FOLDER: &str = "/etc/nginx/owasp-modsecurity-crs/rules/";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Engine {
    /// The rules do not say.
    Unset,
    /// It is off, or only detects.
    Passive,
    Blocking,
}

/// `inherited` is what the ConfigMap's rules say. Rules that cannot be read may block, unless the
/// author has said that the engine does not.
pub(crate) fn engine(rules: &str, inherited: Engine) -> Engine {
    let words = words(rules);
    let mut engine = Engine::Unset;
    let mut has_unknown_rules = false;
    for pair in words.windows(2) {
        match pair[0].to_ascii_lowercase().as_str() {
            "secruleengine" if pair[1].eq_ignore_ascii_case("on") => engine = Engine::Blocking,
            "secruleengine" => engine = Engine::Passive,
            "include" => has_unknown_rules |= !is_stock_file(pair[1]),
            "secremoterules" => has_unknown_rules = true,
            _ => {}
        }
    }
    let is_turned_on = words.iter().any(|word| word.to_ascii_lowercase().contains("ruleengine=on"));
    let may_block = has_unknown_rules && engine == Engine::Unset && inherited != Engine::Passive;
    if is_turned_on || may_block { Engine::Blocking } else { engine }
}

pub(crate) fn is_stock_file(path: &str) -> bool {
    STOCK_FILES.contains(&path)
        || path.strip_prefix(STOCK_FOLDER).is_some_and(|name| !name.contains('/'))
}

/// The words of the rules, without comments. What stands in double quotes, such as a rule's actions, is one word.
fn words(rules: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = rules.trim_start();
    while let Some(first) = rest.chars().next() {
        let end = match first {
            '#' => rest.find('\n'),
            '"' => closing_quote(rest),
            _ => rest.find(char::is_whitespace),
        };
        // A quote that is never closed must not hide what follows it.
        let end = end.or(rest.find('\n')).unwrap_or(rest.len());
        let (word, after) = rest.split_at(end);
        if first != '#' && word != "\\" {
            words.push(word.trim_matches(['"', '\'', ';']));
        }
        rest = after.trim_start();
    }
    words
}

/// Where the quoted text at the start of `text` ends. A line ends it too, unless it is continued.
fn closing_quote(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => return Some(at + 1),
            b'\n' => return Some(at),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_block_if_they_say_so_or_cannot_be_read() {
        let stock = STOCK_FILES.map(|file| format!("Include {file}\n")).concat();
        for (rules, blocks) in [
            ("SecRuleEngine On", true),
            ("secruleengine \"on\"", true),
            ("SecRuleEngine On\nSecRuleEngine DetectionOnly", false),
            ("# SecRuleEngine On\nSecAuditEngine On", false),
            (&stock, false),
            (&format!("{stock}SecRuleEngine On"), true),
            ("Include /etc/nginx/custom/rules.conf", true),
            ("include \"/etc/nginx/modsecurity/*.conf\"", true),
            ("Include /etc/nginx/owasp-modsecurity-crs/rules/../../own.conf", true),
            ("Include /etc/nginx/custom/rules.conf\nSecRuleEngine DetectionOnly", false),
            ("SecRuleEngine DetectionOnly\nInclude /etc/nginx/custom/rules.conf", false),
            ("SecRemoteRules key https://rules.test/", true),
            ("SecRule ARGS \"x\" \"id:1,log,msg:'an Include attempt'\"", false),
            ("SecRule ARGS \"#\" \\\n \"id:1,\\\n ctl:ruleEngine=On\"", true),
            ("SecRule ARGS \"x\nSecRuleEngine On", true),
        ] {
            assert_eq!(engine(rules, Engine::Unset) == Engine::Blocking, blocks, "{rules}");
        }
        assert!(engine("Include /own.conf", Engine::Passive) != Engine::Blocking);
    }
}
