//! HTTP/2 on both sides of the proxy, by the `h2` crate.

mod convert;
mod gather;
mod server;

pub(crate) use convert::{from_map, from_response, to_map, to_request, to_response};
pub(crate) use gather::Gathered;
pub(crate) use server::serve;

/// How much of a stream's body may arrive before the other side has taken any.
pub(crate) const STREAM_WINDOW: u32 = 256 << 10;
/// h2 counts 256 bytes for each small frame that is unread, and ends a connection that is over its
/// budget. This one holds a whole window of gRPC's smallest messages.
pub(crate) const SMALL_FRAME_BUDGET: usize = STREAM_WINDOW as usize / 5 * 256;
