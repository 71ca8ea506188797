//! A request's way: host, host steps, rule, then the route's phases. A step, an error or a pod's
//! response can send it on to another route.

use bytes::Bytes;
use http::{Method, StatusCode};

use crate::access::GuardResults;
use crate::message::uri::Uri;
use crate::routes::{Fault, Unmet};
use crate::{
    Action, BackendState, BodyLength, Canary, CanaryAccess, Exchange, Forward, Hop, Host, Refusal,
    Reply, Response, Route, Step,
};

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
    /// It is only logged, and the connection is closed.
    pub hangs_up: bool,
}

/// Takes a request through its listener's routes.
pub async fn route<'a>(exchange: &mut Exchange<'a>) -> Verdict<'a> {
    let host = match exchange.admit() {
        Ok(host) => host,
        Err(status) => return Verdict::Answer(Answer::page(status, exchange)),
    };
    exchange.note(|trail| trail.entered(host, exchange));
    if let (Some(demand), Some(tls)) = (&exchange.settings.tls.clients, &exchange.connection.tls)
        && !demand.admits(tls.client.as_ref(), exchange.world.now())
    {
        exchange.note(|trail| trail.say("The listener demands a valid client certificate".into()));
        return Verdict::Answer(Answer::hang_up(StatusCode::FORBIDDEN));
    }
    let unmet = match &host.client_auth {
        Some(auth) if exchange.connection.tls.is_some() => auth.unmet(exchange),
        _ => None,
    };
    let first = match unmet {
        Some(unmet) => turn_away(unmet, exchange),
        None => enter(host, exchange),
    };
    let outcome = match first {
        Ok(route) => follow(route, exchange).await,
        Err(answer) => Err(answer),
    };
    settle(outcome, exchange).await
}

/// What becomes of a request whose backend could not answer it.
pub async fn after_failure<'a>(exchange: &mut Exchange<'a>, status: StatusCode) -> Verdict<'a> {
    // It may be spent.
    exchange.drop_body();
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
    if forward.intercepts_errors {
        exchange.route?.error_route(head.status)?;
        carry(if head.status == StatusCode::UNAUTHORIZED { &["WWW-Authenticate"] } else { &[] });
        return Some(after_failure(exchange, head.status).await);
    }
    None
}

type Outcome<'a> = Result<Verdict<'a>, Answer>;

/// Hands an error to the route that catches it, but only once.
async fn settle<'a>(outcome: Outcome<'a>, exchange: &mut Exchange<'a>) -> Verdict<'a> {
    let mut answer = match outcome {
        Ok(verdict) => return verdict,
        Err(answer) => answer,
    };
    let status = answer.head.status;
    let catcher = exchange.route.and_then(|route| route.error_route(status));
    if let Some(catcher) =
        catcher.filter(|_| answer.is_page && exchange.caught.is_none() && exchange.hops <= MAX_HOPS)
    {
        exchange.note(|trail| trail.say(format!("The {} goes to an error page", status.as_u16())));
        exchange.caught = Some(status);
        if status == StatusCode::PAYLOAD_TOO_LARGE {
            exchange.drop_body();
        }
        answer = match Box::pin(follow(catcher, exchange)).await {
            Ok(verdict) => return verdict,
            Err(answer) => answer,
        };
    }
    exchange.forced_status.take_if(|_| answer.is_page);
    Verdict::Answer(answer)
}

async fn redirect<'a>(target: &[u8], exchange: &mut Exchange<'a>) -> Outcome<'a> {
    exchange.request.body = BodyLength::None;
    if let Some(name) = target.strip_prefix(b"@") {
        let named = take_hop(&Hop::Named(String::from_utf8_lossy(name).into()), exchange)?;
        return follow(named, exchange).await;
    } else if Uri::climbs(target) {
        // Applications put a name from the client there, and the routes that it leads to trust them.
        return Err(Answer::page(StatusCode::NOT_FOUND, exchange));
    }
    let host = count_hop(exchange)?;
    follow(get_instead(Uri::parse(target), host, exchange)?, exchange).await
}

fn count_hop<'a>(exchange: &mut Exchange<'a>) -> Result<&'a Host, Answer> {
    exchange.hops = exchange.hops.saturating_add(1);
    exchange.is_internal = true;
    exchange.host.filter(|_| exchange.hops <= MAX_HOPS).ok_or_else(|| Answer::failure(exchange))
}

