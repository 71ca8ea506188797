//! Finds what a route's action comes to for one request.

use std::time::Duration;

use http::StatusCode;

use crate::{
    Action, Backend, BackendState, Canary, Exchange, Failure, FailureReason, Forward, Reply,
    Snapshot,
};

/// After this long, the address of a pod that nothing watches may be that of another.
const MAX_UNWATCHED: Duration = Duration::from_secs(10);

pub(super) enum Choice<'a> {
    Reply(&'a Reply),
    Forward { forward: &'a Forward, canary: Option<&'a Canary> },
}

/// Follows shares and fallbacks until an action can be taken.
///
/// A request that `may_wait` before it is sent keeps its backend, as the routes can change meanwhile.
pub(super) fn choose_action<'a>(
    action: &'a Action,
    may_wait: bool,
    exchange: &mut Exchange<'a>,
) -> Result<Choice<'a>, Box<Failure>> {
    exchange.kept_backend = None;
    exchange.passage = None;
    let forward = match action {
        Action::Forward(forward) => forward,
        Action::Reply(reply) => return Ok(Choice::Reply(reply)),
        Action::Split(split) => {
            let share = split.choose(exchange).ok_or_else(no_endpoints)?;
            exchange.note(|trail| trail.split(split));
            exchange.origin = Some(&share.origin);
            return choose_action(&share.action, may_wait, exchange);
        }
    };
    if let Some(pass) = &forward.pass {
        let passage = pass.follow(forward, exchange).map_err(|failure| failure.by(&pass.by))?;
        exchange.note(|trail| trail.passed(pass, &passage));
        exchange.passage = Some(exchange.scope.hold_passage(passage));
        if forward.servers(exchange).is_some() {
            return Ok(Choice::Forward { forward, canary: None });
        }
    }
    match exchange.world.backend(forward.destination(exchange), may_wait) {
        BackendState::Plain => Ok(Choice::Forward { forward, canary: None }),
        BackendState::Held(backend) => {
            let backend = exchange.scope.hold_backend(backend);
            exchange.kept_backend = Some((backend, exchange.world.now()));
            let canary = backend.canary_for(exchange);
            if let Some(canary) = canary {
                exchange.canary = Some(&canary.origin);
            }
            Ok(Choice::Forward { forward, canary })
        }
        BackendState::NoEndpoints => {
            exchange.note(|trail| trail.say(format!("{} has no endpoints", forward.backend)));
            match &forward.fallback {
                Some(fallback) => choose_action(fallback, may_wait, exchange),
                // What is cached can be served without any pod.
                None if forward.cache.is_some() => Ok(Choice::Forward { forward, canary: None }),
                None => Err(no_endpoints()),
            }
        }
    }
}

#[cold]
fn no_endpoints() -> Box<Failure> {
    Box::new(FailureReason::NoEndpoints.with(StatusCode::SERVICE_UNAVAILABLE))
}

impl<'a> Exchange<'a> {
    /// Where a request goes whose backend has left the snapshot while it waited for its guards or
    /// its body. A canary's requests have no successor, as another backend may be another version.
    pub fn stand_in<'s>(&self, snapshot: &'s Snapshot, to_canary: bool) -> Option<&'s Backend>
    where
        'a: 's,
    {
        let (kept, since) = self.kept_backend?;
        let is_recent = self.world.now().duration_since(since).is_ok_and(|age| age < MAX_UNWATCHED);
        if is_recent {
            Some(kept)
        } else if to_canary {
            None
        } else {
            snapshot.successor_of(kept)
        }
    }
}
