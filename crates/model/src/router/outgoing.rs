//! The heads of the requests that go to pods, auth servers and mirrors.

use std::collections::BTreeMap;

use http::{Method, Version};

use crate::{
    BodyLength, Call, Encryption, Exchange, Forward, Headers, Protocol, Request, SetHeader,
    Subrequest, Url, is_same_name,
};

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

/// These concern the client's connection alone. The proxy writes its own.
const HOP_BY_HOP: [&str; 7] =
    ["connection", "content-length", "expect", "keep-alive", "te", "transfer-encoding", "upgrade"];

impl Forward {
    /// The head that a pod gets. For FastCGI, its headers are the parameters.
    pub fn request(&self, exchange: &Exchange) -> Request {
        let received = &exchange.request;
        let mut headers = outgoing_headers(&self.headers, exchange);
        if !self.passes_headers {
            let is_set = |name: &[u8]| self.headers.iter().any(|set| is_same_name(name, &set.name));
            headers.retain(is_set);
        }
        append_all(&self.added_headers, exchange, &mut headers);
        let version = match self.protocol {
            Protocol::Http10 => Version::HTTP_10,
            Protocol::Http1 => {
                if let Some(protocol) = received.upgrade() {
                    headers.append("Upgrade", protocol);
                    headers.set("Connection", "upgrade");
                }
                Version::HTTP_11
            }
            Protocol::Http2 => {
                if received.headers.has_token("te", "trailers") {
                    headers.append("te", "trailers");
                }
                Version::HTTP_2
            }
            Protocol::FastCgi => {
                headers = self.as_parameters(&headers, exchange);
                received.version
            }
        };
        let method = self
            .method
            .as_ref()
            .and_then(|method| Method::from_bytes(&method.render(exchange)).ok());
        let method = method.unwrap_or_else(|| exchange.method().clone());
        let body = received.body;
        Request { method, target: self.target(exchange), version, headers, body }
    }

    pub(super) fn target(&self, exchange: &Exchange) -> Vec<u8> {
        match (self.passage(exchange).and_then(|passage| passage.target.as_ref()), &self.path) {
            (Some(target), _) => target.clone(),
            (None, Some(path)) => exchange.uri.with_query(path.render(exchange)),
            (None, None) => exchange.target(),
        }
    }

    pub fn uses_tls(&self, exchange: &Exchange) -> bool {
        if let Some(url) = self.passage(exchange).and_then(|passage| passage.url.as_ref()) {
            return url.tls;
        }
        self.encryption == Encryption::Tls
            || (self.encryption == Encryption::LikeClient && exchange.connection.tls.is_some())
    }

    /// RFC 3875, section 4.1.18.
    fn as_parameters(&self, headers: &Headers, exchange: &Exchange) -> Headers {
        let mut parameters = Headers::default();
        for SetHeader { name, value } in &*self.parameters {
            // PHP takes an `HTTPS` that is there at all for on.
            match value.render(exchange) {
                value if value.is_empty() && &**name == "HTTPS" => {}
                value => parameters.append(&**name, value),
            }
        }
        let mut joined = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in headers.iter() {
            let name = String::from_utf8_lossy(name).to_ascii_uppercase().replace('-', "_");
            joined.entry(format!("HTTP_{name}")).or_default().push(value);
        }
        joined.retain(|name, _| parameters.get(name).is_none());
        for (name, values) in joined {
            let separator: &[u8] = if name == "HTTP_COOKIE" { b"; " } else { b", " };
            parameters.append(name, values.join(separator));
        }
        parameters
    }
}

/// The headers that are set here and by the host, and then the rest of the client's.
pub(super) fn outgoing_headers(set: &[SetHeader], exchange: &Exchange) -> Headers {
    let received = &exchange.request.headers;
    let of_host = exchange.host.map_or(&[][..], |host| &host.request_headers);
    let count = received.len() + set.len() + of_host.len();
    let mut headers = Headers::with_capacity(count, received.size() + 512);
    append_all(set, exchange, &mut headers);
    append_all(of_host, exchange, &mut headers);
    let own = headers.sieve();
    headers.append_from(received, |name| {
        let is = |other: &str| is_same_name(name, other);
        let is_set = own.may_hold(name) && set.iter().chain(of_host).any(|header| is(&header.name));
        !is_set && !HOP_BY_HOP.into_iter().any(is)
    });
    if let Some(span) = &exchange.span {
        headers.set("traceparent", span.to_string());
        if span.parent_id.is_none() {
            headers.remove("tracestate");
        }
    }
    headers
}

fn append_all(set: &[SetHeader], exchange: &Exchange, headers: &mut Headers) {
    if !set.is_empty() {
        headers.append_each(
            set,
            |header| &header.name,
            |header, out| header.value.write(exchange, out),
        );
    }
}
