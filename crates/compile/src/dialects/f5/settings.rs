//! What this dialect's ConfigMap decides. ingress-nginx's has no say in it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    self as model, AccessLog, Certificate, ClientLimits, Codec, Collector, Compression, Condition,
    Consequence, Destination, Diagnosis, Escape, FieldPath, Reason, ResponseStep, SetHeader,
    Subject, TlsPolicy, Tracing, Trust, Variable, Written, field,
};

use super::keys::*;
use super::snippets::{Declarations, Parsed};
use crate::incremental::Input;
use crate::keys::{
    Entry, Invalid, Notes, Reader, Record, Source, Support, Table, Value, Wording, quoted, unknown,
};
use crate::nginx_lang::buffers::body_memory;
use crate::nginx_lang::snippets::block::{Block, Scope};
use crate::nginx_lang::snippets::directives::{Place, StreamSnippet};
use crate::nginx_lang::values::{Buffers, LogFormat};
use crate::nginx_routes::server::{HttpDefaults, hidden_headers};
use crate::nginx_routes::settings::with_html;
use crate::nginx_routes::stream_ports::{self, Streams};
use crate::objects::ConfigMap;
use crate::report::{Finding, Report};
use crate::shared::{Context, PortOwners, Referrer, page, read_certificate};

const UNUSABLE: &str = "a starting narthex answers 503 for all of F5's hosts, and a running one keeps its last settings";
const HEADER_BUFFERS: Buffers = Buffers { count: 4, size: 8 << 10 };

pub(crate) struct Settings {
    pub(super) config: Config,
    /// What holds where an object says nothing.
    pub(super) annotations: Annotations,
    pub(super) declarations: Declarations,
    /// For its hosts and ports.
    pub(super) proxy: Arc<model::Settings>,
    pub(super) http: HttpDefaults,
    /// The keys as nginx's directives, without any snippet and with `http-snippets`.
    pub(super) plain_scope: Scope,
    pub(super) http_scope: Scope,
    pub(super) server_snippet: Option<Arc<Block>>,
    pub(super) location_snippet: Option<Arc<Block>>,
    pub(super) default_answer: Option<Arc<Block>>,
    /// `None` if it cannot be honoured.
    pub(super) stream_snippet: Option<StreamSnippet>,
    pub(super) streams: Streams,
    pub(super) tracing: Option<Arc<Tracing>>,
    pub(super) wildcard_certificate: Option<Arc<Certificate>>,
    /// With these settings, every host has to refuse.
    pub(super) is_unusable: bool,
    pub(super) fingerprint: Input,
}

struct SettingWording;

