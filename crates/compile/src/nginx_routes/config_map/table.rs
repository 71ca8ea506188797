//! Every key of ingress-nginx's ConfigMap that is no annotation's counterpart.

use std::time::Duration;

use narthex_model::Template;

use crate::keys::{Record, Risk, Table, keys};
use crate::nginx_lang::annotations::{NO_DHE, NO_NGINX_PROCESS};
use crate::nginx_lang::values::*;

keys! {
    struct Config {
        /// The number of worker threads. `auto` is one for each core that the container may use, up to 8.
        worker_processes: Workers = "worker-processes" or "auto";
        /// The most connections of clients for each worker. More are closed at once. 0 is no limit.
        max_worker_connections: u64 = "max-worker-connections" or "65536";
        /// How long requests may take to finish at shutdown.
        worker_shutdown_timeout: Duration = "worker-shutdown-timeout" or "240s";

        /// How long an idle client connection stays open.
        keep_alive: Seconds = "keep-alive" or "75";
        /// The most requests on one client connection.
        keep_alive_requests: u64 = "keep-alive-requests" or "1000";
        /// How long a TLS handshake or a request's head may take.
        client_header_timeout: Seconds = "client-header-timeout" or "60";
        /// The longest gap in a request body.
        client_body_timeout: Seconds = "client-body-timeout" or "60";
        /// The size limits one line of a request's head, and count times size the whole head.
        large_client_header_buffers: Buffers = "large-client-header-buffers" or "4 8k";
        /// Drops request headers whose names hold anything but letters, digits and dashes.
        ignore_invalid_headers: bool = "ignore-invalid-headers" or "true";
        /// Lets header names hold underscores too.
        enable_underscores_in_headers: bool = "enable-underscores-in-headers" or "false";
        /// Offers HTTP/2 to clients.
        use_http2: bool = "use-http2" or "true";
        /// The most requests at once on one HTTP/2 connection.
        http2_max_concurrent_streams: u32 = "http2-max-concurrent-streams" or "128";

        /// The most idle connections to pods, for each worker. 0 keeps none.
        upstream_keepalive_connections: u32 = "upstream-keepalive-connections" or "320";
        /// How long an idle connection to a pod stays open.
        upstream_keepalive_timeout: Seconds = "upstream-keepalive-timeout" or "60";
        /// The most requests on one connection to a pod.
        upstream_keepalive_requests: u64 = "upstream-keepalive-requests" or "10000";
        /// The age at which a connection to a pod is no longer reused.
        upstream_keepalive_time: Duration = "upstream-keepalive-time" or "1h";
        /// Also sends POST, PATCH and LOCK again after a pod may have seen them.
        retry_non_idempotent: bool = "retry-non-idempotent" or "false";

        /// Sends `Strict-Transport-Security` over TLS.
        hsts: bool = "hsts" or "true";
        /// Its `max-age`, in seconds.
        hsts_max_age: u64 = "hsts-max-age" or "31536000";
        /// Adds `includeSubDomains` to it.
        hsts_include_subdomains: bool = "hsts-include-subdomains" or "true";
        /// Adds `preload` to it.
        hsts_preload: bool = "hsts-preload" or "false";
        /// The status of the redirect to HTTPS.
        http_redirect_code: RedirectCode = "http-redirect-code" or "308";
        /// Ingress paths that begin with one of these are never redirected to HTTPS.
        no_tls_redirect_locations: List = "no-tls-redirect-locations" or "/.well-known/acme-challenge";

        /// Turns the access log off.
        disable_access_log: bool = "disable-access-log" or "false";
        /// Turns the access log off for HTTP.
        disable_http_access_log: bool = "disable-http-access-log" or "false";
        /// Also logs requests for hosts that no Ingress names.
        enable_access_log_for_default_backend: bool = "enable-access-log-for-default-backend" or "false";
        /// A line of the access log.
        log_format_upstream: LogFormat = "log-format-upstream" or "$remote_addr - $remote_user [$time_local] \"$request\" $status \
            $body_bytes_sent \"$http_referer\" \"$http_user_agent\" $request_length $request_time \
            [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr \
            $upstream_response_length $upstream_response_time $upstream_status $req_id";
        /// Escapes the log's values for use in JSON strings.
        log_format_escape_json: bool = "log-format-escape-json" or "false";
        /// Does not escape the log's values.
        log_format_escape_none: bool = "log-format-escape-none" or "false";
        /// Targets that are not logged, query and all.
        skip_access_log_urls: Matches = "skip-access-log-urls";
        /// Turns the access log off for TCP and UDP services.
        disable_stream_access_log: bool = "disable-stream-access-log" or "false";
        /// A line of the log for TCP and UDP services.
        log_format_stream: LogFormat = "log-format-stream" or "[$remote_addr] [$time_local] $protocol $status $bytes_sent $bytes_received $session_time";
        /// The file of the access log. The default stands for standard output.
        access_log_path: String = "access-log-path" or "/var/log/nginx/access.log";
        /// The file for HTTP, instead.
        http_access_log_path: Option<String> = "http-access-log-path";
        /// The file for TCP and UDP services, instead.
        stream_access_log_path: Option<String> = "stream-access-log-path";
        /// Sends the HTTP access log to syslog, over UDP.
        enable_syslog: bool = "enable-syslog" or "false";
        /// The syslog server.
        syslog_host: String = "syslog-host";
        /// Its port.
        syslog_port: u16 = "syslog-port" or "514";
        /// From `crit` on, failed requests get no line in narthex's own log.
        error_log_level: LogLevel = "error-log-level" or "notice";

        /// The addresses to listen on, instead of all.
        bind_address: Addresses = "bind-address";
        /// More IPv4 addresses to listen on.
        bind_address_ipv4: Addresses = "bind-address-ipv4";
        /// More IPv6 addresses to listen on.
        bind_address_ipv6: Addresses = "bind-address-ipv6";
        /// Listens on IPv4 only.
        disable_ipv6: bool = "disable-ipv6" or "false";
        /// Uses no IPv6 address from DNS.
        disable_ipv6_dns: bool = "disable-ipv6-dns" or "false";

        /// Believes `X-Forwarded-Proto`, `-Port` and `-Host` from anyone, and the client's address from trusted proxies.
        use_forwarded_headers: bool = "use-forwarded-headers" or "false";
        /// Believes only the client's address, from trusted proxies.
        enable_real_ip: bool = "enable-real-ip" or "false";
        /// The trusted proxies.
        proxy_real_ip_cidr: Networks = "proxy-real-ip-cidr" or "0.0.0.0/0" => guards;
        /// The header with the client's address.
        forwarded_for_header: HeaderName = "forwarded-for-header" or "X-Forwarded-For" => guards;
        /// The header that is copied to `X-Original-Forwarded-Host`.
        forwarded_host_header: HeaderName = "forwarded-host-header" or "X-Forwarded-Host";
        /// With `use-forwarded-headers`, adds the peer to `X-Forwarded-For` instead of replacing it.
        compute_full_forwarded_for: bool = "compute-full-forwarded-for" or "false";
        /// Expects the PROXY protocol, version 1 or 2, on the HTTP and HTTPS ports.
        use_proxy_protocol: bool = "use-proxy-protocol" or "false";
        /// How long its header may take.
        proxy_protocol_header_timeout: Duration = "proxy-protocol-header-timeout" or "5s";

        /// Gives a request an `X-Request-ID` if it has none.
        generate_request_id: bool = "generate-request-id" or "true";
        /// Sends pods the client's target in `X-Original-URI`.
        proxy_add_original_uri_header: bool = "proxy-add-original-uri-header" or "false";
        /// A ConfigMap of headers for every request. Its values may hold variables.
        proxy_set_headers: Option<Reference> = "proxy-set-headers";
        /// A ConfigMap of headers for every response. Its values may hold variables.
        add_headers: Option<Reference> = "add-headers";
        /// Headers of pods that clients do not get.
        hide_headers: HeaderNames = "hide-headers";
        /// The headers that `custom-headers` may set.
        global_allowed_response_headers: HeaderNames = "global-allowed-response-headers";
        /// Sends a `Server` header.
        server_tokens: bool = "server-tokens" or "false";
        /// With `server-tokens`, passes on a pod's own `Server`.
        allow_backend_server_header: bool = "allow-backend-server-header" or "false";
        /// The type of narthex's own answers that have no other.
        default_type: String = "default-type" or "text/html";
        /// Statuses whose page comes from the controller's default backend.
        custom_http_errors: ErrorCodes = "custom-http-errors";
        /// Replaces only narthex's own pages, and not a pod's.
        disable_proxy_intercept_errors: bool = "disable-proxy-intercept-errors" or "false";

        /// These clients get 403, on paths with no list of their own.
        block_cidrs: Networks = "block-cidrs" => guards;
        /// Clients whose `User-Agent` matches get 403.
        block_user_agents: Matches = "block-user-agents" => guards;
        /// Clients whose `Referer` matches get 403.
        block_referers: Matches = "block-referers" => guards;
        /// Ingress paths that begin with one of these ask for no password and no auth server.
        no_auth_locations: List = "no-auth-locations" or "/.well-known/acme-challenge";
        /// What rate limits count apart.
        limit_conn_zone_variable: Template = "limit-conn-zone-variable" or "$binary_remote_addr";
        /// The status for too many requests.
        limit_req_status_code: ErrorCode = "limit-req-status-code" or "503";
        /// The status for too many requests in flight.
        limit_conn_status_code: ErrorCode = "limit-conn-status-code" or "503";
        /// Whether `global-rate-limit` acts. ingress-nginx ignores it from 1.12 on.
        enable_global_rate_limit: bool = "enable-global-rate-limit" or "true";
        /// The status for a request over that limit.
        global_rate_limit_status_code: ErrorCode = "global-rate-limit-status-code" or "429";
        /// The IPv4 clients that may read `/nginx_status`.
        nginx_status_ipv4_whitelist: Networks = "nginx-status-ipv4-whitelist" or "127.0.0.1";
        /// The IPv6 clients that may read `/nginx_status`.
        nginx_status_ipv6_whitelist: Networks = "nginx-status-ipv6-whitelist" or "::1";

        /// Lets annotations name Secrets and ConfigMaps of other namespaces.
        allow_cross_namespace_resources: bool = "allow-cross-namespace-resources" or "false";
        /// [Directives](../snippets.md) that every host inherits, and maps, zones and `upstream` blocks.
        http_snippet: Option<Snippet> = "http-snippet";
        /// [Directives](../snippets.md) for every host.
        server_snippet: Option<Snippet> = "server-snippet";
        /// [Directives](../snippets.md) for every path.
        location_snippet: Option<Snippet> = "location-snippet";
        /// [Ports for TCP and UDP](../snippets.md#stream-snippet) on narthex's own address.
        stream_snippet: Option<Snippet> = "stream-snippet";
        /// Turns the [firewall](../firewall.md) on for every path.
        enable_modsecurity: bool = "enable-modsecurity" or "false" => guards;
        /// Loads the OWASP Core Rule Set there.
        enable_owasp_modsecurity_crs: bool = "enable-owasp-modsecurity-crs" or "false" => guards;
        /// Rules and settings that take the place of `modsecurity.conf`.
        modsecurity_snippet: Option<Snippet> = "modsecurity-snippet";
        /// Lets Ingresses have snippets. They also need `annotations-risk-level: Critical`.
        allow_snippet_annotations: bool = "allow-snippet-annotations" or "false";
        /// An Ingress with a riskier annotation is refused.
        annotations_risk_level: Risk = "annotations-risk-level" or "High";
        /// An Ingress with one of these words in an annotation is refused.
        annotation_value_word_blocklist: List = "annotation-value-word-blocklist";
        /// The webhook denies an Exact or Prefix path with anything but letters, digits and `/._-`.
        strict_validate_path_type: bool = "strict-validate-path-type" or "true";

        /// The versions of TLS towards clients.
        ssl_protocols: TlsVersions = "ssl-protocols" or "TLSv1.2 TLSv1.3";
        /// The ciphers of TLS 1.2 towards clients.
        ssl_ciphers: Ciphers = "ssl-ciphers" or "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:\
            ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:\
            ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305";
        /// The groups for key exchange.
        ssl_ecdh_curve: Groups = "ssl-ecdh-curve" or "auto";
        /// Refuses a handshake for a name that no Ingress has.
        ssl_reject_handshake: bool = "ssl-reject-handshake" or "false";
        /// Lets clients resume sessions that a replica remembers.
        ssl_session_cache: bool = "ssl-session-cache" or "true";
        /// Lets clients resume sessions from tickets.
        ssl_session_tickets: bool = "ssl-session-tickets" or "false";
        /// With `ssl-session-tickets`, lets a session resume on any replica: 48 or 80 random bytes, in Base64.
        ssl_session_ticket_key: Option<String> = "ssl-session-ticket-key";
        /// How long a session can be resumed.
        ssl_session_timeout: Duration = "ssl-session-timeout" or "10m";
        /// Shows clients a recent OCSP response for each certificate that names a responder.
        enable_ocsp: bool = "enable-ocsp" or "false";
        /// Keeps `proxy-ssl-*` to the paths of its own Ingress, instead of making it the host's default.
        proxy_ssl_location_only: bool = "proxy-ssl-location-only" or "false";

        /// Compresses responses with gzip.
        use_gzip: bool = "use-gzip" or "false";
        /// From 1 to 9.
        gzip_level: u32 = "gzip-level" or "1";
        /// Shorter responses are not compressed.
        gzip_min_length: u64 = "gzip-min-length" or "256";
        /// The media types beside `text/html`, or `*`.
        gzip_types: Words = "gzip-types" or "application/atom+xml application/javascript application/x-javascript \
            application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf \
            application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype \
            image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component";
        /// No gzip for a `User-Agent` that matches.
        gzip_disable: Option<OldBrowsers> = "gzip-disable";
        /// Compresses responses with Brotli, which wins over gzip.
        enable_brotli: bool = "enable-brotli" or "false";
        /// From 0 to 11.
        brotli_level: u32 = "brotli-level" or "4";
        /// Shorter responses are not compressed.
        brotli_min_length: u64 = "brotli-min-length" or "20";
        /// The media types beside `text/html`, or `*`.
        brotli_types: Words = "brotli-types" or "application/xml+rss application/atom+xml application/javascript \
            application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject \
            application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml \
            font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component";

        /// How long a TCP connection or a UDP session may be idle.
        proxy_stream_timeout: Duration = "proxy-stream-timeout" or "600s";
        /// Tries another pod when connecting fails.
        proxy_stream_next_upstream: bool = "proxy-stream-next-upstream" or "true";
        /// The most attempts. 0 is one for each endpoint.
        proxy_stream_next_upstream_tries: u32 = "proxy-stream-next-upstream-tries" or "3";
        /// No attempt begins later than this after the first. 0 lifts the limit.
        proxy_stream_next_upstream_timeout: Duration = "proxy-stream-next-upstream-timeout" or "600s";
        /// A UDP session ends when each datagram has had this many replies.
        proxy_stream_responses: u32 = "proxy-stream-responses" or "1";

        /// Fills the `$geoip2_` variables from the databases in `--geoip-dir`.
        use_geoip2: bool = "use-geoip2" or "false";
        /// How often changed databases are read again. 0 is never.
        geoip2_autoreload_in_minutes: u32 = "geoip2-autoreload-in-minutes" or "0";

        /// The collector that takes spans, by OTLP over gRPC.
        otlp_collector_host: Option<String> = "otlp-collector-host";
        /// Its port.
        otlp_collector_port: u16 = "otlp-collector-port" or "4317";
        /// The `service.name` of spans.
        otel_service_name: String = "otel-service-name" or "nginx";
        /// Which traces are recorded.
        otel_sampler: Sampler = "otel-sampler" or "AlwaysOn";
        /// The share for `TraceIdRatioBased`.
        otel_sampler_ratio: f64 = "otel-sampler-ratio" or "0.01";
        /// Lets a caller's own decision override the sampler.
        otel_sampler_parent_based: bool = "otel-sampler-parent-based" or "true";
    }
}

