//! The phases of routing. Each says which comes next, so this file is a request's whole way.

use http::{Method, StatusCode};

use super::access::{Denial, GuardResults};
use super::action::{Choice, choose_action};
use super::client_auth::{Fault, Unmet};
use super::firewall::{Block, Inspection, Resume};
use super::matching::{self, Match};
use super::steps::Flow;
use crate::message::uri::Uri;
use crate::{
    Access, Action, Answer, BodyLength, CanaryAccess, DomainAccess, Exchange, Failure,
    FailureReason, Firewall, Forward, Hop, Host, Refusal, Response, Route, Step,
};

const MAX_HOPS: u8 = 10;
/// With this status, nginx closes the connection and says nothing.
const NO_RESPONSE: u16 = 444;
/// What a pod says about content that it has another route deliver.
const KEPT_ON_REDIRECT: [&str; 6] = [
    "Accept-Ranges",
    "Cache-Control",
    "Content-Disposition",
    "Content-Type",
    "Expires",
    "Set-Cookie",
];

/// How routing ends, or pauses.
pub enum Verdict<'a> {
    Answer(Answer),
    Forward {
        forward: &'a Forward,
        /// The backend's canary gets the request instead of the backend.
        to_canary: bool,
    },
    /// It goes on with [`after_inspection`].
    Inspect(Inspection<'a>),
}

enum Phase<'a> {
    /// The host's steps run.
    HostSteps(&'a Host),
    /// The first rule that matches, of the host's or of its domain's, gives a route.
    Match(&'a Host),
    /// The host's firewall and guards are asked about a request that a domain's route has taken.
    HostGuards(&'a Host, &'a Route),
    HostAccess(&'a Access, &'a Route),
    /// The route's demand for a certificate and its body limit are checked, and its steps run.
    RouteSteps(&'a Route),
    /// The route's limits and guards are asked, and its action is chosen.
    Access(&'a Route),
    /// The proxy has an answer, which an error route may still take over.
    Answer(Answer),
    Done(Verdict<'a>),
}

/// Takes a request through its listener's routes.
pub async fn route<'a>(exchange: &mut Exchange<'a>) -> Verdict<'a> {
    run(admit(exchange), exchange).await
}

/// What becomes of a request whose backend could not answer it.
pub async fn after_failure<'a>(exchange: &mut Exchange<'a>, failure: Failure) -> Verdict<'a> {
    // The backend may have been sent some of the body, which cannot be read again.
    exchange.drop_body();
    run(fail(failure, exchange), exchange).await
}

/// Takes a request further once a firewall has seen it.
pub async fn after_inspection<'a>(
    exchange: &mut Exchange<'a>,
    inspection: Inspection<'a>,
    outcome: Result<(), Block>,
) -> Verdict<'a> {
    if let Err(block) = outcome {
        return after_block(exchange, block).await;
    }
    exchange.inspected.pass(&inspection);
    let phase = match inspection.next {
        Resume::HostGuards(host, route) => Phase::HostGuards(host, route),
        Resume::RouteSteps(route) => Phase::RouteSteps(route),
        Resume::Access(route) => Phase::Access(route),
    };
    run(phase, exchange).await
}

/// What becomes of a request if a firewall has stopped it, or its response.
pub async fn after_block<'a>(exchange: &mut Exchange<'a>, block: Block) -> Verdict<'a> {
    let Block { failure, location } = block;
    // The firewall would stop its error page for the same reason.
    exchange.exempt_from_firewalls();
    exchange.drop_body();
    if let Some(location) = location {
        exchange.carried.set("Location", location);
    }
    let phase = if failure.status == NO_RESPONSE {
        Phase::Answer(Answer::hang_up(failure))
    } else {
        fail(failure, exchange)
    };
    Box::pin(run(phase, exchange)).await
}

