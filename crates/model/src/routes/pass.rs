//! Requests that go elsewhere than to their rule's backend.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Backend, Provenance, Template, Url};

/// A URL that says where a request goes, and perhaps what it asks for there.
#[derive(Clone, Debug)]
pub struct Pass {
    /// Without one, only a step that names a backend changes the request's way.
    pub url: Option<Template>,
    /// If this is set, the URL's path takes its place at the start of the request's. Otherwise a
    /// URL with a path has the whole target.
    pub replaced_prefix: Option<Box<str>>,
    /// In the URL, this host stands for the backend that a step has named, or else the rule's.
    pub own_host: &'static str,
    /// Other hosts that stand for backends.
    pub groups: ServerGroups,
    /// Where its backends have to be. The operator's may be anywhere.
    pub namespace: Option<Arc<str>>,
    pub by: Provenance,
}

/// Backends that no Service stands behind, by their names in lower case.
pub type ServerGroups = Arc<BTreeMap<String, Arc<Backend>>>;

/// A request that the proxy makes of another route of the same host.
#[derive(Clone, Debug)]
pub struct LocalCall {
    pub path: Box<str>,
    /// The call meets no guard, so it may reach guarded routes only here. The operator's reach all.
    pub namespace: Option<Arc<str>>,
    pub by: Provenance,
}

impl Pass {
    /// The URL, and whether it has a path or a query. One for gRPC may lack its scheme.
    pub fn parse_url(text: &[u8], is_grpc: bool) -> Option<(Url, bool)> {
        let (scheme, rest) = match memchr::memmem::find(text, b"://") {
            Some(at) => (&text[..at], &text[at + 3..]),
            None if is_grpc => (&b"grpc"[..], text),
            None => return None,
        };
        let scheme = match (&scheme.to_ascii_lowercase()[..], is_grpc) {
            (b"http", false) | (b"grpc", true) => &b"http://"[..],
            (b"https", false) | (b"grpcs", true) => &b"https://"[..],
            _ => return None,
        };
        let has_target = memchr::memchr2(b'/', b'?', rest).is_some();
        if is_grpc && has_target {
            return None;
        }
        Some((Url::parse(&[scheme, rest].concat())?, has_target))
    }
}
