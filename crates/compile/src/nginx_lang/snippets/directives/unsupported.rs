//! The directives that narthex knows and does not carry out.

use super::{BlockReader, DirectiveError, DirectiveResult};
use crate::nginx_lang::snippets::syntax::Directive;
use crate::nginx_lang::values::BackendProtocol;
use crate::report::nearest;

/// Clients and pods cannot tell whether these are there. A star stands for any text.
const WITHOUT_EFFECT: &[&str] = &[
    "*_busy_buffers_size",
    "*_hash_bucket_size",
    "*_hash_max_size",
    "*_pool_size",
    "*_send_lowat",
    "*_temp_file_write_size",
    "*_temp_path",
    "aio_write",
    "autoindex_*",
    "client_body_in_single_buffer",
    "directio_alignment",
    "disable_symlinks",
    "fastcgi_buffer_size",
    "fastcgi_buffers",
    "fastcgi_cache_bypass",
    "fastcgi_keep_conn",
    "fastcgi_no_cache",
    "grpc_buffer_size",
    "gzip_buffers",
    "http2_max_field_size",
    "http2_max_header_size",
    "index",
    "log_not_found",
    "proxy_buffers",
    "read_ahead",
    "send_lowat",
    "server_tokens",
    "ssi_*",
    "subrequest_output_buffer_size",
    "uninitialized_variable_warn",
];

/// With this argument, each asks for what narthex does anyway.
const ALREADY_SO: &[(&str, &str)] = &[
    ("*_bind", "off"),
    ("*_pass_request_headers", "on"),
    ("*_store", "off"),
    ("auth_digest", "off"),
    ("autoindex", "off"),
    ("client_body_in_file_only", "off"),
    ("dav_methods", "off"),
    ("etag", "on"),
    ("fastcgi_buffering", "on"),
    ("fastcgi_cache", "off"),
    ("fastcgi_intercept_errors", "off"),
    ("fastcgi_pass_request_body", "on"),
    ("fastcgi_request_buffering", "on"),
    ("gzip_http_version", "1.1"),
    ("gzip_proxied", "any"),
    ("gzip_vary", "on"),
    ("http3", "off"),
    ("limit_conn_dry_run", "off"),
    ("limit_req_dry_run", "off"),
    ("merge_slashes", "on"),
    ("msie_refresh", "off"),
    ("random_index", "off"),
    ("recursive_error_pages", "off"),
    ("server_name_in_redirect", "off"),
    ("ssi", "off"),
    ("ssl", "off"),
    ("ssl_ocsp", "off"),
    ("ssl_reject_handshake", "off"),
    ("ssl_verify_client", "off"),
    ("tcp_nodelay", "on"),
    ("userid", "off"),
];

