//! Digest authentication with MD5 and `qop=auth` (RFC 2617).
//!
//! A nonce is a time and a signature of it, so every replica accepts it. In return, a request that
//! was overheard can be repeated, to the same target, until its nonce expires.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;

use super::{Opinion, Users, credentials, quoted};
use crate::Exchange;
use crate::digest::{hex, md5_hex};

const NONCE_SECONDS: u64 = 60;

/// A user's hash reads `realm:md5(user:realm:password)`, as in an htdigest file.
pub(super) fn ask(realm: &str, users: &Users, exchange: &Exchange) -> Opinion {
    let now = exchange.unix_time();
    let issued = verified_nonce(realm, users, exchange);
    if issued.is_some_and(|issued| issued.abs_diff(now) <= NONCE_SECONDS) {
        return Opinion::Consent;
    }
    // `stale` tells the client that its password was right.
    let stale = if issued.is_some() { ", stale=\"true\"" } else { "" };
    let (realm, nonce) = (quoted(realm), nonce(users, now));
    let challenge =
        format!("Digest algorithm=\"MD5\", qop=\"auth\", realm={realm}, nonce=\"{nonce}\"{stale}");
    Opinion::Unauthorized(vec![challenge.into()])
}

/// When the nonce was issued, if the response to it is right.
fn verified_nonce(realm: &str, users: &Users, exchange: &Exchange) -> Option<u64> {
    let request = &exchange.request;
    let fields = parameters(str::from_utf8(credentials(&request.headers, "digest ")?).ok()?);
    let field = |name: &str| {
        fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    };
    let secret =
        users.hash_of(field("username")?.as_bytes())?.strip_prefix(realm)?.strip_prefix(':')?;
    let uri = field("uri").filter(|uri| uri.as_bytes() == request.target)?;
    let issued = u64::from_str_radix(field("nonce")?.get(..16)?, 16).ok()?;
    // With the nonce made anew, one that was forged gives another answer.
    let (nonce, operation) = (nonce(users, issued), md5_hex(format!("{}:{uri}", request.method)));
    let expected =
        md5_hex([secret, &nonce, field("nc")?, field("cnonce")?, "auth", &operation].join(":"));
    verify_slices_are_equal(expected.as_bytes(), field("response")?.as_bytes())
        .ok()
        .map(|()| issued)
}

/// The hashes are the one secret that all replicas share.
fn nonce(users: &Users, time: u64) -> String {
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        users.0.values().map(String::as_str).collect::<String>().as_bytes(),
    );
    // Short, so that it says little about the hashes to someone who guesses at them offline.
    format!("{time:016x}{}", hex(&hmac::sign(&key, &time.to_be_bytes()).as_ref()[..4]))
}

/// `a=1, b="x, y"`.
fn parameters(mut text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    while let Some((name, rest)) = text.split_once('=') {
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        found.push((name.trim_matches([',', ' ', '\t']), value.trim()));
        text = rest;
    }
    found
}
