//! The directives that narthex knows and does not carry out.

use super::{Outcome, Problem};
use crate::nginx::snippets::syntax::Directive;
use crate::report::nearest;

/// Clients and pods cannot tell whether these are there. A star stands for any text.
const WITHOUT_EFFECT: &[&str] = &[
    "*_hash_bucket_size",
    "*_hash_max_size",
    "fastcgi_buffer_size",
    "fastcgi_buffers",
    "grpc_buffer_size",
    "gzip_buffers",
    "http2_max_field_size",
    "http2_max_header_size",
    "log_not_found",
    "proxy_buffers",
    "proxy_busy_buffers_size",
    "proxy_cache_bypass",
    "proxy_no_cache",
    "proxy_temp_file_write_size",
    "server_tokens",
    "uninitialized_variable_warn",
];

/// With this argument, each asks for what narthex does anyway.
const ALREADY_SO: &[(&str, &str)] = &[
    ("autoindex", "off"),
    ("chunked_transfer_encoding", "on"),
    ("gzip_http_version", "1.1"),
    ("gzip_proxied", "any"),
    ("gzip_vary", "on"),
    ("merge_slashes", "on"),
    ("modsecurity", "off"),
    ("proxy_cache", "off"),
    ("proxy_pass_request_body", "on"),
    ("proxy_pass_request_headers", "on"),
    ("recursive_error_pages", "off"),
    ("server_name_in_redirect", "off"),
    ("ssi", "off"),
    ("tcp_nodelay", "on"),
];

/// Leaving these out cannot change who gets in or where a request goes.
const TUNING: &[(&str, &[&str])] = &[
    (
        "narthex has no response cache",
        &["fastcgi_cache*", "proxy_cache*", "proxy_ignore_headers", "slice"],
    ),
    ("a snippet cannot set this part of compression", &["brotli*", "gunzip", "gzip_*"]),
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
            "proxy_ssl_ciphers",
            "proxy_ssl_session_reuse",
            "ssl_buffer_size",
            "ssl_ciphers",
            "ssl_dhparam",
            "ssl_early_data",
            "ssl_ecdh_curve",
            "ssl_prefer_server_ciphers",
            "ssl_protocols",
            "ssl_session_*",
            "ssl_stapling*",
        ],
    ),
    ("narthex asks the name servers of /etc/resolv.conf", &["resolver", "resolver_timeout"]),
    ("it only declares memory for Lua", &["lua_shared_dict"]),
    (
        "narthex has no such setting for a host or a path",
        &[
            "*_socket_keepalive",
            "aio",
            "charset",
            "charset_types",
            "chunked_transfer_encoding",
            "client_header_timeout",
            "directio",
            "etag",
            "fastcgi_*_timeout",
            "http2_*",
            "if_modified_since",
            "keepalive_disable",
            "keepalive_time",
            "limit_conn_log_level",
            "limit_rate",
            "limit_rate_after",
            "limit_req_log_level",
            "lingering_*",
            "max_ranges",
            "open_file_cache*",
            "output_buffers",
            "postpone_output",
            "proxy_cookie_flags",
            "proxy_force_ranges",
            "proxy_ignore_client_abort",
            "reset_timedout_connection",
            "send_timeout",
            "sendfile*",
            "tcp_nodelay",
            "tcp_nopush",
        ],
    ),
];

/// These refuse traffic, as does any directive that is in no list.
const REFUSED: &[(&str, &[&str])] = &[
    ("narthex runs no Lua", &["*_by_lua*", "lua_*"]),
    ("requests go only to the Services that an Ingress names", &["*_pass", "mirror", "upstream"]),
    (
        "a snippet cannot touch files",
        &[
            "*_certificate",
            "*_certificate_key",
            "*_file",
            "alias",
            "include",
            "index",
            "root",
            "try_files",
        ],
    ),
    ("a snippet cannot reach another host or port", &["listen", "server", "server_name"]),
    ("narthex has no web application firewall", &["modsecurity*"]),
];

pub(super) fn judge<'a>(
    Directive { name, arguments, .. }: &Directive,
    honoured: impl Iterator<Item = &'a str>,
) -> Outcome {
    let is_among = |patterns: &[&str]| patterns.iter().any(|pattern| is_like(name, pattern));
    let why = |groups: &[(&'static str, &[&str])]| {
        groups.iter().find(|(_, names)| is_among(names)).map(|(why, _)| *why)
    };
    let is_already_so =
        ALREADY_SO.iter().any(|(known, value)| known == name && *arguments == [*value]);
    // With no semicolon after it, a harmless directive takes the next one for its arguments.
    let honoured: Vec<_> = honoured.collect();
    let swallowed = arguments.iter().find(|word| honoured.contains(&word.as_str()));
    match (why(TUNING), why(REFUSED), swallowed) {
        (_, None, Some(next)) => {
            Err(format!("a semicolon seems to be missing before {next}").into())
        }
        _ if is_already_so || is_among(WITHOUT_EFFECT) => Ok(()),
        (Some(why), ..) => Err(Problem::harmless(why)),
        (None, Some(why), _) => Err(why.into()),
        (None, None, _) => Err(match nearest(name, honoured.into_iter()) {
            Some(meant) => format!("narthex does not know it (the nearest is {meant})").into(),
            None => "narthex does not know it".into(),
        }),
    }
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
        "\n## Accepted without effect\n\n`{}`\n\n## Skipped, with a warning\n\n{}\n## Refused\n\nSo is any directive that is not on this page.\n\n{}",
        silent.join("`, `"),
        table(TUNING),
        table(REFUSED)
    )
}
