//! Where a firewall meets a request. Inspecting it can take long and needs its body, so the router
//! only says when that is due, and takes up the result.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{StatusCode, Version};
use narthex_waf::{Cause, Intervention, Match};

use crate::{Exchange, Failure, FailureReason, Firewall, Host, Route, Template, Variable};

const LISTED_RULES: usize = 10;

/// A firewall has to see the request before routing can go on.
pub struct Inspection<'a> {
    pub firewall: &'a Firewall,
    /// Both phases of the request are due, and not just that of its head.
    pub includes_body: bool,
    pub(super) next: Resume<'a>,
}

/// The phase that has asked for it, which then runs again.
pub(super) enum Resume<'a> {
    HostGuards(&'a Host, &'a Route),
    RouteSteps(&'a Route),
    Access(&'a Route),
}

/// What the client gets for a request or a response that a firewall has stopped.
pub struct Block {
    pub failure: Failure,
    pub(super) location: Option<Vec<u8>>,
}

/// How far a request has come with firewalls.
#[derive(Default)]
pub(crate) struct Inspected<'a> {
    /// Each that it has passed, with whether that has seen the body.
    passed: Vec<(&'a Firewall, bool)>,
    is_exempt: bool,
}

impl<'a> Inspected<'a> {
    pub(super) fn lacks(&self, firewall: &Firewall, includes_body: bool) -> bool {
        let covers = |(other, had_body): &(&Firewall, bool)| {
            Arc::ptr_eq(&other.rules, &firewall.rules) && (*had_body || !includes_body)
        };
        !self.is_exempt && !self.passed.iter().any(covers)
    }

    pub(super) fn pass(&mut self, inspection: &Inspection<'a>) {
        self.passed.push((inspection.firewall, inspection.includes_body));
    }
}

impl Exchange<'_> {
    /// From now on, routing never ends in an [`Inspection`].
    pub fn exempt_from_firewalls(&mut self) {
        self.inspected.is_exempt = true;
    }

    /// Whether an error has led it to a route that has no firewall, whose response is exempt.
    pub fn is_at_error_page(&self) -> bool {
        self.rerouting.caught.is_some() && self.route.is_none_or(|route| route.firewall.is_none())
    }
}

impl Firewall {
    /// The request as its client sent it, whatever steps have made of its URI.
    pub fn view<'e>(&self, exchange: &'e Exchange) -> narthex_waf::Request<'e> {
        let Exchange { request, connection, .. } = exchange;
        let id = match &self.transaction_id {
            Some(id) => id.render(exchange),
            None => Template::from(Variable::RequestId).render(exchange),
        };
        let source = connection.proxied.map_or(connection.peer, |proxied| proxied.source);
        narthex_waf::Request {
            id: if id.is_empty() { format!("{:032x}", exchange.id).into() } else { id },
            time: exchange.world.now(),
            client: SocketAddr::new(exchange.client, source.port()),
            server: connection.local,
            method: request.method.as_str(),
            target: &request.target,
            protocol: match request.version {
                Version::HTTP_10 => "HTTP/1.0",
                Version::HTTP_2 => "HTTP/2.0",
                Version::HTTP_3 => "HTTP/3.0",
                _ => "HTTP/1.1",
            },
            headers: request.headers.iter().collect(),
        }
    }
}

impl Block {
    /// Its detail names rules by their ids alone, as their messages may quote the request.
    pub fn new(intervention: Intervention, matches: &[Match], firewall: &Firewall) -> Self {
        let (reason, detail) = match intervention.cause {
            Cause::Rule(id) => (FailureReason::FirewallBlocked, rules_behind(id, matches)),
            Cause::TooLarge(limit) => {
                (FailureReason::FirewallCannotInspect, format!("the body is over {limit}"))
            }
            Cause::Malformed => {
                (FailureReason::FirewallCannotInspect, "its arguments cannot be parsed".into())
            }
            Cause::Exhausted => {
                (FailureReason::FirewallCannotInspect, "the rules take too long over it".into())
            }
        };
        let status = StatusCode::from_u16(intervention.status).unwrap_or(StatusCode::FORBIDDEN);
        let failure = reason.with(status).with_detail(detail).by(&firewall.by);
        Self { failure, location: intervention.location }
    }
}

impl From<Failure> for Block {
    fn from(failure: Failure) -> Self {
        Self { failure, location: None }
    }
}

/// The rule that denies mostly just adds up what others have found.
fn rules_behind(id: u64, matches: &[Match]) -> String {
    let others = matches.iter().filter(|found| found.rule != id).take(LISTED_RULES);
    match Vec::from_iter(others.map(|found| found.rule.to_string())).join(", ") {
        others if others.is_empty() => format!("rule {id}"),
        others => format!("rule {id}, after {others}"),
    }
}
