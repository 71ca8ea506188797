//! The way from each host to its pods, as a tree.

use maud::{Markup, html};

use crate::output::duration;
use crate::overview::{RouteRow, Trouble};
use crate::state::{Destination, Pod, PodHealth};

pub(super) fn draw(rows: &[RouteRow]) -> Markup {
    html! {
        .columns.quiet { span { "Host" } span { "Rule" } span { "Service" } span { "Pods, over the last minute" } }
        @for rules in rows.chunk_by(|a, b| a.entrance == b.entrance) {
            .branch.host {
                .node { b { (rules[0].entrance) } }
                .twigs { @for route in rules { (rule(route)) } }
            }
        }
    }
}

fn rule(route: &RouteRow) -> Markup {
    let refuses = route.trouble == Trouble::Refusing;
    let is_broken = route.trouble >= Trouble::Failing;
    html! {
        .branch.rule {
            .node.troubled[route.trouble > Trouble::None].broken[is_broken] title=(route.test) {
                code { @if route.path.is_empty() { "all" } @else { (route.path) } }
                " " span.quiet {
                    @if let Some(kind) = route.kind.as_ref().filter(|kind| *kind != "Ingress") { (kind) " " }
                    (route.object.as_deref().unwrap_or_default())
                }
                @if !route.ports.is_empty() {
                    .quiet { "on port " (Vec::from_iter(route.ports.iter().map(u16::to_string)).join(" and ")) }
                }
                @if let Some(condition) = &route.condition { .quiet { "if " (condition) } }
                @for reason in &route.diagnoses { .bad[is_broken].warn[!is_broken] { (reason) } }
            }
            .twigs {
                @if let Some(status) = route.answer {
                    .branch {
                        @if refuses { .node.alarm { "refuses every request with " (status) } }
                        @else { .node.bad[status >= 500] { "answers " (status) } }
                    }
                }
                @for destination in &route.destinations { (service(destination)) }
            }
        }
    }
}

fn service(Destination { service, remark, pods, more_pods }: &Destination) -> Markup {
    html! {
        .branch.service {
            .node { (service) }
            .twigs {
                @if let Some(remark) = remark { .branch { .node.quiet { (remark) } } }
                @for one in pods { .branch { (pod(one)) } }
                @if *more_pods > 0 { .branch { .node.quiet { "and " (more_pods) " more" } } }
            }
        }
    }
}

fn pod(pod: &Pod) -> Markup {
    let has_errors = pod.error_share > 0.0;
    let is_erring = has_errors && pod.health > PodHealth::Failing;
    html! {
        .node.pod {
            span class={ "state " @if is_erring { "warn" } @else { (pod.health.word()) } } { (pod.health.word()) }
            span.name { (pod.address) " " span.quiet { (pod.name.as_deref().unwrap_or_default()) } }
            span.figure { (format!("{:.1}/s", pod.requests_per_second)) }
            span.figure.bad[has_errors] { (pod.errors().as_deref().unwrap_or("–")) }
            span.figure { (pod.latency_seconds.map_or("–".into(), duration)) }
            @if let Some(fault) = &pod.fault { .fault.bad { (fault) } }
        }
    }
}
