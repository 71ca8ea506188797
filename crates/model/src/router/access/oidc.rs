//! Sign-in by OpenID Connect's authorization-code flow.

use std::sync::LazyLock;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use http::StatusCode;
use jsonwebtoken::dangerous::insecure_decode_claims;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::session::{COOKIE_ATTRIBUTES, Session};
use super::{Denial, GuardResult, server_answered, server_failed};
use crate::router::variables::cookie;
use crate::{
    Exchange, Failure, FailureReason, Fetch, FetchError, Oidc, OidcClient, OnUnauthenticated,
    Provenance,
};

/// How long a user may take at the provider.
const SIGN_IN_SECONDS: u64 = 15 * 60;
/// How long the claims that a pod is sent are valid.
const CLAIMS_SECONDS: u64 = 120;

/// Pods parse the claims as a token. Its key is not published, so none can verify it.
static CLAIMS_KEY: LazyLock<Option<EcdsaKeyPair>> =
    LazyLock::new(|| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).ok());

/// What the provider hands back unread.
#[derive(Serialize, Deserialize)]
struct State {
    target: String,
    /// Also in a cookie, which ties the sign-in to the browser that began it.
    nonce: String,
    expiry: u64,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    refresh_token: Option<String>,
    id_token: Option<String>,
    #[serde(default)]
    expires_in: Value,
}

impl Oidc {
    pub(super) async fn ask(&self, by: &Provenance, exchange: &mut Exchange<'_>) -> GuardResult {
        exchange.request.headers.remove_lookalikes(self.client.header_prefix);
        let held = Session::load(&self.client.session_cookie, &self.sessions, exchange);
        let has_no_session = held.is_none();
        let session = match held {
            Some(held) => self.keep_current(held, by, exchange).await,
            None => None,
        };
        let outcome = match (session, self.client.on_unauthenticated) {
            (Some(session), _) => self.introduce(&session, exchange),
            (None, OnUnauthenticated::Allow) => Some(GuardResult::Consent),
            (None, OnUnauthenticated::Deny) if has_no_session => {
                let failure = FailureReason::CredentialsMissing.with(StatusCode::UNAUTHORIZED);
                Some(GuardResult::Refusal(failure, Vec::new()))
            }
            (None, OnUnauthenticated::SignIn | OnUnauthenticated::Deny) => {
                self.begin_sign_in(exchange)
            }
        };
        outcome.unwrap_or_else(|| {
            GuardResult::failed(FailureReason::SignInFailed.with(StatusCode::INTERNAL_SERVER_ERROR))
        })
    }

