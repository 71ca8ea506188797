//! What a firewall makes of the request that is explained.

use narthex_waf::{Match, Trial, try_request};

use crate::router::trail::{Audience, Trail};
use crate::{Block, Exchange, Inspection};

pub(super) fn inspect(
    Inspection { firewall, includes_body, .. }: &Inspection,
    body: &[u8],
    exchange: &Exchange,
    trail: &Trail,
    audience: Audience,
) -> Result<(), Block> {
    let body = if *includes_body { Some(body) } else { None };
    let Trial { matches, outcome, would_block, exclusion } =
        try_request(&firewall.rules, &firewall.view(exchange), body);
    // The next inspection begins anew, and tells of the head too.
    if outcome.is_ok() && !includes_body {
        return Ok(());
    }
    let say = |text: String| trail.say_by(text, &firewall.by);
    if !firewall.rules.is_whole() {
        say("Some of the firewall's rules are not loaded here, and are not tried".into());
    }
    for found in &matches {
        trail.say(match_text(found, audience));
    }
    let outcome = outcome.map_err(|intervention| Block::new(intervention, &matches, firewall));
    say(match &outcome {
        Err(Block { failure, .. }) => {
            format!("The firewall stops it: {}", failure.detail.as_deref().unwrap_or_default())
        }
        Ok(()) if would_block => "The firewall only detects, and would otherwise stop it".into(),
        Ok(()) => "The firewall lets it pass".into(),
    });
    if let Some(rule) = exclusion {
        trail.say("It would pass with this as the first line of modsecurity-snippet:".into());
        trail.say(rule);
    }
    outcome
}

/// A snippet's message may hold what only its author is to know.
fn match_text(Match { rule, variable, message, file, .. }: &Match, audience: Audience) -> String {
    let text = format!("Rule {rule} matches {variable}").trim_end().to_owned();
    let is_shown = !message.is_empty() && (audience == Audience::Author || file.is_some());
    if is_shown { format!("{text}: {message}") } else { text }
}
