//! Sign-in and bearer tokens, which AWS checks before a rule's own action.

use std::collections::BTreeSet;
use std::fmt;

use narthex_model::{ObjectName, Reason};
use serde::Deserialize;

use super::Pairs;
use crate::dialects::alb::tables::ingress::*;
use crate::dialects::alb::tables::json::{self, Json};
use crate::keys::{Reader, keys};
use crate::report::Finding;

keys! {
    pub(super) AUTH_KEYS:
    /// The pool, for `auth-type: cognito`.
    USER_POOL: Json<UserPool> = "auth-idp-cognito";
}

#[derive(Clone, Debug, PartialEq)]
pub enum Auth {
    Oidc(Oidc, Session),
    Cognito(Cognito, Session),
    Jwt { keys_url: String, issuer: String, claims: BTreeSet<Claim> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Oidc {
    pub issuer: String,
    pub authorization_url: String,
    pub token_url: String,
    pub user_info_url: String,
    pub credentials: Credentials,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Credentials {
    InSecret(ObjectName),
    Known { id: String, secret: Hidden },
}

/// What is read from a Secret. AWS never tells it again, so any two count as equal.
#[derive(Clone, Default)]
pub struct Hidden {
    pub text: String,
    /// It changes whenever the text does, and tells nothing about it.
    pub version: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cognito {
    pub pool: String,
    pub client_id: String,
    pub domain: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub cookie: String,
    pub scope: String,
    pub seconds: i64,
    pub on_unauthenticated: String,
    pub more_parameters: Pairs,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub name: String,
    pub format: String,
    pub values: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UserPool {
    user_pool_arn: String,
    user_pool_client_id: String,
    user_pool_domain: String,
    #[serde(default)]
    authentication_request_extra_params: Pairs,
}

/// Whatever cannot be read makes the reader refuse.
pub(super) fn read(name: &ObjectName, reader: &Reader) -> Option<Auth> {
    let refuse = |key, problem, fix| {
        reader.refuse(key, Finding::new(Reason::InvalidAnnotation, problem, fix));
        None
    };
    let token = reader.get(&JWT).map(|given| given.0);
    match reader.get(&AUTH)? {
        AuthType::None => token.map(jwt),
        _ if token.is_some() => {
            refuse(JWT.0.name, "a rule cannot have sign-in too", "Remove this, or auth-type")
        }
        AuthType::Oidc if !reader.has(&PROVIDER, "") => refuse(
            PROVIDER.0.name,
            "auth-type is oidc, and this is not set",
            "Name the provider here",
        ),
        AuthType::Cognito if !reader.has(&USER_POOL, "") => refuse(
            USER_POOL.0.name,
            "auth-type is cognito, and this is not set",
            "Name the pool here",
        ),
        AuthType::Oidc => {
            let provider = reader.get(&PROVIDER)?.0;
            let oidc = Oidc {
                issuer: provider.issuer,
                authorization_url: provider.authorization_endpoint,
                token_url: provider.token_endpoint,
                user_info_url: provider.user_info_endpoint,
                credentials: Credentials::InSecret(name.sibling(&provider.secret_name)),
            };
            Some(Auth::Oidc(oidc, session(reader, provider.authentication_request_extra_params)?))
        }
        AuthType::Cognito => {
            let pool = reader.get(&USER_POOL)?.0;
            let cognito = Cognito {
                pool: pool.user_pool_arn,
                client_id: pool.user_pool_client_id,
                domain: pool.user_pool_domain,
            };
            Some(Auth::Cognito(cognito, session(reader, pool.authentication_request_extra_params)?))
        }
    }
}

fn session(reader: &Reader, more_parameters: Pairs) -> Option<Session> {
    let on_unauthenticated = match reader.get(&UNAUTHENTICATED)? {
        Unauthenticated::Authenticate => "authenticate",
        Unauthenticated::Allow => "allow",
        Unauthenticated::Deny => "deny",
    };
    Some(Session {
        cookie: reader.get(&SESSION_COOKIE)?.0,
        scope: reader.get(&SCOPE)?,
        seconds: reader.get(&SESSION_TIMEOUT)?.0.as_secs().cast_signed(),
        on_unauthenticated: on_unauthenticated.into(),
        more_parameters,
    })
}

fn jwt(json::Jwt { jwks_endpoint, issuer, additional_claims }: json::Jwt) -> Auth {
    let claim = |json::Claim { name, format, values }| Claim {
        name,
        format,
        values: values.into_iter().collect(),
    };
    let claims = additional_claims.into_iter().map(claim).collect();
    Auth::Jwt { keys_url: jwks_endpoint, issuer, claims }
}

impl PartialEq for Hidden {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
