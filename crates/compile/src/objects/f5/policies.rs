//! Policy. Each has one of its kinds.

use serde::Deserialize;
use serde_json::Value;

use super::Switch;

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    #[serde(rename = "ingressClassName")]
    pub(crate) class: String,
    pub(crate) access_control: Option<AccessControl>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) jwt: Option<JwtAuth>,
    pub(crate) basic_auth: Option<BasicAuth>,
    #[serde(rename = "ingressMTLS")]
    pub(crate) ingress_mtls: Option<IngressMtls>,
    #[serde(rename = "egressMTLS")]
    pub(crate) egress_mtls: Option<EgressMtls>,
    pub(crate) oidc: Option<OidcAuth>,
    pub(crate) waf: Option<Switch>,
    pub(crate) api_key: Option<ApiKey>,
    pub(crate) cache: Option<Cache>,
    pub(crate) cors: Option<Cors>,
    pub(crate) external_auth: Option<ExternalAuth>,
    pub(crate) hsts: Option<Hsts>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AccessControl {
    pub(crate) allow: Option<Vec<String>>,
    pub(crate) deny: Option<Vec<String>>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RateLimit {
    pub(crate) rate: String,
    pub(crate) key: String,
    pub(crate) delay: Option<i64>,
    pub(crate) no_delay: bool,
    pub(crate) burst: Option<i64>,
    pub(crate) dry_run: bool,
    pub(crate) reject_code: Option<i64>,
    pub(crate) scale: bool,
    pub(crate) condition: Option<RateCondition>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RateCondition {
    pub(crate) jwt: Option<Value>,
    pub(crate) variables: Vec<VariableCondition>,
    pub(crate) default: bool,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VariableCondition {
    pub(crate) name: String,
    #[serde(rename = "match")]
    pub(crate) value: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JwtAuth {
    pub(crate) realm: String,
    pub(crate) secret: String,
    pub(crate) token: String,
    #[serde(rename = "jwksURI")]
    pub(crate) jwks_uri: String,
    pub(crate) trusted_cert_secret: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BasicAuth {
    pub(crate) realm: String,
    pub(crate) secret: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IngressMtls {
    pub(crate) client_cert_secret: String,
    pub(crate) crl_file_name: String,
    pub(crate) verify_client: String,
    pub(crate) verify_depth: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EgressMtls {
    pub(crate) tls_secret: String,
    pub(crate) verify_server: bool,
    pub(crate) verify_depth: Option<i64>,
    pub(crate) protocols: String,
    pub(crate) ciphers: String,
    pub(crate) trusted_cert_secret: String,
    pub(crate) server_name: bool,
    pub(crate) ssl_name: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OidcAuth {
    pub(crate) auth_endpoint: String,
    pub(crate) token_endpoint: String,
    #[serde(rename = "jwksURI")]
    pub(crate) jwks_uri: String,
    #[serde(rename = "clientID")]
    pub(crate) client_id: String,
    pub(crate) client_secret: String,
    pub(crate) scope: String,
    #[serde(rename = "redirectURI")]
    pub(crate) redirect_uri: String,
    pub(crate) end_session_endpoint: String,
    #[serde(rename = "postLogoutRedirectURI")]
    pub(crate) post_logout_redirect_uri: String,
    pub(crate) auth_extra_args: Vec<String>,
    pub(crate) access_token_enable: bool,
    pub(crate) trusted_cert_secret: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ApiKey {
    pub(crate) supplied_in: SuppliedIn,
    pub(crate) client_secret: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SuppliedIn {
    pub(crate) header: Vec<String>,
    pub(crate) query: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Cache {
    pub(crate) cache_zone_name: String,
    pub(crate) allowed_codes: Vec<Value>,
    pub(crate) allowed_methods: Vec<String>,
    pub(crate) time: String,
    pub(crate) cache_purge_allow: Vec<String>,
    pub(crate) override_upstream_cache: bool,
    pub(crate) inactive: String,
    pub(crate) max_size: String,
    pub(crate) cache_key: String,
    pub(crate) cache_use_stale: Vec<String>,
    pub(crate) cache_revalidate: bool,
    pub(crate) cache_background_update: bool,
    pub(crate) cache_min_uses: Option<i64>,
    pub(crate) lock: CacheLock,
    pub(crate) conditions: CacheConditions,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CacheLock {
    pub(crate) enable: bool,
    pub(crate) timeout: String,
    pub(crate) age: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CacheConditions {
    pub(crate) no_cache: Vec<String>,
    pub(crate) bypass: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Cors {
    pub(crate) allow_origin: Vec<String>,
    pub(crate) allow_methods: Vec<String>,
    pub(crate) allow_headers: Vec<String>,
    pub(crate) allow_credentials: bool,
    pub(crate) expose_headers: Vec<String>,
    pub(crate) max_age: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExternalAuth {
    #[serde(rename = "authURI")]
    pub(crate) auth_uri: String,
    pub(crate) auth_service_name: String,
    pub(crate) auth_service_ports: Vec<i32>,
    #[serde(rename = "authSigninURI")]
    pub(crate) auth_signin_uri: String,
    pub(crate) auth_snippets: String,
    pub(crate) auth_signin_redirect_base_path: String,
    pub(crate) ssl_enabled: bool,
    pub(crate) ssl_verify: bool,
    pub(crate) ssl_verify_depth: Option<i64>,
    pub(crate) trusted_cert_secret: String,
    pub(crate) sni_name: String,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Hsts {
    pub(crate) max_age: Option<i64>,
    pub(crate) include_sub_domains: bool,
    pub(crate) behind_proxy: bool,
    pub(crate) preload: bool,
}
