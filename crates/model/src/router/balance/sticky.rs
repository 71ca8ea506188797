//! Reads and sets a load balancer's sticky cookies.

use std::net::SocketAddr;
use std::time::Duration;

use crate::router::variables::{cookie, set_cookie};
use crate::{Exchange, Stickiness, StickyCookie};

/// Browsers keep the cookie for this long. When it stops counting is part of its value.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// Cookies for a pod's response.
#[derive(Default)]
pub(crate) struct PendingCookies {
    pub(crate) lines: Vec<Vec<u8>>,
    /// They are set only beside the pod's cookie of this name.
    beside: Option<String>,
}

impl StickyCookie {
    /// The client's token, unless it has expired.
    pub(super) fn presented<'a>(&self, exchange: &'a Exchange) -> Option<&'a str> {
        let named = |name| cookie(&exchange.request.headers, name);
        let value = self.cross_site_name.and_then(named).or_else(|| named(self.name))?;
        let (token, expiry) = str::from_utf8(value).ok()?.split_once('.')?;
        let expiry: u64 = expiry.parse().ok()?;
        if expiry > exchange.unix_time() { Some(token) } else { None }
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
        if !self.follows.as_deref().is_none_or(is_held) {
            return None;
        }
        self.cookie.presented(exchange)
    }

    pub(super) fn remember(&self, endpoint: SocketAddr, exchange: &mut Exchange) {
        let beside = if self.presented(exchange).is_none() { self.follows.clone() } else { None };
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
        if is_due {
            for line in &self.lines {
                headers.append("Set-Cookie", line);
            }
        }
    }
}
