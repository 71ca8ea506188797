//! The state behind access checks. All workers share it, and only routes with a guard touch it.

mod answers;
mod documents;
mod limiter;
mod nonces;
mod password;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use answers::AuthAnswers;
pub(crate) use documents::Documents;
pub(crate) use limiter::{InFlight, Limiter};
pub(crate) use nonces::Nonces;
pub(crate) use password::check_password;

/// Counts stay usable after a panic elsewhere.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
