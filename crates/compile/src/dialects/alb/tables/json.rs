//! The annotations that hold JSON. As in Go, keys match in any letter case and unknown ones are
//! passed over.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Tree;

use crate::keys::{Invalid, Value, values};

/// How the structs below spell the keys that are not all in lower case.
const KEYS: &str = "additionalClaims advertiseTrustStoreCaNames authenticationRequestExtraParams \
    authorizationEndpoint baseServiceWeight contentType durationSeconds fixedResponseConfig \
    forwardConfig hostHeaderConfig hostHeaderRewriteConfig httpHeaderConfig httpHeaderName \
    httpRequestMethodConfig ignoreClientCertificateExpiry jwksEndpoint messageBody \
    pathPatternConfig queryStringConfig redirectConfig regexValues secretName serviceName \
    servicePort sourceIpConfig statusCode targetGroupArn targetGroupName \
    targetGroupStickinessConfig targetGroups tokenEndpoint trustStore urlRewriteConfig \
    userInfoEndpoint userPoolArn userPoolClientId userPoolDomain";
/// Its keys are the user's own.
const FREE_FORM: &str = "authenticationRequestExtraParams";

pub(crate) struct Json<T>(pub(crate) T);

/// Each port, and whether it is HTTPS.
pub(crate) struct ListenPorts(pub(crate) BTreeMap<u16, bool>);

impl<T: DeserializeOwned> Value for Json<T> {
    fn form() -> String {
        "JSON as the AWS Load Balancer Controller documents it".into()
    }

    fn parse(text: &str) -> Result<Self, Invalid> {
        let tree = serde_json::from_str(text).map_err(|error| format!("it is no JSON: {error}"))?;
        serde_path_to_error::deserialize(respelled(tree))
            .map(Self)
            .map_err(|error| Some(error.to_string()))
    }
}

values! {
    ListenPorts, r#"JSON such as [{"HTTP": 80}, {"HTTPS": 443}]"#, |text| {
        let entries: Vec<BTreeMap<String, u16>> = serde_json::from_str(text).map_err(|_| None)?;
        let mut ports = BTreeMap::new();
        for (protocol, port) in entries.into_iter().flatten() {
            let is_https = protocol == "HTTPS";
            if port == 0 || (!is_https && protocol != "HTTP") {
                return Err(Some(format!("there is no listener {protocol}:{port}")));
            } else if ports.insert(port, is_https) == Some(!is_https) {
                return Err(Some(format!("port {port} is both HTTP and HTTPS")));
            }
        }
        if ports.is_empty() { Err(Some("it names no port".into())) } else { Ok(Self(ports)) }
    };
}

fn respelled(tree: Tree) -> Tree {
    match tree {
        Tree::Array(items) => items.into_iter().map(respelled).collect(),
        Tree::Object(fields) => {
            let fields =
                fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| {
                    let known = KEYS.split(' ').find(|known| known.eq_ignore_ascii_case(&key));
                    let value = if known == Some(FREE_FORM) { value } else { respelled(value) };
                    (known.map_or_else(|| key.to_ascii_lowercase(), Into::into), value)
                });
            Tree::Object(fields.collect())
        }
        other => other,
    }
}

/// Declares structs whose fields are public within the crate, and spelled in camel case.
macro_rules! forms {
    ($($name:ident { $($(#[$option:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(crate) struct $name { $($(#[$option])* pub(crate) $field: $type,)* }
    )*};
}

forms! {
    Action {
        r#type: String,
        fixed_response_config: Option<FixedResponse>,
        redirect_config: Option<Redirect>,
        forward_config: Option<Forward>,
        target_group_arn: Option<String>,
        target_group_name: Option<String>,
    }
    FixedResponse {
        status_code: String,
        content_type: Option<String>,
        #[serde(default)] message_body: String,
    }
    Redirect {
        status_code: String,
        protocol: Option<String>,
        host: Option<String>,
        port: Option<String>,
        path: Option<String>,
        query: Option<String>,
    }
    Forward {
        #[serde(default)] target_groups: Vec<Share>,
        #[serde(default)] target_group_stickiness_config: GroupStickiness,
        base_service_weight: Option<u16>,
    }
    Share {
        service_name: Option<String>,
        #[serde(default)] service_port: Tree,
        weight: Option<u16>,
        #[serde(default)] decrypt: bool,
        #[cfg(feature = "cloud")] target_group_arn: Option<String>,
        #[cfg(feature = "cloud")] target_group_name: Option<String>,
    }
    GroupStickiness {
        #[serde(default)] enabled: bool,
        duration_seconds: Option<u32>,
    }
    Condition {
        field: String,
        host_header_config: Option<Texts>,
        path_pattern_config: Option<Texts>,
        http_header_config: Option<Texts>,
        http_request_method_config: Option<Texts>,
        source_ip_config: Option<Texts>,
        query_string_config: Option<Arguments>,
    }
    Texts {
        http_header_name: Option<String>,
        #[serde(default)] values: Vec<String>,
        #[serde(default)] regex_values: Vec<String>,
    }
    Arguments {
        values: Vec<Argument>,
    }
    Argument {
        key: Option<String>,
        value: String,
    }
    Transform {
        r#type: String,
        url_rewrite_config: Option<Rewrites>,
        host_header_rewrite_config: Option<Rewrites>,
    }
    Rewrites {
        rewrites: Vec<Rewrite>,
    }
    Rewrite {
        regex: String,
        replace: String,
    }
    MutualAuth {
        port: u16,
        mode: String,
        trust_store: Option<String>,
        #[serde(default)] ignore_client_certificate_expiry: bool,
        advertise_trust_store_ca_names: Option<String>,
    }
    Provider {
        issuer: String,
        authorization_endpoint: String,
        token_endpoint: String,
        user_info_endpoint: String,
        secret_name: String,
        #[serde(default)] authentication_request_extra_params: BTreeMap<String, String>,
    }
    Jwt {
        jwks_endpoint: String,
        issuer: String,
        #[serde(default)] additional_claims: Vec<Claim>,
    }
    Claim {
        name: String,
        format: String,
        values: Vec<String>,
    }
}