/// What becomes of a request if the client is not to get this response from a pod.
pub async fn after_response<'a>(
    exchange: &mut Exchange<'a>,
    forward: &Forward,
    head: &Response,
) -> Option<Verdict<'a>> {
    let mut carry = |name| {
        for value in head.headers.get_all(name) {
            exchange.carried.append(name, value);
        }
    };
    if let Some(target) = forward.redirect_header.and_then(|name| head.headers.get(name)) {
        KEPT_ON_REDIRECT.into_iter().for_each(carry);
        return Some(Box::pin(run(redirect(target, exchange), exchange)).await);
    }
    if !forward.intercepts_errors || exchange.route?.error_route(head.status).is_none() {
        return None;
    }
    if head.status == StatusCode::UNAUTHORIZED {
        carry("WWW-Authenticate");
    }
    Some(Box::pin(after_failure(exchange, FailureReason::BackendError.with(head.status))).await)
}

async fn run<'a>(mut phase: Phase<'a>, exchange: &mut Exchange<'a>) -> Verdict<'a> {
    loop {
        phase = match phase {
            Phase::HostSteps(host) => host_steps(host, exchange),
            Phase::Match(host) => match_rule(host, exchange),
            Phase::HostGuards(host, route) => host_guards(host, route, exchange),
            Phase::HostAccess(access, route) => {
                Box::pin(host_access(access, route, exchange)).await
            }
            Phase::RouteSteps(route) => route_steps(route, exchange),
            Phase::Access(route) => access(route, exchange).await,
            Phase::Answer(answer) => catch_error(answer, exchange),
            Phase::Done(verdict) => return verdict,
        };
    }
}

/// The route for a request that the proxy makes itself, which meets no guard.
pub(super) fn locate<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Result<&'a Route, Answer> {
    let mut phase = Phase::HostSteps(host);
    loop {
        phase = match phase {
            Phase::HostSteps(host) => host_steps(host, exchange),
            Phase::Match(host) => match_rule(host, exchange),
            Phase::HostGuards(_, route)
            | Phase::HostAccess(_, route)
            | Phase::RouteSteps(route) => route_steps(route, exchange),
            Phase::Access(route) => return Ok(route),
            Phase::Answer(answer) => return Err(answer),
            Phase::Done(_) => routing_failed("a firewall has asked to see it", exchange),
        };
    }
}

/// Finds the host, and holds the client to what the listener and the host demand of its handshake.
fn admit<'a>(exchange: &mut Exchange<'a>) -> Phase<'a> {
    let host = match exchange.admit() {
        Ok(host) => host,
        Err(failure) => return fail(failure, exchange),
    };
    exchange.note(|trail| trail.entered(host, exchange));
    let Some(tls) = &exchange.connection.tls else { return Phase::HostSteps(host) };
    if let Some(demand) = &exchange.settings.tls.clients
        && !demand.admits(tls.client.as_ref(), exchange.world.now())
    {
        return lacks_certificate(exchange);
    }
    match host.client_auth.as_ref().and_then(|auth| auth.unmet(exchange)) {
        Some(unmet) => turn_away(unmet, exchange),
        None => Phase::HostSteps(host),
    }
}

fn host_steps<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Phase<'a> {
    if let Some(outer) = &host.outer_route {
        exchange.enter(outer);
    }
    // The rules come next whatever hop a step asks for.
    let Flow::Answer(answer) = Step::run_all(&host.steps, None, exchange) else {
        return Phase::Match(host);
    };
    // No route will see this request, which may have come over plain HTTP.
    if answer.head.status.is_success()
        && let Some(unmet) = host.client_auth.as_ref().and_then(|auth| auth.unmet(exchange))
    {
        return turn_away(unmet, exchange);
    }
    Phase::Answer(answer)
}

