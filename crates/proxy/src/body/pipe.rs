//! A queue between a response's source and its client, for responses that are edited, compressed,
//! read ahead or slowed down. All others go straight through.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use narthex_model::{Headers, Replacements, Throttle};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep_until};

use super::TempFile;
use super::compress::{Compression, Compressor};
use super::replace::Replacer;
use super::spool::Replay;
use super::{PumpError, Reader, Reservation, Source};
use crate::io::within;
use crate::protocol::Frame;

const IN_MEMORY: usize = 32 << 10;
/// A compressor is fed so much at a time, so that it holds little of its output.
const COMPRESSED_AT_ONCE: usize = 32 << 10;
/// A client that takes something within this long is not worth a file.
const DISK_DELAY: Duration = Duration::from_millis(5);
/// A small piece counts as this much, which bounds the length of the queue.
const MIN_IN_MEMORY: usize = 256;
const MIN_ON_DISK: u64 = 16 << 10;
const PIECES_PER_SECOND: u64 = 10;

#[derive(Default)]
pub(crate) struct BodyFilters {
    pub(crate) replacements: Option<Replacements>,
    pub(crate) compression: Option<Compression>,
    /// How much may wait on disk.
    pub(crate) disk: u64,
    pub(crate) throttle: Option<Throttle>,
}

enum Segment {
    Memory(Bytes, OwnedSemaphorePermit),
    Disk(Replay),
    End(Option<Headers>),
}

pub(crate) struct PipeWriter {
    segments: UnboundedSender<Segment>,
    replacer: Option<Replacer>,
    compressor: Option<(Compressor, Reservation)>,
    memory: Arc<Semaphore>,
    file: Option<Arc<TempFile>>,
    file_size: u64,
    disk_left: u64,
}

pub(crate) struct PipeReader {
    segments: UnboundedReceiver<Segment>,
    replay: Option<Replay>,
    /// What the pace has held back.
    rest: Bytes,
    pace: Option<Pace>,
}

struct Pace {
    throttle: Throttle,
    began: Instant,
    sent: u64,
    pause: Pin<Box<Sleep>>,
}

pub(crate) fn pipe(
    BodyFilters { replacements, compression, disk, throttle }: BodyFilters,
) -> (PipeWriter, Source) {
    let (sender, segments) = unbounded_channel();
    let compressor = compression.map(|it| (Compressor::new(it.codec), it.reservation));
    let memory = Arc::new(Semaphore::new(IN_MEMORY));
    let inlet = PipeWriter {
        segments: sender,
        replacer: replacements.map(Replacer::new),
        compressor,
        memory,
        file: None,
        file_size: 0,
        disk_left: disk,
    };
    let began = Instant::now();
    let pace = throttle.map(|throttle| Pace {
        throttle,
        began,
        sent: 0,
        pause: Box::pin(sleep_until(began)),
    });
    (
        inlet,
        Source::Piped(Box::new(PipeReader { segments, replay: None, rest: Bytes::new(), pace })),
    )
}

impl PipeWriter {
    /// If this fails or is dropped, the outlet fails once it has given out what came before.
    pub(crate) async fn fill(mut self, mut reader: Reader<'_>) -> Result<(), PumpError> {
        let trailers = loop {
            let frame = match reader.at_hand().await {
                Some(frame) => frame?,
                None => {
                    self.push(Bytes::new(), true).await.map_err(PumpError::Write)?;
                    reader.next().await?
                }
            };
            match frame {
                Frame::Data(data) => self.edit(data, false).await.map_err(PumpError::Write)?,
                Frame::End { trailers } => break trailers,
            }
        };
        self.edit(Bytes::new(), true).await.map_err(PumpError::Write)?;
        if let Some((compressor, _)) = self.compressor.take() {
            self.push(compressor.finish().map_err(PumpError::Write)?.into(), false)
                .await
                .map_err(PumpError::Write)?;
        }
        self.send(Segment::End(trailers)).map_err(PumpError::Write)
    }

    async fn edit(&mut self, data: Bytes, is_last: bool) -> io::Result<()> {
        let Some(replacer) = &mut self.replacer else { return self.push(data, false).await };
        replacer.feed(&data);
        while let Some(piece) = self.replacer.as_mut().and_then(|replacer| replacer.take(is_last)) {
            self.push(piece, false).await?;
        }
        Ok(())
    }

    async fn push(&mut self, mut data: Bytes, flush: bool) -> io::Result<()> {
        while let Some((compressor, _)) = &mut self.compressor {
            let piece = data.split_to(data.len().min(COMPRESSED_AT_ONCE));
            let mut compressed = compressor.push(&piece, flush && data.is_empty())?;
            compressed.shrink_to_fit();
            self.queue(compressed.into()).await?;
            if data.is_empty() {
                break;
            }
        }
        self.queue(data).await
    }

    async fn queue(&mut self, data: Bytes) -> io::Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let share = data.len().clamp(MIN_IN_MEMORY, IN_MEMORY) as u32;
        let size = data.len() as u64;
        if self.disk_left >= size.max(MIN_ON_DISK) {
            let room = if self.file.is_some() {
                self.memory.clone().try_acquire_many_owned(share).ok()
            } else {
                let room = pin!(self.memory.clone().acquire_many_owned(share));
                within(DISK_DELAY, room).await.and_then(Result::ok)
            };
            if let Some(room) = room {
                return self.send(Segment::Memory(data, room));
            }
            self.disk_left -= size.max(MIN_ON_DISK);
            match TempFile::append(self.file.clone(), data.clone()).await {
                Ok(file) => {
                    self.file_size += size;
                    self.file = Some(file.clone());
                    return self.send(Segment::Disk(Replay::new(
                        file,
                        self.file_size - size..self.file_size,
                    )));
                }
                // The pod can still wait for the client.
                Err(_) => self.disk_left = 0,
            }
        }
        let room = self.memory.clone().acquire_many_owned(share).await.map_err(io::Error::other)?;
        self.send(Segment::Memory(data, room))
    }

    fn send(&self, segment: Segment) -> io::Result<()> {
        self.segments.send(segment).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl PipeReader {
    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        while self.rest.is_empty() {
            if let Some(replay) = &mut self.replay {
                match ready!(replay.poll_frame(cx))? {
                    Frame::Data(data) => self.rest = data,
                    Frame::End { .. } => self.replay = None,
                }
                continue;
            }
            match ready!(self.segments.poll_recv(cx)).ok_or(io::ErrorKind::UnexpectedEof)? {
                Segment::Memory(data, _room) => self.rest = data,
                Segment::Disk(replay) => self.replay = Some(replay),
                Segment::End(trailers) => return Poll::Ready(Ok(Frame::End { trailers })),
            }
        }
        let size = match &mut self.pace {
            Some(pace) => ready!(pace.poll_take(cx, self.rest.len())),
            None => self.rest.len(),
        };
        Poll::Ready(Ok(Frame::Data(self.rest.split_to(size))))
    }
}

impl Pace {
    /// How much of `wanted` may go out now.
    fn poll_take(&mut self, cx: &mut Context, wanted: usize) -> Poll<usize> {
        ready!(self.pause.as_mut().poll(cx));
        let Throttle { bytes_per_second, after } = self.throttle;
        let size = after
            .saturating_sub(self.sent)
            .max(bytes_per_second.div_ceil(PIECES_PER_SECOND))
            .min(wanted as u64);
        self.sent += size;
        let seconds = self.sent.saturating_sub(after) as f64 / bytes_per_second.max(1) as f64;
        self.pause.as_mut().reset(self.began + Duration::from_secs_f64(seconds));
        Poll::Ready(size as usize)
    }
}
