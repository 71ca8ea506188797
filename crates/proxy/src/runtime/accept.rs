//! Takes the connections and datagrams of one listening socket.

use std::io;
use std::net::{self, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use narthex_model::Bind;
use socket2::Socket;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::Port;
use crate::downstream::{self, Downstream};
use crate::io::{Descriptors, is_shortage};

/// Out of file descriptors, accepting again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Dropping the sender stops the socket.
pub(super) fn start(
    downstream: Rc<Downstream>,
    descriptors: Arc<Descriptors>,
    (bind, is_quic): Port,
    socket: Socket,
) -> oneshot::Sender<()> {
    let (stop, stopped) = oneshot::channel();
    spawn_local(async move {
        let outcome = if is_quic {
            Box::pin(downstream::serve_quic(&downstream, bind, socket.into(), stopped)).await
        } else if bind.is_udp {
            tokio::select! {
                outcome = downstream::relay_udp(&downstream, bind, socket.into()) => outcome,
                _ = stopped => Ok(()),
            }
        } else {
            accept_tcp(&downstream, &descriptors, bind, socket.into(), stopped).await
        };
        if let Err(error) = outcome {
            tracing::error!("cannot accept on {bind}: {error}");
        }
    });
    stop
}

async fn accept_tcp(
    downstream: &Rc<Downstream>,
    descriptors: &Descriptors,
    bind: Bind,
    socket: net::TcpListener,
    mut stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let serve = |stream: TcpStream, peer: SocketAddr| {
        // A client that has seen a change on one worker must not find it undone on another.
        downstream.handler.snapshot.catch_up();
        let slot = descriptors.count_client();
        spawn_local(downstream::serve(downstream.clone(), bind, stream, peer).map(|()| drop(slot)));
    };
    let socket = TcpListener::from_std(socket)?;
    let accept = async || {
        if !descriptors.has_room_for_client() {
            return Err(io::Error::other(
                "the remaining file descriptors are kept for open connections",
            ));
        }
        socket.accept().await
    };
    loop {
        let accepted = tokio::select! {
            biased;
            _ = &mut stopped => break,
            accepted = accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) => serve(stream, peer),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if is_shortage(&error) {
                    descriptors.note_shortage();
                }
                let failures = &downstream.handler.telemetry.failures;
                failures.warn(format_args!("cannot accept on {bind}: {error}"));
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    // Closing the socket would reset the connections that wait in its queue.
    let socket = socket.into_std()?;
    while let Ok((stream, peer)) = socket.accept() {
        stream.set_nonblocking(true)?;
        serve(TcpStream::from_std(stream)?, peer);
    }
    Ok(())
}
