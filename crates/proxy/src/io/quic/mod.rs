//! One worker's endpoint for QUIC, and what a connection may hold.

mod steering;

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Endpoint, EndpointConfig, Runtime, ServerConfig, TokioRuntime, TransportConfig};
use socket2::SockRef;

pub(crate) use self::steering::{SteeredSocket, Steering};
use super::tls::QuicTls;

const VERSION_1: u32 = 1;
/// All clients of a worker share it. The kernel lowers it to `net.core.rmem_max`.
const SOCKET_BUFFER: usize = 4 << 20;
/// Of first packets that wait for the worker to look at them, and of what follows those meanwhile.
const MAX_INCOMING: usize = 1024;
const MAX_INCOMING_BYTES: u64 = 4 << 20;
const MAX_BYTES_OF_ONE_INCOMING: u64 = 64 << 10;

/// What a client may send that has not been passed on.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 4 << 20;
/// What is kept for a client until it has acknowledged it.
const SEND_WINDOW: u64 = 2 << 20;
/// HTTP/3 needs three, and clients open some more to see that they are ignored.
const MAX_ONE_WAY_STREAMS: u32 = 16;
/// A client that is gone is given up after this. The settings say when one that is idle is.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// Keeps a long poll alive, in the client and in every NAT on the way.
const PING_INTERVAL: Duration = Duration::from_secs(15);

pub(crate) fn open(
    socket: UdpSocket,
    tls: Arc<QuicTls>,
    steering: &Arc<Steering>,
    max_streams: u32,
) -> io::Result<(Endpoint, Arc<SteeredSocket>)> {
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER)?;
    SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER)?;
    let socket =
        Arc::new(SteeredSocket::new(TokioRuntime.wrap_udp_socket(socket)?, steering.clone())?);
    let ids = socket.connection_ids();
    let mut endpoint = EndpointConfig::default();
    endpoint.cid_generator(move || Box::new(ids.clone())).supported_versions(vec![VERSION_1]);

    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(max_streams.into())
        .max_concurrent_uni_streams(MAX_ONE_WAY_STREAMS.into())
        .stream_receive_window(STREAM_WINDOW.into())
        .receive_window(CONNECTION_WINDOW.into())
        .send_window(SEND_WINDOW)
        .max_idle_timeout(MAX_SILENCE.try_into().ok())
        .keep_alive_interval(Some(PING_INTERVAL))
        .datagram_receive_buffer_size(None);
    let mut server = ServerConfig::with_crypto(tls);
    server
        .transport_config(Arc::new(transport))
        .max_incoming(MAX_INCOMING)
        .incoming_buffer_size(MAX_BYTES_OF_ONE_INCOMING)
        .incoming_buffer_size_total(MAX_INCOMING_BYTES);
    let runtime = Arc::new(TokioRuntime);
    let endpoint =
        Endpoint::new_with_abstract_socket(endpoint, Some(server), socket.clone(), runtime)?;
    Ok((endpoint, socket))
}
