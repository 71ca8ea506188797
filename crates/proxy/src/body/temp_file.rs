//! Temporary files, within one limit for the whole process.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

static LIMIT: AtomicU64 = AtomicU64::new(u64::MAX);
static USED: AtomicU64 = AtomicU64::new(0);
/// Each write takes a thread, which then stays for a while. A burst of uploads would start hundreds.
static WRITERS: Semaphore = Semaphore::const_new(8);

/// It has no name, so it goes when it is dropped or the process ends.
pub(crate) struct TempFile {
    file: File,
    size: AtomicU64,
}

impl TempFile {
    pub(crate) fn set_limit(bytes: u64) {
        LIMIT.store(bytes, Relaxed);
    }

    /// Makes a file if there is none yet.
    pub(super) async fn append(scratch: Option<Arc<Self>>, data: Bytes) -> io::Result<Arc<Self>> {
        let turn = WRITERS.acquire().await;
        let written = spawn_blocking(move || {
            let _turn = turn;
            let new = || tempfile::tempfile().map(|file| Arc::new(Self { file, size: 0.into() }));
            let scratch = scratch.map_or_else(new, Ok)?;
            let size = data.len() as u64;
            let grow = |used: u64| Some(used + size).filter(|used| *used <= LIMIT.load(Relaxed));
            USED.fetch_update(Relaxed, Relaxed, grow).map_err(|_| {
                io::Error::new(io::ErrorKind::StorageFull, "--buffer-space is used up")
            })?;
            scratch.size.fetch_add(size, Relaxed);
            (&scratch.file).write_all(&data).map(|()| scratch)
        });
        written.await?
    }

    pub(super) fn read(&self, start: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut data = vec![0; size];
        self.file.read_exact_at(&mut data, start).map(|()| data)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        USED.fetch_sub(*self.size.get_mut(), Relaxed);
    }
}
