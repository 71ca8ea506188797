//! Runs the steps of a request.

use super::memory::MAX_VALUE;
use super::pass::BackendName;
use crate::message::uri::Uri;
use crate::{
    Answer, Assignment, Condition, Exchange, FailureReason, Hop, PatternError, Provenance, Rewrite,
    SetHeader, Step,
};

/// Where a request goes after some steps.
pub(super) enum Flow<'a> {
    /// On to the next phase, or by this hop to another route.
    Continue(Option<&'a Hop>),
    /// The same, and the steps that are left are skipped.
    Stop(Option<&'a Hop>),
    Answer(Answer),
}

impl Step {
    /// Runs the steps until one answers or stops them. `hop` is what earlier steps have asked for.
    pub(super) fn run_all<'a>(
        steps: &'a [Self],
        hop: Option<&'a Hop>,
        exchange: &mut Exchange<'a>,
    ) -> Flow<'a> {
        let flow = Self::run_each(steps, hop, exchange);
        if exchange.memory.is_spoilt.take() {
            return failure("a variable grew too long, or the pattern of a map gave up", exchange);
        }
        flow
    }

    fn run_each<'a>(
        steps: &'a [Self],
        mut hop: Option<&'a Hop>,
        exchange: &mut Exchange<'a>,
    ) -> Flow<'a> {
        for step in steps {
            match step.run(hop, exchange) {
                Flow::Continue(next) => hop = next,
                end => return end,
            }
            exchange.note(|trail| trail.ran(step, exchange));
        }
        Flow::Continue(hop)
    }

    /// Whatever the steps do is put down to the setting.
    fn run_setting<'a>(
        setting: &Provenance,
        steps: &'a [Self],
        hop: Option<&'a Hop>,
        exchange: &mut Exchange<'a>,
    ) -> Flow<'a> {
        exchange.note(|trail| trail.enter_setting(setting));
        let mut flow = Self::run_each(steps, hop, exchange);
        exchange.note(|trail| trail.leave_setting());
        if let Flow::Answer(Answer { failure: Some(failure), .. }) = &mut flow {
            failure.by.get_or_insert_with(|| setting.clone());
        }
        flow
    }

    fn run<'a>(&'a self, hop: Option<&'a Hop>, exchange: &mut Exchange<'a>) -> Flow<'a> {
        match self {
            Self::Reply(reply) => {
                exchange.note(|trail| trail.replied(reply));
                return Flow::Answer(reply.answer(exchange));
            }
            Self::HangUp(status) => {
                exchange.note(|trail| trail.say("The connection is closed".into()));
                return Flow::Answer(Answer::hang_up(FailureReason::FixedResponse.with(*status)));
            }
            Self::By(setting, steps) => return Self::run_setting(setting, steps, hop, exchange),
            Self::Stop => return Flow::Stop(hop),
            Self::Reroute(next) => return Flow::Continue(next.as_ref()),
            Self::Shared(steps) => return Self::run_each(steps, hop, exchange),
            Self::When(condition, steps) => {
                let Ok(holds) = test(condition, hop, exchange) else {
                    return failure("a pattern gave up", exchange);
                };
                exchange.note(|trail| trail.tested(condition, holds, steps));
                if holds {
                    return Self::run_each(steps, hop, exchange);
                }
            }
            Self::Rewrite(rewrite) => return go_to(rewrite.apply(exchange), hop, exchange),
            Self::SetQuery(query) => {
                let uri = Uri { path: exchange.uri.path.clone(), query: query.render(exchange) };
                return go_to(Some(uri), hop, exchange);
            }
            Self::SetTarget(target) => {
                return go_to(Uri::parse(&target.render(exchange)), hop, exchange);
            }
            Self::Store(assignment) => assignment.apply(exchange),
            Self::NameBackend { name, namespace } => {
                let name = name.render(exchange);
                if name.len() > MAX_VALUE {
                    return failure("a backend's name grew too long", exchange);
                }
                let name = String::from_utf8_lossy(&name).into();
                exchange.backend_name =
                    Some(Box::new(BackendName { name, namespace: namespace.clone() }));
            }
            Self::SetHeader(SetHeader { name, value }) => {
                let value = value.render(exchange);
                if value.len() > MAX_VALUE {
                    return failure("a header grew too long", exchange);
                }
                exchange.request.headers.set_or_remove(name, &value);
            }
            Self::RemoveHeaders(start) => exchange.request.headers.remove_lookalikes(start),
            Self::DropBody => exchange.drop_body(),
            Self::FindClient(trust) => {
                exchange.client = trust.client_of(exchange.connection, &exchange.request.headers)
            }
            Self::SetStatus(status) => exchange.rerouting.forced_status = Some(*status),
            Self::Adopt(route) => exchange.enter(route),
        }
        Flow::Continue(hop)
    }
}

/// Only the steps know of their hop, so a condition about that is decided here.
fn test(
    condition: &Condition,
    hop: Option<&Hop>,
    exchange: &Exchange,
) -> Result<bool, PatternError> {
    match condition {
        Condition::RoutesAgain => Ok(hop.is_some()),
        Condition::Not(inner) if matches!(**inner, Condition::RoutesAgain) => Ok(hop.is_none()),
        _ => condition.capture(exchange),
    }
}

/// Gives the request a new URI. It fails if there is none, or if that is too long.
fn go_to<'a>(uri: Option<Uri>, hop: Option<&'a Hop>, exchange: &mut Exchange) -> Flow<'a> {
    if uri.is_some_and(|uri| exchange.set_uri(uri)) {
        Flow::Continue(hop)
    } else {
        failure("the new URI is empty, too long or not valid", exchange)
    }
}

#[cold]
fn failure<'a>(detail: &str, exchange: &Exchange) -> Flow<'a> {
    Flow::Answer(Answer::routing_failed(detail, exchange))
}

impl Assignment {
    pub(crate) fn apply(&self, exchange: &Exchange) {
        exchange.memory.store(&self.slot, self.value.render(exchange));
    }
}

impl Rewrite {
    /// The new URI, or `None` if no path is left.
    fn apply(&self, exchange: &mut Exchange) -> Option<Uri> {
        let path = self.path.render(exchange);
        if path.is_empty() {
            return None;
        }
        let mut query = self.query.as_ref().map(|query| query.render(exchange)).unwrap_or_default();
        if self.keeps_query && !exchange.uri.query.is_empty() {
            if self.query.is_some() {
                query.push(b'&');
            }
            query.extend_from_slice(&exchange.uri.query);
        }
        if self.is_logged {
            exchange.world.log_rewrite(&exchange.uri.path, &path);
        }
        exchange.rerouting.is_internal = true;
        exchange.rerouting.is_rewritten_in_route = true;
        Some(Uri { path, query })
    }
}
