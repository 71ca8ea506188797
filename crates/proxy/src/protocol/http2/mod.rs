//! HTTP/2 on both sides of the proxy.
//!
//! Towards pods it is the `h2` crate's. Towards clients it is driven here, because `h2` resets a
//! stream or ends a whole connection for targets and header fields that nginx serves.

mod client;
mod server;

pub(crate) use client::{
    MAX_POD_STREAMS, from_map, from_response, handshake, is_unprocessed, to_map, to_request,
};
#[cfg(any(test, fuzzing))]
pub(crate) use server::fuzz;
pub(crate) use server::{NewStream, Service, Stream, serve};
