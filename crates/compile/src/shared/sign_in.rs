//! What sign-in has in common, whichever dialect asks for it.

use std::time::Duration;

use narthex_model::{FieldPath, ObjectName, Reason, SignInCookies};

use super::{Context, Referrer, stable_hash};
use crate::objects::Ingress;
use crate::report::Finding;

/// What narthex's own annotations begin with.
pub(crate) const OWN_PREFIX: &str = "narthex.io/";
/// What those of them for sign-in go on with.
pub(crate) const SIGN_IN_STEM: &str = "oidc-";

/// Of the line that holds a session, so much is left for the application's own cookies.
const ROOM_FOR_OTHER_COOKIES: usize = 1024;

/// The client's ID and its secret. Sessions are sealed with that, so an empty one will not do.
pub(crate) fn client_credentials(
    by: Referrer,
    name: &ObjectName,
    context: &Context,
) -> Result<(String, String), Finding> {
    let secret = context.secret(by, name)?;
    let entry = |key: &str| {
        let text = str::from_utf8(secret.data.get(key)?).ok()?.trim();
        if text.is_empty() { None } else { Some(text.to_owned()) }
    };
    // The last of each is the key in oauth2-proxy's Secret.
    let id = ["clientID", "clientId", "client-id"].into_iter().find_map(entry);
    id.zip(["clientSecret", "client-secret"].into_iter().find_map(entry)).ok_or_else(|| {
        let problem = format!("Secret {name} lacks clientID or clientSecret");
        Finding::new(Reason::InvalidSecret, problem, "Put both in it")
    })
}

/// The first of an Ingress's annotations that asks for narthex's own sign-in.
pub(crate) fn own_sign_in_annotation(ingress: &Ingress) -> Option<&str> {
    let mut names = ingress.annotations.iter().map(|(name, _)| name.as_str());
    names
        .find(|name| name.strip_prefix(OWN_PREFIX).is_some_and(|key| key.starts_with(SIGN_IN_STEM)))
}

/// For a load balancer's Ingress that asks for narthex's own sign-in, and must not be served without.
pub(crate) fn misplaced_sign_in(ingress: &Ingress) -> Option<(FieldPath, Finding)> {
    let name = own_sign_in_annotation(ingress)?;
    let problem = "an ALB has a sign-in of its own, and does not read this";
    let fix = "Write alb.ingress.kubernetes.io/auth-type: oidc and auth-idp-oidc instead";
    Some((FieldPath::annotation(name), Finding::new(Reason::UnsupportedAnnotation, problem, fix)))
}

/// A session that a request's line cannot hold would lock its user out of the whole host.
pub(crate) fn own_cookies(traits: &str, domain: Option<String>, max_line: usize) -> SignInCookies {
    // Browsers let no other host set a cookie that begins with `__Host-`.
    let prefix = if domain.is_some() { "__Secure-" } else { "__Host-" };
    let name = format!("{prefix}narthex-{:016x}", stable_hash(traits));
    let domain = domain.map(|domain| format!("Domain={domain}; ")).unwrap_or_default();
    SignInCookies {
        nonce: format!("{name}-nonce"),
        session: name,
        attributes: format!("{domain}Path=/; Secure; HttpOnly; SameSite=Lax"),
        min_lifetime: Duration::ZERO,
        max_size: max_line.saturating_sub(ROOM_FOR_OTHER_COOKIES),
    }
}
