//! Bearer tokens (RFC 7519).

use jsonwebtoken::dangerous::insecure_decode;
use jsonwebtoken::{Algorithm, TokenData};
use serde_json::Value;

use super::keys::{Bearer, has_begun, is_current, is_signed, is_signed_by_own};
use super::{GuardResult, credentials, quoted, server_answered, server_failed};
use crate::{Claim, ClaimForm, Exchange, Jwt, KeySource, Provenance};

impl Jwt {
    pub(super) async fn ask(&self, by: &Provenance, exchange: &Exchange<'_>) -> GuardResult {
        let realm = self.realm.as_deref().map(|realm| format!(" realm={}", quoted(realm)));
        let refusal = || {
            GuardResult::challenge(
                format!("Bearer{}", realm.as_deref().unwrap_or_default()),
                exchange,
            )
        };
        let elsewhere = self.token.as_ref().map(|token| token.render(exchange));
        let token =
            elsewhere.as_deref().or_else(|| credentials(&exchange.request.headers, "bearer "));
        let Some(token) = token else { return refusal() };
        // A token that would not do anyway is no reason to fetch keys.
        let Ok(TokenData { header, claims }) = insecure_decode(token) else { return refusal() };
        if !self.accepts(header.alg, &claims, exchange.unix_time()) {
            return refusal();
        }
        let url = match &self.keys {
            KeySource::Given(keys) if is_signed_by_own((token, &header), keys) => {
                return GuardResult::Consent;
            }
            KeySource::Given(_) => return refusal(),
            KeySource::Url(url) => url,
        };
        match is_signed((token, &header), Bearer::Client, url, exchange.world).await {
            Ok(is_signed) => {
                server_answered(by, exchange);
                if is_signed { GuardResult::Consent } else { refusal() }
            }
            Err(error) => GuardResult::failed(server_failed(&error.problem, by, exchange)),
        }
    }

    fn accepts(&self, algorithm: Algorithm, claims: &Value, now: u64) -> bool {
        let is_valid = match &self.issuer {
            Some(issuer) => {
                algorithm == Algorithm::RS256 && claims["iss"] == *issuer && is_current(claims, now)
            }
            None if claims.get("exp").is_none() => has_begun(claims, now),
            None => is_current(claims, now),
        };
        is_valid && self.claims.iter().all(|claim| claim.is_met_by(&claims[&claim.name]))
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
