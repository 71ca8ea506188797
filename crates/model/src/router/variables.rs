use std::cell::RefCell;
use std::fmt::Display;
use std::io::Write;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use http::Version;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustls::{CipherSuite, ProtocolVersion};

use super::access::basic_credentials;
use crate::message::folded;
use crate::message::host::split_port;
use crate::message::uri::ESCAPED_IN_PATH;
use crate::{Attempt, AttemptField, Encoding, Exchange, Headers, Variable};

const ESCAPED_IN_COMPONENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const ESCAPED_IN_PEM: &AsciiSet = &ESCAPED_IN_COMPONENT.remove(b'+').remove(b'=').remove(b'/');
const ESCAPED_IN_ARGUMENT: &AsciiSet = &ESCAPED_IN_PATH.add(b'&').add(b'+').add(b';');

/// A variable was set, and its value has been appended.
pub(crate) struct Written;

impl Variable {
    /// Appends the value. `None`, with nothing appended, if the variable is unset.
    pub(crate) fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) -> Option<Written> {
        let Exchange { connection, request, record, uri, origin, world, .. } = exchange;
        let tls = connection.tls.as_ref();
        let response = exchange.response.as_ref();
        let auth = exchange.auth_response.as_ref();
        match self {
            Self::ClientAddress => address(out, exchange.client),
            Self::PeerAddress => address(out, connection.peer.ip()),
            Self::PeerPort => number(out, connection.peer.port()),
            Self::PeerSocket => display(out, connection.peer),
            Self::ProxiedAddress => address(out, connection.proxied?.source.ip()),
            Self::ProxiedPort => number(out, connection.proxied?.source.port()),
            Self::LocalAddress => address(out, connection.local.ip()),
            Self::LocalPort => number(out, connection.local.port()),
            Self::LocalPortSuffix => match (connection.local.port(), tls) {
                (80, None) | (443, Some(_)) => {}
                (port, _) => display(out, format_args!(":{port}")),
            },
            Self::Transport => text(out, if connection.is_udp { "UDP" } else { "TCP" }),
            Self::Scheme => text(out, exchange.scheme()),
            Self::PublicScheme => text(out, exchange.public_scheme()),
            Self::PublicAuthority => text(out, exchange.public_authority()),
            Self::PublicHost => text(out, split_port(exchange.public_authority()).0),
            Self::PublicPort => public_port(exchange, out),

            Self::TlsFlag => text(out, tls.map_or("", |_| "on")),
            Self::TlsVersion if tls?.version == ProtocolVersion::TLSv1_2 => text(out, "TLSv1.2"),
            Self::TlsVersion => text(out, "TLSv1.3"),
            Self::TlsCipher => text(out, openssl_name(tls?.cipher)),
            Self::TlsGroup => text(out, tls?.group?.as_str()?),
            Self::TlsServerName => text(out, tls?.server_name.as_ref()?),
            Self::ClientVerdict => match tls.map(|_| exchange.client_verdict)? {
                None => text(out, "NONE"),
                Some(Ok(())) => text(out, "SUCCESS"),
                Some(Err(why)) => display(out, format_args!("FAILED:{why}")),
            },
            Self::ClientCertificate(field) => text(out, tls?.client.as_ref()?.field(*field)?),

            Self::RequestLine => request_line(exchange, out),
            Self::Method => text(out, exchange.method().as_str()),
            Self::Version => text(out, version(request.version)),
            Self::Host => text(out, &exchange.host_name),
            Self::HostName if exchange.host?.name.is_empty() => {
                // A listener's hostname is to its routes what a host's name is to its paths.
                match exchange.world.domain(&exchange.host_name) {
                    Some(domain) if !domain.hostname.is_empty() => text(out, &*domain.hostname),
                    _ => text(out, "_"),
                }
            }
            Self::HostName => text(out, &*exchange.host?.name),
            Self::Target => text(out, &request.target),
            Self::TargetWithoutFinalSlash => {
                text(out, request.target.strip_suffix(b"/").unwrap_or(&request.target));
            }
            Self::Path => text(out, &uri.path),
            Self::PathAfter(prefix) => uri.write_path_after(prefix, exchange.sent_target(), out),
            Self::PathOrIndex(index) => {
                text(out, &uri.path);
                text(out, if uri.path.ends_with(b"/") { index } else { "" });
            }
            Self::Extension => text(out, uri.extension()?),
            Self::Query => text(out, Some(&uri.query).filter(|query| !query.is_empty())?),
            Self::QueryMark => text(out, if uri.query.is_empty() { "" } else { "?" }),
            Self::Argument(name) => text(out, named_value(&uri.query, b'&', name)?),
            Self::Header(name) => return joined(out, name, request.headers.get_all(name)),
            Self::HeaderLike(name) => {
                let is_like = |other: &[u8]| {
                    other.len() == name.len() && folded(other).eq(folded(name.as_bytes()))
                };
                let fields = request.headers.iter().filter(|(other, _)| is_like(other));
                joined(out, name, fields.map(|(_, value)| value))?;
            }
            Self::Cookie(name) => text(out, cookie(&request.headers, name)?),
            Self::ForwardedChain(last) => {
                for earlier in request.headers.get_all("x-forwarded-for") {
                    text(out, earlier);
                    text(out, ", ");
                }
                last.write(exchange, out);
            }
            Self::BasicUser => text(out, basic_credentials(&request.headers)?.0),
            Self::RandomId => hex(out, exchange.id),
            Self::TimedId => display(
                out,
                format_args!("{:08x}-{:024x}", exchange.unix_time(), exchange.id >> 32),
            ),
            Self::RequestId => {
                match request.headers.get("x-request-id").filter(|id| !id.is_empty()) {
                    Some(id) => text(out, id),
                    None if exchange.settings.makes_request_ids => hex(out, exchange.id),
                    None => {}
                }
            }
            Self::TraceId => hex(out, exchange.span?.trace_id),
            Self::SpanId => display(out, format_args!("{:016x}", exchange.span?.id)),
            Self::Capture(index) => text(out, exchange.memory.captures.borrow().get(*index)?),
            Self::Slot(name) => text(out, &*exchange.memory.slot(name)?),
            Self::Lookup(lookup) => lookup.write(exchange, out),
            Self::Constant(value) => text(out, &**value),
            Self::FirstOf(choices) => {
                let start = out.len();
                choices.iter().find(|v| v.write(exchange, out).is_some() && out.len() > start)?;
            }
            Self::Encoded(encoding, variable) => {
                let mut value = Vec::new();
                variable.write(exchange, &mut value)?;
                encoding.write(&value, &request.target, out);
            }
            Self::Geo(field) => text(out, world.locate(exchange.client, field)?),

            Self::Namespace => text(out, origin.as_ref()?.object.as_ref()?.name.namespace()),
            Self::ObjectKind => {
                text(out, origin.as_ref()?.object.as_ref()?.kind.kind.to_ascii_lowercase())
            }
            Self::Ingress => text(out, origin.as_ref()?.object.as_ref()?.name.name()),
            Self::Service => text(out, &origin.as_ref()?.service),
            Self::ServicePort => text(out, &origin.as_ref()?.port),
            Self::RulePath => text(out, &origin.as_ref()?.path),
            Self::Backend => match &exchange.backend_name {
                Some(named) => text(out, &named.name),
                None => text(out, &origin.as_ref()?.backend),
            },
            Self::PassAuthority => match exchange.pass_authority() {
                Some(authority) => text(out, authority),
                None => return Self::Backend.write(exchange, out),
            },
            Self::Canary => text(out, exchange.canary.map_or("", |canary| &canary.backend)),

            Self::AuthStatus => text(out, auth?.status.as_str()),
            Self::AuthHeader(name) => return joined(out, name, auth?.headers.get_all(name)),
            Self::AuthCookie(name) => {
                text(out, set_cookie(auth?.headers.get_all("set-cookie"), name)?)
            }
            Self::CaughtStatus => text(out, exchange.rerouting.caught?.as_str()),
            Self::PodHeader(name) => {
                return joined(
                    out,
                    name,
                    response?.headers.earlier(exchange.pod_header_size, name),
                );
            }
            Self::PodCookie(name) => {
                let lines = response?.headers.earlier(exchange.pod_header_size, "set-cookie");
                text(out, set_cookie(lines, name)?);
            }
            Self::Status => text(out, response?.status.as_str()),
            // Templates also make responses, which never say why. The log is written last.
            Self::FailureReason if exchange.record.finished.is_none() => return None,
            Self::FailureReason => text(out, exchange.record.failure.as_ref()?.reason.name()),
            Self::ResponseHeader(name) if &**name == "content-length" => {
                number(out, response?.length?)
            }
            Self::ResponseHeader(name) => {
                return joined(out, name, response?.headers.get_all(name));
            }
            Self::BytesReceived => number(out, record.bytes_received),
            Self::BytesSent => number(out, record.head_bytes_sent + record.body_bytes_sent),
            Self::BodyBytesSent => number(out, record.body_bytes_sent),
            Self::Duration => seconds(out, record.duration),
            Self::Time(format) => {
                return time(out, record.finished.unwrap_or_else(|| world.now()), format);
            }
            Self::Attempts(field) => {
                let (first, rest) = record.attempts.split_first()?;
                field.write(first, out);
                for attempt in rest {
                    text(out, ", ");
                    field.write(attempt, out);
                }
            }
            Self::CacheStatus => text(out, record.cache_status?.name()),
            Self::Counter(counter) => number(out, world.count(*counter)),
            Self::Machine => text(out, world.machine_name()),
            Self::Unset => return None,
        }
        Some(Written)
    }
}

