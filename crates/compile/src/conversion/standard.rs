//! The standard filters, where they do just what the annotations do.

use narthex_model::{Part, Template, Variable};

use super::api::{Filter, PathModifier, Target};
use super::keys::Keys;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_routes::settings::Settings;

const REDIRECT_CODES: [u16; 5] = [301, 302, 303, 307, 308];

/// Whether the ConfigMap lets a filter stand for an annotation. A filter acts after the guards and
/// snippets where nginx acts before them, and has ideas of its own about scheme and port.
pub(super) fn is_alike(settings: &Settings) -> bool {
    let config = &settings.values.config;
    let defaults = &settings.values.annotations;
    let has_guards = settings.values.global_auth.auth_url.is_some()
        || !config.block_cidrs.0.is_empty()
        || !defaults.whitelist_source_range.0.is_empty()
        || !defaults.denylist_source_range.0.is_empty();
    let shapes_redirects = defaults.force_ssl_redirect
        || defaults.relative_redirects
        || defaults.use_port_in_redirects;
    !has_guards
        && !shapes_redirects
        && !trusts_scheme(settings)
        && !settings.snippets.shape_routes()
}

/// Whether a balancer in front may say which scheme the client has used.
pub(super) fn trusts_scheme(settings: &Settings) -> bool {
    settings.values.config.use_forwarded_headers || settings.values.config.use_proxy_protocol
}

/// `None` if it would differ, as when nginx takes the final slash off.
pub(super) fn to_https(annotations: &Annotations, settings: &Settings) -> Option<Filter> {
    let code = settings.values.config.http_redirect_code.0.as_u16();
    if !annotations.preserve_trailing_slash || !REDIRECT_CODES.contains(&code) {
        return None;
    }
    Some(redirect(code, Target { scheme: Some("https".into()), ..Target::default() }))
}

pub(super) fn to_path(code: u16, path: String) -> Filter {
    let path = PathModifier::ReplaceFullPath { replace_full_path: path };
    redirect(code, Target { path: Some(path), ..Target::default() })
}

/// The filters that do all that these keys ask for, if there are such.
pub(super) fn filters(keys: &Keys, annotations: &Annotations) -> Option<Vec<Filter>> {
    let has_only = |names: &[&str]| keys.keys().all(|key| names.contains(&key.as_str()));
    if keys.is_empty() {
        Some(Vec::new())
    } else if has_only(&["permanent-redirect", "permanent-redirect-code"]) {
        let url = annotations.permanent_redirect.as_ref()?;
        Some(vec![to_host(annotations.permanent_redirect_code, &url.template)?])
    } else if has_only(&["temporal-redirect", "temporal-redirect-code"]) {
        let url = &annotations.temporal_redirect.as_ref()?.0;
        let code = Some(annotations.temporal_redirect_code).filter(|&code| code != 308)?;
        Some(vec![to_host(code, &url.template)?])
    } else if has_only(&["upstream-vhost", "rewrite-target"]) {
        Some(vec![rewrite(keys)?])
    } else {
        None
    }
}

/// A filter always keeps the query, and nginx only where the URL says so.
fn to_host(code: u32, url: &Template) -> Option<Filter> {
    let code = u16::try_from(code).ok().filter(|code| REDIRECT_CODES.contains(code))?;
    let [Part::Text(start), Part::Variable(Variable::Target)] = url.parts() else { return None };
    let (scheme, host) = start.split_once("://")?;
    if !matches!(scheme, "http" | "https") || !is_hostname(host) {
        return None;
    }
    let scheme = Some(scheme.into());
    Some(redirect(code, Target { scheme, hostname: Some(host.into()), ..Target::default() }))
}

/// A prefix cannot be replaced: beside `rewrite-target`, every path is a pattern that ignores case.
fn rewrite(keys: &Keys) -> Option<Filter> {
    let hostname = keys.get("upstream-vhost").cloned();
    let path = keys.get("rewrite-target").cloned();
    let is_plain = |path: &str| {
        let is_plain_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte);
        path.starts_with('/') && path.len() <= 1024 && path.bytes().all(is_plain_byte)
    };
    if !hostname.as_deref().is_none_or(is_hostname) || !path.as_deref().is_none_or(is_plain) {
        return None;
    }
    let path = path.map(|path| PathModifier::ReplaceFullPath { replace_full_path: path });
    Some(Filter::UrlRewrite { url_rewrite: Target { hostname, path, ..Target::default() } })
}

fn redirect(code: u16, target: Target) -> Filter {
    Filter::RequestRedirect { request_redirect: Target { status_code: Some(code), ..target } }
}

/// Whether the API takes it as a name without a wildcard.
pub(super) fn is_hostname(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_allowed)
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
