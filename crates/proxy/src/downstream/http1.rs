//! Serves a client's HTTP/1 connection, one request after another.

use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Buf;
use http::{StatusCode, Version};
use narthex_model::{FailureReason, HeadLimits, Request};
use tokio::time::timeout;

use super::boxed;
use super::session::Session;
use crate::body::Source;
use crate::io::{Wire, within};
use crate::protocol::http1::{Connection, Responder, Scanner, Side, is_persistent, parse_request};
use crate::request::{Client, Incoming, Malformed};

const SKIP_TIMEOUT: Duration = Duration::from_secs(30);

/// The wire holds the start of the first request.
pub(super) async fn serve(session: &Session, wire: Wire) {
    let connection = Rc::new(Connection::new(wire, Side::Client));
    loop {
        // Boxed, so that an idle connection does not carry a request's state.
        boxed(|| serve_request(session, &connection)).await;
        if !connection.is_kept() {
            break;
        }
        if !session.wait_for_request(&connection.wire, session.idle_timeout()).await {
            break;
        }
    }
    if connection.is_sent_to_end() {
        let input_is_left = !connection.is_read_to_end() || !connection.wire.inbox().is_empty();
        Box::pin(connection.wire.close(input_is_left, session.limits().send_timeout)).await;
    }
}

async fn serve_request(session: &Session, connection: &Rc<Connection>) {
    let began = Instant::now();
    let head_timeout = session.limits().head_timeout;
    session.requests.update(|count| count + 1);
    let head = pin!(read_request(session, &connection.wire, session.head_limits()));
    let head = within(head_timeout, head).await;
    if head.is_none() {
        session.fail(FailureReason::HeadTimeout, None, &"");
    }
    let Some(Some((request, head_size))) = head else {
        // There is no response to protect, so it does not linger.
        connection.wire.inbox().clear();
        return connection.close_after_message();
    };
    let mut version = Version::HTTP_11;
    let mut persistent = false;
    match &request {
        Ok(request) => {
            connection.expect_request_body(request);
            version = request.version;
            persistent = is_persistent(&request.headers, version);
        }
        Err(_) => connection.expect_anything(),
    }
    if !persistent {
        connection.close_after_message();
    }
    let incoming = Incoming { request, body: Source::Http1(connection.clone()), head_size, began };
    let client = Client::Http1(Responder { connection: connection.clone(), version });
    let delivered = boxed(|| session.downstream.handler.handle(session, incoming, client)).await;
    let body_skipped = async || {
        connection.is_read_to_end()
            || timeout(SKIP_TIMEOUT, Source::Http1(connection.clone()).skip()).await == Ok(true)
    };
    if !(delivered && connection.is_kept() && body_skipped().await) {
        connection.close_after_message();
    }
}

/// The request and the size of its head. `None` if the client leaves first.
async fn read_request(
    session: &Session,
    wire: &Wire,
    limits: HeadLimits,
) -> Option<(Result<Request, Box<Malformed>>, usize)> {
    let mut scanner = Scanner::default();
    let scanned = loop {
        let scanned = match &wire.inbox()[..] {
            _ if session.lacks_tls => {
                Err(FailureReason::PlainHttpOnTlsPort.with(StatusCode::BAD_REQUEST))
            }
            // Such as a TLS hello, which may never hold a line end.
            [first, ..] if !first.is_ascii_graphic() => {
                let failure = FailureReason::MalformedRequest.with(StatusCode::BAD_REQUEST);
                Err(failure.with_detail("it begins with no text, as TLS does"))
            }
            input => scanner.scan(input, limits.max_line, limits.max_size),
        };
        match scanned.transpose() {
            Some(scanned) => break scanned,
            None => wire.fill().await.ok().filter(|&read| read > 0)?,
        };
    };
    let mut input = wire.inbox();
    let size = scanned.as_ref().map_or(input.len(), |extent| extent.size);
    let request = scanned.and_then(|extent| parse_request(&input, extent));
    let request = request.map_err(|failure| Malformed::new(failure, &input));
    input.advance(size);
    Some((request, size))
}