fn get_instead<'a>(
    uri: Option<Uri>,
    host: &'a Host,
    exchange: &mut Exchange<'a>,
) -> Result<&'a Route, Answer> {
    uri.and_then(|uri| exchange.set_uri(uri)).ok_or_else(|| Answer::failure(exchange))?;
    exchange.is_sent_on_as_get = exchange.request.method != Method::HEAD;
    enter(host, exchange)
}

fn take_hop<'a>(hop: &Hop, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    let host = count_hop(exchange)?;
    match hop {
        Hop::Rules => choose_route(host, exchange),
        Hop::Get(target) => get_instead(Some(Uri::split(&target.render(exchange))), host, exchange),
        Hop::Named(name) => {
            let route = host.named_routes.get(name).ok_or_else(|| Answer::failure(exchange))?;
            exchange.is_logged = route.logged;
            Ok(route)
        }
    }
}

fn enter<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    if let Some(outer) = host.outer_route.as_deref() {
        exchange.route = Some(outer);
        exchange.is_logged = outer.logged;
    }
    let outcome = Step::run_all(&host.steps, exchange);
    // The rules come next anyway.
    exchange.next_hop = None;
    // No route will see this request, which may have come over plain HTTP.
    if outcome.as_ref().is_err_and(|answer| answer.head.status.is_success())
        && let Some(unmet) = host.client_auth.as_ref().and_then(|auth| auth.unmet(exchange))
    {
        return turn_away(unmet, exchange);
    }
    outcome.and_then(|()| choose_route(host, exchange))
}

/// Answers a client that lacks a fitting certificate, or gives the route of the page for it.
fn turn_away<'a>(unmet: Unmet<'a>, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    exchange.note(|trail| trail.say("The demand for a client certificate stops it".into()));
    // The route's error pages could lead to the very pods that it is kept from.
    exchange.route = None;
    exchange.forced_status = None;
    match (unmet.fault, &unmet.auth.refusal) {
        (Fault::Misdirected, _) => Err(Answer::page(StatusCode::MISDIRECTED_REQUEST, exchange)),
        (Fault::Subject(subject), _) => Err(subject.refusal.answer(exchange)),
        (_, Refusal::Reply(reply)) => Err(reply.answer(exchange)),
        (_, Refusal::Page(_)) if exchange.excused_from.is_some() => {
            Err(Answer::page(StatusCode::BAD_REQUEST, exchange))
        }
        (_, Refusal::Page(hop)) => {
            exchange.excused_from = Some(unmet.auth);
            exchange.drop_body();
            take_hop(hop, exchange)
        }
    }
}

fn choose_route<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    let found = host.rules.find(&exchange.uri.path, |condition| condition.holds(exchange));
    exchange
        .note(|trail| trail.matched(&host.rules, found.as_ref().ok().copied().flatten(), exchange));
    let route = match found {
        Ok(Some(rule)) => &*rule.route,
        Ok(None) => return Err(Answer::page(StatusCode::NOT_FOUND, exchange)),
        Err(_) => return Err(Answer::failure(exchange)),
    };
    exchange.origin = Some(&route.origin);
    exchange.is_logged = route.logged;
    if let (None, Some(tracing)) = (exchange.span, &route.tracing) {
        exchange.span = tracing.begin(exchange);
    }
    Ok(route)
}

/// The phases of a route, and of each that its steps lead to.
async fn follow<'a>(mut route: &'a Route, exchange: &mut Exchange<'a>) -> Outcome<'a> {
    loop {
        let unmet = route.unmet_demand(exchange);
        if let Some(unmet) = unmet
            && !matches!(unmet.fault, Fault::PlainHttp)
        {
            route = turn_away(unmet, exchange)?;
            continue;
        }
        let outcome = run_steps(route, exchange);
        route = match (outcome, exchange.next_hop.take(), unmet) {
            (Ok(_), Some(hop), _) => take_hop(hop, exchange)?,
            (outcome, _, Some(unmet)) if would_serve(&outcome) => turn_away(unmet, exchange)?,
            (outcome, ..) => return act(outcome?, exchange).await,
        };
    }
}

/// Whether a route's steps have led to more than a redirect or an error.
fn would_serve(outcome: &Result<&Route, Answer>) -> bool {
    match outcome {
        Ok(Route { action: Action::Reply(reply), .. }) => reply.status.is_success(),
        Ok(_) => true,
        Err(answer) => answer.head.status.is_success(),
    }
}

