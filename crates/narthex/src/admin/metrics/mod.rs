//! The `nginx_ingress_controller_*` series, so that existing dashboards and alerts work, and
//! narthex's own.

mod certificates;
mod diagnoses;
mod exposition;
mod process;
mod requests;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use narthex_compile::Compiled;
use narthex_controller::ControllerMetrics;
use narthex_model::{Bind, ObjectKind, Reason};
use narthex_proxy::{MeterSettings, Meters};

use self::exposition::Exposition;
use crate::flags::MetricsFlags;
use crate::state::StateReceiver;

pub(crate) struct Metrics {
    pub(crate) meters: Arc<Meters>,
    pub(crate) vitals: Arc<ControllerMetrics>,
    states: StateReceiver,
    class: String,
    excluded: Vec<String>,
    started: SystemTime,
    loads: Mutex<Loads>,
}

/// ingress-nginx counts reloads, and needs none for new endpoints or certificates. Here one is a
/// change of the Ingresses, the settings or the ports.
#[derive(Clone, Default)]
struct Loads {
    latest: Option<(Compiled, SystemTime)>,
    fingerprint: u32,
    succeeded: u64,
    failed: u64,
    has_failed: bool,
}

impl Metrics {
    pub(crate) fn new(
        flags: MetricsFlags,
        class: String,
        vitals: Arc<ControllerMetrics>,
        states: StateReceiver,
    ) -> Self {
        let ascending = |mut bounds: Vec<f64>| {
            bounds.retain(|bound| bound.is_finite());
            bounds.sort_by(f64::total_cmp);
            bounds.dedup();
            bounds
        };
        let settings = flags.enable_metrics.then(|| MeterSettings {
            per_host: flags.metrics_per_host,
            undeclared_hosts: flags.metrics_per_undefined_host,
            status_classes: flags.report_status_classes,
            time_buckets: ascending(flags.time_buckets),
            length_buckets: ascending(flags.length_buckets),
            size_buckets: ascending(flags.size_buckets),
        });
        let meters = Arc::new(Meters::new(settings));
        let excluded = flags.exclude_socket_metrics;
        Self {
            meters,
            vitals,
            states,
            class,
            excluded,
            started: SystemTime::now(),
            loads: Mutex::default(),
        }
    }

    pub(crate) fn note_load(&self, compiled: &Compiled, succeeded: bool) {
        if self.meters.settings().is_none() {
            return;
        }
        let mut guard = self.loads.lock().unwrap_or_else(PoisonError::into_inner);
        let loads = &mut *guard;
        let has_failed = !succeeded || compiled.has_unusable_settings;
        let fingerprint = compiled.fingerprint();
        if let Some((latest, _)) = &mut loads.latest
            && loads.has_failed == has_failed
            && loads.fingerprint == fingerprint
            && ports(latest).eq(ports(compiled))
        {
            *latest = compiled.clone();
            return;
        }
        loads.fingerprint = fingerprint;
        loads.has_failed = has_failed;
        *if loads.has_failed { &mut loads.failed } else { &mut loads.succeeded } += 1;
        let last_success = loads.latest.as_ref().filter(|_| loads.has_failed).map(|(_, at)| *at);
        loads.latest = Some((compiled.clone(), last_success.unwrap_or_else(SystemTime::now)));
    }

