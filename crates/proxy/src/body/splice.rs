//! Moves a large body between two plain sockets inside the kernel, with no copy.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;

use super::pump::write;
use super::{PumpError, Reader, Sink, Source};
use crate::protocol::http1::Connection;

/// Below this, a copy is cheaper than the second system call.
const MIN_BODY: u64 = 32 << 10;
const PIPE_SIZE: usize = 512 << 10;
/// A worker has so many. Bodies beyond that are copied, so slow clients cannot use up descriptors.
const MAX_PIPES: usize = 64;
const KEPT_PIPES: usize = 16;

thread_local!(static PIPES: RefCell<Pipes> = RefCell::default());

#[derive(Default)]
struct Pipes {
    empty: Vec<Pipe>,
    /// Each pipe holds a reference.
    all: Rc<()>,
}

struct Pipe {
    outlet: OwnedFd,
    inlet: OwnedFd,
    _counted: Rc<()>,
}

/// The rest of one body.
pub(super) struct Splice {
    from: Rc<Connection>,
    to: Rc<Connection>,
    left: u64,
    pipe: Pipe,
}

impl Splice {
    /// `None` if the body has to be copied, or is not worth it.
    pub(super) fn between(source: &Source, sink: &Sink) -> Option<Self> {
        let (Source::Http1(from), Sink::Http1(to)) = (source, sink) else { return None };
        let left = from.bare_length(to).filter(|&left| left >= MIN_BODY)?;
        Some(Self { from: from.clone(), to: to.clone(), left, pipe: Pipe::take()? })
    }

    /// The pipe is filled only when it is empty, so a call that would block is always the socket's.
    pub(super) async fn run(
        self,
        reader: &mut Reader<'_>,
        write_timeout: Duration,
    ) -> Result<(), PumpError> {
        let Self { from, to, mut left, pipe } = self;
        from.wire.read_little();
        write(write_timeout, |cx| to.wire.poll_flush(cx)).await?;
        while left > 0 {
            let wanted = left.min(PIPE_SIZE as u64) as usize;
            let fill = reader.unless_idle(|_, cx| {
                match from
                    .wire
                    .poll_call(cx, Interest::READABLE, |socket| shift(socket, &pipe.inlet, wanted))
                {
                    Poll::Pending => to
                        .poll_client_gone(cx)
                        .map(|()| Err(PumpError::Write(io::ErrorKind::BrokenPipe.into()))),
                    Poll::Ready(outcome) => Poll::Ready(outcome.map_err(PumpError::Read)),
                }
            });
            let mut held = fill.await?;
            left -= held as u64;
            from.expect_rest(left);
            reader.count(held)?;
            while held > 0 {
                let sent = write(write_timeout, |cx| {
                    to.wire.poll_call(cx, Interest::WRITABLE, |socket| {
                        shift(&pipe.outlet, socket, held)
                    })
                });
                held -= sent.await?;
            }
            to.owe_rest(left);
        }
        // Only here is it known to hold nothing of this body.
        PIPES.with_borrow_mut(|pipes| {
            if pipes.empty.len() < KEPT_PIPES {
                pipes.empty.push(pipe);
            }
        });
        Ok(())
    }
}

impl Pipe {
    fn take() -> Option<Self> {
        PIPES.with_borrow_mut(|Pipes { empty, all }| {
            empty.pop().or_else(|| {
                if Rc::strong_count(all) > MAX_PIPES {
                    return None;
                }
                let (outlet, inlet) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
                // Over its user's quota a pipe is tiny, and slower than copying.
                fcntl_setpipe_size(&inlet, PIPE_SIZE).ok()?;
                Some(Self { outlet, inlet, _counted: all.clone() })
            })
        })
    }
}

fn shift(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
    match splice(from, None, to, None, most, SpliceFlags::MOVE | SpliceFlags::NONBLOCK)? {
        0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed before its end")),
        moved => Ok(moved),
    }
}
