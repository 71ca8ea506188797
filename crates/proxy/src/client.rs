use std::io;
use std::task::{Context, Poll};

use bytes::Bytes;
use narthex_model::Response;

use crate::body::Sink;
use crate::{http1, http2};

/// The way back to whoever sent a request.
pub(crate) enum Client {
    Http1(http1::Responder),
    Http2(h2::server::SendResponse<Bytes>),
}

/// What the protocol has to know of a response before its body is read.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// False where HTTP allows none.
    pub(crate) has_body: bool,
    /// Nothing follows the head. gRPC gives that a meaning of its own.
    pub(crate) is_finished: bool,
    pub(crate) close: bool,
}

impl Client {
    /// Ready once the client no longer waits for a response.
    pub(crate) fn poll_gone(&mut self, cx: &mut Context) -> Poll<()> {
        match self {
            Self::Http1(responder) => responder.connection.poll_client_gone(cx),
            Self::Http2(respond) => respond.poll_reset(cx).map(drop),
        }
    }

    /// Starts the response. Returns where its body goes, and the size of the head.
    pub(crate) fn start(self, head: &Response, outline: Outline) -> io::Result<(Sink, usize)> {
        match self {
            Self::Http1(responder) => {
                let size = responder.start(head, outline.has_body, outline.close);
                Ok((Sink::Http1(responder.connection), size))
            }
            Self::Http2(mut respond) => {
                let sent = respond.send_response(http2::to_response(head), outline.is_finished);
                let stream = sent.map_err(io::Error::other)?;
                let sink = if outline.is_finished { Sink::Ended } else { Sink::Http2(stream) };
                Ok((sink, head.headers.size()))
            }
        }
    }
}
