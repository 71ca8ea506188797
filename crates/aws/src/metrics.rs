//! Metrics, under the names that the AWS Load Balancer Controller gives them.

use std::time::Duration;

use narthex_model::{ObjectKind, ObjectName, Reason};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
};

use crate::cluster::Objects;

const CALL: [&str; 2] = ["service", "operation"];
const ANSWER: [&str; 4] = ["service", "operation", "status_code", "error_code"];

/// The counters for kinds of failure, each with the error codes that it counts.
const FAILURES: [(&str, &str); 4] = [
    ("permission", "AccessDenied AccessDeniedException AuthFailure UnauthorizedOperation"),
    ("service_limit_exceeded", "LimitExceeded LimitExceededException"),
    ("throttled", "RequestLimitExceeded Throttling ThrottlingException"),
    ("validation", "InvalidParameterValue ValidationError ValidationException"),
];

/// Its copies count together.
#[derive(Clone, Debug)]
pub(crate) struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    call_time: HistogramVec,
    retries: HistogramVec,
    requests: IntCounterVec,
    request_time: HistogramVec,
    failures: Vec<(&'static str, IntCounterVec)>,
    passes: IntCounterVec,
    pass_time: HistogramVec,
    failed_passes: IntCounterVec,
    failed_passes_by_cause: IntCounterVec,
    gate_time: HistogramVec,
    target_groups: IntGaugeVec,
    objects: IntGaugeVec,
    leader: IntGaugeVec,
}

/// How AWS answered: the values of the labels in [`ANSWER`].
pub(crate) type Answer<'a> = [&'a str; 4];

impl Metrics {
    pub(crate) fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, labels: &[&str]| {
            registered(&registry, IntCounterVec::new(Opts::new(name, help), labels)?)
        };
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            registered(&registry, IntGaugeVec::new(Opts::new(name, help), labels)?)
        };
        let histogram = |name: &str, help: &str, labels: &[&str], buckets: &[f64]| {
            let options = HistogramOpts::new(name, help).buckets(buckets.to_vec());
            registered(&registry, HistogramVec::new(options, labels)?)
        };
        let seconds = prometheus::DEFAULT_BUCKETS;
        let counts = Vec::from_iter((0..=10).map(f64::from));
        let waits =
            [10.0, 30.0, 60.0, 120.0, 180.0, 240.0, 300.0, 360.0, 420.0, 480.0, 540.0, 600.0];
        let mut failures = Vec::new();
        for (kind, codes) in FAILURES {
            let name = format!("aws_api_call_{kind}_errors_total");
            failures
                .push((codes, counter(&name, &format!("Calls that ended in: {codes}"), &ANSWER)?));
        }
        Ok(Self {
            calls: counter("aws_api_calls_total", "Calls to AWS", &ANSWER)?,
            call_time: histogram(
                "aws_api_call_duration_seconds",
                "A call, with its retries",
                &CALL,
                seconds,
            )?,
            retries: histogram("aws_api_call_retries", "The retries of a call", &CALL, &counts)?,
            requests: counter("aws_api_requests_total", "HTTP requests to AWS", &ANSWER)?,
            request_time: histogram(
                "aws_api_request_duration_seconds",
                "One HTTP request",
                &CALL,
                seconds,
            )?,
            failures,
            passes: counter(
                "controller_runtime_reconcile_total",
                "Passes over a load balancer or a binding",
                &["controller", "result"],
            )?,
            pass_time: histogram(
                "controller_runtime_reconcile_time_seconds",
                "One such pass",
                &["controller"],
                seconds,
            )?,
            failed_passes: counter(
                "controller_runtime_reconcile_errors_total",
                "Passes that failed or held an object",
                &["controller"],
            )?,
            failed_passes_by_cause: counter(
                "awslbc_controller_reconcile_errors_total",
                "The same by the reason",
                &["controller", "error_category"],
            )?,
            gate_time: histogram(
                "awslbc_readiness_gate_ready_seconds",
                "How long a pod waited for a binding's gate",
                &["namespace", "name"],
                &waits,
            )?,
            target_groups: gauge(
                "aws_target_group_info",
                "The Service behind a target group",
                &["namespace", "service", "target_group"],
            )?,
            objects: gauge(
                "awslbc_controller_cache_object_total",
                "The objects that are known",
                &["resource"],
            )?,
            leader: gauge(
                "leader_election_master_status",
                "1 in the replica that writes",
                &["name"],
            )?,
            registry,
        })
    }

    pub(crate) fn count_request(&self, answer: Answer, time: Duration) {
        self.requests.with_label_values(&answer).inc();
        self.request_time.with_label_values(&answer[..2]).observe(time.as_secs_f64());
    }

    pub(crate) fn count_call(&self, answer: Answer, time: Duration, retries: u32) {
        self.calls.with_label_values(&answer).inc();
        self.call_time.with_label_values(&answer[..2]).observe(time.as_secs_f64());
        self.retries.with_label_values(&answer[..2]).observe(retries.into());
        let [.., code] = answer;
        for (codes, counter) in &self.failures {
            if codes.split(' ').any(|own| own == code) {
                counter.with_label_values(&answer).inc();
            }
        }
    }

    /// `failure` is the reason of the first diagnosis that held something up.
    pub(crate) fn count_pass(&self, controller: &str, time: Duration, failure: Option<Reason>) {
        let result = if failure.is_some() { "error" } else { "success" };
        self.passes.with_label_values(&[controller, result]).inc();
        self.pass_time.with_label_values(&[controller]).observe(time.as_secs_f64());
        self.failed_passes.with_label_values(&[controller]).inc_by(failure.is_some().into());
        if let Some(reason) = failure {
            self.failed_passes_by_cause.with_label_values(&[controller, &reason.to_string()]).inc();
        }
    }

    pub(crate) fn count_opened_gate(&self, binding: &ObjectName, waited: Duration) {
        let labels = [binding.namespace(), binding.name()];
        self.gate_time.with_label_values(&labels).observe(waited.as_secs_f64());
    }

    pub(crate) fn forget_binding(&self, binding: &ObjectName) {
        // It fails only where no gate of the binding was ever counted.
        let _ = self.gate_time.remove_label_values(&[binding.namespace(), binding.name()]);
    }

    pub(crate) fn set_leading(&self, lease: &str, is_leading: bool) {
        self.leader.with_label_values(&[lease]).set(is_leading.into());
    }

    pub(crate) fn text(&self, objects: &Objects) -> prometheus::Result<String> {
        self.target_groups.reset();
        for binding in objects.bindings.values() {
            let key = binding.spec.group_key();
            // CloudWatch names a group by the last part of its ARN.
            let group = key.rsplit(':').next().unwrap_or(key);
            let labels = [binding.name.namespace(), &binding.spec.service_ref.name, group];
            self.target_groups.with_label_values(&labels).set(1);
        }
        let ingresses = objects.meta.keys().filter(|it| it.is(ObjectKind::INGRESS)).count();
        for (resource, count) in [
            ("ingress", ingresses),
            ("service", objects.meta.len() - ingresses),
            ("targetgroupbinding", objects.bindings.len()),
        ] {
            self.objects.with_label_values(&[resource]).set(count.try_into().unwrap_or(i64::MAX));
        }
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn registered<T: Collector + Clone + 'static>(
    registry: &Registry,
    metric: T,
) -> prometheus::Result<T> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
