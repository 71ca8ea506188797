//! Every annotation of ingress-nginx, without its prefix.

use narthex_model::Template;

use crate::keys::{Entry, Record, Table, keys};
use crate::nginx_lang::values::*;

// What ingress-nginx's validation allows beside letters and digits.
const BASIC: &str = "-._~/: ";
const PATH: &str = "-._~/:$";
const URL: &str = "-._~/:,?&=";
const REDIRECT_URL: &str = "-._~/:,?&=${}";
const URL_PAIR: &str = "-._~/:,?&= ";
const URL_WITH_VARIABLES: &str = "-._~/:,?&=$ ";
const REGEX: &str = r"-._~/:^$[](){}*+?|&=\";
const VARIABLES: &str = "-_${} ";

keys! {
    struct Annotations {
        /// Makes every path of the host a regular expression that ignores case.
        use_regex: bool = "use-regex" or "false";
        /// Replaces the whole path, with `$1` to `$9` for the groups of the rule's path. A URL redirects.
        rewrite_target: Option<Text> = "rewrite-target" => medium_risk, only(PATH);
        /// Logs each rewrite.
        enable_rewrite_log: bool = "enable-rewrite-log" or "false";
        /// Sent as `X-Forwarded-Prefix` where a rewrite is in force.
        x_forwarded_prefix: Option<Template> = "x-forwarded-prefix"
            => medium_risk, only(PATH), rejects, needs("rewrite-target");
        /// More names for the host.
        server_alias: Aliases = "server-alias" => high_risk, rejects;

        /// Redirects `/` of the host to this path.
        app_root: Option<RootPath> = "app-root" => medium_risk, only(PATH);
        /// Redirects HTTP to HTTPS if the host has TLS.
        ssl_redirect: bool = "ssl-redirect" or "true" => inherited;
        /// Redirects HTTP to HTTPS, also if the host has no TLS here.
        force_ssl_redirect: bool = "force-ssl-redirect" or "false" => inherited, medium_risk;
        /// Keeps a final slash in the redirect to HTTPS.
        preserve_trailing_slash: bool = "preserve-trailing-slash" or "false"
            => inherited, medium_risk;
        /// Names narthex's own port in redirects.
        use_port_in_redirects: bool = "use-port-in-redirects" or "false" => inherited;
        /// Leaves scheme and host out of redirects within the host.
        relative_redirects: bool = "relative-redirects" or "false" => inherited, rejects;
        /// Redirects the host's counterpart, with or without `www.`, to the host.
        from_to_www_redirect: bool = "from-to-www-redirect" or "false" => rejects;
        /// Redirects every request to this URL.
        permanent_redirect: Option<Text> = "permanent-redirect"
            => medium_risk, only(REDIRECT_URL), rejects;
        /// The status of that redirect. Outside 300 to 308, it is 301.
        permanent_redirect_code: u32 = "permanent-redirect-code" or "301"
            => rejects, needs("permanent-redirect");
        /// Redirects every request to this URL, in which variables may stand. It wins over `permanent-redirect`.
        temporal_redirect: Option<HttpUrl> = "temporal-redirect"
            => medium_risk, only(REDIRECT_URL), rejects;
        /// The status of that redirect. Outside 300 to 307, it is 302.
        temporal_redirect_code: u32 = "temporal-redirect-code" or "302"
            => rejects, needs("temporal-redirect");

        /// Only these clients get in.
        allowlist_source_range: Networks = "allowlist-source-range" => medium_risk, guards;
        /// The older name of `allowlist-source-range`, which wins.
        whitelist_source_range: Networks = "whitelist-source-range"
            => inherited, medium_risk, guards;
        /// These clients get 403.
        denylist_source_range: Networks = "denylist-source-range" => inherited, medium_risk, guards;
        /// Whether a client must pass all of the allow list and the kinds of authentication, as by default, or any one.
        satisfy: Option<Satisfy> = "satisfy";
        /// Asks for a password.
        auth_type: Option<AuthType> = "auth-type" => rejects;
        /// The Secret with the users.
        auth_secret: Option<Reference> = "auth-secret" => medium_risk, guards, needs("auth-type");
        /// Whether its key `auth` holds an htpasswd file, or each key is a user.
        auth_secret_type: UserFormat = "auth-secret-type" or "auth-file"
            => rejects, needs("auth-type");
        /// The realm that clients are shown.
        auth_realm: String = "auth-realm" => medium_risk, only(BASIC), rejects, needs("auth-type");

        /// Asks this server about each request: 2xx allows it, 401 and 403 refuse it, and all else is a 500.
        auth_url: Option<HttpUrl> = "auth-url"
            => global, high_risk, only(URL_WITH_VARIABLES), guards, rejects_characters;
        /// The method that it is asked with, instead of GET.
        auth_method: Option<http::Method> = "auth-method" => global, guards, needs("auth-url");
        /// Redirects a 401 to this URL.
        auth_signin: Option<Text> = "auth-signin"
            => global, high_risk, only(URL_WITH_VARIABLES), needs("auth-url");
        /// The parameter that tells the sign-in page where the client came from.
        auth_signin_redirect_param: String = "auth-signin-redirect-param" or "rd"
            => global, medium_risk, only(URL), needs("auth-url");
        /// Headers of the auth server's response that the pod gets, in place of the client's.
        auth_response_headers: HeaderNames = "auth-response-headers"
            => global, medium_risk, guards, needs("auth-url");
        /// Sent to the auth server as `X-Auth-Request-Redirect`.
        auth_request_redirect: Template = "auth-request-redirect" or "$request_uri"
            => global, medium_risk, only(URL_WITH_VARIABLES), guards, needs("auth-url");
        /// A ConfigMap of more headers for the auth server.
        auth_proxy_set_headers: Option<Reference> = "auth-proxy-set-headers"
            => medium_risk, guards, needs("auth-url");
        /// Passes the auth server's cookies on with every status, errors too.
        auth_always_set_cookie: bool = "auth-always-set-cookie" or "false"
            => global, guards, needs("auth-url");
        /// Keeps the auth server's answers under this key.
        auth_cache_key: Option<Template> = "auth-cache-key"
            => global, medium_risk, only(VARIABLES), needs("auth-url");
        /// Which answers are kept, and for how long. The global key has no default.
        auth_cache_duration: Lifetimes = "auth-cache-duration" or "200 202 401 5m"
            => global, medium_risk, guards, needs("auth-url");
        /// The most requests on one connection to the auth server.
        auth_keepalive_requests: u64 = "auth-keepalive-requests" or "1000" => needs("auth-url");
        /// How long an idle connection to the auth server stays open.
        auth_keepalive_timeout: Seconds = "auth-keepalive-timeout" or "60" => needs("auth-url");
        /// Whether `global-auth-url` covers this Ingress.
        enable_global_auth: bool = "enable-global-auth" or "true";

        /// Asks clients of the host for a certificate from the authorities in this Secret's `ca.crt`, less those in `ca.crl`. Where one is required, plain HTTP gets only redirects and ACME challenges.
        auth_tls_secret: Option<Reference> = "auth-tls-secret" => medium_risk, only(BASIC), rejects;
        /// Whether a client may come without a certificate, or with one that is not valid.
        auth_tls_verify_client: VerifyClient = "auth-tls-verify-client" or "on"
            => medium_risk, needs("auth-tls-secret");
        /// The most intermediate certificates.
        auth_tls_verify_depth: u32 = "auth-tls-verify-depth" or "1" => needs("auth-tls-secret");
        /// A client without a valid certificate is redirected to this URL, or gets this path or location of the host.
        auth_tls_error_page: Option<ErrorPage> = "auth-tls-error-page"
            => high_risk, only("-._~/: @"), rejects, needs("auth-tls-secret");
        /// A client whose subject does not match gets 403.
        auth_tls_match_cn: Option<SubjectPattern> = "auth-tls-match-cn"
            => high_risk, rejects, needs("auth-tls-secret");
        /// Sends the certificate to the pod in `ssl-client-cert`.
        auth_tls_pass_certificate_to_upstream: bool = "auth-tls-pass-certificate-to-upstream" or "false"
            => rejects, needs("auth-tls-secret");

        /// The most requests a second from one client, for each replica.
        limit_rps: u32 = "limit-rps" or "0" => rejects;
        /// The most requests a minute from one client, for each replica.
        limit_rpm: u32 = "limit-rpm" or "0" => rejects;
        /// A burst may be this many times the limit.
        limit_burst_multiplier: u32 = "limit-burst-multiplier" or "5";
        /// The most requests in flight from one client, for each replica.
        limit_connections: u32 = "limit-connections" or "0" => rejects;
        /// These clients are not limited.
        limit_allowlist: Networks = "limit-allowlist" => rejects;
        /// The older name of `limit-allowlist`, which wins.
        limit_whitelist: Networks = "limit-whitelist" => rejects;
        /// The most requests in a window from one client, [on all replicas together](../global-limits.md).
        global_rate_limit: u32 = "global-rate-limit" or "0"
            => guards, needs("global-rate-limit-window");
        /// That window.
        global_rate_limit_window: Option<Window> = "global-rate-limit-window"
            => guards, needs("global-rate-limit");
        /// What is counted apart. Where it is empty, the client's address is.
        global_rate_limit_key: Template = "global-rate-limit-key" or "$remote_addr"
            => high_risk, only(VARIABLES), needs("global-rate-limit");
        /// These clients are not counted.
        global_rate_limit_ignored_cidrs: Networks = "global-rate-limit-ignored-cidrs"
            => medium_risk, needs("global-rate-limit");
        /// The speed of each response, in KiB a second. It needs `proxy-buffering`.
        limit_rate: u32 = "limit-rate" or "0" => inherited;
        /// How many KiB go out at full speed first.
        limit_rate_after: u32 = "limit-rate-after" or "0" => inherited;

        /// Adds CORS headers, and answers every OPTIONS request from an allowed origin.
        enable_cors: bool = "enable-cors" or "false";
        /// The allowed origins.
        cors_allow_origin: Origins = "cors-allow-origin" or "*"
            => medium_risk, guards, needs("enable-cors");
        /// `Access-Control-Allow-Methods`.
        cors_allow_methods: String = "cors-allow-methods" or "GET, PUT, POST, DELETE, PATCH, OPTIONS"
            => medium_risk, only(", "), needs("enable-cors");
        /// `Access-Control-Allow-Headers`.
        cors_allow_headers: String = "cors-allow-headers" or "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,\
            Cache-Control,Content-Type,Range,Authorization"
            => medium_risk, only("-_, "), needs("enable-cors");
        /// `Access-Control-Expose-Headers`.
        cors_expose_headers: String = "cors-expose-headers"
            => medium_risk, only("-_,* "), needs("enable-cors");
        /// `Access-Control-Allow-Credentials`.
        cors_allow_credentials: bool = "cors-allow-credentials" or "true" => needs("enable-cors");
        /// `Access-Control-Max-Age`, in seconds.
        cors_max_age: i64 = "cors-max-age" or "1728000" => needs("enable-cors");

        /// Takes a part of the traffic of the Ingress that has the same host and path. A request that the canary's own guards turn away stays there.
        canary: bool = "canary" or "false";
        /// `always` in this header chooses the canary, and `never` rules it out.
        canary_by_header: Option<String> = "canary-by-header"
            => medium_risk, only(BASIC), needs("canary");
        /// The value of that header that chooses the canary, instead.
        canary_by_header_value: Option<String> = "canary-by-header-value"
            => medium_risk, only(BASIC), needs("canary");
        /// A regular expression for that header that chooses the canary, instead. If it is broken, the header rules the canary out.
        canary_by_header_pattern: Option<String> = "canary-by-header-pattern"
            => medium_risk, only(REGEX), needs("canary");
        /// `always` in this cookie chooses the canary, and `never` rules it out.
        canary_by_cookie: Option<String> = "canary-by-cookie"
            => medium_risk, only(BASIC), needs("canary");
        /// The canary's share of all other requests.
        canary_weight: u32 = "canary-weight" or "0" => needs("canary");
        /// What that share is out of. It is at least 100.
        canary_weight_total: u32 = "canary-weight-total" or "100" => needs("canary");

        /// How a pod is chosen.
        load_balance: Algorithm = "load-balance" or "round_robin" => inherited, rejects;
        /// Sends requests for which this is the same to the same pod.
        upstream_hash_by: Option<Template> = "upstream-hash-by"
            => high_risk, only("-.${}_/: "), rejects;
        /// Hashes to a subset of the pods, and takes any pod of it.
        upstream_hash_by_subset: bool = "upstream-hash-by-subset" or "false"
            => rejects, needs("upstream-hash-by");
        /// The size of a subset.
        upstream_hash_by_subset_size: u32 = "upstream-hash-by-subset-size" or "3"
            => rejects, needs("upstream-hash-by");
        /// Sends to the Service's ClusterIP instead of its pods.
        service_upstream: bool = "service-upstream" or "false" => inherited;
        /// Keeps each client on one pod.
        affinity: Option<CookieAffinity> = "affinity";
        /// `balanced` moves some clients to new pods, and `persistent` none.
        affinity_mode: AffinityMode = "affinity-mode" or "balanced"
            => medium_risk, needs("affinity");
        /// With `legacy`, this canary does not take on the affinity of its main Ingress.
        affinity_canary_behavior: CanaryAffinity = "affinity-canary-behavior" or "sticky";
        /// The cookie's name.
        session_cookie_name: String = "session-cookie-name" or "INGRESSCOOKIE"
            => medium_risk, only(BASIC), needs("affinity");
        /// Its `Path`, instead of the rule's path.
        session_cookie_path: Option<String> = "session-cookie-path"
            => medium_risk, only(URL), needs("affinity");
        /// Its `Domain`.
        session_cookie_domain: Option<String> = "session-cookie-domain"
            => medium_risk, only(BASIC), needs("affinity");
        /// Its `Max-Age`.
        session_cookie_max_age: Option<i64> = "session-cookie-max-age"
            => medium_risk, needs("affinity");
        /// How far off its `Expires` is.
        session_cookie_expires: Option<Seconds> = "session-cookie-expires"
            => medium_risk, needs("affinity");
        /// Makes it `Secure` without TLS too.
        session_cookie_secure: bool = "session-cookie-secure" or "false" => needs("affinity");
        /// Its `SameSite`.
        session_cookie_samesite: Option<SameSite> = "session-cookie-samesite" => needs("affinity");
        /// Leaves out `SameSite=None` for old browsers that misread it.
        session_cookie_conditional_samesite_none: bool = "session-cookie-conditional-samesite-none" or "false"
            => needs("affinity");
        /// Moves a client to another pod when its own fails.
        session_cookie_change_on_failure: bool = "session-cookie-change-on-failure" or "false"
            => needs("affinity");

        /// What the pods speak. `AUTO_HTTP` is TLS if the client uses it.
        backend_protocol: BackendProtocol = "backend-protocol" or "HTTP";
        /// The version of HTTP/1 that pods are spoken to in.
        proxy_http_version: HttpVersion = "proxy-http-version" or "1.1" => inherited;
        /// The `Host` that pods get, instead of the client's.
        upstream_vhost: Option<Template> = "upstream-vhost" => only(REGEX), rejects;
        /// The `Connection` that pods get.
        connection_proxy_header: Option<ConnectionHeader> = "connection-proxy-header" => rejects;
        /// The script for a path that ends in a slash.
        fastcgi_index: String = "fastcgi-index" => medium_risk, only("-._"), rejects;
        /// A ConfigMap of more FastCGI parameters.
        fastcgi_params_configmap: Option<Reference> = "fastcgi-params-configmap"
            => medium_risk, only(BASIC), rejects;
        /// A Secret whose `ca.crt` verifies pods, and whose certificate, if it has one, is presented to them.
        proxy_ssl_secret: Option<Reference> = "proxy-ssl-secret"
            => medium_risk, only(BASIC), rejects;
        /// Whether a pod's certificate is verified, also with `GRPCS`.
        proxy_ssl_verify: VerifyPod = "proxy-ssl-verify" or "off"
            => guards, needs("proxy-ssl-secret");
        /// The most intermediate certificates.
        proxy_ssl_verify_depth: u32 = "proxy-ssl-verify-depth" or "1" => needs("proxy-ssl-secret");
        /// The name that a pod's certificate must have.
        proxy_ssl_name: Template = "proxy-ssl-name" or "$proxy_host"
            => high_risk, only(REGEX), needs("proxy-ssl-secret");
        /// Whether that name is sent in the handshake.
        proxy_ssl_server_name: OnOff = "proxy-ssl-server-name" or "off"
            => needs("proxy-ssl-secret");
        /// The versions of TLS towards pods.
        proxy_ssl_protocols: TlsVersions = "proxy-ssl-protocols" or "TLSv1.2"
            => needs("proxy-ssl-secret");
        /// The ciphers of TLS 1.2 towards pods.
        proxy_ssl_ciphers: Ciphers = "proxy-ssl-ciphers" or "DEFAULT"
            => medium_risk, needs("proxy-ssl-secret");

        /// The ciphers of TLS 1.2 towards the host's clients, instead of the ConfigMap's.
        ssl_ciphers: Option<Ciphers> = "ssl-ciphers" => only("!:+-_@= "), rejects_characters;
        /// Whether narthex's order of ciphers wins over the client's.
        ssl_prefer_server_ciphers: Option<bool> = "ssl-prefer-server-ciphers";
        /// Passes the host's TLS connections, undecrypted, to the Service of the path `/`. It needs `--enable-ssl-passthrough`. Lists of addresses hold for them, and any other guard of the Ingress has them closed.
        ssl_passthrough: bool = "ssl-passthrough" or "false" => rejects;

        /// The largest request body. 0 lifts the limit.
        proxy_body_size: Size = "proxy-body-size" or "1m" => inherited, medium_risk;
        /// Whether the whole request body is read before a pod is asked.
        proxy_request_buffering: OnOff = "proxy-request-buffering" or "on" => inherited;
        /// How much of that body stays in memory. Up to 256k does while it arrives quickly.
        client_body_buffer_size: Size = "client-body-buffer-size" or "8k" => inherited, rejects;
        /// The largest head of a response. It is at least 64k, and at most 1m.
        proxy_buffer_size: Size = "proxy-buffer-size" or "4k" => inherited;
        /// Whether a response is read ahead of a slow client.
        proxy_buffering: OnOff = "proxy-buffering" or "off" => inherited;
        /// How much of such a response may go to disk.
        proxy_max_temp_file_size: Size = "proxy-max-temp-file-size" or "1024m" => inherited;
        /// How long connecting to a pod may take.
        proxy_connect_timeout: Seconds = "proxy-connect-timeout" or "5" => inherited;
        /// The longest that a pod may leave the request unread.
        proxy_send_timeout: Seconds = "proxy-send-timeout" or "60" => inherited;
        /// The longest silence from a pod.
        proxy_read_timeout: Seconds = "proxy-read-timeout" or "60" => inherited;
        /// When a request is tried again.
        proxy_next_upstream: RetryCases = "proxy-next-upstream" or "error timeout"
            => inherited, medium_risk;
        /// The most attempts, with the first. 0 is one for each endpoint.
        proxy_next_upstream_tries: u32 = "proxy-next-upstream-tries" or "3" => inherited;
        /// No attempt begins later than this after the first. 0 lifts the limit.
        proxy_next_upstream_timeout: Seconds = "proxy-next-upstream-timeout" or "0" => inherited;

        /// The start of a pod's `Location` and `Refresh` that is replaced.
        proxy_redirect_from: OrOff<Text> = "proxy-redirect-from" or "off"
            => inherited, medium_risk, only(URL);
        /// What replaces it.
        proxy_redirect_to: OrOff<Text> = "proxy-redirect-to" or "off"
            => inherited, medium_risk, only(URL);
        /// Replaces a domain in a pod's cookies.
        proxy_cookie_domain: OrOff<Pair> = "proxy-cookie-domain" or "off"
            => inherited, medium_risk, only(BASIC);
        /// Replaces the start of the path in a pod's cookies.
        proxy_cookie_path: OrOff<Pair> = "proxy-cookie-path" or "off"
            => inherited, medium_risk, only(URL_PAIR);
        /// A ConfigMap of response headers. `global-allowed-response-headers` must list each.
        custom_headers: Option<Reference> = "custom-headers" => medium_risk, guards;

        /// Statuses whose page comes from `default-backend`, or else from the controller's default backend.
        custom_http_errors: ErrorCodes = "custom-http-errors" => rejects;
        /// The Service for those pages, and for requests whose own backend has no endpoints.
        default_backend: Option<String> = "default-backend" => only("-"), rejects;
        /// Replaces only narthex's own pages, and not a pod's.
        disable_proxy_intercept_errors: bool = "disable-proxy-intercept-errors" or "false";

        /// Sends a copy of each request to this URL.
        mirror_target: Option<HttpUrl> = "mirror-target" => high_risk, only(REGEX);
        /// The copy's `Host`, instead of the URL's.
        mirror_host: Option<Template> = "mirror-host"
            => high_risk, only(REGEX), needs("mirror-target");
        /// Whether the copy has the body.
        mirror_request_body: OnOff = "mirror-request-body" or "on" => needs("mirror-target");

        /// [Directives](../snippets.md) for each path of this Ingress.
        configuration_snippet: Option<Snippet> = "configuration-snippet";
        /// [Directives](../snippets.md) for its hosts, and all of their paths.
        server_snippet: Option<Snippet> = "server-snippet";
        /// [Ports for TCP and UDP](../snippets.md#stream-snippet) on narthex's own address.
        stream_snippet: Option<Snippet> = "stream-snippet";
        /// [Directives](../snippets.md) for the request to the auth server.
        auth_snippet: Option<Snippet> = "auth-snippet" => global, needs("auth-url");

        /// Turns the [firewall](../firewall.md) on or off. Without it, the ConfigMap's key of this name decides.
        enable_modsecurity: Option<bool> = "enable-modsecurity" => guards;
        /// Loads the OWASP Core Rule Set.
        enable_owasp_core_rules: bool = "enable-owasp-core-rules" or "false" => guards;
        /// The firewall's rules and settings, which come before the ConfigMap's.
        modsecurity_snippet: Option<Snippet> = "modsecurity-snippet";
        /// What the audit log knows a request by, instead of its request ID.
        modsecurity_transaction_id: Option<Template> = "modsecurity-transaction-id"
            => high_risk, only(VARIABLES);

        /// Whether requests are logged.
        enable_access_log: bool = "enable-access-log" or "true";
        /// Whether requests are traced. It needs `otlp-collector-host`.
        enable_opentelemetry: bool = "enable-opentelemetry" or "false" => inherited;
        /// The name of a span.
        opentelemetry_operation_name: Template = "opentelemetry-operation-name" or "HTTP $request_method $service_name $uri"
            => inherited, medium_risk, only("-_ "), rejects;
        /// Whether a client's `traceparent` is continued.
        opentelemetry_trust_incoming_span: bool = "opentelemetry-trust-incoming-span" or "true"
            => inherited;
    }
}

