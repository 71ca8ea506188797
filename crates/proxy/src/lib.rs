//! The data plane. A [`Proxy`] serves one [`narthex_model::Snapshot`] after another.
//!
//! Each worker is a thread with its own sockets, pools and copy of the snapshot. A connection stays
//! on the worker that accepted it, and a request is driven to its pod in the request's own task.

mod body;
mod client;
mod fastcgi;
mod geo;
mod guards;
mod handler;
mod health;
mod http1;
mod http2;
mod observe;
mod prober;
mod proxy_protocol;
mod runtime;
mod session;
mod stream;
mod time;
mod tls;
mod upstream;
mod wire;
mod world;

#[cfg(any(test, fuzzing))]
pub use http1::fuzz::wire as fuzz_wire;
#[cfg(any(test, fuzzing))]
pub use http2::fuzz::http2 as fuzz_http2;
pub use observe::meters::{Histogram, Labels, MeterSettings, Meters, Series};
pub use observe::usage::Usage;
pub use prober::Prober;
pub use proxy_protocol::skip_proxy_header;
pub use runtime::{Error, Proxy};
