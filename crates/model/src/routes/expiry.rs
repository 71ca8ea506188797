use std::time::SystemTime;

use jiff::civil::Time;
use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::Headers;

/// When caches are told that a response goes stale.
#[derive(Clone, Copy, Debug)]
pub enum Expiry {
    /// Seconds from now. Less than none forbids caching.
    After(i64),
    /// Seconds from its `Last-Modified`, or from now if it has none.
    AfterChange(i64),
    /// The next time that the local clock shows this many seconds since midnight.
    Daily(u32),
}

impl Expiry {
    /// The values of `Expires` and `Cache-Control` for a response with these headers.
    pub(crate) fn values(self, headers: &Headers, now: SystemTime) -> Option<(String, String)> {
        let now = Timestamp::from_second(Timestamp::try_from(now).ok()?.as_second()).ok()?;
        let changed = || DateTimeParser::new().parse_timestamp(headers.get("last-modified")?).ok();
        let (from, seconds) = match self {
            Self::After(seconds) => (now, seconds),
            Self::AfterChange(0) => (now, 0),
            Self::AfterChange(seconds) => (changed().unwrap_or(now), seconds),
            Self::Daily(seconds) => (next_time_of_day(now, seconds)?, 0),
        };
        let stale = from.checked_add(SignedDuration::from_secs(seconds)).ok()?;
        let left = stale.as_second() - now.as_second();
        let control =
            if left < 0 || seconds < 0 { "no-cache".into() } else { format!("max-age={left}") };
        Some((DateTimePrinter::new().timestamp_to_rfc9110_string(&stale).ok()?, control))
    }
}

fn next_time_of_day(now: Timestamp, seconds: u32) -> Option<Timestamp> {
    let time = Time::midnight().wrapping_add(SignedDuration::from_secs(seconds.into()));
    let today = now.to_zoned(TimeZone::system()).with().time(time).build().ok()?;
    let days = i32::from(today.timestamp() <= now).days();
    Some(today.checked_add(days).ok()?.timestamp())
}
