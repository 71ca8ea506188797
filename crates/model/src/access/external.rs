use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use super::GuardResult;
use crate::{Assignment, Call, Exchange, Response, Step, Template};

/// Asks another server whether a request may pass. Variables can read its response afterwards.
#[derive(Clone, Debug)]
pub struct ExternalAuth {
    /// Run first. If one answers, that stands for the server's response.
    pub steps: Vec<Step>,
    /// The text that the steps were made from, by which they can be compared.
    pub source: Arc<str>,
    pub call: Call,
    pub cache: Option<AuthCache>,
    /// Made once the response is there, whatever its status.
    pub assignments: Vec<Assignment>,
}

#[derive(Clone, Debug)]
pub struct AuthCache {
    /// Tells this guard's entries from all others in the process.
    pub scope: String,
    pub key: Template,
    /// How long a response with this status is kept. `None` stands for any status.
    pub lifetimes: Vec<(Option<StatusCode>, Duration)>,
}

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
        if let Err(answer) = Step::run_all(&self.steps, exchange) {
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

    /// `None` for a response that must not be shared.
    pub fn lifetime(&self, response: &Response) -> Option<Duration> {
        let headers = &response.headers;
        let is_private = ["no-cache", "no-store", "private"]
            .iter()
            .any(|word| headers.has_token("cache-control", word));
        if is_private || headers.get("set-cookie").is_some() || headers.get("vary").is_some() {
            return None;
        }
        let applies = |(status, _): &&(Option<StatusCode>, _)| {
            status.is_none_or(|status| status == response.status)
        };
        let (_, configured) = self.lifetimes.iter().find(applies)?;
        let number = |text: &[u8]| str::from_utf8(text).ok()?.parse::<u32>().ok();
        let age = |name: &[u8]| {
            headers
                .list("cache-control")
                .find_map(|directive| number(directive.strip_prefix(name)?))
        };
        let own = headers
            .get("x-accel-expires")
            .and_then(number)
            .or_else(|| age(b"s-maxage="))
            .or_else(|| age(b"max-age="));
        if own.is_none() && headers.get("expires").is_some() {
            return None;
        }
        Some(own.map_or(*configured, |seconds| Duration::from_secs(seconds.into())))
    }
}
