use std::sync::LazyLock;

use super::values::*;
use super::{Table, table};

table! {
    struct Annotations {
        /// What the pods speak.
        backend_protocol: BackendProtocol = "HTTP";
        /// Whether requests are logged.
        enable_access_log: bool = "true";

        /// Makes every path of the host a regular expression that ignores case.
        use_regex: bool = "false";
        /// Replaces the whole path, with `$1` to `$9` for the groups of the rule's path. A URL redirects.
        rewrite_target: Option<RewriteTarget>;

        /// Redirects HTTP to HTTPS if the host has TLS.
        ssl_redirect: bool = "true" => inherited;
        /// Redirects HTTP to HTTPS, also if the host has no TLS here.
        force_ssl_redirect: bool = "false" => inherited;
        /// Keeps a final slash in the redirect to HTTPS.
        preserve_trailing_slash: bool = "false" => inherited;

        /// The largest request body. 0 lifts the limit.
        proxy_body_size: Size = "1m" => inherited;
        /// Whether the whole request body is read before a pod is asked.
        proxy_request_buffering: OnOff = "on" => inherited;
        /// How long connecting to a pod may take.
        proxy_connect_timeout: Seconds = "5" => inherited;
        /// The longest that a pod may leave the request unread.
        proxy_send_timeout: Seconds = "60" => inherited;
        /// The longest silence from a pod.
        proxy_read_timeout: Seconds = "60" => inherited;
        /// When a request is tried again.
        proxy_next_upstream: RetryCases = "error timeout" => inherited;
        /// The most attempts, with the first. 0 is one for each endpoint.
        proxy_next_upstream_tries: u32 = "3" => inherited;
        /// No attempt begins later than this after the first. 0 lifts the limit.
        proxy_next_upstream_timeout: Seconds = "0" => inherited;
    }
}

pub(super) static TABLE: LazyLock<Table<Annotations>> = LazyLock::new(|| {
    honoured()
        .without_effect(
            "narthex sizes its buffers by itself",
            &[
                "client-body-buffer-size",
                "proxy-buffer-size",
                "proxy-buffers-number",
                "proxy-busy-buffers-size",
                "proxy-max-temp-file-size",
            ],
        )
        .refused(
            "it is not implemented yet",
            &[
                "allowlist-source-range",
                "auth-always-set-cookie",
                "auth-cache-duration",
                "auth-cache-key",
                "auth-keepalive",
                "auth-keepalive-requests",
                "auth-keepalive-share-vars",
                "auth-keepalive-timeout",
                "auth-method",
                "auth-proxy-set-headers",
                "auth-realm",
                "auth-request-redirect",
                "auth-response-headers",
                "auth-secret",
                "auth-secret-type",
                "auth-signin",
                "auth-signin-redirect-param",
                "auth-snippet",
                "auth-tls-error-page",
                "auth-tls-match-cn",
                "auth-tls-pass-certificate-to-upstream",
                "auth-tls-secret",
                "auth-tls-verify-client",
                "auth-tls-verify-depth",
                "auth-type",
                "auth-url",
                "canary",
                "canary-by-cookie",
                "canary-by-header",
                "canary-by-header-pattern",
                "canary-by-header-value",
                "canary-weight",
                "canary-weight-total",
                "configuration-snippet",
                "denylist-source-range",
                "enable-global-auth",
                "enable-modsecurity",
                "enable-owasp-core-rules",
                "fastcgi-index",
                "fastcgi-params-configmap",
                "limit-allowlist",
                "limit-burst-multiplier",
                "limit-connections",
                "limit-rate",
                "limit-rate-after",
                "limit-rpm",
                "limit-rps",
                "limit-whitelist",
                "modsecurity-snippet",
                "modsecurity-transaction-id",
                "permanent-redirect",
                "proxy-ssl-ciphers",
                "proxy-ssl-name",
                "proxy-ssl-protocols",
                "proxy-ssl-secret",
                "proxy-ssl-server-name",
                "proxy-ssl-verify",
                "proxy-ssl-verify-depth",
                "satisfy",
                "server-snippet",
                "ssl-passthrough",
                "stream-snippet",
                "temporal-redirect",
                "upstream-vhost",
                "whitelist-source-range",
            ],
        )
        .unsupported(
            "it is not implemented yet",
            &[
                "affinity",
                "affinity-canary-behavior",
                "affinity-mode",
                "app-root",
                "connection-proxy-header",
                "cors-allow-credentials",
                "cors-allow-headers",
                "cors-allow-methods",
                "cors-allow-origin",
                "cors-expose-headers",
                "cors-max-age",
                "custom-headers",
                "custom-http-errors",
                "default-backend",
                "disable-proxy-intercept-errors",
                "enable-cors",
                "enable-opentelemetry",
                "enable-rewrite-log",
                "from-to-www-redirect",
                "http2-push-preload",
                "load-balance",
                "mirror-host",
                "mirror-request-body",
                "mirror-target",
                "opentelemetry-operation-name",
                "opentelemetry-trust-incoming-span",
                "permanent-redirect-code",
                "proxy-buffering",
                "proxy-cookie-domain",
                "proxy-cookie-path",
                "proxy-http-version",
                "proxy-redirect-from",
                "proxy-redirect-to",
                "relative-redirects",
                "server-alias",
                "service-upstream",
                "session-cookie-change-on-failure",
                "session-cookie-conditional-samesite-none",
                "session-cookie-domain",
                "session-cookie-expires",
                "session-cookie-max-age",
                "session-cookie-name",
                "session-cookie-path",
                "session-cookie-samesite",
                "session-cookie-secure",
                "ssl-ciphers",
                "ssl-prefer-server-ciphers",
                "temporal-redirect-code",
                "upstream-hash-by",
                "upstream-hash-by-subset",
                "upstream-hash-by-subset-size",
                "use-port-in-redirects",
                "x-forwarded-prefix",
            ],
        )
});
