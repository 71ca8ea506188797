//! Requests that the proxy makes by itself: to auth servers, identity providers, mirrors and collectors.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, StatusCode};
use narthex_model::{
    Attempt, BodyLength, Call, Exchange, Fetch, FetchError, Forward, PoolLimits, Protocol, Request,
    Response, Timeouts, Url,
};
use tokio::time::timeout;

use super::attempt::{AttemptContext, AttemptError, Relay};
use super::connection::{PoolKey, Security};
use super::detached::Detached;
use super::payload::Payload;
use super::{Upstream, grpc};
use crate::body::{Activity, Reader, Source, Spool};

const ATTEMPTS: usize = 3;
const MAX_HEAD: usize = 64 << 10;
/// A body is read only so that the connection can be kept, which is not worth a wait.
const SKIP_TIMEOUT: Duration = Duration::from_millis(100);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT: u64 = 256 << 10;

pub(crate) struct OutboundRequest {
    pub(crate) url: Url,
    pub(crate) lookup: Lookup,
    pub(crate) protocol: Protocol,
    pub(crate) request: Request,
    pub(crate) body: Option<Spool>,
    pub(crate) timeouts: Timeouts,
    pub(crate) max_requests: u64,
    pub(crate) idle_timeout: Duration,
}

/// How the name in a URL is resolved.
pub(crate) enum Lookup {
    /// It is a whole name.
    Whole,
    /// With the search domains, as that of an ExternalName Service is.
    AsBackend,
    /// It is the operator's choice, and so may also be `localhost`.
    Operators,
}

impl OutboundRequest {
    pub(crate) fn of(call: &Call, url: Url, request: Request) -> Self {
        let Call { timeouts, max_requests, idle_timeout, .. } = *call;
        Self {
            url,
            lookup: Lookup::Whole,
            protocol: Protocol::Http1,
            request,
            body: None,
            timeouts,
            max_requests,
            idle_timeout,
        }
    }

    fn pool_limits(&self, upstream: &Upstream) -> PoolLimits {
        let Self { max_requests, idle_timeout, .. } = *self;
        PoolLimits { max_requests, idle_timeout, ..upstream.snapshot.get().settings.pool }
    }
}

impl Upstream {
    /// The head of the response, or what has kept it from coming. Its body is dropped.
    pub(crate) async fn send(&self, outbound: OutboundRequest) -> Result<Response, String> {
        let security = Security::Unverified { name: Some(outbound.url.host.as_str().into()) };
        self.send_with(outbound, security).await
    }

    pub(super) async fn send_with(
        &self,
        outbound: OutboundRequest,
        security: Security,
    ) -> Result<Response, String> {
        let limits = outbound.pool_limits(self);
        let (head, body, relay) = self.begin(outbound, security).await?;
        if skip_briefly(body).await {
            relay.release_within(self, &limits);
        }
        Ok(head)
    }

    /// The same for a request that has been routed to a backend.
    pub(crate) async fn ask(
        self: &Rc<Self>,
        exchange: &mut Exchange<'_>,
        forward: &Forward,
        request: Request,
    ) -> Result<Response, String> {
        let sent = self.forward(exchange, forward, false, request, Payload::Empty, &|_| {}).await;
        let (head, body, relay) = sent.map_err(|failure| {
            format!("a request to {} failed: {}", forward.destination(exchange), failure.words())
        })?;
        if skip_briefly(body).await {
            relay.release(self);
        }
        Ok(head)
    }

    pub(crate) async fn begin_detached(
        &self,
        Detached { outbound, security }: Detached,
    ) -> Result<(Response, Source, Relay<'static>), String> {
        self.begin(outbound, security).await
    }

    /// Makes a unary gRPC call.
    pub(crate) async fn unary(&self, outbound: OutboundRequest) -> Result<grpc::Reply, String> {
        let limits = outbound.pool_limits(self);
        let read_timeout = outbound.timeouts.read;
        let authority = outbound.url.authority();
        let (head, body, relay) = self.begin(outbound, Security::None).await?;
        let reply = timeout(read_timeout, grpc::read_reply(&head, body)).await;
        let reply = reply.map_err(io::Error::from).flatten();
        let reply = reply.map_err(|why| format!("a request to {authority} failed: {why}"))?;
        relay.release_within(self, &limits);
        Ok(reply)
    }

