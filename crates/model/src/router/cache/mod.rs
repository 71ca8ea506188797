//! The rules of the response cache, which are nginx's where those are safe. The proxy keeps the store.

mod key;
mod portion;
mod terms;

pub use self::key::{CacheDigest, CacheKey, CacheQuery};
pub use self::portion::Portion;
pub use self::terms::{CacheTerms, Freshness};

/// What the cache has done for a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CacheStatus {
    Miss,
    Bypass,
    /// A pod was asked, as the stored response had expired.
    Expired,
    /// An expired response was used, for a failure or while this request has it updated.
    Stale,
    /// The same while another request updates it.
    Updating,
    Revalidated,
    Hit,
}

impl CacheStatus {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Miss => "MISS",
            Self::Bypass => "BYPASS",
            Self::Expired => "EXPIRED",
            Self::Stale => "STALE",
            Self::Updating => "UPDATING",
            Self::Revalidated => "REVALIDATED",
            Self::Hit => "HIT",
        }
    }
}

fn date(text: &[u8]) -> Option<std::time::SystemTime> {
    httpdate::parse_http_date(str::from_utf8(text).ok()?).ok()
}

/// Only digits count, and a number that is too large is the largest.
fn number(text: &[u8]) -> Option<u64> {
    if text.is_empty() || !text.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(str::from_utf8(text).ok()?.parse().unwrap_or(u64::MAX))
}
