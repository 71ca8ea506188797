//! A port for QUIC: whom it lets begin a handshake, and how it closes.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{Bind, Connection, FailureReason};
use quinn::{ConnectionError, Incoming};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::session::Session;
use super::{Downstream, http3};
use crate::io::quic;
use crate::io::tls::{QuicTls, name_of, quic_fault, session_of};

/// A first packet can come from any address. Beyond so many handshakes of such clients at once, each
/// first has to show that it gets packets there, which costs the worker nothing to remember.
const MAX_UNVALIDATED: usize = 64;
const MAX_HANDSHAKE_TIME: Duration = Duration::from_secs(10);

struct Port {
    downstream: Rc<Downstream>,
    /// Of the listener, which is that of TCP.
    bind: Bind,
    local: SocketAddr,
    /// Each connection watches it.
    is_closing: watch::Sender<bool>,
    /// Each handshake with an address that is not validated holds a copy.
    unvalidated: Rc<()>,
}

/// Once `stop` has come, it returns with the last connection.
pub(crate) async fn serve_quic(
    downstream: &Rc<Downstream>,
    bind: Bind,
    socket: UdpSocket,
    stop: impl Future,
) -> io::Result<()> {
    let handler = &downstream.handler;
    let bind = bind.over_tcp();
    let tls = QuicTls::new(downstream.tls.clone(), handler.snapshot.subscribe(), bind)?;
    let max_streams = handler.snapshot.get().settings_at(&bind).client.max_streams;
    let (endpoint, socket) = quic::open(socket, Arc::new(tls), &downstream.steering, max_streams)?;
    let port = Port {
        downstream: downstream.clone(),
        bind,
        local: endpoint.local_addr()?,
        is_closing: watch::Sender::new(false),
        unvalidated: Rc::default(),
    };
    handler.with_http3.borrow_mut().insert(bind);
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            biased;
            _ = &mut stop => break,
            incoming = endpoint.accept() => port.admit(incoming.ok_or(io::ErrorKind::BrokenPipe)?),
        }
    }
    handler.with_http3.borrow_mut().remove(&bind);
    socket.retire();
    port.is_closing.send_replace(true);
    let mut idle = pin!(endpoint.wait_idle());
    loop {
        tokio::select! {
            () = &mut idle => return Ok(()),
            // Told at once, a client turns to TCP or to another replica.
            Some(incoming) = endpoint.accept() => incoming.refuse(),
        }
    }
}

impl Port {
    fn admit(&self, incoming: Incoming) {
        let downstream = &self.downstream;
        downstream.handler.snapshot.catch_up();
        let peer = incoming.remote_address();
        let local =
            SocketAddr::new(incoming.local_ip().unwrap_or(self.local.ip()), self.local.port());
        if downstream
            .handler
            .snapshot
            .get()
            .listener_for(&self.bind, peer.ip(), local.ip())
            .is_none()
        {
            return incoming.ignore();
        }
        let is_validated = incoming.remote_address_validated();
        if !is_validated && Rc::strong_count(&self.unvalidated) > MAX_UNVALIDATED {
            // One that cannot be asked again is refused as it is dropped.
            return drop(incoming.retry());
        }
        if !downstream.has_room_for(peer) {
            return incoming.refuse();
        }
        // A later address is used before it is validated, so guards and logs go by this one.
        let facts = Connection { peer, local, is_udp: true, proxied: None, tls: None };
        let session = Session::new(downstream.clone(), self.bind, facts);
        let place = if is_validated { None } else { Some(self.unvalidated.clone()) };
        spawn_local(serve(session, incoming.accept(), place, self.is_closing.subscribe()));
    }
}

async fn serve(
    mut session: Session,
    connecting: Result<quinn::Connecting, ConnectionError>,
    place: Option<Rc<()>>,
    is_closing: watch::Receiver<bool>,
) {
    let downstream = session.downstream.clone();
    let _counted = downstream.handler.telemetry.meter.connection();
    let limit = session.limits().head_timeout.min(MAX_HANDSHAKE_TIME);
    let mut name = None;
    let handshake = async {
        let mut connecting = connecting?;
        name = name_of(&mut connecting).await;
        connecting.await
    };
    let handshake = timeout(limit, handshake).await;
    drop(place);
    let connection = match handshake.unwrap_or(Err(ConnectionError::TimedOut)) {
        Ok(connection) => connection,
        Err(error) => return session.fail(quic_fault(&error), name.as_deref(), &error),
    };
    session.facts.tls = session_of(&connection);
    if session.facts.tls.is_none() {
        return session.fail(FailureReason::TlsHandshakeFailed, None, &"nothing was agreed");
    }
    http3::serve(Rc::new(session), connection, is_closing).await;
}