/// Asks the route's guards and those of a canary, and then takes the route's action.
async fn act<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Outcome<'a> {
    let choice = choose_action(&route.action, exchange)?;
    let canary = match choice {
        Choice::Forward { canary, .. } => canary,
        Choice::Reply(_) => None,
    };
    let mut results = GuardResults::new();
    if let Some(access) = &route.access {
        let noted = if canary.is_some() { Some(&mut results) } else { None };
        let checked = Box::pin(access.check(noted, exchange)).await;
        checked.map_err(|status| Answer::page(status, exchange))?;
    }
    let forward = match choice {
        Choice::Reply(reply) => return Err(reply.answer(exchange)),
        Choice::Forward { forward, .. } => forward,
    };
    let Some(canary) = canary else { return Ok(Verdict::Forward { forward, to_canary: false }) };
    let to_canary = match canary.access_for(exchange) {
        CanaryAccess::Open => true,
        CanaryAccess::Shut => false,
        CanaryAccess::Guarded(guards) => {
            Box::pin(guards.admit(route.access.as_deref(), results, exchange)).await
        }
    };
    if !to_canary {
        exchange.canary = None;
        exchange.note(|trail| {
            trail.say("The canary's own guards turn it away, so the main backend gets it".into())
        });
    }
    Ok(Verdict::Forward { forward, to_canary })
}

/// Returns the route that goes on, which is another if a step adopted one.
fn run_steps<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    exchange.route = Some(route);
    if matches!((exchange.request.body, route.max_body), (BodyLength::Known(size), Some(max)) if size > max)
    {
        exchange.note(|trail| trail.say("The body is larger than this route allows".into()));
        return Err(Answer::page(StatusCode::PAYLOAD_TOO_LARGE, exchange));
    }
    Step::run_all(&route.steps, exchange)?;
    let route = exchange.route.unwrap_or(route);
    Step::run_all(&route.last_steps, exchange).map(|()| route)
}

enum Choice<'a> {
    Reply(&'a Reply),
    Forward { forward: &'a Forward, canary: Option<&'a Canary> },
}

/// Follows shares and fallbacks until an action can be taken.
fn choose_action<'a>(
    action: &'a Action,
    exchange: &mut Exchange<'a>,
) -> Result<Choice<'a>, Answer> {
    let unavailable = |exchange: &_| Answer::page(StatusCode::SERVICE_UNAVAILABLE, exchange);
    let forward = match action {
        Action::Forward(forward) => forward,
        Action::Reply(reply) => return Ok(Choice::Reply(reply)),
        Action::Split(split) => {
            let share = split.choose(exchange).ok_or_else(|| unavailable(exchange))?;
            exchange.note(|trail| trail.split(split));
            exchange.origin = Some(&share.origin);
            return choose_action(&share.action, exchange);
        }
    };
    match exchange.world.backend(&forward.backend) {
        BackendState::Plain => Ok(Choice::Forward { forward, canary: None }),
        BackendState::WithCanary(backend) => {
            let backend = exchange.scope.hold_backend(backend);
            let canary = backend.canary_for(exchange);
            exchange.note(|trail| trail.canary(backend, canary.is_some()));
            exchange.canary = canary.map(|canary| canary.label.as_str()).or(exchange.canary);
            Ok(Choice::Forward { forward, canary })
        }
        BackendState::NoEndpoints => {
            exchange.note(|trail| trail.say(format!("{} has no endpoints", forward.backend)));
            choose_action(forward.fallback.as_ref().ok_or_else(|| unavailable(exchange))?, exchange)
        }
    }
}

impl Answer {
    pub(crate) fn new(status: StatusCode, body: Bytes) -> Self {
        let head = Response { length: Some(body.len() as u64), ..Response::new(status) };
        Self { head: Box::new(head), body, is_page: false, hangs_up: false }
    }

    pub(crate) fn hang_up(status: StatusCode) -> Self {
        Self { hangs_up: true, ..Self::new(status, Bytes::new()) }
    }

    pub(crate) fn failure(exchange: &Exchange) -> Self {
        Self::page(StatusCode::INTERNAL_SERVER_ERROR, exchange)
    }

    /// The standard page for a status. It never says why.
    pub fn page(status: StatusCode, exchange: &Exchange) -> Self {
        let mut answer = Self::new(status, (exchange.settings.page)(status).into());
        if !answer.body.is_empty() {
            answer.head.headers.append("Content-Type", "text/html");
        }
        Self { is_page: true, ..answer }
    }
}