/// Leaving these out cannot change who gets in or where a request goes.
const TUNING: &[(&str, &[&str])] = &[
    (
        "narthex caches only whole responses from pods that speak HTTP/1, and purges none",
        &[
            "fastcgi_cache*",
            "fastcgi_ignore_headers",
            "grpc_ignore_headers",
            "proxy_cache_purge",
            "slice",
        ],
    ),
    ("a snippet cannot set this part of compression", &["brotli*", "gunzip*", "gzip_*"]),
    (
        "only the ConfigMap sets logs and traces",
        &[
            "error_log",
            "log_format",
            "log_subrequest",
            "opentelemetry*",
            "opentracing*",
            "rewrite_log",
        ],
    ),
    (
        "only the ConfigMap and annotations set TLS",
        &[
            "*_ssl_ciphers",
            "*_ssl_conf_command",
            "*_ssl_session_reuse",
            "ssl_buffer_size",
            "ssl_certificate",
            "ssl_certificate_key",
            "ssl_conf_command",
            "ssl_dhparam",
            "ssl_early_data",
            "ssl_session_*",
            "ssl_stapling*",
        ],
    ),
    ("narthex asks the name servers of /etc/resolv.conf", &["resolver", "resolver_timeout"]),
    ("it only configures Lua, of which narthex runs none", &["lua_*"]),
    (
        "it serves another directive, which is judged by itself",
        &[
            "*_ssl_trusted_certificate",
            "*_ssl_verify_depth",
            "auth_basic_user_file",
            "ssl_client_certificate",
            "ssl_trusted_certificate",
            "ssl_verify_depth",
            "valid_referers",
        ],
    ),
    (
        "narthex has no such setting for a host or a path",
        &[
            "*_force_ranges",
            "*_limit_rate",
            "*_socket_keepalive",
            "add_trailer",
            "aio",
            "auth_delay",
            "client_body_in_file_only",
            "client_header_timeout",
            "directio",
            "etag",
            "fastcgi_*_timeout",
            "fastcgi_buffering",
            "fastcgi_ignore_client_abort",
            "fastcgi_max_temp_file_size",
            "fastcgi_next_upstream*",
            "fastcgi_pass_header",
            "fastcgi_request_buffering",
            "grpc_pass_header",
            "http2",
            "http2_*",
            "if_modified_since",
            "keepalive_disable",
            "keepalive_min_timeout",
            "keepalive_time",
            "limit_conn_log_level",
            "limit_req_log_level",
            "lingering_*",
            "max_ranges",
            "msie_padding",
            "open_file_cache*",
            "open_log_file_cache",
            "output_buffers",
            "override_charset",
            "postpone_output",
            "proxy_pass_trailers",
            "reset_timedout_connection",
            "sendfile*",
            "source_charset",
            "tcp_nodelay",
            "tcp_nopush",
            "types",
        ],
    ),
];

/// These refuse traffic, as does any directive that is in no list.
const REFUSED: &[(&str, &[&str])] = &[
    ("narthex runs no Lua", &["*_by_lua*"]),
    ("a snippet can pass requests on only in HTTP and gRPC", &["*_pass"]),
    (
        "a snippet cannot touch files",
        &["*_certificate", "*_certificate_key", "*_file", "alias", "include", "root", "try_files"],
    ),
    ("a snippet cannot reach another host or port", &["listen", "server", "server_name"]),
    ("narthex fetches no rules", &["modsecurity_rules_remote"]),
];

/// Of the refused directives, these keep nobody out.
const ROUTING: &[&str] = &["*_pass", "alias", "listen", "root", "server_name", "try_files"];

