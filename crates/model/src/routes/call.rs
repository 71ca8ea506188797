use std::time::Duration;

use http::{Method, Version};

use super::forward::outgoing_headers;
use crate::{BodyLength, Exchange, Request, SetHeader, Subrequest, Template, Timeouts, Url};

/// A request to a URL that carries the client's headers.
#[derive(Clone, Debug)]
pub struct Call {
    pub url: Template,
    /// `None` is the client's.
    pub method: Option<Method>,
    /// As in [`crate::Forward::headers`]. Unless they set `Host`, it is the URL's.
    pub headers: Vec<SetHeader>,
    pub timeouts: Timeouts,
    /// For one kept connection.
    pub max_requests: u64,
    pub idle_timeout: Duration,
}

/// A copy of each request, whose response is dropped.
#[derive(Debug)]
pub struct Mirror {
    pub call: Call,
    pub has_body: bool,
}

impl Call {
    /// The request has no body. `None` if the variables make no URL.
    pub fn prepare(&self, exchange: &Exchange) -> Option<Subrequest<'_>> {
        let url = Url::parse(&self.url.render(exchange))?;
        let mut headers = outgoing_headers(&self.headers, exchange);
        if !self.headers.iter().any(|header| header.name.eq_ignore_ascii_case("host")) {
            headers.set("Host", &url.host);
        }
        let request = Request {
            method: self.method.as_ref().unwrap_or(exchange.method()).clone(),
            target: url.target.clone().into(),
            version: Version::HTTP_11,
            headers,
            body: BodyLength::None,
        };
        Some(Subrequest { call: self, url, request, cache: None })
    }
}