/// Annotations that older guides have. Their names are no misspellings of others.
pub(super) const REMOVED: [(&str, &[&str]); 4] = [
    ("Remove it. If it was true, write backend-protocol: HTTPS", &["secure-backends"]),
    ("Remove it. If it was true, write backend-protocol: GRPC", &["grpc-backend"]),
    ("Write proxy-ssl-secret and proxy-ssl-verify instead", &["secure-verify-ca-secret"]),
    (
        "Remove it",
        &[
            "add-base-url",
            "base-url-scheme",
            "enable-influxdb",
            "enable-opentracing",
            "opentracing-trust-incoming-span",
            "session-cookie-hash",
            "upstream-fail-timeout",
            "upstream-max-fails",
        ],
    ),
];

pub(crate) const TABLE: Table = Table {
    honoured: Annotations::ENTRIES,
    without_effect: &[
        (
            "narthex sizes its buffers by itself",
            &["proxy-buffers-number", "proxy-busy-buffers-size"],
        ),
        (
            "connections to auth servers are always kept, and variables always shared",
            &["auth-keepalive", "auth-keepalive-share-vars"],
        ),
        ("browsers and nginx have dropped HTTP/2 push", &["http2-push-preload"]),
    ],
    unenforceable: &[("sign-in's annotations begin with narthex.io/", &["oidc-*"])],
    ..Table::EMPTY
};

/// The ConfigMap keys that take the same values as an annotation, by their names there.
pub(crate) fn counterparts() -> impl Iterator<Item = (String, Entry)> {
    TABLE.honoured.iter().filter_map(Entry::in_config_map)
}
