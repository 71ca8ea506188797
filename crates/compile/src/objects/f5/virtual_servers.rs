//! VirtualServer and VirtualServerRoute.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// A VirtualServerRoute has only a class, a host, upstreams and subroutes.
#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ServerSpec {
    #[serde(rename = "ingressClassName")]
    pub(crate) class: String,
    pub(crate) host: String,
    pub(crate) listener: Option<ServerListeners>,
    pub(crate) tls: Option<ServerTls>,
    pub(crate) gunzip: bool,
    pub(crate) policies: Vec<PolicyReference>,
    pub(crate) upstreams: Vec<Upstream>,
    pub(crate) routes: Vec<Route>,
    pub(crate) subroutes: Vec<Route>,
    pub(crate) http_snippets: String,
    pub(crate) server_snippets: String,
    pub(crate) add_header_inherit: String,
    pub(crate) dos: String,
    #[serde(rename = "externalDNS")]
    pub(crate) external_dns: Switch,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServerListeners {
    pub(crate) http: String,
    pub(crate) https: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct ServerTls {
    pub(crate) secret: String,
    pub(crate) redirect: TlsRedirect,
    pub(crate) cert_manager: Option<Value>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TlsRedirect {
    pub(crate) enable: bool,
    pub(crate) code: Option<i64>,
    pub(crate) based_on: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Switch {
    pub(crate) enable: bool,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyReference {
    pub(crate) name: String,
    pub(crate) namespace: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Upstream {
    pub(crate) name: String,
    pub(crate) service: String,
    pub(crate) subselector: BTreeMap<String, String>,
    pub(crate) port: i32,
    pub(crate) lb_method: String,
    pub(crate) fail_timeout: String,
    pub(crate) max_fails: Option<i64>,
    pub(crate) max_conns: Option<i64>,
    pub(crate) connect_timeout: String,
    pub(crate) read_timeout: String,
    pub(crate) send_timeout: String,
    pub(crate) next_upstream: String,
    pub(crate) next_upstream_timeout: String,
    pub(crate) next_upstream_tries: Option<i64>,
    pub(crate) buffering: Option<bool>,
    pub(crate) buffer_size: String,
    pub(crate) client_max_body_size: String,
    pub(crate) client_body_buffer_size: String,
    pub(crate) tls: Switch,
    #[serde(rename = "healthCheck")]
    pub(crate) health_check: HealthCheck,
    pub(crate) slow_start: String,
    pub(crate) queue: Option<Value>,
    #[serde(rename = "sessionCookie")]
    pub(crate) session_cookie: SessionCookie,
    pub(crate) use_cluster_ip: bool,
    pub(crate) ntlm: bool,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) backup: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HealthCheck {
    pub(crate) enable: bool,
    pub(crate) path: String,
    pub(crate) interval: String,
    pub(crate) fails: i64,
    pub(crate) passes: i64,
    pub(crate) port: i64,
    pub(crate) tls: Option<Switch>,
    #[serde(rename = "read-timeout")]
    pub(crate) read_timeout: String,
    pub(crate) headers: Vec<Header>,
    pub(crate) status_match: String,
    pub(crate) grpc_status: Option<i64>,
    pub(crate) grpc_service: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SessionCookie {
    pub(crate) enable: bool,
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) expires: String,
    pub(crate) domain: String,
    pub(crate) http_only: bool,
    pub(crate) secure: bool,
    pub(crate) samesite: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Route {
    pub(crate) path: String,
    pub(crate) policies: Vec<PolicyReference>,
    pub(crate) route: String,
    pub(crate) route_selector: Option<Value>,
    pub(crate) action: Option<Action>,
    pub(crate) splits: Vec<Split>,
    pub(crate) matches: Vec<Match>,
    pub(crate) error_pages: Vec<ErrorPage>,
    #[serde(rename = "location-snippets")]
    pub(crate) location_snippets: String,
    #[serde(rename = "add-header-inherit")]
    pub(crate) add_header_inherit: String,
    pub(crate) dos: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Action {
    pub(crate) pass: String,
    pub(crate) redirect: Option<Redirect>,
    #[serde(rename = "return")]
    pub(crate) answer: Option<Answer>,
    pub(crate) proxy: Option<Proxy>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Redirect {
    pub(crate) url: String,
    pub(crate) code: i64,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Answer {
    pub(crate) code: i64,
    #[serde(rename = "type")]
    pub(crate) media_type: String,
    pub(crate) body: String,
    pub(crate) headers: Vec<Header>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Proxy {
    pub(crate) upstream: String,
    pub(crate) rewrite_path: String,
    pub(crate) request_headers: RequestHeaders,
    pub(crate) response_headers: ResponseHeaders,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RequestHeaders {
    pub(crate) pass: Option<bool>,
    pub(crate) set: Vec<Header>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResponseHeaders {
    pub(crate) hide: Vec<String>,
    pub(crate) pass: Vec<String>,
    pub(crate) ignore: Vec<String>,
    pub(crate) add: Vec<Header>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) always: bool,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Split {
    pub(crate) weight: i64,
    pub(crate) action: Action,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Match {
    pub(crate) conditions: Vec<MatchCondition>,
    pub(crate) action: Option<Action>,
    pub(crate) splits: Vec<Split>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MatchCondition {
    pub(crate) header: String,
    pub(crate) cookie: String,
    pub(crate) argument: String,
    pub(crate) variable: String,
    pub(crate) value: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ErrorPage {
    pub(crate) codes: Vec<i64>,
    #[serde(rename = "return")]
    pub(crate) answer: Option<Answer>,
    pub(crate) redirect: Option<Redirect>,
}