pub(super) fn judge<'a>(
    Directive { name, arguments, .. }: &Directive,
    reader: &BlockReader,
    honoured: impl Iterator<Item = &'a str>,
) -> DirectiveResult {
    if super::split_cookie::is_passed_on_by(name, arguments) {
        let why = "narthex passes on all parts of oauth2-proxy's split cookie by itself";
        return Err(DirectiveError::needless(why));
    }
    let is_among = |patterns: &[&str]| patterns.iter().any(|pattern| is_like(name, pattern));
    let why = |groups: &[(&'static str, &[&str])]| {
        groups.iter().find(|(_, names)| is_among(names)).map(|(why, _)| *why)
    };
    let is_already_so =
        ALREADY_SO.iter().any(|(known, value)| is_like(name, known) && *arguments == [*value]);
    let changes_nothing =
        is_already_so || is_among(WITHOUT_EFFECT) || is_idle(name, reader.protocol);
    let tuning = why(TUNING).or_else(|| harmless_here(name, arguments, reader));
    // With no semicolon after it, a harmless directive takes the next one for its arguments.
    let honoured: Vec<_> = honoured.collect();
    let swallowed = arguments.iter().skip(1).find(|word| honoured.contains(&word.as_str()));
    match (tuning, why(REFUSED), swallowed) {
        (None, Some(why), _) if !changes_nothing => Err(why.into()),
        (.., Some(next)) => Err(format!("a semicolon seems to be missing before {next}").into()),
        _ if changes_nothing => Ok(()),
        (Some(why), ..) => Err(DirectiveError::harmless(why)),
        _ => Err(match nearest(name, honoured.into_iter()) {
            Some(meant) => format!("narthex does not know it (the nearest is {meant})").into(),
            None => "narthex does not know it".into(),
        }),
    }
}

/// The guard that a directive has taken for its arguments, for want of a semicolon.
pub(super) fn swallowed_guard(Directive { name, arguments, .. }: &Directive) -> Option<&String> {
    const TAKING_ANY_WORDS: [&str; 6] = [
        "charset_types",
        "proxy_cache*",
        "proxy_cookie_flags",
        "proxy_ignore_headers",
        "proxy_no_cache",
        "ssl_protocols",
    ];
    const GUARDS: [&str; 9] = [
        "allow",
        "auth_basic",
        "auth_request",
        "deny",
        "internal",
        "limit_conn",
        "limit_req",
        "return",
        "rewrite",
    ];
    if !TAKING_ANY_WORDS.iter().any(|pattern| is_like(name, pattern)) {
        return None;
    }
    arguments.iter().skip(1).find(|word| GUARDS.contains(&word.as_str()))
}

/// Whether the directive configures a way to pods that no request takes. `protocol` is `None` if the
/// snippet reaches the pods of any Ingress.
pub(super) fn is_idle(name: &str, protocol: Option<BackendProtocol>) -> bool {
    use BackendProtocol::{Auto, FastCgi, Grpc, Grpcs, Http, Https};
    let Some((module, setting)) = name.split_once('_') else { return false };
    let is_for_tls = setting.starts_with("ssl_");
    let users: &[_] = match module {
        _ if setting == "pass" => return false,
        "memcached" | "scgi" | "uwsgi" => return true,
        "fastcgi" => &[FastCgi],
        "grpc" if is_for_tls => &[Grpcs],
        "grpc" => &[Grpc, Grpcs],
        "proxy" if is_for_tls => &[Https, Auto],
        "proxy" => &[Http, Https, Auto],
        _ => return false,
    };
    protocol.is_some_and(|protocol| !users.contains(&protocol))
}

pub(super) fn only_routes(name: &str) -> bool {
    ROUTING.iter().any(|pattern| is_like(name, pattern))
}

/// Why a directive that is otherwise refused can be skipped, as it is written and where it stands.
fn harmless_here(name: &str, arguments: &[String], reader: &BlockReader) -> Option<&'static str> {
    // The path's own location forwards, and only FastCGI tells its pods of the folder.
    let is_idle =
        name == "root" && arguments.len() == 1 && reader.depth == 0 && !reader.has_fastcgi;
    if is_idle { Some("narthex serves no files") } else { None }
}

fn is_like(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    name.strip_prefix(start).is_some_and(|name| {
        name.char_indices()
            .map(|(at, _)| at)
            .chain([name.len()])
            .any(|at| is_like(&name[at..], rest))
    })
}

pub(super) fn reference() -> String {
    let table = |groups: &[(&str, &[&str])]| {
        let rows =
            groups.iter().map(|(why, names)| format!("| `{}` | {why} |\n", names.join("`, `")));
        format!("| Names | Why |\n|---|---|\n{}", rows.collect::<String>())
    };
    let already_so = ALREADY_SO.iter().map(|(name, value)| format!("{name} {value}"));
    let silent: Vec<_> = WITHOUT_EFFECT.iter().map(ToString::to_string).chain(already_so).collect();
    format!(
        "\n## Accepted without effect\n\n`{}`\n\n\
         So are the settings of a way to pods that is not in use: all `memcached_`, `scgi_` and `uwsgi_` ones, and in a\n\
         `configuration-snippet`, the `proxy_`, `grpc_` and `fastcgi_` ones that `backend-protocol` rules out.\n\
         \n## Skipped, with a warning\n\n{}\n\
         So is `root` outside a `location` unless the Ingress uses FastCGI.\n\
         So is oauth2-proxy's `access_by_lua_block` for split cookies, which narthex does not need.\n\
         \n## Refused\n\nSo is any directive that is not on this page.\n\n{}",
        silent.join("`, `"),
        table(TUNING),
        table(REFUSED)
    )
}
