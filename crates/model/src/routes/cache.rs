//! Which responses a route keeps, and when it answers with them.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};

use crate::{Provenance, Retry, Template};

#[derive(Clone, Debug)]
pub struct CachePolicy {
    /// A name that is none of `zones` turns the cache off.
    pub zone: Template,
    pub zones: Arc<[CacheZone]>,
    /// Without one, it is the target that the pod gets.
    pub key: Option<Template>,
    /// Beside GET and HEAD.
    pub more_methods: Vec<Method>,
    /// Whether a pod is asked with GET where the client has sent HEAD.
    pub converts_head: bool,
    /// If one of these is neither empty nor `0`, no stored response is used.
    pub bypass_if: Vec<Template>,
    /// If one of these is so, the response is not stored.
    pub skip_if: Vec<Template>,
    /// For a response that does not say. The first for its status holds, and `None` is any.
    pub lifetimes: Vec<(Option<StatusCode>, Duration)>,
    /// The headers of a pod that have no say, in lower case.
    pub ignored_headers: Vec<&'static str>,
    /// A response is stored once it has been asked for so often.
    pub min_uses: u32,
    pub lock: Option<CacheLock>,
    /// The failures for which an expired response stands in.
    pub stale_on: Retry,
    pub is_stale_while_updating: bool,
    pub updates_in_background: bool,
    pub revalidates: bool,
    /// A request for a range from here on fetches only that range.
    pub max_range_offset: Option<u64>,
    pub by: Provenance,
}

/// A share of the cache.
#[derive(Clone, Debug)]
pub struct CacheZone {
    pub name: Arc<str>,
    pub max_bytes: u64,
    /// What nobody has asked for in this long is dropped, even if it is fresh.
    pub inactive: Duration,
}

/// Has requests for a response that is being fetched wait for it.
#[derive(Clone, Copy, Debug)]
pub struct CacheLock {
    pub timeout: Duration,
    /// After this long another request may fetch it too.
    pub age: Duration,
}
