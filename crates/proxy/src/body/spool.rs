use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use super::{PumpError, Reader, Reservation, Source, TempFile};
use crate::protocol::Frame;

const READ_SIZE: u64 = 64 << 10;
/// More than a route's buffer stays in memory, up to this much and for this long. So a body that
/// comes quickly needs no file, and a client that pauses holds little.
const GRACE_BYTES: usize = 256 << 10;
const GRACE_TIME: Duration = Duration::from_millis(100);

/// A whole request body that can be sent any number of times.
#[derive(Clone)]
pub(crate) enum Spool {
    Memory(Bytes),
    Disk { file: Arc<TempFile>, size: u64 },
}

/// One pass over a part of a file.
pub(crate) struct Replay {
    file: Arc<TempFile>,
    left: Range<u64>,
    reading: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

/// A body while it arrives.
#[derive(Default)]
struct Arrival {
    /// What follows the file's content.
    held: Vec<u8>,
    file: Option<Arc<TempFile>>,
    /// It is set while more is held than the route's buffer, and says until when.
    grace: Option<(Instant, Reservation)>,
    /// No file could be made, which matters only once the body has to go there.
    lacks_disk: bool,
}

impl Arrival {
    async fn write_out(&mut self) -> io::Result<()> {
        let held = Bytes::from(std::mem::take(&mut self.held));
        let is_first = self.file.is_none();
        match TempFile::append(self.file.take(), held.clone()).await {
            Ok(file) => self.file = Some(file),
            Err(_) if is_first && held.len() <= GRACE_BYTES => {
                self.held = held.into();
                self.lacks_disk = true;
            }
            Err(error) => return Err(error),
        }
        self.grace = None;
        Ok(())
    }

    async fn add(&mut self, data: Bytes, in_memory: usize) -> io::Result<()> {
        self.held.extend_from_slice(&data);
        drop(data);
        if self.held.len() <= in_memory {
            return Ok(());
        }
        if self.held.len() <= GRACE_BYTES {
            let begin = || Some((Instant::now() + GRACE_TIME, Reservation::new(GRACE_BYTES)?));
            if !self.lacks_disk {
                self.grace = self.grace.take().or_else(begin);
            }
            if self.lacks_disk || self.grace.is_some() {
                return Ok(());
            }
        }
        self.write_out().await
    }
}

impl Spool {
    /// A body of up to `in_memory` bytes never goes to disk.
    pub(crate) async fn fill(mut reader: Reader<'_>, in_memory: usize) -> Result<Self, PumpError> {
        let mut body = Arrival::default();
        loop {
            let frame = match &body.grace {
                Some((end, _)) => Box::pin(timeout_at(*end, reader.next())).await.ok(),
                None => Some(reader.next().await),
            };
            let written = match frame.transpose()? {
                Some(Frame::Data(data)) => body.add(data, in_memory).await,
                Some(Frame::End { .. }) => break,
                None => body.write_out().await,
            };
            written.map_err(PumpError::Write)?;
        }
        if body.file.is_none() {
            return Ok(Self::Memory(body.held.into()));
        }
        let file = TempFile::append(body.file, body.held.into()).await.map_err(PumpError::Write)?;
        Ok(Self::Disk { file, size: reader.bytes_read.get() })
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Memory(data) => data.len() as u64,
            Self::Disk { size, .. } => *size,
        }
    }

    /// It blocks if the body is on disk.
    pub(crate) fn read_start(&self, size: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::Memory(data) => Ok(data[..size.min(data.len())].to_vec()),
            Self::Disk { file, .. } => file.read(0, size),
        }
    }

    pub(crate) fn replay(&self) -> Source {
        match self {
            Self::Memory(data) => Source::Whole(data.clone()),
            Self::Disk { file, size } => {
                Source::File(Box::new(Replay::new(file.clone(), 0..*size)))
            }
        }
    }
}

impl Replay {
    pub(super) fn new(file: Arc<TempFile>, part: Range<u64>) -> Self {
        Self { file, left: part, reading: None }
    }

    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        if self.left.is_empty() {
            return Poll::Ready(Ok(Frame::END));
        }
        let reading = self.reading.get_or_insert_with(|| {
            let file = self.file.clone();
            let Range { start, end } = self.left.clone();
            spawn_blocking(move || file.read(start, (end - start).min(READ_SIZE) as usize))
        });
        let read = ready!(Pin::new(reading).poll(cx));
        self.reading = None;
        let data = read??;
        self.left.start += data.len() as u64;
        Poll::Ready(Ok(Frame::Data(data.into())))
    }
}
