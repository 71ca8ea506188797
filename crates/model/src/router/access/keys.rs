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

/// An RSA key has `n` and `e`, and a key on a curve the rest.
#[derive(Deserialize)]
struct Key {
    kid: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    n: Option<String>,
    e: Option<String>,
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
        let keys = serde_json::from_slice(&body).map_or(Vec::new(), |set: KeySet| set.keys);
        let is_named = |key: &&Key| header.kid.is_none() || key.kid == header.kid;
        if keys.iter().filter(is_named).any(|key| key.has_signed(token, header.alg)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a token with these claims has begun, and has not expired.
pub(super) fn is_current(claims: &Value, now: u64) -> bool {
    let now = now as f64;
    let has_begun = |name| {
        claims.get(name).is_none_or(|at| at.as_f64().is_some_and(|at| at <= now + CLOCK_SKEW))
    };
    claims["exp"].as_f64().is_some_and(|expiry| now < expiry)
        && has_begun("nbf")
        && has_begun("iat")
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

    /// `None` for an algorithm with a shared secret, for which anyone could use a public key.
    fn for_algorithm(&self, algorithm: Algorithm) -> Option<DecodingKey> {
        use Algorithm::{ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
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
            _ => None,
        }
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
