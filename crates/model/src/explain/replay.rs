//! Where a request from an access log ends. A log holds no credentials and few headers, so an
//! answer that turns on those is no answer.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use http::StatusCode;

use super::dry_run::DryRunWorld;
use crate::{
    Condition, Connection, Exchange, Guard, Listener, Origin, Part, Request, Scope, Snapshot, Step,
    Template, Variable, Verdict, route,
};

pub struct Replayed {
    /// Of the rule that matched last.
    pub origin: Option<Origin>,
    pub end: ReplayEnd,
}

pub enum ReplayEnd {
    /// It reaches the rule's pods, if its credentials are right.
    Pods {
        /// The label of the canary that may take it instead.
        canary: Option<String>,
    },
    Answer(StatusCode),
    /// It turns on something that the log does not hold.
    Undecided,
}

/// As [`super::explain`], but without the words, and so about as quick as routing itself.
pub fn replay(
    snapshot: &Snapshot,
    listener: &Listener,
    connection: &Connection,
    request: Request,
    now: SystemTime,
) -> Replayed {
    let world = DryRunWorld { snapshot, listener, trail: None, now };
    let scope = Scope::new(snapshot, listener);
    let mut exchange = Exchange::new(&scope, connection, request, &world);
    // Its rules would take each logged request for a bot's, as that lacks most headers.
    exchange.exempt_from_firewalls();
    let verdict = pin!(route(&mut exchange)).poll(&mut Context::from_waker(Waker::noop()));
    let end = match (verdict, exchange.rerouting.caught) {
        (Poll::Pending | Poll::Ready(Verdict::Inspect(_)), _) => ReplayEnd::Undecided,
        // An error page's pods are not those that the request was for.
        (Poll::Ready(_), Some(status)) => answered(status, &exchange),
        (Poll::Ready(Verdict::Answer(answer)), None) => answered(answer.head.status, &exchange),
        (Poll::Ready(Verdict::Forward { .. }), None) => to_pods(&exchange),
    };
    let mut origin = exchange.origin.cloned();
    if let (Some(origin), Some(named)) = (&mut origin, exchange.backend_name) {
        origin.backend = named.name;
    }
    Replayed { origin, end }
}

fn to_pods(exchange: &Exchange) -> ReplayEnd {
    let canary = exchange.kept_backend.and_then(|(backend, _)| backend.canary.as_ref());
    ReplayEnd::Pods { canary: canary.map(|canary| canary.origin.backend.clone()) }
}

fn answered(status: StatusCode, exchange: &Exchange) -> ReplayEnd {
    if status == StatusCode::UNAUTHORIZED {
        return to_pods(exchange);
    }
    let host = exchange.host;
    let route = exchange.route;
    let asks_for_certificate = host.is_some_and(|host| host.client_auth.is_some())
        || route.is_some_and(|route| route.client_auth.is_some());
    let access = route.and_then(|route| route.access.as_ref());
    let mut guards = access.into_iter().flat_map(|access| &access.guards);
    let asks_to_sign_in = guards.any(|guard| {
        matches!(guard, Guard::SignIn(..) | Guard::SignInCallback(..) | Guard::SignOut(..))
    });
    let of_host = host.into_iter().flat_map(|host| &host.steps);
    let of_route = route.into_iter().flat_map(|route| route.steps.iter().chain(&route.last_steps));
    let is_guess = of_host.chain(of_route).any(|step| guesses(step, status, false, exchange));
    if is_guess || asks_to_sign_in || (asks_for_certificate && !status.is_server_error()) {
        ReplayEnd::Undecided
    } else {
        ReplayEnd::Answer(status)
    }
}

/// Whether the step can give this status under a condition that the log does not settle.
fn guesses(step: &Step, status: StatusCode, is_open: bool, exchange: &Exchange) -> bool {
    match step {
        Step::Reply(reply) => is_open && reply.status() == status,
        Step::HangUp(own) => is_open && *own == status,
        Step::When(condition, steps) => {
            let is_open = is_open || !is_settled(condition, exchange);
            steps.iter().any(|step| guesses(step, status, is_open, exchange))
        }
        Step::By(_, steps) => steps.iter().any(|step| guesses(step, status, is_open, exchange)),
        Step::Shared(steps) => steps.iter().any(|step| guesses(step, status, is_open, exchange)),
        _ => false,
    }
}

fn is_settled(condition: &Condition, exchange: &Exchange) -> bool {
    match condition {
        Condition::Equals(text, _)
        | Condition::StartsWith(text, _)
        | Condition::Matches(text, _) => is_logged(text, exchange),
        Condition::Same(one, other) => is_logged(one, exchange) && is_logged(other, exchange),
        Condition::AnyHeader(name, _) => exchange.request.headers.get(name).is_some(),
        Condition::RequestTypeIn(_) => false,
        Condition::Not(inner) => is_settled(inner, exchange),
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().all(|part| is_settled(part, exchange))
        }
        _ => true,
    }
}

fn is_logged(text: &Template, exchange: &Exchange) -> bool {
    text.parts().iter().all(|part| match part {
        Part::Text(_) => true,
        Part::Variable(Variable::Header(name) | Variable::HeaderLike(name)) => {
            exchange.request.headers.get(name).is_some()
        }
        Part::Variable(variable) => matches!(
            variable,
            Variable::Argument(_)
                | Variable::ClientAddress
                | Variable::Constant(_)
                | Variable::Host
                | Variable::Method
                | Variable::Path
                | Variable::Query
                | Variable::RequestLine
                | Variable::Scheme
                | Variable::Target
        ),
    })
}
