//! Cookies that name an endpoint or a share, and that every replica can read.

use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

use crate::Exchange;
use crate::digest::hex;
use crate::variable::{cookie, set_cookie};

/// Browsers keep the cookie for this long. When it stops counting is part of its value.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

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

/// Cookies for a pod's response.
#[derive(Default)]
pub(crate) struct PendingCookies {
    pub(crate) lines: Vec<Vec<u8>>,
    /// They are set only beside the pod's cookie of this name.
    beside: Option<String>,
}

impl StickyCookie {
    pub(super) fn token(&self, of: impl Display) -> String {
        hex(&digest(&SHA256, format!("{} {of}", self.salt).as_bytes()).as_ref()[..12])
    }

    /// The client's token, unless it has expired.
    pub(super) fn presented<'a>(&self, exchange: &'a Exchange) -> Option<&'a str> {
        let named = |name| cookie(&exchange.request.headers, name);
        let value = self.cross_site_name.and_then(named).or_else(|| named(self.name))?;
        let (token, expiry) = str::from_utf8(value).ok()?.split_once('.')?;
        (expiry.parse::<u64>().ok()? > exchange.unix_time()).then_some(token)
    }

    pub(super) fn lines(&self, token: &str, exchange: &Exchange) -> Vec<Vec<u8>> {
        let expiry = exchange.unix_time() + self.lifetime.as_secs();
        let dropped =
            jiff::Timestamp::try_from(exchange.world.now() + KEPT_FOR).unwrap_or_default();
        let rest = format!(
            "{token}.{expiry}; Expires={}; Path=/",
            dropped.strftime("%a, %d %b %Y %H:%M:%S GMT")
        );
        let copy = self.cross_site_name.map(|name| format!("{name}={rest}; SameSite=None; Secure"));
        [format!("{}={rest}", self.name)].into_iter().chain(copy).map(Into::into).collect()
    }
}

impl Stickiness {
    pub(super) fn presented<'a>(&self, exchange: &'a Exchange) -> Option<&'a str> {
        let is_held = |name: &str| name == "*" || cookie(&exchange.request.headers, name).is_some();
        self.cookie.presented(exchange).filter(|_| self.follows.as_deref().is_none_or(is_held))
    }

    pub(super) fn remember(&self, endpoint: SocketAddr, exchange: &mut Exchange) {
        let beside = self.follows.clone().filter(|_| self.presented(exchange).is_none());
        let lines = self.cookie.lines(&self.cookie.token(endpoint), exchange);
        exchange.cookies = PendingCookies { lines, beside };
    }
}

impl PendingCookies {
    pub(crate) fn add_to(self, headers: &mut crate::Headers) {
        let is_due = self.beside.is_none_or(|name| match &*name {
            "*" => headers.get("set-cookie").is_some(),
            name => set_cookie(headers.get_all("set-cookie"), name).is_some(),
        });
        self.lines.iter().filter(|_| is_due).for_each(|line| headers.append("Set-Cookie", line));
    }
}
