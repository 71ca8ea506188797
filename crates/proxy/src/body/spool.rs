use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Frame, PumpError, Reader, Source};

/// The most of one body that is in memory, and so the size of each disk write and read.
const IN_MEMORY: usize = 256 << 10;

/// A whole request body that can be sent any number of times.
pub(crate) enum Spool {
    Memory(Bytes),
    /// The file has no name, so it goes when the process does.
    Disk {
        file: Arc<File>,
        size: u64,
    },
}

/// One pass over a spooled file.
pub(crate) struct Replay {
    file: Arc<File>,
    offset: u64,
    size: u64,
    reading: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Spool {
    pub(crate) async fn fill(mut reader: Reader<'_>) -> Result<Self, PumpError> {
        let mut held = Vec::new();
        let mut file = None;
        while let Frame::Data(data) = reader.next().await? {
            held.extend_from_slice(&data);
            if held.len() >= IN_MEMORY {
                file = Some(append(file, std::mem::take(&mut held)).await?);
            }
        }
        if file.is_none() {
            return Ok(Self::Memory(held.into()));
        }
        let file = Arc::new(append(file, held).await?);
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
            Self::Disk { file, size } => Source::File(Box::new(Replay {
                file: file.clone(),
                offset: 0,
                size: *size,
                reading: None,
            })),
        }
    }
}

async fn append(file: Option<File>, data: Vec<u8>) -> Result<File, PumpError> {
    let written = spawn_blocking(move || {
        let mut file = file.map_or_else(tempfile::tempfile, Ok)?;
        file.write_all(&data).map(|()| file)
    });
    written.await.map_err(io::Error::other).flatten().map_err(PumpError::Write)
}

impl Replay {
    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        if self.offset == self.size {
            return Poll::Ready(Ok(Frame::END));
        }
        let reading = self.reading.get_or_insert_with(|| {
            let (file, offset) = (self.file.clone(), self.offset);
            let mut data = vec![0; (self.size - offset).min(IN_MEMORY as u64) as usize];
            spawn_blocking(move || file.read_exact_at(&mut data, offset).map(|()| data))
        });
        let read = ready!(Pin::new(reading).poll(cx));
        self.reading = None;
        let data = read??;
        self.offset += data.len() as u64;
        Poll::Ready(Ok(Frame::Data(data.into())))
    }
}
