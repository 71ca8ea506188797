//! What the ConfigMap and the flags decide for every route.

mod proxy;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    self as model, Codec, Condition, Consequence, Diagnosis, FailureReason, FieldPath, ObjectName,
    Provenance, Reason, Reply, ResponseStep, SetHeader, Step, Subject, Timeouts, Variable, field,
};

pub(crate) use self::proxy::with_html;
use super::config_map::{Config, Values, read_config_map};
use super::headers;
use super::server::{HttpDefaults, hidden_headers};
use super::snippets::Snippets;
use crate::Options;
use crate::incremental::Input;
use crate::keys::Names;
use crate::nginx_lang::buffers::body_memory;
use crate::nginx_lang::values::Reference;
use crate::objects::ConfigMap;
use crate::report::{Acceptance, Finding, Report};
use crate::shared::{BackendRef, Context, ProcessSettings, Referrer, read_certificate};

/// nginx's own timeouts, for all that ingress-nginx has no setting for.
pub(crate) const NGINX_TIMEOUTS: Timeouts = Timeouts {
    connect: Duration::from_secs(60),
    send: Duration::from_secs(60),
    read: Duration::from_secs(60),
};

pub(crate) struct Settings {
    pub(crate) proxy: Arc<model::Settings>,
    /// The part of `proxy` that holds for every dialect.
    pub(crate) process: ProcessSettings,
    pub(crate) fingerprint: Input,
    pub(crate) values: Values,
    pub(crate) snippets: Snippets,
    pub(crate) http: HttpDefaults,
    pub(crate) default_backend: Option<BackendRef>,
    pub(crate) host_steps: Vec<Step>,
    /// Every route that adds nothing of its own shares these.
    pub(crate) request_headers: Arc<[SetHeader]>,
}

impl Settings {
    pub(crate) fn read(context: &Context, diagnoses: &mut Vec<Diagnosis>) -> Self {
        let data = context.config_map_of_flag(context.options.configmap.as_ref());
        Self::of(data, context, diagnoses)
    }