fn match_rule<'a>(host: &'a Host, exchange: &mut Exchange<'a>) -> Phase<'a> {
    let (route, next) = match matching::find(host, exchange) {
        Ok(Match::OfHost(route)) => (route, Phase::RouteSteps(route)),
        Ok(Match::OfDomain(route)) => (route, Phase::HostGuards(host, route)),
        Ok(Match::None) => {
            return fail(FailureReason::NoRoute.with(StatusCode::NOT_FOUND), exchange);
        }
        Ok(Match::Misdirected) => {
            exchange.note(|trail| trail.say("The handshake was for another listener".into()));
            let status = StatusCode::MISDIRECTED_REQUEST;
            return fail(FailureReason::MisdirectedRequest.with(status), exchange);
        }
        Ok(Match::Withheld) => {
            exchange.note(|trail| trail.say("Its route's listener cannot be served".into()));
            return fail(
                FailureReason::RouteRefused.with(StatusCode::SERVICE_UNAVAILABLE),
                exchange,
            );
        }
        Ok(Match::Uncertified) => return lacks_certificate(exchange),
        Err(_) => return routing_failed("the pattern of a rule gave up", exchange),
    };
    exchange.origin = Some(&route.origin);
    exchange.rerouting.is_rewritten_in_route = false;
    if !route.origin.backend.is_empty() {
        exchange.backend_name = None;
    }
    exchange.is_logged = route.logged;
    if let (None, Some(tracing)) = (exchange.span, &route.tracing) {
        exchange.span = tracing.begin(exchange);
    }
    next
}

fn host_guards<'a>(host: &'a Host, route: &'a Route, exchange: &mut Exchange<'a>) -> Phase<'a> {
    if let Some(firewall) = &host.domain_firewall
        && exchange.inspected.lacks(firewall, true)
    {
        exchange.route = Some(route);
        return inspect(firewall, true, Resume::HostGuards(host, route));
    }
    match &host.domain_access {
        DomainAccess::Open => Phase::RouteSteps(route),
        DomainAccess::Guarded(access) => Phase::HostAccess(access, route),
        DomainAccess::Refused(status) => {
            exchange.note(|trail| trail.say("A guard of the whole host cannot be applied".into()));
            fail(FailureReason::RouteRefused.with(*status), exchange)
        }
    }
}

async fn host_access<'a>(
    access: &'a Access,
    route: &'a Route,
    exchange: &mut Exchange<'a>,
) -> Phase<'a> {
    let was_counted = exchange.is_counted;
    let outcome = access.check(None, exchange).await;
    // The route has limits of its own.
    exchange.is_counted = was_counted;
    match outcome {
        Ok(()) => Phase::RouteSteps(route),
        Err(denial) => {
            // The refusal gets the route's headers and error pages, as it does on an Ingress.
            exchange.route = Some(route);
            deny(denial, exchange)
        }
    }
}

fn route_steps<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Phase<'a> {
    let unmet = route.unmet_demand(exchange);
    // A request over plain HTTP may yet be redirected, so it is turned away only after the steps.
    if let Some(unmet) = unmet
        && !matches!(unmet.fault, Fault::PlainHttp)
    {
        return turn_away(unmet, exchange);
    }
    if let Some(firewall) = &route.firewall
        && exchange.inspected.lacks(firewall, false)
    {
        exchange.route = Some(route);
        return inspect(firewall, false, Resume::RouteSteps(route));
    }
    let next = match run_route_steps(route, exchange) {
        Flow::Answer(answer) => Phase::Answer(answer),
        Flow::Continue(Some(hop)) | Flow::Stop(Some(hop)) => return take_hop(hop, exchange),
        Flow::Continue(None) | Flow::Stop(None) => Phase::Access(exchange.route.unwrap_or(route)),
    };
    match unmet {
        Some(unmet) if next.would_serve() => turn_away(unmet, exchange),
        _ => next,
    }
}

fn run_route_steps<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Flow<'a> {
    exchange.route = Some(route);
    if let Some(access) = &route.access {
        access.drop_reserved_headers(exchange);
    }
    if let BodyLength::Known(size) = exchange.request.body
        && let Some(limit) = &route.max_body
        && size > limit.bytes
    {
        let detail = format!("{size} bytes are more than {}", limit.bytes);
        exchange.note(|trail| trail.say_by(format!("The body's {detail}"), &limit.by));
        let failure = FailureReason::BodyTooLarge.with(StatusCode::PAYLOAD_TOO_LARGE);
        return Flow::Answer(Answer::error(failure.with_detail(detail).by(&limit.by), exchange));
    }
    match Step::run_all(&route.steps, None, exchange) {
        Flow::Continue(hop) | Flow::Stop(hop) => {
            // A step may have adopted another route.
            let route = exchange.route.unwrap_or(route);
            Step::run_all(&route.last_steps, hop, exchange)
        }
        answer => answer,
    }
}

