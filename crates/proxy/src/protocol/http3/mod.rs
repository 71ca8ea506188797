//! The server's side of HTTP/3 (RFC 9114), on quinn's QUIC.
//!
//! It is framed here and not by the `h3` crate, which holds a frame of any size in memory, and like
//! `h2` refuses targets and fields that nginx serves. A request is held to the same rules as over
//! HTTP/2, by the same code.

mod connection;
mod control;
mod frame;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod qpack;
mod reader;
mod stream;
mod upload;

pub(crate) use self::connection::Connection;
pub(crate) use self::control::Control;
pub(crate) use self::stream::Stream;