impl Settings {
    /// `base` is what holds for the whole process.
    pub(super) fn read(
        base: &model::Settings,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Self {
        let options = context.options;
        let wildcard_certificate = options.wildcard_tls_secret.as_ref().and_then(|secret| {
            let report = &mut Report::new(Subject::Controller, diagnoses);
            read_certificate(
                Referrer::Operator,
                secret,
                &FieldPath::label("--wildcard-tls-secret"),
                context,
                report,
            )
        });
        let data = context.config_map_of_flag(options.nginx_configmaps.as_ref());
        let notes = Notes::default();
        let entries = entries(data.unwrap_or(&ConfigMap::new()));
        let source = Rc::new(Source::map(entries, field!(data), ""));
        let reader = Reader::new(vec![source.clone()], &notes, UNUSABLE).worded(&SettingWording);
        let text = |key| reader.text(key).unwrap_or_default();

        let mut declarations = Declarations::default();
        declarations
            .names
            .extend(VARIABLES.map(|(name, variable)| (Arc::<str>::from(name), variable)));
        declarations
            .learn(text("http-snippets"), [text("server-snippets"), text("location-snippets")]);
        let mut config = Config::defaults();
        let mut annotations = Annotations::defaults();
        for (key, _) in source.entries() {
            let names = &declarations.names;
            let finding = match (CONFIG_MAP.support(key), FREE.support(key)) {
                (Support::Honoured(entry), _) => reader.store(key, entry, &mut config, names).err(),
                (_, Support::Honoured(entry)) if SHARED_KEYS.contains(&key) => {
                    reader.store(key, entry, &mut annotations, names).err()
                }
                (support, _) => {
                    let waiver = |key: &str| {
                        if options.exempts(key, None) { None } else { Some(key.into()) }
                    };
                    reader.unused(key, support, &CONFIG_MAP, waiver)
                }
            };
            if let Some(finding) = finding {
                reader.warn(key, finding);
            }
        }
        report_gaps(&config, &annotations, &reader);

        let parse = |key: &'static str, text: &str| {
            Parsed::of(text, Written { object: None, field: field!(data[key]), directive: None })
        };
        let mut is_unusable = reader.refuses();
        let mut block = |key, text: &str, place| {
            if text.is_empty() {
                return None;
            }
            let (block, findings) = match parse(key, text) {
                Ok(parsed) => declarations.block(parsed, place, UNUSABLE, options),
                Err(finding) => (
                    Arc::new(Block { refuses: true, ..Block::default() }),
                    vec![finding.so(UNUSABLE).refusing(true)],
                ),
            };
            findings.into_iter().for_each(|finding| reader.warn(key, finding));
            is_unusable |= block.refuses;
            Some(block)
        };
        let http_snippet = block("http-snippets", &config.http_snippets, Place::Http);
        let server_snippet = block("server-snippets", &annotations.server_snippets, Place::Server);
        let location_snippet =
            block("location-snippets", &annotations.location_snippets, Place::Location);
        // The operator writes a directive's arguments there, and has snippets anyway.
        let answer = match config.default_server_return.as_str() {
            "404" => String::new(),
            arguments => format!("return {arguments};"),
        };
        let default_answer = block("default-server-return", &answer, Place::Location);
        let parsed = parse("stream-snippets", &config.stream_snippets);
        let (stream_snippet, findings) =
            declarations.stream(parsed, &StreamSnippet::default(), options);
        findings.into_iter().for_each(|finding| reader.warn("stream-snippets", finding));

        let subject =
            options.nginx_configmaps.clone().map_or(Subject::Controller, Subject::config_map);
        Report::new(subject.clone(), diagnoses).extend(notes.take());
        let proxy = Arc::new(proxy_settings(&config, &annotations, base));
        let owners = PortOwners::one(subject, field!(data["stream-snippets"]));
        let streams = stream_snippet
            .iter()
            .flat_map(|it| stream_ports::of_snippet(it, None, &owners, &proxy));
        // These headers stand around all hosts, and so are no default of an annotation.
        let plain_scope = Scope {
            added_headers: std::mem::take(&mut annotations.add_header).0,
            ..plain_scope(&config, &proxy.trust)
        };
        config.given.append(&mut annotations.given);
        let tracing = Tracing { operation: Variable::RulePath.into(), trusts_client: false };
        Self {
            http: http_defaults(&annotations, &declarations, context),
            http_scope: http_snippet
                .map_or_else(|| plain_scope.clone(), |http| plain_scope.and(&http.scope)),
            streams: streams.collect(),
            tracing: if config.otel_trace_in_http { Some(Arc::new(tracing)) } else { None },
            fingerprint: Input::of(("f5", data)),
            config,
            annotations,
            declarations,
            proxy,
            plain_scope,
            server_snippet,
            location_snippet,
            default_answer,
            stream_snippet,
            wildcard_certificate,
            is_unusable,
        }
    }
}

fn entries(data: &ConfigMap) -> ConfigMap {
    let value = |key: &str, text: &str| match key {
        "log-format" | "stream-log-format" => Vec::from_iter(text.trim().lines()).join(" "),
        _ if key.ends_with("-snippets") => text.to_owned(),
        _ => text.trim().to_owned(),
    };
    data.iter().map(|(key, text)| (key.clone(), value(key, text))).collect()
}

fn report_gaps(config: &Config, annotations: &Annotations, reader: &Reader) {
    let gaps = [
        ("ssl-protocols", config.ssl_protocols.gap().map(String::from)),
        ("ssl-ciphers", annotations.ssl_ciphers.gap()),
    ];
    for (key, gap) in gaps {
        if let (Some(gap), Some(_)) = (gap, reader.text(key)) {
            reader.warn(key, tls_gap(Reason::UnsupportedSetting, &gap));
        }
    }
    for (key, format) in
        [("log-format", &config.log_format), ("stream-log-format", &config.stream_log_format)]
    {
        if !format.unknown.is_empty() {
            let problem = format!(
                "narthex has no ${}, so the log shows nothing there",
                format.unknown.join(", $")
            );
            reader.warn(
                key,
                Finding::new(Reason::InvalidSetting, problem, "Check the spelling, or take it out"),
            );
        }
    }
}

pub(super) fn tls_gap(reason: Reason, gap: &str) -> Finding {
    let fix = "Name only TLSv1.2 and TLSv1.3, and only ECDHE ciphers with AES-GCM or ChaCha20";
    let finding = Finding::new(reason, gap, fix).so("peers that have nothing else cannot connect");
    finding.with_consequence(Consequence::Differs)
}

/// A pod's own passes only if that is asked for.
fn server_header(ServerName(name): &ServerName) -> ResponseStep {
    let is_absent = Condition::equals(Variable::ResponseHeader("server".into()), "");
    let set = ResponseStep::Set(SetHeader::new("Server", name.as_str()));
    ResponseStep::When(is_absent, vec![set])
}

