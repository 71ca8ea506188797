//! A copy of a body that is taken as the body passes, and never holds it up.

use std::io;
use std::task::{Context, Poll, ready};

use super::Source;
use crate::protocol::Frame;

/// Takes the copy. It is dropped unfinished if the body breaks off.
pub(crate) trait Collector {
    /// Returns whether it wants the rest.
    fn push(&mut self, data: &[u8]) -> bool;

    fn finish(self: Box<Self>);
}

pub(crate) struct Tee {
    source: Source,
    collector: Option<Box<dyn Collector>>,
}

impl Source {
    pub(crate) fn teed(self, collector: impl Collector + 'static) -> Self {
        Self::Teed(Box::new(Tee { source: self, collector: Some(Box::new(collector)) }))
    }
}

impl Tee {
    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        let frame = ready!(self.source.poll_frame(cx))?;
        if let Frame::Data(data) = &frame {
            self.collector.take_if(|collector| !collector.push(data));
        }
        if (matches!(frame, Frame::End { .. }) || self.is_finished())
            && let Some(collector) = self.collector.take()
        {
            collector.finish();
        }
        Poll::Ready(Ok(frame))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.source.is_finished()
    }
}
