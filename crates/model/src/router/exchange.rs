use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use http::{Method, StatusCode, Version};

use super::balance::PendingCookies;
use super::firewall::Inspected;
use super::memory::{MAX_VALUE, Memory};
use super::pass::{BackendName, Passage};
use super::trail::Trail;
use crate::message::host;
use crate::message::uri::Uri;
use crate::{
    Backend, BodyLength, CacheStatus, ClientAuth, Connection, Failure, FailureReason, Headers,
    Host, LogScope, Origin, Request, Response, Route, Scope, Settings, Span, World,
};

/// One request and all that becomes of it. Steps change it, and variables read it.
pub struct Exchange<'a> {
    /// The listener's.
    pub settings: &'a Settings,
    pub connection: &'a Connection,
    pub request: Request,
    pub host: Option<&'a Host>,
    /// The route that handles it now, which an error can change.
    pub route: Option<&'a Route>,
    /// Of the rule that matched.
    pub origin: Option<&'a Origin>,
    /// Of the canary that took it.
    pub canary: Option<&'a Origin>,
    pub span: Option<Span<'a>>,
    pub response: Option<Response>,
    pub record: Record,

    pub(crate) scope: &'a Scope,
    pub(crate) world: &'a dyn World,
    pub(crate) id: u128,
    pub(crate) client: IpAddr,
    pub(crate) client_verdict: Option<Result<(), &'static str>>,
    /// The demand for certificates whose error page it is sent to.
    pub(crate) excused_from: Option<&'a ClientAuth>,
    /// Empty if an HTTP/1.0 client named none.
    pub(crate) host_name: String,
    pub(crate) uri: Uri,
    /// Until a step changes the URI, the pod gets the target exactly as the client sent it.
    pub(crate) rewritten: bool,
    /// The backend as it was when it was chosen, and when that was.
    pub(crate) kept_backend: Option<(&'a Backend, SystemTime)>,
    pub(crate) backend_name: Option<Box<BackendName>>,
    /// Where the pass of the forward that was last chosen has led.
    pub(crate) passage: Option<&'a Passage>,
    pub(crate) memory: Memory,
    pub(crate) is_logged: bool,
    pub(crate) is_counted: bool,
    pub(crate) inspected: Inspected<'a>,
    pub(crate) rerouting: Rerouting,
    pub(crate) auth_response: Option<Response>,
    /// For the final response, wherever that comes from.
    pub(crate) carried: Headers,
    pub(crate) cookies: PendingCookies,
    /// Only for a request that is explained.
    pub(crate) trail: Option<&'a Trail>,
    /// How much of the response's header text the pod wrote.
    pub(crate) pod_header_size: usize,
}

/// What errors, steps and pods have done to send a request to other routes.
#[derive(Default)]
pub(crate) struct Rerouting {
    /// How often it has been routed again.
    pub(crate) hops: u8,
    /// It may reach routes that no client can ask for.
    pub(crate) is_internal: bool,
    /// Its path is no longer the one that its rule has matched.
    pub(crate) is_rewritten_in_route: bool,
    /// An error or a pod's response has sent it to another target.
    pub(crate) is_sent_on_as_get: bool,
    /// The status that led to an error route.
    pub(crate) caught: Option<StatusCode>,
    /// The response gets this status, whatever the route that makes it says.
    pub(crate) forced_status: Option<StatusCode>,
}

/// What the proxy measured, for logs and metrics.
#[derive(Debug, Default)]
pub struct Record {
    /// Stands in for the request line when that could not be parsed.
    pub malformed_line: Option<Vec<u8>>,
    pub finished: Option<SystemTime>,
    pub duration: Duration,
    pub bytes_received: u64,
    pub head_bytes_sent: u64,
    pub body_bytes_sent: u64,
    pub attempts: Vec<Attempt>,
    pub cache_status: Option<CacheStatus>,
    /// Why the proxy has refused or failed it.
    pub failure: Option<Box<Failure>>,
}

