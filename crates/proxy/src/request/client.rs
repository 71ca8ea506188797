use std::io;
use std::rc::Rc;
use std::task::{Context, Poll};

use narthex_model::{Bind, Connection, KeepAlive, Response, Scope};

use crate::body::Sink;
use crate::protocol::{http1, http2, http3};

/// What a request asks of the connection that it came on.
pub(crate) trait ClientConnection {
    fn bind(&self) -> Bind;

    fn facts(&self) -> &Connection;

    /// `None` if the listener is gone, has shut this client out, or speaks no HTTP.
    fn scope(&self) -> Option<Scope>;

    /// The last request's route decides what the connection may do next.
    fn set_keep_alive(&self, keep_alive: KeepAlive);

    /// Whether the connection is to close after this response.
    fn is_closing(&self) -> bool;
}

/// The way back to whoever sent a request.
pub(crate) enum Client {
    Http1(http1::Responder),
    Http2(Rc<http2::Stream>),
    Http3(Rc<http3::Stream>),
}

/// What the protocol has to know of a response before its body is read.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// False where HTTP allows none.
    pub(crate) has_body: bool,
    /// Nothing follows the head. gRPC gives that a meaning of its own.
    pub(crate) is_finished: bool,
    pub(crate) close: bool,
    pub(crate) may_be_chunked: bool,
}

impl Client {
    /// Ready once the client no longer waits for a response.
    pub(crate) fn poll_gone(&self, cx: &mut Context) -> Poll<()> {
        match self {
            Self::Http1(responder) => responder.poll_gone(cx),
            Self::Http2(stream) => stream.poll_reset(cx),
            Self::Http3(stream) => stream.poll_stopped(cx),
        }
    }

    pub(crate) fn send_interim(&self, head: &Response) {
        match self {
            Self::Http1(responder) => responder.send_interim(head),
            Self::Http2(stream) => stream.send_interim(head),
            Self::Http3(stream) => stream.send_interim(head),
        }
    }

    /// Starts the response. Returns where its body goes, and the size of the head.
    pub(crate) fn start(self, head: &Response, outline: Outline) -> io::Result<(Sink, usize)> {
        match self {
            Self::Http1(responder) => {
                let Outline { has_body, close, may_be_chunked, .. } = outline;
                let size = responder.start(head, has_body, close, may_be_chunked);
                Ok((Sink::Http1(responder.connection), size))
            }
            Self::Http2(stream) => {
                let size = stream.send_head(head, outline.is_finished)?;
                Ok((Sink::Http2Response(stream), size))
            }
            Self::Http3(stream) => {
                let size = stream.send_head(head);
                Ok((Sink::Http3Response(stream), size))
            }
        }
    }
}
