//! The facts that a template can show.

use std::sync::Arc;

use crate::{CertificateField, Lookup};

/// A fact about an exchange that a template can show.
///
/// The `Public` ones say how the client addressed us, which can differ from how the request came.
#[derive(Clone, Debug, PartialEq)]
pub enum Variable {
    /// After trusted proxies are seen through.
    ClientAddress,
    PeerAddress,
    PeerPort,
    /// The two together.
    PeerSocket,
    /// From the PROXY protocol.
    ProxiedAddress,
    ProxiedPort,
    LocalAddress,
    LocalPort,
    /// `:8080`, or nothing for the scheme's usual port.
    LocalPortSuffix,
    /// `TCP` or `UDP`.
    Transport,
    Scheme,
    PublicScheme,
    /// With the port, if the client sent one.
    PublicAuthority,
    PublicHost,
    PublicPort,

    /// `on` over TLS.
    TlsFlag,
    TlsVersion,
    TlsCipher,
    TlsGroup,
    TlsServerName,
    /// `SUCCESS`, `NONE`, or `FAILED:` and why.
    ClientVerdict,
    ClientCertificate(CertificateField),

    RequestLine,
    Method,
    Version,
    /// The name that was routed on: lower case, no port.
    Host,
    /// The name of the host that took the request, as it was declared.
    HostName,
    /// The path and query as the client sent them.
    Target,
    TargetWithoutFinalSlash,
    /// Normalised and decoded.
    Path,
    /// What follows this prefix in the path, encoded, and as the client sent it where that is safe.
    PathAfter(Box<str>),
    /// The path, and then this file name if the path ends in a slash.
    PathOrIndex(Box<str>),
    /// What follows the last dot of the path's last segment.
    Extension,
    Query,
    /// `?` if there is a query.
    QueryMark,
    Argument(Box<str>),
    Header(Box<str>),
    /// The same, with `_` and `-` counted as one character.
    HeaderLike(Box<str>),
    Cookie(Box<str>),
    /// The client's `X-Forwarded-For`, with this address added.
    ForwardedChain(Box<Variable>),
    /// The user name that the client gave for basic authentication, right or wrong.
    BasicUser,
    /// 32 hex digits, made here.
    RandomId,
    /// The time in 8 hex digits, a dash, and 24 of those.
    TimedId,
    /// The client's `X-Request-ID`, or else the random one.
    RequestId,
    TraceId,
    SpanId,
    /// A group of the last pattern that matched.
    Capture(usize),
    /// What a step, or a group of this name, has stored.
    Slot(Arc<str>),
    Lookup(Arc<Lookup>),
    Constant(Box<str>),
    /// The first of these that is not empty.
    FirstOf(Box<[Variable]>),
    Encoded(Encoding, Box<Variable>),
    Geo(GeoField),

    /// The kind of the object that the route is from, in lower case.
    ObjectKind,
    Namespace,
    Ingress,
    Service,
    ServicePort,
    RulePath,
    Backend,
    /// The host and port that a [`crate::Pass`] leads to, or else the backend.
    PassAuthority,
    /// Empty unless a canary took the request.
    Canary,

    AuthStatus,
    AuthHeader(Box<str>),
    /// A cookie that the auth server set.
    AuthCookie(Box<str>),
    /// The status that led to this error route.
    CaughtStatus,
    /// As the pod sent it.
    PodHeader(Box<str>),
    /// A cookie that the pod set.
    PodCookie(Box<str>),
    Status,
    /// Why the proxy has refused or failed the request.
    FailureReason,
    ResponseHeader(Box<str>),
    BytesReceived,
    BytesSent,
    BodyBytesSent,
    Duration,
    /// The local time, in a `strftime` format.
    Time(&'static str),
    /// One value for each attempt, with commas between.
    Attempts(AttemptField),
    CacheStatus,
    Counter(Counter),
    /// The name of the machine, or pod, that the proxy runs on.
    Machine,
    Unset,
}

/// Percent-encodings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// Of what may not stand in a path.
    Path,
    /// Of all but letters, digits and `-._~`.
    Component,
    /// The same, but the characters of Base64 stay.
    Pem,
    /// Of what would end an argument, if the client's path had anything to decode.
    Argument,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttemptField {
    Endpoint,
    Status,
    BodyBytes,
    ConnectTime,
    HeaderTime,
    Duration,
}

/// A place in the record that a MaxMind database has for an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeoField {
    /// How the name of its database ends, such as `City`.
    pub database: &'static str,
    /// Keys and indexes, with spaces between.
    pub path: &'static str,
}

/// Of the whole process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counter {
    Accepted,
    Open,
    Requests,
    InFlight,
    /// Connections with no request in flight.
    Idle,
}
