//! A client's connection, from accepting it to knowing its protocol.

use std::cell::Cell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{fmt, io};

use bytes::Buf;
use narthex_model::{
    Bind, ClientLimits, Connection, FailureReason, HeadLimits, KeepAlive, Listener, Protocol,
    ProxyProtocolMismatch, Scope, Snapshot,
};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Downstream, http1, stream};
use crate::io::tls::{client_fault, read_hello};
use crate::io::{Alarm, Wire};
use crate::protocol::{http2, proxy_protocol};
use crate::request::ClientConnection;
use crate::snapshot::CurrentSnapshot;

/// While draining, a request that is already on its way still gets this long to arrive.
pub(super) const LAST_CALL: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub(crate) downstream: Rc<Downstream>,
    pub(crate) bind: Bind,
    pub(crate) facts: Connection,
    /// Plain HTTP was sent to a TLS port.
    pub(crate) lacks_tls: bool,
    /// The handshake chose HTTP/2.
    agreed_on_http2: bool,
    /// How many requests have begun.
    pub(crate) requests: Cell<u64>,
    /// The last request's route gave it.
    keep_alive: Cell<KeepAlive>,
    opened: Instant,
    alarm: Alarm,
    known_limits: Cell<KnownLimits>,
}

/// Each request asks for them several times.
#[derive(Clone, Copy)]
struct KnownLimits {
    /// Of the snapshot that they are from.
    version: u64,
    client: ClientLimits,
    head: HeadLimits,
}

impl KnownLimits {
    fn read(current: &CurrentSnapshot, bind: &Bind) -> Self {
        let snapshot = current.get();
        Self {
            version: current.version(),
            client: snapshot.settings_at(bind).client,
            head: snapshot.widest_head(bind),
        }
    }
}

pub(crate) async fn serve(
    downstream: Rc<Downstream>,
    bind: Bind,
    socket: TcpStream,
    peer: SocketAddr,
) {
    if !downstream.has_room_for(peer) {
        return;
    }
    let _counted = downstream.handler.telemetry.meter.connection();
    let Ok(local) = socket.set_nodelay(true).and_then(|()| socket.local_addr()) else { return };
    let facts = Connection { peer, local, is_udp: false, proxied: None, tls: None };
    let mut session = Session::new(downstream.clone(), bind, facts);
    // This has the task woken when draining begins, so that its waits need only look at a flag.
    let mut draining = pin!(downstream.drain.beginning());
    poll_fn(|cx| Poll::Ready(draining.as_mut().poll(cx).is_ready())).await;
    let Ok(Some(wire)) = Box::pin(session.open(socket)).await else { return };
    if session.agreed_on_http2 {
        // Anything but the preface is an error of HTTP/2 then (RFC 9113, section 3.4).
        if let Some(Ok(1..)) = session.unless_idle(session.limits().head_timeout, wire.fill()).await
        {
            Box::pin(http2::serve(Rc::new(session), wire)).await;
        }
        return;
    }
    if !session.wait_for_request(&wire, session.limits().head_timeout).await {
        return;
    }
    if proxy_protocol::is_header(&wire.inbox())
        && session.facts.proxied.is_none()
        && session.facts.tls.is_none()
    {
        session.note_mismatch(true);
    }
    // A client that knows of HTTP/2 beforehand just sends its preface.
    if wire.inbox().starts_with(b"PRI ") && !session.lacks_tls && session.limits().http2 {
        Box::pin(http2::serve(Rc::new(session), wire)).await;
    } else {
        http1::serve(&session, wire).await;
    }
}

impl ClientConnection for Session {
    fn bind(&self) -> Bind {
        self.bind
    }

    fn facts(&self) -> &Connection {
        &self.facts
    }

    fn scope(&self) -> Option<Scope> {
        let snapshot = self.downstream.handler.snapshot.get();
        let listener = self.listener(&snapshot).filter(|listener| listener.stream.is_none())?;
        Some(Scope::new(&snapshot, listener))
    }

