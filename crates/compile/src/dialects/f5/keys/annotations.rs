//! Every annotation. One that is not valid has its whole Ingress rejected.

use std::time::Duration;

use narthex_model::{Template, Variable};

use super::values::*;
use crate::keys::{Record, Table, keys};
use crate::nginx_lang::values::{
    Ciphers, ErrorCode, HeaderNames, List, RedirectCode, RetryCases, RootPath, Size, Text,
};

keys! {
    struct Annotations {
        /// A master has a host's TLS and settings, and each minion adds paths.
        role: Option<Role> = "mergeable-ingress-type";
        /// Makes paths patterns that are tried in their order, or exact matches.
        path_regex: Option<PathRegex> = "path-regex";
        /// Replaces the matched prefix, for each Service that it names.
        rewrites: Rewrites = "rewrites";
        /// Replaces the whole path. `$1` needs `path-regex`.
        rewrite_target: Option<Text> = "rewrite-target";
        /// Redirects `/` to this path.
        app_root: Option<RootPath> = "app-root";
        /// Redirects HTTP to HTTPS, on the hosts that `spec.tls` lists.
        ssl_redirect: bool = "ssl-redirect" or "true";
        /// Redirects if `X-Forwarded-Proto` is `http`, and tells pods `https`.
        redirect_to_https: bool = "redirect-to-https" or "false";
        /// The status of both redirects.
        http_redirect_code: RedirectCode = "http-redirect-code" or "301";
        /// Sends `Strict-Transport-Security`, with `preload`, in place of the pod's.
        hsts: bool = "hsts" or "false";
        /// Its seconds.
        hsts_max_age: u64 = "hsts-max-age" or "2592000";
        /// Adds `includeSubDomains` to it.
        hsts_include_subdomains: bool = "hsts-include-subdomains" or "false";
        /// Sends it if `X-Forwarded-Proto` is `https`.
        hsts_behind_proxy: bool = "hsts-behind-proxy" or "false";
        /// The ciphers for clients of TLS 1.2.
        ssl_ciphers: Ciphers = "ssl-ciphers" or "HIGH:!aNULL:!MD5";
        /// Has the order of those win over the client's.
        ssl_prefer_server_ciphers: bool = "ssl-prefer-server-ciphers" or "false";
        /// The ports for HTTP. 80 stands for `--http-port`.
        listen_ports: PortList = "listen-ports" or "80";
        /// The ports for HTTPS. 443 stands for `--https-port`, and the redirect names the first.
        listen_ports_ssl: PortList = "listen-ports-ssl" or "443";
        /// The `Server` header, which is `narthex` for either boolean.
        server_tokens: ServerName = "server-tokens" or "true";
        /// The time to connect to a pod.
        proxy_connect_timeout: Duration = "proxy-connect-timeout" or "60s";
        /// The longest silence from a pod.
        proxy_read_timeout: Duration = "proxy-read-timeout" or "60s";
        /// The longest stall in writing to a pod.
        proxy_send_timeout: Duration = "proxy-send-timeout" or "60s";
        /// The failures after which another pod is tried.
        proxy_next_upstream: RetryCases = "proxy-next-upstream" or "error timeout";
        /// The time for all tries. 0 is no limit.
        proxy_next_upstream_timeout: Duration = "proxy-next-upstream-timeout" or "0s";
        /// The number of tries. 0 is one for each pod.
        proxy_next_upstream_tries: u32 = "proxy-next-upstream-tries" or "0";
        /// The largest request body. 0 is no limit.
        client_max_body_size: Size = "client-max-body-size" or "1m";
        /// How much of a request body stays in memory.
        client_body_buffer_size: Size = "client-body-buffer-size" or "16k";
        /// Reads responses ahead of slow clients.
        proxy_buffering: bool = "proxy-buffering" or "true";
        /// The room for a response's head, which is never under 64 KiB.
        proxy_buffer_size: Size = "proxy-buffer-size" or "4k";
        /// How much of a response may go to disk.
        proxy_max_temp_file_size: Size = "proxy-max-temp-file-size" or "1024m";
        /// The headers of a pod that clients do not get.
        proxy_hide_headers: HeaderNames = "proxy-hide-headers";
        /// Those that they get though nginx hides them, such as `Server`.
        proxy_pass_headers: HeaderNames = "proxy-pass-headers";
        /// Headers for pods. A minion's win over its master's.
        proxy_set_headers: ProxyHeaders = "proxy-set-headers";
        /// Headers for responses.
        add_header: AddedHeaders = "add-header";
        /// Whether the added headers of outer levels hold too.
        add_header_inherit: Option<Inheritance> = "add-header-inherit";
        /// The start of `Location` and `Refresh` to replace, or `~` and a pattern for `Location`, or `off`, or `default`.
        proxy_redirect_from: String = "proxy-redirect-from";
        /// What takes its place.
        proxy_redirect_to: Option<Template> = "proxy-redirect-to";
        /// The statuses whose pages come from `spec.defaultBackend`.
        custom_http_errors: Statuses = "custom-http-errors";
        /// The Services that get WebSockets.
        websocket_services: List = "websocket-services";
        /// The Services that are reached over TLS, unverified.
        ssl_services: List = "ssl-services";
        /// The Services that speak gRPC. It takes the key `http2`, and a host with TLS.
        grpc_services: List = "grpc-services";
        /// How a pod is chosen.
        lb_method: Method = "lb-method" or "random two least_conn";
        /// Keeps clients on their pods, for each Service that it names.
        sticky_cookie_services: StickyCookies = "sticky-cookie-services";
        /// The failures that set a pod aside. With 0 none does.
        max_fails: u32 = "max-fails" or "1";
        /// How long a failure counts, and so how long the pod stays aside.
        fail_timeout: Duration = "fail-timeout" or "10s";
        /// The most requests in flight to one pod. 0 is no limit.
        max_conns: u32 = "max-conns" or "0";
        /// Sends requests to the Service's address, and not to pods.
        use_cluster_ip: bool = "use-cluster-ip" or "false";
        /// The Secret whose key `htpasswd` has the users.
        basic_auth_secret: String = "basic-auth-secret" => guards;
        /// The realm that clients are told.
        basic_auth_realm: String = "basic-auth-realm";
        /// The rate of requests to the whole Ingress.
        limit_req_rate: Option<PerSecond> = "limit-req-rate" => guards;
        /// What is counted apart.
        limit_req_key: Template = "limit-req-key" or "${binary_remote_addr}";
        /// How many requests may wait beyond the rate.
        limit_req_burst: u32 = "limit-req-burst" or "0";
        /// How many of those pass without waiting.
        limit_req_delay: u32 = "limit-req-delay" or "0";
        /// Lets them all pass without waiting.
        limit_req_no_delay: bool = "limit-req-no-delay" or "false";
        /// Turns the limit off.
        limit_req_dry_run: bool = "limit-req-dry-run" or "false";
        /// The status for a request over the limit.
        limit_req_reject_code: ErrorCode = "limit-req-reject-code" or "429";
        /// Divides the rate by the number of ready replicas.
        limit_req_scale: bool = "limit-req-scale" or "false";
        /// Directives for each path, in place of the ConfigMap's. It takes `--enable-snippets`.
        location_snippets: String = "location-snippets";
        /// The same for each host.
        server_snippets: String = "server-snippets";
        /// The Policies that apply, each as `NAME` or `NAMESPACE/NAME`.
        policies: List = "policies" => guards;
    }
}

