//! The status page's server. The page is drawn here, and its one script only fetches it again.

mod page;
mod replica;

use std::net::{IpAddr, SocketAddr};

use http::header::{self, HeaderValue};
use http::uri::Authority;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use serde::Serialize;
use serde_json::json;

use super::server::{self, Handler, Page, page, plain_text};
use crate::explain::Explained;
use crate::flags::StatusFlags;
use crate::overview::{NewFailures, Overview, Query};
use crate::state::StateReceiver;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
    img-src data:; form-action 'self'; frame-ancestors 'none'";

/// Whose state a page shows: one replica's, or that of all. An error is told to the reader.
pub(crate) trait StatusSource: Clone + Send + 'static {
    fn overview(&self, query: &Query) -> Result<Overview, String>;

    fn explain(&self, query: &Query) -> Result<Explained, String>;

    /// `None` where failures have no one order.
    fn new_failures(&self, _: &Query) -> Option<NewFailures> {
        None
    }
}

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
    match server::spawn("status", &[address], handler(states, flags.status_host.is_loopback())) {
        Ok(()) => tracing::info!("the status page is at http://{address}/"),
        Err(error) => tracing::warn!(
            "there is no status page, as {address} (--status-port) cannot be used: {error}"
        ),
    }
}

pub(crate) fn handler(source: impl StatusSource, is_private: bool) -> impl Handler {
    move |request| with_security_headers(answer(&request, &source, is_private))
}

fn answer(request: &Request<Incoming>, source: &impl StatusSource, is_private: bool) -> Page {
    if is_private && !is_addressed_directly(request) {
        return plain_text(
            StatusCode::MISDIRECTED_REQUEST,
            "Open this page by its address, or as localhost.".into(),
        );
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return plain_text(StatusCode::METHOD_NOT_ALLOWED, "This page is read-only.".into());
    }
    let query = Query::parse(request.uri().query().unwrap_or_default());
    let file = |media_type, text: &str| page(StatusCode::OK, media_type, text.into());
    let not_found = || plain_text(StatusCode::NOT_FOUND, "not found".into());
    let with_overview = |draw: &dyn Fn(&Overview) -> Page| match source.overview(&query) {
        Ok(overview) => draw(&overview),
        Err(why) => plain_text(StatusCode::SERVICE_UNAVAILABLE, why),
    };
    match request.uri().path() {
        "/" => with_overview(&|overview| {
            let explained =
                if query.get("url").is_empty() { None } else { Some(source.explain(&query)) };
            let html = page::draw(overview, &query, explained);
            page(StatusCode::OK, "text/html; charset=utf-8", html.into_string())
        }),
        "/style.css" => file("text/css; charset=utf-8", include_str!("style.css")),
        "/refresh.js" => file("text/javascript; charset=utf-8", include_str!("refresh.js")),
        "/api/status" => with_overview(&|overview| as_json(StatusCode::OK, overview)),
        "/api/explain" => match source.explain(&query) {
            Ok(explained) => as_json(StatusCode::OK, &explained),
            Err(why) => as_json(StatusCode::BAD_REQUEST, &json!({"error": why})),
        },
        "/api/failures" => {
            source.new_failures(&query).map_or_else(not_found, |it| as_json(StatusCode::OK, &it))
        }
        _ => not_found(),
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
