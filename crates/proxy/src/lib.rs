//! The data plane. A [`Proxy`] serves one [`narthex_model::Snapshot`] after another.
//!
//! Each worker is a thread with its own sockets, pools and copy of the snapshot. A connection stays
//! on the worker that accepted it, and a request is driven to its pod in the request's own task.

mod body;
mod cache;
mod diagnose;
mod downstream;
mod error;
mod guards;
mod io;
mod protocol;
mod replicas;
mod request;
mod runtime;
mod snapshot;
mod telemetry;
mod upstream;

pub use diagnose::Prober;
pub use error::Error;
#[cfg(any(test, fuzzing))]
pub use protocol::fuzz::wire as fuzz_wire;
#[cfg(any(test, fuzzing))]
pub use protocol::http2::fuzz::http2 as fuzz_http2;
#[cfg(any(test, fuzzing))]
pub use protocol::http3::fuzz::http3 as fuzz_http3;
pub use protocol::proxy_protocol::skip_proxy_header;
pub use runtime::Proxy;
pub use telemetry::failures::{FailureCount, FailureStory};
pub use telemetry::firewall::RuleCount;
pub use telemetry::meters::{Histogram, Labels, MeterSettings, Meters, Series};
pub use telemetry::timeline::Minute;
pub use telemetry::usage::Usage;
