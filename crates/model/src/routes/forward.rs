use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode, Version};

use crate::{
    Action, BackendId, BackendTls, Exchange, Headers, Mirror, Request, ResponseStep, SetHeader,
    Template,
};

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
    pub encryption: Encryption,
    /// Without this or the host's, TLS sends no name and verifies nothing.
    pub tls: Option<Arc<BackendTls>>,
    /// The name for TLS, where `tls` is unset.
    pub server_name: Option<Template>,
    /// Instead of the client's.
    pub method: Option<Template>,
    /// Each replaces the client's header of that name, or removes it if the value is empty.
    pub headers: Arc<[SetHeader]>,
    /// For FastCGI, beside the `HTTP_` ones.
    pub parameters: Arc<[SetHeader]>,
    /// Whether a new client is given the backend's affinity cookie.
    pub sets_cookie: bool,
    pub mirror: Option<Arc<Mirror>>,
    pub buffering: Buffering,
    pub timeouts: Timeouts,
    pub retry: Retry,
    /// With this header a pod has the request routed again, to the target that it holds.
    pub redirect_header: Option<&'static str>,
    /// Whether the route's error routes also catch a pod's statuses.
    pub intercepts_errors: bool,
    /// Run on a pod's response, before any others.
    pub response: Arc<[ResponseStep]>,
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
    /// How much of a response may go to disk.
    pub response_disk: u64,
    /// Only for a response that is read ahead.
    pub throttle: Option<Throttle>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Throttle {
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
    /// No request is sent again after that, whatever its method.
    pub only_unsent: bool,
}

impl Forward {
    /// The head that a pod gets. For FastCGI, its headers are the parameters.
    pub fn request(&self, exchange: &Exchange) -> Request {
        let received = &exchange.request;
        let mut headers = outgoing_headers(&self.headers, exchange);
        let version = match self.protocol {
            Protocol::Http10 => Version::HTTP_10,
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
            Protocol::FastCgi => {
                headers = self.as_parameters(&headers, exchange);
                received.version
            }
        };
        let method = self
            .method
            .as_ref()
            .and_then(|method| Method::from_bytes(&method.render(exchange)).ok());
        let method = method.unwrap_or_else(|| exchange.method().clone());
        let body = received.body;
        Request { method, target: exchange.target(), version, headers, body }
    }

    pub fn uses_tls(&self, exchange: &Exchange) -> bool {
        self.encryption == Encryption::Tls
            || (self.encryption == Encryption::LikeClient && exchange.connection.tls.is_some())
    }

    /// RFC 3875, section 4.1.18.
    fn as_parameters(&self, headers: &Headers, exchange: &Exchange) -> Headers {
        let mut parameters = Headers::default();
        for SetHeader { name, value } in &*self.parameters {
            // PHP takes an `HTTPS` that is there at all for on.
            match value.render(exchange) {
                value if value.is_empty() && &**name == "HTTPS" => {}
                value => parameters.append(&**name, value),
            }
        }
        let mut joined = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in headers.iter() {
            let name = String::from_utf8_lossy(name).to_ascii_uppercase().replace('-', "_");
            joined.entry(format!("HTTP_{name}")).or_default().push(value);
        }
        joined.retain(|name, _| parameters.get(name).is_none());
        for (name, values) in joined {
            let separator: &[u8] = if name == "HTTP_COOKIE" { b"; " } else { b", " };
            parameters.append(name, values.join(separator));
        }
        parameters
    }
}

/// The headers that are set here and by the host, and then the rest of the client's.
pub(super) fn outgoing_headers(set: &[SetHeader], exchange: &Exchange) -> Headers {
    let received = &exchange.request.headers;
    let set = || set.iter().chain(exchange.host.into_iter().flat_map(|host| &host.request_headers));
    let mut headers = Headers::with_capacity(received.len() + set().count(), received.size() + 512);
    for SetHeader { name, value } in set() {
        headers.append_with(name, |out| value.write(exchange, out));
    }
    for (name, value) in received.iter() {
        let is = |other: &str| name.eq_ignore_ascii_case(other.as_bytes());
        if !HOP_BY_HOP.into_iter().any(is) && !set().any(|header| is(&header.name)) {
            headers.append(name, value);
        }
    }
    if let Some(span) = &exchange.span {
        headers.set("traceparent", span.to_string());
        if span.parent_id.is_none() {
            headers.remove("tracestate");
        }
    }
    headers
}
