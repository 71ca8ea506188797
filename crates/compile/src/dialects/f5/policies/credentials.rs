//! Passwords, tokens, API keys and sign-in.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    ApiKeys, FieldPath, Guard, Identity, Jwt, KeySource, ObjectName, Oidc, OidcClient,
    OnUnauthenticated, Profile, Provider, Reason, SignOut, Template, Url, Variable, field,
};

use super::Applied;
use crate::dialects::f5::builder::Builder;
use crate::keys::{RequestTarget, Token};
use crate::nginx_lang::passwords;
use crate::objects::Secret;
use crate::objects::f5::{ApiKey, BasicAuth, JwtAuth, OidcAuth};
use crate::report::Finding;
use crate::shared::{Referrer, own_cookies};

/// F5's controller keeps a refresh token this long.
const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3600);
const NO_OWN_AUTHORITIES: &str =
    "the server must have a certificate that the machine trusts, or that SSL_CERT_FILE does";

pub(crate) struct TokenFields<'a> {
    pub(crate) realm: &'a str,
    pub(crate) token: Option<Template>,
}

impl<'a> Builder<'a> {
    /// One of the object's own namespace.
    pub(super) fn secret(&self, name: &str) -> Result<(ObjectName, &'a Secret), Finding> {
        let name = self.name().sibling(name);
        let secret = self.context.secret(Referrer::Confined(self.name()), &name)?;
        Ok((name, secret))
    }

