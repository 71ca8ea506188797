//! Trades a code or a refresh token for a session, at the provider.

use base64::prelude::{BASE64_STANDARD, Engine};
use form_urlencoded::{Serializer, byte_serialize};
use http::StatusCode;
use jsonwebtoken::dangerous::{insecure_decode, insecure_decode_claims};
use serde::Deserialize;
use serde_json::Value;

use super::discovery::Endpoints;
use super::session::Session;
use crate::router::access::keys::{Bearer, is_signed, one_or_many};
use crate::{Exchange, Fetch, FetchError, Oidc, OidcClient, Provider, Url};

#[derive(Deserialize)]
pub(super) struct Grant {
    access_token: String,
    pub(super) refresh_token: Option<String>,
    id_token: Option<String>,
    #[serde(default)]
    expires_in: Value,
}

/// Each holds what was seen.
pub(super) enum GrantError {
    /// The code or the token is spent, or the user is gone.
    Declined(String),
    /// The provider has answered, and does not vouch for the user or does not know the client.
    Unusable(String),
    /// Nothing has been learned of the user.
    Down(String),
}

impl From<FetchError> for GrantError {
    fn from(FetchError { problem, .. }: FetchError) -> Self {
        Self::Down(problem)
    }
}

impl GrantError {
    /// For an endpoint that was asked about a user.
    fn of_answer(FetchError { status, problem }: FetchError) -> Self {
        match status {
            // So a provider turns down a spent code or token (RFC 6749, section 5.2).
            Some(StatusCode::BAD_REQUEST) => Self::Declined(problem),
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Self::Unusable(problem),
            _ => Self::Down(problem),
        }
    }
}

impl Oidc {
    /// Requests that redeem the same thing on the same `occasion` get one grant between them.
    pub(super) async fn redeem(
        &self,
        form: &[(&str, &str)],
        occasion: Option<u64>,
        endpoints: &Endpoints,
        exchange: &Exchange<'_>,
    ) -> Result<Grant, GrantError> {
        let fetch = Fetch { occasion, ..self.post(&endpoints.token, form, endpoints) };
        let body = exchange.world.fetch(fetch).await.map_err(GrantError::of_answer)?;
        serde_json::from_slice(&body)
            .map_err(|_| GrantError::Unusable("the provider's answer has no access token".into()))
    }

    /// A form for the provider, with the client's credentials.
    pub(super) fn post(&self, url: &Url, form: &[(&str, &str)], endpoints: &Endpoints) -> Fetch {
        let OidcClient { id, secret, .. } = &self.client;
        let mut fetch = Fetch::get(url);
        let mut body = Serializer::new(String::new());
        body.extend_pairs(form);
        if endpoints.takes_basic_auth {
            // RFC 6749, section 2.3.1.
            let parts = [id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes())));
            fetch.authorization =
                Some(format!("Basic {}", BASE64_STANDARD.encode(parts.join(":"))));
        } else {
            body.extend_pairs([("client_id", id), ("client_secret", secret)]);
        }
        fetch.body = Some(("application/x-www-form-urlencoded", body.finish().into()));
        fetch
    }

    /// The grant answers a request that had this `nonce`, or renews the session `old`.
    pub(super) async fn session_of(
        &self,
        grant: Grant,
        nonce: Option<&str>,
        old: Option<&Session>,
        endpoints: &Endpoints,
        exchange: &Exchange<'_>,
    ) -> Result<Session, GrantError> {
        let unvouched = || {
            let problem =
                "the provider's answer has no current ID token for this issuer, client and user";
            GrantError::Unusable(problem.into())
        };
        let Grant { access_token, refresh_token, id_token, expires_in } = grant;
        let of_token = match &id_token {
            Some(token) => {
                let claims = self.verify(token, nonce, endpoints, exchange).await?;
                Some(claims.ok_or_else(unvouched)?)
            }
            // A refresh need not bring one, and nor does plain OAuth 2.0.
            None if old.is_some() || !self.client.scope.split(' ').any(|it| it == "openid") => None,
            None => return Err(unvouched()),
        };
        let of_user_info = match &endpoints.user_info {
            Some(url) if !of_token.as_ref().is_some_and(|claims| self.is_content_with(claims)) => {
                match user_info(url, &access_token, exchange).await {
                    // Some providers take only the tokens of certain scopes there.
                    Err(GrantError::Declined(_) | GrantError::Unusable(_))
                        if of_token.is_some() && endpoints.keys.is_some() =>
                    {
                        None
                    }
                    outcome => Some(outcome?),
                }
            }
            _ => None,
        };
        let of_old = old.map(|old| &old.claims);
        let mut subjects = of_token.iter().chain(&of_user_info).chain(of_old).map(|it| &it["sub"]);
        let subject = subjects.next().filter(|it| it.is_string()).ok_or_else(unvouched)?;
        if subjects.any(|other| other != subject) {
            return Err(unvouched());
        }
        let claims = self.joined(of_token, of_user_info).or_else(|| of_old.cloned());

        let now = exchange.unix_time();
        let lifetime = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        let expiry = now.saturating_add(self.client.session_lifetime.as_secs());
        Ok(Session {
            access_token: if self.passes_access_token() { access_token } else { String::new() },
            refresh_token,
            claims: claims.ok_or_else(unvouched)?,
            token_expiry: lifetime.map_or(expiry, |seconds| now.saturating_add(seconds)),
            expiry,
        })
    }

    /// The claims of an ID token, if it is valid by OpenID Connect Core, section 3.1.3.7. It came
    /// straight from the provider, over TLS or loopback, so one that has no keys is believed too.
    async fn verify(
        &self,
        token: &str,
        nonce: Option<&str>,
        endpoints: &Endpoints,
        exchange: &Exchange<'_>,
    ) -> Result<Option<Value>, GrantError> {
        let Ok(claims) = insecure_decode_claims::<Value>(token) else { return Ok(None) };
        let OidcClient { issuer, id, provider, .. } = &self.client;
        let audiences = || one_or_many(&claims["aud"]);
        let is_issued_to_us = match &claims["azp"] {
            Value::Null => audiences().all(|audience| audience == id),
            party => party == id,
        };
        let names_issuer =
            matches!(provider, Provider::Described { .. }) || claims["iss"] == *issuer;
        let is_valid = names_issuer
            && audiences().any(|audience| audience == id)
            && is_issued_to_us
            && claims["exp"].as_f64().is_some_and(|expiry| (exchange.unix_time() as f64) < expiry)
            && nonce.is_none_or(|nonce| claims["nonce"] == nonce);
        if !is_valid {
            return Ok(None);
        }
        let Some(keys) = &endpoints.keys else { return Ok(Some(claims)) };
        if let Ok(decoded) = insecure_decode::<Value>(token)
            && is_signed((token.as_bytes(), &decoded.header), Bearer::Issuer, keys, exchange.world)
                .await?
        {
            return Ok(Some(claims));
        }
        Err(GrantError::Unusable(
            "none of the provider's public keys has signed its ID token".into(),
        ))
    }
}

async fn user_info(url: &Url, token: &str, exchange: &Exchange<'_>) -> Result<Value, GrantError> {
    let fetch = Fetch { authorization: Some(format!("Bearer {token}")), ..Fetch::get(url) };
    let body = exchange.world.fetch(fetch).await.map_err(GrantError::of_answer)?;
    let claims = serde_json::from_slice::<Value>(&body).ok().filter(|it| it["sub"].is_string());
    claims.ok_or_else(|| GrantError::Unusable("the provider's answer names no user".into()))
}
