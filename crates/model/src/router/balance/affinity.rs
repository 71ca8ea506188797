//! Reads and sets ingress-nginx's affinity cookie.

use std::net::SocketAddr;
use std::time::UNIX_EPOCH;

use crate::digest::md5_hex;
use crate::router::variables::cookie;
use crate::routes::Ring;
use crate::{Affinity, Exchange};

/// How often a random key is drawn in search of an endpoint that has not failed.
const DRAWS: usize = 20;

impl Affinity {
    pub(super) fn is_issuer(&self, exchange: &Exchange) -> bool {
        self.presented(exchange).nth(1).is_some_and(|tag| tag == self.tag().as_bytes())
    }

    /// An index into `addresses`. A client without a valid key gets a new one.
    pub(super) fn choose(
        &self,
        addresses: &[SocketAddr],
        serves: impl Fn(&SocketAddr) -> bool,
        ring: &Ring,
        exchange: &mut Exchange,
        sets_cookie: bool,
    ) -> Option<usize> {
        let failed = &exchange.record.attempts;
        let bound = self.presented(exchange).next().and_then(|key| {
            let at = ring.find(key)?;
            if self.is_persistent && self.persistent_key(addresses.get(at)?).as_bytes() != key {
                return None;
            }
            Some(at)
        });
        let is_serving = |at: &usize| addresses.get(*at).is_some_and(&serves);
        let bound = bound.filter(is_serving);
        if bound.is_some() && (failed.is_empty() || !self.moves_on_failure) {
            return bound;
        }
        let draws = (0..DRAWS).filter_map(|_| {
            let key = self.random_key(addresses, exchange)?;
            Some((ring.find(key.as_bytes())?, key))
        });
        let mut chosen = None;
        for (at, key) in draws.filter(|(at, _)| is_serving(at)) {
            chosen = Some((at, key));
            if failed.iter().all(|attempt| addresses.get(at) != Some(&attempt.endpoint)) {
                break;
            }
        }
        let (at, key) = chosen?;
        exchange.cookies.lines =
            if sets_cookie { vec![self.set_cookie(&key, exchange)] } else { Vec::new() };
        Some(at)
    }

    fn presented<'a>(&self, exchange: &'a Exchange) -> impl Iterator<Item = &'a [u8]> {
        let value =
            cookie(&exchange.request.headers, &self.cookie).filter(|value| !value.is_empty());
        value.into_iter().flat_map(|value| value.split(|&byte| byte == b'|'))
    }

    fn tag(&self) -> String {
        md5_hex(md5_hex(&self.salt) + &self.salt)
    }

    fn random_key(&self, addresses: &[SocketAddr], exchange: &Exchange) -> Option<String> {
        let random = exchange.world.random();
        if self.is_persistent {
            return Some(
                self.persistent_key(
                    addresses.get((random as usize).checked_rem(addresses.len())?)?,
                ),
            );
        }
        let now = exchange.world.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Some(format!("{:.3}.{}.{}", now.as_secs_f64(), random as u8, (random >> 8) % 1_000_000))
    }

    fn set_cookie(&self, key: &str, exchange: &Exchange) -> Vec<u8> {
        let mut line = format!("{}={key}|{}", self.cookie, self.tag());
        let expiry = self
            .expires_after
            .and_then(|after| jiff::Timestamp::try_from(exchange.world.now() + after).ok());
        if let Some(expiry) = expiry {
            line += &expiry.strftime("; Expires=%a, %d-%b-%Y %H:%M:%S GMT").to_string();
        }
        let mut line = line.into_bytes();
        for (condition, attribute) in &self.attributes {
            if condition.as_ref().is_none_or(|condition| condition.holds(exchange).unwrap_or(false))
            {
                attribute.write(exchange, &mut line);
            }
        }
        line
    }
}
