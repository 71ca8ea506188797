//! Counts and histograms. Each worker has its own, and they are added up when someone asks.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use http::Method;
use narthex_model::{Counter, Exchange, HostnameRank, Listener, ObjectRef, Origin};

use super::failures::{FailureCount, FailureStory, Failures};
use super::firewall::{RuleCount, RuleCounts};
use super::timeline::{Minute, Timeline};
use super::usage::{History, Usage, Usages};
use crate::io::lock;

/// A worker has so many. Requests that would begin another series are not counted.
const MAX_SERIES: usize = 100_000;
/// The `host` of a route that takes every name.
const ANY_HOST: &str = "_";
/// Clients can make up others without end.
const WEBDAV_METHODS: [&str; 8] =
    ["COPY", "LOCK", "MKCOL", "MOVE", "PROPFIND", "PROPPATCH", "REPORT", "UNLOCK"];

pub struct MeterSettings {
    pub per_host: bool,
    /// With `per_host`, also counts requests for names that no host declares.
    pub undeclared_hosts: bool,
    /// `2xx` instead of `200`.
    pub status_classes: bool,
    /// Upper bounds, in ascending order.
    pub time_buckets: Vec<f64>,
    pub length_buckets: Vec<f64>,
    pub size_buckets: Vec<f64>,
}

/// The meters of all workers, past ones too.
#[derive(Default)]
pub struct Meters {
    settings: Option<Arc<MeterSettings>>,
    workers: Mutex<Vec<Arc<Meter>>>,
    pub(crate) usages: Usages,
    pub(crate) failures: Failures,
    pub(crate) rule_counts: RuleCounts,
    pub(crate) timeline: Timeline,
    pub(crate) dropped_log_lines: AtomicU64,
    pub(crate) dropped_spans: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    /// An Ingress or a route.
    pub object: Option<ObjectRef>,
    pub host: Option<String>,
    pub path: String,
    pub service: String,
    pub canary: String,
    pub method: String,
    pub status: String,
}

/// `request_time` counts every request.
#[derive(Clone, Default)]
pub struct Series {
    pub request_time: Histogram,
    pub connect_time: Histogram,
    pub header_time: Histogram,
    pub response_time: Histogram,
    pub request_length: Histogram,
    pub response_length: Histogram,
    pub response_size: Histogram,
}

#[derive(Clone, Default)]
pub struct Histogram {
    /// One for each bound and one for the rest, not added up. Empty until the first value.
    pub counts: Vec<u64>,
    pub sum: f64,
}

/// The counts of one worker. Its lock is only ever contended by a scrape.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Meter {
    settings: Option<Arc<MeterSettings>>,
    accepted: AtomicU64,
    open: AtomicU64,
    requests: AtomicU64,
    in_flight: AtomicU64,
    /// By a hash of the labels, so that a request need not copy them.
    series: Mutex<HashMap<u64, (Labels, Series)>>,
    hasher: RandomState,
}

/// Counts as open or in flight until it is dropped.
pub(crate) struct Counted<'a>(&'a AtomicU64);

impl Meters {
    /// Without settings, there are no series for requests.
    pub fn new(settings: Option<MeterSettings>) -> Self {
        Self { settings: settings.map(Arc::new), ..Self::default() }
    }

    pub fn settings(&self) -> Option<&MeterSettings> {
        self.settings.as_deref()
    }

    /// `None` if the route has not sent the endpoint a request of late.
    pub fn usage(&self, origin: &Origin, endpoint: SocketAddr) -> Option<Usage> {
        self.usages.history(origin.id, endpoint).map(History::usage)
    }

    /// By [`Origin::id`], the largest share of errors that any endpoint of a route has. Routes
    /// without errors are absent.
    pub fn error_shares(&self) -> BTreeMap<u64, f64> {
        self.usages.error_shares()
    }

    /// The newest comes first.
    pub fn recent_failures(&self) -> Vec<Arc<FailureStory>> {
        self.failures.recent()
    }

    /// Forgets the objects that are gone, and gives the counts of the rest.
    pub fn failure_counts(&self, exists: impl Fn(&ObjectRef) -> bool) -> Vec<FailureCount> {
        self.failures.counts(exists)
    }

    /// The same for the matches of the firewall's rules.
    pub fn rule_counts(&self, exists: impl Fn(&ObjectRef) -> bool) -> Vec<RuleCount> {
        self.rule_counts.read(exists)
    }

    /// The last hour, without the minutes in which nothing happened.
    pub fn timeline(&self) -> Vec<Minute> {
        self.timeline.minutes(SystemTime::now())
    }

    /// Lines of the access log that found its queue full, or could not be written.
    pub fn dropped_log_lines(&self) -> u64 {
        self.dropped_log_lines.load(Relaxed)
    }

    /// Spans that found their queue full, or that the collector did not take.
    pub fn dropped_spans(&self) -> u64 {
        self.dropped_spans.load(Relaxed)
    }

    pub fn count(&self, counter: Counter) -> u64 {
        let count = |meter: &Arc<Meter>| match counter {
            Counter::Accepted => meter.accepted.load(Relaxed),
            Counter::Open => meter.open.load(Relaxed),
            Counter::Requests => meter.requests.load(Relaxed),
            Counter::InFlight => meter.in_flight.load(Relaxed),
            Counter::Idle => meter.open.load(Relaxed).saturating_sub(meter.in_flight.load(Relaxed)),
        };
        lock(&self.workers).iter().map(count).sum()
    }