keys! {
    struct PlusAnnotations {
        /// Checks each pod as its readiness probe does, if that is by HTTP.
        health_checks: bool = "health-checks" or "false";
        /// The older name of the annotation above, which wins.
        sticky_cookie_services: StickyCookies = "sticky-cookie-services";
        /// The Secret whose key `jwk` has the keys of the tokens that requests must bring.
        jwt_key: String = "jwt-key" => guards;
        /// The realm that clients are told.
        jwt_realm: String = "jwt-realm";
        /// Where the token is, instead of `Authorization`.
        jwt_token: Option<Template> = "jwt-token";
        /// Where a client without a valid token is sent.
        jwt_login_url: Option<Template> = "jwt-login-url";
        /// More Policies.
        policies: List = "policies" => guards;
    }
}

pub(super) const TUNES_MEMORY: &str = "it sizes memory that narthex does not have";

pub(crate) const FREE: Table = Table {
    prefix: "nginx.org/",
    honoured: Annotations::ENTRIES,
    without_effect: &[
        (
            TUNES_MEMORY,
            &[
                "proxy-buffers",
                "proxy-busy-buffers-size",
                "upstream-zone-size",
                "limit-req-zone-size",
            ],
        ),
        ("narthex keeps connections to pods in any case", &["keepalive"]),
        ("each refusal has a line of its own", &["limit-req-log-level"]),
    ],
    ..Table::EMPTY
};

