//! Sign-in and bearer tokens.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    Access, Claim, ClaimForm, Guard, Identity, Jwt, KeySource, ObjectName, ObjectRef, Oidc,
    OidcClient, OnUnauthenticated, Provenance, Provider, Reason, SignInCookies,
};

use super::invalid;
use crate::dialects::alb::tables::ingress::{
    AUTH, AuthType, JWT, PROVIDER, SCOPE, SESSION_COOKIE, SESSION_TIMEOUT, UNAUTHENTICATED,
    Unauthenticated,
};
use crate::dialects::alb::tables::json;
use crate::keys::Reader;
use crate::report::Finding;
use crate::shared::{Context, Referrer, client_credentials};

pub(crate) const OIDC_HEADERS: &str = "x-amzn-oidc-";
const PROVIDER_FAILURE: u16 = 561;
const MIN_COOKIE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A provider, with the annotation that names it.
pub(super) type SignIn = (Arc<Oidc>, Provenance);

/// Whatever cannot be applied makes the reader refuse.
pub(super) fn read(
    name: &ObjectName,
    reader: &Reader,
    context: &Context,
) -> (Option<Arc<Access>>, Option<SignIn>) {
    let by = |key| Provenance::field_of(ObjectRef::ingress(name.clone()), reader.field(key));
    let jwt = reader
        .get(&JWT)
        .and_then(|given| jwt(given.0).map_err(|why| reader.refuse(JWT.0.name, invalid(why))).ok());
    let sign_in = match reader.get(&AUTH) {
        Some(AuthType::Oidc) if jwt.is_some() => {
            let finding = Finding::new(
                Reason::InvalidAnnotation,
                "a rule cannot have sign-in too",
                "Remove this, or auth-type",
            );
            reader.refuse(JWT.0.name, finding);
            None
        }
        Some(AuthType::Oidc) => {
            oidc(name, reader, context).map(|oidc| (Arc::new(oidc), by("auth-idp-oidc")))
        }
        Some(AuthType::Cognito) => {
            refuse_cognito(name, reader, context);
            None
        }
        _ => None,
    };
    let jwt = jwt.map(|jwt| Guard::Jwt(Arc::new(jwt), by(JWT.0.name)));
    let guard = jwt.or(sign_in.clone().map(|(oidc, by)| Guard::SignIn(oidc, by)));
    (guard.map(|guard| Arc::new(Access { guards: vec![guard], ..Access::default() })), sign_in)
}

fn refuse_cognito(name: &ObjectName, reader: &Reader, context: &Context) {
    const KEY: &str = "auth-idp-cognito";
    let fix = format!(
        "Use the pool by auth-type: oidc, or serve without sign-in by --ignore-unsupported={KEY}@{name}"
    );
    let finding =
        Finding::new(Reason::UnsupportedAnnotation, "only AWS can sign users in with Cognito", fix);
    if [KEY, AUTH.0.name].iter().any(|key| context.options.exempts(key, Some(name))) {
        reader.warn(KEY, finding.so("it is skipped"));
    } else {
        reader.refuse(KEY, finding);
    }
}

fn jwt(json::Jwt { jwks_endpoint, issuer, additional_claims }: json::Jwt) -> Result<Jwt, String> {
    let claim = |json::Claim { name, format, values }| {
        let form = match format.as_str() {
            _ if values.is_empty() => return Err(format!("the claim {name} has no values")),
            "single-string" => ClaimForm::Single,
            "string-array" => ClaimForm::Array,
            "space-separated-values" => ClaimForm::Words,
            _ => return Err(format!("there is no format {format:?}")),
        };
        Ok(Claim { name, form, values })
    };
    let claims = additional_claims.into_iter().map(claim).collect::<Result<_, _>>()?;
    let keys = KeySource::Url(Oidc::provider_url(&jwks_endpoint)?);
    Ok(Jwt { keys, issuer: Some(issuer), claims, token: None, realm: None })
}

fn oidc(name: &ObjectName, reader: &Reader, context: &Context) -> Option<Oidc> {
    let refuse = |finding| reader.refuse(PROVIDER.0.name, finding);
    if !reader.has(&PROVIDER, "") {
        refuse(Finding::new(
            Reason::InvalidAnnotation,
            "auth-type is oidc, and this is not set",
            "Name the provider here",
        ));
    }
    let provider = reader.get(&PROVIDER)?.0;
    let endpoint = |text| Oidc::provider_url(text).map_err(|why| refuse(invalid(why))).ok();
    endpoint(&provider.authorization_endpoint)?;
    let secret_name = name.sibling(&provider.secret_name);
    let credentials = client_credentials(Referrer::Confined(name), &secret_name, context);
    let (id, secret) = credentials.map_err(refuse).ok()?;
    Some(Oidc::new(OidcClient {
        provider: Provider::Given {
            token: endpoint(&provider.token_endpoint)?,
            user_info: endpoint(&provider.user_info_endpoint)?,
            authorization: provider.authorization_endpoint,
        },
        issuer: provider.issuer,
        id,
        secret,
        scope: reader.get(&SCOPE)?,
        more_parameters: provider.authentication_request_extra_params.into_iter().collect(),
        callback_path: "/oauth2/idpresponse".into(),
        sign_out: None,
        cookies: SignInCookies {
            session: reader.get(&SESSION_COOKIE)?.0,
            nonce: "AWSALBAuthNonce".into(),
            attributes: "Path=/; Secure; HttpOnly; SameSite=None".into(),
            min_lifetime: MIN_COOKIE_LIFETIME,
            max_size: usize::MAX,
        },
        session_lifetime: reader.get(&SESSION_TIMEOUT)?.0,
        on_unauthenticated: match reader.get(&UNAUTHENTICATED)? {
            Unauthenticated::Authenticate => OnUnauthenticated::SignIn,
            Unauthenticated::Allow => OnUnauthenticated::Allow,
            Unauthenticated::Deny => OnUnauthenticated::Deny,
        },
        bearer_audiences: Vec::new(),
        identity: Identity::Token { prefix: OIDC_HEADERS },
        provider_failure: StatusCode::from_u16(PROVIDER_FAILURE).unwrap_or(StatusCode::BAD_GATEWAY),
    }))
}
