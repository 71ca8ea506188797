//! Finds what a route's action comes to for one request.

use crate::{Action, BackendState, Canary, Exchange, Forward, Reply};

pub(super) enum Choice<'a> {
    Reply(&'a Reply),
    Forward { forward: &'a Forward, canary: Option<&'a Canary> },
}

/// Follows shares and fallbacks until an action can be taken. `None` if none can.
pub(super) fn choose_action<'a>(
    action: &'a Action,
    exchange: &mut Exchange<'a>,
) -> Option<Choice<'a>> {
    let forward = match action {
        Action::Forward(forward) => forward,
        Action::Reply(reply) => return Some(Choice::Reply(reply)),
        Action::Split(split) => {
            let share = split.choose(exchange)?;
            exchange.note(|trail| trail.split(split));
            exchange.origin = Some(&share.origin);
            return choose_action(&share.action, exchange);
        }
    };
    match exchange.world.backend(&forward.backend) {
        BackendState::Plain => Some(Choice::Forward { forward, canary: None }),
        BackendState::WithCanary(backend) => {
            let backend = exchange.scope.hold_backend(backend);
            let canary = backend.canary_for(exchange);
            exchange.note(|trail| trail.canary(backend, canary.is_some()));
            if let Some(canary) = canary {
                exchange.canary = Some(&canary.label);
            }
            Some(Choice::Forward { forward, canary })
        }
        BackendState::NoEndpoints => {
            exchange.note(|trail| trail.say(format!("{} has no endpoints", forward.backend)));
            choose_action(forward.fallback.as_ref()?, exchange)
        }
    }
}