pub(crate) const PLUS: Table = Table {
    prefix: "nginx.com/",
    honoured: PlusAnnotations::ENTRIES,
    without_effect: &[(
        "a new pod gets nothing until it has passed, and requests wait for that",
        &["health-checks-mandatory", "health-checks-mandatory-queue"],
    )],
    unsupported: &[(NO_SLOW_START, &["slow-start"])],
    unenforceable: &[],
};

pub(crate) const NO_SLOW_START: &str = "a pod that comes back gets its whole share at once";
pub(crate) const NO_APP_PROTECT: &str =
    "narthex has neither F5's firewall nor its flood protection";
pub(crate) const OLD_SSL_REDIRECT: &str = "ingress.kubernetes.io/ssl-redirect";

/// Those with other prefixes, by their whole names.
pub(crate) const OTHERS: Table = Table {
    honoured: &[crate::keys::Entry::new::<bool>(
        OLD_SSL_REDIRECT,
        "The older name of `nginx.org/ssl-redirect`, which wins.",
        "true",
    )],
    without_effect: &[(
        "it shapes the log of F5's firewall",
        &["appprotect.f5.com/app-protect-security-log*"],
    )],
    unenforceable: &[(
        NO_APP_PROTECT,
        &["appprotect.f5.com/app-protect-enable", "appprotectdos.f5.com/app-protect-dos-resource"],
    )],
    unsupported: &[(NO_APP_PROTECT, &["appprotect.f5.com/app-protect-policy"])],
    ..Table::EMPTY
};

/// What a minion has from its master, unless it sets its own.
pub(crate) const INHERITED: [&str; 18] = [
    "client-max-body-size",
    "fail-timeout",
    "lb-method",
    "limit-req-burst",
    "limit-req-delay",
    "limit-req-dry-run",
    "limit-req-key",
    "limit-req-no-delay",
    "limit-req-rate",
    "limit-req-reject-code",
    "limit-req-scale",
    "max-conns",
    "max-fails",
    "proxy-buffer*",
    "proxy-connect-timeout",
    "proxy-max-temp-file-size",
    "proxy-read-timeout",
    "proxy-send-timeout",
];

/// What is about the whole host, and so means nothing on a minion.
pub(crate) const OF_MASTERS: [&str; 12] = [
    "app-root",
    "hsts*",
    "http-redirect-code",
    "listen-ports*",
    "proxy-hide-headers",
    "proxy-pass-headers",
    "redirect-to-https",
    "server-snippets",
    "server-tokens",
    "ssl-ciphers",
    "ssl-prefer-server-ciphers",
    "ssl-redirect",
];

/// What is about paths and is not inherited, and so means nothing on a master.
pub(crate) const OF_MINIONS: [&str; 5] =
    ["*-services", "health-checks", "path-regex", "rewrite*", "use-cluster-ip"];

/// The variables that F5's templates add to nginx's.
pub(crate) const VARIABLES: [(&str, Variable); 4] = [
    ("resource_name", Variable::Ingress),
    ("resource_namespace", Variable::Namespace),
    ("resource_type", Variable::ObjectKind),
    ("service", Variable::Service),
];
