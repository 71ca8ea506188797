//! The parts of a route that a scope's directives make together.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    CacheLock, CachePolicy, Codec, Compression, Condition, Delivery, ResponseStep, Substitution,
    Template, Variable,
};

use super::HttpDefaults;
use crate::nginx_lang::snippets::block::Scope;
use crate::nginx_routes::settings::with_html;

const LOCK_TIME: Duration = Duration::from_secs(5);
const CHARSET_TYPES: [&str; 5] =
    ["application/javascript", "application/rss+xml", "text/plain", "text/vnd.wap.wml", "text/xml"];

pub(super) fn cache(scope: &Scope, http: &HttpDefaults) -> Option<Arc<CachePolicy>> {
    let (zone, by) = scope.cache_zone.clone()??;
    if scope.is_cache_unsafe.is_some() {
        return None;
    }
    let lock = CacheLock {
        timeout: scope.cache_lock_timeout.unwrap_or(LOCK_TIME),
        age: scope.cache_lock_age.unwrap_or(LOCK_TIME),
    };
    let (stale_on, is_stale_while_updating) = scope.stale_cases.clone().unwrap_or_default();
    Some(Arc::new(CachePolicy {
        zone,
        zones: http.cache_zones.clone(),
        key: scope.cache_key.clone(),
        more_methods: scope.cache_methods.clone().unwrap_or_default(),
        converts_head: scope.cache_converts_head != Some(false),
        bypass_if: scope.cache_bypass.clone(),
        skip_if: scope.cache_skip.clone(),
        lifetimes: scope.cache_lifetimes.clone(),
        ignored_headers: scope.ignored_headers.clone(),
        min_uses: scope.cache_min_uses.unwrap_or(1),
        lock: if scope.locks_cache == Some(true) { Some(lock) } else { None },
        stale_on,
        is_stale_while_updating,
        updates_in_background: scope.updates_in_background == Some(true),
        revalidates: scope.revalidates == Some(true),
        max_range_offset: scope.max_range_offset,
        by,
    }))
}

pub(super) fn delivery(scope: &Scope) -> Option<Arc<Delivery>> {
    let variable = scope.sets_rate.map(|_| Template::from(Variable::Slot("limit_rate".into())));
    let delivery = Delivery {
        send_timeout: scope.send_timeout,
        is_never_chunked: scope.uses_chunks == Some(false),
        outlasts_client: scope.outlasts_client == Some(true),
        rates: variable.into_iter().chain(scope.rate.clone()).collect(),
        rate_after: scope.rate_after.clone(),
    };
    if delivery == Delivery::default() { None } else { Some(Arc::new(delivery)) }
}

pub(super) fn cookie_flags(scope: &Scope) -> Option<ResponseStep> {
    let all = Vec::from_iter(scope.cookie_flags.iter().flatten().cloned());
    if all.is_empty() { None } else { Some(ResponseStep::FlagCookies(all)) }
}

pub(super) fn charset(scope: &Scope) -> Option<ResponseStep> {
    let charset = scope.charset.clone()??;
    let usual = CHARSET_TYPES.map(String::from);
    let types = with_html(scope.charset_types.as_deref().unwrap_or(&usual));
    let is_redirect = Condition::StatusIn(vec![StatusCode::MOVED_PERMANENTLY, StatusCode::FOUND]);
    Some(ResponseStep::When(!is_redirect, vec![ResponseStep::NameCharset { charset, types }]))
}

pub(super) fn substitution(scope: &Scope) -> Option<Arc<Substitution>> {
    if scope.substitutions.is_empty() {
        return None;
    }
    Some(Arc::new(Substitution {
        pairs: scope.substitutions.clone(),
        once: scope.substitutes_once != Some(false),
        types: with_html(scope.substituted_types.as_deref().unwrap_or_default()),
        keeps_validators: scope.substitution_keeps_validators == Some(true),
    }))
}

pub(super) fn compression(scope: &Scope, http: &HttpDefaults) -> Option<Arc<[Compression]>> {
    let Scope { uses_gzip, gzip_level, gzip_min_length, gzip_types, .. } = scope;
    if uses_gzip.is_none()
        && gzip_level.is_none()
        && gzip_min_length.is_none()
        && gzip_types.is_none()
    {
        return None;
    }
    let mut all = http.other_codecs.clone();
    if uses_gzip.unwrap_or(http.uses_gzip) {
        let shared = http.gzip.clone();
        all.push(Compression {
            codec: gzip_level.map_or(shared.codec, |level| Codec::Gzip(level.clamp(1, 9))),
            min_length: gzip_min_length.unwrap_or(shared.min_length),
            types: gzip_types.as_deref().map_or(shared.types, with_html),
            unless: shared.unless,
        });
    }
    Some(all.into())
}
