//! Rate and connection limits. Only `http-snippet` declares their zones.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{InFlightLimit, Limits, Rate, Template};

use super::Place::*;
use super::{Call, Declaration, DirectiveResult, LEVELS, parse};
use crate::nginx_lang::values::ErrorCode;

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("limit_req_zone", &[Http], 3..=3, zone),
    Declaration("limit_conn_zone", &[Http], 2..=2, zone),
    Declaration("limit_req", LEVELS, 1..=3, limit_rate),
    Declaration("limit_conn", LEVELS, 2..=2, |call| {
        let (limits, _) = limits_of(call, call.argument(0))?;
        let max_in_flight = Some(InFlightLimit { count: parse(call.argument(1))?, by: call.by() });
        call.block.scope.connection_limits.push(Limits { max_in_flight, ..limits });
        Ok(())
    }),
    Declaration("limit_req_status", LEVELS, 1..=1, |call| {
        let ErrorCode(status) = call.value()?;
        call.block.scope.rate_status = Some(status);
        Ok(())
    }),
    Declaration("limit_conn_status", LEVELS, 1..=1, |call| {
        let ErrorCode(status) = call.value()?;
        call.block.scope.connection_status = Some(status);
        Ok(())
    }),
];

#[derive(Clone)]
pub(super) struct Zone {
    name: Arc<str>,
    /// It tells the zone from one of the same name that another snippet declares.
    id: String,
    key: Template,
    per_second: Option<f64>,
}

fn zone(call: &mut Call) -> DirectiveResult {
    let (name, _size) = call
        .parameter("zone")
        .and_then(|zone| zone.split_once(':'))
        .ok_or("it has no zone=NAME:SIZE")?;
    let rate = |text: &str| match text.strip_suffix("r/m") {
        Some(count) => parse::<u32>(count).map(|count| f64::from(count) / 60.0),
        None => parse::<u32>(text.strip_suffix("r/s").unwrap_or(text)).map(f64::from),
    };
    let key = call.template(call.argument(0))?;
    let per_second = call.parameter("rate").map(rate).transpose()?;
    let id = format!("zone {name} in {}", call.reader.written);
    call.reader.declared.limits.push(Zone { name: name.into(), id, key, per_second });
    Ok(())
}

/// A limit that allows everything so far, and its zone's rate.
fn limits_of(call: &Call, name: &str) -> DirectiveResult<(Limits, Option<f64>)> {
    let zone = call.reader.declared.limits.iter().find(|zone| *zone.name == *name);
    let zone =
        zone.ok_or_else(|| format!("http-snippet declares no zone {name:.80?} before it"))?;
    let status = StatusCode::SERVICE_UNAVAILABLE;
    let limits = Limits {
        zone: zone.id.clone(),
        key: zone.key.clone(),
        exempt: None,
        rates: Vec::new(),
        rate_status: status,
        max_in_flight: None,
        in_flight_status: status,
    };
    Ok((limits, zone.per_second))
}

fn limit_rate(call: &mut Call) -> DirectiveResult {
    let (limits, per_second) =
        limits_of(call, call.parameter("zone").ok_or("it has no zone=NAME")?)?;
    let burst = call.parameter("burst").map_or(Ok(0), parse::<u32>)?;
    let has_nodelay = call.arguments().iter().any(|word| word == "nodelay");
    let undelayed = call.parameter("delay").map_or(Ok(0), parse::<u32>)?;
    let rate = Rate {
        per_second: per_second.ok_or("its zone has no rate")?,
        burst: burst.into(),
        undelayed: if has_nodelay { burst } else { undelayed }.into(),
        by: call.by(),
    };
    call.block.scope.rate_limits.push(Limits { rates: vec![rate], ..limits });
    Ok(())
}
