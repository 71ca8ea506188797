//! The page's diagnoses, failures, Gateways and certificates.

use maud::{Markup, html};

use crate::output::count;
use crate::overview::{CertificateRow, FailureRow, GatewayRow};
use crate::state::RedactedDiagnosis;

/// A fix often ends in a value to copy, so it gets no full stop.
pub(super) fn diagnoses(all: &[RedactedDiagnosis]) -> Markup {
    html! {
        @for RedactedDiagnosis { reason, kind, object, field, problem, fix, refuses, replicas } in all {
            article.refuses[*refuses] {
                h3 {
                    @if *refuses { span.alarm { "Refuses traffic" } " " }
                    (reason) " " span.quiet { "on " (kind) " " (object.as_deref().unwrap_or_default()) } " " code.quiet { (field) }
                }
                p { (problem) "." }
                p { b { "Fix: " } (fix) }
                @if !replicas.is_empty() { p.quiet { "Seen by " (replicas.join(", ")) } }
            }
        }
    }
}

pub(super) fn failures(all: &[FailureRow]) -> Markup {
    html! {
        @for failure in all {
            article.failure.refuses[failure.status.is_some_and(|status| status >= 500)] {
                h3 {
                    time.quiet { (failure.time.strftime("%m-%d %H:%M:%S")) } " "
                    @if let Some(status) = failure.status { (status) " " }
                    (failure.reason) " " code { (failure.request()) }
                }
                @for line in failure.story() { p { (line) } }
                ul.legend.quiet { @for (label, value) in failure.facts() { li { (label) " " code { (value) } } } }
            }
        }
    }
}

pub(super) fn gateways(all: &[GatewayRow]) -> Markup {
    html! {
        table.list {
            tr.heading { th { "Name" } th { "Address" } th { "Listeners" } }
            @for gateway in all {
                tr {
                    td {
                        span.quiet { (gateway.kind) } " " (gateway.object)
                        @if let Some(problem) = &gateway.problem { .bad { (problem) } }
                    }
                    td.address {
                        @if gateway.shares_address { "narthex's own" }
                        @else if gateway.kind != "Gateway" { "its Gateway's" }
                        @else { (gateway.addresses.join(", ")) }
                        @for port in &gateway.ports { .quiet { "port " (port.port) " is served on " (port.served_on) } }
                    }
                    td {
                        @for listener in &gateway.listeners {
                            div { (listener.name) " " span.quiet { (count(listener.attached_routes, "route", "routes")) } }
                            @if let Some(problem) = &listener.problem { .bad { (problem) } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn certificates(all: &[CertificateRow]) -> Markup {
    html! {
        table.list {
            tr.heading { th { "Secret" } th { "Names" } th { "Expires" } }
            @for CertificateRow { secret, names, expires, days_left, is_overdue } in all {
                tr {
                    td { (secret) }
                    td { (names.join(", ")) }
                    td.bad[*is_overdue] {
                        time datetime=(expires) {
                            (expires.split('T').next().unwrap_or_default()) ", "
                            @match usize::try_from(*days_left) {
                                Ok(days) => { "in " (count(days, "day", "days")) }
                                Err(_) => "expired",
                            }
                        }
                    }
                }
            }
        }
    }
}