/// One try at one endpoint.
#[derive(Debug)]
pub struct Attempt {
    pub endpoint: SocketAddr,
    pub began: Instant,
    pub status: Option<StatusCode>,
    pub body_bytes: u64,
    pub connected_after: Option<Duration>,
    pub answered_after: Option<Duration>,
    pub duration: Duration,
    /// It is set if the attempt failed, or got a status from 500 on.
    pub fault: Option<Box<AttemptFault>>,
}

#[derive(Debug)]
pub struct AttemptFault {
    pub pod: Option<String>,
    /// What was seen, unless that is a status.
    pub problem: Option<String>,
}

impl<'a> Exchange<'a> {
    pub fn new(
        scope: &'a Scope,
        connection: &'a Connection,
        request: Request,
        world: &'a dyn World,
    ) -> Self {
        let settings = &*scope.settings;
        Self {
            scope,
            settings,
            connection,
            host: None,
            route: None,
            origin: None,
            canary: None,
            span: None,
            response: None,
            record: Record::default(),
            world,
            id: world.random(),
            client: settings.trust.client_of(connection, &request.headers),
            request,
            client_verdict: None,
            excused_from: None,
            host_name: String::new(),
            uri: Uri::default(),
            rewritten: false,
            kept_backend: None,
            backend_name: None,
            passage: None,
            memory: Memory::default(),
            is_logged: true,
            is_counted: false,
            inspected: Inspected::default(),
            rerouting: Rerouting::default(),
            auth_response: None,
            carried: Headers::default(),
            cookies: PendingCookies::default(),
            trail: None,
            pod_header_size: 0,
        }
    }

    /// Copies what the log needs, so that [`Self::move_to`] can let go of the routes.
    pub fn log_scope(&self) -> LogScope {
        LogScope {
            scope: self.scope.emptied(),
            host: self.host.map(|host| Host { name: host.name.clone(), ..Host::default() }),
            origin: self.origin.cloned(),
            canary: self.canary.cloned(),
            tracing: self.span.map(|span| span.tracing.clone()),
        }
    }

