//! What the ConfigMap and the flags decide for every route.

mod proxy;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    self as model, Bind, Condition, Consequence, Diagnosis, FieldPath, Hosts, Listener, ObjectName,
    Reason, Reply, ResponseStep, SetHeader, Step, Subject, Timeouts, Variable, field,
};

pub(super) use self::proxy::{gzip, with_html};
use super::config_map::{Config, Values, read_config_map};
use super::snippets::Snippets;
use super::{Streams, default_backend, headers};
use crate::Options;
use crate::incremental::Input;
use crate::keys::Names;
use crate::nginx_lang::values::Reference;
use crate::objects::ConfigMap;
use crate::report::{Acceptance, Finding, Report};
use crate::shared::{BackendRef, Context, read_certificate};

/// nginx's own, for all that ingress-nginx has no setting for.
pub(super) const NGINX_TIMEOUTS: Timeouts = Timeouts {
    connect: Duration::from_secs(60),
    send: Duration::from_secs(60),
    read: Duration::from_secs(60),
};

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
    pub(crate) fingerprint: Input,
    pub(super) values: Values,
    pub(super) snippets: Snippets,
    pub(super) default_backend: Option<BackendRef>,
    pub(super) host_steps: Vec<Step>,
    // Every route that adds nothing of its own shares these.
    pub(super) request_headers: Arc<[SetHeader]>,
    pub(super) pod_response: Arc<[ResponseStep]>,
    pub(super) route_response: Arc<[ResponseStep]>,
}

impl Settings {
    pub(crate) fn read(context: &Context, diagnoses: &mut Vec<Diagnosis>) -> Self {
        let Context { options, store, reads } = context;
        let default_certificate = options.default_ssl_certificate.as_ref().and_then(|secret| {
            read_certificate(
                secret,
                &FieldPath::label("--default-ssl-certificate"),
                context,
                &mut Report::new(Subject::Controller, diagnoses),
            )
        });
        let data = options.configmap.as_ref().and_then(|name| store.config_maps.get(name, reads));
        let report = &mut Report::new(
            options.configmap.clone().map_or(Subject::Controller, Subject::config_map),
            diagnoses,
        );
        let mut values = read_config_map(data.unwrap_or(&ConfigMap::new()), options, report);
        let (snippets, findings) = Snippets::of_config_map(&values, options);
        for (key, finding, standing) in findings {
            report.add(field!(data[key]), finding);
            values.is_unusable |= standing != Acceptance::Served;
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
        let passed = config.allow_backend_server_header.then_some("Server");
        Self {
            proxy: Arc::new(proxy::settings(config, options, default_certificate, response)),
            fingerprint: Input::of(data),
            default_backend: default_backend(options),
            host_steps: block_lists(config),
            request_headers: headers::overridden(&forwarding_headers(config), set),
            pod_response: hidden_headers(config, &config.hide_headers.0, passed.as_slice()).into(),
            snippets,
            route_response: hsts(config).into_iter().collect(),
            values,
        }
    }

    /// With these settings, every route would have to refuse.
    pub(crate) fn is_unusable(&self) -> bool {
        self.values.is_unusable
    }

    pub(crate) fn listeners(
        &self,
        options: &Options,
        hosts: &Hosts,
        streams: &Streams,
    ) -> BTreeMap<Bind, Listener> {
        let config = &self.values.config;
        let named = [&config.bind_address, &config.bind_address_ipv4, &config.bind_address_ipv6];
        let named = named
            .into_iter()
            .flat_map(|list| &list.0)
            .filter(|address| address.is_ipv4() || !config.disable_ipv6);
        let mut addresses: Vec<_> = named.copied().map(Some).collect();
        if addresses.is_empty() {
            addresses.push(
                options
                    .listen_address
                    .or(config.disable_ipv6.then_some(Ipv4Addr::UNSPECIFIED.into())),
            );
        }
        let web = |port, tls, public_port| {
            let expects_proxy_header = config.use_proxy_protocol;
            (
                port,
                false,
                Listener {
                    expects_proxy_header,
                    tls,
                    public_port,
                    hosts: hosts.clone(),
                    ..Listener::default()
                },
            )
        };
        let web =
            [web(options.http_port, false, options.http_port), web(options.https_port, true, 443)];
        let on_each_address = |&(port, is_udp, ref listener): &(u16, bool, Listener)| {
            Vec::from_iter(
                addresses.iter().map(|&address| (Bind { address, port, is_udp }, listener.clone())),
            )
        };
        web.iter().chain(streams).flat_map(on_each_address).collect()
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
    let data = headers::config_map(&name, context)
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
    let headers = [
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
    headers
        .into_iter()
        .chain(
            config.proxy_add_original_uri_header.then(|| SetHeader::new("X-Original-URI", Target)),
        )
        .collect()
}

/// The steps that keep headers of a pod from its client.
pub(super) fn hidden_headers(
    config: &Config,
    hidden: &[impl AsRef<str>],
    passed: &[impl AsRef<str>],
) -> Vec<ResponseStep> {
    // The proxy writes its own date, and without server-tokens there is no `Server` at all.
    let may_pass = |name: &str| name != "Date" && (name != "Server" || config.server_tokens);
    let is_passed = |name: &str| {
        may_pass(name) && passed.iter().any(|other| other.as_ref().eq_ignore_ascii_case(name))
    };
    let names = HIDDEN_HEADERS.into_iter().chain(hidden.iter().map(AsRef::as_ref));
    names.filter(|name| !is_passed(name)).map(|name| ResponseStep::Remove(name.into())).collect()
}

fn server_header(config: &Config) -> Option<ResponseStep> {
    let is_absent = Condition::equals(Variable::ResponseHeader("server".into()), "");
    config.server_tokens.then(|| {
        ResponseStep::When(is_absent, vec![ResponseStep::Set(SetHeader::new("Server", "narthex"))])
    })
}

fn block_lists(config: &Config) -> Vec<Step> {
    let lists = [(&config.block_user_agents, "user-agent"), (&config.block_referers, "referer")];
    let conditions = lists
        .into_iter()
        .filter_map(|(list, header)| list.condition(Variable::Header(header.into())));
    conditions
        .map(|blocked| Step::When(blocked, vec![Step::Reply(Reply::page(StatusCode::FORBIDDEN))]))
        .collect()
}

fn hsts(config: &Config) -> Option<ResponseStep> {
    let subdomains = if config.hsts_include_subdomains { "; includeSubDomains" } else { "" };
    let preload = if config.hsts_preload { "; preload" } else { "" };
    let value = format!("max-age={}{subdomains}{preload}", config.hsts_max_age);
    let set = ResponseStep::Set(SetHeader::new("Strict-Transport-Security", value.as_str()));
    config.hsts.then(|| ResponseStep::When(Condition::Tls, vec![set]))
}
