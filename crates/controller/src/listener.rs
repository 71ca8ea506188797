//! Listening sockets for the small servers: webhooks, health and metrics.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::{Stream, stream};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// `:8443` is every address.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let Some(Ok(port)) = address.strip_prefix(':').map(str::parse::<u16>) else {
        return TcpListener::bind(address).await;
    };
    let all: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind(&all[..]).await
}

/// Never ends. An error, such as a lack of descriptors, passes, and is waited out.
pub fn connections(listener: TcpListener) -> impl Stream<Item = TcpStream> {
    stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok((socket, _)) => return Some((socket, listener)),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    })
}
