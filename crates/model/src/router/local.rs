//! Requests that the proxy makes of the host's own routes, to ask for consent or to send a copy.

use super::action::{Choice, choose_action};
use super::exchange::Rerouting;
use super::phases::locate;
use crate::message::uri::Uri;
use crate::{Answer, BodyLength, Exchange, Forward, LocalCall, Request, Route};

/// How such a request's routing ends.
pub(super) enum Reached<'a> {
    Answer(Answer),
    Forward(&'a Forward),
}

impl LocalCall {
    /// The exchange for a copy of the request, and how to send that. `None` if it goes nowhere.
    pub fn mirror<'a>(
        &self,
        exchange: &Exchange<'a>,
        has_body: bool,
    ) -> Result<Option<(Exchange<'a>, &'a Forward)>, String> {
        let body = if has_body { exchange.request.body } else { BodyLength::None };
        let mut copy = self.exchange(exchange, &exchange.uri.query, body);
        Ok(match self.route(exchange, &mut copy)? {
            Reached::Forward(forward) => Some((copy, forward)),
            Reached::Answer(_) => None,
        })
    }

    /// It has the client's headers and the variables so far, and a URI of its own.
    pub(super) fn exchange<'a>(
        &self,
        parent: &Exchange<'a>,
        query: &[u8],
        body: BodyLength,
    ) -> Exchange<'a> {
        let request = Request { body, ..parent.request.clone() };
        let mut exchange = Exchange {
            host: parent.host,
            span: parent.span,
            id: parent.id,
            client: parent.client,
            client_verdict: parent.client_verdict,
            host_name: parent.host_name.clone(),
            uri: Uri { path: self.path.as_bytes().into(), query: query.into() },
            rewritten: true,
            memory: parent.memory.fork(),
            backend_name: parent.backend_name.clone(),
            rerouting: Rerouting { is_internal: true, ..Rerouting::default() },
            ..Exchange::new(parent.scope, parent.connection, request, parent.world)
        };
        exchange.exempt_from_firewalls();
        exchange
    }

    pub(super) fn route<'a>(
        &self,
        parent: &Exchange<'a>,
        exchange: &mut Exchange<'a>,
    ) -> Result<Reached<'a>, String> {
        let host = exchange.host.ok_or("the request has no host")?;
        let located = locate(host, exchange);
        let path = &self.path;
        match exchange.origin {
            // A location without a backend of its own goes on with the first request's.
            Some(origin) if origin.backend.is_empty() => exchange.origin = parent.origin,
            // An application may answer 200 for any path, which must not pass for consent.
            Some(origin)
                if origin.path == "/" || parent.origin.is_some_and(|it| it.id == origin.id) =>
            {
                return Err(format!("the host has no location or path of its own for {path}"));
            }
            _ => {}
        }
        let route = match located {
            Ok(route) => route,
            Err(answer) => return Ok(Reached::Answer(answer)),
        };
        if !self.may_reach(route) {
            return Err(format!("{path} is a guarded path of another namespace"));
        }
        match choose_action(&route.action, false, exchange) {
            Ok(Choice::Reply(reply)) => Ok(Reached::Answer(reply.answer(exchange))),
            Ok(Choice::Forward { forward, .. }) => Ok(Reached::Forward(forward)),
            Err(failure) => Err(format!("the request for {path} failed: {}", failure.words())),
        }
    }

    fn may_reach(&self, route: &Route) -> bool {
        let is_guarded = route.access.is_some() || route.firewall.is_some();
        match (&self.namespace, &route.origin.object) {
            (Some(own), Some(object)) if is_guarded => object.name.namespace() == &**own,
            _ => true,
        }
    }
}
