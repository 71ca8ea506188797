//! Bearer tokens that are signed with RS256 (RFC 7519).

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::dangerous::insecure_decode;
use jsonwebtoken::{Algorithm, DecodingKey, TokenData, Validation};
use serde::Deserialize;
use serde_json::Value;

use super::{GuardResult, credentials, server_answered, server_failed};
use crate::{Claim, ClaimForm, Exchange, Fetch, Jwt, Provenance};

const KEYS_MAX_AGE: Duration = Duration::from_secs(600);
/// A token under an unknown key has the keys fetched again, but no more often than this.
const KEYS_MIN_AGE: Duration = Duration::from_secs(10);
/// An issuer's clock may be this many seconds ahead.
const CLOCK_SKEW: f64 = 60.0;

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
    pub(super) async fn ask(&self, by: &Provenance, exchange: &Exchange<'_>) -> GuardResult {
        let refusal = || GuardResult::challenge("Bearer".into(), exchange);
        let Some(token) = credentials(&exchange.request.headers, "bearer ") else {
            return refusal();
        };
        // A token that would not do anyway is no reason to fetch keys.
        let Ok(TokenData { header, claims }) = insecure_decode(token) else { return refusal() };
        let is_fit = header.alg == Algorithm::RS256
            && header.crit.is_none()
            && self.accepts(&claims, exchange.unix_time() as f64);
        if !is_fit {
            return refusal();
        }
        for max_age in [KEYS_MAX_AGE, KEYS_MIN_AGE] {
            let is_usable = |body: &[u8]| serde_json::from_slice::<KeySet>(body).is_ok();
            let fetch = Fetch { max_age: Some(max_age), is_usable, ..Fetch::get(&self.keys) };
            let keys = match exchange.world.fetch(fetch).await {
                Ok(body) => {
                    serde_json::from_slice(&body).map_or(Vec::new(), |set: KeySet| set.keys)
                }
                Err(error) => {
                    return GuardResult::failed(server_failed(&error.problem, by, exchange));
                }
            };
            server_answered(by, exchange);
            if keys
                .iter()
                .any(|key| (header.kid.is_none() || key.kid == header.kid) && key.has_signed(token))
            {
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

impl Key {
    fn has_signed(&self, token: &[u8]) -> bool {
        let Some(modulus) = self.n.as_deref().and_then(decode) else { return false };
        let Some(exponent) = self.e.as_deref().and_then(decode) else { return false };
        // Some issuers write the modulus as a signed number.
        let modulus = modulus.strip_prefix(&[0]).unwrap_or(&modulus);
        let key = DecodingKey::from_rsa_raw_components(modulus, &exponent);
        // The claims have been checked already, by the exchange's clock.
        let mut validation = Validation::new(Algorithm::RS256);
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        validation.validate_aud = false;
        jsonwebtoken::decode::<Value>(token, &key, &validation).is_ok()
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
