//! HTTP/2 towards pods, by the `h2` crate.

mod convert;
mod gather;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::Poll;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::task::spawn_local;

pub(crate) use self::convert::{from_map, from_response, to_map, to_request};
use self::gather::Gathered;
use crate::io::Wire;

/// On one connection. A pod may allow fewer.
pub(crate) const MAX_POD_STREAMS: usize = 100;
/// How much of a response may arrive before its client has taken any.
const WINDOW: u32 = 256 << 10;
/// `h2` counts 256 bytes for each small frame that is unread, and ends a connection that is over its
/// budget. This one holds every window full of gRPC's smallest messages.
const SMALL_FRAME_BUDGET: usize = MAX_POD_STREAMS * WINDOW as usize / 5 * 256;
const MAX_HEAD: u32 = 64 << 10;

/// Starts a connection, which ends when the sender and its last stream are dropped. It waits for
/// the pod's settings, so that no stream is sent beyond the pod's limit.
pub(crate) async fn handshake(wire: Wire) -> io::Result<SendRequest<Bytes>> {
    let wire = Gathered::new(wire);
    let handshake = h2::client::Builder::new()
        .enable_push(false)
        .data_frame_budget(SMALL_FRAME_BUDGET)
        .max_header_list_size(MAX_HEAD)
        .initial_window_size(WINDOW)
        // Every stream has its window to itself, so a slow client stalls no other.
        .initial_connection_window_size(WINDOW * MAX_POD_STREAMS as u32)
        .initial_max_send_streams(0)
        .handshake(wire.clone());
    let (sender, mut connection) = wire.drive(handshake).await?.map_err(to_io_error)?;
    let settled = poll_fn(|cx| match Pin::new(&mut connection).poll(cx) {
        Poll::Ready(Ok(())) => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(to_io_error(error))),
        Poll::Pending if connection.max_concurrent_send_streams() > 0 => Poll::Ready(Ok(())),
        Poll::Pending => Poll::Pending,
    });
    wire.drive(settled).await??;
    spawn_local(async move { wire.drive(connection).await });
    Ok(sender)
}

/// Whether the pod has said that it has done nothing with the request (RFC 9113, section 8.7). `h2`
/// gives the error of a GOAWAY only to the streams that lie past it.
pub(crate) fn is_unprocessed(error: &h2::Error) -> bool {
    error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}

fn to_io_error(error: h2::Error) -> io::Error {
    if error.is_io() {
        return error.into_io().unwrap_or_else(|| io::ErrorKind::Other.into());
    }
    io::Error::new(io::ErrorKind::InvalidData, error)
}
