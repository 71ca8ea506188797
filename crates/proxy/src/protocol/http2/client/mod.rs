//! HTTP/2 towards pods, by the `h2` crate.

mod convert;
mod gather;

use std::io;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::task::spawn_local;

pub(crate) use self::convert::{from_map, from_response, to_map, to_request};
use self::gather::Gathered;
use crate::io::Wire;

/// How much of a response may arrive before its client has taken any.
const WINDOW: u32 = 256 << 10;
/// `h2` counts 256 bytes for each small frame that is unread, and ends a connection that is over its
/// budget. This one holds a whole window of gRPC's smallest messages.
const SMALL_FRAME_BUDGET: usize = WINDOW as usize / 5 * 256;
const MAX_HEAD: u32 = 64 << 10;

/// Starts a connection, which ends when the sender and its last stream are dropped.
pub(crate) async fn handshake(wire: Wire) -> io::Result<SendRequest<Bytes>> {
    let wire = Gathered::new(wire);
    let handshake = h2::client::Builder::new()
        .enable_push(false)
        .data_frame_budget(SMALL_FRAME_BUDGET)
        .max_header_list_size(MAX_HEAD)
        .initial_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .handshake(wire.clone());
    let (sender, connection) = wire.drive(handshake).await?.map_err(io::Error::other)?;
    spawn_local(async move { wire.drive(connection).await });
    Ok(sender)
}
