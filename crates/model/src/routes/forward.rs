use std::sync::Arc;
use std::time::Duration;

use http::{StatusCode, Version};

use crate::{Action, BackendId, Exchange, Headers, Request, SetHeader};

/// These concern the client's connection alone. The proxy writes its own.
const HOP_BY_HOP: [&str; 7] =
    ["connection", "content-length", "expect", "keep-alive", "te", "transfer-encoding", "upgrade"];

/// How a request is sent to a backend.
#[derive(Clone, Debug)]
pub struct Forward {
    pub backend: BackendId,
    /// For when the backend has no endpoints. Without it, that is a 503.
    pub fallback: Option<Action>,
    pub protocol: Protocol,
    pub tls: bool,
    /// Each replaces the client's header of that name, or removes it if the value is empty.
    pub headers: Arc<[SetHeader]>,
    /// Response headers that the client does not get.
    pub hidden: Arc<[Box<str>]>,
    /// Whether the whole body is read before a pod is asked, which lets it be sent again.
    pub buffer_request: bool,
    pub timeouts: Timeouts,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Http1,
    Http2,
}

/// `send` and `read` measure gaps, not the whole transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeouts {
    pub connect: Duration,
    pub send: Duration,
    pub read: Duration,
}

/// When another attempt is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retry {
    /// In all, the first one too. `None` is one for each endpoint.
    pub attempts: Option<u32>,
    /// No attempt begins later than this after the first.
    pub deadline: Option<Duration>,
    pub on_error: bool,
    pub on_timeout: bool,
    pub on_malformed: bool,
    pub on_status: Vec<StatusCode>,
    /// Whether POST, PATCH and LOCK are sent again after a pod may have seen them.
    pub non_idempotent: bool,
}

impl Forward {
    /// The head that a pod gets.
    pub fn request(&self, exchange: &Exchange) -> Request {
        let received = &exchange.request;
        let fields = received.headers.len() + self.headers.len();
        let mut headers = Headers::with_capacity(fields, received.headers.size() + 512);
        for SetHeader { name, value } in &*self.headers {
            headers.append_with(name, |out| value.write(exchange, out));
        }
        for (name, value) in received.headers.iter() {
            let is = |other: &str| name.eq_ignore_ascii_case(other.as_bytes());
            if !HOP_BY_HOP.into_iter().any(is) && !self.headers.iter().any(|set| is(&set.name)) {
                headers.append(name, value);
            }
        }
        let version = match self.protocol {
            Protocol::Http1 => {
                if let Some(protocol) = received.upgrade() {
                    headers.append("Upgrade", protocol);
                    headers.set("Connection", "upgrade");
                }
                Version::HTTP_11
            }
            Protocol::Http2 => {
                if received.headers.has_token("te", "trailers") {
                    headers.append("te", "trailers");
                }
                Version::HTTP_2
            }
        };
        let (method, body) = (received.method.clone(), received.body);
        Request { method, target: exchange.target(), version, headers, body }
    }
}
