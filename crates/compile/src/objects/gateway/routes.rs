//! The five kinds of route. Those of streams have a part of HTTPRoute's fields, and GRPCRoute
//! differs from it only in its `method`, so one type reads them all.

use serde::Deserialize;

use super::Reference;

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub(crate) parent_refs: Box<[Reference]>,
    pub(crate) use_default_gateways: Option<Box<str>>,
    pub(crate) hostnames: Box<[String]>,
    pub(crate) rules: Option<Box<[RuleSpec]>>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RuleSpec {
    pub(crate) name: Option<Box<str>>,
    pub(crate) matches: Box<[MatchSpec]>,
    pub(crate) filters: Box<[FilterSpec]>,
    pub(crate) backend_refs: Box<[BackendSpec]>,
    pub(crate) timeouts: Option<Box<TimeoutsSpec>>,
    pub(crate) retry: Option<Box<RetrySpec>>,
    pub(crate) session_persistence: Option<Box<serde_json::Value>>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MatchSpec {
    pub(crate) path: ValueMatch,
    pub(crate) headers: Box<[ValueMatch]>,
    pub(crate) query_params: Box<[ValueMatch]>,
    pub(crate) method: Option<Box<MethodMatch>>,
}

/// A test of the path, of a header or of a parameter.
#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct ValueMatch {
    #[serde(rename = "type")]
    pub(crate) kind: Option<Box<str>>,
    pub(crate) name: Box<str>,
    pub(crate) value: Box<str>,
}

#[derive(Clone, PartialEq, Hash, Deserialize)]
#[serde(untagged)]
pub(crate) enum MethodMatch {
    Http(String),
    Grpc(GrpcMethod),
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GrpcMethod {
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    pub(crate) service: String,
    pub(crate) method: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct BackendSpec {
    pub(crate) group: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) port: Option<i32>,
    pub(crate) weight: Option<u32>,
    pub(crate) filters: Box<[FilterSpec]>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FilterSpec {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) request_header_modifier: Option<Box<HeaderFilter>>,
    pub(crate) response_header_modifier: Option<Box<HeaderFilter>>,
    pub(crate) request_mirror: Option<Box<MirrorFilter>>,
    pub(crate) request_redirect: Option<Box<RedirectFilter>>,
    pub(crate) url_rewrite: Option<Box<RewriteFilter>>,
    pub(crate) cors: Option<Box<CorsFilter>>,
    pub(crate) external_auth: Option<Box<serde_json::Value>>,
    pub(crate) extension_ref: Option<Box<Reference>>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct HeaderFilter {
    pub(crate) set: Vec<HeaderSpec>,
    pub(crate) add: Vec<HeaderSpec>,
    pub(crate) remove: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct HeaderSpec {
    pub(crate) name: String,
    pub(crate) value: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MirrorFilter {
    pub(crate) backend_ref: Reference,
    pub(crate) percent: Option<u32>,
    pub(crate) fraction: Option<Fraction>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Fraction {
    pub(crate) numerator: u32,
    pub(crate) denominator: Option<u32>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RedirectFilter {
    pub(crate) scheme: Option<String>,
    pub(crate) hostname: Option<String>,
    pub(crate) path: Option<PathModifier>,
    pub(crate) port: Option<u16>,
    pub(crate) status_code: Option<u16>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct RewriteFilter {
    pub(crate) hostname: Option<String>,
    pub(crate) path: Option<PathModifier>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PathModifier {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) replace_full_path: String,
    pub(crate) replace_prefix_match: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CorsFilter {
    pub(crate) allow_origins: Vec<String>,
    pub(crate) allow_credentials: bool,
    pub(crate) allow_methods: Vec<String>,
    pub(crate) allow_headers: Vec<String>,
    pub(crate) expose_headers: Vec<String>,
    pub(crate) max_age: Option<u32>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TimeoutsSpec {
    pub(crate) request: Option<String>,
    pub(crate) backend_request: Option<String>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct RetrySpec {
    pub(crate) codes: Vec<u16>,
    pub(crate) attempts: Option<i64>,
    pub(crate) backoff: Option<String>,
}

impl RuleSpec {
    /// Its own, and those of its backends.
    pub(crate) fn all_filters(&self) -> impl Iterator<Item = &FilterSpec> {
        self.filters.iter().chain(self.backend_refs.iter().flat_map(|backend| &backend.filters))
    }
}

impl BackendSpec {
    pub(crate) fn reference(&self) -> Reference {
        let Self { group, kind, namespace, name, port, .. } = self.clone();
        Reference { group, kind, namespace, name, port, section_name: None }
    }
}
