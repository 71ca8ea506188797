//! The overview as HTML. `html!` escapes all that is put into it.

use maud::{DOCTYPE, Markup, html};

use super::Query;
use super::gateways::GatewayRow;
use super::overview::{CertificateRow, Overview, Paginated};
use super::routes::RouteRow;
use crate::explain::Explained;
use crate::output::count;
use crate::state::{Destination, Pod, RedactedDiagnosis};

/// cert-manager renews long before this.
const FEW_DAYS: i64 = 14;

pub(super) fn draw(
    overview: &Overview,
    query: &Query,
    explained: Option<anyhow::Result<Explained>>,
) -> Markup {
    let Overview { version, ingresses, gateway_routes, gateways, diagnoses, routes, certificates } =
        overview;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "narthex" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="style.css";
            }
            body {
                header {
                    h1 { a href="./" { "narthex" } }
                    span.quiet {
                        (version) " · " (count(*ingresses, "Ingress", "Ingresses"))
                        @if *gateway_routes > 0 { " and " (count(*gateway_routes, "route", "routes")) }
                        " · as this replica sees them"
                    }
                    form role="search" {
                        input type="search" name="q" value=(query.get("q")) aria-label="Filter"
                            placeholder="Host, object, Service or diagnosis";
                        button { "Filter" }
                    }
                    a href={ "api/status" (link(query, None)) } { "JSON" }
                }
                main {
                    (explain_box(query, explained))
                    (section("Diagnoses", diagnoses, query, html! {
                        @for problem in &diagnoses.items { (diagnosis(problem)) }
                    }))
                    @if gateways.total > 0 {
                        (section("Gateways", gateways, query, gateway_table(&gateways.items)))
                    }
                    (section("Routes", routes, query, html! {
                        .legend.quiet { span { "Host" } span { "Rule" } span { "Service" } span { "Pods, over the last minute" } }
                        @for rules in routes.items.chunk_by(|a, b| a.entrance == b.entrance) {
                            .branch.host {
                                .node { b { (rules[0].entrance) } }
                                .twigs { @for route in rules { (rule(route)) } }
                            }
                        }
                    }))
                    (section("Certificates", certificates, query, expiry_table(&certificates.items)))
                }
            }
        }
    }
}

fn explain_box(query: &Query, explained: Option<anyhow::Result<Explained>>) -> Markup {
    let method = Some(query.get("method")).filter(|given| !given.is_empty()).unwrap_or("GET");
    let has_more = ["headers", "client", "via"].iter().any(|name| !query.get(name).is_empty());
    html! {
        section #explain {
            form {
                input type="hidden" name="q" value=(query.get("q"));
                .row {
                    input name="method" value=(method) size="7" aria-label="Method";
                    input.wide name="url" value=(query.get("url")) required aria-label="URL"
                        placeholder="https://shop.example.com/cart";
                    button.main { "Explain" }
                }
                details open[has_more] {
                    summary.quiet { "Headers, client, and load balancer or Gateway" }
                    .row {
                        textarea.wide name="headers" rows="2" aria-label="Headers" placeholder="Name: value" {
                            (query.get("headers"))
                        }
                        input name="client" value=(query.get("client")) aria-label="Client" placeholder="Client's address";
                        input name="via" value=(query.get("via")) aria-label="Load balancer" placeholder="group/site";
                    }
                }
            }
            @match explained {
                None => {}
                Some(Err(error)) => p.bad role="alert" { (error) }
                Some(Ok(explained)) => table.way {
                    @for (label, text) in explained.lines() { tr { th { (label) } td { (text) } } }
                }
            }
        }
    }
}

fn section<T>(title: &str, list: &Paginated<T>, query: &Query, content: Markup) -> Markup {
    let id = title.to_lowercase();
    let to = |page: usize| format!("./{}#{id}", link(query, Some((&id, page))));
    html! {
        section id=(id) {
            h2 { (title) " " span.quiet { (list.total) } }
            @if list.total > 0 { (content) }
            @else if query.get("q").is_empty() { p.quiet { "None." } }
            @else { p.quiet { "None for this filter." } }
            @if list.pages > 1 {
                nav aria-label=(title) {
                    @if list.page > 1 { a rel="prev" href=(to(list.page - 1)) { "Previous" } }
                    span.quiet { "Page " (list.page) " of " (list.pages) }
                    @if list.page < list.pages { a rel="next" href=(to(list.page + 1)) { "Next" } }
                }
            }
        }
    }
}

/// The query that keeps the filter and turns one list to a page.
fn link(query: &Query, page: Option<(&str, usize)>) -> String {
    let mut arguments = form_urlencoded::Serializer::new(String::new());
    arguments
        .append_pair("q", query.get("q"))
        .extend_pairs(page.map(|(list, page)| (list, page.to_string())));
    format!("?{}", arguments.finish())
}

fn diagnosis(
    RedactedDiagnosis { reason, kind, object, field, problem, fix, refuses }: &RedactedDiagnosis,
) -> Markup {
    html! {
        article.refuses[*refuses] {
            h3 { (reason) " " span.quiet { "on " (kind) " " (object.as_deref().unwrap_or_default()) } " " code.quiet { (field) } }
            p { (problem) "." }
            p { b { "Fix: " } (fix) "." }
        }
    }
}

fn rule(route: &RouteRow) -> Markup {
    html! {
        .branch.rule {
            .node.troubled[!route.diagnoses.is_empty()] title=(route.test) {
                code { @if route.path.is_empty() { "all" } @else { (route.path) } }
                " " span.quiet {
                    @if let Some(kind) = route.kind.filter(|kind| *kind != "Ingress") { (kind) " " }
                    (route.object.as_deref().unwrap_or_default())
                }
                @if !route.ports.is_empty() {
                    .quiet { "on port " (Vec::from_iter(route.ports.iter().map(u16::to_string)).join(" and ")) }
                }
                @if let Some(condition) = &route.condition { .quiet { "if " (condition) } }
                @for reason in &route.diagnoses { .warn { (reason) } }
            }
            .twigs {
                @if let Some(status) = route.answer { .branch { .node.bad[status >= 500] { "answers " (status) } } }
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
    html! {
        .node.pod {
            span class={ "state " (pod.health.word()) } { (pod.health.word()) }
            span { (pod.address) " " span.quiet { (pod.name.as_deref().unwrap_or_default()) } }
            span { (format!("{:.1}/s", pod.requests_per_second)) }
            span.bad[pod.error_share > 0.0] { (format!("{:.0}% errors", (pod.error_share * 100.0).ceil())) }
            span { (pod.latency_seconds.map_or("–".into(), |seconds| format!("{:.1} ms", seconds * 1e3))) }
            @if let Some(fault) = &pod.fault { .fault.bad { (fault) } }
        }
    }
}

fn gateway_table(gateways: &[GatewayRow]) -> Markup {
    html! {
        table {
            tr { th { "Name" } th { "Address" } th { "Listeners" } }
            @for gateway in gateways {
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

fn expiry_table(certificates: &[CertificateRow]) -> Markup {
    html! {
        table {
            tr { th { "Secret" } th { "Names" } th { "Expires" } th { "Days left" } }
            @for CertificateRow { secret, names, expires, days_left } in certificates {
                tr {
                    td { (secret) } td { (names.join(", ")) } td { (expires) }
                    td.bad[*days_left < FEW_DAYS] { @if *days_left < 0 { "expired" } @else { (days_left) } }
                }
            }
        }
    }
}
