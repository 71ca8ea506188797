//! Makes a request of a header block's fields (RFC 9113, section 8, and RFC 9114, section 4).

use http::{Method, StatusCode, Version};
use narthex_model::{BodyLength, FailureReason, HeadLimits, Headers, Request};

use super::is_connection_specific;
use crate::protocol::http1::{content_length, is_name_byte, is_target_byte, trim_blanks};

/// What a field costs beside its text, as in HTTP/1, so that both have the same limits.
const FIELD_OVERHEAD: usize = ": \r\n".len();

/// Why a header block is no request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rejection {
    /// It breaks the protocol, and its stream is reset.
    Malformed,
    /// It gets the answer that the same request would get over HTTP/1.
    Status(StatusCode, FailureReason),
}

const BAD_REQUEST: Rejection =
    Rejection::Status(StatusCode::BAD_REQUEST, FailureReason::MalformedRequest);

pub(crate) struct RequestBuilder {
    limits: HeadLimits,
    method: Option<Method>,
    path: Option<Vec<u8>>,
    has_scheme: bool,
    has_authority: bool,
    /// No pseudo-header may follow an ordinary field.
    has_fields: bool,
    headers: Headers,
    /// A client may split its cookies, and pods expect them in one field.
    cookies: Vec<u8>,
    size: usize,
    rejection: Option<Rejection>,
}

impl RequestBuilder {
    pub(crate) fn new(limits: HeadLimits) -> Self {
        Self {
            limits,
            method: None,
            path: None,
            has_scheme: false,
            has_authority: false,
            has_fields: false,
            headers: Headers::with_capacity(16, 1024),
            cookies: Vec::new(),
            size: 0,
            rejection: None,
        }
    }

    pub(crate) fn add(&mut self, name: &[u8], value: &[u8]) {
        if self.rejection.is_none() {
            self.rejection = self.try_add(name, value).err();
        }
    }

    /// Whether only what follows the head can show that there is no body.
    pub(crate) fn is_likely_bodiless(&self) -> bool {
        matches!(self.method, Some(Method::GET | Method::HEAD))
            && self.headers.get("content-length").is_none()
    }

    pub(crate) fn finish(mut self, version: Version, has_body: bool) -> Result<Request, Rejection> {
        if let Some(rejection) = self.rejection {
            return Err(rejection);
        }
        let method = self.method.ok_or(Rejection::Malformed)?;
        let target = match self.path {
            Some(path) if self.has_scheme && method != Method::CONNECT => path,
            None if !self.has_scheme && method == Method::CONNECT => Vec::new(),
            _ => return Err(Rejection::Malformed),
        };
        if !self.cookies.is_empty() {
            self.headers.append("cookie", &self.cookies);
        }
        let body = match content_length(&self.headers).ok_or(BAD_REQUEST)? {
            BodyLength::None if has_body => BodyLength::Unknown,
            BodyLength::Known(1..) if !has_body => return Err(Rejection::Malformed),
            declared => declared,
        };
        Ok(Request { method, target, version, headers: self.headers, body })
    }

    fn try_add(&mut self, name: &[u8], value: &[u8]) -> Result<(), Rejection> {
        let line = name.len() + value.len() + FIELD_OVERHEAD;
        self.size += line;
        if line > self.limits.max_line && name == b":path" {
            return Err(Rejection::Status(StatusCode::URI_TOO_LONG, FailureReason::HeadTooLarge));
        }
        if line > self.limits.max_line || self.size > self.limits.max_size {
            return Err(Rejection::Status(StatusCode::BAD_REQUEST, FailureReason::HeadTooLarge));
        }
        // These would end the field for a pod that speaks HTTP/1.
        if memchr::memchr3(b'\0', b'\r', b'\n', value).is_some() {
            return Err(Rejection::Malformed);
        }
        match name.strip_prefix(b":") {
            Some(_) if self.has_fields => Err(Rejection::Malformed),
            Some(name) => self.add_pseudo_header(name, value),
            None => self.add_field(name, trim_blanks(value)),
        }
    }

    fn add_pseudo_header(&mut self, name: &[u8], value: &[u8]) -> Result<(), Rejection> {
        match name {
            b"method" if self.method.is_none() => {
                self.method = Some(Method::from_bytes(value).map_err(|_| Rejection::Malformed)?);
            }
            b"path" if self.path.is_none() && !value.is_empty() => {
                if !value.iter().copied().all(is_target_byte) {
                    return Err(BAD_REQUEST);
                }
                self.path = Some(value.to_vec());
            }
            b"scheme" if !self.has_scheme && !value.is_empty() => self.has_scheme = true,
            b"authority" if !self.has_authority => {
                self.has_authority = true;
                self.headers.append("host", value);
            }
            _ => return Err(Rejection::Malformed),
        }
        Ok(())
    }

    fn add_field(&mut self, name: &[u8], value: &[u8]) -> Result<(), Rejection> {
        self.has_fields = true;
        let is_valid = name.iter().all(|&byte| is_name_byte(byte) && !byte.is_ascii_uppercase());
        if name.is_empty() || !is_valid || is_connection_specific(name, value) {
            return Err(Rejection::Malformed);
        }
        match name {
            b"cookie" => {
                if !self.cookies.is_empty() {
                    self.cookies.extend_from_slice(b"; ");
                }
                self.cookies.extend_from_slice(value);
            }
            // One that differs stays, and the request is then refused for having two.
            b"host" if self.repeats_authority(value) => {}
            // HTTP/1 leaves these out too.
            _ if !name.is_ascii() => {}
            _ => self.headers.append(name, value),
        }
        Ok(())
    }

    fn repeats_authority(&self, host: &[u8]) -> bool {
        let first = self.headers.get("host");
        self.has_authority && first.is_some_and(|authority| authority.eq_ignore_ascii_case(host))
    }
}
