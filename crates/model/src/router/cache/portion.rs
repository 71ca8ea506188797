//! What a client gets of a whole response, by its conditions and its range (RFC 9110, 13 and 14).

use std::ops::Range;

use http::{Method, StatusCode};

use super::{date, number};
use crate::{Exchange, Failure, FailureReason, Headers, Response};

#[derive(Debug, PartialEq)]
pub enum Portion {
    All,
    Nothing,
    Range(Range<u64>),
}

impl Exchange<'_> {
    /// Changes the head to that of the portion.
    pub fn select_portion(&mut self, head: &mut Response) -> Result<Portion, Failure> {
        let whole =
            if head.has_body(&self.request.method) { Portion::All } else { Portion::Nothing };
        let is_safe = matches!(self.request.method, Method::GET | Method::HEAD);
        if head.status != StatusCode::OK || !is_safe || self.rerouting.caught.is_some() {
            return Ok(whole);
        }
        let asked = &self.request.headers;
        if !meets_preconditions(asked, &head.headers) {
            return Err(FailureReason::PreconditionFailed.with(StatusCode::PRECONDITION_FAILED));
        }
        if is_unmodified(asked, &head.headers) {
            for name in ["accept-ranges", "content-encoding", "content-type"] {
                head.headers.remove(name);
            }
            head.status = StatusCode::NOT_MODIFIED;
            head.reason = None;
            head.length = None;
            return Ok(Portion::Nothing);
        }
        // The offsets of an edited body are not those of the stored one.
        let is_edited = self.route.is_some_and(|route| route.substitution.is_some());
        let Some(length) = head.length.filter(|_| !is_edited) else { return Ok(whole) };
        let Some(range) = range_within(length, asked, &head.headers) else { return Ok(whole) };
        if range.is_empty() {
            self.carried.set("Content-Range", format!("bytes */{length}"));
            return Err(FailureReason::RangeNotSatisfiable.with(StatusCode::RANGE_NOT_SATISFIABLE));
        }
        head.headers.remove("accept-ranges");
        head.headers
            .set("Content-Range", format!("bytes {}-{}/{length}", range.start, range.end - 1));
        head.status = StatusCode::PARTIAL_CONTENT;
        head.reason = None;
        head.length = Some(range.end - range.start);
        Ok(if whole == Portion::All { Portion::Range(range) } else { whole })
    }
}

fn meets_preconditions(asked: &Headers, own: &Headers) -> bool {
    let is_old_enough = asked.get("if-unmodified-since").is_none_or(|limit| {
        changed(own).zip(date(limit)).is_some_and(|(changed, limit)| changed <= limit)
    });
    let is_the_one = |tag: &[u8]| tag == b"*" || Some(tag) == own.get("etag");
    is_old_enough && (asked.get("if-match").is_none() || asked.list("if-match").any(is_the_one))
}

/// As in nginx, a date has to be the very same, and both conditions have to hold.
fn is_unmodified(asked: &Headers, own: &Headers) -> bool {
    fn opaque(tag: &[u8]) -> &[u8] {
        tag.strip_prefix(b"W/").unwrap_or(tag)
    }
    let is_the_one = |tag| tag == b"*" || Some(opaque(tag)) == own.get("etag").map(opaque);
    let by_tag = asked.get("if-none-match").map(|_| asked.list("if-none-match").any(is_the_one));
    let by_date = asked.get("if-modified-since").map(|text| is_same_date(text, own));
    by_tag.or(by_date).is_some() && by_tag != Some(false) && by_date != Some(false)
}

/// The one range that is asked for, which is empty if the body lacks it. `None` stands for all.
fn range_within(length: u64, asked: &Headers, own: &Headers) -> Option<Range<u64>> {
    let (first, last) = bounds(asked)?;
    let is_same_version = asked.get("if-range").is_none_or(|version| match version {
        [b'"', ..] => Some(version) == own.get("etag"),
        _ => is_same_date(version, own),
    });
    if !is_same_version || length == 0 {
        return None;
    }
    Some(match (number(first), number(last)) {
        (Some(start), Some(end)) => start..end.saturating_add(1).min(length),
        (Some(start), None) if last.is_empty() => start..length,
        (None, Some(count)) if first.is_empty() => length.saturating_sub(count)..length,
        _ => 0..0,
    })
}

/// Where the range that is asked for begins. One that counts from the end may begin anywhere.
pub(super) fn first_offset(asked: &Headers) -> Option<u64> {
    Some(number(bounds(asked)?.0).unwrap_or(u64::MAX))
}

fn bounds(asked: &Headers) -> Option<(&[u8], &[u8])> {
    let (unit, ranges) = asked.get("range")?.split_at_checked("bytes=".len())?;
    if !unit.eq_ignore_ascii_case(b"bytes=") || ranges.contains(&b',') {
        return None;
    }
    let mut bounds = ranges.splitn(2, |&byte| byte == b'-').map(<[u8]>::trim_ascii);
    bounds.next().zip(bounds.next())
}

fn is_same_date(text: &[u8], own: &Headers) -> bool {
    date(text).is_some_and(|date| Some(date) == changed(own))
}

fn changed(own: &Headers) -> Option<std::time::SystemTime> {
    date(own.get("last-modified")?)
}
