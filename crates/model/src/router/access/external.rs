//! Asks an auth server.

use http::StatusCode;

use super::GuardResult;
use crate::router::steps::Flow;
use crate::{AuthCache, Exchange, ExternalAuth, Response, Step};

impl ExternalAuth {
    /// Whether the two put the same question to the same server.
    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        self.call.url == other.call.url
            && self.call.method == other.call.method
            && self.call.headers == other.call.headers
            && self.source == other.source
    }

    pub(super) async fn ask<'a>(&'a self, exchange: &mut Exchange<'a>) -> GuardResult {
        let Some(response) = self.response(exchange).await else { return GuardResult::Failed };
        let result = match response.status {
            status if status.is_success() => GuardResult::Consent,
            StatusCode::FORBIDDEN => GuardResult::Forbidden,
            StatusCode::UNAUTHORIZED => GuardResult::Unauthorized(
                response.headers.get_all("www-authenticate").map(Vec::from).collect(),
            ),
            _ => GuardResult::Failed,
        };
        exchange.auth_response = Some(response);
        self.assignments.iter().for_each(|assignment| assignment.apply(exchange));
        if exchange.memory.is_spoilt.take() { GuardResult::Failed } else { result }
    }

    async fn response<'a>(&'a self, exchange: &mut Exchange<'a>) -> Option<Response> {
        if let Flow::Answer(answer) = Step::run_all(&self.steps, None, exchange) {
            return Some(*answer.head);
        }
        let mut subrequest = self.call.prepare(exchange)?;
        subrequest.cache = self.cache.as_ref().map(|cache| (cache, cache.full_key(exchange)));
        exchange.world.ask(subrequest).await
    }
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
