use std::sync::Arc;
use std::time::Duration;

use super::Call;
use http::StatusCode;

use crate::{
    Action, BackendId, BackendTls, CachePolicy, Host, LocalCall, Pass, Response, ResponseStep,
    SetHeader, Template,
};

/// How a request is sent to a backend.
#[derive(Clone, Debug)]
pub struct Forward {
    /// It is empty if only `pass` leads anywhere.
    pub backend: BackendId,
    pub pass: Option<Arc<Pass>>,
    /// For when the backend has no endpoints. Without it, that is a 503.
    pub fallback: Option<Action>,
    pub protocol: Protocol,
    pub encryption: Encryption,
    /// Without this or the host's, TLS sends no name and verifies nothing.
    pub tls: Option<Arc<BackendTls>>,
    /// The name for TLS, where `tls` is unset.
    pub server_name: Option<Template>,
    /// Instead of the client's.
    pub method: Option<Template>,
    /// Each replaces the client's header of that name, or removes it if the value is empty.
    pub headers: Arc<[SetHeader]>,
    /// Without this, a pod gets none of the client's headers.
    pub passes_headers: bool,
    /// Each is sent beside any other header of its name.
    pub added_headers: Arc<[SetHeader]>,
    /// Instead of the request's. It is sent as it is, before the request's query.
    pub path: Option<Template>,
    /// For FastCGI, beside the `HTTP_` ones.
    pub parameters: Arc<[SetHeader]>,
    /// Whether a new client is given the backend's affinity cookie.
    pub sets_cookie: bool,
    pub mirrors: Arc<[Mirror]>,
    pub cache: Option<Arc<CachePolicy>>,
    pub buffering: Buffering,
    pub timeouts: Timeouts,
    pub deadlines: Deadlines,
    pub retry: Retry,
    /// With this header a pod has the request routed again, to the target that it holds.
    pub redirect_header: Option<&'static str>,
    /// Whether the route's error routes also catch a pod's statuses.
    pub intercepts_errors: bool,
    /// Run on a pod's response, before any others.
    pub response: Arc<[ResponseStep]>,
}

/// Where a copy of a request goes. Its response is dropped.
#[derive(Clone, Debug)]
pub enum Mirror {
    Url {
        call: Call,
        has_body: bool,
    },
    Local {
        call: LocalCall,
        has_body: bool,
    },
    /// It gets `count` in `total` requests.
    Backend {
        forward: Box<Forward>,
        count: u32,
        total: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Http10,
    Http1,
    Http2,
    FastCgi,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encryption {
    None,
    Tls,
    /// TLS if the client uses it.
    LikeClient,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffering {
    /// Whether the whole body is read before a pod is asked, which lets it be sent again.
    pub request: bool,
    /// How much of it may stay in memory.
    pub request_memory: usize,
    pub max_response_head: usize,
    /// Whether the response is read ahead of a slow client, which frees the pod sooner.
    pub response: bool,
    /// With this header a pod says `yes` or `no` to that.
    pub response_header: Option<&'static str>,
    /// With this header a pod says how many bytes a second its client gets.
    pub rate_header: Option<&'static str>,
    /// How much of a response may go to disk.
    pub response_disk: u64,
    /// Only for a response that is read ahead.
    pub throttle: Option<Throttle>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Throttle {
    /// Zero is no limit.
    pub bytes_per_second: u64,
    /// This much goes out at full speed.
    pub after: u64,
}

/// `send` and `read` measure gaps, not the whole transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeouts {
    pub connect: Duration,
    pub send: Duration,
    pub read: Duration,
}

/// How long it may take until the whole response has come. An upgraded connection is exempt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deadlines {
    /// For all attempts together.
    pub request: Option<Duration>,
    pub attempt: Option<Duration>,
}

/// When another attempt is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retry {
    /// In all, the first one too. `None` is one for each endpoint.
    pub attempts: Option<u32>,
    /// No attempt begins later than this after the first.
    pub deadline: Option<Duration>,
    /// The wait before each further attempt.
    pub pause: Duration,
    pub on_error: bool,
    pub on_timeout: bool,
    pub on_malformed: bool,
    pub on_status: Vec<StatusCode>,
    /// Whether POST, PATCH and LOCK are sent again after a pod may have seen them.
    pub non_idempotent: bool,
    /// No request is sent again after that, whatever its method.
    pub only_unsent: bool,
}

impl Forward {
    /// What it asks of TLS, if it uses that: its own settings, or else its host's.
    pub fn tls_demands<'a>(&'a self, host: Option<&'a Host>) -> Option<&'a Arc<BackendTls>> {
        let of_host = host.and_then(|host| host.backend_tls.as_ref());
        // As in nginx, the host's default is not for gRPC, unless that would skip a verification.
        let of_host = of_host.filter(|tls| self.protocol != Protocol::Http2 || tls.verifies());
        self.tls.as_ref().or(of_host)
    }

    /// Only a response that is read ahead is cached, and none that sends its request elsewhere.
    pub fn lets_cache(&self, head: &Response) -> bool {
        self.buffering.reads_ahead(head)
            && self.redirect_header.is_none_or(|name| head.headers.get(name).is_none())
    }

    /// How long a pod may take to begin its response.
    pub fn longest_silence(&self) -> Duration {
        let deadlines = self.deadlines.request.into_iter().chain(self.deadlines.attempt);
        deadlines.fold(self.timeouts.read, Duration::min)
    }
}

impl Buffering {
    pub fn reads_ahead(&self, head: &Response) -> bool {
        let asked = self.response_header.and_then(|name| head.headers.get(name));
        asked.map_or(self.response, |asked| asked.eq_ignore_ascii_case(b"yes"))
    }
}

impl Mirror {
    /// Whether a request's body must have been read whole before it can be copied.
    pub fn needs_buffering(&self) -> bool {
        matches!(self, Self::Url { has_body: true, .. } | Self::Local { has_body: true, .. })
    }
}
