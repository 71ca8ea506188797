use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Instant;

use super::splice::Splice;
use super::{Sink, Source};
use crate::io::within;
use crate::protocol::Frame;

/// A piece over this size is flushed before the next is read, so a slow peer holds up only one.
const LARGE_PIECE: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PumpError {
    #[error("reading the body failed: {0}")]
    Read(io::Error),
    #[error("the body stalled")]
    ReadTimeout,
    #[error("the body is over the limit")]
    TooLarge,
    #[error("sending the body failed: {0}")]
    Write(io::Error),
    #[error("the body was not taken in time")]
    WriteTimeout,
}

/// When an exchange last moved in either direction. One that talks only one way is not idle.
pub(crate) struct Activity(Cell<Instant>);

/// A source, with the limits that hold for reading it.
pub(crate) struct Reader<'a> {
    pub(crate) source: Source,
    /// The longest gap in `activity`.
    pub(crate) timeout: Duration,
    pub(crate) activity: &'a Activity,
    pub(crate) max_bytes: Option<u64>,
    /// Some servers merge a request's trailers into its headers, past every check here.
    pub(crate) keeps_trailers: bool,
    pub(crate) bytes_read: &'a Cell<u64>,
}

impl Activity {
    pub(crate) fn since(start: Instant) -> Self {
        Self(Cell::new(start))
    }

    fn note(&self) {
        self.0.set(Instant::now());
    }
}

impl Reader<'_> {
    /// A reader of another source, with the same limits and the same count.
    pub(crate) fn with_source(&self, source: Source) -> Self {
        Self { source, ..*self }
    }

    fn poll_frame(&mut self, cx: &mut Context) -> Poll<Result<Frame, PumpError>> {
        let frame = ready!(self.source.poll_frame(cx)).map_err(PumpError::Read)?;
        if let Frame::Data(data) = &frame {
            self.count(data.len())?;
        }
        Poll::Ready(Ok(frame))
    }

    pub(super) fn count(&self, size: usize) -> Result<(), PumpError> {
        self.activity.note();
        self.bytes_read.update(|total| total + size as u64);
        if self.max_bytes.is_some_and(|max| self.bytes_read.get() > max) {
            Err(PumpError::TooLarge)
        } else {
            Ok(())
        }
    }

    /// The next frame, if it is there already.
    pub(super) async fn at_hand(&mut self) -> Option<Result<Frame, PumpError>> {
        poll_fn(|cx| {
            Poll::Ready(if let Poll::Ready(frame) = self.poll_frame(cx) {
                Some(frame)
            } else {
                None
            })
        })
        .await
    }

    pub(crate) async fn next(&mut self) -> Result<Frame, PumpError> {
        self.unless_idle(Self::poll_frame).await
    }

    /// Waits for as long as the exchange is not idle.
    pub(super) async fn unless_idle<T>(
        &mut self,
        mut poll: impl FnMut(&mut Self, &mut Context) -> Poll<Result<T, PumpError>>,
    ) -> Result<T, PumpError> {
        let mut limit = self.timeout;
        loop {
            if let Some(outcome) = within(limit, poll_fn(|cx| poll(self, cx))).await {
                return outcome;
            }
            limit = self.timeout.saturating_sub(self.activity.0.get().elapsed());
            if limit.is_zero() {
                return Err(PumpError::ReadTimeout);
            }
        }
    }
}

/// Moves a whole body. What is at hand goes out in one write, and nothing waits for more.
pub(crate) async fn pump(
    mut reader: Reader<'_>,
    sink: &mut Sink,
    write_timeout: Duration,
) -> Result<(), PumpError> {
    let flush = async |sink: &Sink| write(write_timeout, |cx| sink.poll_flush(cx)).await;
    loop {
        if let Some(splice) = Splice::between(&reader.source, sink) {
            Box::pin(splice.run(&mut reader, write_timeout)).await?;
        }
        let frame = match reader.at_hand().await {
            Some(Ok(frame)) => frame,
            Some(Err(error)) => return flush(sink).await.and(Err(error)),
            None => {
                flush(sink).await?;
                let abandoned = |()| Err(PumpError::Write(io::ErrorKind::BrokenPipe.into()));
                reader
                    .unless_idle(|reader, cx| match reader.poll_frame(cx) {
                        Poll::Pending => sink.poll_abandoned(cx).map(abandoned),
                        ready => ready,
                    })
                    .await?
            }
        };
        let trailers = match frame {
            Frame::Data(mut data) => {
                let last = reader.source.is_finished();
                let is_large = data.len() > LARGE_PIECE;
                while !data.is_empty() {
                    write(write_timeout, |cx| sink.poll_send(cx, &mut data, last)).await?;
                }
                // Even when it is empty, it keeps its buffer alive.
                drop(data);
                if !last {
                    if is_large {
                        flush(sink).await?;
                    }
                    continue;
                }
                None
            }
            Frame::End { trailers } if reader.keeps_trailers => trailers,
            Frame::End { .. } => None,
        };
        sink.end(trailers).map_err(PumpError::Write)?;
        return flush(sink).await;
    }
}

pub(super) async fn write<T>(
    timeout: Duration,
    poll: impl FnMut(&mut Context) -> Poll<io::Result<T>> + Unpin,
) -> Result<T, PumpError> {
    within(timeout, poll_fn(poll)).await.ok_or(PumpError::WriteTimeout)?.map_err(PumpError::Write)
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use tokio::io::duplex;
    use tokio::time::sleep;

    use super::*;
    use crate::io::Wire;
    use crate::protocol::http1::{Connection, Side};

    #[tokio::test(start_paused = true)]
    async fn a_silent_direction_times_out_only_once_the_other_is_silent_too() {
        let (_peer, socket) = duplex(64);
        let connection = Connection::new(Wire::new(socket), Side::Pod);
        connection.upgrade();
        let began = Instant::now();
        let activity = &Activity::since(began);
        let mut reader = Reader {
            source: Source::Http1(Rc::new(connection)),
            timeout: Duration::from_secs(60),
            activity,
            max_bytes: None,
            keeps_trailers: false,
            bytes_read: &Cell::new(0),
        };
        let other_direction = async {
            for _ in 0..3 {
                sleep(Duration::from_secs(50)).await;
                activity.note();
            }
        };
        let (read, ()) = tokio::join!(reader.next(), other_direction);
        assert!(matches!(read, Err(PumpError::ReadTimeout)));
        assert_eq!(began.elapsed().as_secs(), 3 * 50 + 60);
    }
}
