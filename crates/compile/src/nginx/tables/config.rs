use std::sync::LazyLock;
use std::time::Duration;

use narthex_model::Template;

use super::values::*;
use super::{Table, table};

table! {
    struct Config {
        /// The number of worker threads. `auto` is one for each core that the container may use, up to 8.
        worker_processes: Workers = "auto";
        /// How long requests may take to finish at shutdown.
        worker_shutdown_timeout: Duration = "240s";

        /// How long an idle client connection stays open.
        keep_alive: Seconds = "75";
        /// The most requests on one client connection.
        keep_alive_requests: u64 = "1000";
        /// How long a TLS handshake or a request's head may take.
        client_header_timeout: Seconds = "60";
        /// The longest gap in a request body.
        client_body_timeout: Seconds = "60";
        /// The size limits one line of a request's head, and count times size the whole head.
        large_client_header_buffers: Buffers = "4 8k";
        /// Drops request headers whose names hold anything but letters, digits and dashes.
        ignore_invalid_headers: bool = "true";
        /// Lets header names hold underscores too.
        enable_underscores_in_headers: bool = "false";
        /// Offers HTTP/2 to clients.
        use_http2: bool = "true";
        /// The most requests at once on one HTTP/2 connection.
        http2_max_concurrent_streams: u32 = "128";

        /// The most idle connections to pods, for each worker. 0 keeps none.
        upstream_keepalive_connections: u32 = "320";
        /// How long an idle connection to a pod stays open.
        upstream_keepalive_timeout: Seconds = "60";
        /// The most requests on one connection to a pod.
        upstream_keepalive_requests: u64 = "10000";
        /// The age at which a connection to a pod is no longer reused.
        upstream_keepalive_time: Duration = "1h";
        /// Also sends POST, PATCH and LOCK again after a pod may have seen them.
        retry_non_idempotent: bool = "false";

        /// Sends `Strict-Transport-Security` over TLS.
        hsts: bool = "true";
        /// Its `max-age`, in seconds.
        hsts_max_age: u64 = "31536000";
        /// Adds `includeSubDomains` to it.
        hsts_include_subdomains: bool = "true";
        /// Adds `preload` to it.
        hsts_preload: bool = "false";
        /// The status of the redirect to HTTPS.
        http_redirect_code: RedirectCode = "308";
        /// Ingress paths that begin with one of these are never redirected to HTTPS.
        no_tls_redirect_locations: List = "/.well-known/acme-challenge";

        /// Turns the access log off.
        disable_access_log: bool = "false";
        /// Turns the access log off for HTTP.
        disable_http_access_log: bool = "false";
        /// Also logs requests for hosts that no Ingress names.
        enable_access_log_for_default_backend: bool = "false";
        /// A line of the access log.
        log_format_upstream: Template = "$remote_addr - $remote_user [$time_local] \"$request\" $status \
            $body_bytes_sent \"$http_referer\" \"$http_user_agent\" $request_length $request_time \
            [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr \
            $upstream_response_length $upstream_response_time $upstream_status $req_id";
        /// Escapes the log's values for use in JSON strings.
        log_format_escape_json: bool = "false";
        /// Does not escape the log's values.
        log_format_escape_none: bool = "false";
    }
}