    /// `None` if the session has expired, or the provider does not renew its token.
    async fn keep_current(
        &self,
        old: Session,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> Option<Session> {
        if old.expiry <= exchange.unix_time() {
            return None;
        }
        if old.token_expiry > exchange.unix_time() {
            return Some(old);
        }
        let Some(token) = old.refresh_token.as_deref() else { return Some(old) };
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let new = self.redeem(&form, Some(&old), by, exchange).await.ok()?;
        let refresh_token = new.refresh_token.or(old.refresh_token);
        let session = Session { refresh_token, expiry: old.expiry, ..new };
        session.store(&self.client.session_cookie, &self.sessions, exchange).ok()?;
        Some(session)
    }

    /// Admits the request, with headers that tell the pod who the user is.
    fn introduce(&self, session: &Session, exchange: &mut Exchange) -> Option<GuardResult> {
        let OidcClient { issuer, id, header_prefix, .. } = &self.client;
        let expiry = exchange.unix_time() + CLAIMS_SECONDS;
        let header = json!({"typ": "JWT", "alg": "ES256", "kid": self.tag, "iss": issuer, "client": id, "signer": "narthex", "exp": expiry});
        let mut claims = session.claims.as_object()?.clone();
        claims.extend([("exp".into(), json!(expiry)), ("iss".into(), json!(issuer))]);
        // With padding, as the libraries that read this header expect.
        let signed =
            [header, claims.into()].map(|part| BASE64_URL_SAFE.encode(part.to_string())).join(".");
        let signature = CLAIMS_KEY.as_ref()?.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
        for (name, value) in [
            ("accesstoken", session.access_token.as_str()),
            ("identity", session.claims["sub"].as_str()?),
            ("data", &format!("{signed}.{}", BASE64_URL_SAFE.encode(signature))),
        ] {
            exchange.request.headers.append(format!("{header_prefix}{name}"), value);
        }
        Some(GuardResult::Consent)
    }

    fn begin_sign_in(&self, exchange: &mut Exchange) -> Option<GuardResult> {
        let client = &self.client;
        // One that the browser has is kept, so that several tabs can sign in at once.
        let held = cookie(&exchange.request.headers, client.nonce_cookie).map(str::from_utf8);
        let held = held.and_then(|text| u128::from_str_radix(text.ok()?, 16).ok());
        let nonce = format!("{:032x}", held.unwrap_or_else(|| exchange.world.random()));
        let line = format!(
            "{}={nonce}; Max-Age={SIGN_IN_SECONDS}; {COOKIE_ATTRIBUTES}",
            client.nonce_cookie
        );
        let target = String::from_utf8_lossy(&exchange.request.target).into_owned();
        let state = State { target, nonce, expiry: exchange.unix_time() + SIGN_IN_SECONDS };
        let state = self.states.close(&state, exchange.world.random())?;
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("client_id", client.id.as_str()),
                ("redirect_uri", &self.url(client.callback_path, exchange)),
                ("response_type", "code"),
                ("scope", &client.scope),
                ("state", &format!("{}{state}", self.tag)),
            ])
            .extend_pairs(&client.more_parameters)
            .finish();
        let endpoint = &client.authorization_endpoint;
        let joint = if endpoint.contains('?') { '&' } else { '?' };
        exchange.carried.append("Location", format!("{endpoint}{joint}{query}"));
        exchange.carried.append("Set-Cookie", line);
        Some(GuardResult::Final(Denial::Redirect))
    }

    /// Leaves the cookies and the `Location` for the response.
    pub(super) async fn finish_sign_in(
        &self,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> Result<(), Failure> {
        let argument = |name: &str| {
            let mut arguments = form_urlencoded::parse(&exchange.uri.query);
            arguments.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let is_own = |state: &State| {
            let held = cookie(&exchange.request.headers, self.client.nonce_cookie);
            held == Some(state.nonce.as_bytes()) && exchange.unix_time() < state.expiry
        };
        let state = argument("state")
            .and_then(|state| self.states.open(state.strip_prefix(&self.tag)?.as_bytes()));
        let Some((state, code)) = state.filter(is_own).zip(argument("code")) else {
            let detail =
                "the browser came back without a code, too late, or from another's sign-in";
            return Err(FailureReason::SignInFailed
                .with(StatusCode::UNAUTHORIZED)
                .with_detail(detail));
        };
        let callback = self.url(self.client.callback_path, exchange);
        let form =
            [("grant_type", "authorization_code"), ("code", &code), ("redirect_uri", &callback)];
        let session = self.redeem(&form, None, by, exchange).await?;
        if session.store(&self.client.session_cookie, &self.sessions, exchange).is_err() {
            let failure = FailureReason::SignInFailed.with(StatusCode::INTERNAL_SERVER_ERROR);
            return Err(failure.with_detail("the session is too large for its cookies"));
        }
        let location = self.url(&state.target, exchange);
        exchange.carried.append("Location", location);
        Ok(())
    }

    /// Trades a code, or the refresh token of the session `old`, for a new session.
    async fn redeem(
        &self,
        grant: &[(&str, &str)],
        old: Option<&Session>,
        by: &Provenance,
        exchange: &Exchange<'_>,
    ) -> Result<Session, Failure> {
        let status = self.client.provider_failure;
        match self.ask_provider(grant, old, exchange).await {
            Ok(session) => {
                server_answered(by, exchange);
                Ok(session)
            }
            // So a provider turns down a spent code or token (RFC 6749, section 5.2).
            Err(FetchError { status: Some(StatusCode::BAD_REQUEST), problem }) => {
                Err(FailureReason::SignInFailed.with(status).with_detail(problem))
            }
            Err(error) => Err(Failure { status, ..server_failed(&error.problem, by, exchange) }),
        }
    }

    async fn ask_provider(
        &self,
        grant: &[(&str, &str)],
        old: Option<&Session>,
        exchange: &Exchange<'_>,
    ) -> Result<Session, FetchError> {
        let nonsense = |what: &str| FetchError::from(format!("the provider's answer {what}"));
        let client = &self.client;
        let world = exchange.world;
        let now = exchange.unix_time();
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(grant)
            .extend_pairs([("client_id", &client.id), ("client_secret", &client.secret)])
            .finish();
        let body = Some(("application/x-www-form-urlencoded", form.into()));
        let fetch = Fetch { body, ..Fetch::get(&client.token_endpoint) };
        let grant = serde_json::from_slice(&world.fetch(fetch).await?);
        let Grant { access_token, refresh_token, id_token, expires_in } =
            grant.map_err(|_| nonsense("has no access token"))?;
        let bearer_token = Some(access_token.clone());
        let fetch = Fetch { bearer_token, ..Fetch::get(&client.user_info_endpoint) };
        let claims: Value = serde_json::from_slice(&world.fetch(fetch).await?).unwrap_or_default();
        let subject = claims["sub"].as_str().ok_or_else(|| nonsense("names no user"))?;
        let is_vouched_for = match id_token {
            Some(token) => self.is_valid(&token, subject, exchange.unix_time()),
            // A refresh need not bring one, and nor does plain OAuth 2.0.
            None => old.is_some() || !client.scope.split(' ').any(|scope| scope == "openid"),
        };
        if !is_vouched_for || old.is_some_and(|old| old.claims["sub"] != subject) {
            return Err(nonsense("has no current ID token for this issuer, client and user"));
        }
        let lifetime = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        let expiry = now.saturating_add(client.session_lifetime.as_secs());
        let token_expiry = lifetime.map_or(expiry, |seconds| now.saturating_add(seconds));
        Ok(Session { access_token, refresh_token, claims, token_expiry, expiry })
    }

    /// By OpenID Connect Core, sections 3.1.3.7 and 5.3.2. The token came straight from the provider,
    /// over TLS or loopback, so its signature need not be checked.
    fn is_valid(&self, id_token: &str, subject: &str, now: u64) -> bool {
        let Ok(claims) = insecure_decode_claims::<Value>(id_token) else { return false };
        let OidcClient { issuer, id, .. } = &self.client;
        let audiences = match &claims["aud"] {
            Value::Array(all) => all.as_slice(),
            one => std::slice::from_ref(one),
        };
        let is_issued_to_us = match &claims["azp"] {
            Value::Null => audiences.iter().all(|audience| audience == id),
            party => party == id,
        };
        claims["iss"] == *issuer
            && audiences.iter().any(|audience| audience == id)
            && is_issued_to_us
            && claims["exp"].as_f64().is_some_and(|expiry| (now as f64) < expiry)
            && claims["sub"] == subject
    }

    fn url(&self, target: &str, exchange: &Exchange) -> String {
        format!("https://{}{target}", String::from_utf8_lossy(exchange.public_authority()))
    }
}
