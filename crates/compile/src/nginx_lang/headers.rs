//! nginx's rules for headers, which annotations and directives share.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Condition, ResponseStep};

/// The list with `more` at its end. It stays shared if there is nothing to add.
pub(crate) fn extended<T: Clone>(shared: &Arc<[T]>, more: Vec<T>) -> Arc<[T]> {
    if more.is_empty() { shared.clone() } else { shared.iter().cloned().chain(more).collect() }
}

/// Runs `steps` only for the statuses on which nginx's `add_header` and `expires` act.
pub(crate) fn on_success(steps: Vec<ResponseStep>) -> ResponseStep {
    let statuses = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308]
        .into_iter()
        .flat_map(StatusCode::from_u16);
    ResponseStep::When(Condition::StatusIn(statuses.collect()), steps)
}

/// Only the proxy may say where a message ends.
pub(crate) fn is_framing(name: &str) -> bool {
    name.eq_ignore_ascii_case("content-length") || name.eq_ignore_ascii_case("transfer-encoding")
}
