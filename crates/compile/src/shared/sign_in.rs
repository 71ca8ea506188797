//! What sign-in has in common, whichever dialect asks for it.

use narthex_model::{FieldPath, ObjectName, Reason};

use super::{Context, Referrer};
use crate::objects::Ingress;
use crate::report::Finding;

/// What narthex's own annotations begin with.
pub(crate) const OWN_PREFIX: &str = "narthex.io/";
/// What those of them for sign-in go on with.
pub(crate) const SIGN_IN_STEM: &str = "oidc-";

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

/// For a load balancer's Ingress that asks for narthex's own sign-in, and must not be served without.
pub(crate) fn misplaced_sign_in(ingress: &Ingress) -> Option<(FieldPath, Finding)> {
    let is_for_sign_in =
        |name: &str| name.strip_prefix(OWN_PREFIX).is_some_and(|key| key.starts_with(SIGN_IN_STEM));
    let (name, _) = ingress.annotations.iter().find(|(name, _)| is_for_sign_in(name))?;
    let problem = "an ALB has a sign-in of its own, and does not read this";
    let fix = "Write alb.ingress.kubernetes.io/auth-type: oidc and auth-idp-oidc instead";
    Some((FieldPath::annotation(name), Finding::new(Reason::UnsupportedAnnotation, problem, fix)))
}
