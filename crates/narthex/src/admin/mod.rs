//! The ports that carry no traffic. Each has a thread of its own, so neither traffic nor compiling
//! delays a probe.

pub(crate) mod health;
mod metrics;
pub(crate) mod server;
pub(crate) mod status;

pub(crate) use self::metrics::Metrics;
