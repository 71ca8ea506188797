//! A connection to a pod.

use std::hash::{Hash, Hasher};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use h2::client::ResponseFuture;
use http::{Method, StatusCode};
use narthex_model::{
    BackendTls, Exchange, FailureReason, Forward, Protocol, Request, Response, Template,
};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::Upstream;
use super::attempt::AttemptError;
use super::multiplexed::StreamSlot;
use crate::body::{Sink, Source};
use crate::io::Alarm;
use crate::io::Wire;
use crate::io::is_shortage;
use crate::io::tls::Tls;
use crate::protocol::fastcgi;
use crate::protocol::http1::{self, ResponseReader, Side};
use crate::protocol::http2;

const SHORTAGE_PAUSE: Duration = Duration::from_millis(20);

/// All that a connection is made from. Two requests share one only if they agree on all of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PoolKey {
    pub(crate) address: SocketAddr,
    pub(crate) protocol: Protocol,
    pub(crate) security: Security,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Security {
    None,
    Unverified {
        name: Option<Box<str>>,
    },
    /// Verified against the authorities that the machine trusts.
    Public {
        name: Box<str>,
    },
    Configured {
        identity: TlsIdentity,
        name: Box<str>,
    },
}

/// A route's settings for TLS. No connection is reused under another identity or other trust, and
/// settings that are compiled anew to the same content keep theirs.
#[derive(Clone)]
pub(crate) struct TlsIdentity(pub(crate) Arc<BackendTls>);

impl Security {
    pub(super) fn of(forward: &Forward, exchange: &Exchange) -> Self {
        let render = |name: &Template| {
            let name = String::from_utf8_lossy(&name.render(exchange)).to_ascii_lowercase();
            // A variable such as `$http_host` can bring a port along.
            name.split(':').next().unwrap_or_default().into()
        };
        let name = forward.server_name.as_ref();
        match forward.tls_demands(exchange.host) {
            _ if !forward.uses_tls(exchange) => Self::None,
            None => Self::Unverified { name: name.map(render) },
            Some(tls) => Self::Configured {
                identity: TlsIdentity(tls.clone()),
                name: render(name.unwrap_or(&tls.name)),
            },
        }
    }
}

impl PartialEq for TlsIdentity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Eq for TlsIdentity {}

/// The address and the name beside it already tell nearly all keys apart.
impl Hash for TlsIdentity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.identity.as_ref().map(|certificate| certificate.expiry).hash(state);
    }
}

/// Carries one request at a time. In HTTP/2 it is one place on a connection that others share.
pub(crate) struct UpstreamConnection {
    pub(crate) target: PoolKey,
    pub(crate) opened: Instant,
    pub(crate) requests: u64,
    pub(crate) alarm: Alarm,
    pub(super) channel: Channel,
}

pub(super) enum Channel {
    Http1(Rc<http1::Connection>),
    Http2(StreamSlot),
    FastCgi(Rc<fastcgi::Connection>),
}

/// A response whose head has yet to come.
pub(crate) enum PendingResponse {
    Http1(Rc<http1::Connection>, ResponseReader),
    Http2(ResponseFuture),
    FastCgi(Rc<fastcgi::Connection>),
}

impl UpstreamConnection {
    /// Opens a connection, unless another request opens one meanwhile that this one `may_share`.
    pub(super) async fn open(
        upstream: &Upstream,
        target: PoolKey,
        limit: Duration,
        may_share: bool,
    ) -> Result<Box<Self>, AttemptError> {
        upstream.may_reach(target.address).map_err(AttemptError::Connect)?;
        if target.protocol != Protocol::Http2 {
            return Self::connect(upstream, target, limit).await.map(Box::new);
        }
        let began = Instant::now();
        let turn = upstream.pool.multiplexed.turn_to_open(&target);
        let _turn = timeout(limit, turn.lock()).await.map_err(|_| AttemptError::ConnectTimeout)?;
        if may_share && let Some(shared) = upstream.pool.take(&target, Instant::now()) {
            return Ok(shared);
        }
        let connection =
            Self::connect(upstream, target, limit.saturating_sub(began.elapsed())).await?;
        if let Channel::Http2(slot) = &connection.channel {
            let limits = &upstream.snapshot.get().settings.pool;
            upstream.pool.multiplexed.share(&connection.target, slot, limits);
        }
        Ok(Box::new(connection))
    }

    /// Waits for a file descriptor if there is none, as each request that ends frees one.
    async fn connect(
        upstream: &Upstream,
        target: PoolKey,
        limit: Duration,
    ) -> Result<Self, AttemptError> {
        let began = Instant::now();
        loop {
            let open = async {
                let socket = TcpStream::connect(target.address).await?;
                Self::over(socket, &upstream.shared.tls, target.clone()).await
            };
            match timeout(limit, open).await.map_err(|_| AttemptError::ConnectTimeout)? {
                Err(error) if is_shortage(&error) => upstream.shared.descriptors.note_shortage(),
                outcome => return outcome.map_err(AttemptError::Connect),
            }
            if began.elapsed() >= limit {
                return Err(AttemptError::NoDescriptor);
            }
            sleep(SHORTAGE_PAUSE).await;
        }
    }

