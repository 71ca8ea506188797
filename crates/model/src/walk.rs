//! A request's way: host, host steps, rule, then the route's phases. An error, or a pod's response,
//! can send it on to another route.

use bytes::Bytes;
use http::{Method, StatusCode};

use crate::message::uri::Uri;
use crate::{Action, BodyLength, Exchange, Forward, Host, Response, Route, Step};

const MAX_HOPS: u8 = 10;
/// What a pod says about content that it has another route deliver.
const KEPT_ON_REDIRECT: [&str; 6] = [
    "Accept-Ranges",
    "Cache-Control",
    "Content-Disposition",
    "Content-Type",
    "Expires",
    "Set-Cookie",
];

/// Where a request's way ends.
pub enum Verdict<'a> {
    Answer(Answer),
    Forward {
        forward: &'a Forward,
        /// To the backend's canary instead of the backend.
        to_canary: bool,
    },
}

/// A whole response that the proxy made.
#[derive(Debug)]
pub struct Answer {
    pub head: Box<Response>,
    pub body: Bytes,
    /// It is the standard page, which an error route may replace.
    is_page: bool,
}

/// Takes a request through its listener's routes.
pub async fn route<'a>(exchange: &mut Exchange<'a>) -> Verdict<'a> {
    if let Err(status) = exchange.admit() {
        return Verdict::Answer(Answer::page(status, exchange));
    }
    let host = exchange.listener.hosts.find(&exchange.host_name);
    exchange.host = Some(host);
    if let Some(Err(answer)) = host.client_auth.as_ref().map(|auth| auth.check(exchange)) {
        return Verdict::Answer(answer);
    }
    let outcome = match choose_route(host, exchange) {
        Ok(route) => follow(route, exchange).await,
        Err(answer) => Err(answer),
    };
    settle(outcome, exchange).await
}

/// What becomes of a request whose backend could not answer it.
pub async fn after_failure<'a>(exchange: &mut Exchange<'a>, status: StatusCode) -> Verdict<'a> {
    settle(Err(Answer::page(status, exchange)), exchange).await
}

/// What becomes of a request if the client is not to get this response from a pod.
pub async fn after_response<'a>(
    exchange: &mut Exchange<'a>,
    forward: &Forward,
    head: &Response,
) -> Option<Verdict<'a>> {
    let mut carry = |names: &[&str]| {
        for name in names {
            head.headers.get_all(name).for_each(|value| exchange.carried.append(name, value));
        }
    };
    if let Some(target) = forward.redirect_header.and_then(|name| head.headers.get(name)) {
        carry(&KEPT_ON_REDIRECT);
        let outcome = Box::pin(redirect(target, exchange)).await;
        return Some(settle(outcome, exchange).await);
    }
    if forward.intercepts_errors && exchange.caught.is_none() {
        exchange.route?.error_route(head.status)?;
        carry(if head.status == StatusCode::UNAUTHORIZED { &["WWW-Authenticate"] } else { &[] });
        return Some(after_failure(exchange, head.status).await);
    }
    None
}

type Outcome<'a> = Result<Verdict<'a>, Answer>;

/// Hands an error to the route that catches it, but only once.
async fn settle<'a>(outcome: Outcome<'a>, exchange: &mut Exchange<'a>) -> Verdict<'a> {
    let answer = match outcome {
        Ok(verdict) => return verdict,
        Err(answer) => answer,
    };
    let status = answer.head.status;
    let catcher = exchange.route.and_then(|route| route.error_route(status));
    match catcher.filter(|_| answer.is_page && exchange.caught.is_none()) {
        Some(catcher) => {
            exchange.caught = Some(status);
            if exchange.request.body != BodyLength::None {
                // It may be spent, or be what was wrong.
                exchange.request.body = BodyLength::Known(0);
            }
            Box::pin(follow(catcher, exchange)).await.unwrap_or_else(Verdict::Answer)
        }
        None => Verdict::Answer(answer),
    }
}

async fn redirect<'a>(target: &[u8], exchange: &mut Exchange<'a>) -> Outcome<'a> {
    exchange.hops += 1;
    let (Some(host), Some(uri), ..=MAX_HOPS) = (exchange.host, Uri::parse(target), exchange.hops)
    else {
        return Err(Answer::page(StatusCode::INTERNAL_SERVER_ERROR, exchange));
    };
    (exchange.uri, exchange.rewritten) = (uri, true);
    exchange.is_sent_on_as_get = exchange.request.method != Method::HEAD;
    exchange.request.body = BodyLength::None;
    follow(choose_route(host, exchange)?, exchange).await
}

fn choose_route<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    Step::run_all(&host.steps, exchange)?;
    let route = match host.rules.find(&exchange.uri.path, |condition| condition.holds(exchange)) {
        Ok(Some(rule)) => &*rule.route,
        Ok(None) => return Err(Answer::page(StatusCode::NOT_FOUND, exchange)),
        Err(_) => return Err(Answer::page(StatusCode::INTERNAL_SERVER_ERROR, exchange)),
    };
    exchange.origin = Some(&route.origin);
    exchange.is_logged = route.logged;
    if let (None, Some(tracing)) = (exchange.span, &route.tracing) {
        exchange.span = tracing.begin(exchange);
    }
    Ok(route)
}

/// The phases of one route.
async fn follow<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Outcome<'a> {
    exchange.route = Some(route);
    if matches!((exchange.request.body, route.max_body), (BodyLength::Known(size), Some(max)) if size > max)
    {
        return Err(Answer::page(StatusCode::PAYLOAD_TOO_LARGE, exchange));
    }
    Step::run_all(&route.steps, exchange)?;
    let (action, to_canary) = choose_action(&route.action, exchange)?;
    if let Some(access) = &route.access {
        Box::pin(access.check(exchange)).await.map_err(|status| Answer::page(status, exchange))?;
    }
    match action {
        Action::Reply(reply) => Err(reply.answer(exchange)),
        Action::Forward(forward) => Ok(Verdict::Forward { forward, to_canary }),
    }
}

/// Follows fallbacks until an action can be taken, and tells whether a canary takes it.
fn choose_action<'a>(
    action: &'a Action,
    exchange: &mut Exchange<'a>,
) -> Result<(&'a Action, bool), Answer> {
    let Action::Forward(forward) = action else { return Ok((action, false)) };
    match (exchange.snapshot.backends.get(&forward.backend), &forward.fallback) {
        (Some(backend), _) => {
            let canary = backend.canary_for(exchange);
            exchange.canary = canary.map(|canary| canary.label.as_str()).or(exchange.canary);
            Ok((action, canary.is_some()))
        }
        (None, Some(fallback)) => choose_action(fallback, exchange),
        (None, None) => Err(Answer::page(StatusCode::SERVICE_UNAVAILABLE, exchange)),
    }
}

impl Answer {
    pub(crate) fn new(status: StatusCode, body: Bytes) -> Self {
        let head = Response { length: Some(body.len() as u64), ..Response::new(status) };
        Self { head: Box::new(head), body, is_page: false }
    }

    /// The standard page for a status. It never says why.
    pub fn page(status: StatusCode, exchange: &Exchange) -> Self {
        let mut answer = Self::new(status, (exchange.snapshot.settings.page)(status).into());
        answer.head.headers.append("Content-Type", "text/html");
        Self { is_page: true, ..answer }
    }
}
