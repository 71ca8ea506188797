//! A streamed body whose start is kept, so that it can be sent again if a pod turns it away unread.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};

use super::Source;
use crate::protocol::Frame;

/// A pod refuses a stream at once, and takes no more than a window of this size before it does.
const MAX_KEPT: usize = 64 << 10;

/// Clones share the body, and only one reads it at a time.
#[derive(Clone)]
pub(crate) struct Rewindable(Rc<RefCell<Progress>>);

struct Progress {
    source: Source,
    /// All that the source has given. `None` once that is too much, or no longer needed.
    kept: Option<BytesMut>,
    /// The same, while it waits to be given again.
    replay: Bytes,
    has_ended: bool,
}

impl Rewindable {
    pub(crate) fn new(source: Source) -> Self {
        let kept = Some(BytesMut::new());
        Self(Rc::new(RefCell::new(Progress {
            source,
            kept,
            replay: Bytes::new(),
            has_ended: false,
        })))
    }

    /// Has the body begin anew. Returns false if too much of it has passed.
    pub(crate) fn rewind(&self) -> bool {
        let mut progress = self.0.borrow_mut();
        let Some(kept) = &progress.kept else { return false };
        progress.replay = Bytes::copy_from_slice(kept);
        true
    }

    /// Keeps nothing from now on.
    pub(crate) fn forget(&self) {
        self.0.borrow_mut().kept = None;
    }

    pub(super) fn poll_frame(&self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        let progress = &mut *self.0.borrow_mut();
        if !progress.replay.is_empty() {
            return Poll::Ready(Ok(Frame::Data(std::mem::take(&mut progress.replay))));
        } else if progress.has_ended {
            return Poll::Ready(Ok(Frame::END));
        }
        let frame = ready!(progress.source.poll_frame(cx))?;
        match (&frame, &mut progress.kept) {
            (Frame::End { .. }, _) => progress.has_ended = true,
            (Frame::Data(data), Some(kept)) if kept.len() + data.len() <= MAX_KEPT => {
                kept.extend_from_slice(data);
            }
            (Frame::Data(_), kept) => *kept = None,
        }
        Poll::Ready(Ok(frame))
    }

    pub(super) fn is_finished(&self) -> bool {
        let progress = self.0.borrow();
        progress.replay.is_empty() && (progress.has_ended || progress.source.is_finished())
    }
}
