//! Logs, metrics and traces. Each worker gathers its own, and none can hold up traffic.

pub(crate) mod access_log;
pub(crate) mod incidents;
pub(crate) mod meters;
pub(crate) mod spans;
pub(crate) mod usage;
