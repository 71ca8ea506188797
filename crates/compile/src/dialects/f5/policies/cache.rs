//! A cache of responses, as the directives that F5's template makes of it.

use std::time::Duration;

use http::{Method, StatusCode};
use narthex_model::{CacheZone, FieldPath, Template, Variable, field, template};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::nginx_lang::snippets::block::Scope;
use crate::nginx_lang::values::{RetryCases, Size};
use crate::objects::f5::Cache;

const OVERRIDDEN_HEADERS: [&str; 5] =
    ["cache-control", "expires", "set-cookie", "vary", "x-accel-expires"];

impl Builder<'_> {
    pub(super) fn cache_policy(&mut self, spec: &Cache) -> Option<Applied> {
        let field = field!(spec.cache);
        if !spec.cache_purge_allow.is_empty() {
            self.unsupported(&field.child("cachePurgeAllow"), "narthex's cache has no PURGE");
        }
        let zone = format!("{} on {}", self.owner.object, self.site);
        let max_size = self.value(&field.child("maxSize"), &spec.max_size);
        let inactive = self.value(&field.child("inactive"), &spec.inactive);
        self.cache_zones.push(CacheZone {
            name: zone.as_str().into(),
            max_bytes: max_size.map_or(u64::MAX, |Size(bytes)| bytes),
            inactive: inactive.unwrap_or(Duration::from_secs(600)),
        });
        let (updating, failures): (Vec<_>, Vec<_>) =
            spec.cache_use_stale.iter().map(String::as_str).partition(|case| *case == "updating");
        let RetryCases(stale_on) =
            self.required(&field.child("cacheUseStale"), &failures.join(" "))?;
        let key = self.value(&field.child("cacheKey"), &spec.cache_key);
        let has_post = spec.allowed_methods.iter().any(|method| method == "POST");
        Some(Applied::Cache(Box::new(Scope {
            cache_zone: Some(Some((zone.as_str().into(), self.by(&field)))),
            cache_key: Some(key.unwrap_or_else(|| {
                template![Variable::Scheme, Variable::Backend, Variable::Target]
            })),
            cache_lifetimes: self.lifetimes(spec, &field)?,
            cache_methods: Some(if has_post { vec![Method::POST] } else { Vec::new() }),
            ignored_headers: if spec.override_upstream_cache {
                OVERRIDDEN_HEADERS.into()
            } else {
                Vec::new()
            },
            stale_cases: Some((stale_on, !updating.is_empty())),
            revalidates: Some(spec.cache_revalidate),
            updates_in_background: Some(spec.cache_background_update),
            cache_min_uses: self.number(&field.child("cacheMinUses"), spec.cache_min_uses),
            locks_cache: Some(spec.lock.enable),
            cache_lock_timeout: self
                .value(&field.child("lock").child("timeout"), &spec.lock.timeout),
            cache_lock_age: self.value(&field.child("lock").child("age"), &spec.lock.age),
            cache_skip: self
                .tests(&spec.conditions.no_cache, &field.child("conditions").child("noCache"))?,
            cache_bypass: self
                .tests(&spec.conditions.bypass, &field.child("conditions").child("bypass"))?,
            ..Scope::default()
        })))
    }

    fn lifetimes(
        &mut self,
        spec: &Cache,
        field: &FieldPath,
    ) -> Option<Vec<(Option<StatusCode>, Duration)>> {
        let Some(time) = self.value(&field.child("time"), &spec.time) else {
            return Some(Vec::new());
        };
        let usual = [200, 301, 302].map(Into::into);
        let codes = if spec.allowed_codes.is_empty() { &usual[..] } else { &spec.allowed_codes };
        let mut lifetimes = Vec::new();
        for code in codes {
            let status =
                code.as_u64().and_then(|number| StatusCode::from_u16(number.try_into().ok()?).ok());
            if status.is_none() && code != "any" {
                self.invalid(
                    &field.child("allowedCodes"),
                    format!("{code:.80} is no status"),
                    "Write statuses, or any",
                );
                return None;
            }
            lifetimes.push((status, time));
        }
        Some(lifetimes)
    }

    fn tests(&mut self, texts: &[String], field: &FieldPath) -> Option<Vec<Template>> {
        texts.iter().map(|text| self.required(field, text)).collect()
    }
}
