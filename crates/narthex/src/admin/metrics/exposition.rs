//! Prometheus's text format. Client libraries insist on `_total`, which ingress-nginx's counters
//! lack.

use std::fmt::Write;
use std::io;

use narthex_proxy::Histogram;

const PREFIX: &str = "nginx_ingress_controller_";
/// The prefix of the series that ingress-nginx does not have.
const OWN_PREFIX: &str = "narthex_";
const PIECE_SIZE: usize = 64 << 10;

pub(super) type LabelPairs<'a> = [(&'a str, &'a str)];

pub(super) struct Exposition<'a> {
    sink: &'a mut dyn io::Write,
    /// Once the sink has failed, every series is left out.
    outcome: io::Result<()>,
    /// What has not gone to the sink yet.
    text: String,
    /// The labels, as text, that every sample has unless it is a [`Exposition::bare_sample`].
    own_labels: String,
    excluded: &'a [String],
    /// The series that samples now belong to. It is `None` if that series is left out.
    current: Option<String>,
    /// The label `le` of each of that series' buckets.
    bounds: Vec<String>,
}

impl<'a> Exposition<'a> {
    pub(super) fn new(
        sink: &'a mut dyn io::Write,
        own_labels: &LabelPairs,
        excluded: &'a [String],
    ) -> Self {
        Self {
            sink,
            outcome: Ok(()),
            bounds: Vec::new(),
            text: String::new(),
            own_labels: render(own_labels),
            excluded,
            current: None,
        }
    }

    pub(super) fn counter(&mut self, name: &'static str, about: &str) -> &mut Self {
        self.begin(name, "counter", about)
    }

    pub(super) fn gauge(&mut self, name: &'static str, about: &str) -> &mut Self {
        self.begin(name, "gauge", about)
    }

    pub(super) fn histograms(&mut self, name: &'static str, about: &str, bounds: &[f64]) {
        let bounds = bounds.iter().copied().map(as_go_prints).chain(["+Inf".into()]);
        self.bounds = bounds.map(|bound| format!("le=\"{bound}\"")).collect();
        self.begin(name, "histogram", about);
    }

    fn begin(&mut self, name: &'static str, kind: &str, about: &str) -> &mut Self {
        let is_excluded =
            self.excluded.iter().any(|other| other.strip_prefix(PREFIX).unwrap_or(other) == name);
        let prefix = if name.starts_with(OWN_PREFIX) { "" } else { PREFIX };
        self.current = if is_excluded || self.outcome.is_err() {
            None
        } else {
            Some(format!("{prefix}{name}"))
        };
        if let Some(name) = &self.current {
            let _ = writeln!(self.text, "# HELP {name} {about}.\n# TYPE {name} {kind}");
        }
        self
    }

    pub(super) fn sample(&mut self, labels: &LabelPairs, value: f64) {
        self.line("", &(self.own_labels.clone() + &render(labels)), value);
    }

    pub(super) fn bare_sample(&mut self, labels: &LabelPairs, value: f64) {
        self.line("", &render(labels), value);
    }

    pub(super) fn histogram(&mut self, labels: &LabelPairs, histogram: &Histogram) {
        let Some(name) = &self.current else { return };
        if histogram.counts.is_empty() {
            return;
        }
        let labels = self.own_labels.clone() + &render(labels);
        let mut total = 0;
        for (bound, count) in self.bounds.iter().zip(&histogram.counts) {
            total += count;
            let _ = writeln!(self.text, "{name}_bucket{{{labels}{bound}}} {total}");
        }
        self.line("_sum", &labels, histogram.sum);
        self.line("_count", &labels, total as f64);
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.outcome?;
        self.sink.write_all(self.text.as_bytes())
    }

    fn line(&mut self, suffix: &str, labels: &str, value: f64) {
        if let Some(name) = &self.current {
            let _ =
                writeln!(self.text, "{name}{suffix}{{{}}} {value}", labels.trim_end_matches(','));
        }
        if self.text.len() >= PIECE_SIZE && self.outcome.is_ok() {
            self.outcome = self.sink.write_all(self.text.as_bytes());
            self.text.clear();
            if self.outcome.is_err() {
                self.current = None;
            }
        }
    }
}

/// The value of a gauge that says yes or no.
pub(super) fn flag(is_set: bool) -> f64 {
    f64::from(u8::from(is_set))
}

/// Writes each label with a comma after it.
fn render(labels: &LabelPairs) -> String {
    let escape =
        |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    labels.iter().map(|(name, value)| format!("{name}=\"{}\",", escape(value))).collect()
}

/// Queries match `le` as text.
fn as_go_prints(bound: f64) -> String {
    match format!("{bound:e}")
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power @ (..-4 | 6..))) => format!("{digits}e{power:+03}"),
        _ => bound.to_string(),
    }
}
