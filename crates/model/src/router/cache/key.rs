//! Under which names a request's response is looked for and stored.

use aws_lc_rs::digest::{SHA256, digest};
use http::Method;

use super::portion::first_offset;
use crate::{
    BodyLength, CachePolicy, CacheZone, CertificateField, Exchange, Forward, Headers, Origin, Part,
    Request, Template, Variable,
};

/// They make a pod send less than the whole response, which is what the cache needs.
const NARROWING_HEADERS: [&str; 6] =
    ["if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since", "range"];

/// Keys hold what clients send, so they can be long, secret, and made to collide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CacheDigest([u8; 32]);

/// What one request asks of the cache.
pub struct CacheQuery<'a> {
    pub zone: &'a CacheZone,
    pub key: CacheKey,
    pub is_bypassed: bool,
    /// If nothing is stored, the request goes on as it is, and its response is not stored.
    pub is_only_lookup: bool,
}

#[derive(Clone, Copy)]
pub struct CacheKey {
    /// Of the policy's key, and of whose route and host it is.
    pub resource: CacheDigest,
    /// Of the client's credentials and cookies, if it has any.
    pub client: Option<CacheDigest>,
    pub has_credentials: bool,
    pub(super) has_cookies: bool,
}

/// Text in parts. Each ends with its length, so that no two lists of parts read the same.
struct Parts(Vec<u8>);

impl CachePolicy {
    /// `None` if the cache is not for this request.
    pub fn query(
        &self,
        forward: &Forward,
        to_canary: bool,
        exchange: &Exchange,
    ) -> Option<CacheQuery<'_>> {
        let method = exchange.method();
        let is_safe = matches!(*method, Method::GET | Method::HEAD);
        let request = &exchange.request;
        if !(is_safe || self.more_methods.contains(method)) || request.upgrade().is_some() {
            return None;
        }
        let name = self.zone.view(exchange);
        let zone = self.zones.iter().find(|zone| zone.name.as_bytes() == &*name)?;

        let mut parts = Parts(Vec::with_capacity(512));
        parts.add_owner(forward, to_canary, exchange);
        parts.add(if is_safe { "" } else { method.as_str() });
        match &self.key {
            Some(key) => parts.add_with(|out| key.write(exchange, out)),
            None => parts.add(forward.target(exchange)),
        }
        let resource = parts.finish();
        let has_credentials = parts.add_credentials(forward, exchange);
        let has_cookies = parts.add_header(&request.headers, "cookie");
        let client = if has_credentials || has_cookies { Some(parts.finish()) } else { None };

        // No key has the body, with which a client could choose what others get.
        let has_body = !matches!(request.body, BodyLength::None | BodyLength::Known(0));
        let is_far = |limit| first_offset(&request.headers).is_some_and(|offset| offset >= limit);
        Some(CacheQuery {
            zone,
            key: CacheKey { resource, client, has_credentials, has_cookies },
            is_bypassed: any_holds(&self.bypass_if, exchange),
            is_only_lookup: (is_safe && has_body)
                || (method == Method::HEAD && !self.converts_head)
                || self.max_range_offset.is_some_and(is_far),
        })
    }

    /// The head with which a pod is asked for a response to store.
    pub fn whole_request(&self, forward: &Forward, exchange: &Exchange) -> Request {
        let mut request = forward.request(exchange);
        if request.method == Method::HEAD {
            request.method = Method::GET;
        }
        if request.method == Method::GET {
            for name in NARROWING_HEADERS {
                if !forward.headers.iter().any(|set| set.name.eq_ignore_ascii_case(name)) {
                    request.headers.remove(name);
                }
            }
        }
        request
    }

    pub(super) fn key_reads(&self, test: impl Fn(&Variable) -> bool) -> bool {
        self.key.as_ref().is_some_and(|key| reads(key, &test))
    }
}

impl CacheDigest {
    /// The name of one variant of a response that varies by these headers.
    pub fn variant(self, names: &[Box<str>], headers: &Headers) -> Self {
        let mut parts = Parts(self.0.to_vec());
        for name in names {
            parts.add(&**name);
            if name.starts_with("accept-") {
                // The spaces in such a list mean nothing.
                parts.add(Vec::from_iter(headers.list(name)).join(&b','));
            } else {
                parts.add_header(headers, name);
            }
        }
        parts.finish()
    }

    /// The name of something that belongs to this and to `other`.
    pub fn and(self, other: impl AsRef<[u8]>) -> Self {
        Parts([&self.0, other.as_ref()].concat()).finish()
    }
}

impl AsRef<[u8]> for CacheDigest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Parts {
    fn add(&mut self, part: impl AsRef<[u8]>) {
        self.add_with(|out| out.extend_from_slice(part.as_ref()));
    }

    fn add_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.0.len();
        write(&mut self.0);
        self.0.extend(((self.0.len() - start) as u32).to_le_bytes());
    }

    /// Returns whether the header is there.
    fn add_header(&mut self, headers: &Headers, name: &str) -> bool {
        let count = headers.get_all(name).map(|value| self.add(value)).count();
        self.add(count.to_le_bytes());
        count > 0
    }

    /// Keeps hosts, objects and backends apart, whatever their keys are.
    fn add_owner(&mut self, forward: &Forward, to_canary: bool, exchange: &Exchange) {
        self.add(&exchange.host_name);
        self.add(exchange.public_scheme());
        self.add(exchange.public_authority());
        let canary = if to_canary { exchange.canary } else { None };
        for origin in [exchange.origin, exchange.route.map(|route| &route.origin), canary] {
            let object = origin.and_then(|origin: &Origin| origin.object.as_ref());
            self.add(object.map_or("", |object| object.name.namespace()));
            self.add(object.map_or("", |object| object.name.name()));
        }
        self.add(forward.destination(exchange).as_str());
    }

    /// Adds all by which a pod can tell who the client is, and returns whether there is any.
    fn add_credentials(&mut self, forward: &Forward, exchange: &Exchange) -> bool {
        let mut has_any = self.add_header(&exchange.request.headers, "authorization");
        let certificate = exchange.connection.tls.as_ref().and_then(|tls| tls.client.as_ref());
        if let Some(print) = certificate.and_then(|it| it.field(CertificateField::Fingerprint)) {
            self.add(print);
            has_any = true;
        }
        if exchange.auth_response.is_some() {
            let is_from_auth = |variable: &Variable| {
                matches!(
                    variable,
                    Variable::AuthHeader(_) | Variable::Slot(_) | Variable::Lookup(_)
                )
            };
            for header in forward.headers.iter().filter(|it| reads(&it.value, &is_from_auth)) {
                self.add_with(|out| header.value.write(exchange, out));
                has_any = true;
            }
        }
        has_any
    }

    /// Leaves it empty.
    fn finish(&mut self) -> CacheDigest {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, &self.0).as_ref());
        self.0.clear();
        CacheDigest(bytes)
    }
}

pub(super) fn any_holds(tests: &[Template], exchange: &Exchange) -> bool {
    tests.iter().any(|test| !matches!(&*test.view(exchange), b"" | b"0"))
}

pub(super) fn reads(template: &Template, test: &dyn Fn(&Variable) -> bool) -> bool {
    template.parts().iter().any(|part| matches!(part, Part::Variable(variable) if test(variable)))
}