    /// The same exchange, fit only to be logged. It no longer borrows from its first scope.
    pub fn move_to<'b>(
        self,
        kept: &'b LogScope,
        connection: &'b Connection,
        world: &'b dyn World,
    ) -> Exchange<'b> {
        let span = self.span.zip(kept.tracing.as_ref()).map(|(span, tracing)| {
            let Span { trace_id, id, parent_id, is_sampled, .. } = span;
            Span { tracing, trace_id, id, parent_id, is_sampled }
        });
        Exchange {
            host: kept.host.as_ref(),
            origin: kept.origin.as_ref(),
            canary: kept.canary.as_ref(),
            span,
            response: self.response,
            record: self.record,
            id: self.id,
            client: self.client,
            client_verdict: self.client_verdict,
            host_name: self.host_name,
            uri: self.uri,
            backend_name: self.backend_name,
            memory: self.memory,
            is_logged: self.is_logged,
            rerouting: self.rerouting,
            auth_response: self.auth_response,
            pod_header_size: self.pod_header_size,
            ..Exchange::new(&kept.scope, connection, self.request, world)
        }
    }

    /// The port that the client is taken to have dialled.
    pub fn public_port(&self) -> u16 {
        self.scope.public_port
    }

    /// In lower case, without a port.
    pub fn host_name(&self) -> &str {
        &self.host_name
    }

    /// After trusted proxies are seen through.
    pub fn client(&self) -> IpAddr {
        self.client
    }

    pub fn is_logged(&self) -> bool {
        let skipped = self.settings.access_log.as_ref().and_then(|log| log.unless.as_ref());
        self.is_logged && !skipped.is_some_and(|condition| condition.holds(self).unwrap_or(false))
    }

    /// Finds the host, reads the URI, and refuses a request that is open to two readings.
    pub(crate) fn admit(&mut self) -> Result<&'a Host, Failure> {
        let invalid_host = || FailureReason::InvalidHost.with(StatusCode::BAD_REQUEST);
        let request = &mut self.request;
        let headers = &request.headers;
        if headers.get_all("host").count() > 1 {
            return Err(invalid_host());
        }
        if headers.get_all("authorization").count() > 1 {
            let failure = FailureReason::MalformedRequest.with(StatusCode::BAD_REQUEST);
            return Err(failure.with_detail("it has several Authorization headers"));
        }
        match headers.get("host") {
            Some(authority) => {
                self.host_name = host::name_of(authority).ok_or_else(invalid_host)?
            }
            None if request.version == Version::HTTP_10 => {}
            None => return Err(invalid_host()),
        }
        let host = self.scope.hold_host(self.world.host(&self.host_name));
        if let Some(own) = &host.settings {
            self.settings = own;
            self.client = own.trust.client_of(self.connection, headers);
        }
        let limits = host.head_limits.unwrap_or(self.settings.client.head());
        if self.scope.has_own_head_limits {
            limits.check(request)?;
        }
        request.headers.retain(|name| limits.names.allow(name));
        if matches!(request.method, Method::TRACE | Method::CONNECT) {
            return Err(FailureReason::MethodNotAllowed.with(StatusCode::METHOD_NOT_ALLOWED));
        }
        let invalid_path = || FailureReason::InvalidPath.with(StatusCode::BAD_REQUEST);
        self.uri = Uri::parse(&request.target).ok_or_else(invalid_path)?;
        self.host = Some(host);
        Ok(host)
    }

    /// Returns false, and changes nothing, if the URI is too long.
    pub(crate) fn set_uri(&mut self, uri: Uri) -> bool {
        if uri.path.len() + uri.query.len() > MAX_VALUE.max(2 * self.request.target.len()) {
            return false;
        }
        self.uri = uri;
        self.rewritten = true;
        true
    }

    /// Makes this the route whose error pages, response steps and logging apply.
    pub(crate) fn enter(&mut self, route: &'a Route) {
        self.route = Some(route);
        self.is_logged = route.logged;
    }

    #[inline]
    pub(crate) fn note(&self, write: impl FnOnce(&Trail)) {
        if let Some(trail) = self.trail {
            write(trail);
        }
    }

    pub(crate) fn unix_time(&self) -> u64 {
        self.world.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
    }

    pub(crate) fn drop_body(&mut self) {
        if self.request.body != BodyLength::None {
            self.request.body = BodyLength::Known(0);
        }
    }

    pub(crate) fn method(&self) -> &Method {
        if self.rerouting.is_sent_on_as_get { &Method::GET } else { &self.request.method }
    }

    pub(crate) fn scheme(&self) -> &'static [u8] {
        if self.connection.tls.is_some() { b"https" } else { b"http" }
    }

    pub(crate) fn public_scheme(&self) -> &[u8] {
        match self.connection.proxied {
            Some(proxied) if proxied.destination.port() == 443 => b"https",
            _ => self.forwarded("x-forwarded-proto").unwrap_or(self.scheme()),
        }
    }

    /// With the port, if one was sent.
    pub(crate) fn public_authority(&self) -> &[u8] {
        let forwarded =
            self.forwarded("x-forwarded-host").and_then(|list| list.split(|&b| b == b',').next());
        forwarded.or(self.request.headers.get("host")).unwrap_or(b"_")
    }

    /// What a balancer in front says about the request, if that is believed.
    pub(crate) fn forwarded(&self, name: &str) -> Option<&[u8]> {
        if self.settings.trust.forwarded_headers { self.request.headers.get(name) } else { None }
    }

    /// The client's target, unless a step has changed the URI.
    pub(crate) fn sent_target(&self) -> Option<&[u8]> {
        if self.rewritten { None } else { Some(&self.request.target) }
    }

    /// The target to send to a pod.
    pub(crate) fn target(&self) -> Vec<u8> {
        if self.rewritten { self.uri.to_target() } else { self.request.target.clone() }
    }
}

impl Attempt {
    pub fn new(endpoint: SocketAddr, began: Instant) -> Self {
        Self {
            endpoint,
            began,
            status: None,
            body_bytes: 0,
            connected_after: None,
            answered_after: None,
            duration: Duration::ZERO,
            fault: None,
        }
    }
}
