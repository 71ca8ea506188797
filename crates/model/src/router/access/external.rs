//! Asks an auth server.

use http::StatusCode;

use super::{GuardResult, server_answered, server_failed};
use crate::router::steps::Flow;
use crate::{
    Assignment, AuthCache, Exchange, ExternalAuth, FailureReason, Provenance, Response, Step,
};

impl ExternalAuth {
    /// Whether the two put the same question to the same server.
    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        self.call.url == other.call.url
            && self.call.method == other.call.method
            && self.call.headers == other.call.headers
            && self.source == other.source
    }

    pub(super) async fn ask<'a>(&'a self, exchange: &mut Exchange<'a>) -> GuardResult {
        match self.response(exchange).await {
            Ok(response) => conclude(response, &self.assignments, &self.by, exchange),
            Err(problem) => GuardResult::failed(server_failed(&problem, &self.by, exchange)),
        }
    }

    async fn response<'a>(&'a self, exchange: &mut Exchange<'a>) -> Result<Response, String> {
        if let Flow::Answer(answer) = Step::run_all(&self.steps, None, exchange) {
            return Ok(*answer.head);
        }
        let subrequest = self.call.prepare(exchange);
        let mut subrequest = subrequest.ok_or("the auth server's URL came out as no valid one")?;
        subrequest.cache = self.cache.as_ref().map(|cache| (cache, cache.full_key(exchange)));
        exchange.world.ask(subrequest).await
    }
}

/// Keeps an auth server's response for variables, and tells what it means.
pub(super) fn conclude(
    response: Response,
    assignments: &[Assignment],
    by: &Provenance,
    exchange: &mut Exchange,
) -> GuardResult {
    let result = judge(&response, by, exchange);
    exchange.auth_response = Some(response);
    assignments.iter().for_each(|assignment| assignment.apply(exchange));
    if exchange.memory.is_spoilt.take() {
        let failure = FailureReason::RoutingFailed.with(StatusCode::INTERNAL_SERVER_ERROR);
        return GuardResult::failed(failure.with_detail("a variable grew too long"));
    }
    result
}

fn judge(response: &Response, by: &Provenance, exchange: &Exchange) -> GuardResult {
    let result = match response.status {
        status if status.is_success() => GuardResult::Consent,
        StatusCode::FORBIDDEN => GuardResult::forbidden(FailureReason::AuthServerDenied),
        status @ StatusCode::UNAUTHORIZED => GuardResult::Refusal(
            FailureReason::AuthServerDenied.with(status),
            response.headers.get_all("www-authenticate").map(Vec::from).collect(),
        ),
        status => {
            let status = status.as_u16();
            let problem = format!("the auth server answered {status}, and not 2xx, 401 or 403");
            return GuardResult::failed(server_failed(&problem, by, exchange));
        }
    };
    server_answered(by, exchange);
    result
}

impl AuthCache {
    /// Each host and path has entries of its own.
    fn full_key(&self, exchange: &Exchange) -> Vec<u8> {
        let host = exchange.host.map_or("", |host| &host.name);
        let path = exchange.origin.map_or("", |origin| &origin.path);
        let mut key = [&self.scope, host, path, ""].join("\0").into_bytes();
        self.key.write(exchange, &mut key);
        key
    }
}
