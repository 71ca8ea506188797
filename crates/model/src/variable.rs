use std::fmt::Display;
use std::io::Write;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Version;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::message::host::split_port;
use crate::{Attempt, Exchange, Headers};

/// A fact about an exchange that a template can show.
///
/// The `Public` ones say how the client addressed us, which can differ from how the request came.
#[derive(Clone, Debug, PartialEq)]
pub enum Variable {
    ClientAddress,
    ClientPort,
    LocalAddress,
    LocalPort,
    Scheme,
    PublicScheme,
    /// With the port, if the client sent one.
    PublicAuthority,
    PublicHost,
    PublicPort,

    RequestLine,
    Method,
    Version,
    /// The name that was routed on: lower case, no port.
    Host,
    /// The path and query as the client sent them.
    Target,
    TargetWithoutFinalSlash,
    /// Normalised and decoded.
    Path,
    EscapedPath,
    Query,
    /// `?` if there is a query.
    QueryMark,
    Argument(Box<str>),
    Header(Box<str>),
    Cookie(Box<str>),
    /// The user name that the client gave for basic authentication, right or wrong.
    BasicUser,
    /// 32 hex digits, made here.
    RandomId,
    /// A group of the last pattern that matched.
    Capture(usize),
    /// The first of these that is not empty.
    FirstOf(Box<[Variable]>),

    Namespace,
    Ingress,
    Service,
    ServicePort,
    RulePath,
    Backend,

    Status,
    ResponseHeader(Box<str>),
    BytesReceived,
    BytesSent,
    BodyBytesSent,
    Duration,
    /// The local time, in a `strftime` format.
    Time(&'static str),
    /// One value for each attempt, with commas between.
    Attempts(AttemptField),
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

impl Variable {
    /// Appends the value. `None`, with nothing appended, if the variable is unset.
    pub(crate) fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) -> Option<()> {
        let Exchange { connection, request, record, uri, .. } = exchange;
        let origin = || exchange.route.map(|route| &route.origin);
        match self {
            Self::ClientAddress => address(out, exchange.client),
            Self::ClientPort => number(out, connection.peer.port()),
            Self::LocalAddress => address(out, connection.local.ip()),
            Self::LocalPort => number(out, connection.local.port()),
            Self::Scheme | Self::PublicScheme => text(out, exchange.scheme()),
            Self::PublicAuthority => text(out, exchange.authority()),
            Self::PublicHost => text(out, split_port(exchange.authority()).0),
            Self::PublicPort => number(out, exchange.listener.public_port),

            Self::RequestLine => request_line(exchange, out),
            Self::Method => text(out, request.method.as_str()),
            Self::Version => text(out, version(request.version)),
            Self::Host => text(out, &exchange.host),
            Self::Target => text(out, &request.target),
            Self::TargetWithoutFinalSlash => {
                text(out, request.target.strip_suffix(b"/").unwrap_or(&request.target));
            }
            Self::Path => text(out, &uri.path),
            Self::EscapedPath => uri.write_escaped_path(out),
            Self::Query => text(out, Some(&uri.query).filter(|query| !query.is_empty())?),
            Self::QueryMark => text(out, if uri.query.is_empty() { "" } else { "?" }),
            Self::Argument(name) => text(out, named_value(&uri.query, b'&', name)?),
            Self::Header(name) => joined(out, &request.headers, name)?,
            Self::Cookie(name) => text(out, cookie(&request.headers, name)?),
            Self::BasicUser => text(out, basic_credentials(&request.headers)?.0),
            Self::RandomId => hex(out, exchange.id),
            Self::Capture(index) => text(out, exchange.captures.get(*index)?),
            Self::FirstOf(choices) => {
                let start = out.len();
                choices.iter().find(|v| v.write(exchange, out).is_some() && out.len() > start)?;
            }

            Self::Namespace => text(out, origin()?.object.as_ref()?.namespace()),
            Self::Ingress => text(out, origin()?.object.as_ref()?.name()),
            Self::Service => text(out, &origin()?.service),
            Self::ServicePort => text(out, &origin()?.port),
            Self::RulePath => text(out, &origin()?.path),
            Self::Backend => text(out, &origin()?.backend),

            Self::Status => text(out, exchange.response.as_ref()?.status.as_str()),
            Self::ResponseHeader(name) => joined(out, &exchange.response.as_ref()?.headers, name)?,
            Self::BytesReceived => number(out, record.bytes_received),
            Self::BytesSent => number(out, record.head_bytes_sent + record.body_bytes_sent),
            Self::BodyBytesSent => number(out, record.body_bytes_sent),
            Self::Duration => seconds(out, record.duration),
            Self::Time(format) => {
                let time = Timestamp::try_from(record.finished?).ok()?;
                display(out, time.to_zoned(TimeZone::system()).strftime(format));
            }
            Self::Attempts(field) => {
                let (first, rest) = record.attempts.split_first()?;
                field.write(first, out);
                for attempt in rest {
                    text(out, ", ");
                    field.write(attempt, out);
                }
            }
        }
        Some(())
    }
}

impl AttemptField {
    fn write(self, attempt: &Attempt, out: &mut Vec<u8>) {
        let mut time = |duration| match duration {
            Some(duration) => seconds(out, duration),
            None => text(out, "-"),
        };
        match self {
            Self::ConnectTime => time(attempt.connected_after),
            Self::HeaderTime => time(attempt.answered_after),
            Self::Duration => time(Some(attempt.duration)),
            Self::Endpoint => display(out, attempt.endpoint),
            Self::Status => text(out, attempt.status.as_ref().map_or("-", |code| code.as_str())),
            Self::BodyBytes => number(out, attempt.body_bytes),
        }
    }
}

fn request_line(exchange: &Exchange, out: &mut Vec<u8>) {
    if let Some(line) = &exchange.record.malformed_line {
        return text(out, line);
    }
    let request = &exchange.request;
    let (method, version) = (request.method.as_str().as_bytes(), version(request.version));
    for piece in [method, b" ", &request.target, b" ", version.as_bytes()] {
        text(out, piece);
    }
}

fn version(version: Version) -> &'static str {
    match version {
        Version::HTTP_10 => "HTTP/1.0",
        Version::HTTP_2 => "HTTP/2.0",
        _ => "HTTP/1.1",
    }
}