    /// The settings that this content of the ConfigMap gives.
    pub(crate) fn of(
        data: Option<&ConfigMap>,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Self {
        let options = context.options;
        let default_certificate = options.default_ssl_certificate.as_ref().and_then(|secret| {
            read_certificate(
                Referrer::Operator,
                secret,
                &FieldPath::label("--default-ssl-certificate"),
                context,
                &mut Report::new(Subject::Controller, diagnoses),
            )
        });
        let report = &mut Report::new(
            options.configmap.clone().map_or(Subject::Controller, Subject::config_map),
            diagnoses,
        );
        let mut values = read_config_map(data.unwrap_or(&ConfigMap::new()), report);
        let (snippets, findings) = Snippets::of_config_map(&values, options);
        for (key, finding, acceptance) in findings {
            report.add(field!(data[key]), finding);
            values.is_unusable |= acceptance != Acceptance::Served;
        }
        let config = &values.config;
        report_gaps(&values, report);

        let added =
            header_map("add-headers", config.add_headers.as_ref(), &values.names, context, report);
        let response = server_header(config)
            .into_iter()
            .chain(added.into_iter().map(ResponseStep::Set))
            .collect();
        let set = header_map(
            "proxy-set-headers",
            config.proxy_set_headers.as_ref(),
            &values.names,
            context,
            report,
        );
        let passed = if config.allow_backend_server_header { &["Server"][..] } else { &[] };
        let process = proxy::process(config, options, default_certificate);
        let proxy = Arc::new(proxy::settings(config, process.clone().base(options), response));
        let others = proxy.compression.iter().filter(|it| !matches!(it.codec, Codec::Gzip(_)));
        let http = HttpDefaults {
            default_type: config.default_type.clone(),
            rate_status: config.limit_req_status_code.0,
            connection_status: config.limit_conn_status_code.0,
            gzip: proxy::gzip(config),
            uses_gzip: config.use_gzip,
            other_codecs: others.cloned().collect(),
            rule_library: options.rule_library.clone(),
            cache_zones: snippets.cache_zones().into(),
            path_response: hsts(config).into_iter().collect(),
            pod_response: hidden_headers(config.server_tokens, &config.hide_headers.0, passed)
                .into(),
            intercepts_errors: !config.custom_http_errors.0.is_empty()
                && !config.disable_proxy_intercept_errors,
            body_memory: body_memory(values.annotations.client_body_buffer_size.0),
            names_server: config.server_tokens,
        };
        Self {
            proxy,
            http,
            process,
            fingerprint: Input::of(data),
            default_backend: default_backend(options),
            host_steps: block_lists(config),
            request_headers: headers::overridden(&forwarding_headers(config), set),
            snippets,
            values,
        }
    }

    /// With these settings, every route would have to refuse.
    pub(crate) fn is_unusable(&self) -> bool {
        self.values.is_unusable
    }
}

/// Settings that are honoured only in part.
fn report_gaps(values: &Values, report: &mut Report) {
    let config = &values.config;
    let mut add = |key: &str, reason, problem: String, fix: &str| {
        // What is unsupported here narrows the handshakes of every host.
        let differs = reason == Reason::UnsupportedSetting;
        let consequence = if differs { Consequence::Differs } else { Consequence::Warns };
        report.add(
            field!(data[key]),
            Finding::new(reason, problem, fix).with_consequence(consequence),
        )
    };
    for (key, format) in [
        ("log-format-upstream", &config.log_format_upstream),
        ("log-format-stream", &config.log_format_stream),
    ] {
        if !format.unknown.is_empty() {
            let problem = format!(
                "narthex has no ${}, so the log shows nothing there unless a snippet sets it",
                format.unknown.join(", $")
            );
            add(key, Reason::InvalidSetting, problem, "Check the spelling, or take it out");
        }
    }
    let mut add_tls_gap = |key, gap: &str, fix| {
        let problem = format!("{gap}, so clients that have nothing else cannot connect");
        add(key, Reason::UnsupportedSetting, problem, fix);
    };
    if let Some(gap) = config.ssl_protocols.gap() {
        add_tls_gap("ssl-protocols", gap, "Name only TLSv1.2 and TLSv1.3");
    }
    if let Some(gap) = config.ssl_ciphers.gap()
        && config.ssl_protocols.tls12
    {
        add_tls_gap("ssl-ciphers", &gap, "Name only ECDHE ciphers with AES-GCM or ChaCha20");
    }
    if let Some(gap) = config.ssl_ecdh_curve.gap() {
        add_tls_gap(
            "ssl-ecdh-curve",
            gap,
            "Name only X25519MLKEM768, X25519, P-256, P-384 and P-521",
        );
    }
    // It is checked here, as the words for an invalid value would show it.
    if config.ssl_session_ticket_key.is_some() && proxy::ticket_key(config).is_none() {
        let problem = "it is not 48 or 80 bytes in Base64, so each replica makes its own key";
        let fix = "Make one with: openssl rand -base64 48";
        add("ssl-session-ticket-key", Reason::InvalidSetting, problem.into(), fix);
    } else if config.ssl_session_ticket_key.is_some() && !config.ssl_session_tickets {
        let problem = "tickets are off, so it has no effect";
        let fix = "Set ssl-session-tickets: \"true\"";
        add("ssl-session-ticket-key", Reason::InvalidSetting, problem.into(), fix);
    }
    if values.annotations.enable_opentelemetry && config.otlp_collector_host.is_none() {
        add(
            "enable-opentelemetry",
            Reason::InvalidSetting,
            "no collector is set, so nothing is traced".into(),
            "Set otlp-collector-host",
        );
    }
}

/// The headers of the ConfigMap that `key` names. What cannot be used is reported and left out.
fn header_map(
    key: &str,
    reference: Option<&Reference>,
    names: &Names,
    context: &Context,
    report: &mut Report,
) -> Vec<SetHeader> {
    let Some((reference, settings)) = reference.zip(context.options.configmap.as_ref()) else {
        return Vec::new();
    };
    let name = ObjectName::new(
        reference.namespace.as_deref().unwrap_or(settings.namespace()),
        &reference.name,
    );
    let mut complain = |finding| report.add(field!(data[key]), finding);
    let data = context
        .config_map(Referrer::Operator, &name)
        .map_err(|finding| complain(finding.so("its headers are not set")));
    let entries = data
        .into_iter()
        .flatten()
        .map(|(header, value)| headers::entry(header, value, headers::Values::Templates(names)));
    let skipped = |problem| {
        Finding::new(Reason::InvalidSetting, problem, format!("Mend it in ConfigMap {name}"))
            .so("it is skipped")
    };
    entries.filter_map(|entry| entry.map_err(|problem| complain(skipped(problem))).ok()).collect()
}

fn forwarding_headers(config: &Config) -> Arc<[SetHeader]> {
    use Variable::{
        ClientAddress, Header, PublicAuthority, PublicPort, PublicScheme, RequestId, Target,
    };
    let mut headers = vec![
        SetHeader::new("Host", PublicAuthority),
        SetHeader::new("X-Request-ID", RequestId),
        SetHeader::new("X-Real-IP", ClientAddress),
        SetHeader::new("X-Forwarded-For", headers::forwarded_for(config)),
        SetHeader::new("X-Forwarded-Host", PublicAuthority),
        SetHeader::new("X-Forwarded-Port", PublicPort),
        SetHeader::new("X-Forwarded-Proto", PublicScheme),
        SetHeader::new("X-Forwarded-Scheme", PublicScheme),
        SetHeader::new("X-Scheme", PublicScheme),
        SetHeader::new(
            "X-Original-Forwarded-For",
            Header(config.forwarded_for_header.0.as_str().into()),
        ),
        SetHeader::new(
            "X-Original-Forwarded-Host",
            Header(config.forwarded_host_header.0.as_str().into()),
        ),
        // CGI programs would take it for their outgoing proxy ("httpoxy").
        SetHeader::remove("Proxy"),
    ];
    if config.proxy_add_original_uri_header {
        headers.push(SetHeader::new("X-Original-URI", Target));
    }
    headers.into()
}

fn server_header(config: &Config) -> Option<ResponseStep> {
    if !config.server_tokens {
        return None;
    }
    let is_absent = Condition::equals(Variable::ResponseHeader("server".into()), "");
    Some(ResponseStep::When(
        is_absent,
        vec![ResponseStep::Set(SetHeader::new("Server", "narthex"))],
    ))
}

fn block_lists(config: &Config) -> Vec<Step> {
    let lists = [
        (&config.block_user_agents, "user-agent", "block-user-agents"),
        (&config.block_referers, "referer", "block-referers"),
    ];
    let steps = lists.into_iter().filter_map(|(list, header, key)| {
        let is_blocked = list.condition(Variable::Header(header.into()))?;
        let refusal = Reply::error(StatusCode::FORBIDDEN, FailureReason::HeaderBlocked);
        Some(Step::When(is_blocked, vec![Step::Reply(refusal)]).by(Provenance::ConfigMap(key)))
    });
    steps.collect()
}

fn hsts(config: &Config) -> Option<ResponseStep> {
    if !config.hsts {
        return None;
    }
    let subdomains = if config.hsts_include_subdomains { "; includeSubDomains" } else { "" };
    let preload = if config.hsts_preload { "; preload" } else { "" };
    let value = format!("max-age={}{subdomains}{preload}", config.hsts_max_age);
    let set = ResponseStep::Set(SetHeader::new("Strict-Transport-Security", value.as_str()));
    Some(ResponseStep::When(Condition::Tls, vec![set]))
}

pub(crate) fn default_backend(options: &Options) -> Option<BackendRef> {
    Some(BackendRef { service: options.default_backend_service.clone()?, port: None })
}
