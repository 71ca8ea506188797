//! What the ConfigMap and the flags decide for every route.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    self as model, AccessLog, Bind, Certificate, ClientLimits, Condition, Diagnosis, Escape,
    HeaderNames, Hosts, Listener, PoolLimits, ResponseStep, SetHeader, Subject, Template, Variable,
};

use super::tables::{Annotations, Config};
use super::{default_backend, pages, variables};
use crate::Options;
use crate::ingress::{BackendRef, Context, read_certificate};
use crate::report::Report;

/// nginx's `send_timeout`, which ingress-nginx has no key for.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);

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

pub(crate) struct Settings {
    pub(crate) proxy: Arc<model::Settings>,
    pub(super) config: Config,
    /// What holds where an Ingress has no annotation.
    pub(super) annotations: Annotations,
    pub(super) default_backend: Option<BackendRef>,
    // Every route that adds nothing of its own shares these.
    pub(super) request_headers: Arc<[SetHeader]>,
    pub(super) hidden_headers: Arc<[Box<str>]>,
    pub(super) response_steps: Arc<[ResponseStep]>,
}

impl Settings {
    pub(crate) fn by_default(options: &Options) -> Self {
        Self::new(options, Config::defaults(), Annotations::defaults(), None)
    }

    pub(crate) fn read(context: &Context, diagnoses: &mut Vec<Diagnosis>) -> Self {
        let Context { options, store, reads } = context;
        let (mut config, mut annotations) = (Config::defaults(), Annotations::defaults());
        if let Some(name) = &options.configmap
            && let Some(data) = store.config_maps.get(name, reads)
        {
            let report = &mut Report::new(Subject::ConfigMap(name.clone()), diagnoses);
            config.read(&mut annotations, data, report);
        }
        let report = &mut Report::new(Subject::Controller, diagnoses);
        let certificate = options.default_ssl_certificate.as_ref().and_then(|secret| {
            read_certificate(secret, "--default-ssl-certificate", context, report)
        });
        Self::new(options, config, annotations, certificate)
    }

    fn new(
        options: &Options,
        config: Config,
        annotations: Annotations,
        default_certificate: Option<Arc<Certificate>>,
    ) -> Self {
        Self {
            proxy: Arc::new(proxy_settings(&config, default_certificate)),
            default_backend: default_backend(options),
            request_headers: request_headers(),
            hidden_headers: HIDDEN_HEADERS.into_iter().map(Into::into).collect(),
            response_steps: hsts(&config).into_iter().collect(),
            config,
            annotations,
        }
    }

    pub(crate) fn listeners(&self, options: &Options, hosts: &Hosts) -> BTreeMap<Bind, Listener> {
        let listener = |port, tls, public_port| {
            let bind = Bind { address: options.listen_address, port };
            (bind, Listener { tls, public_port, hosts: hosts.clone() })
        };
        let http = listener(options.http_port, false, options.http_port);
        [http, listener(options.https_port, true, 443)].into()
    }
}

fn proxy_settings(
    config: &Config,
    default_certificate: Option<Arc<Certificate>>,
) -> model::Settings {
    let header_names = match (config.ignore_invalid_headers, config.enable_underscores_in_headers) {
        (false, _) => HeaderNames::Any,
        (true, true) => HeaderNames::UnderscoresToo,
        (true, false) => HeaderNames::LettersDigitsDashes,
    };
    let escape = match (config.log_format_escape_none, config.log_format_escape_json) {
        (true, _) => Escape::None,
        (false, true) => Escape::Json,
        (false, false) => Escape::Hex,
    };
    let is_logged = !config.disable_access_log && !config.disable_http_access_log;
    let buffers = &config.large_client_header_buffers;
    model::Settings {
        workers: config.worker_processes.0,
        drain_timeout: config.worker_shutdown_timeout,
        client: ClientLimits {
            head_timeout: config.client_header_timeout.0,
            body_timeout: config.client_body_timeout.0,
            send_timeout: SEND_TIMEOUT,
            idle_timeout: config.keep_alive.0,
            max_requests: config.keep_alive_requests,
            max_line: buffers.size,
            max_head: buffers.size.saturating_mul(buffers.count),
            http2: config.use_http2,
            max_streams: config.http2_max_concurrent_streams,
            header_names,
        },
        pool: PoolLimits {
            max_idle: config.upstream_keepalive_connections as usize,
            idle_timeout: config.upstream_keepalive_timeout.0,
            max_requests: config.upstream_keepalive_requests,
            max_age: config.upstream_keepalive_time,
        },
        access_log: is_logged
            .then(|| AccessLog { format: config.log_format_upstream.clone(), escape }),
        default_certificate,
        page: pages::page,
    }
}

fn request_headers() -> Arc<[SetHeader]> {
    use Variable::{ClientAddress, Header, PublicAuthority, PublicPort, PublicScheme};
    Arc::new([
        SetHeader::new("Host", PublicAuthority),
        SetHeader::new("X-Request-ID", variables::request_id()),
        SetHeader::new("X-Real-IP", ClientAddress),
        SetHeader::new("X-Forwarded-For", ClientAddress),
        SetHeader::new("X-Forwarded-Host", PublicAuthority),
        SetHeader::new("X-Forwarded-Port", PublicPort),
        SetHeader::new("X-Forwarded-Proto", PublicScheme),
        SetHeader::new("X-Forwarded-Scheme", PublicScheme),
        SetHeader::new("X-Scheme", PublicScheme),
        SetHeader::new("X-Original-Forwarded-For", Header("x-forwarded-for".into())),
        SetHeader::new("X-Original-Forwarded-Host", Header("x-forwarded-host".into())),
        // CGI programs would take it for their outgoing proxy ("httpoxy").
        SetHeader::new("Proxy", Template::default()),
    ])
}

fn hsts(config: &Config) -> Option<ResponseStep> {
    let subdomains = if config.hsts_include_subdomains { "; includeSubDomains" } else { "" };
    let preload = if config.hsts_preload { "; preload" } else { "" };
    let value = format!("max-age={}{subdomains}{preload}", config.hsts_max_age);
    let set = ResponseStep::Set(SetHeader::new("Strict-Transport-Security", value.as_str()));
    config.hsts.then(|| ResponseStep::When(Condition::Tls, vec![set]))
}