    /// Drops the series that `keep` turns down, and returns the rest.
    pub fn collect(&self, keep: impl Fn(&Labels) -> bool) -> BTreeMap<Labels, Series> {
        let mut all = BTreeMap::<Labels, Series>::new();
        for meter in lock(&self.workers).clone() {
            let mut own = lock(&meter.series);
            own.retain(|_, (labels, _)| keep(labels));
            let copy: Vec<_> = own.values().cloned().collect();
            drop(own);
            for (labels, mut series) in copy {
                let total = all.entry(labels).or_default();
                total
                    .histograms()
                    .into_iter()
                    .zip(series.histograms())
                    .for_each(|(total, own)| total.add(own));
            }
        }
        all
    }

    pub(crate) fn for_worker(&self) -> Arc<Meter> {
        let meter = Arc::new(Meter { settings: self.settings.clone(), ..Meter::default() });
        lock(&self.workers).push(meter.clone());
        meter
    }
}

impl Meter {
    pub(crate) fn connection(&self) -> Counted<'_> {
        self.accepted.fetch_add(1, Relaxed);
        Counted::new(&self.open)
    }

    pub(crate) fn open(&self) -> u64 {
        self.open.load(Relaxed)
    }

    pub(super) fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    pub(crate) fn request(&self) -> Counted<'_> {
        self.requests.fetch_add(1, Relaxed);
        Counted::new(&self.in_flight)
    }

    pub(crate) fn has_series(&self) -> bool {
        self.settings.is_some()
    }

    pub(crate) fn observe(&self, exchange: &Exchange, listener: &Listener) {
        let Some(settings) = &self.settings else { return };
        let (Some(origin), Some(response)) = (exchange.origin, &exchange.response) else { return };
        let name = exchange.host_name();
        let Some(rank) = settings.host_rank(name, origin, listener) else { return };
        let host = rank.part_of(name);
        let status = response.status.as_u16();
        let status = if settings.status_classes { status / 100 } else { status };
        let method = method_label(&exchange.request.method);
        let canary = exchange.canary.map_or("", |canary| &canary.backend);
        let key = self.hasher.hash_one((
            &origin.object,
            host,
            &origin.path,
            &origin.service,
            canary,
            method,
            status,
        ));

        let mut all = lock(&self.series);
        if all.len() >= MAX_SERIES && !all.contains_key(&key) {
            return;
        }
        let (_, series) = all.entry(key).or_insert_with(|| {
            let labels = Labels {
                object: origin.object.clone(),
                host: settings.host_label(name, rank),
                path: origin.path.clone(),
                service: origin.service.clone(),
                canary: canary.into(),
                method: method.into(),
                status: format!("{status}{}", if settings.status_classes { "xx" } else { "" }),
            };
            (labels, Series::default())
        });
        let record = &exchange.record;
        let sent = (record.head_bytes_sent + record.body_bytes_sent) as f64;
        series.request_time.observe(record.duration.as_secs_f64(), &settings.time_buckets);
        series.request_length.observe(record.bytes_received as f64, &settings.length_buckets);
        series.response_length.observe(sent, &settings.length_buckets);
        series.response_size.observe(sent, &settings.size_buckets);
        // A request that was tried again has no one time for any of these.
        let [attempt] = &record.attempts[..] else { return };
        series.response_time.observe(attempt.duration.as_secs_f64(), &settings.time_buckets);
        if let Some(time) = attempt.connected_after {
            series.connect_time.observe(time.as_secs_f64(), &settings.time_buckets);
        }
        if let Some(time) = attempt.answered_after {
            series.header_time.observe(time.as_secs_f64(), &settings.time_buckets);
        }
    }
}

impl MeterSettings {
    /// How much of a request's host its series shows. `None` if it is not counted.
    ///
    /// Clients can make up names without end, so only what an object spells out is shown.
    fn host_rank(&self, name: &str, origin: &Origin, listener: &Listener) -> Option<HostnameRank> {
        if !self.per_host {
            return Some(HostnameRank::Any);
        } else if self.undeclared_hosts || listener.hosts.declares(name) {
            return Some(HostnameRank::Exact);
        }
        let rank = listener.domains.find(name)?.rank_of(name)?;
        if rank == HostnameRank::Exact || origin.route().is_some() { Some(rank) } else { None }
    }

    fn host_label(&self, name: &str, rank: HostnameRank) -> Option<String> {
        match rank {
            _ if !self.per_host => None,
            HostnameRank::Any => Some(ANY_HOST.into()),
            _ => Some(rank.hostname_over(name)),
        }
    }
}

fn method_label(method: &Method) -> &str {
    match method.as_str() {
        name @ ("GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS") => name,
        name if WEBDAV_METHODS.contains(&name) => name,
        _ => "invalid_method",
    }
}

impl Series {
    fn histograms(&mut self) -> [&mut Histogram; 7] {
        let Self {
            request_time,
            connect_time,
            header_time,
            response_time,
            request_length,
            response_length,
            response_size,
        } = self;
        [
            request_time,
            connect_time,
            header_time,
            response_time,
            request_length,
            response_length,
            response_size,
        ]
    }
}

impl Histogram {
    fn observe(&mut self, value: f64, bounds: &[f64]) {
        self.counts.resize(bounds.len() + 1, 0);
        self.counts[bounds.partition_point(|&bound| bound < value)] += 1;
        self.sum += value;
    }

    fn add(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.sum += other.sum;
    }
}

impl<'a> Counted<'a> {
    fn new(gauge: &'a AtomicU64) -> Self {
        gauge.fetch_add(1, Relaxed);
        Self(gauge)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
