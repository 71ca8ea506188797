//! Sign-in and bearer tokens.

use std::net::IpAddr;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Access, Claim, ClaimForm, Guard, Jwt, ObjectName, ObjectRef, Oidc, OidcClient,
    OnUnauthenticated, Provenance, Reason, Url,
};

use super::invalid;
use crate::dialects::alb::tables::ingress::{
    AUTH, AuthType, JWT, PROVIDER, SCOPE, SESSION_COOKIE, SESSION_TIMEOUT, UNAUTHENTICATED,
    Unauthenticated,
};
use crate::dialects::alb::tables::json;
use crate::keys::Reader;
use crate::report::Finding;
use crate::shared::{Context, Referrer};

pub(crate) const OIDC_HEADERS: &str = "x-amzn-oidc-";
const PROVIDER_FAILURE: u16 = 561;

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
    Ok(Jwt { keys: url(&jwks_endpoint)?, issuer, claims })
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
    let endpoint = |text| url(text).map_err(|why| refuse(invalid(why))).ok();
    endpoint(&provider.authorization_endpoint)?;
    let (id, secret) = credentials(name, &provider.secret_name, context).map_err(refuse).ok()?;
    Some(Oidc::new(OidcClient {
        token_endpoint: endpoint(&provider.token_endpoint)?,
        user_info_endpoint: endpoint(&provider.user_info_endpoint)?,
        issuer: provider.issuer,
        authorization_endpoint: provider.authorization_endpoint,
        id,
        secret,
        scope: reader.get(&SCOPE)?,
        more_parameters: provider.authentication_request_extra_params.into_iter().collect(),
        callback_path: "/oauth2/idpresponse",
        session_cookie: reader.get(&SESSION_COOKIE)?.0,
        nonce_cookie: "AWSALBAuthNonce",
        session_lifetime: reader.get(&SESSION_TIMEOUT)?.0,
        on_unauthenticated: match reader.get(&UNAUTHENTICATED)? {
            Unauthenticated::Authenticate => OnUnauthenticated::SignIn,
            Unauthenticated::Allow => OnUnauthenticated::Allow,
            Unauthenticated::Deny => OnUnauthenticated::Deny,
        },
        header_prefix: OIDC_HEADERS,
        provider_failure: StatusCode::from_u16(PROVIDER_FAILURE).unwrap_or(StatusCode::BAD_GATEWAY),
    }))
}

/// Sessions are sealed with the client's secret, so an empty one will not do.
fn credentials(
    owner: &ObjectName,
    secret_name: &str,
    context: &Context,
) -> Result<(String, String), Finding> {
    let name = &owner.sibling(secret_name);
    let secret = context.secret(Referrer::Confined(owner), name)?;
    let entry = |key: &str| {
        let text = str::from_utf8(secret.data.get(key)?).ok()?.trim();
        if text.is_empty() { None } else { Some(text.to_owned()) }
    };
    entry("clientID").or_else(|| entry("clientId")).zip(entry("clientSecret")).ok_or_else(|| {
        let problem = format!("Secret {name} lacks clientID or clientSecret");
        Finding::new(Reason::InvalidSecret, problem, "Put both in it")
    })
}

/// Only TLS says that keys and tokens are the provider's, and keeps secrets from those on the way.
fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.as_bytes()).ok_or_else(|| format!("{text:?} is no https URL"))?;
    let address = url.host.trim_matches(['[', ']']).parse::<IpAddr>();
    if url.tls || url.host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
        return Ok(url);
    }
    Err(format!("{text:?} must begin with https://, as only a loopback address may do without TLS"))
}