async fn access<'a>(route: &'a Route, exchange: &mut Exchange<'a>) -> Phase<'a> {
    if let Some(firewall) = &route.firewall
        && exchange.inspected.lacks(firewall, true)
    {
        return inspect(firewall, true, Resume::Access(route));
    }
    let mut results = GuardResults::new();
    // The URL of a pass may be made of what an auth server says.
    let asks_first = route.access.is_some() && route.action.has_pass();
    if asks_first
        && let Some(access) = &route.access
        && let Err(denial) = Box::pin(access.check(Some(&mut results), exchange)).await
    {
        return deny(denial, exchange);
    }
    let may_wait = route.access.is_some() || exchange.request.body != BodyLength::None;
    let choice = match choose_action(&route.action, may_wait, exchange) {
        Ok(choice) => choice,
        Err(failure) => return fail(*failure, exchange),
    };
    if !asks_first && let Some(access) = &route.access {
        // Only a canary's guards have use for what the route's have said.
        let has_canary = matches!(choice, Choice::Forward { canary: Some(_), .. });
        let noted = if has_canary { Some(&mut results) } else { None };
        if let Err(denial) = Box::pin(access.check(noted, exchange)).await {
            return deny(denial, exchange);
        }
    }
    match choice {
        Choice::Reply(reply) => Phase::Answer(reply.answer(exchange)),
        Choice::Forward { forward, canary: None } => {
            Phase::Done(Verdict::Forward { forward, to_canary: false })
        }
        Choice::Forward { forward, canary: Some(canary) } => {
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
                    trail.say(
                        "The canary's own guards turn it away, so the main backend gets it".into(),
                    )
                });
            }
            Phase::Done(Verdict::Forward { forward, to_canary })
        }
    }
}

fn inspect<'a>(firewall: &'a Firewall, includes_body: bool, next: Resume<'a>) -> Phase<'a> {
    Phase::Done(Verdict::Inspect(Inspection { firewall, includes_body, next }))
}

/// Hands a standard page to the route that catches its status, but only once.
fn catch_error<'a>(mut answer: Answer, exchange: &mut Exchange<'a>) -> Phase<'a> {
    if let Some(failure) = answer.failure.take() {
        exchange.fail(*failure);
    }
    if !answer.is_page {
        return Phase::Done(Verdict::Answer(answer));
    }
    let status = answer.head.status;
    let may_catch = exchange.rerouting.caught.is_none() && exchange.rerouting.hops <= MAX_HOPS;
    if may_catch && let Some(catcher) = exchange.route.and_then(|route| route.error_route(status)) {
        exchange.note(|trail| {
            trail.say_by(format!("The {} goes to an error page", status.as_u16()), &catcher.by)
        });
        exchange.rerouting.caught = Some(status);
        if status == StatusCode::PAYLOAD_TOO_LARGE {
            exchange.drop_body();
        }
        return Phase::RouteSteps(&catcher.route);
    }
    exchange.rerouting.forced_status = None;
    Phase::Done(Verdict::Answer(answer))
}

fn lacks_certificate<'a>(exchange: &Exchange) -> Phase<'a> {
    exchange.note(|trail| trail.say("The listener demands a valid client certificate".into()));
    let reason = match exchange.connection.tls.as_ref().and_then(|tls| tls.client.as_ref()) {
        Some(_) => FailureReason::ClientCertificateInvalid,
        None => FailureReason::ClientCertificateMissing,
    };
    Phase::Answer(Answer::hang_up(reason.with(StatusCode::FORBIDDEN)))
}

