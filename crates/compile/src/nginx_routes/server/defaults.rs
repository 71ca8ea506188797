//! What holds in every location unless a directive says otherwise.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{CacheZone, Compression, ResponseStep};
use narthex_waf::Library;

/// Instructions to nginx and facts about the pod's server, which nginx keeps from clients.
const HIDDEN_HEADERS: [&str; 8] = [
    "Date",
    "Server",
    "X-Pad",
    "X-Accel-Buffering",
    "X-Accel-Charset",
    "X-Accel-Expires",
    "X-Accel-Limit-Rate",
    "X-Accel-Redirect",
];

/// Each dialect fills it from its own ConfigMap.
#[derive(Clone)]
pub(crate) struct HttpDefaults {
    pub(crate) default_type: String,
    pub(crate) rate_status: StatusCode,
    pub(crate) connection_status: StatusCode,
    pub(crate) gzip: Compression,
    pub(crate) uses_gzip: bool,
    pub(crate) other_codecs: Vec<Compression>,
    pub(crate) rule_library: Arc<Library>,
    pub(crate) cache_zones: Arc<[CacheZone]>,
    /// Run on the responses of paths that have annotations.
    pub(crate) path_response: Arc<[ResponseStep]>,
    pub(crate) pod_response: Arc<[ResponseStep]>,
    pub(crate) intercepts_errors: bool,
    pub(crate) body_memory: usize,
    /// Whether responses have a `Server` at all.
    pub(crate) names_server: bool,
}

/// The steps that keep headers of a pod from its client.
pub(crate) fn hidden_headers(
    names_server: bool,
    hidden: &[impl AsRef<str>],
    passed: &[impl AsRef<str>],
) -> Vec<ResponseStep> {
    // The proxy writes its own date.
    let may_pass = |name: &str| name != "Date" && (name != "Server" || names_server);
    let is_passed = |name: &str| {
        may_pass(name) && passed.iter().any(|other| other.as_ref().eq_ignore_ascii_case(name))
    };
    let names = HIDDEN_HEADERS.into_iter().chain(hidden.iter().map(AsRef::as_ref));
    names.filter(|name| !is_passed(name)).map(|name| ResponseStep::Remove(name.into())).collect()
}
