//! What holds for a rule that names no RouteSettings.
//!
//! On the shared address that is the ConfigMap, so that a path behaves the same before and after
//! it has moved from an Ingress. At an address of its own it is the specification.

use std::sync::Arc;

use narthex_model::{ClientLimits, ResponseStep};

use super::parent::Address;
use super::route_settings::RuleSettings;
use crate::dialects::Environment;
use crate::nginx_routes::server::HttpDefaults;
use crate::nginx_routes::settings::Settings;
use crate::objects::ConfigMap;
use crate::shared::Context;

/// The ConfigMap's keys that hold at every address: what users may ask for, which handshakes and
/// heads are taken, and tracing.
const COMMON_KEYS: [&str; 20] = [
    "allow-snippet-annotations",
    "annotation-value-word-blocklist",
    "annotations-risk-level",
    "enable-global-rate-limit",
    "enable-ocsp",
    "enable-opentelemetry",
    "enable-underscores-in-headers",
    "global-allowed-response-headers",
    "global-rate-limit-status-code",
    "large-client-header-buffers",
    "opentelemetry-operation-name",
    "opentelemetry-trust-incoming-span",
    "otlp-collector-host",
    "ssl-ciphers",
    "ssl-ecdh-curve",
    "ssl-protocols",
    "ssl-session-cache",
    "ssl-session-ticket-key",
    "ssl-session-tickets",
    "ssl-session-timeout",
];

/// Where ingress-nginx's defaults would do more to a request than the specification allows.
const OVERRIDES: [(&str, &str); 5] = [
    ("hsts", "false"),
    ("no-auth-locations", ""),
    ("proxy-body-size", "0"),
    ("proxy-buffer-size", "32k"),
    ("proxy-request-buffering", "off"),
];

/// The X-Forwarded headers and the others that every proxy sets.
const OWN_HEADERS: [&str; 8] = [
    "Host",
    "Proxy",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Port",
    "X-Forwarded-Proto",
    "X-Real-IP",
    "X-Request-ID",
];

pub(super) struct AllDefaults {
    pub(super) own: Defaults,
    /// `None` until the ConfigMap is usable.
    pub(super) shared: Option<Defaults>,
    /// Of the listeners at addresses of their own.
    pub(super) listener: Arc<narthex_model::Settings>,
}

pub(super) struct Defaults {
    pub(super) is_shared: bool,
    pub(super) settings: Arc<Settings>,
    pub(super) for_http: Arc<RuleSettings>,
    pub(super) for_grpc: Arc<RuleSettings>,
}

impl AllDefaults {
    /// `None` until the process has its settings.
    pub(super) fn read(context: &Context, environment: &Environment) -> Option<Self> {
        let shared = environment.route_defaults(context.reads).cloned();
        let base = environment.base_settings(context.reads)?;
        let own = own_settings(context);
        let listener = narthex_model::Settings {
            client: ClientLimits {
                max_line: own.proxy.client.max_line,
                max_head: own.proxy.client.max_head,
                header_names: own.proxy.client.header_names,
                ..base.client
            },
            tls: own.proxy.tls.clone(),
            // A Gateway's Service has each port under the number that its clients use.
            http3_port: None,
            ..base.clone()
        };
        Some(Self {
            own: Defaults::new(Arc::new(own), false, context),
            shared: shared.map(|settings| Defaults::new(settings, true, context)),
            listener: Arc::new(listener),
        })
    }

    pub(super) fn at(&self, address: &Address) -> Option<&Defaults> {
        match address {
            Address::Shared => self.shared.as_ref(),
            Address::Own(_) => Some(&self.own),
        }
    }
}

impl Defaults {
    fn new(settings: Arc<Settings>, is_shared: bool, context: &Context) -> Self {
        let plain = |is_grpc| Arc::new(RuleSettings::plain(&settings, is_grpc, context));
        Self { is_shared, for_http: plain(false), for_grpc: plain(true), settings }
    }
}

fn own_settings(context: &Context) -> Settings {
    let given =
        context.config_map_of_flag(context.options.configmap.as_ref()).into_iter().flatten();
    let common = given.filter(|(key, _)| COMMON_KEYS.contains(&key.as_str()));
    let mut data = ConfigMap::from_iter(common.map(|(key, value)| (key.clone(), value.clone())));
    data.extend(OVERRIDES.map(|(key, value)| (key.into(), value.into())));
    // The ConfigMap's mistakes are reported where it is read whole.
    let settings = Settings::of(Some(&data), context, &mut Vec::new());
    let headers =
        settings.request_headers.iter().filter(|header| OWN_HEADERS.contains(&&*header.name));
    Settings {
        default_backend: None,
        request_headers: headers.cloned().collect(),
        // The proxy writes its own.
        http: HttpDefaults {
            pod_response: Arc::new([ResponseStep::Remove("Date".into())]),
            ..settings.http
        },
        ..settings
    }
}
