//! The data plane. A [`Proxy`] serves one [`narthex_model::Snapshot`] after another.
//!
//! Each worker is a thread with its own sockets, pools and copy of the snapshot. A connection stays
//! on the worker that accepted it, and a request is driven to its pod in the request's own task.

mod access_log;
mod body;
mod client;
mod handler;
mod http1;
mod http2;
mod runtime;
mod session;
mod time;
mod tls;
mod upstream;
mod wire;

pub use runtime::{Error, Proxy};
