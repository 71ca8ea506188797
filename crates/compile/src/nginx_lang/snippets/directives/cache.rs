//! The directives of the response cache. Only `http-snippet` declares its zones.

use std::time::Duration;

use http::{Method, StatusCode};
use narthex_model::{CacheZone, Part, Template};

use super::Place::*;
use super::{Call, Declaration, DirectiveError, DirectiveResult, LEVELS, MANY, parse};
use crate::nginx_lang::values::{OnOff, RetryCases, Size};

pub(crate) const IGNORABLE_HEADERS: [&str; 9] = [
    "cache-control",
    "expires",
    "set-cookie",
    "vary",
    "x-accel-buffering",
    "x-accel-charset",
    "x-accel-expires",
    "x-accel-limit-rate",
    "x-accel-redirect",
];

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("proxy_cache_path", &[Http], 2..=MANY, |call| {
        zone(call).map_err(DirectiveError::forgiven)
    }),
    Declaration("proxy_cache", LEVELS, 1..=1, |call| {
        choose_zone(call).map_err(DirectiveError::forgiven)
    }),
    Declaration("proxy_cache_key", LEVELS, 1..=1, |call| {
        call.block.scope.cache_key = safeguards(call)?.pop();
        Ok(())
    }),
    Declaration("proxy_cache_bypass", LEVELS, 1..=MANY, |call| {
        let tests = safeguards(call)?;
        call.block.scope.cache_bypass.extend(tests);
        Ok(())
    }),
    Declaration("proxy_no_cache", LEVELS, 1..=MANY, |call| {
        let tests = safeguards(call)?;
        call.block.scope.cache_skip.extend(tests);
        Ok(())
    }),
    Declaration("proxy_cache_valid", LEVELS, 1..=MANY, |call| {
        lifetimes(call).map_err(DirectiveError::forgiven)
    }),
    Declaration("proxy_cache_methods", LEVELS, 1..=3, |call| {
        let has_post = call.arguments().iter().any(|method| method.eq_ignore_ascii_case("post"));
        call.block.scope.cache_methods =
            Some(if has_post { vec![Method::POST] } else { Vec::new() });
        Ok(())
    }),
    Declaration("proxy_cache_use_stale", LEVELS, 1..=MANY, |call| {
        let (updating, failures): (Vec<_>, Vec<_>) =
            call.arguments().iter().map(String::as_str).partition(|case| *case == "updating");
        let RetryCases(cases) = parse(&failures.join(" ")).map_err(DirectiveError::forgiven)?;
        call.block.scope.stale_cases = Some((cases, !updating.is_empty()));
        Ok(())
    }),
    Declaration("proxy_ignore_headers", LEVELS, 1..=MANY, |call| {
        for name in call.arguments() {
            let known = IGNORABLE_HEADERS.iter().find(|known| name.eq_ignore_ascii_case(known));
            let why = || DirectiveError::harmless(format!("{name:.80} has no say anyway"));
            call.block.scope.ignored_headers.push(known.ok_or_else(why)?);
        }
        Ok(())
    }),
    Declaration("proxy_cache_convert_head", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.cache_converts_head = Some(on))
    }),
    Declaration("proxy_cache_min_uses", LEVELS, 1..=1, |call| {
        call.tune(|scope, count| scope.cache_min_uses = Some(count))
    }),
    Declaration("proxy_cache_lock", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.locks_cache = Some(on))
    }),
    Declaration("proxy_cache_lock_timeout", LEVELS, 1..=1, |call| {
        call.tune(|scope, time| scope.cache_lock_timeout = Some(time))
    }),
    Declaration("proxy_cache_lock_age", LEVELS, 1..=1, |call| {
        call.tune(|scope, time| scope.cache_lock_age = Some(time))
    }),
    Declaration("proxy_cache_background_update", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.updates_in_background = Some(on))
    }),
    Declaration("proxy_cache_revalidate", LEVELS, 1..=1, |call| {
        call.tune(|scope, OnOff(on)| scope.revalidates = Some(on))
    }),
    Declaration("proxy_cache_max_range_offset", LEVELS, 1..=1, |call| {
        call.tune(|scope, Size(offset)| scope.max_range_offset = Some(offset))
    }),
];

/// The zone that ingress-nginx declares for auth servers, and that snippets use for want of another.
pub(super) fn built_in_zone() -> CacheZone {
    CacheZone {
        name: "auth_cache".into(),
        max_bytes: 128 << 20,
        inactive: Duration::from_secs(1800),
    }
}

/// Responses are kept in memory, so the folder and its layout mean nothing.
fn zone(call: &mut Call) -> DirectiveResult {
    let zone = call.parameter("keys_zone").and_then(|zone| zone.split_once(':'));
    let (name, _size) = zone.ok_or("it has no keys_zone=NAME:SIZE")?;
    let Size(max_bytes) = call.parameter("max_size").map_or(Ok(Size(u64::MAX)), parse)?;
    let inactive = parse(call.parameter("inactive").unwrap_or("10m"))?;
    call.reader.declared.caches.push(CacheZone { name: name.into(), max_bytes, inactive });
    Ok(())
}

fn choose_zone(call: &mut Call) -> DirectiveResult {
    // Whatever is wrong with it, an outer zone does not hold in its place.
    call.block.scope.cache_zone = Some(None);
    let name = call.argument(0);
    if name == "off" {
        return Ok(());
    } else if call.place == Auth {
        return Err("only auth-cache-key caches an auth server's answers".into());
    }
    let zone = call.template(name)?;
    let is_declared = call.reader.declared.caches.iter().any(|zone| *zone.name == *name);
    if matches!(zone.parts(), [Part::Text(_)]) && !is_declared && call.place != Http {
        return Err(format!("http-snippet has no proxy_cache_path for the zone {name:.80?}").into());
    }
    call.block.scope.cache_zone = Some(Some((zone, call.by())));
    Ok(())
}

/// The arguments of a directive without which one client might get another's response.
fn safeguards(call: &mut Call) -> DirectiveResult<Vec<Template>> {
    let templates = call.arguments().iter().map(|text| call.template(text));
    templates.collect::<DirectiveResult<_>>().map_err(|problem| {
        call.block.scope.is_cache_unsafe = Some(true);
        DirectiveError::harmless(format!("{} (nothing is cached there instead)", problem.why))
    })
}

fn lifetimes(call: &mut Call) -> DirectiveResult {
    let Some((time, codes)) = call.arguments().split_last() else { return Ok(()) };
    let time = parse(time)?;
    let usual = ["200", "301", "302"].map(String::from);
    for code in if codes.is_empty() { &usual } else { codes } {
        let status = if code == "any" { None } else { Some(code.parse::<StatusCode>()?) };
        call.block.scope.cache_lifetimes.push((status, time));
    }
    Ok(())
}
