//! Sign-in by OpenID Connect: whether a request comes from a user who may pass.

mod browser;
mod discovery;
mod grant;
mod identity;
mod session;

use http::StatusCode;
use jsonwebtoken::TokenData;
use jsonwebtoken::dangerous::insecure_decode;
use serde_json::Value;

use self::grant::{Grant, GrantError};
use self::session::Session;
use super::keys::{Bearer, is_current, is_signed, one_or_many};
use super::{GuardResult, credentials, server_answered, server_failed};
use crate::{
    Exchange, Failure, FailureReason, Headers, Identity, Oidc, OnUnauthenticated, Provenance,
};

/// A provider that is down is asked about a session again after so many seconds.
const RETRY_SECONDS: u64 = 30;

impl Oidc {
    pub(super) async fn ask(&self, by: &Provenance, exchange: &mut Exchange<'_>) -> GuardResult {
        if let Identity::Token { prefix } = self.client.identity {
            exchange.request.headers.remove_lookalikes(prefix);
        }
        let held = self.load_session(exchange);
        let had_session = held.is_some();
        if let Some(held) = held
            && let Some(session) = self.keep_current(held, by, exchange).await
        {
            return self.introduce(&session.claims, &session.access_token, exchange);
        }
        if !self.client.bearer_audiences.is_empty()
            && let Some(token) = credentials(&exchange.request.headers, "bearer ")
        {
            let token = String::from_utf8_lossy(token).into_owned();
            return self.ask_bearer(&token, by, exchange).await;
        }
        // Signing in only to be signed out would lead nowhere.
        if self.client.sign_out.as_ref().is_some_and(|it| it.path.as_bytes() == exchange.uri.path) {
            return self.sign_out(exchange).await;
        }
        let missing = FailureReason::CredentialsMissing.with(StatusCode::UNAUTHORIZED);
        match self.client.on_unauthenticated {
            OnUnauthenticated::Allow => GuardResult::Consent,
            OnUnauthenticated::Deny if !had_session => GuardResult::Refusal(missing, Vec::new()),
            OnUnauthenticated::SignInForPages if !is_for_page(&exchange.request.headers) => {
                GuardResult::Refusal(missing, vec![b"Bearer".into()])
            }
            _ => self.begin_sign_in(by, exchange).await,
        }
    }

    /// `None` if the session has expired, or the provider says that it is over.
    async fn keep_current(
        &self,
        old: Session,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> Option<Session> {
        let now = exchange.unix_time();
        if old.expiry <= now {
            return None;
        }
        let Some(token) = old.refresh_token.as_deref().filter(|_| old.token_expiry <= now) else {
            return Some(old);
        };
        let mut kept = Session { token_expiry: now + RETRY_SECONDS, ..old.clone() };
        let renewal = async {
            let endpoints = self.endpoints(exchange).await?;
            let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
            let grant: Grant =
                self.redeem(&form, Some(old.token_expiry), &endpoints, exchange).await?;
            // The old token may be spent now, whatever comes next.
            kept.refresh_token = grant.refresh_token.clone().or(kept.refresh_token.take());
            self.session_of(grant, None, Some(&old), &endpoints, exchange).await
        };
        let session = match renewal.await {
            Ok(new) => {
                server_answered(by, exchange);
                Session { refresh_token: kept.refresh_token, expiry: old.expiry, ..new }
            }
            Err(error) => {
                let is_down = matches!(error, GrantError::Down(_));
                self.failure_of(error, by, exchange);
                if is_down { kept } else { return None }
            }
        };
        self.store_session(&session, exchange).ok()?;
        Some(session)
    }

    async fn ask_bearer(
        &self,
        token: &str,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> GuardResult {
        match self.claims_of_bearer(token, exchange).await {
            Ok(Some(claims)) => {
                server_answered(by, exchange);
                self.introduce(&self.essence_of(claims), token, exchange)
            }
            Ok(None) => GuardResult::challenge(r#"Bearer error="invalid_token""#.into(), exchange),
            Err(error) => GuardResult::failed(self.failure_of(error, by, exchange)),
        }
    }

    /// `None` if the token will not do.
    async fn claims_of_bearer(
        &self,
        token: &str,
        exchange: &Exchange<'_>,
    ) -> Result<Option<Value>, GrantError> {
        let Ok(TokenData { header, claims }) = insecure_decode::<Value>(token) else {
            return Ok(None);
        };
        let is_taken = |audience| self.client.bearer_audiences.iter().any(|own| own == audience);
        // A token that would not do anyway is no reason to fetch keys.
        let is_fit = claims["iss"] == self.client.issuer
            && is_current(&claims, exchange.unix_time())
            && one_or_many(&claims["aud"]).any(is_taken);
        if !is_fit {
            return Ok(None);
        }
        if !exchange.world.can_fetch() {
            let text = "The token's signature is not checked here, and is taken to be right";
            exchange.note(|trail| trail.say(text.into()));
            return Ok(Some(claims));
        }
        let Some(keys) = self.endpoints(exchange).await?.keys else { return Ok(None) };
        let signed = (token.as_bytes(), &header);
        let is_signed = is_signed(signed, Bearer::Client, &keys, exchange.world).await?;
        Ok(if is_signed { Some(claims) } else { None })
    }

    /// Has the world hear of a provider that is at fault.
    fn failure_of(&self, error: GrantError, by: &Provenance, exchange: &Exchange) -> Failure {
        let status = self.client.provider_failure;
        match error {
            GrantError::Declined(problem) => {
                FailureReason::SignInFailed.with(status).with_detail(problem)
            }
            GrantError::Unusable(problem) | GrantError::Down(problem) => {
                Failure { status, ..server_failed(&problem, by, exchange) }
            }
        }
    }
}

/// Browsers say so if a request is not for a page, and API clients mostly ask for JSON or gRPC.
fn is_for_page(headers: &Headers) -> bool {
    let begins =
        |name, start: &str| headers.get(name).is_some_and(|it| it.starts_with(start.as_bytes()));
    headers.get("sec-fetch-mode").is_none_or(|mode| mode == b"navigate")
        && !begins("accept", "application/json")
        && !begins("content-type", "application/grpc")
}
