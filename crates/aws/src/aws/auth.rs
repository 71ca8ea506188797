//! Sign-in, bearer tokens and mutual TLS, to and from the SDK's types.

use std::collections::HashMap;

use aws_sdk_elasticloadbalancingv2::types as sdk;
use narthex_compile::spec::{
    Auth, Claim, Cognito, Credentials, Hidden, MutualTls, Oidc, Pairs, Session,
};

use super::{Failure, text};

// The configs of OIDC and of Cognito have these fields in common, but no trait.
macro_rules! with_session {
    ($builder:expr, $session:expr) => {{
        let more = HashMap::from_iter($session.more_parameters.clone());
        $builder
            .session_cookie_name(&$session.cookie)
            .scope(&$session.scope)
            .session_timeout($session.seconds)
            .on_unauthenticated_request($session.on_unauthenticated.as_str().into())
            .set_authentication_request_extra_params(Some(more).filter(|it| !it.is_empty()))
    }};
}

macro_rules! session_of {
    ($config:expr) => {{
        let more = $config.authentication_request_extra_params.clone();
        Session {
            cookie: text($config.session_cookie_name()),
            scope: text($config.scope()),
            seconds: $config.session_timeout().unwrap_or_default(),
            on_unauthenticated: text($config.on_unauthenticated_request()),
            more_parameters: Pairs::from_iter(more.unwrap_or_default()),
        }
    }};
}

pub(super) fn action(auth: &Auth) -> Result<sdk::Action, Failure> {
    let builder = sdk::Action::builder();
    let builder = match auth {
        Auth::Oidc(oidc, session) => {
            let Credentials::Known { id, secret } = &oidc.credentials else {
                return Err(Failure::other("the client's Secret has not been read"));
            };
            let config = with_session!(sdk::AuthenticateOidcActionConfig::builder(), session)
                .issuer(&oidc.issuer)
                .authorization_endpoint(&oidc.authorization_url)
                .token_endpoint(&oidc.token_url)
                .user_info_endpoint(&oidc.user_info_url)
                .client_id(id);
            // An action that was read from AWS has no secret.
            let config = match secret.text.as_str() {
                "" => config.use_existing_client_secret(true),
                secret => config.client_secret(secret),
            };
            builder
                .r#type(sdk::ActionTypeEnum::AuthenticateOidc)
                .authenticate_oidc_config(config.build())
        }
        Auth::Cognito(cognito, session) => {
            let config = with_session!(sdk::AuthenticateCognitoActionConfig::builder(), session)
                .user_pool_arn(&cognito.pool)
                .user_pool_client_id(&cognito.client_id)
                .user_pool_domain(&cognito.domain);
            builder
                .r#type(sdk::ActionTypeEnum::AuthenticateCognito)
                .authenticate_cognito_config(config.build())
        }
        Auth::Jwt { keys_url, issuer, claims } => {
            let mut config =
                sdk::JwtValidationActionConfig::builder().jwks_endpoint(keys_url).issuer(issuer);
            for Claim { name, format, values } in claims {
                let claim = sdk::JwtValidationActionAdditionalClaim::builder()
                    .name(name)
                    .format(format.as_str().into())
                    .set_values(Some(values.iter().cloned().collect()));
                config = config.additional_claims(claim.build());
            }
            builder.r#type(sdk::ActionTypeEnum::JwtValidation).jwt_validation_config(config.build())
        }
    };
    Ok(builder.build())
}

/// Returns `None` for an action of another kind.
pub(super) fn of_action(found: &sdk::Action) -> Option<Auth> {
    match found.r#type()? {
        sdk::ActionTypeEnum::AuthenticateOidc => {
            let config = found.authenticate_oidc_config()?;
            let oidc = Oidc {
                issuer: text(config.issuer()),
                authorization_url: text(config.authorization_endpoint()),
                token_url: text(config.token_endpoint()),
                user_info_url: text(config.user_info_endpoint()),
                credentials: Credentials::Known {
                    id: text(config.client_id()),
                    secret: Hidden::default(),
                },
            };
            Some(Auth::Oidc(oidc, session_of!(config)))
        }
        sdk::ActionTypeEnum::AuthenticateCognito => {
            let config = found.authenticate_cognito_config()?;
            let cognito = Cognito {
                pool: text(config.user_pool_arn()),
                client_id: text(config.user_pool_client_id()),
                domain: text(config.user_pool_domain()),
            };
            Some(Auth::Cognito(cognito, session_of!(config)))
        }
        sdk::ActionTypeEnum::JwtValidation => {
            let config = found.jwt_validation_config()?;
            let claims = config.additional_claims().iter().map(|claim| Claim {
                name: text(claim.name()),
                format: text(claim.format()),
                values: claim.values().iter().cloned().collect(),
            });
            Some(Auth::Jwt {
                keys_url: text(config.jwks_endpoint()),
                issuer: text(config.issuer()),
                claims: claims.collect(),
            })
        }
        _ => None,
    }
}

/// Returns `None` if the listener is to stay as it is.
pub(super) fn mutual_tls(
    new: Option<&MutualTls>,
    old: Option<&MutualTls>,
) -> Option<sdk::MutualAuthenticationAttributes> {
    if new == old {
        return None;
    }
    let mode = new.map_or("off", |new| &new.mode);
    let mut builder = sdk::MutualAuthenticationAttributes::builder().mode(mode);
    if let Some(new) = new.filter(|new| new.trust_store.is_some()) {
        // Not every region knows this field, so it is sent only to change something.
        let advertises = match new.advertises_authorities {
            true => Some("on".into()),
            false => old.filter(|old| old.advertises_authorities).map(|_| "off".into()),
        };
        builder = builder
            .set_trust_store_arn(new.trust_store.clone())
            .ignore_client_certificate_expiry(new.ignores_expiry)
            .set_advertise_trust_store_ca_names(advertises);
    }
    Some(builder.build())
}

pub(super) fn of_mutual_tls(found: &sdk::MutualAuthenticationAttributes) -> Option<MutualTls> {
    let mode = found.mode().filter(|mode| *mode != "off")?;
    let verifies = mode == "verify";
    Some(MutualTls {
        mode: mode.into(),
        trust_store: found.trust_store_arn.clone().filter(|_| verifies),
        ignores_expiry: verifies && found.ignore_client_certificate_expiry() == Some(true),
        advertises_authorities: verifies && text(found.advertise_trust_store_ca_names()) == "on",
    })
}