fn cookie<'a>(headers: &'a Headers, name: &str) -> Option<&'a [u8]> {
    headers.get_all("cookie").find_map(|cookies| named_value(cookies, b';', name))
}

/// The user name and password of `Authorization: Basic`.
fn basic_credentials(headers: &Headers) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, token) = headers.get("authorization")?.split_at_checked(6)?;
    let token = scheme.eq_ignore_ascii_case(b"basic ").then_some(token.trim_ascii())?;
    let mut user = BASE64_STANDARD.decode(token).ok()?;
    let password = user.split_off(memchr::memchr(b':', &user)? + 1);
    user.pop();
    Some((user, password))
}

/// The value of the first `name=value` in a list of them. The name's case is ignored.
fn named_value<'a>(pairs: &'a [u8], separator: u8, name: &str) -> Option<&'a [u8]> {
    pairs.split(|&byte| byte == separator).find_map(|pair| {
        let (key, rest) = pair.trim_ascii().split_at_checked(name.len())?;
        rest.strip_prefix(b"=").filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))
    })
}

fn joined(out: &mut Vec<u8>, headers: &Headers, name: &str) -> Option<()> {
    let mut values = headers.get_all(name);
    text(out, values.next()?);
    for value in values {
        text(out, if name.eq_ignore_ascii_case("cookie") { "; " } else { ", " });
        text(out, value);
    }
    Some(())
}

fn text(out: &mut Vec<u8>, value: impl AsRef<[u8]>) {
    out.extend_from_slice(value.as_ref());
}

fn display(out: &mut Vec<u8>, value: impl Display) {
    // Writing to a Vec cannot fail.
    let _ = write!(out, "{value}");
}

fn number(out: &mut Vec<u8>, value: impl itoa::Integer) {
    text(out, itoa::Buffer::new().format(value));
}

fn seconds(out: &mut Vec<u8>, duration: Duration) {
    display(out, format_args!("{}.{:03}", duration.as_secs(), duration.subsec_millis()));
}

fn hex(out: &mut Vec<u8>, value: u128) {
    display(out, format_args!("{value:032x}"));
}

fn address(out: &mut Vec<u8>, address: IpAddr) {
    display(out, address);
}