    pub(crate) async fn over(socket: TcpStream, tls: &Tls, target: PoolKey) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let secure = |socket, name, identity| tls.connect(socket, target.protocol, name, identity);
        let wire = match &target.security {
            Security::None => Wire::plain(socket),
            Security::Unverified { name } => {
                Wire::new(secure(socket, name.as_deref(), None).await?)
            }
            Security::Public { name } => Wire::new(tls.connect_public(socket, name).await?),
            Security::Configured { identity, name } => {
                Wire::new(secure(socket, Some(name), Some(&identity.0)).await?)
            }
        };
        Self::start(wire, target).await
    }

    pub(super) async fn start(wire: Wire, target: PoolKey) -> io::Result<Self> {
        let channel = match target.protocol {
            Protocol::Http10 | Protocol::Http1 => {
                Channel::Http1(Rc::new(http1::Connection::new(wire, Side::Pod)))
            }
            Protocol::Http2 => Channel::Http2(StreamSlot::first(http2::handshake(wire).await?)),
            Protocol::FastCgi => Channel::FastCgi(Rc::new(fastcgi::Connection::new(wire))),
        };
        Ok(Self::new(target, channel, Instant::now()))
    }

    pub(super) fn new(target: PoolKey, channel: Channel, opened: Instant) -> Self {
        Self { target, opened, requests: 0, alarm: Alarm::default(), channel }
    }

    /// Whether it came out of the pool with nothing under way, so that its pod may have just closed it.
    pub(super) fn was_idle(&self) -> bool {
        match &self.channel {
            Channel::Http2(slot) => slot.found_it_idle,
            Channel::Http1(_) | Channel::FastCgi(_) => true,
        }
    }

    /// Keeps further requests off a connection that others share.
    pub(super) fn retire(&self) {
        if let Channel::Http2(slot) = &self.channel {
            slot.retire_connection();
        }
    }

    /// Queues the head. Returns where the body goes and where the response will come from.
    pub(crate) fn send(
        &mut self,
        request: &Request,
        is_whole: bool,
    ) -> Result<(Sink, PendingResponse), AttemptError> {
        self.requests += 1;
        match &mut self.channel {
            Channel::Http1(connection) => {
                connection.start_request(request);
                let response =
                    PendingResponse::Http1(connection.clone(), ResponseReader::default());
                Ok((Sink::Http1(connection.clone()), response))
            }
            Channel::FastCgi(connection) => {
                connection.start_request(request);
                if is_whole {
                    connection.end_body();
                }
                Ok((
                    Sink::FastCgi(connection.clone()),
                    PendingResponse::FastCgi(connection.clone()),
                ))
            }
            Channel::Http2(StreamSlot { sender, .. }) => {
                let head = http2::to_request(request, self.target.security != Security::None)
                    .map_err(|_| {
                        let failure = FailureReason::MalformedRequest.with(StatusCode::BAD_REQUEST);
                        AttemptError::Request(
                            failure.with_detail("HTTP/2 cannot carry it to the pod").into(),
                        )
                    })?;
                let (response, stream) = sender
                    .send_request(head, is_whole)
                    .map_err(|error| AttemptError::Connect(io::Error::other(error)))?;
                let sink = if is_whole { Sink::Ended } else { Sink::Http2Request(stream) };
                Ok((sink, PendingResponse::Http2(response)))
            }
        }
    }

    /// Whether it can be kept idle for another request. Those of HTTP/2 are shared instead.
    pub(crate) fn is_reusable(&self) -> bool {
        matches!(&self.channel, Channel::Http1(connection) if connection.is_reusable())
    }
}

impl PendingResponse {
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context,
        method: &Method,
        max_head: usize,
        on_interim: &dyn Fn(&Response),
    ) -> Poll<Result<(Response, Source), AttemptError>> {
        let failure = |error: io::Error| match error.kind() {
            io::ErrorKind::InvalidData => AttemptError::Malformed(error),
            _ => AttemptError::Broken(error),
        };
        Poll::Ready(match self {
            Self::Http1(connection, reader) => {
                let head = ready!(reader.poll(cx, connection, method, max_head, on_interim))
                    .map_err(failure)?;
                Ok((head, Source::Http1(connection.clone())))
            }
            Self::FastCgi(connection) => {
                let head = ready!(connection.poll_head(cx, max_head)).map_err(|error| {
                    let stderr = connection.stderr.take();
                    if stderr.is_empty() {
                        return failure(error);
                    }
                    let text =
                        format!("{error}, and it wrote: {}", String::from_utf8_lossy(&stderr));
                    failure(io::Error::new(error.kind(), text))
                })?;
                Ok((head, Source::FastCgi(connection.clone())))
            }
            Self::Http2(response) => {
                let broken = |error: h2::Error| {
                    if http2::is_unprocessed(&error) {
                        AttemptError::Unprocessed(error)
                    } else {
                        AttemptError::Broken(io::Error::other(error))
                    }
                };
                while let Some(interim) = ready!(response.poll_informational(cx)) {
                    on_interim(&http2::from_response(&interim.map_err(broken)?.into_parts().0));
                }
                let response = ready!(Pin::new(response).poll(cx)).map_err(broken)?;
                let (parts, body) = response.into_parts();
                Ok((http2::from_response(&parts), Source::Http2Response(body)))
            }
        })
    }
}
