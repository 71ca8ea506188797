use std::fmt;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use crate::{
    Certificate, Collector, Compression, Condition, Escape, Failure, FailureReason, HandshakeAuth,
    OffLimits, Request, ResponseStep, Template, TlsPolicy, Trust,
};

/// What holds for the whole proxy, or before a rule is known.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` leaves the number to the machine.
    pub workers: Option<NonZeroUsize>,
    /// How long requests may take to finish once the proxy is told to stop.
    pub drain_timeout: Duration,
    /// Of clients, for each worker.
    pub max_connections: u64,
    /// For all the bodies that are buffered on disk.
    pub max_spooled_bytes: u64,
    /// For all the responses that are cached.
    pub max_cached_bytes: u64,
    pub off_limits: OffLimits,
    pub client: ClientLimits,
    pub pool: PoolLimits,
    pub stream: StreamLimits,
    pub tls: TlsSettings,
    /// The port that `Alt-Svc` names, instead of that of the request.
    pub http3_port: Option<NonZeroU16>,
    pub trust: Trust,
    /// Whether a request that brings no ID gets one.
    pub makes_request_ids: bool,
    pub resolves_ipv6: bool,
    /// Run on every response, before the route's own.
    pub response: Vec<ResponseStep>,
    /// The first that the client accepts is used.
    pub compression: Vec<Compression>,
    pub access_log: Option<AccessLog>,
    pub stream_log: Option<AccessLog>,
    pub logs_failures: bool,
    pub collector: Option<Collector>,
    pub geo: Option<GeoSettings>,
    /// The HTML of an answer that the proxy gives by itself.
    pub page: fn(StatusCode) -> String,
}

#[derive(Clone, Copy, Debug)]
pub struct ClientLimits {
    /// For the TLS handshake, and for each whole request head.
    pub head_timeout: Duration,
    pub proxy_header_timeout: Duration,
    /// The longest gap in a request body.
    pub body_timeout: Duration,
    /// The longest that a client may leave its response unread.
    pub send_timeout: Duration,
    /// How long a connection stays open between requests.
    pub idle_timeout: Duration,
    pub max_requests: u64,
    /// A connection that is older closes after its next response.
    pub max_age: Option<Duration>,
    /// The size of a request line or a header line.
    pub max_line: usize,
    pub max_head: usize,
    pub http2: bool,
    pub max_streams: u32,
    pub header_names: HeaderNames,
}

/// What a request's head may be like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeadLimits {
    pub max_line: usize,
    pub max_size: usize,
    pub names: HeaderNames,
}

/// Which request headers are passed on. Many frameworks read `X_User` as `X-User`, which would let
/// a client forge a header that the proxy sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeaderNames {
    LettersDigitsDashes,
    UnderscoresToo,
    Any,
}

/// For connections to pods that are kept between requests.
#[derive(Clone, Copy, Debug)]
pub struct PoolLimits {
    /// For each worker.
    pub max_idle: usize,
    pub idle_timeout: Duration,
    pub max_requests: u64,
    pub max_age: Duration,
}

#[derive(Clone, Debug)]
pub struct AccessLog {
    pub format: Template,
    pub escape: Escape,
    pub destination: Arc<Destination>,
    pub unless: Option<Condition>,
}

#[derive(Debug, PartialEq)]
pub enum Destination {
    StandardOutput,
    File(PathBuf),
    /// Over UDP.
    Syslog {
        host: String,
        port: u16,
        tag: &'static str,
    },
}

#[derive(Clone, Debug)]
pub struct TlsSettings {
    pub policy: TlsPolicy,
    /// For names that have none of their own. Without it the proxy makes one up.
    pub default_certificate: Option<Arc<Certificate>>,
    /// For the names that they cover.
    pub more_certificates: Vec<Arc<Certificate>>,
    /// Offered by ALPN, instead of the versions of HTTP.
    pub protocols: Option<&'static [&'static str]>,
    pub clients: Option<HandshakeAuth>,
    /// Refuses a handshake for a name that no host has.
    pub refuses_unknown_names: bool,
    pub caches_sessions: bool,
    pub issues_tickets: bool,
    /// An older session is not resumed.
    pub session_lifetime: Duration,
    /// Without it, only the process that has issued a ticket can read it.
    pub ticket_key: Option<TicketKey>,
    pub staples_ocsp: bool,
}

/// It prints as its name alone.
#[derive(Clone)]
pub struct TicketKey(pub Arc<[u8]>);

impl fmt::Debug for TicketKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TicketKey")
    }
}

/// For TCP and UDP.
#[derive(Clone, Debug)]
pub struct StreamLimits {
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
    /// At connecting. `None` is one for each endpoint.
    pub attempts: Option<u32>,
    pub deadline: Option<Duration>,
    /// A UDP session ends when each datagram has had this many. 0 leaves it to the timeout.
    pub responses: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GeoSettings {
    /// MaxMind databases.
    pub files: Vec<PathBuf>,
    pub reload_interval: Option<Duration>,
}

impl TlsSettings {
    pub fn certificate_for(
        &self,
        name: &str,
        is_usable: impl Fn(&Certificate) -> bool,
    ) -> Option<&Arc<Certificate>> {
        let all = self.default_certificate.iter().chain(&self.more_certificates);
        let best = Certificate::best_for(name, all.filter(|certificate| is_usable(certificate)));
        best.or(self.default_certificate.as_ref())
    }
}

impl ClientLimits {
    pub fn head(&self) -> HeadLimits {
        HeadLimits { max_line: self.max_line, max_size: self.max_head, names: self.header_names }
    }
}

impl HeadLimits {
    /// For a head that was read within wider limits.
    pub(crate) fn check(&self, request: &Request) -> Result<(), Failure> {
        let first_line =
            request.method.as_str().len() + request.target.len() + "  HTTP/1.1\r\n".len();
        let is_too_long = |(name, value): (&[u8], &[u8])| {
            name.len() + value.len() + ": \r\n".len() > self.max_line
        };
        if first_line > self.max_line {
            Err(FailureReason::HeadTooLarge.with(StatusCode::URI_TOO_LONG))
        } else if first_line + request.headers.size() > self.max_size
            || request.headers.iter().any(is_too_long)
        {
            Err(FailureReason::HeadTooLarge.with(StatusCode::BAD_REQUEST))
        } else {
            Ok(())
        }
    }
}

impl HeaderNames {
    pub fn allow(self, name: &[u8]) -> bool {
        let is_plain = |byte: &u8| crate::is_plain_name_byte(*byte);
        match self {
            Self::LettersDigitsDashes => name.iter().all(is_plain),
            Self::UnderscoresToo => name.iter().all(|byte| is_plain(byte) || *byte == b'_'),
            Self::Any => true,
        }
    }
}
