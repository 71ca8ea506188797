//! Whether a response may be stored, for how long, and for whom.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::StatusCode;

use super::key::{any_holds, reads};
use super::{CacheKey, date, number};
use crate::{CachePolicy, Exchange, Failure, FailureReason, Headers, Response, Variable};

const MAX_VARY: usize = 128;
/// Any time can be so far ahead.
const MAX_SECONDS: u64 = 100 * 365 * 86_400;

#[derive(Clone)]
pub struct CacheTerms {
    pub freshness: Freshness,
    /// The request headers that it depends on, in lower case.
    pub varies: Vec<Box<str>>,
    /// It is only for clients with the same credentials and cookies.
    pub is_personal: bool,
    /// It is also for clients with credentials.
    pub is_public: bool,
}

#[derive(Clone, Copy)]
pub struct Freshness {
    pub until: SystemTime,
    /// For how long after that the pod lets it be used during an update, and for a failure.
    while_updating: Duration,
    on_error: Duration,
}

/// What a pod says about how long its response is good.
enum Word {
    Nothing,
    Never,
    Until(SystemTime),
}

impl CachePolicy {
    /// `None` if the response is not to be stored.
    pub fn terms(&self, head: &Response, key: &CacheKey, now: SystemTime) -> Option<CacheTerms> {
        let is_header = |name: &'static str| move |variable: &Variable| matches!(variable, Variable::HeaderLike(own) if &**own == name);
        let headers = &head.headers;
        let is_whole = match head.status.as_u16() {
            100..200 | 304 => false,
            206 => self.key_reads(is_header("range")),
            _ => true,
        };
        if !is_whole || self.heeded(headers, "set-cookie").next().is_some() {
            return None;
        }
        let freshness = self.freshness(head.status, headers, now)?;
        let varies = Vec::from_iter(self.heeded(headers, "vary"));
        if varies.contains(&&b"*"[..]) || varies.concat().len() > MAX_VARY {
            return None;
        }
        let is_public = self.directive(headers, "public").or(self.directive(headers, "s-maxage"));
        // A lifetime from the route says nothing of whether the pod has read the cookies.
        let may_depend_on_cookies = key.has_cookies
            && matches!(self.word(headers, now), Word::Nothing)
            && !self.ignored_headers.contains(&"cache-control")
            && !self.key_reads(is_header("cookie"))
            && !self.key_reads(|variable| matches!(variable, Variable::Cookie(_)));
        let lower = |name: &[u8]| String::from_utf8_lossy(name).to_ascii_lowercase().into();
        Some(CacheTerms {
            freshness,
            varies: varies.into_iter().map(lower).collect(),
            is_personal: is_public.is_none() && (key.has_credentials || may_depend_on_cookies),
            is_public: is_public.is_some(),
        })
    }

    /// How fresh a stored response is after a 304.
    pub fn renewal(&self, stored: &Response, news: &Headers, now: SystemTime) -> Option<Freshness> {
        let says_nothing = matches!(self.word(news, now), Word::Nothing);
        self.freshness(stored.status, if says_nothing { &stored.headers } else { news }, now)
    }

    /// Whether the route keeps this response out of the cache.
    pub fn skips(&self, head: &Response, exchange: &mut Exchange) -> bool {
        if self.skip_if.is_empty() {
            return false;
        }
        exchange.pod_header_size = head.headers.size();
        exchange.response = Some(head.clone());
        let skips = any_holds(&self.skip_if, exchange);
        exchange.response = None;
        skips
    }

    /// Whether an update can go on without its exchange, which [`Self::skips`] needs for a response.
    pub fn can_update_alone(&self, exchange: &Exchange) -> bool {
        use Variable::{Attempts, Lookup, PodCookie, PodHeader, ResponseHeader, Status};
        let may_read_response = |variable: &Variable| {
            matches!(
                variable,
                Attempts(_) | Lookup(_) | PodCookie(_) | PodHeader(_) | ResponseHeader(_) | Status
            )
        };
        self.updates_in_background
            && !self.skip_if.iter().any(|test| reads(test, &may_read_response))
            && !any_holds(&self.skip_if, exchange)
    }

