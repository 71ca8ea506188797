//! Who a user is, whether they may pass, and what pods are told of them.

use std::sync::LazyLock;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use http::StatusCode;
use serde_json::{Value, json};

use crate::router::access::GuardResult;
use crate::router::access::keys::one_or_many;
use crate::{Exchange, FailureReason, Identity, Oidc, OidcClient, Profile};

/// How long the claims that a pod is sent are valid.
const CLAIMS_SECONDS: u64 = 120;

/// Pods parse the claims as a token. Its key is not published, so none can verify it.
static CLAIMS_KEY: LazyLock<Option<EcdsaKeyPair>> =
    LazyLock::new(|| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).ok());

impl Oidc {
    pub fn passes_access_token(&self) -> bool {
        match &self.client.identity {
            Identity::Token { .. } => true,
            Identity::Profile(profile) => profile.has_access_token,
        }
    }

    /// Whether an ID token with these claims spares asking the provider for more.
    pub(super) fn is_content_with(&self, claims: &Value) -> bool {
        match &self.client.identity {
            Identity::Token { .. } => false,
            Identity::Profile(it) => claims["email"].is_string() && !it.groups_in(claims).is_null(),
        }
    }

    /// What a session keeps of an ID token's claims and of the user's information.
    pub(super) fn joined(
        &self,
        of_token: Option<Value>,
        of_user_info: Option<Value>,
    ) -> Option<Value> {
        match (&self.client.identity, of_token, of_user_info) {
            (Identity::Token { .. }, _, of_user_info) => of_user_info,
            (_, Some(Value::Object(mut claims)), Some(Value::Object(more))) => {
                claims.extend(more);
                Some(self.essence_of(claims.into()))
            }
            (_, of_token, of_user_info) => Some(self.essence_of(of_token.or(of_user_info)?)),
        }
    }

    /// The claims that are of use. Every request brings them, so the rest is dropped.
    pub(super) fn essence_of(&self, claims: Value) -> Value {
        let Identity::Profile(profile) = &self.client.identity else { return claims };
        // Some providers let users type any address, and some write this claim as text.
        let is_unverified =
            claims["email_verified"] == false || claims["email_verified"] == "false";
        json!({
            "sub": claims["sub"],
            "email": if is_unverified { &Value::Null } else { &claims["email"] },
            "preferred_username": claims["preferred_username"],
            "groups": Value::from_iter(one_or_many(profile.groups_in(&claims))),
        })
    }

    /// Admits a user who may pass, with headers that tell the pod who they are.
    pub(super) fn introduce(
        &self,
        claims: &Value,
        access_token: &str,
        exchange: &mut Exchange,
    ) -> GuardResult {
        match &self.client.identity {
            Identity::Profile(profile) => profile.introduce(claims, access_token, exchange),
            Identity::Token { prefix } => {
                let Some((subject, token)) =
                    claims["sub"].as_str().zip(self.token_of(claims, exchange))
                else {
                    let status = StatusCode::INTERNAL_SERVER_ERROR;
                    return GuardResult::failed(FailureReason::SignInFailed.with(status));
                };
                let headers =
                    [("accesstoken", access_token), ("identity", subject), ("data", &token)];
                for (name, value) in headers {
                    exchange.request.headers.append(format!("{prefix}{name}"), value);
                }
                GuardResult::Consent
            }
        }
    }

    fn token_of(&self, claims: &Value, exchange: &Exchange) -> Option<String> {
        let OidcClient { issuer, id, .. } = &self.client;
        let expiry = exchange.unix_time() + CLAIMS_SECONDS;
        let header = json!({"typ": "JWT", "alg": "ES256", "kid": self.tag, "iss": issuer, "client": id, "signer": "narthex", "exp": expiry});
        let mut claims = claims.as_object()?.clone();
        claims.extend([("exp".into(), json!(expiry)), ("iss".into(), json!(issuer))]);
        // With padding, as the libraries that read this header expect.
        let signed =
            [header, claims.into()].map(|part| BASE64_URL_SAFE.encode(part.to_string())).join(".");
        let signature = CLAIMS_KEY.as_ref()?.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
        Some(format!("{signed}.{}", BASE64_URL_SAFE.encode(signature)))
    }
}

impl Profile {
    /// The claim's name may be a path with dots, unless a claim has just that name.
    fn groups_in<'a>(&self, claims: &'a Value) -> &'a Value {
        let nested = || self.groups_claim.split('.').fold(claims, |value, name| &value[name]);
        claims.get(&self.groups_claim).unwrap_or_else(nested)
    }

    fn introduce(
        &self,
        claims: &Value,
        access_token: &str,
        exchange: &mut Exchange,
    ) -> GuardResult {
        let text = |name| claims[name].as_str().unwrap_or_default();
        let groups = one_or_many(&claims["groups"]);
        if let Some(objection) = self.objection(text("email"), groups.clone()) {
            exchange.note(|trail| trail.say(format!("The user {objection}")));
            let failure = FailureReason::UserNotAllowed.with(StatusCode::FORBIDDEN);
            return GuardResult::Refusal(
                failure.with_detail(format_args!("the user {objection}")),
                Vec::new(),
            );
        }
        // A comma in a name would make two groups of it.
        let groups = Vec::from_iter(groups.map(|group| group.replace(',', "%2C"))).join(",");
        for (name, value) in [
            ("User", text("sub")),
            ("Email", text("email")),
            ("Preferred-Username", text("preferred_username")),
            ("Groups", &groups),
            ("Access-Token", if self.has_access_token { access_token } else { "" }),
        ] {
            let name = format!("{}{name}", Self::PREFIX);
            exchange.request.headers.set_or_remove(&name, value.as_bytes());
        }
        GuardResult::Consent
    }

    fn objection<'a>(
        &self,
        email: &str,
        mut groups: impl Iterator<Item = &'a str>,
    ) -> Option<&'static str> {
        let domain = email.rsplit_once('@').map_or("", |(_, domain)| domain);
        let is_of_domain = self.email_domains.iter().any(|own| own.eq_ignore_ascii_case(domain));
        if !self.email_domains.is_empty() && !is_of_domain {
            return Some("has no verified address in the mail domains that may pass");
        }
        if !self.groups.is_empty()
            && !groups.any(|group| self.groups.iter().any(|own| own == group))
        {
            return Some("is in none of the groups that may pass");
        }
        None
    }
}
