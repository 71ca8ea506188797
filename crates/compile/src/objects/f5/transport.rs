//! TransportServer, and the GlobalConfiguration that declares listeners.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TransportSpec {
    #[serde(rename = "ingressClassName")]
    pub(crate) class: String,
    pub(crate) tls: Option<TransportTls>,
    pub(crate) listener: GlobalListener,
    pub(crate) server_snippets: String,
    pub(crate) stream_snippets: String,
    pub(crate) host: String,
    pub(crate) upstreams: Vec<TransportUpstream>,
    pub(crate) upstream_parameters: UpstreamParameters,
    pub(crate) session_parameters: SessionParameters,
    pub(crate) action: TransportAction,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TransportTls {
    pub(crate) secret: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TransportUpstream {
    pub(crate) name: String,
    pub(crate) service: String,
    pub(crate) port: i32,
    pub(crate) fail_timeout: String,
    pub(crate) max_fails: Option<i64>,
    pub(crate) max_conns: Option<i64>,
    pub(crate) health_check: TransportCheck,
    pub(crate) load_balancing_method: String,
    pub(crate) backup: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TransportCheck {
    pub(crate) enable: bool,
    pub(crate) timeout: String,
    pub(crate) port: i64,
    pub(crate) interval: String,
    pub(crate) passes: i64,
    pub(crate) fails: i64,
    #[serde(rename = "match")]
    pub(crate) exchange: Option<Value>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UpstreamParameters {
    pub(crate) udp_requests: Option<i64>,
    pub(crate) udp_responses: Option<i64>,
    pub(crate) connect_timeout: String,
    pub(crate) next_upstream: bool,
    pub(crate) next_upstream_timeout: String,
    pub(crate) next_upstream_tries: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SessionParameters {
    pub(crate) timeout: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TransportAction {
    pub(crate) pass: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GlobalSpec {
    pub(crate) listeners: Vec<GlobalListener>,
}

/// A TransportServer names one by its first two fields.
#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GlobalListener {
    pub(crate) name: String,
    pub(crate) protocol: String,
    pub(crate) port: i64,
    pub(crate) ipv4: String,
    pub(crate) ipv6: String,
    pub(crate) ssl: bool,
}