    pub fn allows_while_updating(&self, freshness: &Freshness, now: SystemTime) -> bool {
        self.is_stale_while_updating || now < freshness.until + freshness.while_updating
    }

    pub fn allows_for(&self, failure: &Failure, freshness: &Freshness, now: SystemTime) -> bool {
        let is_asked_for = match (failure.reason, failure.status) {
            (FailureReason::BackendError, status) => self.stale_on.on_status.contains(&status),
            (FailureReason::BackendResponseInvalid, _) => self.stale_on.on_malformed,
            (_, StatusCode::GATEWAY_TIMEOUT) => self.stale_on.on_timeout,
            (_, status) if status.is_server_error() => self.stale_on.on_error,
            _ => return false,
        };
        is_asked_for || now < freshness.until + freshness.on_error
    }

    fn freshness(
        &self,
        status: StatusCode,
        headers: &Headers,
        now: SystemTime,
    ) -> Option<Freshness> {
        let until = match self.word(headers, now) {
            Word::Never => return None,
            Word::Until(until) => until,
            Word::Nothing => {
                let mut all = self.lifetimes.iter();
                let (_, lifetime) = all.find(|(own, _)| own.is_none_or(|own| own == status))?;
                if lifetime.is_zero() {
                    return None;
                }
                now + *lifetime
            }
        };
        let grace = |name| seconds(self.directive(headers, name)?);
        let while_updating = grace("stale-while-revalidate").unwrap_or_default();
        let on_error = grace("stale-if-error").unwrap_or(while_updating);
        Some(Freshness { until, while_updating, on_error })
    }

    fn word(&self, headers: &Headers, now: SystemTime) -> Word {
        let from_now = |time: Option<Duration>| match time {
            Some(time) if !time.is_zero() => Word::Until(now + time),
            _ => Word::Never,
        };
        if let Some(value) = self.heeded(headers, "x-accel-expires").next() {
            match (value.strip_prefix(b"@").and_then(seconds), seconds(value)) {
                (Some(since_epoch), _) => return Word::Until(UNIX_EPOCH + since_epoch),
                (None, Some(time)) => return from_now(Some(time)),
                (None, None) => {}
            }
        }
        let directive = |name| self.directive(headers, name);
        if ["no-cache", "no-store", "private"].into_iter().any(|name| directive(name).is_some()) {
            return Word::Never;
        }
        if let Some(age) = directive("s-maxage").or(directive("max-age")) {
            return from_now(seconds(age));
        }
        match headers.get("expires") {
            Some(text) if !self.ignored_headers.contains(&"expires") => {
                from_now(date(text).and_then(|end| end.duration_since(now).ok()))
            }
            _ => Word::Nothing,
        }
    }

    /// The argument of a directive of `Cache-Control`, which is empty if it has none.
    fn directive<'h>(&self, headers: &'h Headers, name: &str) -> Option<&'h [u8]> {
        // Some pods put semicolons between them, and a `private` must not be missed for that.
        let items = self.heeded(headers, "cache-control");
        items.flat_map(|item| item.split(|&byte| byte == b';')).find_map(|item| {
            let mut halves = item.splitn(2, |&byte| byte == b'=');
            let is_it = halves.next()?.trim_ascii().eq_ignore_ascii_case(name.as_bytes());
            if is_it { Some(halves.next().unwrap_or_default()) } else { None }
        })
    }

    /// The items of a header, unless that is ignored.
    fn heeded<'h>(
        &self,
        headers: &'h Headers,
        name: &'static str,
    ) -> impl Iterator<Item = &'h [u8]> {
        let is_heeded = !self.ignored_headers.contains(&name);
        headers.list(name).filter(move |_| is_heeded)
    }
}

fn seconds(text: &[u8]) -> Option<Duration> {
    Some(Duration::from_secs(number(text)?.min(MAX_SECONDS)))
}
