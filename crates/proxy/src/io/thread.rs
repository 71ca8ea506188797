use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, LocalOptions};

/// Starts a thread with a runtime of its own, which lives for as long as the task.
pub(crate) fn spawn_thread<F: Future<Output = ()>>(
    name: &str,
    task: impl FnOnce() -> F + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let (failure, failures) = mpsc::channel();
    let thread =
        thread::Builder::new().name(name.into()).spawn(
            move || match Builder::new_current_thread()
                .enable_all()
                .build_local(LocalOptions::default())
            {
                Ok(runtime) => {
                    drop(failure);
                    runtime.block_on(task());
                }
                Err(error) => drop(failure.send(error)),
            },
        )?;
    failures.recv().map_or(Ok(thread), Err)
}
