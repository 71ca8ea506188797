use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::pipe::PipeReader;
use super::rewind::Rewindable;
use super::spool::Replay;
use super::tee::Tee;
use crate::protocol::{Frame, fastcgi, http1, http2, http3};

/// Filters copy a piece, so a large body in memory is given out in parts.
const MAX_PIECE: usize = 256 << 10;

/// Where a body comes from.
pub(crate) enum Source {
    Whole(Bytes),
    File(Box<Replay>),
    Http1(Rc<http1::Connection>),
    Http2Request(Rc<http2::Stream>),
    Http2Response(h2::RecvStream),
    Http3Request(Rc<http3::Stream>),
    FastCgi(Rc<fastcgi::Connection>),
    Piped(Box<PipeReader>),
    Teed(Box<Tee>),
    Rewindable(Rewindable),
    Stream(LocalBoxStream<'static, io::Result<Frame>>),
}

impl Source {
    pub(crate) const EMPTY: Self = Self::Whole(Bytes::new());

    pub(crate) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        match self {
            Self::Whole(data) if data.is_empty() => Poll::Ready(Ok(Frame::END)),
            Self::Whole(data) if data.len() > MAX_PIECE => {
                Poll::Ready(Ok(Frame::Data(data.split_to(MAX_PIECE))))
            }
            Self::Whole(data) => Poll::Ready(Ok(Frame::Data(std::mem::take(data)))),
            Self::File(replay) => replay.poll_frame(cx),
            Self::Piped(outlet) => outlet.poll_frame(cx),
            Self::Teed(tee) => tee.poll_frame(cx),
            Self::Rewindable(body) => body.poll_frame(cx),
            Self::Stream(frames) => {
                frames.poll_next_unpin(cx).map(|it| it.unwrap_or(Ok(Frame::END)))
            }
            Self::FastCgi(connection) => connection.poll_frame(cx),
            Self::Http1(connection) => connection.poll_frame(cx),
            Self::Http2Request(stream) => stream.poll_frame(cx),
            Self::Http3Request(stream) => stream.poll_frame(cx),
            Self::Http2Response(stream) => poll_http2(stream, cx).map_err(io::Error::other),
        }
    }

    /// Reads to the end, and tells whether the body was whole.
    pub(crate) async fn skip(mut self) -> bool {
        loop {
            match std::future::poll_fn(|cx| self.poll_frame(cx)).await {
                Ok(Frame::Data(_)) => {}
                end => return end.is_ok(),
            }
        }
    }

    /// Whether nothing is left, not even trailers.
    pub(crate) fn is_finished(&self) -> bool {
        match self {
            Self::Whole(data) => data.is_empty(),
            Self::File(_) | Self::FastCgi(_) | Self::Piped(_) | Self::Stream(_) => false,
            Self::Teed(tee) => tee.is_finished(),
            Self::Rewindable(body) => body.is_finished(),
            Self::Http1(connection) => connection.is_read_to_end(),
            Self::Http2Request(stream) => stream.is_read_to_end(),
            Self::Http2Response(stream) => stream.is_end_stream(),
            Self::Http3Request(stream) => stream.is_read_to_end(),
        }
    }
}

fn poll_http2(stream: &mut h2::RecvStream, cx: &mut Context) -> Poll<Result<Frame, h2::Error>> {
    if let Some(data) = ready!(stream.poll_data(cx)?) {
        stream.flow_control().release_capacity(data.len())?;
        return Poll::Ready(Ok(Frame::Data(data)));
    }
    let trailers = ready!(stream.poll_trailers(cx))?;
    Poll::Ready(Ok(Frame::End { trailers: trailers.as_ref().map(http2::from_map) }))
}
