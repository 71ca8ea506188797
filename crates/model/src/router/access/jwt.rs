//! Bearer tokens that are signed with RS256 (RFC 7519).

use jsonwebtoken::dangerous::insecure_decode;
use jsonwebtoken::{Algorithm, TokenData};
use serde_json::Value;

use super::keys::{Bearer, is_current, is_signed};
use super::{GuardResult, credentials, server_answered, server_failed};
use crate::{Claim, ClaimForm, Exchange, Jwt, Provenance};

impl Jwt {
    pub(super) async fn ask(&self, by: &Provenance, exchange: &Exchange<'_>) -> GuardResult {
        let refusal = || GuardResult::challenge("Bearer".into(), exchange);
        let Some(token) = credentials(&exchange.request.headers, "bearer ") else {
            return refusal();
        };
        // A token that would not do anyway is no reason to fetch keys.
        let Ok(TokenData { header, claims }) = insecure_decode(token) else { return refusal() };
        if header.alg != Algorithm::RS256 || !self.accepts(&claims, exchange.unix_time()) {
            return refusal();
        }
        match is_signed((token, &header), Bearer::Client, &self.keys, exchange.world).await {
            Ok(is_signed) => {
                server_answered(by, exchange);
                if is_signed { GuardResult::Consent } else { refusal() }
            }
            Err(error) => GuardResult::failed(server_failed(&error.problem, by, exchange)),
        }
    }

    fn accepts(&self, claims: &Value, now: u64) -> bool {
        claims["iss"] == self.issuer.as_str()
            && is_current(claims, now)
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