pub(super) static TABLE: LazyLock<Table<Config>> = LazyLock::new(|| {
    honoured()
        .without_effect(
            "it tunes a part of nginx that narthex does not have",
            &[
                "access-log-params",
                "app-root",
                "client-body-buffer-size",
                "client-header-buffer-size",
                "debug-connections",
                "enable-aio-write",
                "enable-multi-accept",
                "enable-serial-reloads",
                "grpc-buffer-size-kb",
                "http2-max-field-size",
                "http2-max-header-size",
                "http2-max-requests",
                "lua-shared-dicts",
                "map-hash-bucket-size",
                "max-worker-connections",
                "max-worker-open-files",
                "opentelemetry-config",
                "otel-max-export-batch-size",
                "otel-max-queuesize",
                "otel-schedule-delay-millis",
                "proxy-buffers-number",
                "proxy-busy-buffers-size",
                "proxy-headers-hash-bucket-size",
                "proxy-headers-hash-max-size",
                "proxy-max-temp-file-size",
                "reuse-port",
                "server-name-hash-bucket-size",
                "server-name-hash-max-size",
                "ssl-buffer-size",
                "ssl-session-cache-size",
                "upstream-hash-by",
                "upstream-hash-by-subset",
                "upstream-hash-by-subset-size",
                "variables-hash-bucket-size",
                "variables-hash-max-size",
                "worker-cpu-affinity",
            ],
        )
        .unsupported(
            "it is not implemented yet",
            &[
                "access-log-path",
                "add-headers",
                "allow-backend-server-header",
                "allow-cross-namespace-resources",
                "allow-snippet-annotations",
                "annotation-value-word-blocklist",
                "annotations-risk-level",
                "bind-address",
                "bind-address-ipv4",
                "bind-address-ipv6",
                "block-cidrs",
                "block-referers",
                "block-user-agents",
                "brotli-level",
                "brotli-min-length",
                "brotli-types",
                "compute-full-forwarded-for",
                "custom-http-errors",
                "default-type",
                "denylist-source-range",
                "disable-ipv6",
                "disable-ipv6-dns",
                "disable-proxy-intercept-errors",
                "disable-stream-access-log",
                "enable-auth-access-log",
                "enable-brotli",
                "enable-modsecurity",
                "enable-ocsp",
                "enable-opentelemetry",
                "enable-owasp-modsecurity-crs",
                "enable-real-ip",
                "enable-syslog",
                "error-log-level",
                "error-log-path",
                "forwarded-for-header",
                "forwarded-for-proxy-protocol-header",
                "forwarded-host-header",
                "generate-request-id",
                "geoip2-autoreload-in-minutes",
                "global-allowed-response-headers",
                "global-auth-always-set-cookie",
                "global-auth-cache-duration",
                "global-auth-cache-key",
                "global-auth-method",
                "global-auth-request-redirect",
                "global-auth-response-headers",
                "global-auth-signin",
                "global-auth-signin-redirect-param",
                "global-auth-snippet",
                "global-auth-url",
                "gzip-disable",
                "gzip-level",
                "gzip-min-length",
                "gzip-types",
                "hide-headers",
                "http-access-log-path",
                "http-snippet",
                "limit-conn-status-code",
                "limit-conn-zone-variable",
                "limit-rate",
                "limit-rate-after",
                "limit-req-status-code",
                "load-balance",
                "location-snippet",
                "log-format-stream",
                "main-snippet",
                "modsecurity-snippet",
                "nginx-status-ipv4-whitelist",
                "nginx-status-ipv6-whitelist",
                "no-auth-locations",
                "opentelemetry-operation-name",
                "opentelemetry-trust-incoming-span",
                "otel-sampler",
                "otel-sampler-parent-based",
                "otel-sampler-ratio",
                "otel-service-name",
                "otlp-collector-host",
                "otlp-collector-port",
                "proxy-add-original-uri-header",
                "proxy-buffer-size",
                "proxy-buffering",
                "proxy-cookie-domain",
                "proxy-cookie-path",
                "proxy-http-version",
                "proxy-protocol-header-timeout",
                "proxy-real-ip-cidr",
                "proxy-redirect-from",
                "proxy-redirect-to",
                "proxy-set-headers",
                "proxy-ssl-location-only",
                "proxy-stream-next-upstream",
                "proxy-stream-next-upstream-timeout",
                "proxy-stream-next-upstream-tries",
                "proxy-stream-responses",
                "proxy-stream-timeout",
                "relative-redirects",
                "server-snippet",
                "server-tokens",
                "service-upstream",
                "skip-access-log-urls",
                "ssl-ciphers",
                "ssl-dh-param",
                "ssl-early-data",
                "ssl-ecdh-curve",
                "ssl-protocols",
                "ssl-reject-handshake",
                "ssl-session-cache",
                "ssl-session-ticket-key",
                "ssl-session-tickets",
                "ssl-session-timeout",
                "stream-access-log-path",
                "stream-snippet",
                "strict-validate-path-type",
                "syslog-host",
                "syslog-port",
                "use-forwarded-headers",
                "use-geoip2",
                "use-gzip",
                "use-port-in-redirects",
                "use-proxy-protocol",
                "whitelist-source-range",
            ],
        )
});