    /// In Prometheus's text format.
    pub(crate) fn render(&self) -> String {
        let pod = &self.vitals.pod;
        let own = [
            ("controller_class", self.class.as_str()),
            ("controller_namespace", pod.namespace()),
            ("controller_pod", pod.name()),
        ];
        let mut out = Exposition::new(&own, &self.excluded);
        let loads = self.loads.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some((settings, (compiled, loaded))) =
            self.meters.settings().zip(loads.latest.as_ref())
        {
            let series = self
                .meters
                .collect(|labels| labels.ingress.as_ref().is_none_or(|name| compiled.serves(name)));
            requests::write(&mut out, &series, settings);
            process::write(&mut out, &self.meters, seconds(self.started));
            self.write_controller(&mut out, compiled, &loads, seconds(*loaded));
            certificates::write(&mut out, compiled, &self.class, self.vitals.is_leader());
        }
        out.counter("narthex_access_log_lines_dropped_total", "Lines that were not written")
            .bare_sample(&[], self.meters.dropped_log_lines() as f64);
        out.counter("narthex_spans_dropped_total", "Spans that no collector took")
            .bare_sample(&[], self.meters.dropped_spans() as f64);
        let state = self.states.borrow().clone();
        state.iter().for_each(|state| diagnoses::write(&mut out, state));
        out.finish()
    }

    fn write_controller(
        &self,
        out: &mut Exposition,
        compiled: &Compiled,
        loads: &Loads,
        loaded: f64,
    ) {
        let flag = |flag: bool| f64::from(u8::from(flag));
        let build = [
            ("release", env!("CARGO_PKG_VERSION")),
            ("build", "narthex"),
            ("repository", "narthex"),
        ];
        out.gauge("build_info", "The version that runs").sample(&build, 1.0);
        out.counter("success", "Versions of the routes that were loaded")
            .sample(&[], loads.succeeded as f64);
        out.counter("errors", "Versions of the routes that were not loaded in full")
            .sample(&[], loads.failed as f64);
        out.gauge("config_hash", "Equal on replicas with the same Ingresses and settings")
            .sample(&[], loads.fingerprint.into());
        out.gauge("config_last_reload_successful", "Whether the last version was loaded in full")
            .sample(&[], flag(!loads.has_failed));
        out.gauge("config_last_reload_successful_timestamp_seconds", "When one last was")
            .sample(&[], loaded);
        let lease = [("name", self.vitals.election_id.as_str())];
        out.gauge("leader_election_status", "Whether this replica leads")
            .sample(&lease, flag(self.vitals.is_leader()));

        let orphans = compiled.diagnoses().into_iter().filter_map(|diagnosis| {
            match (diagnosis.subject.kind_and_name()?, diagnosis.reason) {
                ((ObjectKind::INGRESS, name), Reason::ServiceNotFound) => {
                    Some((name, "no-service"))
                }
                (
                    (ObjectKind::INGRESS, name),
                    Reason::NoReadyEndpoints | Reason::ServicePortNotFound,
                ) => Some((name, "no-endpoint")),
                _ => None,
            }
        });
        out.gauge("orphan_ingress", "Ingresses with a backend that leads nowhere");
        for (name, kind) in BTreeSet::from_iter(orphans) {
            out.sample(
                &[("namespace", name.namespace()), ("ingress", name.name()), ("type", kind)],
                1.0,
            );
        }

        let reviews = self.vitals.reviews();
        for (series, about, counts_allowed) in [
            ("check_success", "Ingresses that the webhook allowed", true),
            ("check_errors", "Ingresses that the webhook denied", false),
        ] {
            out.counter(series, about);
            for (name, &(allowed, denied)) in &reviews.verdicts {
                out.sample(
                    &[("namespace", name.namespace()), ("ingress", name.name())],
                    if counts_allowed { allowed } else { denied } as f64,
                );
            }
        }
        let took = reviews.last_duration.as_secs_f64();
        let any = flag(!reviews.verdicts.is_empty());
        for series in [
            "admission_roundtrip_duration",
            "admission_render_duration",
            "admission_tested_duration",
        ] {
            out.gauge(series, "Seconds that the webhook's last review took").sample(&[], took);
        }
        for series in ["admission_render_ingresses", "admission_tested_ingresses"] {
            out.gauge(series, "Ingresses that it compiled").sample(&[], any);
        }
    }
}

fn ports(compiled: &Compiled) -> impl Iterator<Item = &Bind> {
    compiled.snapshot.iter().flat_map(|snapshot| snapshot.listeners.keys())
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as f64
}
