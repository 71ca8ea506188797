//! A rule's timeouts and retries.

use std::time::Duration;

use http::StatusCode;
use narthex_model::{Deadlines, FieldPath, Forward, Retry};

use super::unsupported;
use crate::dialects::gateway::fault::Fault;
use crate::objects::gateway::{RetrySpec, RuleSpec, TimeoutsSpec};

/// What stands for no timeout.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const DEFAULT_RETRIES: i64 = 2;
/// One request must not be able to flood its pods.
const MAX_RETRIES: i64 = 32;

pub(super) fn apply(
    rule: &RuleSpec,
    field: &FieldPath,
    forward: &mut Forward,
) -> Result<(), Fault> {
    if let Some(spec) = &rule.timeouts {
        apply_timeouts(spec, &field.child("timeouts"), forward)?;
    }
    if let Some(spec) = &rule.retry {
        forward.retry = retry(spec, &field.child("retry"))?;
        // A body can be sent again only if it was kept.
        forward.buffering.request = true;
    }
    Ok(())
}

fn apply_timeouts(
    spec: &TimeoutsSpec,
    field: &FieldPath,
    forward: &mut Forward,
) -> Result<(), Fault> {
    let request = duration(spec.request.as_deref(), field.child("request"))?;
    let attempt = duration(spec.backend_request.as_deref(), field.child("backendRequest"))?;
    if request.is_some() || attempt.is_some() {
        // The rule has said how long it may take, so no gap ends it sooner.
        forward.timeouts.read = FOR_EVER;
        forward.timeouts.send = FOR_EVER;
        forward.retry.only_unsent = true;
    }
    let unless_zero = |time: Option<Duration>| time.filter(|time| !time.is_zero());
    forward.deadlines = Deadlines { request: unless_zero(request), attempt: unless_zero(attempt) };
    Ok(())
}

fn retry(spec: &RetrySpec, field: &FieldPath) -> Result<Retry, Fault> {
    let retries = spec.attempts.unwrap_or(DEFAULT_RETRIES);
    if !(0..=MAX_RETRIES).contains(&retries) {
        return Err(unsupported(
            field.child("attempts"),
            "it is out of range",
            format!("Write 0 to {MAX_RETRIES}"),
        ));
    }
    let status = |&code: &u16| {
        StatusCode::from_u16(code).ok().filter(|status| (400..600).contains(&status.as_u16()))
    };
    let Some(on_status) = spec.codes.iter().map(status).collect() else {
        return Err(unsupported(
            field.child("codes"),
            "one is no status of an error",
            "Write only 400 to 599",
        ));
    };
    Ok(Retry {
        attempts: Some(retries as u32 + 1),
        deadline: None,
        pause: duration(spec.backoff.as_deref(), field.child("backoff"))?.unwrap_or_default(),
        on_error: true,
        on_timeout: true,
        on_malformed: true,
        on_status,
        // The specification makes no exception for a method. A rule can match on one.
        non_idempotent: true,
        only_unsent: false,
    })
}

fn duration(text: Option<&str>, field: FieldPath) -> Result<Option<Duration>, Fault> {
    let Some(text) = text else { return Ok(None) };
    match humantime::parse_duration(text) {
        Ok(time) => Ok(Some(time.min(FOR_EVER))),
        Err(_) => Err(unsupported(
            field,
            format!("{text:.80?} is no duration"),
            "Write it as in 500ms, 30s or 1h30m",
        )),
    }
}