    /// The body of a 200.
    pub(crate) async fn fetch(
        &self,
        Fetch { url, accept, authorization, body, .. }: Fetch,
    ) -> Result<Bytes, FetchError> {
        let mut request = Request { target: url.target.clone().into(), ..Request::default() };
        request.headers.append("Host", url.authority());
        request.headers.append("Accept", accept);
        request.headers.append("User-Agent", "narthex");
        if let Some(credentials) = authorization {
            request.headers.append("Authorization", credentials);
        }
        if let Some((media_type, _)) = body {
            request.method = Method::POST;
            request.headers.append("Content-Type", media_type);
        }
        let outbound = OutboundRequest {
            url: url.clone(),
            lookup: Lookup::Whole,
            protocol: Protocol::Http1,
            request,
            body: body.map(|(_, body)| Spool::Memory(body)),
            timeouts: Timeouts { connect: FETCH_TIMEOUT, send: FETCH_TIMEOUT, read: FETCH_TIMEOUT },
            max_requests: 1,
            idle_timeout: Duration::ZERO,
        };
        let (head, source, _relay) =
            self.begin(outbound, Security::Public { name: url.host.as_str().into() }).await?;
        let activity = &Activity::since(Instant::now().into());
        let bytes_read = &Cell::new(0);
        let reader = Reader {
            source,
            timeout: FETCH_TIMEOUT,
            activity,
            max_bytes: Some(MAX_DOCUMENT),
            keeps_trailers: false,
            bytes_read,
        };
        let why = match timeout(FETCH_TIMEOUT, Spool::fill(reader, usize::MAX)).await {
            Ok(Ok(Spool::Memory(body))) if head.status == StatusCode::OK => return Ok(body),
            Ok(Ok(_)) => format!("it answered {}", head.status),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "its answer took too long".into(),
        };
        // The query may hold a token.
        let path = url.target.split('?').next().unwrap_or_default();
        let problem = format!("a request to {}{path} failed: {why}", url.authority());
        Err(FetchError { status: Some(head.status), problem })
    }

    /// `security` applies if the URL asks for TLS.
    async fn begin<'a>(
        &self,
        outbound: OutboundRequest,
        security: Security,
    ) -> Result<(Response, Source, Relay<'a>), String> {
        let OutboundRequest { url, lookup, protocol, mut request, body, timeouts, .. } = outbound;
        let addresses = match (url.host.trim_matches(['[', ']']).parse(), lookup) {
            (Ok(address), _) => vec![address],
            (Err(_), Lookup::Whole) => self.resolve(&format!("{}.", url.host)).await,
            (Err(_), Lookup::AsBackend) => self.resolve(&url.host).await,
            (Err(_), Lookup::Operators) => self.resolve_any(&url.host).await,
        };
        request.body = body.as_ref().map_or(request.body, |body| BodyLength::Known(body.size()));
        let mut payload = body.map_or(Payload::Empty, Payload::Spooled);
        let mut failure = None;
        // One more than there are addresses, for a kept connection that turns out to be closed.
        for (index, &address) in
            addresses.iter().cycle().take(ATTEMPTS.min(addresses.len() + 1)).enumerate()
        {
            let security = if url.tls { security.clone() } else { Security::None };
            let target =
                PoolKey { address: SocketAddr::new(address, url.port), protocol, security };
            let pooled =
                if index == 0 { self.pool.take(&target, Instant::now().into()) } else { None };
            let was_pooled = pooled.is_some();
            let record = &mut Attempt::new(target.address, Instant::now());
            let attempt = AttemptContext {
                upstream: self,
                target,
                request: &request,
                timeouts,
                max_head: MAX_HEAD,
                may_share: index == 0,
                on_interim: &|_| {},
            };
            match attempt.run(pooled, &mut payload, record).await {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    let may_repeat = matches!(
                        error,
                        AttemptError::Connect(_)
                            | AttemptError::ConnectTimeout
                            | AttemptError::Unprocessed(_)
                    ) || (was_pooled && matches!(error, AttemptError::Broken(_)));
                    failure = Some(error);
                    if !may_repeat {
                        break;
                    }
                }
            }
        }
        let why = failure.map_or("it has no address".into(), |failure| failure.to_string());
        Err(format!("a request to {}:{} failed: {why}", url.host, url.port))
    }
}

/// Returns whether the whole body was there to be dropped.
async fn skip_briefly(body: Source) -> bool {
    timeout(SKIP_TIMEOUT, body.skip()).await == Ok(true)
}
