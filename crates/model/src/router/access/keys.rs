//! The keys that an issuer publishes, and the tokens that it signs with them (RFC 7517, RFC 7519).

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::Value;

use crate::{Fetch, FetchError, Url, World};

const KEYS_MAX_AGE: Duration = Duration::from_secs(600);
/// A token under an unknown key has the keys fetched again, but no more often than this.
const KEYS_MIN_AGE: Duration = Duration::from_secs(10);
/// An issuer's clock may be this many seconds ahead.
const CLOCK_SKEW: f64 = 60.0;

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
}

/// An RSA key has `n` and `e`, a shared secret `k`, and a key on a curve the rest.
#[derive(Deserialize)]
struct Key {
    kid: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    n: Option<String>,
    e: Option<String>,
    k: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

/// Who has handed over a token.
#[derive(Clone, Copy)]
pub(super) enum Bearer {
    /// It may have made the token up, to have the keys fetched.
    Client,
    /// Its newest key is worth asking for at once.
    Issuer,
}

/// Whether one of the keys at `url` has signed the token that has this header.
pub(super) async fn is_signed(
    (token, header): (&[u8], &Header),
    bearer: Bearer,
    url: &Url,
    world: &dyn World,
) -> Result<bool, FetchError> {
    if header.crit.is_some() {
        return Ok(false);
    }
    let min_age = match bearer {
        Bearer::Client => KEYS_MIN_AGE,
        Bearer::Issuer => Duration::ZERO,
    };
    for max_age in [KEYS_MAX_AGE, min_age] {
        let is_usable = |body: &[u8]| serde_json::from_slice::<KeySet>(body).is_ok();
        let body =
            world.fetch(Fetch { max_age: Some(max_age), is_usable, ..Fetch::get(url) }).await?;
        // A secret that is published would let anyone sign.
        if keys_for(header, &body).any(|key| key.k.is_none() && key.has_signed(token, header.alg)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The same for a set of keys that the route itself holds.
pub(super) fn is_signed_by_own((token, header): (&[u8], &Header), keys: &[u8]) -> bool {
    header.crit.is_none() && keys_for(header, keys).any(|key| key.has_signed(token, header.alg))
}

fn keys_for(header: &Header, set: &[u8]) -> impl Iterator<Item = Key> {
    let keys = serde_json::from_slice(set).map_or(Vec::new(), |set: KeySet| set.keys);
    keys.into_iter().filter(|key| header.kid.is_none() || key.kid == header.kid)
}

/// Whether a token with these claims has begun, and has not expired.
pub(super) fn is_current(claims: &Value, now: u64) -> bool {
    claims["exp"].as_f64().is_some_and(|expiry| (now as f64) < expiry) && has_begun(claims, now)
}

pub(super) fn has_begun(claims: &Value, now: u64) -> bool {
    let is_past = |at: &Value| at.as_f64().is_some_and(|at| at <= now as f64 + CLOCK_SKEW);
    ["nbf", "iat"].into_iter().all(|name| claims.get(name).is_none_or(is_past))
}

/// The items of a claim that may be a list, or else a single value.
pub(super) fn one_or_many(claim: &Value) -> impl Iterator<Item = &str> + Clone {
    let all = match claim {
        Value::Array(all) => all.as_slice(),
        one => std::slice::from_ref(one),
    };
    all.iter().filter_map(Value::as_str)
}

impl Key {
    fn has_signed(&self, token: &[u8], algorithm: Algorithm) -> bool {
        if self.purpose.as_deref() == Some("enc") {
            return false;
        }
        let Some(key) = self.for_algorithm(algorithm) else { return false };
        // The caller checks the claims, by the exchange's clock.
        let mut validation = Validation::new(algorithm);
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_aud = false;
        jsonwebtoken::decode::<Value>(token, &key, &validation).is_ok()
    }

    /// An algorithm with a shared secret never takes a public key, which anyone could use for one.
    fn for_algorithm(&self, algorithm: Algorithm) -> Option<DecodingKey> {
        use Algorithm::{
            ES256, ES384, EdDSA, HS256, HS384, HS512, PS256, PS384, PS512, RS256, RS384, RS512,
        };
        match algorithm {
            RS256 | RS384 | RS512 | PS256 | PS384 | PS512 => {
                let modulus = decode(self.n.as_deref()?)?;
                // Some issuers write the modulus as a signed number.
                let modulus = modulus.strip_prefix(&[0]).unwrap_or(&modulus);
                Some(DecodingKey::from_rsa_raw_components(modulus, &decode(self.e.as_deref()?)?))
            }
            ES256 | ES384 => {
                DecodingKey::from_ec_components(self.x.as_deref()?, self.y.as_deref()?).ok()
            }
            EdDSA => DecodingKey::from_ed_components(self.x.as_deref()?).ok(),
            HS256 | HS384 | HS512 => {
                let secret = decode(self.k.as_deref()?).filter(|secret| !secret.is_empty())?;
                DecodingKey::from_secret(&secret).ok()
            }
            _ => None,
        }
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
