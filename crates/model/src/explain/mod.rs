//! A request's way in words. It takes the very way that traffic does, in a world where nothing
//! is sent and nothing is counted.

mod dry_run;
mod firewall;
mod replay;

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use self::dry_run::DryRunWorld;
pub use self::replay::{ReplayEnd, Replayed, replay};
pub use crate::router::trail::{Audience, Contender, Stage, rule_condition, rule_test};
use crate::router::trail::{HIDDEN, Trail, protocol, uri};
use crate::{
    BackendId, Connection, Exchange, FailureReason, Headers, Listener, Origin, Request, Scope,
    Snapshot, Verdict, after_inspection, route,
};

/// The proxy makes their values, from the request alone.
const HARMLESS_HEADERS: [&str; 14] = [
    "access-control-",
    "allow",
    "connection",
    "content-type",
    "host",
    "location",
    "server",
    "strict-transport-security",
    "www-authenticate",
    "x-amzn-trace-id",
    "x-forwarded-",
    "x-real-ip",
    "x-request-id",
    "x-scheme",
];

#[derive(Serialize)]
pub struct Explanation {
    pub way: Vec<Stage>,
    pub outcome: Outcome,
    /// Why the proxy refuses or fails the request, if it does.
    #[serde(skip)]
    pub reason: Option<FailureReason>,
    /// Of the rule that matched last.
    #[serde(skip)]
    pub origin: Option<Origin>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Outcome {
    Answer {
        status: u16,
        headers: Vec<(String, String)>,
    },
    HangUp,
    /// The pod gets the connection undecrypted.
    Passthrough,
    Forward {
        #[serde(skip)]
        backend: Option<BackendId>,
        #[serde(skip)]
        to_canary: bool,
        protocol: String,
        method: String,
        target: String,
        headers: Vec<(String, String)>,
    },
}

/// `None` if a step would wait, which none does here.
pub fn explain(
    snapshot: &Snapshot,
    listener: &Listener,
    connection: &Connection,
    request: Request,
    body: &[u8],
    now: SystemTime,
    audience: Audience,
) -> Option<Explanation> {
    let trail = Trail::new(audience);
    let sent = request.clone();
    let world = DryRunWorld { snapshot, listener, trail: Some(&trail), now };
    let scope = Scope::new(snapshot, listener);
    let mut exchange = Exchange::new(&scope, connection, request, &world);
    exchange.trail = Some(&trail);
    let routing = async {
        let mut verdict = route(&mut exchange).await;
        while let Verdict::Inspect(inspection) = verdict {
            let outcome = firewall::inspect(&inspection, body, &exchange, &trail, audience);
            verdict = after_inspection(&mut exchange, inspection, outcome).await;
        }
        verdict
    };
    let Poll::Ready(verdict) = pin!(routing).poll(&mut Context::from_waker(Waker::noop())) else {
        return None;
    };
    let outcome = match verdict {
        Verdict::Inspect(_) => return None,
        Verdict::Answer(answer) if answer.hangs_up => Outcome::HangUp,
        Verdict::Answer(answer) => {
            exchange.respond(*answer.head, None);
            let head = exchange.response.as_ref()?;
            Outcome::Answer {
                status: head.status.as_u16(),
                headers: shown(&head.headers, &sent, audience),
            }
        }
        Verdict::Forward { forward, to_canary } => {
            let request = forward.request(&exchange);
            if let Some(cache) = &forward.cache {
                trail.cached(cache, forward, to_canary, &exchange);
            }
            Outcome::Forward {
                backend: Some(forward.destination(&exchange).clone()),
                to_canary,
                protocol: protocol(forward.protocol, forward.uses_tls(&exchange)),
                method: request.method.to_string(),
                target: uri(&request.target, &sent.target, audience),
                headers: shown(&request.headers, &sent, audience),
            }
        }
    };
    let reason = exchange.record.failure.as_ref().map(|failure| failure.reason);
    Some(Explanation { way: trail.take(), outcome, reason, origin: exchange.origin.cloned() })
}

fn shown(headers: &Headers, sent: &Request, audience: Audience) -> Vec<(String, String)> {
    let line = |(name, value): (&[u8], &[u8])| {
        let name = String::from_utf8_lossy(name).into_owned();
        let lower = name.to_ascii_lowercase();
        let is_usual =
            |known: &&str| lower == *known || (known.ends_with('-') && lower.starts_with(known));
        let is_secret =
            ["auth", "key", "secret", "token", "pass"].iter().any(|word| lower.contains(word));
        let is_harmless = sent.headers.get_all(&name).any(|own| own == value)
            || (HARMLESS_HEADERS.iter().any(is_usual)
                && (!is_secret || lower == "www-authenticate"));
        let value = if audience == Audience::Author || is_harmless {
            uri(value, &sent.target, audience)
        } else {
            HIDDEN.into()
        };
        (name, value)
    };
    headers.iter().map(line).collect()
}
