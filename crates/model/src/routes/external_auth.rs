use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use crate::{Assignment, Call, LocalCall, Provenance, Response, Step, Template};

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
    pub by: Provenance,
}

/// The same, where another route of the host leads to that server or answers for it.
#[derive(Clone, Debug)]
pub struct LocalAuth {
    pub call: LocalCall,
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

impl AuthCache {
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
