//! Between the model's messages and those of the `http` crate.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::uri::{InvalidUri, PathAndQuery};
use http::{Uri, Version, response};
use narthex_model::{BodyLength, Headers, Request, Response, is_same_name};

use crate::protocol::fields::{escape, escape_controls, is_connection_specific};
use crate::protocol::http1::{content_length, trim_blanks};

/// `http` would allocate these for each request, as it does for all names that are not standard.
static USUAL_NAMES: [HeaderName; 8] = [
    HeaderName::from_static("x-forwarded-for"),
    HeaderName::from_static("x-forwarded-host"),
    HeaderName::from_static("x-forwarded-port"),
    HeaderName::from_static("x-forwarded-proto"),
    HeaderName::from_static("x-forwarded-scheme"),
    HeaderName::from_static("x-real-ip"),
    HeaderName::from_static("x-request-id"),
    HeaderName::from_static("x-scheme"),
];
/// Their values never come twice, and would only push others out of the pod's table.
const UNIQUE_FIELDS: [&str; 3] = ["x-request-id", "traceparent", "x-amzn-trace-id"];

pub(crate) fn from_map(map: &HeaderMap) -> Headers {
    let mut headers = Headers::with_capacity(map.len(), 256);
    for (name, value) in map {
        headers.append(name, value);
    }
    headers
}

/// Leaves out the fields that HTTP/2 cannot carry.
pub(crate) fn to_map(headers: &Headers) -> HeaderMap {
    let mut map = HeaderMap::try_with_capacity(headers.len() + 2).unwrap_or_default();
    for (name, value) in headers.iter() {
        if let Some(name) = to_name(name)
            && !is_connection_specific(name.as_ref(), value)
            && let Some(mut value) = to_value(value)
        {
            value.set_sensitive(UNIQUE_FIELDS.contains(&name.as_str()));
            // A map holds 24,576 names, and no pod takes a head with more.
            let _ = map.try_append(name, value);
        }
    }
    map
}

fn to_name(name: &[u8]) -> Option<HeaderName> {
    if let [b'x' | b'X', ..] = name
        && let Some(usual) = USUAL_NAMES.iter().find(|usual| is_same_name(name, usual.as_str()))
    {
        return Some(usual.clone());
    }
    HeaderName::from_bytes(name).ok()
}

fn to_value(value: &[u8]) -> Option<HeaderValue> {
    let as_it_is = HeaderValue::from_bytes(trim_blanks(value));
    as_it_is.or_else(|_| HeaderValue::from_bytes(&escape_controls(value))).ok()
}

/// Fails for a host that HTTP/1 lets through and `http::Uri` does not.
pub(crate) fn to_request(request: &Request, tls: bool) -> http::Result<http::Request<()>> {
    let uri = Uri::builder()
        .scheme(if tls { "https" } else { "http" })
        .authority(request.headers.get("host").unwrap_or_default())
        .path_and_query(to_path(&request.target)?)
        .build()?;
    let builder = http::Request::builder().method(&request.method).version(Version::HTTP_2);
    let mut converted = builder.uri(uri).body(())?;
    let headers = converted.headers_mut();
    *headers = to_map(&request.headers);
    headers.remove(header::HOST);
    if let BodyLength::Known(length) = request.body {
        let _ = headers.try_insert(header::CONTENT_LENGTH, length.into());
    }
    Ok(converted)
}

/// The `http` crate refuses some bytes that nginx passes. They mean the same once they are escaped.
fn to_path(target: &[u8]) -> Result<PathAndQuery, InvalidUri> {
    let is_refused = |byte| matches!(byte, b'"' | b'<' | b'>' | b'`' | 0x80..);
    PathAndQuery::try_from(target).or_else(|_| PathAndQuery::try_from(&*escape(target, is_refused)))
}

pub(crate) fn from_response(parts: &response::Parts) -> Response {
    let mut head = Response { headers: from_map(&parts.headers), ..Response::new(parts.status) };
    if let Some(BodyLength::Known(length)) = content_length(&head.headers) {
        head.length = Some(length);
    }
    head.headers.remove("content-length");
    head
}
