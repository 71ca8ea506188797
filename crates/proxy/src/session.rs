//! A client's connection, from accepting it to knowing its protocol.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use bytes::Buf;
use narthex_model::{Bind, Connection, HeadLimits, KeepAlive};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::runtime::Worker;
use crate::time::within;
use crate::tls::{Hello, read_hello};
use crate::wire::Wire;
use crate::{http1, http2, proxy_protocol, stream};

/// While draining, a request that is already on its way still gets this long to arrive.
const LAST_CALL: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    pub(crate) worker: Rc<Worker>,
    pub(crate) bind: Bind,
    pub(crate) facts: Connection,
    /// Plain HTTP was sent to a TLS port.
    pub(crate) lacks_tls: bool,
    /// How many requests have begun.
    pub(crate) requests: Cell<u64>,
    /// From the last request's route.
    pub(crate) keep_alive: Cell<KeepAlive>,
}

pub(crate) async fn run(worker: Rc<Worker>, bind: Bind, socket: TcpStream, peer: SocketAddr) {
    let _counted = worker.meter.connection();
    let Ok(local) = socket.set_nodelay(true).and_then(|()| socket.local_addr()) else { return };
    let facts = Connection { peer, local, is_udp: false, proxied: None, tls: None };
    let mut session = Session {
        worker: worker.clone(),
        bind,
        facts,
        lacks_tls: false,
        requests: Cell::new(0),
        keep_alive: Cell::default(),
    };
    let Ok(Some(wire)) = Box::pin(session.open(socket)).await else { return };
    if !session.wait_for_request(&wire, worker.snapshot().settings.client.head_timeout).await {
        return;
    }
    // The same preface follows ALPN and begins HTTP/2 in the clear.
    if wire.inbox().starts_with(b"PRI ")
        && !session.lacks_tls
        && worker.snapshot().settings.client.http2
    {
        Box::pin(http2::serve(Rc::new(session), wire)).await;
    } else {
        http1::serve(&session, wire).await;
    }
}

impl Session {
    /// Gets past the PROXY header and the handshake. `None` if it was not HTTP, and is over.
    async fn open(&mut self, mut socket: TcpStream) -> io::Result<Option<Wire>> {
        let snapshot = self.worker.snapshot();
        let limits = &snapshot.settings.client;
        let Some(listener) = snapshot.listeners.get(&self.bind) else { return Ok(None) };
        if listener.expects_proxy_header {
            let header =
                timeout(limits.proxy_header_timeout, proxy_protocol::read_header(&mut socket))
                    .await?;
            self.facts.proxied = header.inspect_err(|error| {
                if error.kind() == io::ErrorKind::InvalidData {
                    self.worker.warn(format_args!(
                        "closed a connection from {} to {}: {error}",
                        self.facts.peer, self.bind
                    ));
                }
            })?;
        }
        if let Some(stream) = &listener.stream {
            stream::relay_tcp(self, &snapshot, listener, stream, Wire::new(socket)).await;
            return Ok(None);
        } else if !listener.tls {
            return Ok(Some(Wire::new(socket)));
        }

        let hello = self.unless_idle(limits.head_timeout, read_hello(&mut socket)).await;
        let Hello { bytes, accepted, server_name } = hello.ok_or(io::ErrorKind::TimedOut)??;
        let undecrypted = |socket| {
            let wire = Wire::new(socket);
            wire.inbox().extend_from_slice(&bytes);
            wire
        };
        let Some(accepted) = accepted else {
            self.lacks_tls = true;
            return Ok(Some(undecrypted(socket)));
        };
        if let Some(stream) = server_name.as_ref().and_then(|name| listener.hosts.passthrough(name))
        {
            stream::relay_tcp(self, &snapshot, listener, stream, undecrypted(socket)).await;
            return Ok(None);
        }
        let handshake = self.worker.shared.tls.accept(
            socket,
            accepted,
            server_name,
            &listener.hosts,
            &snapshot.settings,
        );
        let (stream, tls) = timeout(limits.head_timeout, handshake).await??;
        self.facts.tls = Some(tls);
        Ok(Some(Wire::new(stream)))
    }

    pub(crate) fn idle_timeout(&self) -> Duration {
        self.keep_alive
            .get()
            .idle_timeout
            .unwrap_or_else(|| self.worker.snapshot().settings.client.idle_timeout)
    }

    /// Whether it has had all the requests that one connection may.
    pub(crate) fn is_spent(&self) -> bool {
        let shared = || self.worker.snapshot().settings.client.max_requests;
        self.requests.get() >= self.keep_alive.get().max_requests.unwrap_or_else(shared)
    }

    pub(crate) fn head_limits(&self) -> HeadLimits {
        self.worker.snapshot().widest_head(&self.bind)
    }

    /// False if the client closes or stays silent, or if the worker stops.
    pub(crate) async fn wait_for_request(&self, wire: &Wire, patience: Duration) -> bool {
        let input = async {
            loop {
                // Some clients send an empty line after a body (RFC 9112, section 2.2).
                let blank =
                    wire.inbox().iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
                wire.inbox().advance(blank);
                if !wire.inbox().is_empty() {
                    return true;
                } else if !matches!(wire.fill().await, Ok(1..)) {
                    return false;
                }
            }
        };
        self.unless_idle(patience, input).await == Some(true)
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
