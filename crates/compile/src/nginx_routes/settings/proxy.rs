//! From the ConfigMap's keys to the settings of the whole proxy.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use narthex_model::{
    AccessLog, Certificate, ClientLimits, Codec, Collector, Compression, Condition, Destination,
    Escape, GeoSettings, HeaderNames, PoolLimits, ResponseStep, Settings, StreamLimits, TicketKey,
    TlsPolicy, TlsSettings, Trust, Variable,
};

use super::NGINX_TIMEOUTS;
use crate::Options;
use crate::nginx_lang::values::{LogLevel, OldBrowsers, Sampler};
use crate::nginx_routes::config_map::Config;
use crate::shared::{ProcessSettings, page};

/// ingress-nginx's image links this to standard output.
const STANDARD_OUTPUT: [&str; 2] = ["/var/log/nginx/access.log", "/dev/stdout"];

/// What holds for the whole process, whichever dialect a listener is of.
pub(crate) fn process(
    config: &Config,
    options: &Options,
    default_certificate: Option<Arc<Certificate>>,
) -> ProcessSettings {
    let (access_log, stream_log) = logs(config);
    ProcessSettings {
        workers: config.worker_processes.0,
        drain_timeout: config.worker_shutdown_timeout,
        max_connections: match config.max_worker_connections {
            0 => u64::MAX,
            limit => limit,
        },
        pool: PoolLimits {
            max_idle: config.upstream_keepalive_connections as usize,
            idle_timeout: config.upstream_keepalive_timeout.0,
            max_requests: config.upstream_keepalive_requests,
            max_age: config.upstream_keepalive_time,
        },
        makes_request_ids: config.generate_request_id,
        resolves_ipv6: !config.disable_ipv6_dns,
        access_log,
        stream_log,
        logs_failures: config.error_log_level == LogLevel::ShowsFailures,
        collector: collector(config),
        geo: geo(config, options),
        default_certificate,
    }
}

/// Adds to the process's settings what holds only for this dialect's listeners.
pub(crate) fn settings(config: &Config, base: Settings, response: Vec<ResponseStep>) -> Settings {
    let tries =
        if config.proxy_stream_next_upstream { config.proxy_stream_next_upstream_tries } else { 1 };
    Settings {
        client: client_limits(config),
        stream: StreamLimits {
            connect_timeout: NGINX_TIMEOUTS.connect,
            idle_timeout: config.proxy_stream_timeout,
            attempts: if tries == 0 { None } else { Some(tries) },
            deadline: unless_zero(config.proxy_stream_next_upstream_timeout),
            responses: config.proxy_stream_responses,
        },
        tls: TlsSettings {
            policy: TlsPolicy {
                allows_tls12: config.ssl_protocols.tls12,
                allows_tls13: config.ssl_protocols.tls13,
                ciphers: config.ssl_ciphers.0.clone(),
                groups: config.ssl_ecdh_curve.0.clone(),
                prefers_own_order: true,
            },
            refuses_unknown_names: config.ssl_reject_handshake,
            caches_sessions: config.ssl_session_cache,
            issues_tickets: config.ssl_session_tickets,
            session_lifetime: config.ssl_session_timeout,
            ticket_key: ticket_key(config),
            staples_ocsp: config.enable_ocsp,
            ..base.tls
        },
        trust: trust(config),
        response,
        compression: compression(config),
        page: |status| page(status, "<hr><center>nginx</center>\r\n"),
        ..base
    }
}

/// `None` also for one that is not valid.
pub(super) fn ticket_key(config: &Config) -> Option<TicketKey> {
    let text = config.ssl_session_ticket_key.as_ref()?;
    // `openssl rand -base64` breaks its lines.
    let key = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).ok()?;
    if matches!(key.len(), 48 | 80) { Some(TicketKey(key.into())) } else { None }
}

fn unless_zero(time: Duration) -> Option<Duration> {
    if time.is_zero() { None } else { Some(time) }
}

fn geo(config: &Config, options: &Options) -> Option<GeoSettings> {
    if !config.use_geoip2 {
        return None;
    }
    let file = |edition: &String| options.geoip_dir.join(format!("{}.mmdb", edition.trim()));
    Some(GeoSettings {
        files: options.maxmind_edition_ids.iter().map(file).collect(),
        reload_interval: unless_zero(Duration::from_secs(60) * config.geoip2_autoreload_in_minutes),
    })
}

