//! Why the proxy has refused or failed a request or a connection.

use std::fmt;

use http::StatusCode;

use crate::Provenance;

/// An error of the proxy's own. It cannot answer with one in any other way, so each has a reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub status: StatusCode,
    pub reason: FailureReason,
    /// What was seen, where the reason does not say it all. It holds no credentials and no query.
    pub detail: Option<String>,
    /// The setting that has asked for it.
    pub by: Option<Provenance>,
}

/// Declares each reason with its name, and with the sentence that the log and the manual show.
macro_rules! reasons {
    ($($reason:ident = $name:literal: $meaning:literal,)*) => {
        /// Users alert on these names, so none is ever changed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum FailureReason {
            $(#[doc = $meaning] $reason,)*
        }

        impl FailureReason {
            pub const ALL: &[Self] = &[$(Self::$reason),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$reason => $name,)*
                }
            }

            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$reason => $meaning,)*
                }
            }
        }
    };
}

reasons! {
    TooManyConnections = "too_many_connections": "The worker has as many connections as it may",
    ProxyHeaderInvalid = "proxy_header_invalid": "The connection lacks its header of the PROXY protocol",
    TlsUnknownName = "tls_unknown_name": "Nothing is served under the name in the handshake",
    TlsIncompatible = "tls_incompatible": "The client and narthex share no TLS version, cipher or protocol",
    TlsCertificateRejected = "tls_certificate_rejected": "The client did not accept narthex's certificate",
    TlsHandshakeTimeout = "tls_handshake_timeout": "The client did not finish its handshake in time",
    TlsHandshakeFailed = "tls_handshake_failed": "The client broke off its handshake, or garbled it",
    PlainHttpOnTlsPort = "plain_http_on_tls_port": "The client spoke without TLS to a port for TLS",
    Http2ProtocolError = "http2_protocol_error": "The client broke the rules of HTTP/2, or flooded its connection",
    Http3ProtocolError = "http3_protocol_error": "The client broke the rules of HTTP/3, or flooded its connection",

    MalformedRequest = "malformed_request": "The request is not valid HTTP, or can be read in two ways",
    HeadTooLarge = "head_too_large": "The request's URL or headers are over the limit",
    HeadTimeout = "head_timeout": "The request's headers did not arrive in time",
    InvalidHost = "invalid_host": "The request has no Host header, several, or one that is no name",
    InvalidPath = "invalid_path": "The request's path cannot be decoded, or climbs out of its folder",
    MethodNotAllowed = "method_not_allowed": "narthex passes on neither TRACE nor CONNECT",
    MisdirectedRequest = "misdirected_request": "The connection's handshake was for another host",
    ProtocolNotAllowed = "protocol_not_allowed": "The target group takes only HTTP/2, or only gRPC",
    TooManyProxies = "too_many_proxies": "X-Forwarded-For has more addresses than an ALB takes",
    BodyTooLarge = "body_too_large": "The request's body is over the limit",
    BodyTimeout = "body_timeout": "The client stopped sending its body",
    BodyIncomplete = "body_incomplete": "The request's body broke off, or is not framed properly",
    PreconditionFailed = "precondition_failed": "The cached response is not the version that the request demands",
    RangeNotSatisfiable = "range_not_satisfiable": "The cached response lacks the range that the request asks for",
    ClientLeft = "client_left": "The client left before it had a response",
    SendTimeout = "send_timeout": "The client stopped reading its response",

    NoRoute = "no_route": "No rule takes this host and path",
    RouteRefused = "route_refused": "A guard or a setting of the rule cannot be applied, as a diagnosis tells",
    FixedResponse = "fixed_response": "A manifest asks for this status",
    RewriteLoop = "rewrite_loop": "The request was routed again more than ten times",
    RoutingFailed = "routing_failed": "A pattern gave up, a value grew too long, or a rewrite leads nowhere",

    ClientNotAllowed = "client_not_allowed": "A list of addresses keeps the client out",
    HeaderBlocked = "header_blocked": "The request's User-Agent or Referer is blocked",
    FirewallBlocked = "firewall_blocked": "A rule of the firewall has stopped the request or its response",
    FirewallCannotInspect = "firewall_cannot_inspect": "The request or its response is too much for the firewall, or cannot be parsed",
    RateLimited = "rate_limited": "The client is over its rate of requests",
    ConnectionLimited = "connection_limited": "The client has too many requests under way",
    CredentialsMissing = "credentials_missing": "The request has no password, token or session",
    CredentialsInvalid = "credentials_invalid": "The request's password or token is not accepted",
    ClientCertificateMissing = "client_certificate_missing": "The client showed no certificate",
    ClientCertificateInvalid = "client_certificate_invalid": "The client's certificate is not accepted",
    AuthServerDenied = "auth_server_denied": "The auth server answered 401 or 403",
    AuthServerFailed = "auth_server_failed": "The auth server or the sign-in provider gave no usable answer",
    SignInFailed = "sign_in_failed": "A sign-in could not be begun or finished",
    UserNotAllowed = "user_not_allowed": "The user has signed in, and is not of the groups or mail domains that may pass",

    BackendNotFound = "backend_not_found": "The rule names a backend that is absent or may not be used",
    NoEndpoints = "no_endpoints": "The Service is absent, or has no pod that is ready",
    BackendNotAllowed = "backend_not_allowed": "The Service or the snippet leads to an address that is off limits",
    BackendRefusedConnection = "backend_refused_connection": "The pod refused the connection",
    BackendUnreachable = "backend_unreachable": "No connection could be made to the pod",
    BackendTlsFailed = "backend_tls_failed": "The TLS handshake with the pod failed",
    BackendTimeout = "backend_timeout": "The pod did not answer in time",
    BackendClosed = "backend_closed": "The pod closed the connection without a response",
    BackendResponseInvalid = "backend_response_invalid": "The pod's response is not valid, or its headers are over the limit",
    BackendError = "backend_error": "The pod answered with an error, and narthex answered in its place",
    BackendRemoved = "backend_removed": "The pod left its Service, and its time to finish ran out",
    ResponseCutShort = "response_cut_short": "The response broke off after it had begun",

    OutOfDescriptors = "out_of_descriptors": "narthex has run out of file descriptors",
    CannotBuffer = "cannot_buffer": "The body cannot be written to the temporary folder",
}

impl Failure {
    pub const fn new(status: StatusCode, reason: FailureReason) -> Self {
        Self { status, reason, detail: None, by: None }
    }

    pub fn with_detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    /// What was seen, or else what its reason means.
    pub fn words(&self) -> &str {
        self.detail.as_deref().unwrap_or(self.reason.meaning())
    }

    pub fn by(self, setting: &Provenance) -> Self {
        Self { by: Some(setting.clone()), ..self }
    }
}

impl FailureReason {
    /// A failure for this reason that answers with `status`.
    pub const fn with(self, status: StatusCode) -> Failure {
        Failure::new(status, self)
    }
}

impl fmt::Display for FailureReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
