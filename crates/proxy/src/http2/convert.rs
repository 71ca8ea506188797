//! Between the model's messages and those of the `http` crate.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{StatusCode, Uri, Version, request, response};
use narthex_model::{BodyLength, Headers, Request, Response};

use crate::http1::content_length;
use crate::time::with_http_date;

const BAD: StatusCode = StatusCode::BAD_REQUEST;

pub(crate) fn from_map(map: &HeaderMap) -> Headers {
    let mut headers = Headers::with_capacity(map.len(), 256);
    map.iter().for_each(|(name, value)| headers.append(name, value));
    headers
}

/// Leaves out the fields that HTTP/2 forbids (RFC 9113, section 8.2.2).
pub(crate) fn to_map(headers: &Headers) -> HeaderMap {
    let mut map = HeaderMap::try_with_capacity(headers.len() + 2).unwrap_or_default();
    for (name, value) in headers.iter() {
        let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name), HeaderValue::from_bytes(value))
        else {
            continue;
        };
        let forbidden = match name.as_str() {
            "connection" | "keep-alive" | "proxy-connection" | "transfer-encoding" | "upgrade" => {
                true
            }
            "te" => value != "trailers",
            _ => false,
        };
        if !forbidden {
            // A map holds 24,576 names, and no client takes a head with more.
            let _ = map.try_append(name, value);
        }
    }
    map
}

pub(super) fn from_request(
    parts: request::Parts,
    has_body: bool,
    max_line: usize,
) -> Result<Request, StatusCode> {
    let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
    if target.len() > max_line {
        return Err(StatusCode::URI_TOO_LONG);
    }
    let authority = parts.uri.authority().map(|authority| authority.as_str().as_bytes());
    let mut headers = Headers::with_capacity(parts.headers.len() + 1, 512);
    if let Some(authority) = authority {
        headers.append("host", authority);
    }
    for (name, value) in &parts.headers {
        match authority {
            _ if name.as_str().len() + value.len() > max_line => return Err(BAD),
            _ if name == header::COOKIE => {}
            // A different one stays, and the request is refused for having two.
            Some(host) if name == header::HOST && host.eq_ignore_ascii_case(value.as_bytes()) => {}
            _ => headers.append(name, value),
        }
    }
    // RFC 9113, section 8.2.3.
    headers.append_with("cookie", |out| {
        for (index, crumb) in parts.headers.get_all(header::COOKIE).iter().enumerate() {
            out.extend_from_slice(if index == 0 { b"" } else { b"; " });
            out.extend_from_slice(crumb.as_bytes());
        }
    });
    let body = match content_length(&headers).ok_or(BAD)? {
        BodyLength::None if has_body => BodyLength::Unknown,
        BodyLength::Known(1..) if !has_body => return Err(BAD),
        declared => declared,
    };
    let target = target.into();
    Ok(Request { method: parts.method, target, version: Version::HTTP_2, headers, body })
}

/// Fails for a target or a host that HTTP/1 lets through and `http::Uri` does not.
pub(crate) fn to_request(request: &Request, tls: bool) -> http::Result<http::Request<()>> {
    let uri = Uri::builder()
        .scheme(if tls { "https" } else { "http" })
        .authority(request.headers.get("host").unwrap_or_default())
        .path_and_query(&request.target[..])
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

pub(crate) fn from_response(parts: &response::Parts) -> Response {
    let mut head = Response { headers: from_map(&parts.headers), ..Response::new(parts.status) };
    if let Some(BodyLength::Known(length)) = content_length(&head.headers) {
        head.length = Some(length);
    }
    head.headers.remove("content-length");
    head
}

pub(crate) fn to_response(head: &Response) -> http::Response<()> {
    let mut converted = http::Response::new(());
    *converted.status_mut() = head.status;
    let headers = converted.headers_mut();
    *headers = to_map(&head.headers);
    if let Ok(date) = with_http_date(HeaderValue::from_str) {
        let _ = headers.try_insert(header::DATE, date);
    }
    if let Some(length) = head.length.filter(|_| head.status != StatusCode::NO_CONTENT) {
        let _ = headers.try_insert(header::CONTENT_LENGTH, length.into());
    }
    converted
}