fn client_limits(config: &Config) -> ClientLimits {
    let buffers = &config.large_client_header_buffers;
    ClientLimits {
        head_timeout: config.client_header_timeout.0,
        proxy_header_timeout: config.proxy_protocol_header_timeout,
        body_timeout: config.client_body_timeout.0,
        send_timeout: NGINX_TIMEOUTS.send,
        idle_timeout: config.keep_alive.0,
        max_requests: config.keep_alive_requests,
        max_age: None,
        max_line: buffers.size,
        max_head: buffers.size.saturating_mul(buffers.count),
        http2: config.use_http2,
        max_streams: config.http2_max_concurrent_streams,
        header_names: match (config.ignore_invalid_headers, config.enable_underscores_in_headers) {
            (false, _) => HeaderNames::Any,
            (true, true) => HeaderNames::UnderscoresToo,
            (true, false) => HeaderNames::LettersDigitsDashes,
        },
    }
}

fn trust(config: &Config) -> Trust {
    let reads_header =
        config.use_forwarded_headers || (config.enable_real_ip && !config.use_proxy_protocol);
    Trust {
        proxies: if reads_header || config.use_proxy_protocol {
            config.proxy_real_ip_cidr.0.clone()
        } else {
            Vec::new()
        },
        address_header: if reads_header {
            Some(config.forwarded_for_header.0.clone())
        } else {
            None
        },
        takes_one_hop: false,
        forwarded_headers: config.use_forwarded_headers,
    }
}

fn compression(config: &Config) -> Vec<Compression> {
    let mut codecs = Vec::new();
    if config.enable_brotli {
        codecs.push(Compression {
            codec: Codec::Brotli(config.brotli_level.min(11)),
            min_length: config.brotli_min_length,
            types: with_html(&config.brotli_types.0),
            unless: None,
        });
    }
    if config.use_gzip {
        codecs.push(gzip(config));
    }
    codecs
}

pub(crate) fn gzip(config: &Config) -> Compression {
    let is_old =
        |old: OldBrowsers| Condition::Matches(Variable::Header("user-agent".into()).into(), old.0);
    Compression {
        codec: Codec::Gzip(config.gzip_level.clamp(1, 9)),
        min_length: config.gzip_min_length,
        types: with_html(&config.gzip_types.0),
        unless: config.gzip_disable.clone().map(is_old),
    }
}

/// nginx adds it to every list of media types.
pub(crate) fn with_html(types: &[String]) -> Vec<String> {
    types.iter().cloned().chain(["text/html".into()]).collect()
}

/// The log of HTTP, and that of TCP and UDP.
fn logs(config: &Config) -> (Option<AccessLog>, Option<AccessLog>) {
    let file = |own: &Option<String>| match own.as_ref().unwrap_or(&config.access_log_path) {
        path if STANDARD_OUTPUT.contains(&path.as_str()) => Destination::StandardOutput,
        path => Destination::File(path.into()),
    };
    let syslog = || Destination::Syslog {
        host: config.syslog_host.clone(),
        port: config.syslog_port,
        tag: "nginx",
    };
    let http = AccessLog {
        format: config.log_format_upstream.template.clone(),
        escape: match (config.log_format_escape_none, config.log_format_escape_json) {
            (true, _) => Escape::None,
            (false, true) => Escape::Json,
            (false, false) => Escape::Hex,
        },
        destination: Arc::new(if config.enable_syslog {
            syslog()
        } else {
            file(&config.http_access_log_path)
        }),
        unless: config.skip_access_log_urls.condition(Variable::Target),
    };
    let stream = AccessLog {
        format: config.log_format_stream.template.clone(),
        escape: Escape::Hex,
        destination: Arc::new(file(&config.stream_access_log_path)),
        unless: None,
    };
    let unless = |is_disabled: bool, log| {
        if config.disable_access_log || is_disabled { None } else { Some(log) }
    };
    (unless(config.disable_http_access_log, http), unless(config.disable_stream_access_log, stream))
}

fn collector(config: &Config) -> Option<Collector> {
    Some(Collector {
        host: config.otlp_collector_host.clone()?,
        port: config.otlp_collector_port,
        service_name: config.otel_service_name.clone(),
        ratio: match config.otel_sampler {
            Sampler::Always => 1.0,
            Sampler::Never => 0.0,
            Sampler::Ratio => config.otel_sampler_ratio,
        },
        follows_parent: config.otel_sampler_parent_based,
    })
}
