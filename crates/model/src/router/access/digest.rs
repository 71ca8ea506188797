//! Digest authentication with MD5 and `qop=auth` (RFC 7616).

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::{GuardResult, credentials, quoted};
use crate::digest::md5_hex;
use crate::{Exchange, Users};

/// A user's hash reads `realm:md5(user:realm:password)`, as in an htdigest file.
pub(super) fn ask(realm: &str, users: &Users, exchange: &Exchange) -> GuardResult {
    let world = exchange.world;
    let answered = answered_nonce(realm, users, exchange);
    if answered.is_some_and(|(nonce, count)| world.spend_nonce(nonce, count, exchange.id)) {
        return GuardResult::Consent;
    }
    // `stale` tells the client that its password was right, so that it need not ask its user again.
    let stale = if answered.is_some() { ", stale=\"true\"" } else { "" };
    let realm = quoted(realm);
    let nonce = world.issue_nonce();
    let challenge =
        format!("Digest algorithm=\"MD5\", qop=\"auth\", realm={realm}, nonce=\"{nonce}\"{stale}");
    GuardResult::challenge(challenge, exchange)
}

/// The nonce and its count, if the request has the right response to them.
fn answered_nonce<'a>(
    realm: &str,
    users: &Users,
    exchange: &'a Exchange,
) -> Option<(&'a str, u32)> {
    let request = &exchange.request;
    let fields = parameters(str::from_utf8(credentials(&request.headers, "digest ")?).ok()?);
    let field = |name: &str| {
        fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    };
    let secret =
        users.hash_of(field("username")?.as_bytes())?.strip_prefix(realm)?.strip_prefix(':')?;
    let uri = field("uri").filter(|uri| uri.as_bytes() == request.target)?;
    let nonce = field("nonce")?;
    let count = field("nc")?;
    let operation = md5_hex(format!("{}:{uri}", request.method));
    let expected = md5_hex([secret, nonce, count, field("cnonce")?, "auth", &operation].join(":"));
    verify_slices_are_equal(expected.as_bytes(), field("response")?.as_bytes()).ok()?;
    Some((nonce, u32::from_str_radix(count, 16).ok()?))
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