impl Encoding {
    fn write(self, value: &[u8], target: &[u8], out: &mut Vec<u8>) {
        let mut path = target.iter().take_while(|&&byte| byte != b'?');
        let escaped = match self {
            Self::Path => ESCAPED_IN_PATH,
            Self::Component => ESCAPED_IN_COMPONENT,
            Self::Pem => ESCAPED_IN_PEM,
            Self::Argument if path.any(|byte| matches!(byte, b'%' | b'+')) => ESCAPED_IN_ARGUMENT,
            Self::Argument => return text(out, value),
        };
        display(out, percent_encode(value, escaped));
    }
}

fn public_port(exchange: &Exchange, out: &mut Vec<u8>) {
    let Exchange { connection, scope, .. } = exchange;
    match (
        exchange.forwarded("x-forwarded-port"),
        connection.proxied.map(|proxied| proxied.destination.port()),
    ) {
        (Some(port), _) => text(out, port),
        (None, Some(port)) if port != connection.local.port() => number(out, port),
        (None, _) => number(out, scope.public_port),
    }
}

/// The names that logs and dashboards know.
fn openssl_name(suite: CipherSuite) -> String {
    let name = suite.as_str().unwrap_or_default();
    match name.strip_prefix("TLS13_") {
        Some(rest) => format!("TLS_{rest}"),
        None => {
            let name = name.trim_start_matches("TLS_").replace("WITH_", "").replace("AES_", "AES");
            name.replace("POLY1305_SHA256", "POLY1305").replace('_', "-")
        }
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
            Self::Endpoint if attempt.endpoint.is_ipv6() => display(out, attempt.endpoint),
            Self::Endpoint => {
                address(out, attempt.endpoint.ip());
                out.push(b':');
                number(out, attempt.endpoint.port());
            }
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
    let method = request.method.as_str().as_bytes();
    let version = version(request.version);
    for piece in [method, b" ", &request.target, b" ", version.as_bytes()] {
        text(out, piece);
    }
}

fn version(version: Version) -> &'static str {
    match version {
        Version::HTTP_10 => "HTTP/1.0",
        Version::HTTP_2 => "HTTP/2.0",
        Version::HTTP_3 => "HTTP/3.0",
        _ => "HTTP/1.1",
    }
}

