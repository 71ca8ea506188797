//! Writes the head of a response to a client.

use std::rc::Rc;
use std::task::{Context, Poll};

use http::{StatusCode, Version};
use narthex_model::Response;

use super::Connection;
use super::connection::{CHUNKED, Encoder, write_length};
use crate::io::with_http_date;

/// Sends the response to one request.
pub(crate) struct Responder {
    pub(crate) connection: Rc<Connection>,
    pub(crate) version: Version,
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
    pub(crate) fn start(
        &self,
        head: &Response,
        has_body: bool,
        close: bool,
        may_be_chunked: bool,
    ) -> usize {
        let connection = &self.connection;
        let encoder = match head.length {
            _ if !has_body => Encoder::Length(0),
            Some(length) => Encoder::Length(length),
            None if may_be_chunked && self.version == Version::HTTP_11 => Encoder::Chunked(0),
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
