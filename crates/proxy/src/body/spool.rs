use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{PumpError, Reader, Source, TempFile};
use crate::protocol::Frame;

const READ_SIZE: u64 = 256 << 10;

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

impl Spool {
    /// About `in_memory` bytes are held at most.
    pub(crate) async fn fill(mut reader: Reader<'_>, in_memory: usize) -> Result<Self, PumpError> {
        let mut held = Vec::new();
        let mut file = None;
        while let Frame::Data(data) = reader.next().await? {
            held.extend_from_slice(&data);
            if held.len() > in_memory {
                file = Some(
                    TempFile::append(file, std::mem::take(&mut held).into())
                        .await
                        .map_err(PumpError::Write)?,
                );
            }
        }
        if file.is_none() {
            return Ok(Self::Memory(held.into()));
        }
        let file = TempFile::append(file, held.into()).await.map_err(PumpError::Write)?;
        Ok(Self::Disk { file, size: reader.bytes_read.get() })
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Memory(data) => data.len() as u64,
            Self::Disk { size, .. } => *size,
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
