//! Limits on the rate of requests.

use http::StatusCode;
use narthex_model::{Condition, FieldPath, Limits, Rate, Template, field};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::PerSecond;
use crate::nginx_lang::values::ErrorCode;
use crate::objects::f5::{RateCondition, RateLimit};
use crate::shared::ready_replicas;

#[derive(Clone)]
pub(crate) struct Limit {
    pub(super) limits: Limits,
    /// The requests that it is for.
    pub(super) condition: Option<Condition>,
    pub(super) is_default: bool,
}

/// What annotations and Policies both say of a limit.
pub(crate) struct RateFields {
    pub(crate) rate: PerSecond,
    pub(crate) key: Template,
    pub(crate) burst: u32,
    pub(crate) delay: u32,
    pub(crate) has_no_delay: bool,
    pub(crate) is_scaled: bool,
    pub(crate) status: StatusCode,
}

impl Builder<'_> {
    pub(crate) fn limits(&self, zone: String, given: RateFields, field: &FieldPath) -> Limits {
        let replicas = if given.is_scaled { ready_replicas(self.context) } else { 1 };
        let rate = Rate {
            per_second: given.rate.0 / replicas as f64,
            burst: given.burst.into(),
            undelayed: if given.has_no_delay { given.burst } else { given.delay }.into(),
            by: self.by(field),
        };
        Limits {
            zone,
            key: given.key,
            exempt: None,
            rates: vec![rate],
            rate_status: given.status,
            max_in_flight: None,
            in_flight_status: given.status,
        }
    }

    pub(super) fn limit_policy(&mut self, spec: &RateLimit) -> Option<Applied> {
        let field = field!(spec.rateLimit);
        let status = self.number(&field.child("rejectCode"), spec.reject_code);
        let given = RateFields {
            rate: self.required(&field.child("rate"), &spec.rate)?,
            key: self.required(&field.child("key"), &spec.key)?,
            burst: self.number(&field.child("burst"), spec.burst).unwrap_or_default(),
            delay: self.number(&field.child("delay"), spec.delay).unwrap_or_default(),
            has_no_delay: spec.no_delay,
            is_scaled: spec.scale,
            status: status.map_or(StatusCode::SERVICE_UNAVAILABLE, |ErrorCode(status)| status),
        };
        if spec.key.trim().is_empty() {
            self.invalid(
                &field.child("key"),
                "it is empty, and would count nothing",
                "Write ${binary_remote_addr}",
            );
        }
        let condition =
            spec.condition.as_ref().map(|it| self.rate_condition(it, &field.child("condition")));
        let limit = Limit {
            limits: self.limits(format!("{} on {}", self.owner.object, self.site), given, &field),
            is_default: spec.condition.as_ref().is_some_and(|it| it.default),
            condition,
        };
        Some(if spec.dry_run { Applied::Nothing } else { Applied::Limit(limit) })
    }

    fn rate_condition(&mut self, spec: &RateCondition, field: &FieldPath) -> Condition {
        if spec.jwt.is_some() {
            self.unenforceable(
                &field.child("jwt"),
                "jwt",
                "narthex cannot choose a limit by a token's claim",
            );
        }
        let mut tests = Vec::new();
        for (index, variable) in spec.variables.iter().enumerate() {
            let field = field.child("variables").index(index);
            if let Some(subject) = self.required(&field.child("name"), &variable.name) {
                tests.extend(self.map_test(subject, &variable.value, &field.child("match")));
            }
        }
        Condition::Any(tests)
    }
}
