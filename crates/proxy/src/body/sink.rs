use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use narthex_model::Headers;

use crate::protocol::{fastcgi, http1, http2, http3};

/// Where a body goes. Dropping one before its end tells the peer that the body was cut.
pub(crate) enum Sink {
    Http1(Rc<http1::Connection>),
    Http2Request(h2::SendStream<Bytes>),
    Http2Response(Rc<http2::Stream>),
    Http3Response(Rc<http3::Stream>),
    FastCgi(Rc<fastcgi::Connection>),
    /// An HTTP/2 request whose last frame has been sent.
    Ended,
}

impl Sink {
    /// Takes some of `data`. With `last`, its final bytes may end the body too.
    pub(crate) fn poll_send(
        &mut self,
        cx: &mut Context,
        data: &mut Bytes,
        last: bool,
    ) -> Poll<io::Result<()>> {
        match self {
            Self::Http1(connection) => connection.poll_send(cx, data),
            Self::FastCgi(connection) => connection.poll_send(cx, data),
            Self::Http2Response(stream) => stream.poll_send(cx, data, last),
            Self::Http3Response(stream) => stream.poll_send(cx, data),
            Self::Http2Request(stream) => {
                stream.reserve_capacity(data.len());
                while stream.capacity() == 0 {
                    let granted = ready!(stream.poll_capacity(cx));
                    granted.ok_or(io::ErrorKind::BrokenPipe)?.map_err(io::Error::other)?;
                }
                let piece = data.split_to(stream.capacity().min(data.len()));
                let ends = last && data.is_empty();
                stream.send_data(piece, ends).map_err(io::Error::other)?;
                if ends {
                    *self = Self::Ended;
                }
                Poll::Ready(Ok(()))
            }
            Self::Ended => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    pub(crate) fn end(&mut self, trailers: Option<Headers>) -> io::Result<()> {
        match (self, trailers) {
            (Self::Http1(connection), trailers) => connection.end_body(trailers.as_ref()),
            (Self::Http2Response(stream), trailers) => stream.end(trailers.as_ref()),
            (Self::Http2Request(stream), Some(trailers)) => {
                stream.send_trailers(http2::to_map(&trailers)).map_err(io::Error::other)
            }
            (Self::Http2Request(stream), None) => {
                stream.send_data(Bytes::new(), true).map_err(io::Error::other)
            }
            (Self::Http3Response(stream), trailers) => {
                stream.end(trailers.as_ref());
                Ok(())
            }
            (Self::FastCgi(connection), _) => {
                connection.end_body();
                Ok(())
            }
            (Self::Ended, _) => Ok(()),
        }
    }

    pub(crate) fn poll_flush(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        match self {
            Self::Http1(connection) => connection.wire.poll_flush(cx),
            Self::FastCgi(connection) => connection.wire.poll_flush(cx),
            Self::Http3Response(stream) => stream.poll_flush(cx),
            // The connection's own task writes.
            Self::Http2Request(_) | Self::Http2Response(_) | Self::Ended => Poll::Ready(Ok(())),
        }
    }

    /// Ready once the peer wants no more of the body.
    pub(crate) fn poll_abandoned(&mut self, cx: &mut Context) -> Poll<()> {
        match self {
            Self::Http1(connection) => connection.poll_client_gone(cx),
            Self::Http2Request(stream) => stream.poll_reset(cx).map(drop),
            Self::Http2Response(stream) => stream.poll_reset(cx),
            Self::Http3Response(stream) => stream.poll_stopped(cx),
            Self::FastCgi(_) | Self::Ended => Poll::Pending,
        }
    }
}
