//! Counts each attempt, and passes on any hint that it gives.

use std::io::ErrorKind;

use http::StatusCode;
use narthex_model::{Exchange, Forward, Request, RouteEndpoint, Symptom};

use super::{AttemptError, Security, Upstream};
use crate::io::tls::pod_fault;
use crate::telemetry::usage::{FailureHint, SuspectAttempt};

/// What an attempt has sent, and how.
pub(super) struct Sent<'a> {
    pub(super) forward: &'a Forward,
    pub(super) to_canary: bool,
    pub(super) request: &'a Request,
    pub(super) security: &'a Security,
}

impl Upstream {
    /// `error` is how the exchange's last attempt has failed.
    pub(super) fn tally(&self, exchange: &Exchange, sent: Sent, error: Option<&AttemptError>) {
        let Sent { forward, to_canary, request, security } = sent;
        let (Some(rule), Some(attempt)) = (exchange.origin, exchange.record.attempts.last()) else {
            return;
        };
        if let Some(time) = attempt.answered_after {
            self.telemetry.latencies.observe(time);
        }
        // A canary's pods are its own Ingress's business.
        let origin = if to_canary { exchange.canary.unwrap_or(rule) } else { rule };
        let is_elsewhere =
            forward.pass.is_some() && *forward.destination(exchange) != forward.backend;
        if origin.id == 0 || is_elsewhere || error.is_some_and(says_nothing_of_pod) {
            return;
        }
        let prefix =
            || if request.target == exchange.request.target { rule.prefix() } else { None };
        let hint = match (error, attempt.status) {
            (Some(error), _) => Some(hint_of(error, forward)),
            (None, Some(StatusCode::BAD_REQUEST)) => Some(FailureHint::Declined),
            (None, Some(StatusCode::NOT_FOUND)) if prefix().is_some() => {
                Some(FailureHint::Declined)
            }
            (None, Some(status)) if status.is_server_error() => Some(FailureHint::Erred(status)),
            (None, _) => None,
        };
        self.telemetry.tallies.record(origin, attempt, hint, |hint| {
            let tls_demands = match security {
                Security::Configured { identity, name } => {
                    Some((identity.0.clone(), name.to_string()))
                }
                _ => None,
            };
            let target = RouteEndpoint {
                origin: origin.clone(),
                is_canary: to_canary,
                backend: forward.backend.clone(),
                endpoint: attempt.endpoint,
                protocol: forward.protocol,
                tls: *security != Security::None,
                tls_demands,
                host: host_of(request, exchange),
                prefix: prefix().map(Into::into),
            };
            SuspectAttempt { target, hint }
        });
    }
}

fn says_nothing_of_pod(error: &AttemptError) -> bool {
    match error {
        AttemptError::Request(_) | AttemptError::Drained | AttemptError::NoDescriptor => true,
        // A closer look would go where the request was not allowed to.
        AttemptError::Connect(error) => error.kind() == ErrorKind::PermissionDenied,
        _ => false,
    }
}

fn hint_of(error: &AttemptError, forward: &Forward) -> FailureHint {
    let cause = match error {
        AttemptError::Connect(cause)
        | AttemptError::Broken(cause)
        | AttemptError::Malformed(cause) => cause,
        AttemptError::Unprocessed(_) => return FailureHint::Garbled,
        AttemptError::ConnectTimeout => return FailureHint::Certain(Symptom::Unreachable),
        _ => return FailureHint::Certain(Symptom::Silent(forward.longest_silence())),
    };
    match cause.kind() {
        ErrorKind::ConnectionRefused => FailureHint::Certain(Symptom::Refused),
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
            FailureHint::Certain(Symptom::Unreachable)
        }
        _ => match pod_fault(cause) {
            Some(fault) => FailureHint::Certain(Symptom::TlsFailed(fault)),
            None => FailureHint::Garbled,
        },
    }
}

/// A request in FastCGI has no such header.
fn host_of(request: &Request, exchange: &Exchange) -> String {
    let host = request.headers.get("host").unwrap_or(exchange.host_name().as_bytes());
    String::from_utf8_lossy(host).into()
}
