//! The series about requests.

use std::collections::BTreeMap;

use narthex_proxy::{Histogram, Labels, MeterSettings, Series};

use super::exposition::Exposition;

type HistogramOf = fn(&Series) -> &Histogram;

pub(super) fn write(
    out: &mut Exposition,
    all: &BTreeMap<Labels, Series>,
    settings: &MeterSettings,
) {
    let owners = Vec::from_iter(all.keys().map(owner));
    let all =
        all.iter().zip(&owners).map(|((labels, series), owner)| (named(labels, owner), series));
    let all = Vec::from_iter(all);

    out.counter("requests", "Requests from clients");
    for (labels, series) in &all {
        out.sample(labels, series.request_time.counts.iter().sum::<u64>() as f64);
    }
    let MeterSettings { time_buckets, length_buckets, size_buckets, .. } = settings;
    let histograms: [(_, _, HistogramOf, _); 7] = [
        (
            "request_duration_seconds",
            "Time for the whole request",
            |series| &series.request_time,
            time_buckets,
        ),
        (
            "connect_duration_seconds",
            "Time until connected to a pod",
            |series| &series.connect_time,
            time_buckets,
        ),
        (
            "header_duration_seconds",
            "Time until the pod's head",
            |series| &series.header_time,
            time_buckets,
        ),
        (
            "response_duration_seconds",
            "Time until the pod's last byte",
            |series| &series.response_time,
            time_buckets,
        ),
        ("request_size", "Bytes from the client", |series| &series.request_length, length_buckets),
        ("response_size", "Bytes to the client", |series| &series.response_length, length_buckets),
        ("bytes_sent", "Bytes to the client", |series| &series.response_size, size_buckets),
    ];
    for (name, about, field, bounds) in histograms {
        out.histograms(name, about, bounds);
        for (labels, series) in &all {
            out.histogram(labels, field(series));
        }
    }
}

/// The label `ingress`. A route's has its kind too, so that it is no Ingress's, and yet dashboards
/// and alerts that group by that label show each route.
fn owner(labels: &Labels) -> String {
    match &labels.object {
        Some(route) if route.is_route() => format!("{}/{}", route.kind.kind, route.name.name()),
        Some(ingress) => ingress.name.name().into(),
        None => String::new(),
    }
}

fn named<'a>(labels: &'a Labels, owner: &'a str) -> Vec<(&'a str, &'a str)> {
    let Labels { object, host, path, service, canary, method, status } = labels;
    let namespace = object.as_ref().map_or("", |object| object.name.namespace());
    let mut named = vec![("namespace", namespace), ("ingress", owner)];
    named.extend(host.as_deref().map(|host| ("host", host)));
    let rest = [
        ("path", path),
        ("service", service),
        ("canary", canary),
        ("method", method),
        ("status", status),
    ];
    named.extend(rest.map(|(name, value)| (name, value.as_str())));
    named
}
