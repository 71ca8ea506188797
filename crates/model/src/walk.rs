//! A request's way: host, host steps, rule, then the route's phases.

use std::ops::ControlFlow::{self, Break, Continue};

use bytes::Bytes;
use http::StatusCode;

use crate::{Action, BodyLength, Exchange, Forward, Response, ResponseStep, Route, Step};

/// Where a request's way ends.
pub enum Verdict<'a> {
    Answer(Answer),
    Forward(&'a Forward),
}

/// A whole response that the proxy made.
#[derive(Debug)]
pub struct Answer {
    pub head: Response,
    pub body: Bytes,
}

/// Takes a request through its listener's routes.
pub fn route<'a>(exchange: &mut Exchange<'a>) -> Verdict<'a> {
    match walk(exchange) {
        Break(answer) => Verdict::Answer(answer),
        Continue(Action::Reply(reply)) => Verdict::Answer(reply.answer(exchange)),
        Continue(Action::Forward(forward)) => Verdict::Forward(forward),
    }
}

fn walk<'a>(exchange: &mut Exchange<'a>) -> ControlFlow<Answer, &'a Action> {
    or_refuse(exchange.admit(), exchange)?;
    let route = choose_route(exchange)?;
    exchange.route = Some(route);
    or_refuse(check_declared_size(route, exchange), exchange)?;
    Step::run_all(&route.steps, exchange)?;
    or_refuse(choose_action(&route.action, exchange), exchange)
}

fn or_refuse<T>(result: Result<T, StatusCode>, exchange: &Exchange) -> ControlFlow<Answer, T> {
    result.map_or_else(|status| Break(Answer::page(status, exchange)), Continue)
}

fn choose_route<'a>(exchange: &mut Exchange<'a>) -> ControlFlow<Answer, &'a Route> {
    let host = exchange.listener.hosts.find(&exchange.host);
    Step::run_all(&host.steps, exchange)?;
    let route = match host.rules.find(&exchange.uri.path, |condition| condition.holds(exchange)) {
        Ok(Some(rule)) => Ok(&*rule.route),
        Ok(None) => Err(StatusCode::NOT_FOUND),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    };
    or_refuse(route, exchange)
}

fn check_declared_size(route: &Route, exchange: &Exchange) -> Result<(), StatusCode> {
    match (exchange.request.body, route.max_body) {
        (BodyLength::Known(size), Some(max)) if size > max => Err(StatusCode::PAYLOAD_TOO_LARGE),
        _ => Ok(()),
    }
}

/// Follows fallbacks until an action can be taken.
fn choose_action<'a>(action: &'a Action, exchange: &Exchange) -> Result<&'a Action, StatusCode> {
    let Action::Forward(forward) = action else { return Ok(action) };
    match (exchange.snapshot.backends.get(&forward.backend), &forward.fallback) {
        (Some(backend), _) if !backend.endpoints.is_empty() => Ok(action),
        (_, Some(fallback)) => choose_action(fallback, exchange),
        (_, None) => Err(StatusCode::SERVICE_UNAVAILABLE),
    }
}

impl Answer {
    pub fn new(head: Response, body: Bytes) -> Self {
        Self { head: Response { length: Some(body.len() as u64), ..head }, body }
    }

    /// The standard page for a status. It never says why.
    pub fn page(status: StatusCode, exchange: &Exchange) -> Self {
        let mut head = Response::new(status);
        head.headers.append("Content-Type", "text/html");
        Self::new(head, (exchange.snapshot.settings.page)(status).into())
    }
}

impl Exchange<'_> {
    /// Takes the response through the route's response steps, and returns it as it is to be sent.
    pub fn respond(&mut self, head: Response) -> &Response {
        self.response = Some(head);
        if let Some(route) = self.route {
            ResponseStep::run_all(&route.response, self);
        }
        self.response.get_or_insert_default()
    }
}
