//! Tries a request on the rules, and works out the exclusion that would let it pass.

use std::fmt::Write;
use std::sync::Arc;

use percent_encoding::percent_decode;

use crate::library::Library;
use crate::rule_set::RuleSet;
use crate::transaction::{Cause, Intervention, Match, Request, Transaction};

/// Each rule that denies hides those after it, so an exclusion grows by rounds.
const MAX_ROUNDS: usize = 10;
/// The Core Rule Set leaves the ids below 100,000 to its users.
const OWN_IDS: std::ops::Range<u64> = 10_000..100_000;

/// What the first two phases make of a request.
pub struct Trial {
    pub matches: Vec<Match>,
    pub outcome: Result<(), Intervention>,
    /// It passes only because the engine merely detects.
    pub would_block: bool,
    /// A rule to put first in the snippet. The request was seen to pass with it.
    pub exclusion: Option<String>,
}

/// Without a body, only phase 1 is tried.
pub fn try_request(rules: &Arc<RuleSet>, request: &Request, body: Option<&[u8]>) -> Trial {
    let (matches, outcome) = attempt(rules.clone(), request, body, false);
    let mut last = attempt(rules.clone(), request, body, true);
    let would_block = outcome.is_ok() && last.1.is_err();
    let mut controls = Vec::new();
    let mut exclusion = None;
    for _ in 0..MAX_ROUNDS {
        let (found, Err(Intervention { cause: Cause::Rule(denier), .. })) = &last else { break };
        add_controls(found, *denier, &mut controls);
        let rule = rule_for(request, &controls, rules);
        let blocks = [&[Library::default().snippet(&rule)], rules.blocks()].concat();
        last = attempt(Arc::new(RuleSet::link(&blocks)), request, body, true);
        if last.1.is_ok() {
            exclusion = Some(rule);
        }
    }
    Trial { matches, outcome, would_block, exclusion }
}

fn attempt(
    rules: Arc<RuleSet>,
    request: &Request,
    body: Option<&[u8]>,
    is_enforced: bool,
) -> (Vec<Match>, Result<(), Intervention>) {
    let mut transaction = Transaction::new(rules, request);
    if is_enforced {
        transaction.enforce();
    }
    let outcome = transaction.inspect_request_head().and_then(|()| {
        let Some(body) = body else { return Ok(()) };
        let limit = transaction.request_body_limit();
        let seen = body[..body.len().min(limit.unwrap_or(0))].to_vec();
        transaction.inspect_request_body(seen, limit.is_some_and(|limit| body.len() > limit))
    });
    (transaction.matches().to_vec(), outcome)
}

/// Takes from each rule only the values that it has matched, where those can be named. The rule
/// that adds up the others' scores goes only if nothing else helps.
fn add_controls(matches: &[Match], denier: u64, controls: &mut Vec<String>) {
    let known = controls.len();
    for Match { rule, places, .. } in matches.iter().filter(|found| !found.is_verdict) {
        let narrow = places.iter().map(|(variable, name)| {
            let name = str::from_utf8(name).ok().filter(|name| is_plain(name.as_bytes()))?;
            let separator = if name.is_empty() { "" } else { ":" };
            Some(format!("ctl:ruleRemoveTargetById={rule};{}{separator}{name}", variable.name()))
        });
        let mut narrow = narrow.collect::<Option<Vec<_>>>().unwrap_or_default();
        narrow.dedup();
        narrow.retain(|control| !controls.contains(control));
        if narrow.is_empty() {
            narrow.push(format!("ctl:ruleRemoveById={rule}"));
        }
        controls.extend(narrow);
    }
    if controls.len() == known {
        controls.push(format!("ctl:ruleRemoveById={denier}"));
    }
}

/// Whether the text means itself in a rule, in an annotation and in YAML.
fn is_plain(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._~/[]@*".contains(byte))
}

fn rule_for(request: &Request, controls: &[String], rules: &RuleSet) -> String {
    let path = request.target.split(|&byte| byte == b'?').next().unwrap_or_default();
    let path = Vec::from_iter(percent_decode(path));
    let test = if is_plain(&path) {
        format!("@streq {}", String::from_utf8_lossy(&path))
    } else {
        let mut pattern = String::from(r"@rx \A");
        for byte in &path {
            match byte {
                _ if byte.is_ascii_alphanumeric() || *byte == b'/' => {
                    pattern.push(char::from(*byte))
                }
                _ => _ = write!(pattern, r"\x{byte:02x}"),
            }
        }
        pattern + r"\z"
    };
    let taken = rules.steps().map(|step| step.rule.id).filter(|id| OWN_IDS.contains(id));
    let id = taken.max().map_or(OWN_IDS.start, |id| id + 1);
    format!(
        "SecRule REQUEST_FILENAME \"{test}\" \"id:{id},phase:1,pass,nolog,{}\"",
        controls.join(",")
    )
}
