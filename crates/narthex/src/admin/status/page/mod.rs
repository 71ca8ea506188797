//! The overview as HTML. `html!` escapes all that is put into it.

mod lists;
mod plots;
mod routes;

use maud::{DOCTYPE, Markup, html};

use crate::explain::Explained;
use crate::output::count;
use crate::overview::{Overview, Paginated, Query};

const LISTS: [&str; 5] = ["diagnoses", "failures", "gateways", "routes", "certificates"];

pub(super) fn draw(
    overview: &Overview,
    query: &Query,
    explained: Option<Result<Explained, String>>,
) -> Markup {
    let Overview { gateways, diagnoses, failures, routes, certificates, .. } = overview;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (whose(overview)) " · narthex" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="style.css";
                script type="module" src="refresh.js" {}
            }
            body {
                (header(overview, query))
                main {
                    p #offline .alarm role="alert" hidden { "narthex does not answer. This page is out of date." }
                    (replicas(overview))
                    section #traffic .live { (plots::draw(overview)) }
                    (explain_box(query, explained))
                    (section("Diagnoses", diagnoses, query, lists::diagnoses(&diagnoses.items)))
                    (section("Routes", routes, query, routes::draw(&routes.items)))
                    (section("Failures", failures, query, lists::failures(&failures.items)))
                    @if gateways.total > 0 {
                        (section("Gateways", gateways, query, lists::gateways(&gateways.items)))
                    } @else {
                        section #gateways .live {}
                    }
                    (section("Certificates", certificates, query, lists::certificates(&certificates.items)))
                }
            }
        }
    }
}

fn whose(overview: &Overview) -> String {
    match &overview.replicas[..] {
        [only] => only.name.clone(),
        all => count(all.len(), "replica", "replicas"),
    }
}

fn header(overview: &Overview, query: &Query) -> Markup {
    html! {
        header {
            h1 { a href="./" { "narthex" } }
            span #summary .live.quiet {
                b { (whose(overview)) } " · " (overview.version) " · "
                (count(overview.ingresses, "Ingress", "Ingresses"))
                @if overview.gateway_routes > 0 { " and " (count(overview.gateway_routes, "route", "routes")) }
                " · " time { "as of " (overview.time.strftime("%H:%M:%S")) " UTC" }
            }
            form role="search" action="./" {
                input type="search" name="q" value=(query.get("q")) aria-label="Filter"
                    placeholder="URL, host, object, pod, reason or request ID";
                button { "Filter" }
            }
            a href={ "api/status?" (query) } { "JSON" }
        }
    }
}

fn replicas(Overview { replicas, .. }: &Overview) -> Markup {
    html! {
        section #replicas .live {
            @for replica in replicas {
                @if let Some(problem) = &replica.problem {
                    p.alarm role="alert" {
                        b { (replica.name) }
                        @if replica.answers { " serves its last good routes: " } @else { " does not answer: " }
                        (problem)
                    }
                }
            }
            @if replicas.len() > 1 {
                ul.legend {
                    @for replica in replicas.iter().filter(|replica| replica.answers) {
                        li {
                            (replica.name) " " span.quiet { (replica.version) ", " (replica.requests) " requests, " }
                            span.bad[replica.failures > 0].quiet[replica.failures == 0] { (replica.failures) " failed" }
                        }
                    }
                }
            }
        }
    }
}

fn explain_box(query: &Query, explained: Option<Result<Explained, String>>) -> Markup {
    let method = Some(query.get("method")).filter(|given| !given.is_empty()).unwrap_or("GET");
    let has_more =
        ["headers", "body", "client", "via"].iter().any(|name| !query.get(name).is_empty());
    html! {
        section #explain {
            form action="./#explain" {
                (kept(query, &["q"]))
                (kept(query, &LISTS))
                .row {
                    input name="method" value=(method) size="7" aria-label="Method";
                    input.wide name="url" value=(query.get("url")) required aria-label="URL"
                        placeholder="https://shop.example.com/cart";
                    button.main { "Explain" }
                }
                details open[has_more] {
                    summary.quiet { "Headers, body, client, and load balancer or Gateway" }
                    .row {
                        textarea.wide name="headers" rows="2" aria-label="Headers" placeholder="Name: value" {
                            (query.get("headers"))
                        }
                        textarea.wide name="body" rows="2" aria-label="Body" placeholder="Body" {
                            (query.get("body"))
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

/// Has a form carry these arguments over to the next page.
fn kept(query: &Query, names: &[&str]) -> Markup {
    html! {
        @for name in names.iter().filter(|name| !query.get(name).is_empty()) {
            input type="hidden" name=(name) value=(query.get(name));
        }
    }
}

fn section<T>(title: &str, list: &Paginated<T>, query: &Query, content: Markup) -> Markup {
    let id = title.to_lowercase();
    let to = |page: usize| format!("./?{}#{id}", query.clone().with(&id, page));
    html! {
        section.live id=(id) {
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