    fn entry(&self, secret: &str, key: &str) -> Result<&'a [u8], Finding> {
        let (name, secret) = self.secret(secret)?;
        let entry = secret.data.get(key).filter(|entry| !entry.trim_ascii().is_empty());
        let lacking = || {
            Finding::new(
                Reason::InvalidSecret,
                format!("Secret {name} has no key {key}"),
                "Put it there",
            )
        };
        Ok(entry.ok_or_else(lacking)?)
    }

    pub(crate) fn password(
        &self,
        secret: &str,
        realm: &str,
        field: &FieldPath,
    ) -> Result<Guard, Finding> {
        let file = String::from_utf8_lossy(self.entry(secret, "htpasswd")?);
        let users = Arc::new(passwords::users(&file, passwords::basic_hash));
        Ok(Guard::Basic { realm: realm.into(), users, by: self.by(field) })
    }

    pub(crate) fn own_keys(&self, secret: &str) -> Result<KeySource, Finding> {
        let keys = self.entry(secret, "jwk")?;
        if !serde_json::from_slice::<serde_json::Value>(keys)
            .is_ok_and(|set| set["keys"].is_array())
        {
            let problem = format!("the jwk of Secret {secret} is no set of JSON Web Keys");
            return Err(Finding::new(
                Reason::InvalidSecret,
                problem,
                "Write {\"keys\": [...]} there",
            ));
        }
        Ok(KeySource::Given(keys.into()))
    }

    pub(crate) fn token(&self, keys: KeySource, given: TokenFields, field: &FieldPath) -> Guard {
        let jwt = Jwt {
            keys,
            issuer: None,
            claims: Vec::new(),
            token: given.token,
            realm: Some(given.realm.into()),
        };
        Guard::Jwt(Arc::new(jwt), self.by(field))
    }

    pub(super) fn password_policy(&mut self, spec: &BasicAuth) -> Option<Applied> {
        let field = field!(spec.basicAuth.secret);
        let password = self.password(&spec.secret, &spec.realm, &field);
        self.or_reject(&field, password).map(Applied::Password)
    }

    pub(super) fn token_policy(&mut self, spec: &JwtAuth) -> Option<Applied> {
        let field = field!(spec.jwt);
        let token = self.value(&field.child("token"), &spec.token);
        let keys = if spec.jwks_uri.is_empty() {
            let keys = self.own_keys(&spec.secret);
            self.or_reject(&field.child("secret"), keys)?
        } else {
            KeySource::Url(self.provider_url(&spec.jwks_uri, &field.child("jwksURI"))?)
        };
        if !spec.trusted_cert_secret.is_empty() {
            self.unsupported(&field.child("trustedCertSecret"), NO_OWN_AUTHORITIES);
        }
        Some(Applied::Token(self.token(keys, TokenFields { realm: &spec.realm, token }, &field)))
    }

    pub(super) fn api_key_policy(&mut self, spec: &ApiKey) -> Option<Applied> {
        let field = field!(spec.apiKey);
        let mut places = Vec::new();
        for name in &spec.supplied_in.header {
            let Token(name) = self.required(&field.child("suppliedIn"), name)?;
            places.push(Variable::HeaderLike(name.into()));
        }
        places.extend(
            spec.supplied_in.query.iter().map(|name| Variable::Argument(name.as_str().into())),
        );
        if places.is_empty() {
            self.invalid(
                &field.child("suppliedIn"),
                "it names no header and no argument",
                "Name one",
            );
        }
        let secret = self.secret(&spec.client_secret);
        let (_, secret) = self.or_reject(&field.child("clientSecret"), secret)?;
        // F5's controller joins them all, so a request with two keys has none that is right.
        let keys =
            ApiKeys::new(places.into_iter().collect(), secret.data.values().map(Vec::as_slice));
        Some(Applied::ApiKey(Guard::ApiKey(Arc::new(keys), self.by(&field))))
    }

    pub(super) fn sign_in_policy(&mut self, spec: &OidcAuth) -> Option<Applied> {
        let field = field!(spec.oidc);
        if spec.client_secret.is_empty() {
            let problem = "narthex seals sessions with the client's secret, and it has none";
            self.invalid(
                &field.child("clientSecret"),
                problem,
                "Make it a confidential client, which uses PKCE too",
            );
            return None;
        }
        let secret = self.entry(&spec.client_secret, "client-secret");
        let secret = self.or_reject(&field.child("clientSecret"), secret)?;
        if !spec.trusted_cert_secret.is_empty() {
            self.unsupported(&field.child("trustedCertSecret"), NO_OWN_AUTHORITIES);
        }
        self.provider_url(&spec.auth_endpoint, &field.child("authEndpoint"))?;
        let provider = Provider::Described {
            authorization: spec.auth_endpoint.clone(),
            token: self.provider_url(&spec.token_endpoint, &field.child("tokenEndpoint"))?,
            keys: self.provider_url(&spec.jwks_uri, &field.child("jwksURI"))?,
            end_session: Some(spec.end_session_endpoint.clone()).filter(|url| !url.is_empty()),
        };
        let callback = self.value(&field.child("redirectURI"), &spec.redirect_uri);
        let afterwards =
            self.value(&field.child("postLogoutRedirectURI"), &spec.post_logout_redirect_uri);
        let mut scopes =
            Vec::from_iter(spec.scope.split(['+', ' ']).filter(|it| !["", "openid"].contains(it)));
        scopes.insert(0, "openid");
        let arguments =
            spec.auth_extra_args.iter().flat_map(|pair| form_urlencoded::parse(pair.as_bytes()));
        let oidc = Arc::new(Oidc::new(OidcClient {
            // Sessions are tied to it, and so are good only where these keys are trusted.
            issuer: spec.jwks_uri.clone(),
            provider,
            id: spec.client_id.clone(),
            secret: String::from_utf8_lossy(secret).trim().into(),
            scope: scopes.join(" "),
            more_parameters: arguments.map(|(key, value)| (key.into(), value.into())).collect(),
            callback_path: callback.map_or("/_codexch".into(), |RequestTarget(path)| path),
            sign_out: Some(SignOut {
                path: "/logout".into(),
                url: afterwards.map(|RequestTarget(path)| format!("https://{}{path}", self.site)),
            }),
            cookies: own_cookies(
                &self.owner.object.to_string(),
                None,
                self.settings.proxy.client.max_line,
            ),
            session_lifetime: SESSION_LIFETIME,
            on_unauthenticated: OnUnauthenticated::SignIn,
            bearer_audiences: Vec::new(),
            identity: Identity::Profile(Profile {
                groups_claim: "groups".into(),
                has_access_token: spec.access_token_enable,
                groups: Vec::new(),
                email_domains: Vec::new(),
            }),
            provider_failure: StatusCode::BAD_GATEWAY,
        }));
        let by = self.by(&field);
        self.own_rules.extend(oidc.own_rules(&by));
        Some(Applied::SignIn(oidc, by))
    }

    fn provider_url(&mut self, text: &str, field: &FieldPath) -> Option<Url> {
        Oidc::provider_url(text)
            .map_err(|why| self.invalid(field, why, "Give the provider's https URL"))
            .ok()
    }
}
