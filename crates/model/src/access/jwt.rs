//! Bearer tokens that are signed with RS256 (RFC 7519).

use std::time::Duration;

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::{GuardResult, credentials};
use crate::{Exchange, Fetch, Url};

const KEYS_MAX_AGE: Duration = Duration::from_secs(600);
/// A token under an unknown key has the keys fetched again, but no more often than this.
const KEYS_MIN_AGE: Duration = Duration::from_secs(10);
/// An issuer's clock may be this many seconds ahead.
const CLOCK_SKEW: f64 = 60.0;

#[derive(Debug)]
pub struct Jwt {
    pub keys: Url,
    pub issuer: String,
    pub claims: Vec<Claim>,
}

/// A claim that must have all of these values. A single string must be one of them.
#[derive(Debug)]
pub struct Claim {
    pub name: String,
    pub form: ClaimForm,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum ClaimForm {
    Single,
    Array,
    Words,
}

/// A token whose signature has not been checked.
pub(super) struct Token<'a> {
    header: Value,
    pub(super) claims: Value,
    signed: &'a [u8],
    signature: Vec<u8>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
}

/// Keys of other kinds lack the last two.
#[derive(Deserialize)]
struct Key {
    kid: Option<String>,
    n: Option<String>,
    e: Option<String>,
}

impl Jwt {
    pub(super) async fn ask(&self, exchange: &Exchange<'_>) -> GuardResult {
        let refusal = || GuardResult::Unauthorized(vec![b"Bearer".to_vec()]);
        let token = credentials(&exchange.request.headers, "bearer ").and_then(Token::parse);
        let is_fit = |token: &Token| {
            token.header["alg"] == "RS256"
                && token.header.get("crit").is_none()
                && self.accepts(&token.claims, exchange.unix_time() as f64)
        };
        let Some(token) = token.filter(is_fit) else { return refusal() };
        for max_age in [KEYS_MAX_AGE, KEYS_MIN_AGE] {
            let is_usable = |body: &[u8]| serde_json::from_slice::<KeySet>(body).is_ok();
            let fetch = Fetch { max_age: Some(max_age), is_usable, ..Fetch::get(&self.keys) };
            let keys = exchange.world.fetch(fetch).await;
            let Some(KeySet { keys }) = keys.and_then(|keys| serde_json::from_slice(&keys).ok())
            else {
                return GuardResult::Failed;
            };
            if keys.iter().any(|key| token.is_signed_by(key).is_some()) {
                return GuardResult::Consent;
            }
        }
        refusal()
    }

    fn accepts(&self, claims: &Value, now: f64) -> bool {
        let has_begun = |name| {
            claims.get(name).is_none_or(|at| at.as_f64().is_some_and(|at| at <= now + CLOCK_SKEW))
        };
        claims["iss"] == self.issuer.as_str()
            && claims["exp"].as_f64().is_some_and(|expiry| now < expiry)
            && has_begun("nbf")
            && has_begun("iat")
            && self.claims.iter().all(|claim| claim.is_met_by(&claims[&claim.name]))
    }
}

impl Claim {
    fn is_met_by(&self, value: &Value) -> bool {
        let mut wanted = self.values.iter().map(String::as_str);
        match (self.form, value) {
            (ClaimForm::Single, Value::String(text)) => wanted.any(|one| one == text),
            (ClaimForm::Words, Value::String(text)) => {
                wanted.all(|one| text.split(' ').any(|word| word == one))
            }
            (ClaimForm::Array, Value::Array(items)) => {
                wanted.all(|one| items.iter().any(|item| item == one))
            }
            _ => false,
        }
    }
}

impl<'a> Token<'a> {
    pub(super) fn parse(text: &'a [u8]) -> Option<Self> {
        let (signed, signature) = str::from_utf8(text).ok()?.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let json = |part| serde_json::from_slice(&decode(part)?).ok();
        Some(Self {
            header: json(header)?,
            claims: json(claims)?,
            signed: signed.as_bytes(),
            signature: decode(signature)?,
        })
    }

    fn is_signed_by(&self, key: &Key) -> Option<()> {
        if self.header["kid"].as_str().is_some_and(|id| key.kid.as_deref() != Some(id)) {
            return None;
        }
        let n = decode(key.n.as_ref()?)?;
        let e = decode(key.e.as_ref()?)?;
        // Some issuers write the modulus as a signed number.
        let key = RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(&n), e: &e };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, self.signed, &self.signature).ok()
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