pub(crate) const TABLE: Table = Table {
    honoured: Config::ENTRIES,
    without_effect: &[
        (
            "it tunes a part of nginx that narthex does not have",
            &[
                "access-log-params",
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
                "max-worker-open-files",
                "opentelemetry-config",
                "otel-max-export-batch-size",
                "otel-max-queuesize",
                "otel-schedule-delay-millis",
                "proxy-buffers-number",
                "proxy-busy-buffers-size",
                "proxy-headers-hash-bucket-size",
                "proxy-headers-hash-max-size",
                "reuse-port",
                "server-name-hash-bucket-size",
                "server-name-hash-max-size",
                "ssl-buffer-size",
                "ssl-session-cache-size",
                "variables-hash-bucket-size",
                "variables-hash-max-size",
                "worker-cpu-affinity",
            ],
        ),
        (
            "ingress-nginx never uses it either",
            &[
                "app-root",
                "upstream-hash-by",
                "upstream-hash-by-subset",
                "upstream-hash-by-subset-size",
            ],
        ),
        ("replicas share their counts without memcached", &["global-rate-limit-memcached-*"]),
        ("narthex needs no such header", &["forwarded-for-proxy-protocol-header"]),
    ],
    unsupported: &[
        (NO_NGINX_PROCESS, &["main-snippet"]),
        ("narthex's own log goes to standard error", &["error-log-path"]),
        ("requests to auth servers are not logged", &["enable-auth-access-log"]),
        ("narthex takes no early data, which can be replayed", &["ssl-early-data"]),
        (NO_DHE, &["ssl-dh-param"]),
    ],
    ..Table::EMPTY
};
