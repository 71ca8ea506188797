//! A connection to a pod.

use std::hash::{Hash, Hasher};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use http::{Method, StatusCode};
use narthex_model::{BackendTls, Protocol, Request, Response};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::attempt::Failure;
use crate::body::{Sink, Source};
use crate::fastcgi;
use crate::http1::{self, ResponseReader, Side};
use crate::http2;
use crate::runtime::{Worker, is_shortage};
use crate::time::Alarm;
use crate::tls::Tls;
use crate::wire::Wire;

const SHORTAGE_PAUSE: Duration = Duration::from_millis(20);

/// All that a connection is made from. Two requests share one only if they agree on all of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Target {
    pub(super) address: SocketAddr,
    pub(super) protocol: Protocol,
    pub(super) security: Security,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Security {
    None,
    Unverified {
        name: Option<Box<str>>,
    },
    /// Verified against the authorities that the machine trusts.
    Public {
        name: Box<str>,
    },
    Demanding {
        demands: Demands,
        name: Box<str>,
    },
}

/// Equal only to itself, so that no connection is reused under another identity or other trust.
#[derive(Clone)]
pub(super) struct Demands(pub(super) Arc<BackendTls>);

impl PartialEq for Demands {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Demands {}

impl Hash for Demands {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// Carries one request at a time, in HTTP/2 as well. No stream can then stall another, or wait for
/// a pod's limit on streams.
pub(super) struct Link {
    pub(super) target: Target,
    pub(super) opened: Instant,
    pub(super) requests: u64,
    pub(super) alarm: Alarm,
    channel: Channel,
}

enum Channel {
    Http1(Rc<http1::Connection>),
    Http2(SendRequest<Bytes>),
    FastCgi(Rc<fastcgi::Connection>),
}

/// A response whose head has yet to come.
pub(super) enum Pending {
    Http1(Rc<http1::Connection>, ResponseReader),
    Http2(ResponseFuture),
    FastCgi(Rc<fastcgi::Connection>),
}

impl Link {
    /// Waits for a file descriptor if there is none, as each request that ends frees one.
    pub(super) async fn open(
        worker: &Worker,
        target: Target,
        limit: Duration,
    ) -> Result<Self, Failure> {
        worker.may_reach(target.address).map_err(Failure::Connect)?;
        let began = Instant::now();
        loop {
            let open = async {
                let socket = TcpStream::connect(target.address).await?;
                Self::over(socket, &worker.shared.tls, target.clone()).await
            };
            match timeout(limit, open).await.map_err(|_| Failure::ConnectTimeout)? {
                Err(error) if is_shortage(&error) => worker.shared.descriptors.note_shortage(),
                outcome => return outcome.map_err(Failure::Connect),
            }
            if began.elapsed() >= limit {
                return Err(Failure::NoDescriptor);
            }
            sleep(SHORTAGE_PAUSE).await;
        }
    }

    pub(super) async fn over(socket: TcpStream, tls: &Tls, target: Target) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let secure = |socket, name, demands| tls.connect(socket, target.protocol, name, demands);
        let wire = match &target.security {
            Security::None => Wire::plain(socket),
            Security::Unverified { name } => {
                Wire::new(secure(socket, name.as_deref(), None).await?)
            }
            Security::Public { name } => Wire::new(tls.connect_public(socket, name).await?),
            Security::Demanding { demands, name } => {
                Wire::new(secure(socket, Some(name), Some(&demands.0)).await?)
            }
        };
        let channel = match target.protocol {
            Protocol::Http10 | Protocol::Http1 => {
                Channel::Http1(Rc::new(http1::Connection::new(wire, Side::Pod)))
            }
            Protocol::Http2 => Channel::Http2(http2::handshake(wire).await?),
            Protocol::FastCgi => Channel::FastCgi(Rc::new(fastcgi::Connection::new(wire))),
        };
        Ok(Self { target, opened: Instant::now(), requests: 0, alarm: Alarm::default(), channel })
    }

    /// Queues the head. Returns where the body goes and where the response will come from.
    pub(super) fn send(
        &mut self,
        request: &Request,
        is_whole: bool,
    ) -> Result<(Sink, Pending), Failure> {
        self.requests += 1;
        match &mut self.channel {
            Channel::Http1(connection) => {
                connection.start_request(request);
                let response = Pending::Http1(connection.clone(), ResponseReader::default());
                Ok((Sink::Http1(connection.clone()), response))
            }
            Channel::FastCgi(connection) => {
                connection.start_request(request);
                if is_whole {
                    connection.end_body();
                }
                Ok((Sink::FastCgi(connection.clone()), Pending::FastCgi(connection.clone())))
            }
            Channel::Http2(sender) => {
                let head = http2::to_request(request, self.target.security != Security::None)
                    .map_err(|_| Failure::Request(StatusCode::BAD_REQUEST))?;
                let (response, stream) = sender
                    .send_request(head, is_whole)
                    .map_err(|error| Failure::Connect(io::Error::other(error)))?;
                let sink = if is_whole { Sink::Ended } else { Sink::Http2Request(stream) };
                Ok((sink, Pending::Http2(response)))
            }
        }
    }

    pub(super) fn is_reusable(&mut self) -> bool {
        match &mut self.channel {
            Channel::Http1(connection) => connection.is_reusable(),
            Channel::FastCgi(_) => false,
            Channel::Http2(sender) => {
                let ready = sender.poll_ready(&mut Context::from_waker(Waker::noop()));
                matches!(ready, Poll::Ready(Ok(())))
            }
        }
    }
}

impl Pending {
    pub(super) fn poll(
        &mut self,
        cx: &mut Context,
        method: &Method,
        max_head: usize,
        on_interim: &dyn Fn(&Response),
    ) -> Poll<Result<(Response, Source), Failure>> {
        let failure = |error: io::Error| match error.kind() {
            io::ErrorKind::InvalidData => Failure::Malformed(error),
            _ => Failure::Broken(error),
        };
        Poll::Ready(match self {
            Self::Http1(connection, reader) => {
                let head = ready!(reader.poll(cx, connection, method, max_head, on_interim))
                    .map_err(failure)?;
                Ok((head, Source::Http1(connection.clone())))
            }
            Self::FastCgi(connection) => {
                let head = ready!(connection.poll_head(cx, max_head)).map_err(failure)?;
                Ok((head, Source::FastCgi(connection.clone())))
            }
            Self::Http2(response) => {
                let broken = |error| Failure::Broken(io::Error::other(error));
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
