//! The `nginx_ingress_controller_*` series, so that existing dashboards and alerts work, and
//! narthex's own.

mod certificates;
mod controller;
mod diagnoses;
mod exposition;
mod failures;
mod firewall;
mod process;
mod reloads;
mod requests;
mod scrape;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use narthex_compile::Compiled;
use narthex_controller::ControllerMetrics;
use narthex_model::{ObjectKind, ObjectRef};
use narthex_proxy::{MeterSettings, Meters};
use tokio::sync::Semaphore;

use self::exposition::Exposition;
use self::reloads::Reloads;
use crate::flags::MetricsFlags;
use crate::state::StateReceiver;

pub(crate) struct Metrics {
    pub(crate) meters: Arc<Meters>,
    pub(crate) controller: Arc<ControllerMetrics>,
    states: StateReceiver,
    class: String,
    excluded: Vec<String>,
    started: SystemTime,
    reloads: Mutex<Reloads>,
    scrapes: Arc<Semaphore>,
}

impl Metrics {
    pub(crate) fn new(
        flags: MetricsFlags,
        class: String,
        controller: Arc<ControllerMetrics>,
        states: StateReceiver,
    ) -> Self {
        let ascending = |mut bounds: Vec<f64>| {
            bounds.retain(|bound| bound.is_finite());
            bounds.sort_by(f64::total_cmp);
            bounds.dedup();
            bounds
        };
        let settings = MeterSettings {
            per_host: flags.metrics_per_host,
            undeclared_hosts: flags.metrics_per_undefined_host,
            status_classes: flags.report_status_classes,
            time_buckets: ascending(flags.time_buckets),
            length_buckets: ascending(flags.length_buckets),
            size_buckets: ascending(flags.size_buckets),
        };
        let meters =
            Arc::new(Meters::new(if flags.enable_metrics { Some(settings) } else { None }));
        let excluded = flags.exclude_socket_metrics;
        Self {
            meters,
            controller,
            states,
            class,
            excluded,
            started: SystemTime::now(),
            reloads: Mutex::default(),
            scrapes: Arc::new(Semaphore::new(scrape::MAX_AT_ONCE)),
        }
    }

    pub(crate) fn note_load(&self, compiled: &Compiled, succeeded: bool) {
        if self.meters.settings().is_none() {
            return;
        }
        self.reloads.lock().unwrap_or_else(PoisonError::into_inner).record(compiled, succeeded);
    }

    /// Writes every series in Prometheus's text format.
    fn render(&self, sink: &mut dyn Write) -> io::Result<()> {
        let pod = &self.controller.pod;
        let own = [
            ("controller_class", self.class.as_str()),
            ("controller_namespace", pod.namespace()),
            ("controller_pod", pod.name()),
        ];
        let mut out = Exposition::new(sink, &own, &self.excluded);
        let reloads = self.reloads.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some((settings, (compiled, loaded))) =
            self.meters.settings().zip(reloads.latest.as_ref())
        {
            let series = self
                .meters
                .collect(|labels| labels.object.as_ref().is_none_or(|it| is_served(it, compiled)));
            requests::write(&mut out, &series, settings);
            process::write(&mut out, &self.meters, seconds(self.started));
            reloads::write(&mut out, &reloads, seconds(*loaded));
            controller::write(&mut out, compiled, &self.controller);
            certificates::write(&mut out, compiled, &self.class, self.controller.is_leader());
        }
        out.counter("narthex_access_log_lines_dropped_total", "Lines that were not written")
            .bare_sample(&[], self.meters.dropped_log_lines() as f64);
        out.counter("narthex_spans_dropped_total", "Spans that no collector took")
            .bare_sample(&[], self.meters.dropped_spans() as f64);
        let state = self.states.borrow().clone();
        if let Some(state) = state {
            diagnoses::write(&mut out, &state);
            let exists = |object: &_| is_served(object, &state.compiled);
            failures::write(&mut out, &self.meters, exists);
            firewall::write(&mut out, &self.meters, exists);
        }
        out.finish()
    }
}

/// The Service or ConfigMap of a stream is taken to be, as they are few.
fn is_served(object: &ObjectRef, compiled: &Compiled) -> bool {
    if object.is_route() {
        compiled.custom_statuses.contains_key(object)
    } else {
        object.kind != ObjectKind::INGRESS || compiled.serves(&object.name)
    }
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as f64
}
