//! The keys of the ConfigMap. One that is not valid leaves its default.

use std::time::Duration;

use super::annotations::{NO_APP_PROTECT, TUNES_MEMORY};
use super::values::*;
use crate::keys::{Record, Table, keys};
use crate::nginx_lang::values::{HeaderName, LogFormat, LogLevel, Networks, TlsVersions, Workers};

keys! {
    struct Config {
        /// Offers HTTP/2 to the clients of its hosts.
        http2: bool = "http2" or "false";
        /// Has narthex's own ports expect the PROXY protocol, unless ingress-nginx's ConfigMap decides that.
        proxy_protocol: bool = "proxy-protocol" or "false";
        /// The proxies that may name a client.
        set_real_ip_from: Networks = "set-real-ip-from";
        /// The header in which they do, or `proxy_protocol`.
        real_ip_header: HeaderName = "real-ip-header" or "X-Real-IP";
        /// Skips those proxies' own addresses in it.
        real_ip_recursive: bool = "real-ip-recursive" or "false";
        /// Sets no `X-Forwarded-` header.
        disable_forwarded_headers: bool = "disable-forwarded-headers" or "false";
        /// The answer for unknown hosts, as nginx's `return` takes it.
        default_server_return: String = "default-server-return" or "404";
        /// Does not log their requests.
        default_server_access_log_off: bool = "default-server-access-log-off" or "false";
        /// The versions of TLS for clients.
        ssl_protocols: TlsVersions = "ssl-protocols" or "TLSv1.2 TLSv1.3";
        /// How long a client's connection may be idle.
        keepalive_timeout: Duration = "keepalive-timeout" or "75s";
        /// The most requests on it.
        keepalive_requests: u64 = "keepalive-requests" or "1000";
        /// Where the access log goes, instead of standard output.
        access_log: Option<Syslog> = "access-log";
        /// Writes no access log.
        access_log_off: bool = "access-log-off" or "false";
        /// Its format. Lines are joined with spaces.
        log_format: LogFormat = "log-format" or "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \"$http_referer\" \"$http_user_agent\" \"$http_x_forwarded_for\"";
        /// How its values are escaped.
        log_format_escaping: Escaping = "log-format-escaping" or "default";
        /// The format of the log of TCP and UDP.
        stream_log_format: LogFormat = "stream-log-format" or "$remote_addr [$time_local] $protocol $status $bytes_sent $bytes_received $session_time \"$ssl_preread_server_name\"";
        /// How its values are escaped.
        stream_log_format_escaping: Escaping = "stream-log-format-escaping" or "default";
        /// From `crit` on, failed requests get no line. It is for the whole process.
        error_log_level: Option<LogLevel> = "error-log-level";
        /// The number of workers of the whole process.
        worker_processes: Option<Workers> = "worker-processes";
        /// How long requests may take to finish when the process stops.
        worker_shutdown_timeout: Option<Duration> = "worker-shutdown-timeout";
        /// The collector of the whole process, by OTLP over gRPC.
        otel_exporter_endpoint: Option<Endpoint> = "otel-exporter-endpoint";
        /// The `service.name` of its spans.
        otel_service_name: String = "otel-service-name" or "unknown_service:nginx";
        /// Traces every request to its hosts.
        otel_trace_in_http: bool = "otel-trace-in-http" or "false";
        /// Directives around all its hosts.
        http_snippets: String = "http-snippets";
        /// Directives for TCP and UDP, which may open ports.
        stream_snippets: String = "stream-snippets";
    }
}

/// Each gives the default of the annotation of its name.
pub(crate) const SHARED_KEYS: [&str; 27] = [
    "add-header",
    "add-header-inherit",
    "client-body-buffer-size",
    "client-max-body-size",
    "fail-timeout",
    "hsts",
    "hsts-behind-proxy",
    "hsts-include-subdomains",
    "hsts-max-age",
    "http-redirect-code",
    "lb-method",
    "location-snippets",
    "max-fails",
    "proxy-buffer-size",
    "proxy-buffering",
    "proxy-connect-timeout",
    "proxy-hide-headers",
    "proxy-max-temp-file-size",
    "proxy-pass-headers",
    "proxy-read-timeout",
    "proxy-send-timeout",
    "redirect-to-https",
    "server-snippets",
    "server-tokens",
    "ssl-ciphers",
    "ssl-prefer-server-ciphers",
    "ssl-redirect",
];

pub(crate) const CONFIG_MAP: Table = Table {
    prefix: "",
    honoured: Config::ENTRIES,
    without_effect: &[
        (
            TUNES_MEMORY,
            &[
                "proxy-buffers",
                "proxy-busy-buffers-size",
                "upstream-zone-size",
                "*-hash-bucket-size",
                "*-hash-max-size",
                "oidc-*-zone-size",
            ],
        ),
        ("narthex keeps connections to pods in any case", &["keepalive"]),
        (
            "narthex sizes and places its workers itself",
            &["worker-connections", "worker-cpu-affinity", "worker-rlimit-nofile"],
        ),
        ("narthex has no DHE cipher", &["ssl-dhparam-file"]),
        ("names are resolved as in any pod", &["resolver-*"]),
        ("sessions live in cookies", &["oidc-*-timeout"]),
    ],
    unsupported: &[
        ("the flag --publish-status-address says that", &["external-status-address"]),
        ("narthex runs no nginx that it could configure", &["main-snippets"]),
        ("narthex sends its collector no header", &["otel-exporter-header-*"]),
        ("each replica counts on its own, and sessions are valid on all", &["zone-sync*"]),
        (NO_APP_PROTECT, &["app-protect-*"]),
    ],
    unenforceable: &[("narthex has no template, and one may hold guards", &["*-template"])],
};
