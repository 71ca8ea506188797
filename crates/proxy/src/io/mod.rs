//! Sockets, TLS, QUIC, timers and threads. Nothing here knows HTTP.

mod descriptors;
pub(crate) mod quic;
mod thread;
mod time;
pub(crate) mod tls;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::descriptors::{Descriptors, is_shortage};
pub(crate) use self::thread::spawn_thread;
pub(crate) use self::time::{Alarm, with_http_date, within};
pub(crate) use self::wire::Wire;

/// Counts and caches stay usable after a panic elsewhere.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a test on a thread's own runtime, where time passes only while every task waits.
#[cfg(test)]
pub(crate) fn on_paused_clock<T>(test: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true);
    builder.build_local(tokio::runtime::LocalOptions::default()).unwrap().block_on(test)
}