/// Answers a client that lacks a fitting certificate, or sends it to the page for that.
fn turn_away<'a>(unmet: Unmet<'a>, exchange: &mut Exchange<'a>) -> Phase<'a> {
    let failure = unmet.failure(exchange);
    exchange.note(|trail| trail.refused(&failure));
    // A redirect or a page that tells the client so is a refusal all the same.
    exchange.fail(failure.clone());
    // The route's error pages could lead to the very pods that it is kept from.
    exchange.route = None;
    exchange.rerouting.forced_status = None;
    match (unmet.fault, &unmet.auth.refusal) {
        (Fault::Misdirected, _) => fail(failure, exchange),
        (Fault::Subject(subject), _) => Phase::Answer(subject.refusal.answer(exchange)),
        (_, Refusal::Reply(reply)) => Phase::Answer(reply.answer(exchange)),
        (_, Refusal::Page(_)) if exchange.excused_from.is_some() => fail(failure, exchange),
        (_, Refusal::Page(hop)) => {
            exchange.excused_from = Some(unmet.auth);
            exchange.drop_body();
            take_hop(hop, exchange)
        }
    }
}

/// Routes the request again, to the target that a pod has named.
fn redirect<'a>(target: &[u8], exchange: &mut Exchange<'a>) -> Phase<'a> {
    exchange.request.body = BodyLength::None;
    if let Some(name) = target.strip_prefix(b"@") {
        return take_hop(&Hop::Named(String::from_utf8_lossy(name).into()), exchange);
    }
    if Uri::climbs(target) {
        // Applications put a name from the client there, and the routes that it leads to trust them.
        let failure = FailureReason::InvalidPath.with(StatusCode::NOT_FOUND);
        return fail(failure.with_detail("the pod has redirected it there"), exchange);
    }
    match (count_hop(exchange), Uri::parse(target)) {
        (None, _) => rewrite_loop(exchange),
        (Some(host), Some(uri)) => get_instead(uri, host, exchange),
        (Some(_), None) => routing_failed("the pod has redirected it to no valid path", exchange),
    }
}

fn take_hop<'a>(hop: &Hop, exchange: &mut Exchange<'a>) -> Phase<'a> {
    let Some(host) = count_hop(exchange) else { return rewrite_loop(exchange) };
    match hop {
        Hop::Rules => Phase::Match(host),
        Hop::Get(target) => get_instead(Uri::split(&target.render(exchange)), host, exchange),
        Hop::Named(name) => {
            let Some(route) = host.named_routes.get(name) else {
                return routing_failed("the host has no location of that name", exchange);
            };
            exchange.is_logged = route.logged;
            Phase::RouteSteps(route)
        }
    }
}

/// The host to route in again, or `None` if the request has been round too often.
fn count_hop<'a>(exchange: &mut Exchange<'a>) -> Option<&'a Host> {
    let rerouting = &mut exchange.rerouting;
    rerouting.hops = rerouting.hops.saturating_add(1);
    rerouting.is_internal = true;
    if rerouting.hops <= MAX_HOPS { exchange.host } else { None }
}

fn get_instead<'a>(uri: Uri, host: &'a Host, exchange: &mut Exchange<'a>) -> Phase<'a> {
    if !exchange.set_uri(uri) {
        return routing_failed("the new URI is too long", exchange);
    }
    exchange.rerouting.is_sent_on_as_get = exchange.request.method != Method::HEAD;
    Phase::HostSteps(host)
}

fn deny<'a>(denial: Denial, exchange: &Exchange) -> Phase<'a> {
    match denial {
        Denial::Redirect => Phase::Answer(Answer::found(exchange)),
        Denial::Failure(failure) => fail(failure, exchange),
    }
}

fn rewrite_loop<'a>(exchange: &Exchange) -> Phase<'a> {
    fail(FailureReason::RewriteLoop.with(StatusCode::INTERNAL_SERVER_ERROR), exchange)
}

fn routing_failed<'a>(detail: &str, exchange: &Exchange) -> Phase<'a> {
    Phase::Answer(Answer::routing_failed(detail, exchange))
}

#[cold]
fn fail<'a>(failure: Failure, exchange: &Exchange) -> Phase<'a> {
    Phase::Answer(Answer::error(failure, exchange))
}

impl Phase<'_> {
    /// Whether it leads to more than a redirect or an error.
    fn would_serve(&self) -> bool {
        match self {
            Self::Access(Route { action: Action::Reply(reply), .. }) => reply.status().is_success(),
            Self::Answer(answer) => answer.head.status.is_success(),
            _ => true,
        }
    }
}
