//! Serves a client's HTTP/1 connection, one request after another.

use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Buf;
use http::{StatusCode, Version};
use narthex_model::{HeadLimits, Request, Response};
use tokio::time::timeout;

use super::connection::{CHUNKED, Encoder, write_length};
use super::decoder::Decoder;
use super::head::{self, Scanner};
use super::{Connection, Side};
use crate::body::Source;
use crate::client::Client;
use crate::handler::{self, Arrival, Malformed};
use crate::session::Session;
use crate::time::{with_http_date, within};
use crate::wire::Wire;

const SKIP_TIMEOUT: Duration = Duration::from_secs(30);

/// Sends the response to one request.
pub(crate) struct Responder {
    pub(crate) connection: Rc<Connection>,
    version: Version,
}

/// The wire holds the start of the first request.
pub(crate) async fn serve(session: &Session, wire: Wire) {
    let connection = Rc::new(Connection::new(wire, Side::Client));
    loop {
        // Boxed, so that an idle connection does not carry a request's state.
        handler::boxed(|| serve_request(session, &connection)).await;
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
    let Some(Some((request, head_size))) = within(head_timeout, head).await else {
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
            persistent = head::is_persistent(&request.headers, version);
        }
        // Whatever follows is read and dropped as the connection closes.
        Err(_) => connection.expect_body(Decoder::UntilClose),
    }
    if !persistent {
        connection.close_after_message();
    }
    let arrival = Arrival { request, body: Source::Http1(connection.clone()), head_size, began };
    let client = Client::Http1(Responder { connection: connection.clone(), version });
    let delivered = handler::handle(session, arrival, client).await;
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
) -> Option<(Result<Request, Malformed>, usize)> {
    let mut scanner = Scanner::default();
    let scanned = loop {
        let scanned = match &wire.inbox()[..] {
            // Such as a TLS hello, which may never hold a line end.
            [first, ..] if !first.is_ascii_graphic() => Err(StatusCode::BAD_REQUEST),
            _ if session.lacks_tls => Err(StatusCode::BAD_REQUEST),
            input => scanner.scan(input, limits.max_line, limits.max_size),
        };
        match scanned.transpose() {
            Some(scanned) => break scanned,
            None => wire.fill().await.ok().filter(|&read| read > 0)?,
        };
    };
    let mut input = wire.inbox();
    let size = scanned.map_or(input.len(), |extent| extent.size);
    let request = scanned.and_then(|extent| head::parse_request(&input, extent));
    let request = request.map_err(|status| Malformed::new(status, &input));
    input.advance(size);
    Some((request, size))
}

impl Responder {
    /// Queues an interim response, which [`Self::poll_gone`] sends.
    pub(crate) fn send_interim(&self, head: &Response) {
        let mut out = self.connection.wire.outbox();
        let reason = head.status.canonical_reason().unwrap_or_default();
        for piece in ["HTTP/1.1 ", head.status.as_str(), " ", reason, "\r\n"] {
            out.extend_from_slice(piece.as_bytes());
        }
        head.headers.encode(&mut out);
        out.extend_from_slice(b"\r\n");
    }

    /// Ready once the client no longer waits for a response.
    pub(crate) fn poll_gone(&self, cx: &mut Context) -> Poll<()> {
        let wire = &self.connection.wire;
        if wire.has_unsent() && matches!(wire.poll_flush(cx), Poll::Ready(Err(_))) {
            return Poll::Ready(());
        }
        self.connection.poll_client_gone(cx)
    }

    /// Queues the head, to go out with the start of the body, and returns its size.
    pub(crate) fn start(&self, head: &Response, has_body: bool, close: bool) -> usize {
        let connection = &self.connection;
        let encoder = match head.length {
            _ if !has_body => Encoder::Length(0),
            Some(length) => Encoder::Length(length),
            None if self.version == Version::HTTP_11 => Encoder::Chunked(0),
            None => Encoder::UntilClose,
        };
        if !connection.can_skip_body() || close || encoder == Encoder::UntilClose {
            connection.close_after_message();
        }
        let persistence = match head.status {
            StatusCode::SWITCHING_PROTOCOLS => "Connection: upgrade\r\n",
            _ if connection.is_closing() => "Connection: close\r\n",
            _ => "Connection: keep-alive\r\n",
        };
        connection.start_body(encoder);

        let mut out = connection.wire.outbox();
        let start = out.len();
        let reason = head.reason.as_deref().or(head.status.canonical_reason()).unwrap_or_default();
        with_http_date(|date| {
            let status = head.status.as_str();
            for piece in ["HTTP/1.1 ", status, " ", reason, "\r\nDate: ", date, "\r\n", persistence]
            {
                out.extend_from_slice(piece.as_bytes());
            }
        });
        match head.length {
            Some(length) if !matches!(head.status.as_u16(), 100..200 | 204) => {
                write_length(&mut out, length);
            }
            _ if encoder == Encoder::Chunked(0) => out.extend_from_slice(CHUNKED),
            _ => {}
        }
        head.headers.encode(&mut out);
        out.extend_from_slice(b"\r\n");
        out.len() - start
    }
}
