//! Between the model's messages and those of the `http` crate.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::uri::{InvalidUri, PathAndQuery};
use http::{Uri, Version, response};
use narthex_model::{BodyLength, Headers, Request, Response};

use crate::protocol::http1::content_length;
use crate::protocol::http2::fields::{escape, escape_controls, is_connection_specific};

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
        if let Ok(name) = HeaderName::from_bytes(name)
            && !is_connection_specific(name.as_ref(), value)
            && let Ok(value) = HeaderValue::from_bytes(&escape_controls(value))
        {
            // A map holds 24,576 names, and no pod takes a head with more.
            let _ = map.try_append(name, value);
        }
    }
    map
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