pub(super) fn tls_policy(config: &Config, annotations: &Annotations) -> TlsPolicy {
    TlsPolicy {
        allows_tls12: config.ssl_protocols.tls12,
        allows_tls13: config.ssl_protocols.tls13,
        ciphers: annotations.ssl_ciphers.0.clone(),
        groups: Vec::new(),
        prefers_own_order: annotations.ssl_prefer_server_ciphers,
    }
}

fn proxy_settings(
    config: &Config,
    annotations: &Annotations,
    base: &model::Settings,
) -> model::Settings {
    let log = |format: &LogFormat, escaping, destination| AccessLog {
        format: format.template.clone(),
        escape: match escaping {
            Escaping::Hex => Escape::Hex,
            Escaping::Json => Escape::Json,
            Escaping::None => Escape::None,
        },
        destination: Arc::new(destination),
        unless: None,
    };
    let destination = match config.access_log.clone() {
        Some(Syslog(Endpoint { host, port })) => Destination::Syslog { host, port, tag: "nginx" },
        None => Destination::StandardOutput,
    };
    let access_log = log(&config.log_format, config.log_format_escaping, destination);
    let collector =
        config.otel_exporter_endpoint.clone().map(|Endpoint { host, port }| Collector {
            host,
            port,
            service_name: config.otel_service_name.clone(),
            ratio: 1.0,
            follows_parent: false,
        });
    let mut settings = model::Settings {
        client: ClientLimits {
            idle_timeout: config.keepalive_timeout,
            max_requests: config.keepalive_requests,
            max_age: Some(Duration::from_secs(3600)),
            http2: config.http2,
            ..base.client
        },
        trust: Trust {
            proxies: config.set_real_ip_from.0.clone(),
            address_header: Some(config.real_ip_header.0.clone())
                .filter(|it| it != "proxy_protocol"),
            takes_one_hop: !config.real_ip_recursive,
            forwarded_headers: false,
        },
        makes_request_ids: true,
        response: vec![server_header(&annotations.server_tokens)],
        access_log: if config.access_log_off { None } else { Some(access_log) },
        stream_log: Some(log(
            &config.stream_log_format,
            config.stream_log_format_escaping,
            Destination::StandardOutput,
        )),
        collector: collector.or_else(|| base.collector.clone()),
        page: |status| page(status, "<hr><center>nginx</center>\r\n"),
        ..base.clone()
    };
    settings.tls.policy = tls_policy(config, annotations);
    settings.tls.refuses_unknown_names = true;
    settings.tls.session_lifetime = Duration::from_secs(300);
    settings
}

fn plain_scope(config: &Config, trust: &Trust) -> Scope {
    Scope {
        trusted_proxies: trust.proxies.clone(),
        address_header: Some(trust.address_header.clone()),
        is_address_recursive: Some(config.real_ip_recursive),
        header_buffers: Some(HEADER_BUFFERS),
        ..Scope::default()
    }
}

fn http_defaults(
    annotations: &Annotations,
    declarations: &Declarations,
    context: &Context,
) -> HttpDefaults {
    let none: &[&str] = &[];
    HttpDefaults {
        default_type: "application/octet-stream".into(),
        rate_status: StatusCode::SERVICE_UNAVAILABLE,
        connection_status: StatusCode::SERVICE_UNAVAILABLE,
        gzip: Compression {
            codec: Codec::Gzip(1),
            min_length: 20,
            types: with_html(&[]),
            unless: None,
        },
        uses_gzip: false,
        other_codecs: Vec::new(),
        rule_library: context.options.rule_library.clone(),
        cache_zones: declarations.zones.caches.as_slice().into(),
        path_response: Arc::default(),
        pod_response: hidden_headers(true, none, none).into(),
        intercepts_errors: false,
        body_memory: body_memory(annotations.client_body_buffer_size.0),
        names_server: true,
    }
}

impl Wording for SettingWording {
    fn invalid(&self, entry: &Entry, text: &str, why: Invalid) -> Finding {
        let problem = why.unwrap_or_else(|| format!("{:?} is not valid", quoted(text)));
        Finding::new(Reason::InvalidSetting, problem, format!("Write {}", (entry.form)()))
    }

    fn default_is_used(&self, _: &Entry) -> String {
        "its default is used".into()
    }

    fn unsupported(&self, why: &str, waiver: Option<&str>) -> Finding {
        let fix = match waiver {
            Some(key) => format!(
                "Put what it adds into snippets and remove it, or serve without it by --ignore-unsupported={key}"
            ),
            None => "Remove it".into(),
        };
        Finding::new(Reason::UnsupportedSetting, why, fix)
    }

    fn unknown(&self, name: &str, table: &Table) -> Finding {
        let Finding { problem, fix, .. } = unknown(name, table);
        Finding::new(Reason::UnknownSetting, problem, fix)
    }

    fn is_off(&self, text: &str) -> bool {
        text.is_empty() || bool::parse(text) == Ok(false)
    }
}
