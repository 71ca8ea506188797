//! The last hour as three small plots, with a bar for each minute.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::output::duration;
use crate::overview::{MinuteRow, Overview};

const MINUTES: i64 = 60;
const HEIGHT: f64 = 20.0;
/// The style sheet has a colour for each of so many, and one for the rest.
const COLOURED_REASONS: usize = 5;

/// One minute of one plot. Its parts stand on each other.
struct Bar {
    start: i64,
    /// Each with its class and its height.
    parts: Vec<(String, f64)>,
    label: String,
}

pub(super) fn draw(overview: &Overview) -> Markup {
    let now = overview.time.as_second();
    let hour = overview.last_hour();
    let reasons = hour.reasons();
    let named = &reasons[..reasons.len().min(COLOURED_REASONS)];
    let unnamed: u64 = reasons[named.len()..].iter().map(|(_, count)| count).sum();
    let bars = |bar: &dyn Fn(&MinuteRow) -> Bar| Vec::from_iter(overview.timeline.iter().map(bar));
    let rates = plot(now, &bars(&|minute| rate(minute, now)), |most| format!("{most:.1}/s"));
    let errors =
        plot(now, &bars(&|minute| failures(minute, named)), |most| format!("{most} a minute"));
    html! {
        figure {
            figcaption { b { "Requests" } }
            (rates)
            ul.legend { li { (hour.requests) " in the last hour" } }
        }
        figure {
            figcaption { b { "Errors by reason" } }
            (errors)
            ul.legend {
                @for (index, (reason, count)) in named.iter().enumerate() {
                    li class={ "key series-" (index) } { a href={ "./?q=" (reason) "#failures" } { (reason) } " " (count) }
                }
                @if unnamed > 0 { li.key.series-other { "others " (unnamed) } }
                @if named.is_empty() { li { "None in the last hour" } }
            }
        }
        figure {
            figcaption { b { "Time until a pod answers" } }
            (plot(now, &bars(&latency), duration))
            ul.legend {
                @if let Some(time) = hour.latency_seconds(0.5) { li.key.main-series { "half within " (duration(time)) } }
                @if let Some(time) = hour.latency_seconds(0.99) { li.key.tail-series { "99% within " (duration(time)) } }
            }
        }
    }
}

fn rate(minute: &MinuteRow, now: i64) -> Bar {
    let seconds = (now - minute.start).clamp(1, 60);
    let rate = minute.requests as f64 / seconds as f64;
    Bar {
        start: minute.start,
        parts: vec![("main-series".into(), rate)],
        label: format!("{rate:.1}/s"),
    }
}

fn failures(minute: &MinuteRow, named: &[(&str, u64)]) -> Bar {
    let mut parts = Vec::new();
    let mut rest: u64 = minute.failures.values().sum();
    for (index, (reason, _)) in named.iter().enumerate() {
        let count = minute.failures.get(*reason).copied().unwrap_or_default();
        rest -= count;
        parts.push((format!("series-{index}"), count as f64));
    }
    parts.push(("series-other".into(), rest as f64));
    let counts = minute.reasons().into_iter().map(|(reason, count)| format!("{count} {reason}"));
    Bar { start: minute.start, parts, label: Vec::from_iter(counts).join(", ") }
}

fn latency(minute: &MinuteRow) -> Bar {
    let [median, tail] = [0.5, 0.99].map(|share| minute.latency_seconds(share).unwrap_or_default());
    Bar {
        start: minute.start,
        parts: vec![("main-series".into(), median), ("tail-series".into(), tail - median)],
        label: format!("half within {}, 99% within {}", duration(median), duration(tail)),
    }
}

/// `scale` words the height of the tallest bar.
fn plot(now: i64, bars: &[Bar], scale: impl Fn(f64) -> String) -> Markup {
    let most =
        bars.iter().map(|bar| bar.parts.iter().map(|(_, value)| value).sum()).fold(0.0, f64::max);
    let top = if most > 0.0 { format!("up to {}", scale(most)) } else { String::new() };
    html! {
        .scale.quiet { (top) }
        svg viewBox=(format!("0 0 {MINUTES} {HEIGHT}")) preserveAspectRatio="none" role="img" aria-label=(top) {
            @for bar in bars { (column(bar, MINUTES - 1 - (now - bar.start) / 60, most)) }
        }
        .axis.quiet { span { "an hour ago" } span { "now" } }
    }
}

fn column(bar: &Bar, place: i64, most: f64) -> Markup {
    let time = Timestamp::from_second(bar.start).unwrap_or_default().strftime("%H:%M");
    let mut top = HEIGHT;
    let parts = bar.parts.iter().filter(|(_, value)| *value > 0.0).map(|(class, value)| {
        let height = value / most * HEIGHT;
        top -= height;
        (class, top, height)
    });
    html! {
        g {
            title { (time) ": " (bar.label) }
            @for (class, top, height) in parts {
                rect class=(class) x=(place) width="0.85" y=(format!("{top:.2}")) height=(format!("{height:.2}")) {}
            }
        }
    }
}
