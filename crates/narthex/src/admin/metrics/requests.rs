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
    out.counter("requests", "Requests from clients");
    for (labels, series) in all {
        out.sample(&named(labels), series.request_time.counts.iter().sum::<u64>() as f64);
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
        out.begin(name, "histogram", about);
        for (labels, series) in all.iter() {
            out.histogram(&named(labels), field(series), bounds);
        }
    }
}

fn named(labels: &Labels) -> Vec<(&str, &str)> {
    let Labels { ingress, host, path, service, canary, method, status } = labels;
    let (namespace, ingress) =
        ingress.as_ref().map_or(("", ""), |name| (name.namespace(), name.name()));
    let mut named = vec![("namespace", namespace), ("ingress", ingress)];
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
