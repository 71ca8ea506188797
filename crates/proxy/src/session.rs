//! A client's connection, from accepting it to knowing its protocol.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use narthex_model::{Bind, Connection};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::runtime::Worker;
use crate::time::within;
use crate::wire::Wire;
use crate::{http1, http2};

/// While draining, a request that is already on its way still gets this long to arrive.
const LAST_CALL: Duration = Duration::from_secs(1);
const TLS_HANDSHAKE_RECORD: u8 = 0x16;

pub(crate) struct Session {
    pub(crate) worker: Rc<Worker>,
    pub(crate) bind: Bind,
    pub(crate) facts: Connection,
    wants_tls: bool,
}

pub(crate) async fn run(worker: Rc<Worker>, bind: Bind, socket: TcpStream, peer: SocketAddr) {
    let Ok(Some((session, wire, is_http2))) = Box::pin(open(worker, bind, socket, peer)).await
    else {
        return;
    };
    if is_http2 {
        Box::pin(http2::serve(Rc::new(session), wire)).await;
    } else {
        http1::serve(&session, wire).await;
    }
}

/// Waits for the start of the first request, and tells whether it is HTTP/2.
async fn open(
    worker: Rc<Worker>,
    bind: Bind,
    socket: TcpStream,
    peer: SocketAddr,
) -> io::Result<Option<(Session, Wire, bool)>> {
    socket.set_nodelay(true)?;
    let snapshot = worker.snapshot();
    let Some(listener) = snapshot.listeners.get(&bind) else { return Ok(None) };
    let (patience, allows_http2) =
        (snapshot.settings.client.head_timeout, snapshot.settings.client.http2);
    let facts = Connection { peer, local: socket.local_addr()?, tls: None };
    let mut session = Session { worker, bind, facts, wants_tls: listener.tls };

    let wire = if listener.tls && session.opens_with_tls(&socket, patience).await? {
        let handshake = session.worker.tls.accept(socket, &listener.hosts, &snapshot.settings);
        let (stream, tls) = timeout(patience, handshake).await??;
        session.facts.tls = Some(tls);
        Wire::new(stream)
    } else {
        Wire::new(socket)
    };
    drop(snapshot);
    if !session.wait_for_input(&wire, patience).await {
        return Ok(None);
    }
    // The same preface follows ALPN and begins HTTP/2 in the clear.
    let is_http2 = allows_http2 && !session.lacks_tls() && wire.inbox().starts_with(b"PRI ");
    Ok(Some((session, wire, is_http2)))
}

impl Session {
    /// Whether this is plain HTTP sent to a TLS port.
    pub(crate) fn lacks_tls(&self) -> bool {
        self.wants_tls && self.facts.tls.is_none()
    }

    /// False if the client closes or stays silent, or if the worker stops.
    pub(crate) async fn wait_for_input(&self, wire: &Wire, patience: Duration) -> bool {
        if !wire.inbox().is_empty() {
            return true;
        }
        matches!(self.unless_idle(patience, wire.fill()).await, Some(Ok(1..)))
    }

    async fn opens_with_tls(&self, socket: &TcpStream, patience: Duration) -> io::Result<bool> {
        let mut first = [0];
        self.unless_idle(patience, socket.peek(&mut first))
            .await
            .ok_or(io::ErrorKind::TimedOut)??;
        Ok(first == [TLS_HANDSHAKE_RECORD])
    }

    async fn unless_idle<T>(
        &self,
        patience: Duration,
        input: impl Future<Output = T>,
    ) -> Option<T> {
        let mut input = pin!(input);
        tokio::select! {
            biased;
            outcome = within(patience, &mut input) => return outcome,
            () = self.worker.draining() => {}
        }
        within(LAST_CALL, input).await
    }
}
