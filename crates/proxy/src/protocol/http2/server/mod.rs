//! The server's side of an HTTP/2 connection.

mod connection;
mod driver;
mod frame;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod hpack;
mod input;
mod output;
mod response;
mod stream;
#[cfg(test)]
mod tests;
mod upload;

pub(crate) use self::driver::{Service, serve};
pub(crate) use self::input::NewStream;
pub(crate) use self::stream::Stream;
