//! Cookies that name an endpoint or a share, and that every replica can read.

use std::fmt::Display;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

/// A cookie that reads `TOKEN.EXPIRY`, and is renewed with each response.
///
/// Browsers hold cookies in this format, so it cannot change.
#[derive(Clone, Debug)]
pub struct StickyCookie {
    pub name: &'static str,
    /// The name of a copy that is also sent with requests from other sites.
    pub cross_site_name: Option<&'static str>,
    pub lifetime: Duration,
    /// Keeps clients from working out the address behind a token.
    pub salt: String,
}

/// Keeps a client on whichever endpoint it was first given.
#[derive(Clone, Debug)]
pub struct Stickiness {
    pub cookie: StickyCookie,
    /// It holds only once a pod has set a cookie of this name, or with `*`, any.
    pub follows: Option<String>,
}

impl StickyCookie {
    pub(crate) fn token(&self, of: impl Display) -> String {
        hex::encode(&digest(&SHA256, format!("{} {of}", self.salt).as_bytes()).as_ref()[..12])
    }
}
