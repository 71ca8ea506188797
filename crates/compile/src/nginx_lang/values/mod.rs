//! The types of values, each with the spellings that ingress-nginx accepts.

mod access;
mod choices;
mod text;
mod tls;

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Case, Pattern, Retry};

pub(crate) use self::access::*;
pub(crate) use self::choices::*;
pub(crate) use self::text::*;
pub(crate) use self::tls::*;
use crate::keys::{Invalid, items, one_of, values};

/// This is longer than any process lives, and short enough to add to any clock.
const MAX_TIME: u64 = 100 * 365 * 86_400;
const MAX_WORKERS: usize = 1024;

#[derive(Clone, Copy, Default)]
pub(crate) struct OnOff(pub(crate) bool);

/// A size in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size(pub(crate) u64);

#[derive(Clone, Copy, Default)]
pub(crate) struct Seconds(pub(crate) Duration);

/// Whole seconds.
#[derive(Clone, Copy)]
pub(crate) struct Window(pub(crate) Duration);

#[derive(Clone, Default)]
pub(crate) struct List(pub(crate) Vec<String>);

#[derive(Clone, Copy, Default)]
pub(crate) struct Workers(pub(crate) Option<NonZeroUsize>);

#[derive(Clone, Copy, Default)]
pub(crate) struct RedirectCode(pub(crate) StatusCode);

#[derive(Clone, Default)]
pub(crate) struct RetryCases(pub(crate) Retry);

#[derive(Clone, Copy, Default)]
pub(crate) struct Buffers {
    pub(crate) count: usize,
    pub(crate) size: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Words(pub(crate) Vec<String>);

#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorCode(pub(crate) StatusCode);

#[derive(Clone, Default)]
pub(crate) struct ErrorCodes(pub(crate) Vec<StatusCode>);

values! {
    OnOff, "on or off", |text| one_of(text, [("on", Self(true)), ("off", Self(false))]);
    u32, "a whole number", |text| number(text);
    u64, "a whole number", |text| number(text);
    Size, "a size: digits, then k, m, g or nothing", |text| size(text).map(Self);
    Seconds, "a whole number of seconds, with no unit", |text| Ok(Self(seconds(number(text)?)));
    Duration, "a time such as 500ms, 30s, 5m or 1h", |text| time(text);
    Window, "a time of a second or more, such as 1s, 1m or 1h30m", |text| {
        Some(time(text)?.as_secs()).filter(|&whole| whole > 0).map(|whole| Self(seconds(whole))).ok_or(None)
    };
    List, "a list with commas between its items", |text| Ok(Self(items(text).map(Into::into).collect()));
    Words, "a list with spaces between its items", |text| Ok(Self(text.split_whitespace().map(Into::into).collect()));
    i64, "a whole number", |text| number(text);
    f64, "a number, such as 0.25", |text| text.parse().ok().filter(|n: &f64| n.is_finite()).ok_or(None);
    Workers, "auto or a number from 1 to 1024", |text| match text {
        "auto" => Ok(Self(None)),
        _ => Some(number::<NonZeroUsize>(text)?)
            .filter(|count| count.get() <= MAX_WORKERS)
            .map(|count| Self(Some(count)))
            .ok_or(None),
    };
    RedirectCode, "301, 302, 307 or 308", |text| match text {
        "301" | "302" | "307" | "308" => text.parse().map(Self).map_err(|_| None),
        _ => Err(None),
    };
    Buffers, "a count and a size, such as 4 8k", |text| {
        let (count, each) = text.split_once(' ').ok_or(None)?;
        let size = usize::try_from(size(each.trim())?).map_err(|_| None)?;
        let buffers = Self { count: number(count)?, size };
        if buffers.count > 0 && size > 0 { Ok(buffers) } else { Err(None) }
    };
    ErrorCode, "a status from 400 to 599", |text| error_code(text).map(Self);
    ErrorCodes, "statuses from 400 to 599, with commas between", |text| each(text, error_code).map(Self);
    RetryCases,
    "off, or any of error, timeout, invalid_header, http_500, http_502, http_503, http_504, \
     http_403, http_404, http_429 and non_idempotent, with spaces between",
    |text| retry_cases(text).map(Self);
}

fn number<T: FromStr>(text: &str) -> Result<T, Invalid> {
    text.parse().map_err(|_| None)
}

fn pattern(source: &str, case: Case) -> Result<Pattern, Invalid> {
    Pattern::new(source, case).map_err(|error| Some(error.to_string()))
}

fn each<T>(text: &str, parse: impl Fn(&str) -> Result<T, Invalid>) -> Result<Vec<T>, Invalid> {
    items(text).map(parse).collect()
}

fn error_code(text: &str) -> Result<StatusCode, Invalid> {
    let is_error = |status: &StatusCode| status.is_client_error() || status.is_server_error();
    text.parse().ok().filter(is_error).ok_or(None)
}

fn split_number(text: &str) -> Result<(u64, &str), Invalid> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Ok((number(digits)?, rest))
}

fn size(text: &str) -> Result<u64, Invalid> {
    let (number, unit) = split_number(text)?;
    let unit = one_of(unit, [("", 1), ("b", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)])?;
    Ok(number.saturating_mul(unit))
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count.min(MAX_TIME))
}

/// nginx's form: one or more numbers with units, where none means seconds.
fn time(mut text: &str) -> Result<Duration, Invalid> {
    let mut millis = 0u64;
    loop {
        let (number, rest) = split_number(text)?;
        let (unit, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        let unit = match unit {
            "ms" => 1,
            "s" | "" => 1_000,
            "m" => 60_000,
            "h" => 3_600_000,
            "d" => 86_400_000,
            "w" => 7 * 86_400_000,
            "M" => 30 * 86_400_000,
            "y" => 365 * 86_400_000,
            _ => return Err(None),
        };
        millis = millis.saturating_add(number.saturating_mul(unit));
        text = rest.trim_start();
        if text.is_empty() {
            return Ok(Duration::from_millis(millis).min(seconds(MAX_TIME)));
        }
    }
}

fn retry_cases(text: &str) -> Result<Retry, Invalid> {
    let mut retry = Retry::default();
    for case in text.split_whitespace() {
        match (case, case.strip_prefix("http_")) {
            ("off", _) => return Ok(Retry::default()),
            ("error", _) => retry.on_error = true,
            ("timeout", _) => retry.on_timeout = true,
            ("invalid_header", _) => retry.on_malformed = true,
            ("non_idempotent", _) => retry.non_idempotent = true,
            (_, Some(code @ ("403" | "404" | "429" | "500" | "502" | "503" | "504"))) => {
                retry.on_status.extend(code.parse::<StatusCode>());
            }
            _ => return Err(format!("{case:?} is no such case").into()),
        }
    }
    Ok(retry)
}
