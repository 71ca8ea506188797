use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant, SystemTime};

use http::{Method, StatusCode, Version};

use crate::message::{host, uri::Uri};
use crate::pattern::Captures;
use crate::{Listener, Request, Response, Route, Snapshot};

/// What is known of a client's connection.
#[derive(Debug)]
pub struct Connection {
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: Option<TlsSession>,
}

#[derive(Debug)]
pub struct TlsSession {
    pub server_name: Option<String>,
    pub version: rustls::ProtocolVersion,
    pub cipher: rustls::CipherSuite,
}

/// One request and all that becomes of it. Steps change it, and variables read it.
pub struct Exchange<'a> {
    pub snapshot: &'a Snapshot,
    pub listener: &'a Listener,
    pub connection: &'a Connection,
    pub request: Request,
    /// The route of the rule that matched.
    pub route: Option<&'a Route>,
    pub response: Option<Response>,
    pub record: Record,
    pub(crate) id: u128,
    pub(crate) client: IpAddr,
    /// Empty if an HTTP/1.0 client named none.
    pub(crate) host: String,
    pub(crate) uri: Uri,
    /// Until a step changes the URI, the pod gets the target exactly as the client sent it.
    pub(crate) rewritten: bool,
    pub(crate) captures: Captures,
}

/// What the proxy measured, for the log.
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
}

impl<'a> Exchange<'a> {
    /// `id` is a random number that names the request in logs.
    pub fn new(
        snapshot: &'a Snapshot,
        listener: &'a Listener,
        connection: &'a Connection,
        request: Request,
        id: u128,
    ) -> Self {
        Self {
            snapshot,
            listener,
            connection,
            request,
            route: None,
            response: None,
            record: Record::default(),
            id,
            client: connection.peer.ip(),
            host: String::new(),
            uri: Uri::default(),
            rewritten: false,
            captures: Captures::new(),
        }
    }

    /// Reads the host and the URI, and refuses a request that is open to two readings.
    pub(crate) fn admit(&mut self) -> Result<(), StatusCode> {
        const BAD: StatusCode = StatusCode::BAD_REQUEST;
        let request = &mut self.request;
        let allowed_names = self.snapshot.settings.client.header_names;
        request.headers.retain(|name| allowed_names.allow(name));
        let headers = &request.headers;
        if ["host", "authorization"].iter().any(|name| headers.get_all(name).count() > 1) {
            return Err(BAD);
        }
        match headers.get("host") {
            Some(authority) => self.host = host::name_of(authority).ok_or(BAD)?,
            None if request.version == Version::HTTP_10 => {}
            None => return Err(BAD),
        }
        if matches!(request.method, Method::TRACE | Method::CONNECT) {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        self.uri = Uri::parse(&request.target).ok_or(BAD)?;
        Ok(())
    }

    pub(crate) fn scheme(&self) -> &'static [u8] {
        if self.connection.tls.is_some() { b"https" } else { b"http" }
    }

    /// The `Host` as it was sent, port and all.
    pub(crate) fn authority(&self) -> &[u8] {
        self.request.headers.get("host").unwrap_or(b"_")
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
        }
    }
}
