use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use crate::{Certificate, Escape, Template};

/// What holds for the whole proxy, or before a rule is known.
#[derive(Debug)]
pub struct Settings {
    /// `None` leaves the number to the machine.
    pub workers: Option<NonZeroUsize>,
    /// How long requests may take to finish once the proxy is told to stop.
    pub drain_timeout: Duration,
    pub client: ClientLimits,
    pub pool: PoolLimits,
    pub access_log: Option<AccessLog>,
    /// For names that have none of their own. Without it the proxy makes one up.
    pub default_certificate: Option<Arc<Certificate>>,
    /// The HTML of an answer that the proxy gives by itself.
    pub page: fn(StatusCode) -> String,
}

#[derive(Debug)]
pub struct ClientLimits {
    /// For the TLS handshake, and for each whole request head.
    pub head_timeout: Duration,
    /// The longest gap in a request body.
    pub body_timeout: Duration,
    /// The longest that a client may leave its response unread.
    pub send_timeout: Duration,
    /// How long a connection stays open between requests.
    pub idle_timeout: Duration,
    pub max_requests: u64,
    /// The size of a request line or a header line.
    pub max_line: usize,
    pub max_head: usize,
    pub http2: bool,
    pub max_streams: u32,
    pub header_names: HeaderNames,
}

/// Which request headers are passed on. Many frameworks read `X_User` as `X-User`, which would let
/// a client forge a header that the proxy sets.
#[derive(Clone, Copy, Debug)]
pub enum HeaderNames {
    LettersDigitsDashes,
    UnderscoresToo,
    Any,
}

/// For connections to pods that are kept between requests.
#[derive(Debug)]
pub struct PoolLimits {
    /// For each worker.
    pub max_idle: usize,
    pub idle_timeout: Duration,
    pub max_requests: u64,
    pub max_age: Duration,
}

#[derive(Debug)]
pub struct AccessLog {
    pub format: Template,
    pub escape: Escape,
}

impl HeaderNames {
    pub(crate) fn allow(self, name: &[u8]) -> bool {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
        match self {
            Self::LettersDigitsDashes => name.iter().all(is_plain),
            Self::UnderscoresToo => name.iter().all(|byte| is_plain(byte) || *byte == b'_'),
            Self::Any => true,
        }
    }
}
