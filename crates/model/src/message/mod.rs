//! HTTP messages as they are on every version of the protocol.

mod headers;
pub(crate) mod host;
pub(crate) mod uri;
mod url;

pub(crate) use headers::folded;
pub use headers::{Headers, is_plain_name_byte, is_same_name};
use http::{Method, StatusCode, Version};
pub use url::Url;

/// A request's head.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: Method,
    /// The path and query, exactly as they were sent.
    pub target: Vec<u8>,
    pub version: Version,
    /// HTTP/2's `:authority`, and the host of an absolute target, stand here as `Host`.
    pub headers: Headers,
    pub body: BodyLength,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BodyLength {
    #[default]
    None,
    Known(u64),
    Unknown,
}

/// A response's head.
#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: StatusCode,
    /// The reason phrase, where it is not the usual one.
    pub reason: Option<Box<str>>,
    /// Without the headers that frame the body or manage the connection.
    pub headers: Headers,
    /// The Content-Length, which a response to HEAD has without a body.
    pub length: Option<u64>,
}

impl Request {
    /// The protocol that the client asks to switch to.
    ///
    /// Never `h2c`: in that tunnel a client could send the pod requests that no rule has seen.
    pub fn upgrade(&self) -> Option<&[u8]> {
        let protocol = self.headers.get("upgrade").filter(|value| !value.is_empty())?;
        let allowed = self.version == Version::HTTP_11 && !self.headers.has_token("upgrade", "h2c");
        if allowed { Some(protocol) } else { None }
    }
}

impl Response {
    pub fn new(status: StatusCode) -> Self {
        Self { status, ..Self::default() }
    }

    /// RFC 9112, section 6.3.
    pub fn has_body(&self, method: &Method) -> bool {
        method != Method::HEAD && !matches!(self.status.as_u16(), 100..200 | 204 | 304)
    }
}
