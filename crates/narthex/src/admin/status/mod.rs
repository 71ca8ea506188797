//! The status page. It is drawn here and has no script, so nothing that a user wrote can run in it.

mod gateways;
mod overview;
mod page;
mod routes;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use http::header::{self, HeaderValue};
use http::uri::Authority;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use narthex_model::explain::Audience;
use serde::Serialize;
use serde_json::json;

use self::overview::Overview;
use super::server::{self, Page, page, plain_text};
use crate::explain::{ExplainRequest, Explained};
use crate::flags::StatusFlags;
use crate::state::{ServingState, StateReceiver};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'";

/// The arguments in a request's URL.
struct Query(HashMap<String, String>);

/// Traffic matters more than the page, so a failure is only logged.
pub(crate) fn start(
    flags: &StatusFlags,
    routing: &mut narthex_compile::Options,
    states: StateReceiver,
) {
    let address = SocketAddr::new(flags.status_host, flags.status_port);
    if flags.status_port == 0 {
        return;
    } else if [routing.http_port, routing.https_port].contains(&flags.status_port) {
        tracing::warn!("there is no status page, as --status-port names a port for traffic");
        return;
    }
    routing.admin_ports.push(flags.status_port);
    let is_private = flags.status_host.is_loopback();
    match server::spawn("status", &[address], move |request| {
        with_security_headers(answer(&request, &states, is_private))
    }) {
        Ok(()) => tracing::info!("the status page is at http://{address}/"),
        Err(error) => tracing::warn!(
            "there is no status page, as {address} (--status-port) cannot be used: {error}"
        ),
    }
}

fn answer(request: &Request<Incoming>, states: &StateReceiver, is_private: bool) -> Page {
    if is_private && !is_addressed_directly(request) {
        return plain_text(
            StatusCode::MISDIRECTED_REQUEST,
            "Open this page by its address, or as localhost.".into(),
        );
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return plain_text(StatusCode::METHOD_NOT_ALLOWED, "This page is read-only.".into());
    }
    let Some(state) = states.borrow().clone() else {
        return plain_text(
            StatusCode::SERVICE_UNAVAILABLE,
            "narthex is still loading. Its log says what it waits for.".into(),
        );
    };
    let query = Query(
        form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
    );
    match request.uri().path() {
        "/" => {
            let explained =
                if query.get("url").is_empty() { None } else { Some(explain(&query, &state)) };
            let html = page::draw(&Overview::of(&state, &query), &query, explained);
            page(StatusCode::OK, "text/html; charset=utf-8", html.into_string())
        }
        "/style.css" => {
            page(StatusCode::OK, "text/css; charset=utf-8", include_str!("style.css").into())
        }
        "/api/status" => as_json(StatusCode::OK, &Overview::of(&state, &query)),
        "/api/explain" => match explain(&query, &state) {
            Ok(explained) => as_json(StatusCode::OK, &explained),
            Err(error) => as_json(StatusCode::BAD_REQUEST, &json!({"error": error.to_string()})),
        },
        _ => plain_text(StatusCode::NOT_FOUND, "not found".into()),
    }
}

/// Any site can point a name of its own at 127.0.0.1, and so read a forwarded port through a
/// browser.
fn is_addressed_directly(request: &Request<Incoming>) -> bool {
    let authority = request
        .headers()
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|it| {
        it.host().eq_ignore_ascii_case("localhost")
            || it.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

fn explain(query: &Query, state: &ServingState) -> anyhow::Result<Explained> {
    let given = |name| Some(query.get(name)).filter(|text| !text.is_empty());
    let client = given("client")
        .map(|text| text.parse().ok().with_context(|| format!("{text:?} is no IP address")))
        .transpose()?;
    let headers = query.get("headers").lines().filter(|line| !line.trim().is_empty());
    let request = ExplainRequest::new(
        query.get("url"),
        given("method").unwrap_or("GET"),
        headers,
        client,
        given("via").map(Into::into),
    )?;
    request.answer(state, Audience::Visitor)
}

fn as_json(status: StatusCode, value: &impl Serialize) -> Page {
    page(status, "application/json", serde_json::to_string_pretty(value).unwrap_or_default())
}

fn with_security_headers(mut page: Page) -> Page {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        page.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    page
}

impl Query {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }
}