    fn set_keep_alive(&self, keep_alive: KeepAlive) {
        self.keep_alive.set(keep_alive);
    }

    fn is_closing(&self) -> bool {
        self.downstream.drain.has_begun() || self.is_spent() || self.idle_timeout().is_zero()
    }
}

impl Session {
    pub(super) fn new(downstream: Rc<Downstream>, bind: Bind, facts: Connection) -> Self {
        Self {
            known_limits: Cell::new(KnownLimits::read(&downstream.handler.snapshot, &bind)),
            downstream,
            bind,
            facts,
            lacks_tls: false,
            agreed_on_http2: false,
            requests: Cell::new(0),
            keep_alive: Cell::default(),
            opened: Instant::now(),
            alarm: Alarm::default(),
        }
    }

    /// Gets past the PROXY header and the handshake. `None` if it was not HTTP, and is over.
    ///
    /// What follows can last for days, so no snapshot is held from one step to the next.
    async fn open(&mut self, mut socket: TcpStream) -> io::Result<Option<Wire>> {
        let limits = self.limits();
        let traits =
            self.read_listener(|listener| Some((listener.expects_proxy_header, listener.tls)));
        let Some((_, (expects_proxy_header, expects_tls))) = traits else {
            if self.downstream.handler.snapshot.get().listeners.contains_key(&self.bind) {
                self.fail(
                    FailureReason::ClientNotAllowed,
                    None,
                    &format_args!("{} is closed to it", self.bind),
                );
            }
            return Ok(None);
        };
        if expects_proxy_header {
            self.read_proxy_header(&mut socket, limits.proxy_header_timeout).await?;
        }
        if !expects_tls {
            return Ok(self.unless_stream(Wire::plain(socket), Protocol::Http1).await);
        }

        let hello = self.unless_idle(limits.head_timeout, read_hello(&mut socket)).await;
        // Health checks and browsers open connections that they never use, which is no failure.
        let hello = hello.ok_or(io::ErrorKind::TimedOut)?.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                self.fail(FailureReason::TlsHandshakeFailed, None, error);
            }
        })?;
        let undecrypted = |socket| {
            let wire = Wire::plain(socket);
            wire.inbox().extend_from_slice(&hello.bytes);
            wire
        };
        if !hello.is_tls() {
            self.lacks_tls = true;
            return Ok(self.scope().map(|_| undecrypted(socket)));
        }
        let passthrough = self.read_listener(|listener| {
            listener.passthrough(hello.exact_name().unwrap_or_default()).cloned()
        });
        if let Some((scope, stream)) = passthrough {
            stream::relay_tcp(self, &scope, &stream, undecrypted(socket), Protocol::Http1).await;
            return Ok(None);
        }
        let (stream, tls) = {
            let snapshot = self.downstream.handler.snapshot.get();
            let Some(listener) = self.listener(&snapshot) else { return Ok(None) };
            let settings = snapshot.settings_at(&self.bind);
            let name = hello.host().map(str::to_owned);
            let handshake = self.downstream.tls.accept(socket, hello, listener, settings);
            let outcome = timeout(limits.head_timeout, handshake).await;
            let outcome = outcome.map_err(io::Error::from).flatten();
            outcome.inspect_err(|error| self.fail(client_fault(error), name.as_deref(), error))?
        };
        self.facts.tls = Some(tls);
        self.agreed_on_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let protocol = if self.agreed_on_http2 { Protocol::Http2 } else { Protocol::Http1 };
        Ok(self.unless_stream(Wire::new(stream), protocol).await)
    }

    async fn read_proxy_header(
        &mut self,
        socket: &mut TcpStream,
        limit: Duration,
    ) -> io::Result<()> {
        let header = timeout(limit, proxy_protocol::read_header(socket)).await?;
        if let Err(error) = &header
            && error.kind() == io::ErrorKind::InvalidData
        {
            self.note_mismatch(false);
            self.fail(FailureReason::ProxyHeaderInvalid, None, error);
        }
        self.facts.proxied = header?;
        Ok(())
    }

    /// Gives the wire back if the listener speaks HTTP, and otherwise relays it to its end.
    async fn unless_stream(&self, wire: Wire, protocol: Protocol) -> Option<Wire> {
        let name =
            self.facts.tls.as_ref().map(|tls| tls.server_name.as_deref().unwrap_or_default());
        let found = self.read_listener(|listener| listener.stream_after(name).cloned());
        let Some((scope, stream)) = found else {
            return Some(wire);
        };
        Box::pin(stream::relay_tcp(self, &scope, &stream, wire, protocol)).await;
        None
    }

    /// What `read` finds in the listener as it is now, with the scope for an exchange there.
    fn read_listener<T>(&self, read: impl FnOnce(&Listener) -> Option<T>) -> Option<(Scope, T)> {
        let snapshot = self.downstream.handler.snapshot.get();
        let listener = self.listener(&snapshot)?;
        read(listener).map(|found| (Scope::new(&snapshot, listener), found))
    }

    /// Tells of a failure that belongs to no request. Without `host`, it is that of the handshake.
    pub(super) fn fail(
        &self,
        reason: FailureReason,
        host: Option<&str>,
        detail: &dyn fmt::Display,
    ) {
        let Connection { peer, proxied, tls, .. } = &self.facts;
        let client = proxied.map_or(*peer, |proxied| proxied.source).ip().to_canonical();
        let host = host.or(tls.as_ref().and_then(|tls| tls.server_name.as_deref()));
        self.downstream.handler.telemetry.failures.connection_failed(reason, client, host, detail);
    }

    fn note_mismatch(&self, sent_header: bool) {
        self.downstream.mismatches.note(ProxyProtocolMismatch {
            bind: self.bind,
            peer: self.facts.peer.ip(),
            sent_header,
        });
    }

    pub(crate) fn idle_timeout(&self) -> Duration {
        self.keep_alive.get().idle_timeout.unwrap_or_else(|| self.limits().idle_timeout)
    }

    /// Whether it has had all the requests that one connection may.
    pub(crate) fn is_spent(&self) -> bool {
        let limits = self.limits();
        self.requests.get() >= self.keep_alive.get().max_requests.unwrap_or(limits.max_requests)
            || limits.max_age.is_some_and(|age| self.opened.elapsed() >= age)
    }

    pub(crate) fn limits(&self) -> ClientLimits {
        self.current_limits().client
    }

    #[inline]
    fn current_limits(&self) -> KnownLimits {
        let snapshot = &self.downstream.handler.snapshot;
        if self.known_limits.get().version != snapshot.version() {
            self.known_limits.set(KnownLimits::read(snapshot, &self.bind));
        }
        self.known_limits.get()
    }

    /// `None` once the listener is gone, or has shut this client out.
    fn listener<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Listener> {
        snapshot.listener_for(&self.bind, self.facts.peer.ip(), self.facts.local.ip())
    }

    pub(crate) fn head_limits(&self) -> HeadLimits {
        self.current_limits().head
    }

    /// False if the client closes or stays silent, or if the worker stops.
    pub(crate) async fn wait_for_request(&self, wire: &Wire, limit: Duration) -> bool {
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
        self.unless_idle(limit, input).await == Some(true)
    }

    async fn unless_idle<T>(&self, limit: Duration, input: impl Future<Output = T>) -> Option<T> {
        let mut input = pin!(input);
        let unless_draining = poll_fn(|cx| match input.as_mut().poll(cx) {
            Poll::Pending if self.downstream.drain.has_begun() => Poll::Ready(None),
            other => other.map(Some),
        });
        match self.alarm.within(Instant::now().into(), limit, unless_draining).await? {
            None => self.alarm.within(Instant::now().into(), LAST_CALL, input).await,
            arrived => arrived,
        }
    }
}
