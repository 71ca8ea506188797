//! The series about reloads. ingress-nginx needs none for new endpoints or certificates, so here a
//! reload is a change of the Ingresses, the settings or the ports.

use std::time::SystemTime;

use narthex_compile::Compiled;
use narthex_model::Bind;

use super::exposition::{Exposition, flag};

#[derive(Clone, Default)]
pub(super) struct Reloads {
    /// The latest routes, and when a reload last succeeded.
    pub(super) latest: Option<(Compiled, SystemTime)>,
    fingerprint: u32,
    succeeded: u64,
    failed: u64,
    has_failed: bool,
}

impl Reloads {
    pub(super) fn record(&mut self, compiled: &Compiled, succeeded: bool) {
        let has_failed = !succeeded || compiled.has_unusable_settings;
        let fingerprint = compiled.fingerprint();
        if let Some((latest, _)) = &mut self.latest
            && self.has_failed == has_failed
            && self.fingerprint == fingerprint
            && ports(latest).eq(ports(compiled))
        {
            *latest = compiled.clone();
            return;
        }
        self.fingerprint = fingerprint;
        self.has_failed = has_failed;
        if has_failed {
            self.failed += 1;
        } else {
            self.succeeded += 1;
        }
        let last_success = match self.latest {
            Some((_, earlier)) if has_failed => earlier,
            _ => SystemTime::now(),
        };
        self.latest = Some((compiled.clone(), last_success));
    }
}

pub(super) fn write(out: &mut Exposition, reloads: &Reloads, loaded: f64) {
    let build =
        [("release", env!("CARGO_PKG_VERSION")), ("build", "narthex"), ("repository", "narthex")];
    out.gauge("build_info", "The version that runs").sample(&build, 1.0);
    out.counter("success", "Versions of the routes that were loaded")
        .sample(&[], reloads.succeeded as f64);
    out.counter("errors", "Versions of the routes that were not loaded in full")
        .sample(&[], reloads.failed as f64);
    out.gauge("config_hash", "Equal on replicas with the same Ingresses and settings")
        .sample(&[], reloads.fingerprint.into());
    out.gauge("config_last_reload_successful", "Whether the last version was loaded in full")
        .sample(&[], flag(!reloads.has_failed));
    out.gauge("config_last_reload_successful_timestamp_seconds", "When one last was")
        .sample(&[], loaded);
}

fn ports(compiled: &Compiled) -> impl Iterator<Item = &Bind> {
    compiled.snapshot.iter().flat_map(|snapshot| snapshot.listeners.keys())
}