pub(crate) fn cookie<'a>(headers: &'a Headers, name: &str) -> Option<&'a [u8]> {
    headers.get_all("cookie").find_map(|cookies| named_value(cookies, b';', name))
}

pub(crate) fn set_cookie<'a>(
    lines: impl Iterator<Item = &'a [u8]>,
    name: &str,
) -> Option<&'a [u8]> {
    lines
        .filter_map(|line| line.split(|&byte| byte == b';').next())
        .find_map(|pair| named_value(pair, b';', name))
}

/// The value of the first `name=value` in a list of them. The name's case is ignored.
fn named_value<'a>(pairs: &'a [u8], separator: u8, name: &str) -> Option<&'a [u8]> {
    pairs.split(|&byte| byte == separator).find_map(|pair| {
        let (key, rest) = pair.trim_ascii().split_at_checked(name.len())?;
        if key.eq_ignore_ascii_case(name.as_bytes()) { rest.strip_prefix(b"=") } else { None }
    })
}

fn joined<'a>(
    out: &mut Vec<u8>,
    name: &str,
    mut values: impl Iterator<Item = &'a [u8]>,
) -> Option<Written> {
    text(out, values.next()?);
    for value in values {
        text(out, if name.eq_ignore_ascii_case("cookie") { "; " } else { ", " });
        text(out, value);
    }
    Some(Written)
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
    let digit = |place| b'0' + (duration.subsec_millis() / place % 10) as u8;
    number(out, duration.as_secs());
    text(out, [b'.', digit(100), digit(10), digit(1)]);
}

/// A log has the same second in many lines, so the last text is kept unless it has fractions.
fn time(out: &mut Vec<u8>, time: SystemTime, format: &'static str) -> Option<Written> {
    thread_local!(static LAST: RefCell<(i64, &'static str, String)> = RefCell::default());
    let time = Timestamp::try_from(time).ok()?;
    let render = || time.to_zoned(TimeZone::system()).strftime(format).to_string();
    LAST.with_borrow_mut(|last| {
        if format.ends_with('f') {
            return text(out, render());
        }
        if (last.0, last.1) != (time.as_second(), format) {
            *last = (time.as_second(), format, render());
        }
        text(out, &last.2);
    });
    Some(Written)
}

// Every request has an ID and several copies of an address written, and `fmt` is slow at both.
fn hex(out: &mut Vec<u8>, value: u128) {
    let mut digits = [0; 32];
    for (pair, byte) in digits.chunks_exact_mut(2).zip(value.to_be_bytes()) {
        pair[0] = b"0123456789abcdef"[usize::from(byte >> 4)];
        pair[1] = b"0123456789abcdef"[usize::from(byte & 15)];
    }
    text(out, digits);
}

fn address(out: &mut Vec<u8>, address: IpAddr) {
    let IpAddr::V4(address) = address else { return display(out, address) };
    for octet in address.octets() {
        if octet >= 100 {
            out.push(b'0' + octet / 100);
        }
        if octet >= 10 {
            out.push(b'0' + octet / 10 % 10);
        }
        out.extend_from_slice(&[b'0' + octet % 10, b'.']);
    }
    out.pop();
}
