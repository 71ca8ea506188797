//! A copy of a body that is taken as the body passes, and never holds it up.

use std::io;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;

use super::{Source, Spool};
use crate::protocol::Frame;

/// A larger body is passed on without a copy.
const MAX_COPY: usize = 1 << 20;

pub(crate) struct Tee {
    source: Source,
    copy: BytesMut,
    /// It is dropped uncalled if the body breaks off or is too large.
    on_end: Option<Box<dyn FnOnce(Spool)>>,
}

impl Source {
    /// The same body, of which `on_end` gets a copy once all of it has passed.
    pub(crate) fn teed(self, on_end: impl FnOnce(Spool) + 'static) -> Self {
        let on_end = Some(Box::new(on_end) as Box<_>);
        Self::Teed(Box::new(Tee { source: self, copy: BytesMut::new(), on_end }))
    }
}

impl Tee {
    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        let frame = ready!(self.source.poll_frame(cx))?;
        match &frame {
            Frame::Data(data) if self.copy.len() + data.len() > MAX_COPY => {
                self.on_end = None;
                self.copy = BytesMut::new();
            }
            Frame::Data(data) if self.on_end.is_some() => self.copy.extend_from_slice(data),
            _ => {}
        }
        if (matches!(frame, Frame::End { .. }) || self.is_finished())
            && let Some(on_end) = self.on_end.take()
        {
            on_end(Spool::Memory(self.copy.split().freeze()));
        }
        Poll::Ready(Ok(frame))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.source.is_finished()
    }
}
